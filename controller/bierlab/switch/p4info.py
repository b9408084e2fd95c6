"""Reading a P4Info. Protobuf is slow to import and to run, so cached programs never come here."""

from functools import lru_cache
from typing import Any

from google.protobuf import text_format
from p4.config.v1 import p4info_pb2

from bierlab.switch.layout import has_priorities
from bierlab.switch.schema import Action, Counter, Field, Schema, Table
from bierlab.switch.status import Refused, unsupported

_MATCH = p4info_pb2.MatchField
_ERROR_BITS = 32  # a key of type `error` has no width in the P4Info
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
    tables = [_table(table, actions) for table in p4info.tables]
    counters = [Counter(*_names(counter), counter.size) for counter in p4info.counters]
    return Schema(
        tables={table.name: table for table in tables},
        counters={counter.name: counter for counter in counters},
        controller_headers={
            header.preamble.name: _fields(header.metadata)
            for header in p4info.controller_packet_metadata
        },
    )


def _names(described: Any) -> tuple[int, str, str]:
    preamble = described.preamble
    return preamble.id, preamble.alias or preamble.name, preamble.name


def _fields(fields: Any) -> tuple[Field, ...]:
    return tuple(Field(field.id, field.name, field.bitwidth) for field in fields)


def _table(table: Any, actions: dict[int, Action]) -> Table:
    def with_scope(scope: int) -> frozenset[str]:
        return frozenset(actions[ref.id].name for ref in table.action_refs if ref.scope == scope)

    for ref in table.action_refs:
        if ref.id not in actions:
            raise Refused(f"the P4Info's table {table.preamble.name} has an unknown action id")
    for field in table.match_fields:
        if field.match_type not in _KINDS:
            raise unsupported(f"the match kind {field.other_match_type!r} of {field.name}")
    fields = tuple(
        Field(f.id, f.name, f.bitwidth or _ERROR_BITS, _KINDS[f.match_type])
        for f in table.match_fields
    )
    return Table(
        *_names(table),
        fields=fields,
        actions={actions[ref.id].name: actions[ref.id] for ref in table.action_refs},
        default_only=with_scope(p4info_pb2.ActionRef.DEFAULT_ONLY),
        table_only=with_scope(p4info_pb2.ActionRef.TABLE_ONLY),
        is_const=table.is_const_table,
        has_priorities=has_priorities(field.kind for field in fields),
    )
