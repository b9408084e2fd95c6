import json
from itertools import combinations, product

import pytest
from hypothesis import given, settings
from scipy.optimize import linprog

from bierlab.collectives.operations.copying import AllToAll
from bierlab.collectives.operations.reducing import AllReduce
from bierlab.errors import BadInput
from bierlab.optical.baselines import strawman
from bierlab.optical.exact import improve
from bierlab.optical.files import parse_problem, read_problem
from bierlab.optical.pairings import steps_of
from bierlab.optical.plan import baseline_times_s, make_exact_plan, make_plan
from bierlab.optical.problem import Problem
from bierlab.optical.replay import replay
from bierlab.optical.splits import best_split, usage_of
from support.plans import FIGURE_5, ROOT, problem, problems

INSTANCES = ROOT.parent / "shared" / "data" / "swot-instances.json"


def by_enumeration_us(case):
    """The optimum over every choice of planes, each by a program written from the definition."""
    steps, planes = range(len(case.steps)), range(case.planes)
    subsets = [s for size in planes for s in combinations(planes, size + 1)]
    best_us = float("inf")
    for choice in product(subsets, repeat=len(steps)):
        sends = [(i, j) for i in steps for j in choice[i]]
        names = [(edge, *send) for send in sends for edge in ("start", "end")] + ["completion"]
        rows = []  # (terms, least)
        for i in steps:
            terms = {(e, i, j): sign for j in choice[i] for e, sign in (("end", 1), ("start", -1))}
            rows.append((terms, (case.work_s[i] + len(choice[i]) * case.latency_s) * 1e6))
        for i, j in sends:
            rows.append(({("end", i, j): 1, ("start", i, j): -1}, case.latency_s * 1e6))
            rows.append(({"completion": 1, ("end", i, j): -1}, 0))
        for (h, g), (i, j) in combinations(sends, 2):
            if h < i:
                dark = g == j and case.steps[h].pairing != case.steps[i].pairing
                rows.append(({("start", i, j): 1, ("end", h, g): -1}, dark * case.reconfig_s * 1e6))
        matrix = [[-terms.get(name, 0) for name in names] for terms, _ in rows]
        cost = [name == "completion" for name in names]
        best_us = min(best_us, linprog(cost, matrix, [-least for _, least in rows]).fun)
    return best_us


def test_figure_5_takes_1500_us_by_strawman_and_1200_by_swot():
    case = read_problem(FIGURE_5)
    assert make_plan(case, "strawman").completion_s == pytest.approx(1500e-6)
    assert make_plan(case).completion_s == pytest.approx(1200e-6)
    assert make_exact_plan(case).lower_bound_s == pytest.approx(1200e-6, rel=1e-5)


def test_figure_5_needs_uneven_splits_overlap_and_skipped_pairings():
    plan = make_plan(read_problem(FIGURE_5))
    assert sorted(plan.shares[0]) == pytest.approx([5e6, 15e6])
    assert 0 in plan.shares[2]
    dark = plan.timeline.darks[0]
    assert any(s.start_s < dark.start_s < s.end_s for s in plan.timeline.sends)


@pytest.mark.skipif(not INSTANCES.exists(), reason="the reference results are not here")
def test_the_default_plan_is_as_good_as_swots_own_code():
    for entry in json.loads(INSTANCES.read_text()):
        case, reference = parse_problem(entry), entry["reference"]
        assert make_plan(case).completion_s * 1e6 <= reference["completion_us"] + 1e-6
        assert baseline_times_s(case)["strawman"] * 1e6 == pytest.approx(reference["strawman_us"])
        assert case.ideal_s * 1e6 == pytest.approx(reference["ideal_us"])


@settings(max_examples=15)
@given(problems(max_planes=2, max_steps=3))
def test_search_and_exact_agree_with_enumeration(case):
    best_s = by_enumeration_us(case) / 1e6
    plan, exact = make_plan(case), make_exact_plan(case)
    assert plan.completion_s == pytest.approx(best_s, rel=1e-5)
    assert exact.completion_s == pytest.approx(best_s, rel=1e-5)
    assert exact.optimal


@settings(max_examples=20)
@given(problems(max_planes=3, max_steps=5))
def test_highs_reaches_the_optimum_from_a_poor_start(case):
    case = case.rescaled(100e-6)
    poor = best_split(case, usage_of(strawman(case)))
    found, bound_s = improve(case, poor, limit_s=30)
    assert replay(case, found.shares).completion_s == pytest.approx(bound_s, rel=1e-4)
    assert bound_s == pytest.approx(make_plan(case).completion_s, rel=1e-4)


@given(problems(max_planes=10, max_steps=6))
def test_swot_lies_between_the_ideal_and_both_baselines(case):
    plan = make_plan(case)
    assert case.ideal_s * (1 - 1e-9) <= plan.lower_bound_s <= plan.completion_s
    assert plan.completion_s <= min(baseline_times_s(case).values())


def test_the_bound_counts_reconfigurations():
    plan = make_plan(problem(1, [10] * 5, "abcde"))
    assert plan.lower_bound_s == pytest.approx(850e-6)
    assert plan.optimal


def test_static_gives_the_busier_pairing_more_planes():
    plan = make_plan(problem(4, [900, 100], "ab"), "static")
    assert plan.shares == ((300, 300, 300, 0), (0, 0, 0, 100))
    assert not plan.timeline.darks


def test_static_with_more_pairings_than_planes_is_refused():
    with pytest.raises(BadInput, match="3 pairings for 2 planes"):
        make_plan(read_problem(FIGURE_5), "static")


def test_an_exact_plan_that_runs_out_of_time_does_not_claim_to_be_optimal():
    case = problem(8, [320] * 8, range(8), latency_us=20)
    plan = make_exact_plan(case, limit_s=0.01)
    assert not plan.optimal
    assert plan.completion_s <= make_plan(case).completion_s


def test_a_problem_too_large_for_an_exact_plan_is_refused():
    with pytest.raises(BadInput, match="leave out --exact"):
        make_exact_plan(problem(8, [1] * 255, range(255)))


@pytest.mark.parametrize(
    ("collective", "algo"),
    [(AllReduce(1024, 32 << 20), "rabenseifner"), (AllToAll(256, 32 << 20), "pairwise")],
)
def test_large_collectives_are_planned_close_to_the_bound(collective, algo):
    plan = make_plan(Problem(8, 100e9, 200e-6, 20e-6, steps_of(collective, algo)))
    assert plan.completion_s < 1.2 * plan.lower_bound_s
