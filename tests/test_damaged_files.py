"""Plans, results and switch JSON with one value changed: each is read, or refused by name."""

import json
from contextlib import suppress
from pathlib import Path

import pytest

from bierlab.optical.files import plan_as_dict, read_problem, read_shares
from bierlab.optical.plan import given_plan, make_plan
from bierlab.report.loading import load
from bierlab.switch.lowering.__main__ import make
from bierlab.switch.status import Refused
from support.mutations import accepted, json_mutations
from support.plans import FIGURE_5
from support.reports import plain

FEATURES = Path(__file__).parent / "switch/programs/build/features.json"


def test_a_damaged_plan_is_refused_or_gives_finite_times(tmp_path):
    def replayed(path):
        return json.dumps(plan_as_dict(given_plan(*read_shares(path))), allow_nan=False)

    sample = json.dumps(plan_as_dict(make_plan(read_problem(FIGURE_5)))).encode()
    assert 20 < len(accepted(replayed, tmp_path / "p.json", sample, 150, json_mutations)) < 130


def test_a_damaged_result_is_refused_or_loads(tmp_path):
    sample = json.dumps(plain()).encode()
    assert 20 < len(accepted(load, tmp_path / "r.json", sample, 150, json_mutations)) < 130


def test_damaged_switch_json_is_refused_or_laid_out():
    layouts = []
    for text in json_mutations(FEATURES.read_bytes(), 30):
        with suppress(Refused):
            layouts.append(make("layout", text.decode()))
    assert 0 < len(layouts) < 30


def named(items, name):
    return next(item for item in items if item["name"] == name)


def header_type(document, name):
    return named(document["header_types"], name)


def table(document, name):
    return named(document["pipelines"][0]["tables"], f"In.{name}")


def peek(bits):
    return {"transition_key": [{"type": "lookahead", "value": bits}]}


def operation(operator, right):
    field = {"type": "field", "value": ["command", "word"]}
    value = {"op": operator, "left": field, "right": {"type": "hexstr", "value": hex(right)}}
    return {
        "parser_ops": [{"op": "set", "parameters": [field, {"type": "expression", "value": value}]}]
    }


def start(document):
    return named(document["parsers"][0]["parse_states"], "start")


def ethernet(document):
    return header_type(document, "ethernet_t")


@pytest.mark.parametrize(
    ("part", "change", "cause"),
    [
        (ethernet, {"fields": [["macs", -8000]]}, "the width of ethernet_t.macs is -8000"),
        (ethernet, {"fields": [["macs", 1 << 18]]}, "ethernet_t.macs, which has more than"),
        (ethernet, {"fields": [["a", 128_000], ["b", 128_000]]}, "longer than any frame"),
        (lambda d: header_type(d, "options_t"), {"max_length": -8}, "max_length of options_t"),
        (lambda d: header_type(d, "options_t"), {"max_length": 1}, "exceed its max_length"),
        (lambda d: d["register_arrays"][0], {"bitwidth": 1 << 18}, "more than 128000 bits"),
        (lambda d: d["register_arrays"][0], {"size": 8.0}, "size of In.left is 8.0"),
        (lambda d: d["header_stacks"][0], {"header_ids": [4, 5]}, "not a run of one type"),
        (start, peek([0, 1 << 33]), "a lookahead, which has more than"),
        (start, peek([-(1 << 33), 8]), "the width of a lookahead is -"),
        (start, operation("two_comp_mod", 1 << 40), "a cast, which has more than"),
        (start, operation("*", 1 << 5000), "a product of numbers of more than"),
        (lambda d: table(d, "by_word"), {"action_ids": [1]}, "is not an action of In.by_word"),
        (lambda d: table(d, "by_constant")["entries"][0], {"match_key": []}, "compile it again"),
    ],
)
def test_switch_json_that_would_crash_or_hang_the_switch_is_refused_by_name(part, change, cause):
    document = json.loads(FEATURES.read_bytes())
    part(document).update(change)
    with pytest.raises(Refused, match=cause):
        make("native", json.dumps(document))
