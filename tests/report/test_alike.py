"""Only like things are averaged, compared or joined by a line."""

import pytest

from bierlab.report.drawing import label
from bierlab.report.link_loads import rivals
from bierlab.report.studies import studies, trends
from support.reports import edited


def changed(run, **fields):
    return run.model_copy(update=fields)


DIFFERENCES = [
    {"inputs_sha256": {"mine.py": "after"}},
    {"notes": ("the link l1 s1 was down",)},
    {"p4_sha256": "edited"},
    {"topology": "another"},
]


@pytest.mark.parametrize("difference", DIFFERENCES)
def test_runs_from_before_and_after_an_edit_share_no_study_or_trend(difference):
    first, second = (
        changed(edited(seed=n, chains=n), inputs_sha256={"mine.py": "before"}) for n in (1, 2)
    )
    assert len(list(trends(studies([first, second])))) == 1
    assert not list(trends(studies([first, changed(second, **difference)])))
    second = changed(second, arguments=second.arguments | {"chains": 1})
    assert len(studies([first, second])) == 1
    assert len(studies([first, changed(second, **difference)])) == 2


@pytest.mark.parametrize(("backend", "count"), [("sim", 2), ("model", 2), ("bmv2", 1)])
def test_other_figures_from_one_seed_are_repeats_only_in_real_time(backend, count):
    runs = [changed(edited(slower=slower), backend=backend) for slower in (1, 2)]
    assert len(studies(runs)) == count


def test_a_result_in_two_files_counts_once():
    runs = [edited(seed=seed, slower=seed) for seed in (1, 1, 1, 2, 3)]
    (study,) = studies(runs)
    assert study.medians[1].completion_s == runs[3]["ring"].completion_s


def test_moe_algorithms_are_compared_only_on_the_same_routing():
    def moe(seed, *algos):
        run = edited(seed=seed, result={"op": "moe"})
        return changed(run, results=[run[algo] for algo in algos])

    found = studies([moe(0, "multicast"), moe(1, "ring"), moe(0, "ring"), moe(2, "multicast")])
    assert [[run.arguments["seed"] for run in study.runs] for study in found] == [[0, 0], [1], [2]]


def test_a_trend_over_ranks_names_each_topology():
    specs = {4: "leaf-spine:leaves=1,spines=1", 8: "leaf-spine:leaves=2,spines=4"}
    (trend,) = trends(studies([edited(topo=s, result={"ranks": n}) for n, s in specs.items()]))
    assert trend.held["topo"] == "; ".join(specs.values())


def test_a_wrong_result_is_no_rival():
    ours, ring = edited().results[:2]
    cheat = changed(ring, algo="cheat", completion_s=1e-9, wrong=5)
    assert rivals([ours, ring, cheat]) == [ours, ring]


def test_long_paths_keep_the_names_of_their_files():
    assert label("/folder" * 20 + "/mine.py").endswith("/mine.py")
