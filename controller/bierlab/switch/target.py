"""A switch without ports or a server: entries go in, and frames go through."""

import ctypes
import mmap
from collections.abc import Iterable

from bierlab.switch import layout
from bierlab.switch.entries import Change, Entry, Match, Range, TableEntry, Ternary, Update
from bierlab.switch.layout import Fault, Row, TableLayout
from bierlab.switch.program import Program
from bierlab.switch.replication import Replication
from bierlab.switch.schema import Field, Table, named
from bierlab.switch.status import Code, Refused
from bierlab.switch.store import Store
from bierlab.switch.tables import TableStore


class Pipeline:
    """The entries, counters and registers of one switch, wherever its code runs."""

    def __init__(self, program: Program, store: Store, seed: int, drop_port: int) -> None:
        self.program, self.store = program, store
        store.set_word(layout.RANDOM, seed % 2**64)
        store.set_word(layout.DROP_PORT, drop_port)
        described = {table.full_name: table for table in program.schema.tables.values()}
        self._tables = {
            name: TableStore(store, table, _initial_rows(table, described.get(name)))
            for name, table in program.layout.tables.items()
            if name in described or not table.is_fixed
        }
        self.replication = Replication(store)

    def write(self, updates: Iterable[Update]) -> None:
        """Apply the updates in order. One that is refused changes nothing, and ends the batch."""
        for change, entry in updates:
            if not isinstance(entry, TableEntry):
                self.replication.write(change, entry)
                continue
            table = named("table", entry.table, self.program.schema.tables)
            if entry.key:
                self._write_entry(change, table, entry)
            else:
                self._write_default(change, table, entry)

    def read(self) -> list[Entry]:
        """All that a controller can insert: no default entries, and none of a const table."""
        tables = (table for table in self.program.schema.tables.values() if not table.is_const)
        entries = [entry for table in tables for entry in self.entries(table)]
        return [*entries, *self.replication.entries()]

    def entries(self, table: Table) -> list[TableEntry]:
        return [_entry(table, row) for row in self._tables[table.full_name].rows()]

    def entry(self, like: TableEntry) -> TableEntry:
        """The entry that has this one's key and priority."""
        table = self.program.schema.tables[like.table]
        return _entry(table, self._tables[table.full_name].stored((like.key, like.priority)).row)

    def has_own_default(self, table: Table) -> bool:
        stored = self._tables[table.full_name]
        return stored.default != stored.layout.default

    def default_entry(self, table: Table) -> TableEntry:
        return _entry(table, self._tables[table.full_name].default)

    def counter(self, name: str) -> dict[int, tuple[int, int]]:
        """Packets and bytes by index, for the cells that have counted any."""
        counter = named("counter", name, self.program.schema.counters)
        cells = self.program.layout.counters[counter.full_name]
        counts = enumerate(map(self.store.counts, cells.offsets))
        return {index: both for index, both in counts if both[0]}

    def direct_counter_at(self, entry: TableEntry) -> int:
        """Where in the store an entry's counter is, or 0 if its table has none."""
        table = self.program.schema.tables[entry.table]
        return self._tables[table.full_name].stored((entry.key, entry.priority)).counter

    def faults(self) -> dict[Fault, int]:
        """How many packets were lost although the program did not drop them."""
        return {fault: count for fault in Fault if (count := self.store.word(fault.offset))}

    def _write_entry(self, change: Change, table: Table, entry: TableEntry) -> None:
        if table.is_const:
            raise Refused(f"the entries of {table.name} are const", Code.PERMISSION_DENIED)
        key = table.canonical_key(entry)
        stored = self._tables[table.full_name]
        if change is Change.DELETE:
            stored.delete((key, entry.priority))
            return
        row = Row(key, entry.priority, table.checked_action(entry).full_name, entry.params)
        (stored.insert if change is Change.INSERT else stored.modify)(row)

    def _write_default(self, change: Change, table: Table, entry: TableEntry) -> None:
        """With no action, the program's own default comes back (P4Runtime, section 9.1.3)."""
        table.canonical_key(entry)
        stored = self._tables[table.full_name]
        if change is not Change.MODIFY:
            raise Refused(f"the default entry of {table.name} can only be modified")
        if stored.layout.default_is_const:
            raise Refused(f"the default action of {table.name} is const", Code.PERMISSION_DENIED)
        if entry.action:
            stored.set_default(Row((), 0, table.checked_action(entry).full_name, entry.params))
        else:
            stored.set_default(stored.layout.default)


def _initial_rows(table: TableLayout, described: Table | None) -> Iterable[Row]:
    """With keys as a controller writes them. In the JSON, an optional match is a ternary one."""

    def canonical(field: Field, match: Match) -> Match:
        if field.kind == "optional" and isinstance(match, Ternary):
            return match.value if match.mask else None
        if isinstance(match, Range) and match.low > match.high:
            return match  # P4 allows it, and it never matches
        return field.canonical(match)

    if described is None:
        return table.initial
    return (
        row._replace(key=tuple(map(canonical, described.fields, row.key))) for row in table.initial
    )


def _entry(table: Table, row: Row) -> TableEntry:
    action = next(a.name for a in table.actions.values() if a.full_name == row.action)
    return TableEntry(table.name, row.key, action, row.params, row.priority)


class Target(Pipeline):
    """A pipeline that runs in this process. Memory that it never touches costs nothing.

    `queue_depths[port]` is what egress sees as enq_qdepth and deq_qdepth. It is the caller's to
    keep, which is worth doing only if `program.reads_queue_depth`.
    """

    def __init__(
        self, program: Program, *, seed: int = 0, drop_port: int = layout.DEFAULT_DROP_PORT
    ) -> None:
        store_bytes = program.layout.size_bytes
        size = store_bytes + (program.loaded.scratch_bytes + 7) // 8 * 8
        memory = mmap.mmap(-1, size, flags=mmap.MAP_PRIVATE)
        super().__init__(program, Store(memory), seed, drop_port)
        self.queue_depths = self.store.links(layout.QUEUE_DEPTHS, layout.PORTS)
        self._store_at = ctypes.addressof(ctypes.c_char.from_buffer(memory))
        self._scratch_at = self._store_at + store_bytes
        self._process = program.loaded.process

    def process(self, port: int, frame: bytes, now_ns: int = 0) -> list[tuple[int, bytes]]:
        """The ports and frames that leave when `frame` arrives on `port`."""
        return self._process(self._scratch_at, self._store_at, port, frame, now_ns)
