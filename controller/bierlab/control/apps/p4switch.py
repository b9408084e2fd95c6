"""The tables, groups, counters, meters and registers of one switch, by the names in its program."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple, Protocol

from bierlab.control.apps import values
from bierlab.control.apps.values import Matching, Value, find
from bierlab.errors import BadInput
from bierlab.switch.entries import (
    Change,
    CloneSession,
    CounterCell,
    DirectCounter,
    DirectMeter,
    E,
    Entity,
    Match,
    MeterCell,
    MulticastGroup,
    Rates,
    RegisterCell,
    Replica,
    TableEntry,
    Update,
)
from bierlab.switch.schema import Action, Cells, Field, Schema, Table

Key = Matching | Sequence[Matching] | Mapping[str, Matching]
"""The match of a table's only field, a list in the program's order, or a mapping by name."""
Params = Sequence[Value] | Mapping[str, Value]
Ports = Iterable[int | Replica]


class Entities(Protocol):
    """A `Target`, a `P4RuntimeDevice`, a switch of a lab, or a `Ledger`."""

    def write(self, updates: Iterable[Update]) -> None: ...

    def fetch(self, kind: type[E], name: str = "", cell: int | None = None) -> list[E]: ...

    def default_entry(self, table: str) -> TableEntry: ...


class Count(NamedTuple):
    packets: int
    octets: int


class _Direct(NamedTuple):
    """A counter or a meter that has a cell for each entry of a table."""

    name: str
    full_name: str
    table: Table


class P4Switch:
    """`device` takes the values of `bierlab.switch.entries`, for what has no method here."""

    def __init__(self, device: Entities, schema: Schema) -> None:
        self.device, self.schema = device, schema

    # Tables

    def add(
        self, table: str, key: Key, action: str, params: Params = (), priority: int = 0
    ) -> None:
        """Of overlapping ternary, range and optional entries, the highest `priority` wins."""
        self._write(Change.INSERT, self.entry(table, key, action, params, priority))

    def modify(
        self, table: str, key: Key, action: str, params: Params = (), priority: int = 0
    ) -> None:
        self._write(Change.MODIFY, self.entry(table, key, action, params, priority))

    def delete(self, table: str, key: Key, priority: int = 0) -> None:
        found = self.table(table)
        self._write(Change.DELETE, TableEntry(found.name, _key(found, key), "", (), priority))

    def clear(self, table: str) -> None:
        self.device.write([Update(Change.DELETE, entry) for entry in self.entries(table)])

    def set_default(self, table: str, action: str | None, params: Params = ()) -> None:
        """With no action, the program's own default comes back."""
        found = self.table(table)
        name, arguments = call(found.actions, action, params) if action else ("", ())
        self._write(Change.MODIFY, TableEntry(found.name, (), name, arguments))

    def entries(self, table: str) -> list[TableEntry]:
        return self.device.fetch(TableEntry, self.table(table).name)

    def entry(
        self, table: str, key: Key, action: str, params: Params = (), priority: int = 0
    ) -> TableEntry:
        """The value alone. Many in one `device.write` are quicker than an `add` for each."""
        found = self.table(table)
        return TableEntry(
            found.name, _key(found, key), *call(found.actions, action, params), priority
        )

    def table(self, name: str) -> Table:
        return find("table", name, self.schema.tables.values())

    # Copies

    def set_multicast_group(self, group: int, ports: Ports) -> None:
        """Create it or replace its ports. With no ports, it is deleted."""
        self._replicate(MulticastGroup(group, _replicas(ports)))

    def set_clone_session(self, session: int, ports: Ports) -> None:
        """Create it or replace its ports. With no ports, it is deleted."""
        self._replicate(CloneSession(session, _replicas(ports)))

    def _replicate(self, entry: MulticastGroup | CloneSession) -> None:
        exists = any(each.id == entry.id for each in self.device.fetch(type(entry)))
        change = Change.MODIFY if exists else Change.INSERT
        self._write(change if entry.replicas else Change.DELETE, entry)

    # Counters, meters and registers

    def counter(self, name: str) -> dict[int | tuple[Match, ...], Count]:
        """The cells that have counted, by index. A direct counter's are by their entry's key."""
        found, counts = self._counter(name), dict[int | tuple[Match, ...], Count]()
        for cell in self._counts(found):
            at = cell.key if isinstance(cell, DirectCounter) else cell.cell or 0
            packets, octets = counts.get(at, (0, 0))  # entries may differ only in priority
            counts[at] = Count(packets + cell.packets, octets + cell.octets)
        return counts

    def counter_key(self, name: str) -> tuple[Field, ...]:
        """The fields of a direct counter's table. Other counters have none."""
        found = self._counter(name)
        return found.table.fields if isinstance(found, _Direct) else ()

    def reset_counter(self, name: str) -> None:
        cells = self._counts(self._counter(name))
        self.device.write([Update(Change.MODIFY, c._replace(packets=0, octets=0)) for c in cells])

    def _counter(self, name: str) -> Cells | _Direct:
        return self._array("counter", name, self.schema.counters)

    def _counts(self, found: Cells | _Direct) -> list[CounterCell | DirectCounter]:
        cells: Sequence[CounterCell | DirectCounter] = (
            self.device.fetch(DirectCounter, found.table.name)
            if isinstance(found, _Direct)
            else self.device.fetch(CounterCell, found.name)
        )
        return [cell for cell in cells if cell.packets or cell.octets]

    def set_meter(self, name: str, rates: Rates | None, index: int | None = None) -> None:
        """One cell or all. A direct meter is set for the entries that its table has now."""
        found = self._array("meter", name, self.schema.meters)
        if isinstance(found, Cells):
            found.indexes(index)
            return self._write(Change.MODIFY, MeterCell(found.name, index, rates))
        if index is not None:
            raise BadInput(f"{name} is a direct meter, and has no indexes; leave the index out")
        entries = self.entries(found.table.name)
        cells = (DirectMeter(each.table, each.key, rates, each.priority) for each in entries)
        return self.device.write([Update(Change.MODIFY, cell) for cell in cells])

    def register(self, name: str) -> list[int]:
        """All its cells."""
        return [cell.value for cell in self.device.fetch(RegisterCell, self._register(name).name)]

    def register_cell(self, name: str, index: int) -> int:
        found = self._register(name)
        found.indexes(index)
        return self.device.fetch(RegisterCell, found.name, index)[0].value

    def set_register(self, name: str, value: Value, index: int | None = None) -> None:
        """One cell or all."""
        found = self._register(name)
        found.indexes(index)
        bits = values.number(Field(0, found.name, found.type.bits), value)
        self._write(Change.MODIFY, RegisterCell(found.name, index, bits))

    def _register(self, name: str) -> Cells:
        return find("register", name, self.schema.registers.values())

    def _array(self, kind: str, name: str, arrays: Mapping[str, Cells]) -> Cells | _Direct:
        known: list[Cells | _Direct] = [*arrays.values()]
        for table in self.schema.tables.values():
            if full := table.direct_counter if kind == "counter" else table.direct_meter:
                known.append(_Direct(full.rpartition(".")[2], full, table))
        return find(kind, name, known)

    def _write(self, change: Change, entity: Entity) -> None:
        self.device.write([Update(change, entity)])


def call(actions: Mapping[str, Action], name: str, params: Params) -> tuple[str, tuple[int, ...]]:
    """An action's short name, and its parameters in order."""
    action = find("action", name, actions.values())
    given = _in_order(action.name, "parameter", action.params, params)
    if missing := [f.name for f, value in zip(action.params, given, strict=True) if value is None]:
        raise BadInput(f"{action.name} needs a value for {' and '.join(missing)}")
    return action.name, tuple(map(values.number, action.params, given))


def _key(table: Table, key: Key) -> tuple[Match, ...]:
    if not table.fields:
        raise BadInput(f"{table.name} has no key, and so only a default action; set that")
    as_read = isinstance(key, tuple) and len(key) == len(table.fields) > 1
    given = key if isinstance(key, Mapping | list) or as_read else [key]
    return tuple(map(values.match, table.fields, _in_order(table.name, "key", table.fields, given)))


def _in_order(owner: str, kind: str, fields: Sequence[Field], given: object) -> list[object]:
    """A value for each field, with None for those that a mapping leaves out."""
    if isinstance(given, Mapping):
        named = {find(f"{kind} of {owner}", name, fields): given[name] for name in given}
        if len(named) < len(given):
            raise BadInput(f"one {kind} of {owner} is given under two names; keep one")
        return [named.get(field) for field in fields]
    listed = list(given) if isinstance(given, list | tuple) else [given]
    if len(listed) != len(fields):
        names = ", ".join(field.name for field in fields) or "none"
        raise BadInput(f"{len(listed)} values do not fit the {kind}s of {owner}: {names}")
    return listed


def _replicas(ports: Ports) -> tuple[Replica, ...]:
    return tuple(port if isinstance(port, Replica) else Replica(port) for port in ports)
