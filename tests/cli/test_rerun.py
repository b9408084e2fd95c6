"""`bierlab rerun`."""

import json

import pytest

from bierlab import Experiment, run
from support.exercises import bierlab


@pytest.fixture(scope="module")
def saved():
    options = {"backend": "sim", "size": "48K", "link_rate": "10Gbit", "loss": "1%", "seed": 3}
    return run(Experiment("allgather", "single-switch:hosts=3", **options)).model_dump_json()


def rerun(folder, data):
    (folder / "old.json").write_text(json.dumps(data))
    return bierlab("rerun", folder / "old.json")


def test_a_run_repeats_without_the_topology_that_it_names(saved, tmp_path):
    data = json.loads(saved)
    data["arguments"]["topo"] = "gone.yaml"
    done = rerun(tmp_path, data)
    assert (done.returncode, done.stdout.splitlines()[1:]) == (0, ["  the figures are the same"])


def test_a_figure_that_differs_is_named_with_what_else_changed(saved, tmp_path):
    data = json.loads(saved)
    data["results"][0]["wire_bytes"] *= 2
    data["versions"]["numpy"] = "0.1"
    done = rerun(tmp_path, data)
    _, difference, note = done.stdout.splitlines()
    assert done.returncode == 1
    assert "wire_bytes was" in difference
    assert difference.endswith("(-50.00%)")
    assert note.startswith("  note: numpy was 0.1, and is ")


def test_a_file_without_its_options_is_refused(saved, tmp_path):
    done = rerun(tmp_path, json.loads(saved) | {"arguments": {}})
    assert (done.returncode, "cannot be rerun" in done.stderr) == (2, True)
