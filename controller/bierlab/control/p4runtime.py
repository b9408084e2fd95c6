"""A switch in another process, reached through p4runtime-shell's client."""

import queue
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import grpc
from google.rpc import status_pb2
from p4.v1 import p4runtime_pb2, p4runtime_pb2_grpc
from p4runtime_sh.p4runtime import P4RuntimeClient

from bierlab.control import encoding
from bierlab.errors import BadInput, RunFailed
from bierlab.files import read_text
from bierlab.program import P4Program
from bierlab.switch.entries import Entry, Update
from bierlab.topology.graph import Remote

_DEADLINE_S = 60
_PROBE_DEADLINE_S = 5
_BATCH_UPDATES = 2048
"""BIFT entries, the largest, then stay well under gRPC's 4 MiB a message."""
_STATUS_BYTES = 8192 + 1024 * _BATCH_UPDATES
"""A failed batch has a status for each update, in metadata that gRPC would limit to 8 KiB."""
_CHANNEL_OPTIONS = (
    ("grpc.max_metadata_size", _STATUS_BYTES),
    ("grpc.absolute_max_metadata_size", _STATUS_BYTES),
    ("grpc.max_receive_message_length", 1 << 30),  # BMv2 answers a Read in one message
)
_PEM_LIMIT_BYTES = 1 << 20


class _Client(P4RuntimeClient):  # type: ignore[misc]
    """The stock client's set-up sets no limits, and exits the process if it cannot connect."""

    def __init__(self, remote: Remote) -> None:
        self.device_id, self.role_name, self.channel = remote.device_id, None, _channel(remote)
        self.stub = p4runtime_pb2_grpc.P4RuntimeStub(self.channel)
        self.stream: Any = None
        self._requests: queue.SimpleQueue[Any] = queue.SimpleQueue()

    def claim(self, timeout_s: float) -> None:
        """Become the primary controller. The clock outbids a predecessor at the first try."""
        bid = time.time_ns()
        while (reply := self._bid(bid, timeout_s)).status.code:
            bid = max(bid, reply.election_id.high << 64 | reply.election_id.low) + 1

    def _bid(self, bid: int, timeout_s: float) -> Any:
        self.hang_up()
        self.election_id = dict(zip(("high", "low"), divmod(bid, 1 << 64), strict=True))
        self._requests = queue.SimpleQueue()
        self._requests.put(p4runtime_pb2.StreamMessageRequest(arbitration=self.sender()))
        self.stream = self.stub.StreamChannel(iter(self._requests.get, None))
        deadline = threading.Timer(timeout_s, self.stream.cancel)
        deadline.start()
        try:
            return next(self.stream).arbitration
        finally:
            deadline.cancel()

    def sender(self) -> dict[str, Any]:
        return {"device_id": self.device_id, "election_id": self.election_id}

    def hang_up(self) -> None:
        self._requests.put(None)
        if self.stream is not None:
            self.stream.cancel()


class P4RuntimeDevice:
    """Connects as primary and loads `program`, unless the switch already runs it.

    So a controller that restarts finds the entries in place, and no packet is lost. Every failure
    is a RunFailed, and no call waits for ever.
    """

    def __init__(self, remote: Remote, program: P4Program, timeout_s: float = 10) -> None:
        self.remote = remote
        self._codec = encoding.codec_of(program)
        self._cookie = encoding.cookie(program)
        self._client = _Client(remote)
        self._write = self._taking_bytes("Write")
        try:
            with self._failing("connect to"):
                self._wait_until_reachable(timeout_s)
                self._claim()
                if self._running_cookie() != self._cookie:
                    self._load(program)
        except BaseException:
            self.close()
            raise

    def __enter__(self) -> "P4RuntimeDevice":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._client.hang_up()
        self._client.channel.close()

    def is_current(self) -> bool:
        """Whether the switch answers and still runs the program. A restarted one does not."""
        try:
            return self._running_cookie() == self._cookie
        except grpc.RpcError:
            return False

    def write(self, updates: Iterable[Update]) -> None:
        encoded = [encoding.update(self._codec, update) for update in updates]
        for start in range(0, len(encoded), _BATCH_UPDATES):
            with self._failing("write to", first=start + 1):
                self._write_batch(b"".join(encoded[start : start + _BATCH_UPDATES]))

    def read(self) -> list[Entry]:
        return [self._codec.decode(entity) for entity in self._read(self._codec.everything())]

    def counter(self, name: str) -> dict[int, tuple[int, int]]:
        cells = (entity.counter_entry for entity in self._read([self._codec.counter_query(name)]))
        return {
            cell.index.index: (cell.data.packet_count, cell.data.byte_count)
            for cell in cells
            if cell.data.packet_count
        }

    def _wait_until_reachable(self, timeout_s: float) -> None:
        deadline = time.monotonic() + timeout_s
        while True:
            try:
                self._running_cookie()
                return
            except grpc.RpcError as error:
                if error.code() != grpc.StatusCode.UNAVAILABLE or time.monotonic() > deadline:
                    raise
            time.sleep(0.02)

    def _claim(self) -> None:
        self._client.claim(_PROBE_DEADLINE_S)
        self._header = p4runtime_pb2.WriteRequest(**self._client.sender()).SerializeToString()

    def _running_cookie(self) -> int | None:
        request = p4runtime_pb2.GetForwardingPipelineConfigRequest(
            device_id=self.remote.device_id, response_type="COOKIE_ONLY"
        )
        try:
            reply = self._client.stub.GetForwardingPipelineConfig(request, _PROBE_DEADLINE_S)
        except grpc.RpcError as error:
            if error.code() == grpc.StatusCode.FAILED_PRECONDITION:  # it runs no program yet
                return None
            raise
        return int(reply.config.cookie.cookie)

    def _load(self, program: P4Program) -> None:
        sender = p4runtime_pb2.SetForwardingPipelineConfigRequest(**self._client.sender())
        request = sender.SerializeToString() + encoding.pipeline(program)
        self._taking_bytes("SetForwardingPipelineConfig")(request, _DEADLINE_S)

    def _taking_bytes(self, call: str) -> Any:
        return self._client.channel.unary_unary(f"/p4.v1.P4Runtime/{call}")

    def _write_batch(self, updates: bytes) -> None:
        try:
            self._write(self._header + updates, _DEADLINE_S)
        except grpc.RpcError as error:
            if error.code() != grpc.StatusCode.PERMISSION_DENIED:
                raise
            self._claim()  # a shell took over, and primacy does not come back by itself
            self._write(self._header + updates, _DEADLINE_S)

    def _read(self, entities: list[Any]) -> list[Any]:
        request = p4runtime_pb2.ReadRequest(device_id=self.remote.device_id, entities=entities)
        with self._failing("read from"):
            replies = self._client.stub.Read(request, _DEADLINE_S)
            return [entity for reply in replies for entity in reply.entities]

    @contextmanager
    def _failing(self, verb: str, first: int = 1) -> Iterator[None]:
        try:
            yield
        except grpc.RpcError as error:
            address, cause = self.remote.address, _cause(error, first)
            raise RunFailed(f"cannot {verb} the switch at {address}: {cause}") from None


def _channel(remote: Remote) -> Any:
    ca, cert, key = map(_pem, (remote.ca_file, remote.cert_file, remote.key_file))
    if bool(cert) != bool(key):
        raise BadInput(
            f"the switch at {remote.address} needs a certificate and its key, or neither"
        )
    if not (ca or cert):
        return grpc.insecure_channel(remote.address, _CHANNEL_OPTIONS)
    credentials = grpc.ssl_channel_credentials(ca, key, cert)
    return grpc.secure_channel(remote.address, credentials, _CHANNEL_OPTIONS)


def _pem(name: str | None) -> bytes | None:
    if not name:
        return None
    if "-----BEGIN" not in (text := read_text(Path(name), _PEM_LIMIT_BYTES)):
        raise BadInput(f"{name} is not a PEM file; convert it with openssl")
    return text.encode()


def _cause(error: Any, first: int) -> str:
    """A failed batch hides each update's error in the trailing metadata.

    p4runtime-shell's reader for it never returns if an update before the failed one succeeded.
    """
    details = dict(error.trailing_metadata() or ()).get("grpc-status-details-bin", b"")
    for place, detail in enumerate(status_pb2.Status.FromString(details).details, first):
        failure = p4runtime_pb2.Error.FromString(detail.value)
        if failure.canonical_code:
            return f"update {place} was refused: {failure.message}"
    return f"{error.details()} ({error.code().name})"
