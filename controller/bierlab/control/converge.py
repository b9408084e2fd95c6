"""Writes the difference between what the switches hold and what they should, make before break."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from itertools import zip_longest
from typing import cast

from bierlab.control.bift import covering_groups
from bierlab.control.device import Fleet, Tables, identity
from bierlab.control.waves import waves
from bierlab.routing.routes import Routes
from bierlab.switch.entries import Entry, MulticastGroup, TableEntry

_Batch = dict[str, list[Entry]]


def converge(fleet: Fleet, wanted: Mapping[str, Tables], routes: Mapping[int, Routes]) -> None:
    """Write what BIFTs point to, then BIFTs in waves, then what points to them, then delete."""
    held = fleet.held(wanted)
    changed = {
        switch: [entry for key, entry in tables.items() if held[switch].get(key) != entry]
        for switch, tables in wanted.items()
    }
    fleet.put(
        {switch: _groundwork(changed[switch], held[switch], wanted[switch]) for switch in held}
    )
    for wave in _waves(changed, held, routes):
        fleet.put(wave)
    fleet.put(changed)
    fleet.delete(
        {
            switch: [entry for key, entry in held[switch].items() if key not in tables]
            for switch, tables in wanted.items()
        }
    )


def _groundwork(changed: list[Entry], held: Tables, wanted: Tables) -> list[Entry]:
    """What must be in place before any BIFT changes."""
    first = [entry for entry in changed if _precedes_bifts(entry, held.get(identity(entry)))]
    if any(isinstance(entry, MulticastGroup) and identity(entry) in held for entry in first):
        first = [entry for entry in first if not isinstance(entry, MulticastGroup)]
        first += covering_groups(held.values(), wanted.values())
    return first


def _precedes_bifts(entry: Entry, old: Entry | None) -> bool:
    if not isinstance(entry, TableEntry):
        return True
    if entry.table == "sub_domains":
        # Variants that will go are no part of the waves, so they must fall out of use before.
        return isinstance(old, TableEntry) and entry.params[0] < old.params[0]
    return entry.table in ("ports", "macs")


def _waves(
    changed: _Batch, held: Mapping[str, Tables], routes: Mapping[int, Routes]
) -> Iterator[_Batch]:
    """The waves of all sub-domains, side by side."""
    bifts: dict[int, dict[str, list[TableEntry]]] = defaultdict(lambda: defaultdict(list))
    for switch, entries in changed.items():
        for entry in entries:
            if isinstance(entry, TableEntry) and entry.table == "bift" and entry.key[0] in routes:
                bifts[cast(int, entry.key[0])][switch].append(entry)
    for parts in zip_longest(*(waves(routes[each], new, held) for each, new in bifts.items())):
        batch: _Batch = defaultdict(list)
        for part in filter(None, parts):
            for switch, entries in part.items():
                batch[switch] += entries
        yield batch
