"""Writing and reading one pipeline's entities (P4Runtime, section 9)."""

from collections.abc import Iterator
from typing import Any

from p4.v1 import p4runtime_pb2

from bierlab.switch.codec import Codec
from bierlab.switch.entries import Change, TableEntry, Update
from bierlab.switch.schema import Counter, Table
from bierlab.switch.status import Code, Refused
from bierlab.switch.target import Pipeline

_ABSENT = (
    "action_profile_member",
    "action_profile_group",
    "meter_entry",
    "direct_meter_entry",
    "value_set_entry",
    "digest_entry",
)
"""A program that has any of these is refused, so a read of all of them finds none."""


class Entities:
    def __init__(self, codec: Codec, pipeline: Pipeline) -> None:
        self.codec, self.pipeline = codec, pipeline
        self._notes: dict[TableEntry, tuple[int, bytes]] = {}
        self._as_written: dict[tuple[type, int], bytes] = {}
        """Groups and sessions read back in the order and the form in which they came."""

    def carry_over(self, old: "Entities") -> None:
        """Take another pipeline's entries, by name."""
        tables = old.pipeline.program.schema.tables.values()
        self.pipeline.write(Update(Change.INSERT, entry) for entry in old.pipeline.read())
        for table in filter(old.pipeline.has_own_default, tables):
            self.pipeline.write([Update(Change.MODIFY, old.pipeline.default_entry(table))])
        self._notes, self._as_written = dict(old._notes), dict(old._as_written)

    def write(self, update: Any) -> None:
        kind = update.entity.WhichOneof("entity")
        if kind == "table_entry":
            self._write_table_entry(self.codec.decode_update(update), update.entity.table_entry)
        elif kind in ("counter_entry", "direct_counter_entry"):
            self._write_counters(update, getattr(update.entity, kind))
        else:
            change, entry = decoded = self.codec.decode_update(update)
            assert not isinstance(entry, TableEntry)
            self.pipeline.write([decoded])
            kept = b"" if change is Change.DELETE else update.entity.SerializeToString()
            self._as_written[type(entry), entry.id] = kept

    def _write_table_entry(self, update: Update, message: Any) -> None:
        change, entry = update
        assert isinstance(entry, TableEntry)
        if change is Change.DELETE:
            self.pipeline.write([update])
            self._notes.pop(entry, None)
            return
        table, counts = self.codec.table(message.table_id), message.HasField("counter_data")
        if message.idle_timeout_ns:
            raise Refused("entries cannot time out on this switch", Code.UNIMPLEMENTED)
        if message.HasField("meter_config") or (counts and not self._is_counted(table, entry)):
            raise Refused(f"this entry of {table.name} has no such direct resource")
        if change is Change.MODIFY and entry.key and not entry.action:  # section 9.1.2
            update = Update(change, self.pipeline.entry(entry))
        self.pipeline.write([update])
        self._notes.pop(_identity(entry), None)
        if message.controller_metadata or message.metadata:
            self._notes[_identity(entry)] = message.controller_metadata, message.metadata
        if counts:
            self._set_counts(self.pipeline.direct_counter_at(entry), message.counter_data)

    def _write_counters(self, update: Any, message: Any) -> None:
        if update.type != Change.MODIFY.value:
            raise Refused("a counter can only be modified")
        if update.entity.HasField("direct_counter_entry"):
            entry = self.codec.decode_key(message.table_entry)
            if not self._is_counted(self.codec.table(message.table_entry.table_id), entry):
                raise Refused(f"this entry of {entry.table} has no direct counter")
            cells = [self.pipeline.direct_counter_at(entry)]
        elif message.counter_id:
            cells = [at for _, _, at in self._cells(message)]
        else:
            raise Refused("no counter has the id 0")
        for at in cells if message.HasField("data") else ():
            self._set_counts(at, message.data)

    def _set_counts(self, at: int, data: Any) -> None:
        self.pipeline.store.set_counts(at, data.packet_count % 2**64, data.byte_count % 2**64)

    def read(self, entity: Any) -> Iterator[Any]:
        match entity.WhichOneof("entity"):
            case "table_entry":
                return self._read_table_entries(entity.table_entry)
            case "counter_entry":
                return self._read_counters(entity.counter_entry)
            case "direct_counter_entry":
                return self._read_direct_counters(entity.direct_counter_entry.table_entry)
            case kind if kind in _ABSENT:
                return iter(())
        wanted = self.codec.decode(entity)
        assert not isinstance(wanted, TableEntry)
        found = [
            entry
            for entry in self.pipeline.replication.entries()
            if type(entry) is type(wanted) and wanted.id in (0, entry.id)
        ]
        if wanted.id and not found:
            raise Refused(f"no such group or session has the id {wanted.id}", Code.NOT_FOUND)
        return (p4runtime_pb2.Entity.FromString(self._as_written[type(e), e.id]) for e in found)

    def _selected(self, query: Any) -> Iterator[tuple[Table, TableEntry]]:
        """Section 9.1.6: what a query leaves out matches anything."""
        tables = self.pipeline.program.schema.tables
        for table in [self.codec.table(query.table_id)] if query.table_id else tables.values():
            if table.name not in tables:
                continue
            entries = self.pipeline.entries(table)
            if query.is_default_action:
                entries = [self.pipeline.default_entry(table)]
            elif query.match:
                key = self.codec.decode_key(query).key
                entries = [entry for entry in entries if entry.key == key]
            action_id = query.action.action.action_id
            for entry in entries:
                action = table.actions[entry.action]
                if query.priority in (0, entry.priority) and action_id in (0, action.id):
                    yield table, entry

    def _read_table_entries(self, query: Any) -> Iterator[Any]:
        for table, entry in self._selected(query):
            entity = self.codec.encode(entry)
            message = entity.table_entry
            if notes := self._notes.get(_identity(entry)):
                message.controller_metadata, message.metadata = notes
            if query.HasField("counter_data") and self._is_counted(table, entry):
                self._get_counts(self.pipeline.direct_counter_at(entry), message.counter_data)
            yield entity

    def _read_direct_counters(self, query: Any) -> Iterator[Any]:
        for table, entry in self._selected(query):
            if self._is_counted(table, entry):
                entity = p4runtime_pb2.Entity()
                message = entity.direct_counter_entry
                self.codec.encode_table_entry(_identity(entry), message.table_entry)
                self._get_counts(self.pipeline.direct_counter_at(entry), message.data)
                yield entity

    def _read_counters(self, query: Any) -> Iterator[Any]:
        for counter, index, at in self._cells(query):
            entity = p4runtime_pb2.Entity()
            entity.counter_entry.counter_id, entity.counter_entry.index.index = counter.id, index
            self._get_counts(at, entity.counter_entry.data)
            yield entity

    def _cells(self, query: Any) -> Iterator[tuple[Counter, int, int]]:
        program = self.pipeline.program
        counters = [c for c in program.schema.counters.values() if query.counter_id in (0, c.id)]
        if query.counter_id and not counters:
            raise Refused(f"no counter has the id {query.counter_id}", Code.NOT_FOUND)
        for counter in counters:
            cells, indexes = program.layout.counters[counter.full_name], range(counter.size)
            if query.HasField("index"):
                if (index := query.index.index) not in indexes:
                    code = Code.INVALID_ARGUMENT if index < 0 else Code.OUT_OF_RANGE
                    raise Refused(f"{counter.name} has no index {index}", code)
                indexes = range(index, index + 1)
            yield from ((counter, index, cells.offsets[index]) for index in indexes)

    def _is_counted(self, table: Table, entry: TableEntry) -> bool:
        """As on BMv2, misses are not counted."""
        return bool(entry.key and self.pipeline.program.layout.tables[table.full_name].counters)

    def _get_counts(self, at: int, data: Any) -> None:
        data.packet_count, data.byte_count = (n % 2**63 for n in self.pipeline.store.counts(at))


def _identity(entry: TableEntry) -> TableEntry:
    return entry._replace(action="", params=())
