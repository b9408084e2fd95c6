"""Which controller may write (P4Runtime, section 5.3). There is one role, the default one."""

from queue import SimpleQueue
from typing import Any

from p4.v1 import p4runtime_pb2

from bierlab.switch.status import Code, Refused

MAX_CONTROLLERS = 16


class Client:
    """One stream. What is put in `outbox` is sent; a refusal or None ends the stream."""

    def __init__(self) -> None:
        self.outbox: SimpleQueue[Any] = SimpleQueue()
        self.election_id: int | None = None


class Arbiter:
    def __init__(self, device_id: int) -> None:
        self._device_id = device_id
        self._clients: list[Client] = []
        self._highest: int | None = None

    @property
    def primary(self) -> Client | None:
        """Once the primary has left, those that stay must bid as high as it did."""
        holders = (client for client in self._clients if client.election_id == self._highest)
        return None if self._highest is None else next(holders, None)

    def check_device(self, request: Any) -> None:
        if request.device_id != self._device_id:
            raise Refused(
                f"this switch is device {self._device_id}, not {request.device_id}", Code.NOT_FOUND
            )

    def check_primary(self, request: Any) -> None:
        self.check_device(request)
        if request.role or request.role_id:
            raise Refused("this switch has only the default role", Code.NOT_FOUND)
        if self.primary is None or _election_id(request) != self._highest:
            raise Refused("only the primary controller may do this", Code.PERMISSION_DENIED)

    def arbitrate(self, client: Client, update: Any) -> None:
        bid = _election_id(update)
        self._admit(client, update)
        if bid is not None and any(c.election_id == bid for c in self._clients if c is not client):
            raise Refused(f"another controller has the election id {bid}")
        if client not in self._clients:
            self._clients.append(client)
        was_primary, client.election_id = client is self.primary, bid
        if bid is not None:
            self._highest = max(bid, self._highest or 0)
        self._notify(self._clients if was_primary or client is self.primary else [client])

    def leave(self, client: Client) -> None:
        was_primary = client is self.primary
        if client in self._clients:
            self._clients.remove(client)
        if not self._clients:  # the next controller starts afresh, as on BMv2
            self._highest = None
        if was_primary:
            self._notify(self._clients)

    def _admit(self, client: Client, update: Any) -> None:
        named_role = update.role.name or update.role.id
        if client in self._clients:
            if update.device_id != self._device_id or named_role:
                raise Refused("a stream cannot change its device or role", Code.FAILED_PRECONDITION)
            return
        self.check_device(update)
        if named_role or update.role.HasField("config"):
            raise Refused("this switch has only the default role", Code.UNIMPLEMENTED)
        if len(self._clients) >= MAX_CONTROLLERS:
            raise Refused(f"at most {MAX_CONTROLLERS} controllers", Code.RESOURCE_EXHAUSTED)

    def _notify(self, clients: list[Client]) -> None:
        primary = self.primary
        for client in clients:
            response = p4runtime_pb2.StreamMessageResponse()
            update = response.arbitration
            update.device_id = self._device_id
            if self._highest is not None:
                update.election_id.high, update.election_id.low = divmod(self._highest, 1 << 64)
            backup = Code.ALREADY_EXISTS if primary else Code.NOT_FOUND
            update.status.code = Code.OK if client is primary else backup
            client.outbox.put(response)


def _election_id(message: Any) -> int | None:
    if not message.HasField("election_id"):
        return None
    return int(message.election_id.high << 64 | message.election_id.low)
