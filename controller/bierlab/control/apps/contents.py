"""All that a switch holds, for any program, as sections of text cells."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple, TypedDict

from bierlab.control.apps.p4switch import P4Switch
from bierlab.control.apps.values import find, show
from bierlab.switch import entries
from bierlab.switch.entries import Match, Rates, TableEntry
from bierlab.switch.schema import Action, Cells, Field, Profile, Schema, Table, ValueSetType


class Section(TypedDict):
    kind: str
    name: str
    columns: list[str]
    rows: list[list[str | int]]
    note: str
    """Why there are no rows, if they could not be read."""


class Part(NamedTuple):
    kind: str
    name: str
    full_name: str


def parts(schema: Schema) -> list[Part]:
    """What a switch with this program can hold."""
    kinds: dict[str, Iterable[Table | Profile | Cells | ValueSetType]] = {
        "table": schema.tables.values(),
        "action profile": schema.profiles.values(),
        "counter": schema.counters.values(),
        "meter": schema.meters.values(),
        "register": schema.registers.values(),
        "value set": schema.value_sets.values(),
    }
    own = [Part(kind, each.name, each.full_name) for kind in kinds for each in kinds[kind]]
    return [*own, *(Part(kind, "", kind) for kind in ("multicast groups", "clone sessions"))]


def named_parts(schema: Schema, names: Sequence[str]) -> list[Part]:
    known = [part for part in parts(schema) if part.name]
    return [find("table or extern", name, known) for name in names]


def section(switch: P4Switch, part: Part, note: str = "") -> Section:
    """`note` says why it cannot be read, if that is so."""
    columns, *rows = [[]] if note else _READERS[part.kind](switch, part.name)
    titles = list(map(str, columns))
    return Section(kind=part.kind, name=part.name, columns=titles, rows=rows, note=note)


Rows = Iterator[list[str | int]]
"""The first has the titles."""


def key_text(fields: Sequence[Field], key: Sequence[Match]) -> list[str | int]:
    return [show(field, match) for field, match in zip(fields, key, strict=True)]


def _table(switch: P4Switch, name: str) -> Rows:
    table = switch.table(name)
    extras = _extras(switch, table)
    yield [*([field.name for field in table.fields] or [""]), "action", *extras]
    for entry in sorted(switch.entries(name), key=_order):
        at = entry.key, entry.priority
        cells = [column.get(at, "") for column in extras.values()]
        yield [*key_text(table.fields, entry.key), _doing(table, entry), *cells]
    if not table.profile:
        default = _doing(table, switch.device.default_entry(name))
        yield ["default", *[""] * (len(table.fields) - 1), default, *[""] * len(extras)]


def _order(entry: TableEntry) -> tuple[int, list[Sequence[int]]]:
    matches: list[Sequence[int]] = [
        match if isinstance(match, tuple) else (match or 0,) for match in entry.key
    ]
    return -entry.priority, matches


def _extras(switch: P4Switch, table: Table) -> dict[str, dict[object, str | int]]:
    """The columns that only some tables have, each by key and priority."""
    columns: dict[str, dict[object, str | int]] = {}
    if table.has_priorities:
        columns["priority"] = {(e.key, e.priority): e.priority for e in switch.entries(table.name)}
    if table.has_counters:
        counts = switch.device.fetch(entries.DirectCounter, table.name)
        columns["packets"] = {(each.key, each.priority): each.packets for each in counts}
        columns["bytes"] = {(each.key, each.priority): each.octets for each in counts}
    if table.has_meters:
        meters = switch.device.fetch(entries.DirectMeter, table.name)
        columns["meter"] = {(each.key, each.priority): _rates(each.rates) for each in meters}
    return columns


def _doing(table: Table, entry: TableEntry) -> str:
    if entry.member or entry.group:
        return f"member {entry.member}" if entry.member else f"group {entry.group}"
    if entry.action_set:
        calls = ((_call(table.actions[a.action], a.params), a.weight) for a in entry.action_set)
        return " or ".join(f"{text} x{weight}" for text, weight in calls)
    return _call(table.actions[entry.action], entry.params) if entry.action else "none"


def _call(action: Action, params: Sequence[int]) -> str:
    pairs = zip(action.params, params, strict=True)
    return f"{action.name}({', '.join(f'{field.name}={show(field, v)}' for field, v in pairs)})"


def _rates(rates: Rates | None) -> str:
    return "{}/s, burst {}; peak {}/s, burst {}".format(*rates) if rates else ""


def _profile(switch: P4Switch, name: str) -> Rows:
    actions = switch.schema.profiles[name].actions
    yield ["id", "holds"]
    for member in sorted(switch.device.fetch(entries.ProfileMember, name)):
        yield [f"member {member.id}", _call(actions[member.action], member.params)]
    for group in switch.device.fetch(entries.ProfileGroup, name):
        yield [f"group {group.id}", ", ".join(f"member {m.id} x{m.weight}" for m in group.members)]


def counter_rows(switch: P4Switch, name: str) -> Rows:
    fields = switch.counter_key(name)
    yield [*([field.name for field in fields] or ["index"]), "packets", "bytes"]
    for at, count in switch.counter(name).items():
        yield [at, *count] if isinstance(at, int) else [*key_text(fields, at), *count]


def _meter(switch: P4Switch, name: str) -> Rows:
    yield ["index", "rates"]
    cells = switch.device.fetch(entries.MeterCell, name)
    if len({cell.rates for cell in cells}) == 1 and cells[0].rates:
        yield ["all", _rates(cells[0].rates)]
    else:
        for cell in (cell for cell in cells if cell.rates):
            yield [cell.cell or 0, _rates(cell.rates)]


def _register(switch: P4Switch, name: str) -> Rows:
    yield ["index", "value"]
    for index, value in enumerate(switch.register(name)):
        if value:
            yield [index, hex(value) if value >> 64 else value]


def _value_set(switch: P4Switch, name: str) -> Rows:
    fields = switch.schema.value_sets[name].fields
    yield [field.name for field in fields]
    for held in switch.device.fetch(entries.ValueSet, name):
        yield from (key_text(fields, member) for member in held.members)


def _copies(switch: P4Switch, kind: type[entries.MulticastGroup | entries.CloneSession]) -> Rows:
    yield ["id", "ports"]
    held: Sequence[entries.MulticastGroup | entries.CloneSession] = switch.device.fetch(kind)
    for number, replicas in sorted(held):
        yield [number, " ".join(f"{p}#{rid}" if rid else str(p) for p, rid in replicas)]


_READERS: dict[str, Callable[[P4Switch, str], Rows]] = {
    "table": _table,
    "action profile": _profile,
    "counter": counter_rows,
    "meter": _meter,
    "register": _register,
    "value set": _value_set,
    "multicast groups": lambda switch, _: _copies(switch, entries.MulticastGroup),
    "clone sessions": lambda switch, _: _copies(switch, entries.CloneSession),
}
