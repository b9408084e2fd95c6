"""A switch in another process, reached by P4Runtime."""

import time
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any, cast

import grpc
from p4.v1 import p4runtime_pb2

from bierlab.control import encoding
from bierlab.control.connection import BATCH_UPDATES, Connection, cause, codes, refusals
from bierlab.errors import BadInput, RunFailed
from bierlab.program import P4Program
from bierlab.switch.entries import (
    CounterCell,
    DigestConfig,
    E,
    Entry,
    MeterCell,
    Notice,
    ProfileGroup,
    ProfileMember,
    TableEntry,
    Update,
)
from bierlab.switch.explain.steps import Explanation
from bierlab.switch.messages import explaining, stream
from bierlab.switch.schema import Schema, named
from bierlab.switch.status import Code
from bierlab.topology.graph import Remote

_DEADLINE_S = 60
_PROBE_DEADLINE_S = 5
_MEANS_NONE: dict[type, Code] = {
    DigestConfig: Code.NOT_FOUND,
    ProfileMember: Code.INVALID_ARGUMENT,
    ProfileGroup: Code.INVALID_ARGUMENT,
}
"""What BMv2 ends a Read with at a digest that has no config, or a profile that has action sets."""


class PartlyWritten(RunFailed):
    """Some updates of a write were refused. Indexes are those of the updates that were given."""

    def __init__(self, message: str, refused: dict[int, str], tried: int) -> None:
        super().__init__(message)
        self.refused, self.tried = refused, tried


class P4RuntimeDevice:
    """Connects as primary and loads `program`, unless the switch runs it and `afresh` is false.

    So a controller that restarts finds the entries in place, and no packet is lost. Every failure
    is a RunFailed, and no call waits for ever.
    """

    def __init__(
        self, remote: Remote, program: P4Program, timeout_s: float = 10, *, afresh: bool = False
    ) -> None:
        self.remote, self._afresh = remote, afresh
        self._codec = encoding.codec_of(program)
        self._cookie = encoding.cookie(program)
        self.is_fresh = False
        """Whether the program was loaded just now, so that the switch began empty."""
        self._notices: deque[Notice] = deque()
        self._client = Connection(remote)
        self._write = self._taking_bytes("Write")
        try:
            with self._failing("connect to"):
                self._wait_until_reachable(timeout_s)
                self._take_over(program)
        except BaseException:
            self.close()
            raise

    def _take_over(self, program: P4Program) -> None:
        self._claim()
        if self._afresh or self._running_cookie() != self._cookie:
            self._load(program)

    @property
    def schema(self) -> Schema:
        return self._codec.schema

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
        """A refused update does not stop the others of its batch, and the first is reported."""
        encoded = [
            (index, encoding.update(self._codec, one))
            for index, each in enumerate(updates)
            for one in self._cell_by_cell(each)
        ]
        for start in range(0, len(encoded), BATCH_UPDATES):
            indexes, batch = zip(*encoded[start : start + BATCH_UPDATES], strict=True)
            try:
                self._write_batch(b"".join(batch))
            except grpc.RpcError as error:
                message = self._complaint("write to", cause(error, start + 1, "update"))
                if refused := {indexes[at]: why for at, why in refusals(error).items()}:
                    raise PartlyWritten(message, refused, indexes[-1] + 1) from None
                raise RunFailed(message) from None

    def read(self) -> list[Entry]:
        return cast(list[Entry], self._read(self._codec.everything()))

    def fetch(self, kind: type[E], name: str = "", cell: int | None = None) -> list[E]:
        """All entities of a kind, those of the object `name`, or one cell of that array."""
        queries = self._codec.queries(kind, name, cell)
        if kind not in _MEANS_NONE:
            return self._read(queries)
        found = (each for query in queries for each in self._read([query], _MEANS_NONE[kind]))
        return list(dict.fromkeys(found))  # BMv2 repeats a member for each unit of weight

    def default_entry(self, table: str) -> TableEntry:
        return cast(TableEntry, self._read([self._codec.encode(TableEntry(table, (), ""))])[0])

    def counter(self, name: str) -> dict[int, tuple[int, int]]:
        cells = self.fetch(CounterCell, name)
        return {each.cell or 0: (each.packets, each.octets) for each in cells if each.packets}

    def explain(self, port: int, frame: bytes) -> Explanation:
        """What would become of `frame` on `port`. Only the built-in switch can say."""
        call = self._client.channel.unary_unary(f"/{explaining.SERVICE}/{explaining.METHOD}")
        request = explaining.encode_request(self.remote.device_id, port, frame)
        with self._failing("get an explanation from"):
            try:
                return Explanation.from_json(call(request, _DEADLINE_S))
            except grpc.RpcError as error:
                if error.code() != grpc.StatusCode.UNIMPLEMENTED:
                    raise
        raise BadInput(
            f"the switch at {self.remote.address} cannot explain a frame; use the built-in one"
        )

    def send_packet(self, payload: bytes, **metadata: int) -> None:
        """A packet-out. The names are those of the program's `packet_out` header."""
        self._client.send(stream.to_packet_out(self.schema, payload, metadata))

    def receive(self, timeout_s: float) -> Notice | None:
        """The next packet-in, digest or idle entry, or None if none comes in time."""
        deadline_s = time.monotonic() + timeout_s
        while not self._notices:
            with self._failing("hear from"):
                response = self._client.receive(max(0, deadline_s - time.monotonic()))
            if response is None:
                return None
            if response.HasField("error"):
                said = response.error.message
                raise RunFailed(f"the switch at {self.remote.address} refused a message: {said}")
            if response.HasField("digest"):
                ack = {"digest_id": response.digest.digest_id, "list_id": response.digest.list_id}
                self._client.send(p4runtime_pb2.StreamMessageRequest(digest_ack=ack))
            self._notices += stream.notices_in(self.schema, response)
        return self._notices.popleft()

    def _cell_by_cell(self, update: Update) -> list[Update]:
        """BMv2 does not write a whole array at once."""
        change, entity = update
        if not isinstance(entity, CounterCell | MeterCell) or entity.cell is not None:
            return [update]
        if isinstance(entity, MeterCell):
            array = named("meter", entity.meter, self.schema.meters)
        else:
            array = named("counter", entity.counter, self.schema.counters)
        return [Update(change, entity._replace(cell=index)) for index in range(array.size)]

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

    def _running_cookie(self) -> int | None:
        config = self._running("COOKIE_ONLY")
        return None if config is None else int(config.cookie.cookie)

    def _running(self, parts: str) -> Any | None:
        request = p4runtime_pb2.GetForwardingPipelineConfigRequest(
            device_id=self.remote.device_id, response_type=parts
        )
        try:
            reply = self._client.stub.GetForwardingPipelineConfig(request, _PROBE_DEADLINE_S)
        except grpc.RpcError as error:
            if error.code() == grpc.StatusCode.FAILED_PRECONDITION:  # it runs no program yet
                return None
            raise
        return reply.config

    def _load(self, program: P4Program) -> None:
        sender = p4runtime_pb2.SetForwardingPipelineConfigRequest(**self._client.sender())
        request = sender.SerializeToString() + encoding.pipeline(program)
        self._taking_bytes("SetForwardingPipelineConfig")(request, _DEADLINE_S)
        self.is_fresh = True

    def _taking_bytes(self, call: str) -> Any:
        return self._client.channel.unary_unary(f"/p4.v1.P4Runtime/{call}")

    def _write_batch(self, updates: bytes) -> None:
        try:
            self._send_batch(updates)
        except grpc.RpcError as error:
            if error.code() != grpc.StatusCode.PERMISSION_DENIED:
                raise
            self._claim()  # a shell took over, and primacy does not come back by itself
            self._send_batch(updates)

    def _send_batch(self, updates: bytes) -> None:
        header = p4runtime_pb2.WriteRequest(**self._client.sender()).SerializeToString()
        self._write(header + updates, _DEADLINE_S)

    def _read(self, queries: list[Any], harmless: Code | None = None) -> list[Any]:
        request = p4runtime_pb2.ReadRequest(device_id=self.remote.device_id, entities=queries)
        with self._failing("read from"):
            try:
                replies = list(self._client.stub.Read(request, _DEADLINE_S))
            except grpc.RpcError as error:
                if codes(error) != [harmless]:
                    raise
                replies = []
        return [self._codec.decode(entity) for reply in replies for entity in reply.entities]

    @contextmanager
    def _failing(self, verb: str) -> Iterator[None]:
        try:
            yield
        except grpc.RpcError as error:
            raise RunFailed(self._complaint(verb, cause(error, 1, "request"))) from None

    def _complaint(self, verb: str, said: str) -> str:
        return f"cannot {verb} the switch at {self.remote.address}: {said}"
