"""Tables, state and limits, in this process and in the kernel."""

import random
import struct
import zlib

import pytest

from bierlab.switch import layout
from bierlab.switch.entries import (
    Change,
    CloneSession,
    Lpm,
    MulticastGroup,
    Range,
    Replica,
    TableEntry,
    Ternary,
    Update,
)
from bierlab.switch.layout import Fault
from bierlab.switch.status import Code, Refused
from bierlab.switch.target import Target
from support.features import (
    ENTRIES,
    FEATURES,
    HEADERS_BYTES,
    Op,
    answer,
    ask,
    command,
    compiled,
    in_both,
    in_user_space,
    inserts,
)


def churn(switch, rng, draw, rounds):
    """Insert, modify and delete drawn entries, and yield all that are then in the table."""
    held = {}
    for _ in range(rounds):
        entry = draw()
        identity = entry.key, entry.priority
        change = rng.choice([Change.MODIFY, Change.DELETE]) if identity in held else Change.INSERT
        switch.write([Update(change, entry)])
        held[identity] = entry
        if change is Change.DELETE:
            del held[identity]
        yield list(held.values())
    assert sorted(map(repr, switch.read())) == sorted(map(repr, held.values()))


@in_both
def test_the_longest_prefix_wins_through_any_changes(make):
    switch, rng = make(), random.Random(0)

    def address():
        return rng.getrandbits(3) << 77 | rng.getrandbits(2) << 15 | rng.getrandbits(1)

    def draw():
        length = rng.choice([1, 2, 3, 64, 65, 80])
        prefix = Lpm(address() >> 80 - length << 80 - length, length)
        return TableEntry("by_prefix", (rng.randrange(2), prefix), "answer", (rng.getrandbits(64),))

    for held in churn(switch, rng, draw, 2500):
        nibble, wide = rng.randrange(2), address()
        hits = [
            (prefix.prefix_len, *entry.params)
            for entry in held
            for exact, prefix in [entry.key]
            if exact == nibble and (wide ^ prefix.value) >> 80 - prefix.prefix_len == 0
        ]
        assert ask(switch, Op.LPM, nibble=nibble, wide=wide) == max(hits, default=(0, 0))[1]


@in_both
def test_the_highest_priority_wins_among_ternary_range_and_optional_matches(make):
    switch, rng = make(), random.Random(0)

    def draw():
        mask, low, priority = rng.choice([3, 1 << 70 | 1]), rng.randrange(4), rng.randrange(1, 9)
        masked = rng.choice([None, Ternary(mask & rng.getrandbits(80), mask)])
        key = masked, rng.choice([None, Range(low, low + 2)]), rng.choice([None, 0, 1])
        return TableEntry("by_mask", key, "answer", (priority,), priority)

    def matches(key, wide, small, nibble):
        masked, span, optional = key
        return (
            (not masked or wide & masked.mask == masked.value)
            and (not span or span.low <= small <= span.high)
            and optional in (None, nibble)
        )

    for held in churn(switch, rng, draw, 300):
        fields = {
            "wide": rng.getrandbits(80),
            "small": rng.randrange(8),
            "nibble": rng.randrange(3),
        }
        best = max((entry.priority for entry in held if matches(entry.key, **fields)), default=0)
        assert ask(switch, Op.MASKED, **fields) == best


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize(
    "keys",
    [
        [(Ternary(1, 1), None, None), (Ternary(2, 2), None, None)],
        [(None, Range(0, 5), None), (None, Range(0, 6), None)],
    ],
)
def test_the_older_of_two_entries_of_one_priority_wins_as_on_bmv2(keys, order):
    switch = in_user_space()
    switch.write(
        inserts(TableEntry("by_mask", k, "answer", (n,), 1) for n, k in enumerate(keys[::order], 1))
    )
    assert ask(switch, Op.MASKED, wide=3) == 1


REFUSED = [
    (Change.INSERT, ENTRIES[0], Code.ALREADY_EXISTS),
    (Change.MODIFY, TableEntry("by_word", (9,), "drop"), Code.NOT_FOUND),
    (Change.DELETE, TableEntry("by_word", (9,), ""), Code.NOT_FOUND),
    (Change.INSERT, TableEntry("by_wrd", (9,), "drop"), Code.NOT_FOUND),
    (Change.INSERT, TableEntry("by_word", (1 << 32,), "drop"), Code.OUT_OF_RANGE),
    (Change.INSERT, TableEntry("by_word", (None,), "drop"), Code.INVALID_ARGUMENT),
    (Change.INSERT, TableEntry("by_word", (9, 9), "drop"), Code.INVALID_ARGUMENT),
    (Change.INSERT, TableEntry("by_word", (9,), "drop", (), 5), Code.INVALID_ARGUMENT),
    (Change.INSERT, TableEntry("by_word", (9,), "answer"), Code.INVALID_ARGUMENT),
    (Change.MODIFY, TableEntry("by_word", (1,), "answer", (-1,)), Code.OUT_OF_RANGE),
    (Change.INSERT, TableEntry("by_word", (9,), "NoAction"), Code.PERMISSION_DENIED),
    (Change.MODIFY, TableEntry("by_word", (), "drop"), Code.PERMISSION_DENIED),
    (Change.INSERT, TableEntry("by_word", (), "NoAction"), Code.INVALID_ARGUMENT),
    (Change.MODIFY, TableEntry("by_prefix", (), "answer", (1,)), Code.PERMISSION_DENIED),
    (Change.INSERT, TableEntry("by_prefix", (0, Lpm(1, 8)), "answer", (1,)), Code.INVALID_ARGUMENT),
    (Change.INSERT, TableEntry("by_mask", (None, None, 1), "answer", (1,)), Code.INVALID_ARGUMENT),
    (Change.INSERT, TableEntry("by_constant", (None,), "answer", (1,), 1), Code.PERMISSION_DENIED),
    (Change.INSERT, MulticastGroup(0, ()), Code.INVALID_ARGUMENT),
    (Change.INSERT, MulticastGroup(1, ()), Code.ALREADY_EXISTS),
    (Change.MODIFY, MulticastGroup(1, (Replica(1), Replica(1))), Code.INVALID_ARGUMENT),
    (Change.MODIFY, MulticastGroup(1, (Replica(512),)), Code.OUT_OF_RANGE),
    (Change.DELETE, CloneSession(2, ()), Code.NOT_FOUND),
]


@pytest.mark.parametrize(("change", "entry", "code"), REFUSED)
def test_a_bad_update_is_refused_with_its_code_and_changes_nothing(change, entry, code):
    switch = in_user_space()
    switch.write(inserts(ENTRIES))
    before = bytes(switch.store.memory), switch.read()
    with pytest.raises(Refused) as refusal:
        switch.write([Update(change, entry)])
    assert refusal.value.code == code
    assert (bytes(switch.store.memory), switch.read()) == before


def test_a_full_table_takes_no_more_but_can_still_be_modified():
    switch = in_user_space()
    switch.write(inserts(TableEntry("by_word", (word,), "drop") for word in range(8)))
    with pytest.raises(Refused, match="full") as refusal:
        switch.write(inserts([TableEntry("by_word", (8,), "drop")]))
    assert refusal.value.code == Code.RESOURCE_EXHAUSTED
    switch.write([Update(Change.MODIFY, TableEntry("by_word", (7,), "answer", (5,)))])
    assert ask(switch, Op.EXACT, word=7) == 5


def test_a_default_entry_can_be_set_and_reset():
    switch = in_user_space()
    switch.write([Update(Change.MODIFY, TableEntry("by_mask", (), "answer", (6,)))])
    assert ask(switch, Op.MASKED) == 6
    switch.write([Update(Change.MODIFY, TableEntry("by_mask", (), ""))])
    assert ask(switch, Op.MASKED) == 0


@in_both
def test_crc32_is_zlibs_over_the_bits_of_the_fields(make):
    small, word, wide = 0xABC, 0x55, 0x0123456789ABCDEF0123
    bits = ((small << 7 | word) << 80 | wide) << 4 | 1
    expected = zlib.crc32((bits << 1).to_bytes(13, "big"))
    assert ask(make(), Op.HASH, nibble=1, small=small, word=word, wide=wide) == expected


@in_both
def test_a_loop_in_an_action_runs_every_turn(make):
    expected = sum(turn * 3 ** (999 - turn) for turn in range(1000)) % 2**64
    assert ask(make(), Op.LOOP, small=1000) == expected


@in_both
def test_wide_registers_add_lane_by_lane(make):
    switch, rng, sums = make(), random.Random(0), [0] * 64
    for _ in range(5):
        lanes = [rng.getrandbits(32) for _ in sums]
        sums = [(total + lane) % 2**32 for total, lane in zip(sums, lanes, strict=True)]
        ((_, frame),) = switch.process(
            0, command(Op.ADD_LANES, payload=struct.pack("!64I", *lanes))
        )
        assert frame[HEADERS_BYTES:] == struct.pack("!64I", *sums)


@in_both
@pytest.mark.parametrize(
    ("frame", "fault"),
    [
        (command(Op.RECIRCULATE, nibble=1, small=0xFFF), Fault.ENDLESS),
        (command(Op.ASSERT, nibble=1), Fault.ASSERTION),
        (command(Op.FORWARD).ljust(layout.MAX_FRAME_BYTES + 1), Fault.TOO_LONG),
        (command(Op.PUNT).ljust(layout.MAX_FRAME_BYTES), Fault.TOO_LONG),
    ],
    ids=["endless", "assertion", "too long", "grown too long"],
)
def test_a_packet_that_cannot_be_finished_is_counted_and_the_next_is_unharmed(make, frame, fault):
    switch, largest = make(), command(Op.FORWARD).ljust(layout.MAX_FRAME_BYTES)
    assert (switch.process(0, frame), switch.faults()) == ([], {fault: 1})
    assert [len(out) for _, out in switch.process(0, largest)] == [len(largest)]


@in_both
def test_no_frame_however_short_or_random_does_harm(make):
    switch, rng = make(), random.Random(0)
    switch.write(inserts(ENTRIES))
    for size in [*range(64), *(rng.randrange(400) for _ in range(2000))]:
        frame = (rng.randbytes(14) + bytes([rng.randrange(len(Op))]) + rng.randbytes(size))[:size]
        switch.process(rng.randrange(layout.PORTS), frame)
    assert Fault.INTERNAL not in switch.faults()
    assert ask(switch, Op.EXACT, word=2) == 3 << 32 | 4


def test_egress_sees_the_queue_depth_and_ingress_the_time_that_the_caller_gives():
    switch = in_user_space()
    switch.queue_depths[1] = 37
    assert switch.program.reads_queue_depth
    assert ask(switch, Op.QUEUE) == 37
    assert answer(switch.process(0, command(Op.CLOCK), 5_000_999)[0][1]).value == 5000


def test_random_numbers_cover_their_range_and_repeat_with_the_seed():
    switches = [Target(compiled(FEATURES), seed=seed) for seed in (1, 1, 2)]
    first, again, other = ([ask(each, Op.RANDOM) for _ in range(50)] for each in switches)
    assert set(first) == {10, 11, 12, 13}
    assert first == again != other


def test_a_frame_that_is_not_bytes_is_a_type_error():
    with pytest.raises(TypeError):
        in_user_space().process(0, "frame")
