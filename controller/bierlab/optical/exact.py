"""The optimal plan, from a mixed-integer program that HiGHS solves."""

from itertools import combinations

from bierlab.errors import BadInput
from bierlab.optical.bound import Relaxation, relax
from bierlab.optical.problem import Problem
from bierlab.optical.splits import Split, best_split

MAX_PAIRS = 50_000
"""The program has a row for each plane and each pair of steps."""


def check_size(problem: Problem) -> None:
    steps = len(problem.steps)
    if (pairs := problem.planes * steps * (steps - 1) // 2) > MAX_PAIRS:
        raise BadInput(
            f"{steps} steps on {problem.planes} planes are too many for an exact plan "
            f"({pairs:,} constraints, and the limit is {MAX_PAIRS:,}); leave out --exact"
        )


def improve(problem: Problem, known: Split, limit_s: float) -> tuple[Split, float]:
    """The best plan found from `known` within the time limit, and the bound proved by then."""
    relaxation = program, barriers, widths = relax(problem)
    uses, sends = zip(*(_add_plane(problem, relaxation) for _ in known.usage), strict=True)
    for step, work_s in enumerate(problem.work_s):
        program.require({plane[step]: 1 for plane in sends}, work_s, work_s)
        program.require({widths[step]: -1, **{plane[step]: 1 for plane in uses}}, 0, 0)
    start = {
        used: float(step in steps)
        for plane, steps in zip(uses, known.usage, strict=True)
        for step, used in enumerate(plane)
    }
    values, bound_s = program.branch(barriers[-1], start, limit_s)
    usage = tuple(tuple(i for i, used in enumerate(plane) if values[used] > 0.5) for plane in uses)
    if len(set().union(*usage)) < len(problem.steps):  # out of time before any solution
        return known, bound_s
    return min(known, best_split(problem, usage)), bound_s


def _add_plane(problem: Problem, relaxation: Relaxation) -> tuple[list[int], list[int]]:
    """One plane's variables: whether it is used in each step, and how long it sends."""
    program, barriers, _ = relaxation
    uses = [program.variable(upper=1, integer=True) for _ in problem.steps]
    sends = [program.variable() for _ in problem.steps]
    ends = [program.variable() for _ in problem.steps]

    def start(step: int) -> dict[int, float]:
        return {ends[step]: 1, sends[step]: -1, uses[step]: -problem.latency_s}

    for step, work_s in enumerate(problem.work_s):
        program.require({uses[step]: work_s, sends[step]: -1}, 0)
        program.require(start(step) | {barriers[step]: -1}, 0)
        program.require({barriers[step + 1]: 1, ends[step]: -1}, 0)
    for old, new in combinations(range(len(problem.steps)), 2):
        if problem.pairings[old] != problem.pairings[new]:
            terms = start(new) | {ends[old]: -1, uses[old]: -problem.reconfig_s}
            terms[uses[new]] -= problem.reconfig_s
            program.require(terms, -problem.reconfig_s)
    return uses, sends
