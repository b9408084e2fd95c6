"""A channel to a P4Runtime server and its stream, through p4runtime-shell's client."""

import queue
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import grpc
from google.rpc import code_pb2, status_pb2
from p4.v1 import p4runtime_pb2, p4runtime_pb2_grpc
from p4runtime_sh.p4runtime import P4RuntimeClient

from bierlab.errors import BadInput
from bierlab.files import read_text
from bierlab.topology.graph import Remote

BATCH_UPDATES = 2048
"""BIFT entries, the largest, then stay well under gRPC's 4 MiB a message."""
_MAX_UNREAD = 65_536
_STATUS_BYTES = 8192 + 1024 * BATCH_UPDATES
"""A failed batch has a status for each update, in metadata that gRPC would limit to 8 KiB."""
_CHANNEL_OPTIONS = (
    ("grpc.max_metadata_size", _STATUS_BYTES),
    ("grpc.absolute_max_metadata_size", _STATUS_BYTES),
    ("grpc.max_receive_message_length", 1 << 30),  # BMv2 answers a Read in one message
)
_PEM_LIMIT_BYTES = 1 << 20


class Connection(P4RuntimeClient):  # type: ignore[misc]
    """The stock client's set-up sets no limits, and exits the process if it cannot connect."""

    def __init__(self, remote: Remote) -> None:
        self.device_id, self.role_name, self.channel = remote.device_id, None, _channel(remote)
        self.stub = p4runtime_pb2_grpc.P4RuntimeStub(self.channel)
        self.stream: Any = None
        self._heard: queue.Queue[Any] | None = None
        self._requests: queue.SimpleQueue[Any] = queue.SimpleQueue()

    def claim(self, timeout_s: float) -> None:
        """Become the primary controller. The clock outbids a predecessor at the first try."""
        bid = time.time_ns()
        while (reply := self._bid(bid, timeout_s)).status.code:
            bid = max(bid, reply.election_id.high << 64 | reply.election_id.low) + 1

    def ask(self, timeout_s: float) -> bool:
        """Become the primary with the lowest bid, which displaces nobody. Whether that worked."""
        try:
            return not self._bid(1, timeout_s).status.code
        except grpc.RpcError as error:
            if error.code() != grpc.StatusCode.INVALID_ARGUMENT:  # another has bid the same
                raise
            return False

    def leave(self, timeout_s: float) -> None:
        """Return once the switch has ended the stream, and so takes the same bid from another."""
        self._requests.put(None)
        with self._within(timeout_s), suppress(grpc.RpcError):
            for _ in self.stream:
                pass

    def _bid(self, bid: int, timeout_s: float) -> Any:
        self.hang_up()
        self.election_id = dict(zip(("high", "low"), divmod(bid, 1 << 64), strict=True))
        self._requests = queue.SimpleQueue()
        self._requests.put(p4runtime_pb2.StreamMessageRequest(arbitration=self.sender()))
        self.stream = self.stub.StreamChannel(iter(self._requests.get, None))
        with self._within(timeout_s):
            return next(self.stream).arbitration

    @contextmanager
    def _within(self, timeout_s: float) -> Iterator[None]:
        deadline = threading.Timer(timeout_s, self.stream.cancel)
        deadline.start()
        try:
            yield
        finally:
            deadline.cancel()

    def sender(self) -> dict[str, Any]:
        return {"device_id": self.device_id, "election_id": self.election_id}

    def send(self, request: Any) -> None:
        self._requests.put(request)

    def receive(self, timeout_s: float) -> Any | None:
        """Raises the stream's error, once it has ended."""
        if self._heard is None:
            self._heard = queue.Queue()
            threading.Thread(target=_listen, args=(self.stream, self._heard), daemon=True).start()
        try:
            heard = self._heard.get(timeout=timeout_s)
        except queue.Empty:
            return None
        if isinstance(heard, grpc.RpcError):
            self._heard.put(heard)
            raise heard
        return heard

    def hang_up(self) -> None:
        self._heard = None
        self._requests.put(None)
        if self.stream is not None:
            self.stream.cancel()


def _listen(stream: Any, heard: "queue.Queue[Any]") -> None:
    try:
        for response in stream:
            if heard.qsize() < _MAX_UNREAD:
                heard.put(response)
    except grpc.RpcError as error:
        heard.put(error)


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


def _statuses(error: Any) -> Iterator[Any]:
    """A failed batch hides each item's error in the trailing metadata.

    p4runtime-shell's reader for it never returns if an update before the failed one succeeded.
    """
    details = dict(error.trailing_metadata() or ()).get("grpc-status-details-bin", b"")
    for detail in status_pb2.Status.FromString(details).details:
        yield p4runtime_pb2.Error.FromString(detail.value)


def codes(error: Any) -> list[int]:
    """Each item's code or, if there are none, the whole call's."""
    return [status.canonical_code for status in _statuses(error)] or [error.code().value[0]]


def refusals(error: Any) -> dict[int, str]:
    """Why each item of a batch was refused, by its index. BMv2 sometimes gives only a code."""
    return {
        index: status.message or code_pb2.Code.Name(status.canonical_code).lower().replace("_", " ")
        for index, status in enumerate(_statuses(error))
        if status.canonical_code
    }


def cause(error: Any, first: int, item: str) -> str:
    for index, message in refusals(error).items():
        return f"{item} {first + index} was refused: {message}"
    return f"{error.details()} ({error.code().name})"
