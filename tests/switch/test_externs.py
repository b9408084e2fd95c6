"""Meters, selectors, value sets, digests, time-outs and registers, in this process and in eBPF."""

import random
from collections import Counter
from contextlib import suppress
from fractions import Fraction

import pytest

from bierlab.switch import layout
from bierlab.switch.entries import (
    Change,
    Digest,
    DigestConfig,
    DirectMeter,
    GroupMember,
    Idle,
    Lpm,
    MeterCell,
    ProfileGroup,
    ProfileMember,
    Range,
    Rates,
    RegisterCell,
    TableEntry,
    Ternary,
    Update,
    ValueSet,
    WeightedAction,
)
from bierlab.switch.status import Code, Refused
from support import externs
from support.bmv2_pipe import Bmv2Pipe
from support.externs import EXTERNS, Op
from support.features import answer, ask, command, in_both, in_user_space, inserts, modifies

ALL = TableEntry("by_selector", (None,), "")
MEMBERS = [ProfileMember("paths", n, "answer", (n,)) for n in (1, 2, 3)]
GROUP = ProfileGroup("paths", 1, (GroupMember(1, 1, 7), GroupMember(2, 3, 8)))


def shares(switch, flows=800):
    return Counter(ask(switch, Op.SELECTOR, wide=n * 0x9E3779B97F4A7C15) for n in range(flows))


def rfc_2698(rates, arrivals):
    """Each bucket gains a token `rate` times a second, up to its burst."""
    committed, peak, before = rates.cburst, rates.pburst, 0
    for now_ns, size in arrivals:
        now = Fraction(now_ns, 10**9)
        committed = min(rates.cburst, committed + int(now * rates.cir) - int(before * rates.cir))
        peak, before = min(rates.pburst, peak + int(now * rates.pir) - int(before * rates.pir)), now
        colour = 2 if peak < size else 1 if committed < size else 0
        peak, committed = peak - size * (colour < 2), committed - size * (colour < 1)
        yield colour


@pytest.mark.parametrize(
    ("op", "rates", "gap_ns"),
    [
        (Op.PACKETS, Rates(7, 1, 10, 2), 10**8),
        (Op.BYTES, Rates(125_000, 900, 300_001, 1500), 10**6),
        (Op.BYTES, Rates(25 * 10**9, 900, 50 * 10**9 + 1, 1500), 6),
    ],
)
def test_a_meter_marks_as_rfc_2698_says(op, rates, gap_ns):
    switch, rng, now_ns, arrivals = in_user_space(EXTERNS), random.Random(0), 10**15, []
    switch.write(modifies(MeterCell(f"by_{op.name.lower()}", None, rates)))
    for _ in range(2000):
        now_ns += rng.randrange(2 * gap_ns)
        arrivals.append((now_ns, command(op, payload=bytes(rng.randrange(600)))))
    colours = [answer(switch.process(0, frame, at)[0][1]).value for at, frame in arrivals]
    sizes = [(at, len(frame) if op is Op.BYTES else 1) for at, frame in arrivals]
    assert colours == list(rfc_2698(rates, sizes))
    assert set(colours) == {0, 1, 2}


def test_an_entry_keeps_its_meter_when_modified_and_a_new_entry_starts_without():
    switch, entry = in_user_space(EXTERNS), TableEntry("policed", (1,), "police")
    switch.write(
        inserts([entry]) + modifies(DirectMeter("policed", (1,), Rates(0, 0, 0, 0)), entry)
    )
    assert [ask(switch, Op.POLICED, word=word) for word in (1, 2)] == [2, 3]
    switch.write([Update(Change.DELETE, entry), *inserts([entry])])
    assert ask(switch, Op.POLICED, word=1) == 0


@in_both
def test_a_selector_shares_flows_by_weight_among_the_members_whose_ports_are_up(make):
    switch = make(EXTERNS)
    switch.write(inserts([*MEMBERS, GROUP, ALL._replace(group=1)]))
    assert shares(switch) == {1: pytest.approx(200, abs=40), 2: pytest.approx(600, abs=40)}
    switch.write(modifies(MEMBERS[0]._replace(params=(9,))))
    for down, answers in ({8}, {9}), ({7, 8}, {0}), ((), {9, 2}):
        switch.set_ports_down(down)
        assert set(shares(switch, 40)) == answers


@in_both
def test_a_profile_takes_any_number_of_changes_in_its_fixed_room(make):
    switch = make(EXTERNS)
    switch.write(inserts([ALL._replace(action_set=(WeightedAction("answer", (0,)),))]))
    for turn in range(1500):
        switch.write(modifies(ALL._replace(action_set=(WeightedAction("answer", (turn,), 12),))))
        assert ask(switch, Op.SELECTOR, wide=turn) == turn


@pytest.mark.bmv2
@pytest.mark.parametrize("one_shot", [False, True])
def test_a_flow_takes_the_same_member_as_on_bmv2_through_any_changes(one_shot):
    rng, ours, bmv2 = random.Random(one_shot), in_user_space(EXTERNS), Bmv2Pipe(EXTERNS)
    draw = externs.action_set_change if one_shot else externs.profile_change
    try:
        for _ in range(12):
            updates = []
            for update in (draw(rng) for _ in range(40)):
                with suppress(Refused):
                    ours.write([update])
                    updates.append(update)
            bmv2.write(updates)
            for op in [Op.SELECTOR, Op.SHARED, Op.PROFILE] * 10:
                frame = command(op, rng.randrange(4), 5, rng.randrange(4), rng.getrandbits(80))
                assert ours.process(0, frame) == bmv2.process(0, frame)
    finally:
        bmv2.stop()


REFUSED = [
    (Change.DELETE, MEMBERS[0], Code.FAILED_PRECONDITION),
    (Change.DELETE, GROUP, Code.FAILED_PRECONDITION),
    (Change.INSERT, MEMBERS[0]._replace(id=0), Code.INVALID_ARGUMENT),
    (Change.INSERT, ProfileGroup("hops", 1, ()), Code.INVALID_ARGUMENT),
    (Change.INSERT, ProfileGroup("paths", 2, (GroupMember(9),)), Code.NOT_FOUND),
    (Change.MODIFY, GROUP._replace(members=(GroupMember(1, 13),)), Code.RESOURCE_EXHAUSTED),
    (Change.MODIFY, GROUP._replace(members=(GroupMember(1),) * 2), Code.INVALID_ARGUMENT),
    (Change.INSERT, ALL._replace(member=3), Code.ALREADY_EXISTS),
    (Change.MODIFY, ALL._replace(action="answer", params=(1,)), Code.INVALID_ARGUMENT),
    (
        Change.MODIFY,
        ALL._replace(action_set=(WeightedAction("answer", (1,)),)),
        Code.INVALID_ARGUMENT,
    ),
    (Change.MODIFY, ALL._replace(group=1, idle_timeout_ns=1), Code.INVALID_ARGUMENT),
    (Change.INSERT, TableEntry("ageing", (1,), "", member=1), Code.INVALID_ARGUMENT),
    (Change.INSERT, MeterCell("by_bytes", 0, None), Code.INVALID_ARGUMENT),
    (Change.MODIFY, MeterCell("by_bytes", 4, None), Code.OUT_OF_RANGE),
    (Change.MODIFY, MeterCell("by_bytes", None, Rates(2, 1, 1, 1)), Code.INVALID_ARGUMENT),
    (Change.MODIFY, DirectMeter("policed", (1,), None), Code.NOT_FOUND),
    (Change.MODIFY, DirectMeter("by_selector", (None,), None), Code.INVALID_ARGUMENT),
    (Change.MODIFY, RegisterCell("totals", None, 2**32), Code.OUT_OF_RANGE),
    (Change.MODIFY, RegisterCell("total", 0, 1), Code.NOT_FOUND),
    (Change.MODIFY, ValueSet("nibbles", ((1,), (1,))), Code.ALREADY_EXISTS),
    (Change.MODIFY, ValueSet("nibbles", tuple((n,) for n in range(5))), Code.RESOURCE_EXHAUSTED),
    (Change.MODIFY, DigestConfig("learnt_t"), Code.NOT_FOUND),
]


@pytest.mark.parametrize(("change", "entity", "code"), REFUSED)
def test_a_bad_update_is_refused_with_its_code_and_changes_nothing(change, entity, code):
    switch = in_user_space(EXTERNS)
    switch.write(inserts([*MEMBERS, GROUP, ALL._replace(group=1)]))
    before = bytes(switch.store.memory), switch.read(), switch.fetch(ProfileGroup)
    with pytest.raises(Refused) as refusal:
        switch.write([Update(change, entity)])
    assert refusal.value.code == code
    assert (bytes(switch.store.memory), switch.read(), switch.fetch(ProfileGroup)) == before
    switch.write([Update(Change.DELETE, MEMBERS[2])])  # and it holds on to nothing


@in_both
def test_a_parser_follows_its_value_sets_through_any_changes(make):
    switch, rng, seen = make(EXTERNS), random.Random(0), Counter()

    def member():
        low = rng.randrange(4)
        choices = (
            Ternary(rng.randrange(2) * 2, 2),
            Range(low, low + 1),
            Lpm(rng.randrange(4) << 78, 2),
        )
        return tuple(rng.choice([None, each, each]) for each in choices)

    for _ in range(400):
        nibbles, triples = (
            rng.sample(range(16), rng.randrange(5)),
            {member() for _ in range(rng.randrange(5))},
        )
        switch.write(
            modifies(ValueSet("nibbles", tuple(zip(nibbles))), ValueSet("triples", tuple(triples)))
        )
        nibble, small, word, wide = (rng.getrandbits(bits) for bits in (4, 12, 2, 80))
        among = any(
            (not masked or small & masked.mask == masked.value)
            and (not span or span.low <= word <= span.high)
            and (not prefix or wide >> 78 == prefix.value >> 78)
            for masked, span, prefix in triples
        )
        seen[expected := 1 if nibble in nibbles else 2 * among] += 1
        assert ask(switch, Op.PARSED, nibble=nibble, small=small, word=word, wide=wide) == expected
    assert len(seen) == 3


@in_both
def test_digests_wait_only_while_they_have_a_config_and_there_is_room(make):
    switch, room = make(EXTERNS), layout.MAX_WAITING_DIGESTS
    switch.process(3, command(Op.LEARN))
    switch.write(inserts([DigestConfig("learnt_t")]))
    for count in (5, room + 9, 5):
        for n in range(count):
            switch.process(300, command(Op.LEARN, small=7, wide=n << 66))
        assert switch.take_digests() == [
            Digest("learnt_t", (n << 66, 300, 7)) for n in range(min(count, room))
        ]


def test_an_entry_is_idle_when_its_time_has_passed_since_its_last_hit_or_change():
    switch = in_user_space(EXTERNS)
    first, second, lasting = (
        TableEntry("ageing", (n,), "", idle_timeout_ns=t) for n, t in enumerate((100, 100, 0))
    )

    def idle_after_hit(word, now_ns):
        switch.process(0, command(Op.AGE, word=word), now_ns)
        return switch.idle()

    idle_after_hit(9, 1000)
    switch.write(inserts(entry._replace(action="NoAction") for entry in (first, second, lasting)))
    assert idle_after_hit(1, 1099) == []
    assert idle_after_hit(9, 1100) == [Idle(first)]
    assert idle_after_hit(0, 1199) == [Idle(second)]
    switch.write(modifies(second._replace(action="NoAction")))
    assert switch.idle() == []


@in_both
def test_the_program_and_the_controller_see_each_others_registers(make):
    switch = make(EXTERNS)
    switch.write(modifies(RegisterCell("totals", None, 5), RegisterCell("signs", 0, 0xFFE)))
    assert ask(switch, Op.REGISTER, nibble=2, word=10) == (2**32 - 2) << 32 | 5
    assert [cell.value for cell in switch.fetch(RegisterCell, "totals")] == [5, 5, 15, 5]
