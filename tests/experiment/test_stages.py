"""Runs on the plain router."""

import pytest

from bierlab.errors import BadInput
from bierlab.experiment.backends import packets
from bierlab.experiment.runner import run
from bierlab.experiment.spec import Experiment
from bierlab.program import shipped

TOPO = "leaf-spine:leaves=2,hosts=2,spines=1"


def on_plain(op, topo=TOPO, **options):
    return run(Experiment(op, topo=topo, backend="sim", p4="plain", **options))


def test_what_needs_only_bier_runs_and_the_results_say_what_is_missing():
    results = on_plain("allgather", algo="multicast,ring", size="256KiB")
    assert results.exact
    assert [result.algo for result in results.results] == ["multicast", "ring"]
    assert results.p4_sha256 == shipped("plain").sha256
    assert any("merges no ACKs" in note for note in results.notes)


def test_a_run_of_all_algorithms_leaves_out_those_that_need_a_stage():
    results = on_plain("reducescatter", size="64KiB")
    assert results.exact
    assert results.results
    assert any("needs sums in the switches" in why for why in results.skipped.values())


@pytest.mark.parametrize(
    "bad", [{"algo": "rung"}, {"size": "big"}, {"ocs": "swot"}, {"slots": 1}, {"layer": 1}]
)
def test_a_bad_option_is_refused_before_the_program_is_compiled(bad, monkeypatch):
    monkeypatch.setattr(packets, "program_for", lambda _: pytest.fail("p4c was run"))
    with pytest.raises(BadInput):
        run(Experiment("allgather", topo=TOPO, backend="sim", p4="mine.p4", **bad))


def test_an_algorithm_that_needs_a_stage_is_refused_by_name():
    with pytest.raises(BadInput, match="multicast needs MultiWrite's address for each receiver"):
        on_plain("moe-dispatch", algo="multicast", tokens=8)
    with pytest.raises(BadInput, match="over 256 ranks needs lists of ids"):
        on_plain("broadcast", "leaf-spine:leaves=9,hosts=32,spines=1", size="4KiB")


@pytest.mark.p4c
def test_a_program_that_is_not_bier_is_refused_as_such():
    with pytest.raises(BadInput, match="lacks BIER's tables"):
        run(Experiment("allgather", backend="sim", p4="examples/forward.p4"))
