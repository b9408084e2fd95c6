"""The fast search: beams from both ends propose plans, and small changes then improve the best.

Its effort is counted, not timed, so the same problem always gives the same plan.
"""

import heapq
from collections.abc import Iterable, Iterator
from itertools import combinations, islice, pairwise, permutations

from bierlab.optical import beam
from bierlab.optical.problem import Problem
from bierlab.optical.splits import Split, Usage, best_split, usage_of

_GAIN = 1e-9
"""A smaller relative gain is the solver's rounding."""


def search(problem: Problem, seeds: Iterable[Usage], bound_s: float) -> Split:
    """A plan at least as good as any of `seeds`."""
    steps = len(problem.steps)
    width, solves = _effort(problem)
    share = solves // 6 + 1
    forward = beam.search(problem, width, share)
    backward = [_mirrored(u, steps) for u in beam.search(problem.reversed(), width, share)]
    tried = {u: best_split(problem, u) for u in dict.fromkeys([*seeds, *forward, *backward])}
    frontier = sorted(tried.values())
    best_s = frontier[0].completion_s
    while frontier and len(tried) < solves and best_s > bound_s * (1 + _GAIN):
        current = heapq.heappop(frontier)
        fresh = (u for u in _neighbours(usage_of(current.shares), steps) if u not in tried)
        for usage in islice(fresh, solves - len(tried)):
            tried[usage] = found = best_split(problem, usage)
            heapq.heappush(frontier, found)
            if found.completion_s < best_s * (1 - _GAIN):
                best_s = found.completion_s
                heapq.heappush(frontier, current)
                break
    fastest = (split for split in tried.values() if split.completion_s <= best_s * (1 + _GAIN))
    return min(fastest, key=lambda split: _changes(problem, usage_of(split.shares)))


def _effort(problem: Problem) -> tuple[int, int]:
    """The beam's width and the number of linear programs."""
    cells = len(problem.steps) * problem.planes
    scale = min(max(cells / 50, 1), 8)
    width = int(scale * 250_000 / (cells * beam.choices(problem.planes)))
    return max(2, min(width, 500)), int(scale * 9000 / (cells + 40))


def _changes(problem: Problem, usage: Usage) -> int:
    """Real reconfigurations cost more than planned ones, so ties go to the plan with fewest."""
    pairings = problem.pairings
    return sum(pairings[old] != pairings[new] for steps in usage for old, new in pairwise(steps))


def _mirrored(usage: Usage, steps: int) -> Usage:
    return tuple(sorted(tuple(steps - 1 - step for step in reversed(plane)) for plane in usage))


def _neighbours(usage: Usage, steps: int) -> Iterator[Usage]:
    """One send more or fewer, one send on another plane, or two planes' futures exchanged."""
    planes = [set(plane) for plane in usage]

    def changed(changes: dict[int, set[int]]) -> Usage:
        return tuple(sorted(tuple(sorted(changes.get(j, plane))) for j, plane in enumerate(planes)))

    for step in range(steps):
        users = sum(step in plane for plane in planes)
        for j, plane in enumerate(planes):
            if users > 1 or step not in plane:
                yield changed({j: plane ^ {step}})
    for (i, giver), (j, taker) in permutations(enumerate(planes), 2):
        for step in sorted(giver - taker):
            yield changed({i: giver - {step}, j: taker | {step}})
    for step in range(1, steps):
        past = set(range(step))
        for (i, one), (j, other) in combinations(enumerate(planes), 2):
            yield changed({i: one & past | other - past, j: other & past | one - past})
