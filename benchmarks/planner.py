"""The circuit planner against SWOT's own results, against HiGHS, and at scale."""

import json
import random
import time
from pathlib import Path
from typing import Annotated

import tables
import typer

from bierlab.collectives.operations.copying import AllToAll
from bierlab.collectives.operations.reducing import AllReduce, ReduceScatter
from bierlab.optical.files import parse_problem
from bierlab.optical.pairings import steps_of
from bierlab.optical.plan import make_exact_plan, make_plan
from bierlab.optical.problem import Problem

OPERATIONS = {
    "rabenseifner": (AllReduce, [8, 16, 32, 64]),
    "halving": (ReduceScatter, [8, 16, 32, 64, 256]),
    "bruck": (AllToAll, [8, 16, 32, 64]),
    "pairwise": (AllToAll, [5, 6, 8, 9, 12]),
}
HIGHS_LIMIT_S = 5


def problem(algo, nodes, size_mb, planes, reconfig_us=200, latency_us=20):
    steps = steps_of(OPERATIONS[algo][0](nodes, size_mb * 10**6), algo)
    return Problem(planes, 800e9 / planes, reconfig_us / 1e6, latency_us / 1e6, steps)


def timed(function, *arguments):
    start_s = time.perf_counter()
    return function(*arguments), time.perf_counter() - start_s


def reference(
    path: Annotated[Path | None, typer.Option(envvar="BIERLAB_SWOT_INSTANCES", exists=True)] = None,
):
    """PATH is a JSON list of problems, each with a `reference` of `completion_us` and `solve_s`."""
    tables.require(not path and "set BIERLAB_SWOT_INSTANCES to the reference results")
    yield "Problem", "Planes", "Ours, µs", "Bound", "Reference", "Ours, s", "Reference, s"
    for entry in json.loads(path.read_text()):
        plan, took_s = timed(make_plan, parse_problem(entry))
        theirs_us, solve_s = (entry["reference"][key] for key in ("completion_us", "solve_s"))
        times_us = plan.completion_s * 1e6, plan.lower_bound_s * 1e6, theirs_us
        cells = *(f"{each:.1f}" for each in times_us), f"{took_s:.2f}", f"{solve_s:.2f}"
        yield entry["name"], entry["planes"], *cells


def highs(count: int = 40, seed: int = 1):
    """HiGHS starts from our plan, so any gain that it finds is one that we missed."""
    rng, rows = random.Random(seed), []
    for _ in range(count):
        algo = rng.choice(list(OPERATIONS))
        sizes = [rng.choice(OPERATIONS[algo][1]), round(2 ** rng.uniform(0, 9))]
        delays_us = rng.choice([50, 100, 200, 200, 500]), rng.choice([0, 5, 20, 20])
        case = problem(algo, *sizes, rng.choice([2, 2, 3, 4, 4, 8]), *delays_us)
        (plan, took_s), exact = timed(make_plan, case), make_exact_plan(case, HIGHS_LIMIT_S)
        rows.append((plan.completion_s / exact.completion_s - 1, exact.optimal, took_s))
    gaps, proved, times_s = zip(*rows, strict=True)
    yield "Random problems", "Proved optimal", "Improved by HiGHS", "Our slowest, s"
    improved = sum(gap > 1e-5 for gap in gaps)
    by = f", by at most {max(gaps):.2%}" * bool(improved)
    yield count, sum(proved), f"{improved}{by}", f"{max(times_s):.2f}"


def large():
    """The largest problems, on 8 planes."""
    yield "On 8 planes", "Ours, µs", "Bound", "Strawman", "Ours, s"
    for algo, nodes in ("rabenseifner", 1024), ("pairwise", 256):
        for size_mb in 32, 1024:
            case = problem(algo, nodes, size_mb, planes=8)
            plan, took_s = timed(make_plan, case)
            times_s = (
                plan.completion_s,
                plan.lower_bound_s,
                make_plan(case, "strawman").completion_s,
            )
            cells = *(round(each * 1e6) for each in times_s), f"{took_s:.2f}"
            yield f"{algo}, {nodes:,} nodes, {size_mb:,} MB", *cells


if __name__ == "__main__":
    tables.main(reference, highs, large)
