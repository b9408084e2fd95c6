"""Entries from files and functions, on a program whose compiled form is in the repository."""

import json
import re
import shutil
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bierlab.control.apps import contents, values
from bierlab.control.apps.in_process import start_switches, twin_of
from bierlab.control.apps.loading import load_app
from bierlab.control.apps.p4switch import P4Switch
from bierlab.errors import BadInput
from bierlab.switch import entries as e
from bierlab.switch.schema import Field

EXTERNS = Path(__file__).parents[2] / "switch/programs/externs/build/externs.json"
TOPOLOGY = "single-switch:hosts=2"
PROFILE, SELECTOR, AGE, REGISTER, PARSED, MIXED = 3, 4, 7, 8, 9, 10


@pytest.fixture
def filled(tmp_path):
    def fill(text, name="commands.txt", program=EXTERNS):
        (tmp_path / name).write_text(text if isinstance(text, str) else json.dumps(text))
        (target,) = start_switches(load_app(TOPOLOGY, program, tmp_path / name)).values()
        return target

    return fill


def answer(target, op, word=0, nibble=0):
    command = bytes([op, nibble << 4, 0]) + word.to_bytes(4, "big") + bytes(10)
    ((_, frame),) = target.process(1, bytes(14) + command + bytes(15))
    return int.from_bytes(frame[31:39], "big")


def test_the_lowest_priority_wins_in_a_command_file_and_the_highest_in_runtime_json(filled):
    lines = [f"table_add mixed answer 0&&&0 0->9 0&&&0 => {n}0 {n}" for n in (1, 2)]
    assert answer(filled("\n".join(lines)), MIXED) == 10
    entry = {"table": "In.mixed", "match": {"hdr.command.small": [0, 9]}, "action_name": "answer"}
    listed = [entry | {"action_params": {"value": 10 * n}, "priority": n} for n in (1, 2)]
    assert answer(filled({"table_entries": listed}, "runtime.json"), MIXED) == 20


def test_handles_count_from_zero(filled):
    target = filled("""
        act_prof_create_member hops answer 5   # handle 0
        act_prof_create_member hops answer 6
        table_indirect_add by_profile 1 => 1
        act_prof_create_member paths answer 7
        act_prof_create_group paths
        act_prof_add_member_to_group paths 0 0
        table_indirect_add_with_group by_selector 10.9.9.9/8 => 0
        // entries
        table_add ageing answer 1 => 1
        table_add ageing answer 2=>2
        table_modify ageing answer 1 3
        table_delete ageing 0
        table_set_default In.ageing answer 0x9
        mc_mgrp_create 4
        mc_node_create 7 1 2
        mc_node_create 8 3
        mirroring_add_mc 6 4
        mc_node_associate 4 1
        mirroring_add 5 2
        register_write totals 0 40
        pvs_add nibbles 3
        meter_array_set_rates by_packets 0.001:5 0.002:6
    """)
    assert (answer(target, PROFILE, 1), answer(target, SELECTOR, 0x0A000001)) == (6, 7)
    assert [answer(target, AGE, word) for word in (1, 2)] == [9, 3]
    assert (answer(target, REGISTER), answer(target, PARSED, nibble=3)) == (40, 1)
    assert target.fetch(e.MulticastGroup) == [(4, ((3, 8),))]
    assert sorted(target.fetch(e.CloneSession)) == [(5, ((2, 0),)), (6, ((3, 8),))]
    assert target.fetch(e.MeterCell, "by_packets", 3)[0].rates == (1000, 5, 2000, 6)


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("table_add agein answer 1 => 1", "did you mean 'ageing'"),
        ("table_add ageing answr 1 => 1", "did you mean 'answer'"),
        ("table_add ageing answer 1 2 => 1", "2 values do not fit the keys of ageing"),
        ("table_add ageing answer 1 =>", "0 values do not fit the parameters of answer"),
        ("table_add ageing answer 0x100000000 => 1", "does not fit the 32 bits"),
        ("table_add ageing answer 1/8 => 1", "matched as exact"),
        ("table_add ageing answer 7 => 1", "there already, from .*line 1"),
        ("table_ad ageing", "did you mean 'table_add'"),
        ("table_delete ageing 5", "no entry with the handle 5"),
        ("mirroring_add 1", "write it as `mirroring_add SESSION PORT`"),
        ("mc_node_associate 1 0", "no node has the handle 0"),
        ("set_queue_rate 10", "P4Runtime has nothing like"),
        ("register_write totals 4 1", "has 4 cells"),
        ("table_indirect_add by_profile 1 => 3", "refuses it"),
    ],
)
def test_a_wrong_command_is_refused_by_name_and_line(filled, line, said):
    with pytest.raises(BadInput, match=rf"commands.txt: line 3: .*{said}"):
        filled(f"table_add ageing answer 7 => 1\n\n{line}")


def test_what_a_command_file_cannot_have_exactly_is_said(filled, caplog):
    filled("table_dump ageing\nmeter_array_set_rates by_packets 0.0000005:1 0.00001:1")
    assert re.search("line 1: table_dump only prints.*0.5 a second becomes 1", caplog.text, re.S)


def test_a_wrong_entry_of_runtime_json_is_refused_by_its_line(filled):
    text = '{"table_entries": [\n{"table": "ageing", "match": {"wrd": 1}, "action_name": "a"}]}'
    with pytest.raises(BadInput, match=r"line 2: table_entries\[0\]: unknown key of ageing 'wrd'"):
        filled(text, "runtime.json")


def test_a_function_fills_the_switches_and_its_mistakes_have_lines(filled):
    text = "def entries(topology, switches):\n  for s in switches.values():\n    s.add({})"
    target = filled(text.format("'ageing', 1, 'answer', [len(topology.hosts)]"), "a.py")
    assert answer(target, AGE, 1) == 2
    for wrong in "'ageing', 1, 'answer'", "1 / 0":
        with pytest.raises(BadInput, match=r"a.py: line 3: "):
            filled(text.format(wrong), "a.py")


def test_a_compiled_program_needs_no_p4info(filled, tmp_path):
    alone = Path(shutil.copy(EXTERNS, tmp_path))
    target = filled("table_add ageing answer 1 => 4\nregister_write totals 0 3", program=alone)
    assert (answer(target, AGE, 1), answer(target, REGISTER)) == (4, 3)
    derived, real = target.program.schema, filled("").program.schema
    for name, table in real.tables.items():
        assert [f[:3] for f in derived.tables[name].fields] == [f[:3] for f in table.fields]
        assert derived.tables[name].direct_meter == table.direct_meter
    assert derived.tables.keys() == real.tables.keys()


def test_a_twin_holds_the_same_entries(filled):
    target = filled("act_prof_create_member hops answer 5\ntable_indirect_add by_profile 1 => 0")
    switch = P4Switch(target, target.program.schema)
    switch.set_default("ageing", "answer", [8])
    twin = twin_of(switch, load_app(TOPOLOGY, EXTERNS).program)
    assert (answer(twin, PROFILE, 1), answer(twin, AGE)) == (5, 8)


def test_every_part_of_a_switch_can_be_listed(filled):
    target = filled("table_add policed police 2 =>\nmeter_array_set_rates policer 1:2 3:4")
    answer(target, 2, word=2)
    switch = P4Switch(target, target.program.schema)
    found = [contents.section(switch, part) for part in contents.parts(switch.schema)]
    rows = {section["name"]: section["rows"] for section in found}
    assert rows["policed"][0][:4] == ["2", "police()", 1, 46]
    assert rows["commands"] == [[0, 1, 46]]
    assert switch.counter("policed_hits") == {(2,): (1, 46)}
    switch.reset_counter("policed_hits")
    assert switch.counter("policed_hits") == {}


@given(st.sampled_from([1, 9, 32, 48, 128]), st.integers(0), st.integers(0), st.data())
def test_a_match_reads_back_as_it_is_shown(bits, first, second, data):
    kind = data.draw(st.sampled_from(["exact", "lpm", "ternary", "range", "optional"]))
    field, (low, high) = Field(1, "dst", bits, kind), sorted(n % 2**bits for n in (first, second))
    given = {"lpm": (low, second % (bits + 1)), "ternary": (low, high), "range": (low, high)}
    match = values.match(field, given.get(kind, low), masking=True)
    assert values.match(field, values.show(field, match)) == match
