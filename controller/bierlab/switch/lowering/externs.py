"""Meters, digests, selectors and value sets."""

from functools import partial
from typing import Any

from bierlab.switch import layout
from bierlab.switch.layout import DigestLayout, ValueSetLayout
from bierlab.switch.lowering import hashes, numbers, scratch, state
from bierlab.switch.lowering.code import AGAIN, STORE, Address, Code
from bierlab.switch.lowering.expressions import Expressions
from bierlab.switch.lowering.places import Place, containers
from bierlab.switch.lowering.source import Source
from bierlab.switch.lowering.words import Word
from bierlab.switch.status import unsupported

GREEN, YELLOW, RED = 0, 1, 2
_SECOND_NS = 10**9
_FASTEST = 1 << 40  # a terabyte a second; months of tokens at this rate still fit a word


def meter(code: Code, spec: Any, cell: Address, source: Source) -> Word:
    """The colour of the packet in hand, by RFC 2698's colour-blind mode."""
    size = code.load(scratch.RECEIVED_BYTES) if spec["type"] == "bytes" else code.word(1)
    last = source.layout.size_bytes - layout.METER_BYTES
    return code.call(
        "meter", partial(_meter, last=last), code.word(cell.offset) + (cell.index or 0), size
    )


def _meter(code: Code, last: int) -> int:
    offset, size, _ = code.arguments
    cell = STORE + code.bounded(offset, last)
    with code.when(code.load(cell + layout.METER_IS_SET)), state.locked(code):
        before, now = code.load(cell + layout.METER_LAST_NS), code.platform.now_ns(code)
        now = (now < before).choose(before, now)
        code.store(cell + layout.METER_LAST_NS, now)
        buckets = {RED: cell + layout.METER_PEAK, YELLOW: cell + layout.METER_COMMITTED}
        for bucket in buckets.values():
            rate = code.load(bucket + layout.BUCKET_RATE).at_most(_FASTEST)
            spent = code.load(bucket + layout.BUCKET_SPENT)
            earned = _tokens(rate, now) - _tokens(rate, before)
            code.store(bucket + layout.BUCKET_SPENT, spent - earned.at_most(spent))
        for colour, bucket in buckets.items():
            spent = code.load(bucket + layout.BUCKET_SPENT) + size
            with code.when(spent > code.load(bucket + layout.BUCKET_BURST)):
                code.finish(colour)
            code.store(bucket + layout.BUCKET_SPENT, spent)
    return GREEN


def _tokens(rate: Word, time_ns: Word) -> Word:
    """How many have come since time 0. Counting from there loses no fraction between packets."""
    seconds, rest_ns = time_ns // _SECOND_NS, time_ns % _SECOND_NS
    return (
        seconds * rate
        + rest_ns * (rate // _SECOND_NS)
        + rest_ns * (rate % _SECOND_NS) // _SECOND_NS
    )


def send_digest(code: Code, source: Source) -> None:
    """As on BMv2: the last one that ingress asked for, with its fields as ingress left them."""
    for spec in source.document.get("learn_lists", ()):
        with code.when(code.load(scratch.DIGEST).eq(spec["id"])):
            plan = source.layout.digests[spec["id"]]
            write = partial(_write_digest, source=source, elements=spec["elements"], plan=plan)
            code.call(f"digest {spec['id']}", write)


def _write_digest(code: Code, source: Source, elements: Any, plan: DigestLayout) -> None:
    header, ring = STORE + plan.header_at, plan.ring
    with code.when(code.load(header + layout.DIGEST_IS_ON)), state.locked(code):
        written = code.load(header + layout.DIGESTS_WRITTEN)
        with code.when(written - code.load(header + layout.DIGESTS_TAKEN) < ring.length):
            slot = STORE + ring.start + (written & ring.length - 1) * ring.item_bytes
            for place, element in zip(containers(slot, plan.widths), elements, strict=True):
                Expressions(code, source.packet).assign(place, element)
            code.atomic("add", header + layout.DIGESTS_WRITTEN, 1)


def pick(code: Code, source: Source, name: str, choice: Word) -> Word:
    """The candidate that a selector's hash picks, or 0 if there is none."""
    plan = source.layout.profiles[name]

    def step(code: Code) -> Word:
        candidate = state.item(code, plan.candidates, code.load(scratch.RECORD))
        code.store(scratch.RECORD, code.load(candidate + layout.NEXT, 4))
        code.store(scratch.STEPS, code.load(scratch.STEPS) - 1)
        return code.load(scratch.STEPS).ne(0)

    first = code.load(state.item(code, plan.choices, choice), 4)
    code.store(scratch.RECORD, first)
    if plan.has_selector:
        with code.when(first):
            left = code.load(state.item(code, plan.candidates, first) + layout.CANDIDATES_LEFT, 4)
            with code.when(left > 1):
                code.store(scratch.STEPS, hashes.calculate(code, source, f"selector {name}") % left)
                with code.when(code.load(scratch.STEPS)):
                    code.repeat(f"pick {name}", step, min(plan.capacity, state.MAX_SPINS))
    return code.load(scratch.RECORD)


def in_value_set(code: Code, source: Source, transition: Any, key: list[Place]) -> Word:
    name = transition["value"]
    plan = source.layout.value_sets[name]
    if transition.get("mask") or plan.widths != tuple(part.bits for part in key):
        raise unsupported(f"the value set {name} with a mask, or on keys of different widths")
    at = code.unit.allocate(sum(map(layout.container_bytes, plan.widths)))
    copies = list(containers(at, plan.widths))
    for copy, part in zip(copies, key, strict=True):
        copy.write(code, part.read_unsigned(code))
    code.store(scratch.RECORD, code.load(STORE + plan.first_at, 4))
    step = partial(_try_member, plan=plan, key=copies)
    code.repeat(f"value set {at.offset}", step, min(plan.size + 2, state.MAX_SPINS))
    return code.load(scratch.RECORD).ne(0)


def _try_member(code: Code, plan: ValueSetLayout, key: list[Place]) -> int:
    with code.when(code.load(scratch.RECORD).eq(0)):
        code.finish()
    member, outside = state.item(code, plan.members, code.load(scratch.RECORD)), code.word(0)
    places = containers(member + layout.MEMBER_MATCHES, (b for b in plan.widths for _ in range(3)))
    for part in key:
        mask, low, high = (next(places).read(code) for _ in range(3))
        value = numbers.bit_and(part.read(code), mask)
        outside |= numbers.less(value, low) | numbers.less(high, value)
    with code.when(outside.eq(0)):
        code.finish()
    code.store(scratch.RECORD, code.load(member + layout.NEXT, 4))
    return AGAIN
