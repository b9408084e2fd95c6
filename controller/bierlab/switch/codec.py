"""Entities as plain values, to and from P4Runtime's messages."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from p4.v1 import p4runtime_pb2

from bierlab.switch import entries, p4info
from bierlab.switch.entries import Change, CloneSession, Entity, MulticastGroup, TableEntry, Update
from bierlab.switch.messages import externs, replication, tables
from bierlab.switch.schema import Schema, named
from bierlab.switch.status import Code, Refused


class Form(NamedTuple):
    """How a kind of entity is carried."""

    field: str
    """Of an Entity message."""
    encode: Callable[[Schema, Any, Any], None]
    decode: Callable[[Schema, Any], Entity]
    owner: str = ""
    """What the entity's first field names."""

    def objects(self, schema: Schema) -> Mapping[str, Any]:
        plural = self.owner.removeprefix("action ").replace(" ", "_") + "s"
        return dict(getattr(schema, plural))

    def id_in(self, entity: Any) -> tuple[Any, str]:
        """The message and the field that have the owner's id."""
        message = getattr(entity, self.field)
        holder = message.table_entry if self.field.startswith("direct") else message
        return holder, self.owner.replace(" ", "_") + "_id"


_REPLICATION = Form("packet_replication_engine_entry", replication.encode, replication.decode)
FORMS: dict[type, Form] = {
    TableEntry: Form("table_entry", tables.encode_entry, tables.decode_entry, "table"),
    MulticastGroup: _REPLICATION,
    CloneSession: _REPLICATION,
    entries.ProfileMember: Form(
        "action_profile_member", tables.encode_member, tables.decode_member, "action profile"
    ),
    entries.ProfileGroup: Form(
        "action_profile_group", tables.encode_group, tables.decode_group, "action profile"
    ),
    entries.CounterCell: Form(
        "counter_entry", externs.encode_counter, externs.decode_counter, "counter"
    ),
    entries.DirectCounter: Form(
        "direct_counter_entry",
        externs.encode_direct_counter,
        externs.decode_direct_counter,
        "table",
    ),
    entries.MeterCell: Form("meter_entry", externs.encode_meter, externs.decode_meter, "meter"),
    entries.DirectMeter: Form(
        "direct_meter_entry", externs.encode_direct_meter, externs.decode_direct_meter, "table"
    ),
    entries.RegisterCell: Form(
        "register_entry", externs.encode_register, externs.decode_register, "register"
    ),
    entries.ValueSet: Form(
        "value_set_entry", externs.encode_value_set, externs.decode_value_set, "value set"
    ),
    entries.DigestConfig: Form(
        "digest_entry", externs.encode_digest, externs.decode_digest, "digest"
    ),
}
_KINDS = {form.field: kind for kind, form in FORMS.items()}


def kind_of(entity: Any) -> type[Any]:
    """The type that an Entity message decodes to. A group and a session are not told apart."""
    field = entity.WhichOneof("entity")
    if field is None:
        raise Refused("the entity is empty")
    if field not in _KINDS:
        raise Refused(f"{field} is not supported", Code.UNIMPLEMENTED)
    return _KINDS[field]


class Codec:
    """Decoded entries are canonical: replicas are sorted, and a match on anything is None."""

    def __init__(self, p4info_text: str | Any) -> None:
        """A P4Info message will do in place of the text."""
        self.p4info = p4info.parse(p4info_text) if isinstance(p4info_text, str) else p4info_text
        self.schema = p4info.schema_of(self.p4info)

    def encode_update(self, update: Update, message: Any = None) -> Any:
        """An Update message. Passing `request.updates.add()` as `message` saves a slow copy."""
        message = p4runtime_pb2.Update() if message is None else message
        message.type = update.change.value
        self.encode(update.entry, message.entity)
        return message

    def encode(self, entry: Entity, entity: Any = None) -> Any:
        """An Entity message, made anew or filled into `entity`."""
        entity, form = p4runtime_pb2.Entity() if entity is None else entity, FORMS[type(entry)]
        try:
            form.encode(self.schema, entry, getattr(entity, form.field))
        except (ValueError, OverflowError) as error:  # a number that its field cannot hold
            raise Refused(f"{entry} does not fit P4Runtime: {error}", Code.OUT_OF_RANGE) from None
        return entity

    def decode_update(self, message: Any) -> Update:
        """A delete looks only at what identifies its entity."""
        if message.type not in (1, 2, 3):
            raise Refused("an update's type must be INSERT, MODIFY or DELETE")
        change, entity = Change(message.type), message.entity
        if change is Change.DELETE and entity.HasField("table_entry"):
            return Update(change, tables.decode_key(self.schema, entity.table_entry))
        if change is Change.DELETE and entity.HasField("action_profile_member"):
            entity.action_profile_member.ClearField("action")
        return Update(change, self.decode(entity))

    def decode(self, entity: Any) -> Entity:
        form = FORMS[kind_of(entity)]
        return form.decode(self.schema, getattr(entity, form.field))

    def everything(self) -> list[Any]:
        """The entities whose Read gives what `Target.read` does."""
        wanted = self.queries(MulticastGroup) + self.queries(CloneSession)
        for table in self.schema.tables.values():
            if table.fields and not table.is_const:
                wanted += self.queries(TableEntry, table.name)
        return wanted

    def queries(self, kind: type, name: str = "", cell: int | None = None) -> list[Any]:
        """The entities whose Read gives what `Target.fetch` does. BMv2 wants one an object."""
        form, queries = FORMS[kind], []
        if not form.owner:
            return [self.encode(kind(0, ()))]
        objects = form.objects(self.schema)
        for each in [named(form.owner, name, objects)] if name else objects.values():
            if _can_have(each, kind):
                queries.append(query := p4runtime_pb2.Entity())
                setattr(*form.id_in(query), each.id)
                if issubclass(kind, entries.Cell):
                    externs.encode_index(cell, getattr(query, form.field))
        return queries


def _can_have(described: Any, kind: type) -> bool:
    needs = {
        TableEntry: "fields",
        entries.DirectCounter: "has_counters",
        entries.DirectMeter: "has_meters",
        entries.ProfileGroup: "has_selector",
    }
    return kind not in needs or bool(getattr(described, needs[kind]))
