"""Whether a P4Info describes the JSON that came with it."""

from collections.abc import Container, Mapping
from dataclasses import replace
from itertools import product

from bierlab.switch.layout import Layout, TableLayout
from bierlab.switch.schema import Described, Schema, Table
from bierlab.switch.status import Refused


def agreed(schema: Schema, layout: Layout) -> Schema:
    """The schema, less what p4c described and then optimised away.

    A register has the size that the JSON gives it, so that it can be resized there.
    """
    tables = {n: t for n, t in schema.tables.items() if t.fields or t.full_name in layout.tables}
    for table in tables.values():
        built = layout.tables.get(table.full_name)
        if built is None or not _same_table(table, built, schema):
            raise _mismatch(f"table {table.full_name}")
    for kind, described, arrays in (
        ("counter", schema.counters, layout.counters),
        ("meter", schema.meters, layout.meters),
    ):
        for cells in described.values():
            if cells.full_name not in arrays or arrays[cells.full_name].length != cells.size:
                raise _mismatch(f"{kind} {cells.full_name}")
    value_sets = _kept(schema.value_sets, layout.value_sets)
    for each in value_sets.values():
        if tuple(field.bits for field in each.fields) != layout.value_sets[each.full_name].widths:
            raise _mismatch(f"value set {each.full_name}")
    digests = _kept(schema.digests, {ring.name for ring in layout.digests.values()})
    for digest, ring in product(digests.values(), layout.digests.values()):
        if ring.name == digest.full_name and len(ring.widths) != len(digest.type.leaves):
            raise _mismatch(f"digest {digest.full_name}")
    return replace(
        schema,
        tables=tables,
        profiles=_kept(schema.profiles, layout.profiles),
        registers={
            name: register._replace(size=layout.registers[register.full_name].cells.length)
            for name, register in _kept(schema.registers, layout.registers).items()
        },
        value_sets=value_sets,
        digests=digests,
    )


def _kept(described: Mapping[str, Described], built: Container[str]) -> dict[str, Described]:
    return {name: each for name, each in described.items() if each.full_name in built}


def _same_table(table: Table, built: TableLayout, schema: Schema) -> bool:
    described = [(field.bits, field.kind.replace("optional", "ternary")) for field in table.fields]
    actual = [(field.bits, field.kind.replace("optional", "ternary")) for field in built.key]
    actions = {a.full_name: tuple(p.bits for p in a.params) for a in table.actions.values()}
    profile = schema.profiles[table.profile].full_name if table.profile else ""
    return (
        (described, actions, profile) == (actual, built.actions, built.profile)
        and table.has_counters <= built.has_counters
        and table.has_meters <= built.has_meters
        and table.has_timeouts <= built.has_timeouts
    )


def _mismatch(part: str) -> Refused:
    return Refused(f"the P4Info's {part} is not the JSON's; take both from one run of p4c")
