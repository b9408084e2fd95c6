"""Plans, results and switch JSON with one value changed: each is read, or refused by name."""

import json
from contextlib import suppress
from pathlib import Path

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
