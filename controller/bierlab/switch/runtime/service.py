"""P4Runtime's six calls, and one that explains a frame. One lock puts them in order."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import Any, NamedTuple

import grpc
from p4.v1 import p4runtime_pb2

from bierlab.switch.codec import Codec
from bierlab.switch.datapath import Datapath
from bierlab.switch.messages import explaining, stream
from bierlab.switch.program import Program
from bierlab.switch.runtime import batches, device_config
from bierlab.switch.runtime.arbitration import Arbiter, Client
from bierlab.switch.runtime.entities import Entities
from bierlab.switch.runtime.notices import Notices
from bierlab.switch.status import Code, Refused

API_VERSION = "1.3.0"
ENTITIES_A_RESPONSE = 500
MAX_UNSENT = 4096

_Set = p4runtime_pb2.SetForwardingPipelineConfigRequest
_Get = p4runtime_pb2.GetForwardingPipelineConfigRequest
_GRPC_CODES = {code.value[0]: code for code in grpc.StatusCode}


class _Configured(NamedTuple):
    config: Any
    bmv2_json: str
    entities: Entities
    notices: Notices


class Service:
    def __init__(self, device_id: int, datapath: Datapath, bmv2_json: str = "") -> None:
        """`bmv2_json` is the program that the switch was started with, if any."""
        self._json = bmv2_json
        self._arbiter, self._datapath = Arbiter(device_id), datapath
        self._lock = threading.Lock()
        self._latest: _Configured | None = None  # what reads and writes go to
        self._running: _Configured | None = None
        self._changed = threading.Event()
        threading.Thread(target=self._keep_watch, daemon=True).start()

    @contextmanager
    def _answering(self, context: Any, locked: bool = True) -> Iterator[None]:
        try:
            with self._lock if locked else nullcontext():
                yield
        except Refused as refusal:
            context.abort(_GRPC_CODES[refusal.code], str(refusal))

    def _configured(self) -> _Configured:
        if self._latest is None:
            # p4runtime-shell users and controllers know BMv2's wording.
            raise Refused(
                "No forwarding pipeline config set for this device", Code.FAILED_PRECONDITION
            )
        return self._latest

    def Capabilities(self, _request: Any, _context: Any) -> Any:
        return p4runtime_pb2.CapabilitiesResponse(p4runtime_api_version=API_VERSION)

    def Write(self, request: Any, context: Any) -> Any:
        with self._answering(context):
            self._arbiter.check_primary(request)
            entities = self._configured().entities
            if request.atomicity != request.CONTINUE_ON_ERROR:
                raise Refused("only CONTINUE_ON_ERROR is supported", Code.UNIMPLEMENTED)
            outcomes = batches.attempt_each(request.updates, entities.write)
            self._wake()
        batches.fail_if_any(outcomes, context)
        return p4runtime_pb2.WriteResponse()

    def Read(self, request: Any, context: Any) -> Iterator[Any]:
        found: list[Any] = []
        with self._answering(context):
            self._arbiter.check_device(request)
            read = self._configured().entities.read
            outcomes = batches.attempt_each(request.entities, lambda e: found.extend([*read(e)]))
        for start in range(0, len(found) or 1, ENTITIES_A_RESPONSE):
            yield p4runtime_pb2.ReadResponse(entities=found[start : start + ENTITIES_A_RESPONSE])
        batches.fail_if_any(outcomes, context)

    def SetForwardingPipelineConfig(self, request: Any, context: Any) -> Any:
        with self._answering(context):
            self._arbiter.check_primary(request)
            if request.action == _Set.COMMIT:
                self._commit_saved(request)
            elif request.action == _Set.VERIFY:
                self._prepare(request)
            elif request.action == _Set.VERIFY_AND_SAVE:
                self._latest = self._prepare(request)
            elif request.action in (_Set.VERIFY_AND_COMMIT, _Set.RECONCILE_AND_COMMIT):
                self._commit(self._prepare(request))
            else:
                raise Refused("the request has no action")
        return p4runtime_pb2.SetForwardingPipelineConfigResponse()

    def _prepare(self, request: Any) -> _Configured:
        config = request.config
        # As on BMv2, a P4Info that comes alone describes the program that is running.
        bmv2_json = device_config.json_in(config.p4_device_config) or self._json
        if not (config.HasField("p4info") and bmv2_json):
            raise Refused("the config needs both a P4Info and p4c's JSON")
        codec = Codec(config.p4info)
        program = Program(bmv2_json, codec.schema)
        entities = Entities(codec, self._datapath.prepare(program))
        if request.action == _Set.RECONCILE_AND_COMMIT and self._running:
            try:
                entities.carry_over(self._running.entities)
            except Refused as refusal:
                raise Refused(f"the entries do not fit the new program: {refusal}") from None
        return _Configured(
            config, bmv2_json, entities, Notices(entities, self._datapath.ports_down)
        )

    def _commit_saved(self, request: Any) -> None:
        if request.HasField("config"):
            raise Refused("COMMIT takes no config")
        if self._latest is None or self._latest is self._running:
            raise Refused("no config has been saved", Code.NOT_FOUND)
        self._commit(self._latest)

    def _commit(self, configured: _Configured) -> None:
        self._datapath.run(configured.entities.pipeline)
        self._latest = self._running = configured
        self._json = configured.bmv2_json
        self._wake()

    def _wake(self) -> None:
        if self._running and self._running.notices.period_s():
            self._changed.set()

    def _keep_watch(self) -> None:
        """Sleeps for good under a program that has nothing to tell."""
        period_s = None
        while True:
            self._changed.wait(period_s)
            with self._lock:
                self._changed.clear()
                assert self._running
                for response in self._running.notices.due(time.monotonic_ns()):
                    self._tell(response)
                period_s = self._running.notices.period_s()

    def GetForwardingPipelineConfig(self, request: Any, context: Any) -> Any:
        response = p4runtime_pb2.GetForwardingPipelineConfigResponse()
        with self._answering(context):
            self._arbiter.check_device(request)
            config = self._configured().config
        response.config.SetInParent()
        if config.HasField("cookie"):
            response.config.cookie.CopyFrom(config.cookie)
        if request.response_type in (_Get.ALL, _Get.P4INFO_AND_COOKIE):
            response.config.p4info.CopyFrom(config.p4info)
        if request.response_type in (_Get.ALL, _Get.DEVICE_CONFIG_AND_COOKIE):
            response.config.p4_device_config = config.p4_device_config
        return response

    def Explain(self, request: bytes, context: Any) -> bytes:
        with self._answering(context):
            asked = explaining.decode_request(request)
            self._arbiter.check_device(asked)
            pipeline = (self._running or self._configured()).entities.pipeline
        with self._answering(context, locked=False):  # writes need not wait for the compiler
            _ = pipeline.program.recorder
        with self._answering(context):
            return pipeline.explain(asked.port, asked.frame).to_json().encode()

    def StreamChannel(self, requests: Iterator[Any], context: Any) -> Iterator[Any]:
        client = Client()
        threading.Thread(target=self._listen, args=(client, requests), daemon=True).start()
        for response in iter(client.outbox.get, None):
            if isinstance(response, Refused):
                context.abort(_GRPC_CODES[response.code], str(response))
            yield response

    def _listen(self, client: Client, requests: Iterator[Any]) -> None:
        ending = None
        try:
            for request in requests:
                with self._lock:
                    self._hear(client, request)
        except Refused as refusal:
            ending = refusal
        except grpc.RpcError:
            pass  # the controller went away
        finally:
            with self._lock:
                self._arbiter.leave(client)
            client.outbox.put(ending)

    def _hear(self, client: Client, request: Any) -> None:
        if request.HasField("arbitration"):
            self._arbiter.arbitrate(client, request.arbitration)
            return
        try:
            if request.WhichOneof("update") not in ("packet", "digest_ack"):
                raise Refused("this switch takes no such stream message", Code.UNIMPLEMENTED)
            if client is not self._arbiter.primary:
                raise Refused("only the primary may send this", Code.PERMISSION_DENIED)
            configured = self._running or self._configured()
            if request.HasField("digest_ack"):
                configured.notices.acknowledge(request.digest_ack)
            else:
                frame = stream.to_frame(configured.entities.codec.schema, request.packet)
                self._datapath.from_controller(frame)
        except Refused as refusal:
            error = p4runtime_pb2.StreamError(canonical_code=refusal.code, message=str(refusal))
            if request.HasField("packet"):
                error.packet_out.packet_out.CopyFrom(request.packet)
            elif request.HasField("digest_ack"):
                error.digest_list_ack.digest_list_ack.CopyFrom(request.digest_ack)
            client.outbox.put(p4runtime_pb2.StreamMessageResponse(error=error))

    def to_controller(self, frame: bytes) -> None:
        """Takes no lock, so that forwarding never waits for a write."""
        if (running := self._running) and self._listener():
            self._tell(stream.to_packet_in(running.entities.codec.schema, frame))

    def _tell(self, response: Any | None) -> None:
        if response is not None and (primary := self._listener()):
            primary.outbox.put(response)

    def _listener(self) -> Client | None:
        primary = self._arbiter.primary
        return primary if primary and primary.outbox.qsize() < MAX_UNSENT else None
