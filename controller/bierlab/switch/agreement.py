"""Whether a P4Info describes the JSON that came with it."""

from dataclasses import replace

from bierlab.switch.layout import Layout, TableLayout
from bierlab.switch.schema import Schema, Table
from bierlab.switch.status import Refused


def agreed(schema: Schema, layout: Layout) -> Schema:
    """The schema, less any table without a key that p4c described and then optimised away."""
    tables = {n: t for n, t in schema.tables.items() if t.fields or t.full_name in layout.tables}
    for table in tables.values():
        built = layout.tables.get(table.full_name)
        if built is None or not _same_table(table, built):
            raise _mismatch(f"table {table.full_name}")
    for counter in schema.counters.values():
        cells = layout.counters.get(counter.full_name)
        if cells is None or cells.length != counter.size:
            raise _mismatch(f"counter {counter.full_name}")
    return replace(schema, tables=tables)


def _same_table(table: Table, built: TableLayout) -> bool:
    described = [(field.bits, field.kind.replace("optional", "ternary")) for field in table.fields]
    actual = [(field.bits, field.kind.replace("optional", "ternary")) for field in built.key]
    actions = {a.full_name: tuple(p.bits for p in a.params) for a in table.actions.values()}
    return described == actual and actions == built.actions


def _mismatch(part: str) -> Refused:
    return Refused(f"the P4Info's {part} is not the JSON's; take both from one run of p4c")
