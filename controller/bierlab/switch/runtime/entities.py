"""Writing and reading one pipeline's entities (P4Runtime, section 9)."""

from collections.abc import Iterable, Iterator
from typing import Any

from bierlab.switch import entries
from bierlab.switch.codec import FORMS, Codec, kind_of
from bierlab.switch.entries import (
    Change,
    CloneSession,
    DirectCounter,
    DirectMeter,
    Entity,
    MulticastGroup,
    TableEntry,
    Update,
)
from bierlab.switch.messages import externs, tables
from bierlab.switch.objects.tables import Entries, acts
from bierlab.switch.runtime.notes import Notes
from bierlab.switch.schema import named, numbered
from bierlab.switch.status import Code, Refused
from bierlab.switch.target import Pipeline

_INSERTED = (entries.ProfileMember, entries.ProfileGroup, entries.DigestConfig)


class Entities:
    def __init__(self, codec: Codec, pipeline: Pipeline) -> None:
        self.codec, self.pipeline, self._notes = codec, pipeline, Notes()

    def carry_over(self, old: "Entities") -> None:
        """Take what a controller wrote to another pipeline, by name. Counts start again."""
        fetch = old.pipeline.fetch
        inserted: list[Entity] = [each for kind in _INSERTED for each in fetch(kind)]
        inserted += old.pipeline.read()
        modified: list[Entity] = [
            *(table.default() for table in old.pipeline.tables.values() if table.has_own_default()),
            *(cell for cell in fetch(entries.MeterCell) if cell.rates),
            *(meter for meter in fetch(DirectMeter) if meter.rates),
            *(values for values in fetch(entries.ValueSet) if values.members),
        ]
        self.pipeline.write(Update(Change.INSERT, entity) for entity in inserted)
        self.pipeline.write(Update(Change.MODIFY, entity) for entity in modified)
        self._notes = old._notes

    def encode(self, entity: Entity) -> Any:
        return self._notes.add_to(self.codec.encode(entity), entity)

    def write(self, message: Any) -> None:
        update = change, entity = self.codec.decode_update(message)
        if isinstance(entity, TableEntry) and change is not Change.DELETE:
            self._write_table_entry(change, entity, message.entity.table_entry)
        elif isinstance(entity, entries.CounterCell | DirectCounter) and change is Change.DELETE:
            self.pipeline.write(
                [Update(Change.MODIFY, entity._replace(packets=0, octets=0))]
            )  # as on BMv2
        else:
            self.pipeline.write([update])
        self._notes.keep(update, message.entity)

    def _write_table_entry(self, change: Change, entry: TableEntry, message: Any) -> None:
        table = named("table", entry.table, self.pipeline.tables)
        if message.HasField("time_since_last_hit"):
            raise Refused("time_since_last_hit can only be read")
        direct = list(_direct_in(message, entry))
        for each in direct:
            table.check_direct(each)
        if change is Change.MODIFY and entry.key and not acts(entry):  # section 9.1.2
            entry = table.entry(entry)._replace(idle_timeout_ns=entry.idle_timeout_ns)
        self.pipeline.write([Update(change, entry), *(Update(Change.MODIFY, d) for d in direct)])

    def read(self, query: Any) -> Iterable[Any]:
        kind = kind_of(query)
        form = FORMS[kind]
        message = getattr(query, form.field)
        if not form.owner:
            return map(self.encode, self._replication(query))
        number = getattr(*form.id_in(query))
        name = number and numbered(form.owner, number, form.objects(self.codec.schema)).name
        if kind is TableEntry:
            return [self._with_state(*found, message) for found in self._selected(name, message)]
        if kind in (DirectCounter, DirectMeter):
            return map(self.encode, self._direct(kind, name, message.table_entry))
        index = externs.decode_index(message) if issubclass(kind, entries.Cell) else None
        found = self.pipeline.fetch(kind, name or "", index)
        if kind is entries.DigestConfig and name and not found:
            raise Refused(f"there is no config of the digest {name}", Code.NOT_FOUND)
        wanted = getattr(message, "member_id", 0) or getattr(message, "group_id", 0)
        return [self.encode(each) for each in found if not wanted or each.id == wanted]

    def _replication(self, query: Any) -> list[MulticastGroup | CloneSession]:
        wanted = self.codec.decode(query)
        assert isinstance(wanted, MulticastGroup | CloneSession)
        found = [each for each in self.pipeline.fetch(type(wanted)) if wanted.id in (0, each.id)]
        if wanted.id and not found:
            raise Refused(f"no such group or session has the id {wanted.id}", Code.NOT_FOUND)
        return found

    def _selected(self, name: str, query: Any) -> Iterator[tuple[Entries, TableEntry]]:
        """Section 9.1.6: what a query leaves out matches anything."""
        key = tables.decode_key(self.codec.schema, query).key if query.match else None
        for table in self.pipeline.tables.values():
            if name and table.described.name != name:
                continue
            if key and query.priority and not table.described.has_priorities:
                raise Refused(f"the entries of {table.described.name} have no priority")
            ages = table.described.has_timeouts and not query.is_default_action
            if query.HasField("time_since_last_hit") and not ages:
                raise Refused(f"these entries of {table.described.name} cannot time out")
            for entry in [table.default()] if query.is_default_action else table.entries():
                if key in (None, entry.key) and _fits(query, table, entry):
                    yield table, entry

    def _with_state(self, table: Entries, entry: TableEntry, query: Any) -> Any:
        entity = self.encode(entry)
        message = entity.table_entry
        if query.HasField("counter_data") and entry.key and table.has(DirectCounter):
            externs.encode_counts(table.counts(entry), message.counter_data)
        if query.HasField("meter_config") and entry.key and table.has(DirectMeter):
            externs.encode_rates(table.meter(entry).rates, message.meter_config)
        if query.HasField("time_since_last_hit"):
            message.time_since_last_hit.elapsed_ns = table.idle_ns(entry)
        return entity

    def _direct(self, kind: type, name: str, query: Any) -> list[Entity]:
        what = "meter" if kind is DirectMeter else "counter"
        if name and (
            query.is_default_action or not named("table", name, self.pipeline.tables).has(kind)
        ):
            raise Refused(f"these entries of {name} have no direct {what}")
        found: list[Entity] = [
            table.meter(entry) if kind is DirectMeter else table.counts(entry)
            for table, entry in self._selected(name, query)
            if entry.key and table.has(kind)
        ]
        if query.match and not found:
            raise Refused(f"{name} has no such entry", Code.NOT_FOUND)
        return found


def _fits(query: Any, table: Entries, entry: TableEntry) -> bool:
    action, wanted = table.described.actions.get(entry.action), query.action
    return (
        query.priority in (0, entry.priority)
        and wanted.action.action_id in (0, action and action.id)
        and wanted.action_profile_member_id in (0, entry.member)
        and wanted.action_profile_group_id in (0, entry.group)
    )


def _direct_in(message: Any, entry: TableEntry) -> Iterator[DirectCounter | DirectMeter]:
    """As on BMv2, an entry that is modified without these keeps its counts and its rates."""
    if message.HasField("counter_data"):
        counts = message.counter_data.packet_count, message.counter_data.byte_count
        yield DirectCounter(entry.table, entry.key, *counts, entry.priority)
    if message.HasField("meter_config"):
        rates = externs.decode_rates(message, "meter_config")
        yield DirectMeter(entry.table, entry.key, rates, entry.priority)
