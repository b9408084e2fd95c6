"""Ingress and egress: conditions, and tables with their lookups."""

from collections.abc import Iterator
from functools import partial
from typing import Any

from bierlab.switch import layout
from bierlab.switch.layout import Array, TableLayout
from bierlab.switch.lowering import flow, numbers, scratch, state
from bierlab.switch.lowering.actions import run_action
from bierlab.switch.lowering.code import AGAIN, STORE, Address, Code
from bierlab.switch.lowering.expressions import Expressions
from bierlab.switch.lowering.places import Place, container
from bierlab.switch.lowering.source import Source
from bierlab.switch.lowering.words import Word

MAX_PROBES = 1 << 23


def apply(code: Code, source: Source, name: str) -> None:
    code.zero(scratch.REQUESTS, scratch.REQUESTS_BYTES)
    code.call(name, partial(_control, source=source, pipeline=source.pipelines[name]))


def _control(code: Code, source: Source, pipeline: Any) -> None:
    tables = {table["name"]: table for table in pipeline["tables"]}
    conditions = {condition["name"]: condition for condition in pipeline["conditionals"]}

    def successors(name: str) -> list[str | None]:
        if name in tables:
            return list(tables[name]["next_tables"].values())
        return [conditions[name]["true_next"], conditions[name]["false_next"]]

    def visit(code: Code, name: str, go: flow.Go) -> None:
        if name in tables:
            _apply_table(code, source, tables[name], go)
            return
        with code.when(Expressions(code, source.packet).truth(conditions[name]["expression"])):
            go(conditions[name]["true_next"])
        go(conditions[name]["false_next"])

    start = pipeline["init_table"]
    flow.walk(code, start, flow.back_edges(start, successors), visit)


def _apply_table(code: Code, source: Source, spec: Any, go: flow.Go) -> None:
    def run(action: Any, params: list[Place | int], hit: Word) -> None:
        run_action(code, source, action, params)
        if any(call["op"] == "exit" for call in action["primitives"]):
            with code.when(code.load(scratch.EXITED)):
                go(None)
        following = spec["next_tables"]
        if "__HIT__" in following or "__MISS__" in following:
            with code.when(hit):
                go(following.get("__HIT__"))
            go(following.get("__MISS__"))
        else:
            go(following[action["name"]])

    table = source.layout.tables[spec["name"]]
    if table.is_fixed:
        action = source.actions[spec["default_entry"]["action_id"]]
        run(action, list(table.default.params), code.word(0))
        return
    found = _look_up(code, source, spec, table) if table.key else code.word(0)
    hit = found.ne(0)
    record = _item(code, table.records, hit.choose(found, code.load(STORE + table.default_at, 4)))
    if table.counters:
        with code.when(hit):
            # The verifier must see that an atomic add is aligned.
            cell = code.load(record + layout.RECORD_COUNTER, 4) & -layout.COUNTER_BYTES
            state.count(code, _item(code, table.counters, cell))
    actions = {source.actions[n]["name"]: source.actions[n] for n in spec["action_ids"]}
    choices = {
        index: partial(run, actions[name], list(_params(record + table.params_at, widths)), hit)
        for index, (name, widths) in enumerate(table.actions.items())
    }
    code.cases(code.load(record + layout.RECORD_ACTION, 4), choices)
    go(None)


def _params(address: Address, widths: tuple[int, ...]) -> Iterator[Place]:
    for bits in widths:
        yield container(address, bits)
        address += layout.container_bytes(bits)


def _item(code: Code, array: Array, offset: Word) -> Address:
    return STORE + code.bounded(offset, array.end - array.item_bytes)


def _look_up(code: Code, source: Source, spec: Any, table: TableLayout) -> Word:
    """The offset of the record that matches, or 0."""
    key = address = code.unit.allocate(sum(field.size_bytes for field in table.key))
    for field, described in zip(table.key, spec["key"], strict=True):
        value = source.packet.field(*described["target"]).read_unsigned(code)
        masked = numbers.bit_and(value, numbers.constant(code, field.mask))
        container(address, field.bits, size=field.size_bytes).write(code, masked)
        address += field.size_bytes
    code.store(scratch.RECORD, 0)
    code.store(scratch.NEXT_SHAPE, code.load(STORE + table.first_shape_at, 4))
    code.repeat(f"probe {table.name}", partial(_probe, table=table, key=key), MAX_PROBES)
    return code.load(scratch.RECORD)


def _probe(code: Code, table: TableLayout, key: Address) -> int:
    """Try one record. At the end of a chain, first move to the next shape's."""
    key_bytes = table.shapes.item_bytes - layout.SHAPE_MASK
    with code.when(code.load(scratch.RECORD).eq(0)):
        mixed = code.load(scratch.NEXT_SHAPE)
        with code.when(mixed.eq(0)):
            code.finish()
        shape = _item(code, table.shapes, mixed)
        code.store(scratch.SHAPE, mixed)
        code.store(scratch.NEXT_SHAPE, code.load(shape + layout.NEXT, 4))
        mixed *= layout.HASH_FACTOR
        for at in range(0, key_bytes, 8):
            limb = code.load(key + at, big_endian=True)
            limb &= code.load(shape + layout.SHAPE_MASK + at, big_endian=True)
            mixed = (mixed ^ mixed >> 32 ^ limb) * layout.HASH_FACTOR
        bucket = mixed >> (65 - table.buckets.length.bit_length())
        first = code.load(STORE + table.buckets.start + bucket * 4, 4)
        code.store(scratch.RECORD, first)
        with code.when(first.eq(0)):
            code.finish(AGAIN)
    record = _item(code, table.records, code.load(scratch.RECORD))
    shape_offset = code.load(scratch.SHAPE)
    mask = _item(code, table.shapes, shape_offset) + layout.SHAPE_MASK
    differs = code.load(record + layout.RECORD_SHAPE, 4) ^ shape_offset
    for at in range(0, key_bytes, 8):
        stored = code.load(record + layout.RECORD_KEY + at)
        differs |= code.load(key + at) & code.load(mask + at) ^ stored
    differs |= _out_of_range(code, table, key, record + layout.RECORD_KEY + key_bytes)
    with code.when(differs.eq(0)):
        code.finish()
    code.store(scratch.RECORD, code.load(record + layout.NEXT, 4))
    return AGAIN


def _out_of_range(code: Code, table: TableLayout, key: Address, bounds: Address) -> Word:
    outside = code.word(0)
    for field in table.key:
        size = field.size_bytes
        if field.kind == "range":
            value, low, high = (
                container(address, field.bits, size=size).read(code)
                for address in (key, bounds, bounds + size)
            )
            outside |= numbers.less(value, low) | numbers.less(high, value)
            bounds += 2 * size
        key += size
    return outside
