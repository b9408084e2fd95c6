"""Ingress and egress: conditions, and tables with their lookups."""

from collections.abc import Mapping
from functools import partial
from typing import Any

from bierlab.switch import layout
from bierlab.switch.compiled import Event
from bierlab.switch.layout import TableLayout
from bierlab.switch.lowering import events, externs, flow, numbers, scratch, state
from bierlab.switch.lowering.actions import run_action
from bierlab.switch.lowering.code import AGAIN, STORE, Address, Code
from bierlab.switch.lowering.expressions import Expressions
from bierlab.switch.lowering.places import Place, container, containers
from bierlab.switch.lowering.source import Source
from bierlab.switch.lowering.state import item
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
            table = tables[name]
            without_action = [table["base_default_next"]] if table.get("action_profile") else []
            return [*table["next_tables"].values(), *without_action]
        return [conditions[name]["true_next"], conditions[name]["false_next"]]

    def visit(code: Code, name: str, go: flow.Go) -> None:
        if name in tables:
            _apply_table(code, source, tables[name], go)
            return
        truth = Expressions(code, source.packet).truth(conditions[name]["expression"])
        code.note(events.of("if", conditions[name]), truth)
        with code.when(truth):
            go(conditions[name]["true_next"])
        go(conditions[name]["false_next"])

    start = pipeline["init_table"]
    flow.walk(code, start, flow.back_edges(start, successors), visit)


def _apply_table(code: Code, source: Source, spec: Any, go: flow.Go) -> None:
    def go_on(action: Any | None, hit: Word) -> None:
        following = spec["next_tables"]
        if "__HIT__" in following or "__MISS__" in following:
            with code.when(hit):
                go(following.get("__HIT__"))
            go(following.get("__MISS__"))
        else:
            go(following[action["name"]] if action else spec["base_default_next"])

    def run(action: Any, params: list[Place | int], hit: Word) -> None:
        events.action(code, action, params, table.is_fixed)
        run_action(code, source, action, params)
        if any(call["op"] == "exit" for call in action["primitives"]):
            with code.when(code.load(scratch.EXITED)):
                go(None)
        go_on(action, hit)

    def run_chosen(known: Mapping[str, tuple[int, ...]], number: Address, params: Address) -> None:
        actions = {source.actions[n]["name"]: source.actions[n] for n in spec["action_ids"]}
        choices = {
            index: partial(run, actions[name], list(containers(params, widths)), hit)
            for index, (name, widths) in enumerate(known.items())
            if name in actions
        }
        code.cases(code.load(number, 4), choices)

    table = source.layout.tables[spec["name"]]
    if table.is_fixed:
        action = source.actions[spec["default_entry"]["action_id"]]
        run(action, list(table.default.params), code.word(0))
        return
    found = _look_up(code, source, spec, table) if table.key else code.word(0)
    events.table(code, spec, table, found)
    hit = found.ne(0)
    record = item(code, table.records, hit.choose(found, code.load(STORE + table.default_at, 4)))
    if table.direct:
        with code.when(hit):
            _note_hit(code, source, spec, record)
    if not table.profile:
        run_chosen(table.actions, record + layout.RECORD_ACTION, record + table.params_at)
        go(None)
        return
    profile = source.layout.profiles[table.profile]
    with code.when(hit):
        picked = externs.pick(
            code, source, table.profile, code.load(record + layout.RECORD_ACTION, 4)
        )
        with code.when(picked):
            at = item(code, profile.candidates, picked)
            run_chosen(profile.actions, at + layout.CANDIDATE_ACTION, at + layout.CANDIDATE_PARAMS)
    go_on(None, hit)


def _note_hit(code: Code, source: Source, spec: Any, record: Address) -> None:
    """As on BMv2, the meter runs whichever action the entry has."""
    table = source.layout.tables[spec["name"]]
    assert table.direct
    # The verifier must see that an atomic add is aligned.
    offset = code.load(record + layout.RECORD_DIRECT, 4) & -layout.COUNTER_BYTES
    direct = item(code, table.direct, offset)
    if table.has_counters:
        state.count(code, direct)
    if table.has_timeouts:
        code.store(direct + layout.DIRECT_LAST_HIT_NS, code.platform.now_ns(code))
    if table.has_meters:
        meter = source.meters[spec["direct_meters"]]
        colour = externs.meter(code, meter, direct + layout.DIRECT_METER, source)
        source.packet.field(*meter["result_target"]).set(code, colour)
        code.note(Event("effect", f"the meter {meter['name']}"))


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
        shape = item(code, table.shapes, mixed)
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
    record = item(code, table.records, code.load(scratch.RECORD))
    shape_offset = code.load(scratch.SHAPE)
    mask = item(code, table.shapes, shape_offset) + layout.SHAPE_MASK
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
