"""Entries as plain values, to and from P4Runtime's messages."""

from collections.abc import Iterable, Sequence
from typing import Any

from p4.v1 import p4runtime_pb2

from bierlab.switch import p4info
from bierlab.switch.entries import (
    Change,
    CloneSession,
    Entry,
    Lpm,
    Match,
    MulticastGroup,
    Range,
    Replica,
    TableEntry,
    Ternary,
    Update,
)
from bierlab.switch.schema import Field, Table, named
from bierlab.switch.status import Code, Refused


class Codec:
    """Decoded entries are canonical: replicas are sorted, and a match on anything is None.

    A table entry with an empty key is the table's default entry.
    """

    def __init__(self, p4info_text: str | Any) -> None:
        """A P4Info message will do in place of the text."""
        self.p4info = p4info.parse(p4info_text) if isinstance(p4info_text, str) else p4info_text
        self.schema = p4info.schema_of(self.p4info)
        self._tables = {table.id: table for table in self.schema.tables.values()}

    def encode_update(self, update: Update, message: Any = None) -> Any:
        """An Update message. Passing `request.updates.add()` as `message` saves a slow copy."""
        message = p4runtime_pb2.Update() if message is None else message
        message.type = update.change.value
        self.encode(update.entry, message.entity)
        return message

    def encode(self, entry: Entry, entity: Any = None) -> Any:
        """An Entity message, made anew or filled into `entity`."""
        entity = p4runtime_pb2.Entity() if entity is None else entity
        if isinstance(entry, TableEntry):
            self.encode_table_entry(entry, entity.table_entry)
            return entity
        if isinstance(entry, MulticastGroup):
            message = entity.packet_replication_engine_entry.multicast_group_entry
            message.multicast_group_id = entry.id
        else:
            message = entity.packet_replication_engine_entry.clone_session_entry
            message.session_id = entry.id
        for port, instance in entry.replicas:
            message.replicas.add(egress_port=port, instance=instance)
        return entity

    def encode_table_entry(self, entry: TableEntry, message: Any) -> None:
        table = named("table", entry.table, self.schema.tables)
        message.table_id = table.id
        if entry.priority:
            message.priority = entry.priority
        if not entry.key:
            message.is_default_action = True
        for field, match in zip(table.fields, table.canonical_key(entry), strict=False):
            if match is not None:
                _encode_match(field, match, message.match.add(field_id=field.id))
        if entry.action:
            action, call = table.checked_action(entry), message.action.action
            call.action_id = action.id
            for param, value in zip(action.params, entry.params, strict=True):
                call.params.add(param_id=param.id, value=to_bytes(value))

    def decode_update(self, message: Any) -> Update:
        if message.type not in (1, 2, 3):
            raise Refused("an update's type must be INSERT, MODIFY or DELETE")
        change = Change(message.type)
        if change is Change.DELETE and message.entity.HasField("table_entry"):
            return Update(change, self.decode_key(message.entity.table_entry))
        return Update(change, self.decode(message.entity))

    def decode(self, entity: Any) -> Entry:
        kind = entity.WhichOneof("entity")
        if kind == "table_entry":
            return self._decode_table_entry(entity.table_entry)
        if kind == "packet_replication_engine_entry":
            return _decode_replication(entity.packet_replication_engine_entry)
        if kind is None:
            raise Refused("the entity is empty")
        raise Refused(f"{kind} is not supported", Code.UNIMPLEMENTED)

    def decode_key(self, message: Any) -> TableEntry:
        """What identifies a TableEntry message: the entry without its action."""
        table = self.table(message.table_id)
        if message.is_default_action:
            if message.match:
                raise Refused(f"the default entry of {table.name} has no match fields")
            return TableEntry(table.name, (), "", (), message.priority)
        if not table.fields:
            raise Refused(f"{table.name} has no key, so it has only a default entry")
        matches = by_id(table.fields, ((match.field_id, match) for match in message.match))
        key = tuple(map(_decode_match, table.fields, matches))
        return TableEntry(table.name, key, "", (), message.priority)

    def table(self, table_id: int) -> Table:
        if table_id not in self._tables:
            code = Code.NOT_FOUND if table_id else Code.INVALID_ARGUMENT
            raise Refused(f"no table has the id {table_id}", code)
        return self._tables[table_id]

    def everything(self) -> list[Any]:
        """The entities whose Read gives what `Target.read` does: all that a controller owns."""
        wanted = [self.encode(MulticastGroup(0, ())), self.encode(CloneSession(0, ()))]
        for table in self.schema.tables.values():
            if table.fields and not table.is_const:
                wanted.append(p4runtime_pb2.Entity(table_entry={"table_id": table.id}))
        return wanted

    def counter_query(self, name: str) -> Any:
        """The entity whose Read gives every cell of a counter."""
        counter = named("counter", name, self.schema.counters)
        return p4runtime_pb2.Entity(counter_entry={"counter_id": counter.id})

    def _decode_table_entry(self, message: Any) -> TableEntry:
        entry, table = self.decode_key(message), self.table(message.table_id)
        kind = message.action.WhichOneof("type")
        if kind is None:
            return entry
        if kind != "action":
            raise Refused(f"{table.name} has no action profile, so it takes no {kind}")
        call = message.action.action
        action = next((a for a in table.actions.values() if a.id == call.action_id), None)
        if action is None:
            raise Refused(f"no action of {table.name} has the id {call.action_id}")
        values = by_id(action.params, ((param.param_id, param.value) for param in call.params))
        params = tuple(map(from_bytes, action.params, values))
        return TableEntry(table.name, entry.key, action.name, params, entry.priority)


def to_bytes(value: int) -> bytes:
    """The shortest byte string, which is the canonical one (P4Runtime, section 8.3)."""
    return value.to_bytes((value.bit_length() + 7) // 8 or 1, "big")


def from_bytes(field: Field, value: bytes | None) -> int:
    if value is None:
        raise Refused(f"{field.name} has no value")
    if not value:
        raise Refused(f"the value of {field.name} is an empty string", Code.OUT_OF_RANGE)
    return field.check(int.from_bytes(value, "big"))


def by_id(fields: Sequence[Field], given: Iterable[tuple[int, Any]]) -> list[Any]:
    """The values given for `fields`, in their order, with None for each that is left out."""
    values = {}
    for field_id, value in given:
        if field_id in values:
            raise Refused(f"the field id {field_id} is given twice")
        values[field_id] = value
    ordered = [values.pop(field.id, None) for field in fields]
    if values:
        raise Refused(f"no field has the id {next(iter(values))}")
    return ordered


def _encode_match(field: Field, match: int | Lpm | Ternary | Range, message: Any) -> None:
    part = getattr(message, field.kind)
    match match:
        case Lpm(value, length):
            part.value, part.prefix_len = to_bytes(value), length
        case Ternary(value, mask):
            part.value, part.mask = to_bytes(value), to_bytes(mask)
        case Range(low, high):
            part.low, part.high = to_bytes(low), to_bytes(high)
        case int(value):
            part.value = to_bytes(value)


def _decode_match(field: Field, message: Any) -> Match:
    if message is None:
        return field.canonical(None)
    if message.WhichOneof("field_match_type") != field.kind:
        raise Refused(f"{field.name} takes a match of kind {field.kind}")
    part = getattr(message, field.kind)
    match: Match
    if field.kind == "lpm":
        match = Lpm(from_bytes(field, part.value), part.prefix_len)
    elif field.kind == "ternary":
        match = Ternary(from_bytes(field, part.value), from_bytes(field, part.mask))
    elif field.kind == "range":
        match = Range(from_bytes(field, part.low), from_bytes(field, part.high))
    else:
        return from_bytes(field, part.value)
    if field.canonical(match) is None:
        raise Refused(f"{field.name} matches anything, so it must be left out")
    return match


def _decode_replica(message: Any) -> Replica:
    """The port is a number, or since P4Runtime 1.4 a byte string."""
    return Replica(message.egress_port or int.from_bytes(message.port, "big"), message.instance)


def _decode_replication(message: Any) -> MulticastGroup | CloneSession:
    kind = message.WhichOneof("type")
    if kind is None:
        raise Refused("the packet replication entry is empty")
    part = getattr(message, kind)
    replicas = tuple(sorted(map(_decode_replica, part.replicas)))
    if kind == "multicast_group_entry":
        return MulticastGroup(part.multicast_group_id, replicas)
    if part.class_of_service or part.packet_length_bytes:
        raise Refused(
            "a clone session's class of service and truncation are not supported",
            Code.UNIMPLEMENTED,
        )
    return CloneSession(part.session_id, replicas)
