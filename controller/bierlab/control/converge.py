"""Writes the difference between what the switches hold and what they should, make before break."""

from collections import defaultdict
from collections.abc import Mapping
from itertools import zip_longest
from typing import cast

from bierlab.control.device import Fleet, Tables
from bierlab.control.waves import waves
from bierlab.routing.routes import Routes
from bierlab.switch.entries import Entry, TableEntry


def converge(fleet: Fleet, wanted: Mapping[str, Tables], routes: Mapping[int, Routes]) -> None:
    """Write what BIFTs point to, then BIFTs in waves, then what points to them, then delete."""
    held = fleet.held(wanted)
    first: dict[str, list[Entry]] = defaultdict(list)
    last: dict[str, list[Entry]] = defaultdict(list)
    bifts: dict[int, dict[str, list[TableEntry]]] = defaultdict(lambda: defaultdict(list))
    for switch, tables in wanted.items():
        for key, entry in tables.items():
            if (old := held[switch].get(key)) == entry:
                continue
            if isinstance(entry, TableEntry) and entry.table == "bift" and entry.key[0] in routes:
                bifts[cast(int, entry.key[0])][switch].append(entry)
            else:
                (last if _needs_bifts(entry, old) else first)[switch].append(entry)
    fleet.put(first)
    plans = [waves(routes[each], changed, held) for each, changed in bifts.items()]
    for wave in zip_longest(*plans):
        batch: dict[str, list[Entry]] = defaultdict(list)
        for part in filter(None, wave):
            for switch, entries in part.items():
                batch[switch] += entries
        fleet.put(batch)
    fleet.put(last)
    fleet.delete(
        {
            switch: [entry for key, entry in held[switch].items() if key not in tables]
            for switch, tables in wanted.items()
        }
    )


def _needs_bifts(entry: Entry, old: Entry | None) -> bool:
    if not isinstance(entry, TableEntry):
        return False
    if entry.table == "sub_domains":
        # Variants that will go are no part of the waves, so they must fall out of use before.
        return not isinstance(old, TableEntry) or entry.params[0] > old.params[0]
    return entry.table in ("addresses", "groups")
