"""The circuit planner against SWOT's own results, against HiGHS, and at scale.

    python benchmarks/planner.py [--instances FILE] [--random N] [--seed N]

FILE is a JSON list of problems, each with a `reference` of `completion_us` and `solve_s`.
"""

import argparse
import json
import os
import platform
import random
import time
from pathlib import Path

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


def against_reference(path):
    print(f"\n{'':30}{'ours µs':>10}{'bound':>9}{'SWOT µs':>9}{'ours s':>8}{'SWOT s':>8}")
    for entry in json.loads(path.read_text()):
        plan, took_s = timed(make_plan, parse_problem(entry))
        reference = entry["reference"]
        print(
            f"{entry['name']:30}{plan.completion_s * 1e6:10.1f}{plan.lower_bound_s * 1e6:9.1f}"
            f"{reference['completion_us']:9.1f}{took_s:8.3f}{reference['solve_s']:8.2f}"
        )


def against_highs(count, seed):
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
    print(f"\n{count} random problems, {HIGHS_LIMIT_S} s of HiGHS each: it proved {sum(proved)}")
    print(f"it improved on {sum(gap > 1e-5 for gap in gaps)}, by at most {max(gaps):.2%}")
    print(
        f"the default plan took {sorted(times_s)[count // 2]:.3f} s, at most {max(times_s):.3f} s"
    )


def at_scale():
    print(f"\n{'on 8 planes':30}{'ours µs':>10}{'bound':>9}{'strawman':>9}{'ours s':>8}")
    for algo, nodes in ("rabenseifner", 1024), ("pairwise", 256):
        for size_mb in 32, 1024:
            case = problem(algo, nodes, size_mb, planes=8)
            plan, took_s = timed(make_plan, case)
            print(
                f"{f'{algo}-{nodes}-nodes-{size_mb}MB':30}{plan.completion_s * 1e6:10.0f}"
                f"{plan.lower_bound_s * 1e6:9.0f}"
                f"{make_plan(case, 'strawman').completion_s * 1e6:9.0f}{took_s:8.2f}"
            )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--instances", type=Path)
    parser.add_argument("--random", type=int, default=30)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    print(f"{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}")
    if options.instances:
        against_reference(options.instances)
    at_scale()
    if options.random:
        against_highs(options.random, options.seed)
