import json

import pytest
from typer.testing import CliRunner

from bierlab.cli.main import app
from bierlab.errors import BadInput
from support.plans import FIGURE_5

PROBLEM = json.loads(FIGURE_5.read_text())


def plan(*arguments):
    result = CliRunner().invoke(app, ["ocs", "plan", *map(str, arguments)], catch_exceptions=False)
    assert result.exit_code == 0
    return result.output


def test_a_plan_is_printed_written_and_drawn(tmp_path):
    printed = plan(FIGURE_5, "--exact", "--json", tmp_path / "p.json", "--plot", tmp_path / "p.svg")
    assert "1200 µs  proved optimal" in printed
    assert "1500 µs" in printed
    written = json.loads((tmp_path / "p.json").read_text())
    assert (written["completion_us"], written["lower_bound_us"]) == pytest.approx((1200, 1200))
    assert [sum(step["mbytes_per_plane"]) for step in written["steps"]] == [20, 10, 5, 5, 10, 20]
    assert "strawman: 1.5 ms" in (tmp_path / "p.svg").read_text()
    assert plan(tmp_path / "p.json") == plan(FIGURE_5)


def test_a_pairing_is_the_same_however_it_is_typed(tmp_path):
    labels = 1, "B", 3, 3.0, " b", "1"
    steps = [s | {"pairing": label} for s, label in zip(PROBLEM["steps"], labels, strict=True)]
    (tmp_path / "p.json").write_text(json.dumps(PROBLEM | {"steps": steps}))
    assert plan(tmp_path / "p.json") == plan(FIGURE_5)


@pytest.mark.parametrize(
    ("content", "options", "cause"),
    [
        (PROBLEM, ["--ocs", "static"], "3 pairings for 2 planes"),
        (PROBLEM, ["--ocs", "swat"], "did you mean 'swot'"),
        (PROBLEM, ["--time-limit", "5s"], "applies only to --exact"),
        (PROBLEM, ["--plot", "plan.doc"], "end its name in .png"),
        (PROBLEM | {"plane": 2}, [], "did you mean 'planes'"),
        (PROBLEM | {"planes": 0}, [], "planes: should be greater than or equal to 1"),
        (PROBLEM | {"steps": []}, [], "1 to 2048 steps, not 0"),
        (
            PROBLEM | {"steps": [{"mbytes": 0, "pairing": 1}]},
            [],
            r"steps\[0\].mbytes: .* above zero",
        ),
        ([PROBLEM, PROBLEM], [], "save one problem by itself"),
    ],
)
def test_bad_input_is_refused_and_nothing_is_written(tmp_path, content, options, cause):
    (tmp_path / "in.json").write_text(json.dumps(content))
    with pytest.raises(BadInput, match=cause):
        plan(tmp_path / "in.json", "--json", tmp_path / "out.json", *options)
    assert not (tmp_path / "out.json").exists()
