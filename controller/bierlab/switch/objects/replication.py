"""Multicast groups and clone sessions in a store: each a linked list of replicas."""

import struct
from operator import itemgetter

from bierlab.switch import layout
from bierlab.switch.entries import Change, CloneSession, MulticastGroup
from bierlab.switch.objects.changes import check_presence
from bierlab.switch.status import Code, Refused
from bierlab.switch.store import Pool, Store

_REPLICA = struct.Struct("=HH")
_KINDS = {
    MulticastGroup: ("multicast group", layout.GROUPS),
    CloneSession: ("clone session", layout.SESSIONS),
}


class Replication:
    def __init__(self, store: Store) -> None:
        self._pool = Pool(store, layout.REPLICAS)
        self._entries: dict[int, MulticastGroup | CloneSession] = {}
        self._replicas = 0

    def entries(self) -> list[MulticastGroup | CloneSession]:
        return list(self._entries.values())

    def write(self, change: Change, entry: MulticastGroup | CloneSession) -> None:
        kind, index = _KINDS[type(entry)]
        if not 0 < entry.id <= layout.MAX_ID:
            code = Code.OUT_OF_RANGE if entry.id else Code.INVALID_ARGUMENT
            raise Refused(f"a {kind}'s id is from 1 to {layout.MAX_ID}, not {entry.id}", code)
        at = index + 4 * entry.id
        old = self._entries.get(at)
        check_presence(change, bool(old), f"{kind} {entry.id}")
        replicas = () if change is Change.DELETE else tuple(sorted(entry.replicas))
        new = entry._replace(replicas=replicas)
        total = self._replicas + len(replicas) - (len(old.replicas) if old else 0)
        _check(new, kind, total)
        self._replace(at, new)
        self._replicas, self._entries[at] = total, new
        if change is Change.DELETE:
            del self._entries[at]

    def _replace(self, at: int, entry: MulticastGroup | CloneSession) -> None:
        """Copies leave by instance and then by port, as on BMv2."""
        replicas = sorted(entry.replicas, key=itemgetter(1, 0))
        self._pool.replace_list(at, [_REPLICA.pack(*replica) for replica in replicas])


def _check(entry: MulticastGroup | CloneSession, kind: str, total: int) -> None:
    if len(set(entry.replicas)) < len(entry.replicas):
        raise Refused(f"{kind} {entry.id} has a replica twice")
    for port, instance in entry.replicas:
        if not (0 <= port < layout.PORTS and 0 <= instance < 1 << 16):
            raise Refused(
                f"{kind} {entry.id}: a port is below {layout.PORTS} and an instance below 65536",
                Code.OUT_OF_RANGE,
            )
    if total > layout.MAX_REPLICAS:
        raise Refused(
            f"groups and sessions hold at most {layout.MAX_REPLICAS} replicas in all",
            Code.RESOURCE_EXHAUSTED,
        )
