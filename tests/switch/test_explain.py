"""An explanation says what `process` would do, and why, and changes nothing."""

import pytest

from bierlab.switch import layout
from bierlab.switch.entries import Change, MeterCell, Rates, Update
from bierlab.switch.explain.steps import Explanation
from bierlab.switch.layout import Fault
from bierlab.switch.status import Refused
from support import externs, features, vectors
from support.features import ENTRIES, Op, command, in_both, in_user_space, inserts

LINES = features.SOURCE.read_text().splitlines()


def explained(frame, make=in_user_space):
    switch = make()
    switch.write(inserts(ENTRIES))
    return switch.explain(0, frame)


def line_of(step):
    name, number = step.source.split(":")
    assert name == features.SOURCE.name
    return LINES[int(number) - 1]


@pytest.mark.parametrize("scene", ["features", "externs"])
def test_an_explanation_has_bmv2s_outputs_and_an_end_for_each_copy(scene):
    recording = vectors.load(scene)
    switch = in_user_space(recording.program)
    vectors.play(switch, scene, recording.entries, [])
    for (port, frame), expected in zip(recording.arrivals[:100], recording.outputs, strict=False):
        explanation = switch.explain(port, frame)
        assert sorted(explanation.outputs) == expected
        assert explanation.outputs == switch.process(port, frame)
        assert explanation.steps[-1].kind in ("send", "drop")
        assert Explanation.from_json(explanation.to_json()) == explanation


@in_both
def test_a_hit_shows_its_key_its_action_and_the_lines_that_changed_fields(make):
    steps = explained(command(Op.EXACT, word=2), make).steps
    states = [step for step in steps if step.kind == "state"]
    assert [(s.name, s.outcome) for s in states] == [
        ("start", ""),
        ("command", "ethernet, command, answer"),
    ]
    assert states[1].values["command.word"] == 2
    at = next(n for n, step in enumerate(steps) if step.name == "In.by_word")
    table, action, statement = steps[at : at + 3]
    assert (table.values, table.outcome) == ({"hdr.command.word": 2}, "hit [2]")
    assert (action.name, action.values) == ("In.answer_twice", {"high": 3, "low": 4})
    assert statement.changes == {"answer.value": (0, 3 << 32 | 4)}
    assert "table by_word" in line_of(table)
    assert "high ++ low" in line_of(statement)


def test_a_drop_names_the_line_that_asked_for_it():
    (drop,) = explained(command(Op.EXACT, word=3)).drops
    assert (drop.name, "action drop()" in line_of(drop)) == ("ingress marked it to drop", True)


@pytest.mark.parametrize(
    ("frame", "said"),
    [
        (command(Op.EXACT, word=9), "table In.by_word [hdr.command.word=9]  => miss"),
        (command(Op.MASKED, small=2, nibble=2), "hit [_, 1..3, 2] of priority 3"),
        (command(Op.MULTICAST, nibble=3), "dropped: multicast group 3 is empty or does not exist"),
        (command(Op.CLONE_IN, nibble=5), "not cloned: session 5 is empty or does not exist"),
        (command(Op.FORWARD)[:20], "the parser stops with PacketTooShort"),
        (command(Op.ASSERT, nibble=1), f"dropped: {Fault.ASSERTION.value}"),
        (bytes(layout.MAX_FRAME_BYTES + 1), f"dropped: {Fault.TOO_LONG.value}"),
        (command(Op.RECIRCULATE, nibble=1, small=0xFFF), "only sends are told after 10,000 steps"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_each_kind_of_outcome_is_put_in_words(frame, said):
    assert said in str(explained(frame))


@in_both
def test_explaining_changes_no_counter_register_or_meter(make):
    switch = make(externs.EXTERNS)
    switch.write([Update(Change.MODIFY, MeterCell("by_packets", 0, Rates(0, 1, 0, 1)))])
    before = bytes(switch.store.memory)
    for op in externs.Op:
        switch.explain(0, command(op, word=1))
    assert bytes(switch.store.memory) == before


def test_a_port_that_no_switch_has_is_refused():
    with pytest.raises(Refused, match="from 0 to 511"):
        in_user_space().explain(512, b"")
