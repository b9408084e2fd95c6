"""An order for changing BIFTs in which no packet loops.

A switch is stale for a host if it sends that host's bit to a neighbour that, by the new routes, is
no nearer. A switch takes up its new route to a host only once no nearer switch is stale. From there
on every hop leads nearer, so a loop could hold only old routes, and those had none.
"""

from collections.abc import Iterator, Mapping
from itertools import accumulate
from operator import or_
from typing import cast

from bierlab.control.bift import BITS, blend, masks_by_port
from bierlab.control.device import Tables, identity
from bierlab.routing.routes import Routes
from bierlab.switch.entries import Entry, TableEntry

_Change = tuple[TableEntry | None, TableEntry]


def waves(
    routes: Routes,
    new: Mapping[str, list[TableEntry]],
    held: Mapping[str, Tables],
) -> Iterator[dict[str, list[Entry]]]:
    """Batches that lead from `held` to `new`, the changed BIFTs of the sub-domain of `routes`.

    A batch may be written in any order, but only after the one before.
    """
    place = {switch.name: i for i, switch in enumerate(routes.topology.switches)}
    changes = {
        switch: [(cast(TableEntry | None, held[switch].get(identity(e))), e) for e in entries]
        for switch, entries in new.items()
    }
    rings = {switch: routes.rings(place[switch]) for switch in new}
    stale_at = [0] * max(map(len, rings.values()), default=0)
    for switch in new:
        stale = _stale(changes[switch], routes.downhill(place[switch]))
        stale_at = [
            hosts | stale & ring for hosts, ring in zip(stale_at, rings[switch], strict=True)
        ]
    while True:
        stale_nearer = list(accumulate(stale_at, or_, initial=0))
        yield {
            switch: _blended(changes[switch], sum(map(int.__and__, rings[switch], stale_nearer)))
            for switch in new
        }
        if not stale_nearer[-1]:
            return
        stale_at = list(map(int.__and__, stale_at, stale_nearer))


def _first_bit(entry: TableEntry) -> int:
    return cast(int, entry.key[1]) * BITS


def _stale(changes: list[_Change], downhill: Mapping[int, int]) -> int:
    stale = 0
    for old, _ in changes:
        if old:
            for port, mask in masks_by_port(old).items():
                stale |= mask << _first_bit(old) & ~downhill.get(port, 0)
    return stale


def _blended(changes: list[_Change], waiting: int) -> list[Entry]:
    if not waiting:
        return [new for _, new in changes]
    return [blend(old, new, ~(waiting >> _first_bit(new))) for old, new in changes]
