"""A lab's status, tables and traces as text."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import timedelta
from typing import TYPE_CHECKING

from bierlab.backends.lab.spec import ADDED_BYTES, LOST_ON_LINK, REMOTE
from bierlab.columns import columns
from bierlab.units import format_fraction, format_rate, format_span

if TYPE_CHECKING:
    from bierlab.backends.lab.probe import Bits, Crossing
    from bierlab.backends.lab.spec import Status
    from bierlab.control.apps.contents import Section
    from bierlab.control.describe import BiftRow, SwitchTables

_NAMES_SHOWN = 8
_MOST_BINARY_DIGITS = 32
_NO_ENTRIES = "none yet; give --entries, or use `bierlab table add` or `bierlab controller`"
_MTU_HINT = "is its MTU too small? `bierlab status` says what it needs"
_MTU_NEEDED = (
    f"links between switches need {ADDED_BYTES} bytes more than the hosts use, for BIER and a "
    f"backup tunnel: {1500 + ADDED_BYTES} for 1500"
)


def status_text(status: Status) -> str:
    processes = [*status.switches, status.controller]
    speed = format_span((link.rate_bps for link in status.links if link.rate_bps), format_rate)
    rows = {
        "lab": [f"{status.name}, up {timedelta(seconds=round(status.uptime_s))}"],
        "topology": [status.topology],
        "back end": [
            f"{status.backend} in {status.datapath}" if status.datapath else status.backend
        ],
        "hosts": _shortened([f"{name} {ip}" for name, ip in status.hosts.items()], 4),
        "switches": _shortened([switch.name for switch in status.switches], _NAMES_SHOWN),
        "programs": _shortened(_programs(status), _NAMES_SHOWN),
        "entries": _shortened(_entries(status), _NAMES_SHOWN),
        "P4Runtime": _shortened(
            [f"{name} {own.address} id {own.device_id}" for name, own in status.programs.items()], 3
        ),
        "links": [f"{len(status.links)} of {speed}" if speed else str(len(status.links))],
        "groups": _shortened(list(status.groups), _NAMES_SHOWN),
        "links down": [f"{link.a} {link.b}" for link in status.links if not link.up],
        "loss": _shortened(
            [
                f"{link.a} {link.b} {format_fraction(link.loss)}"
                for link in status.links
                if link.loss
            ],
            4,
        ),
        "unreachable": status.unreachable,
        "stopped": [process.name for process in processes if process.pid is None],
        "not answering": status.lost,
        "restarted": [f"{each.name} x{each.restarts}" for each in processes if each.restarts],
        "last death": status.deaths[-1:],
        "interfaces": _shortened(status.interfaces, 4),
        "MTU": [_MTU_NEEDED] * (status.backend == REMOTE),
    }
    return columns([(label, ", ".join(items)) for label, items in rows.items() if items])


def _programs(status: Status) -> list[str]:
    switches = defaultdict(list)
    for name, own in status.programs.items():
        switches[own.source].append(name)
    return [f"{source} on {' '.join(_shortened(on, 4))}" for source, on in switches.items()]


def _entries(status: Status) -> list[str]:
    counts = [f"{own.entries} on {name}" for name, own in status.programs.items() if own.entries]
    return counts or [_NO_ENTRIES] * bool(status.programs)


def _shortened(items: list[str], shown: int) -> list[str]:
    if len(items) <= shown + 1:
        return items
    return [*items[: shown - 1], "...", f"{items[-1]} ({len(items)} in all)"]


def tables_text(tables: SwitchTables) -> str:
    bifts: defaultdict[tuple[int, int], list[BiftRow]] = defaultdict(list)
    for row in tables["bift"]:
        bifts[row["sub_domain"], row["si"]].append(row)
    sections: dict[str, Sequence[Sequence[object]]] = {
        _bift_title(*key): _bift_rows(rows) for key, rows in bifts.items()
    }
    sections["Backup tunnels in use"] = [
        (f"to {port['neighbour']}", f"through {' '.join(port['tunnel'])}")
        for port in tables["ports"]
        if port["tunnel"]
    ]
    sections["Groups"] = [(row["address"], " ".join(row["members"])) for row in tables["groups"]]
    sections |= dict(map(_section, tables["sections"]))
    sections["Packets dropped"] = [
        (reason, count, _MTU_HINT * reason.startswith(LOST_ON_LINK))
        for reason, count in tables["drops"].items()
    ] or [("none", "", "")] * bool(tables["ports"])
    return (
        "\n\n".join(f"{title}\n{columns(rows, '  ')}" for title, rows in sections.items() if rows)
        or "the program has no tables, counters, meters or registers"
    )


def _section(section: Section) -> tuple[str, Sequence[Sequence[object]]]:
    """Multicast groups and clone sessions have no name, and are left out if there are none."""
    title = f"{section['kind'].capitalize()} {section['name']}".strip()
    if section["rows"]:
        return title, [section["columns"], *section["rows"]]
    nothing = {"counter": "nothing counted", "register": "all 0", "meter": "no rates"}
    said = section["note"] or nothing.get(section["kind"], "empty")
    return title, [(said,)] * bool(section["name"])


def _bift_title(sub_domain: int, si: int) -> str:
    return f"BIFT of sub-domain {sub_domain}{' (BIER-TE)' if sub_domain == 255 else ''}, SI {si}"


def _bift_rows(rows: list[BiftRow]) -> list[tuple[object, ...]]:
    variants = 1 + max(variant for row in rows for variant in row["variants"])
    table: list[tuple[object, ...]] = [("port", "to", f"entropy % {variants}", "F-BM", "bits")]
    for row in rows:
        some = "any" if len(row["variants"]) == variants else ",".join(map(str, row["variants"]))
        table.append((row["port"], row["neighbour"], some, row["fbm"], " ".join(row["bits"])))
    return table


def tree_text(source: str, crossings: Sequence[Crossing]) -> str:
    """The tree that a packet took. Each node is shown with the bitstring that reached it."""
    children: defaultdict[int | None, list[int]] = defaultdict(list)
    reached_by: dict[tuple[str, int | None], int] = {}
    for index, (src, dst, bits) in enumerate(crossings):
        si = bits.si if bits else None
        parent = reached_by.get((src, si), reached_by.get((src, None)))
        children[None if src == source else parent].append(index)
        reached_by[dst, si] = reached_by[dst, None] = index
    strings = [crossing.bits for crossing in crossings if crossing.bits]
    width = max((bits.bitstring.bit_length() for bits in strings), default=0)
    with_si = any(bits.si for bits in strings)

    def branches(parent: int | None, prefix: str) -> Iterator[tuple[str, str, str]]:
        twigs = sorted(children[parent], key=lambda i: (len(crossings[i].dst), crossings[i].dst))
        for index in twigs:
            _, dst, bits = crossings[index]
            fork, trunk = ("`- ", "   ") if index == twigs[-1] else ("|- ", "|  ")
            yield prefix + fork + dst, *(_label(bits, width, with_si) if strings else ("", ""))
            yield from branches(index, prefix + trunk)

    return columns([(source, "", ""), *branches(None, "")])


def _label(bits: Bits | None, width: int, with_si: bool) -> tuple[str, str]:
    if bits is None:
        return "-", "no BIER header"
    nibbles = -(-width // 4)
    short = width <= _MOST_BINARY_DIGITS
    digits = f"{bits.bitstring:0{4 * nibbles}b}" if short else f"0x{bits.bitstring:0{nibbles}x}"
    return f"SI {bits.si} {digits}" if with_si else digits, " ".join(_shortened(bits.names, 16))
