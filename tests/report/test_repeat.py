import shlex
import subprocess

import pytest
from typer.testing import CliRunner

from bierlab import Experiment, Results, load_topology, run
from bierlab.cli.main import app
from bierlab.report import repeat
from bierlab.report.page_text import section_text
from bierlab.report.studies import studies
from support.reports import edited

THREE = "single-switch:hosts=3"


def text_of(results):
    return section_text(*studies([results]), "saved.yaml")


@pytest.mark.parametrize(
    ("experiment", "needs_file"),
    [
        (Experiment("allgather", THREE, backend="sim", size=[600, 2400], loss="5%", seed=3), False),
        (Experiment("broadcast", THREE, backend="sim", size=["1K", "3K"], link_rate=2e9), False),
        (Experiment("broadcast", THREE, "chain", "sim", 99, link_rate=5e5, link_delay=2e-6), False),
        (Experiment("moe-dispatch", THREE, "per-rank", "sim", tokens=2, skew=0.5), False),
        (
            Experiment("broadcast", load_topology(THREE).with_defaults(1e9, 0, 0), (), "sim", 99),
            True,
        ),
    ],
)
def test_the_commands_give_the_same_results(tmp_path, monkeypatch, experiment, needs_file):
    monkeypatch.chdir(tmp_path)
    first, again = run(experiment), []
    text = text_of(first)
    assert bool(text["topology_file"]) == needs_file
    (tmp_path / "saved.yaml").write_text(first.topology)
    for command in text["commands"]:
        words = [*shlex.split(command)[1:], "--json", "again.json"]
        assert CliRunner().invoke(app, words, catch_exceptions=False).exit_code == 0
        again += Results.load("again.json").results
    assert again == first.results


def test_a_shell_takes_each_value_as_one_word():
    trace = 'my traces/it\'s $(echo) `x` "a";*.json'
    (command,) = repeat.commands(edited(trace=trace), None)
    script = f"bierlab() {{ printf '%s\\n' \"$@\"; }}; {command}"
    words = subprocess.run(["sh", "-c", script], capture_output=True, text=True).stdout.splitlines()
    assert words[words.index("--trace") + 1] == trace


@pytest.mark.parametrize("arguments", [{"topo": "labs/mine.py:n=3"}, {"name": "lab"}])
def test_a_topology_from_a_file_or_a_lab_comes_with_the_page(arguments):
    (command,) = text_of(edited(**arguments, pcap="out", loss="1%"))["commands"]
    assert "--topo saved.yaml" in command
    assert "--name" not in command and "--pcap" not in command and "--loss" not in command


def test_the_options_left_out_are_the_defaults():
    assert {name: getattr(Experiment, name) for name in repeat.NEUTRAL} == repeat.NEUTRAL


def test_a_topology_too_large_to_draw_is_still_compared_with_its_name():
    topology = load_topology(THREE)
    for made, needs_file in (topology, False), (topology.with_defaults(1e9, 0, 0), True):
        results = run(Experiment("broadcast", made, "chain", "model"))
        assert repeat.needs_topology_file(results, None) == needs_file


def test_a_baseline_left_alone_is_repeated_without_multicasts_options():
    both = edited(chains=2, repair="ring")
    alone = both.model_copy(update={"results": [both["ring"]]})
    assert "--chains 2" in repeat.commands(both, None)[0]
    assert not {"--chains", "--repair"} & set(repeat.commands(alone, None)[0].split())


def test_a_flag_is_repeated_without_a_value():
    assert repeat.words({"keep_warm_up": True, "layer": 0}) == ["--keep-warm-up", "--layer", "0"]
