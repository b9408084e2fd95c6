"""Reading a P4Info. Protobuf is slow to import and to run, so cached programs never come here."""

from collections.abc import Iterable
from functools import lru_cache
from typing import Any

from google.protobuf import text_format
from p4.config.v1 import p4info_pb2

from bierlab.switch.layout import has_priorities
from bierlab.switch.schema import (
    Action,
    Cells,
    DataType,
    Described,
    DigestType,
    Field,
    Profile,
    Schema,
    Table,
    ValueSetType,
)
from bierlab.switch.status import Refused, unsupported

_MATCH = p4info_pb2.MatchField
_ERROR_BITS = 32  # a key of type `error` has no width in the P4Info
_MAX_NESTING = 16
_KINDS = {
    _MATCH.EXACT: "exact",
    _MATCH.LPM: "lpm",
    _MATCH.TERNARY: "ternary",
    _MATCH.RANGE: "range",
    _MATCH.OPTIONAL: "optional",
}


@lru_cache(maxsize=8)
def parse(p4info_text: str) -> Any:
    """The P4Info message, which callers share and so must not change."""
    try:
        # p4c writes fields that are newer than the p4runtime package.
        return text_format.Parse(p4info_text, p4info_pb2.P4Info(), allow_unknown_field=True)
    except text_format.ParseError as error:
        raise Refused(f"the P4Info is not in protobuf's text format: {error}") from None


def schema_of(p4info: Any) -> Schema:
    actions = {a.preamble.id: Action(*_names(a), _fields(a.params)) for a in p4info.actions}
    tables, types = [_table(table, p4info, actions) for table in p4info.tables], p4info.type_info
    return Schema(
        tables=_by_name(tables),
        profiles=_by_name(_profile(profile, tables) for profile in p4info.action_profiles),
        counters=_by_name(Cells(*_names(each), each.size) for each in p4info.counters),
        meters=_by_name(Cells(*_names(each), each.size) for each in p4info.meters),
        registers=_by_name(
            Cells(*_names(each), each.size, _type(each.preamble.alias, each.type_spec, types))
            for each in p4info.registers
        ),
        value_sets=_by_name(
            ValueSetType(*_names(each), _match_fields(each.match), each.size)
            for each in p4info.value_sets
        ),
        digests=_by_name(
            DigestType(*_names(each), _type(each.preamble.alias, each.type_spec, types))
            for each in p4info.digests
        ),
        controller_headers={
            header.preamble.name: _fields(header.metadata)
            for header in p4info.controller_packet_metadata
        },
    )


def _by_name(described: Iterable[Described]) -> dict[str, Described]:
    return {each.name: each for each in described}


def _names(described: Any) -> tuple[int, str, str]:
    preamble = described.preamble
    return preamble.id, preamble.alias or preamble.name, preamble.name


def _fields(fields: Any) -> tuple[Field, ...]:
    return tuple(Field(field.id, field.name, field.bitwidth) for field in fields)


def _match_fields(fields: Any) -> tuple[Field, ...]:
    for field in fields:
        if field.match_type not in _KINDS:
            raise unsupported(f"the match kind {field.other_match_type!r} of {field.name}")
    return tuple(
        Field(f.id, f.name or "the value", f.bitwidth or _ERROR_BITS, _KINDS[f.match_type])
        for f in fields
    )


def _table(table: Any, p4info: Any, actions: dict[int, Action]) -> Table:
    def with_scope(scope: int) -> frozenset[str]:
        return frozenset(actions[ref.id].name for ref in table.action_refs if ref.scope == scope)

    for ref in table.action_refs:
        if ref.id not in actions:
            raise Refused(f"the P4Info's table {table.preamble.name} has an unknown action id")
    fields = _match_fields(table.match_fields)
    profiles = {each.preamble.id: _names(each)[1] for each in p4info.action_profiles}
    return Table(
        *_names(table),
        fields=fields,
        actions={actions[ref.id].name: actions[ref.id] for ref in table.action_refs},
        default_only=with_scope(p4info_pb2.ActionRef.DEFAULT_ONLY),
        table_only=with_scope(p4info_pb2.ActionRef.TABLE_ONLY),
        is_const=table.is_const_table,
        has_priorities=has_priorities(field.kind for field in fields),
        profile=profiles.get(table.implementation_id, ""),
        direct_counter=_attached(p4info.direct_counters, table),
        direct_meter=_attached(p4info.direct_meters, table),
        has_timeouts=bool(table.idle_timeout_behavior),
    )


def _attached(externs: Any, table: Any) -> str:
    own = (each for each in externs if each.direct_table_id == table.preamble.id)
    return next((each.preamble.name or table.preamble.name for each in own), "")


def _profile(profile: Any, tables: list[Table]) -> Profile:
    users = [table for table in tables if table.profile == _names(profile)[1]]
    actions = {name: action for table in users for name, action in table.actions.items()}
    return Profile(*_names(profile), actions, profile.with_selector, profile.max_group_size)


def _type(name: str, spec: Any, types: Any, depth: int = 0) -> DataType:
    def nested(kind: str, parts: Iterable[tuple[str, Any]]) -> DataType:
        members = tuple(_type(*part, types, depth + 1) for part in parts)
        return DataType(name, kind, sum(member.bits for member in members), members=members)

    if depth > _MAX_NESTING:
        raise Refused(f"the P4Info's type of {name} contains itself")
    match spec.WhichOneof("type_spec"):
        case "bitstring":
            bits = spec.bitstring.bit.bitwidth or spec.bitstring.int.bitwidth
            return DataType(name, "bitstring", bits, spec.bitstring.HasField("int"))
        case "bool":
            return DataType(name, "bool", 1)
        case "struct" if struct := types.structs.get(spec.struct.name):
            return nested("struct", ((each.name, each.type_spec) for each in struct.members))
        case "tuple":
            return nested("tuple", ((name, each) for each in spec.tuple.members))
        case "serializable_enum" if enum := types.serializable_enums.get(
            spec.serializable_enum.name
        ):
            return DataType(name, "enum_value", enum.underlying_type.bitwidth)
        case "new_type" if new := types.new_types.get(spec.new_type.name):
            if new.HasField("original_type"):
                return _type(name, new.original_type, types, depth + 1)
    return DataType(name, "bitstring", _ERROR_BITS)
