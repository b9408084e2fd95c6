"""The best uneven split of every step, once it is fixed which planes each step uses."""

from itertools import pairwise
from typing import NamedTuple

from bierlab.optical.linear import Program, Terms
from bierlab.optical.problem import Problem, Shares

Usage = tuple[tuple[int, ...], ...]
"""For each plane, the steps that it sends in, in order."""

_NOISE = 1e-9


class Split(NamedTuple):
    completion_s: float
    usage: Usage
    shares: Shares


def best_split(problem: Problem, usage: Usage) -> Split:
    """A linear program that pays for each reconfiguration where it costs least.

    A plane that switches leaves its old step early, joins its new step late, or is dark during
    the steps between. Otherwise it sends from barrier to barrier.
    """
    program = Program()
    barriers = [program.variable(upper=0)] + [program.variable() for _ in problem.steps]
    absences: list[dict[int, list[int]]] = [{} for _ in problem.steps]
    for plane, steps in enumerate(usage):
        for step in steps:
            absences[step][plane] = []
        for old, new in pairwise(steps):
            if problem.pairings[old] != problem.pairings[new]:
                early, late = program.variable(), program.variable()
                absences[old][plane].append(early)
                absences[new][plane].append(late)
                between = {barriers[new]: 1.0, barriers[old + 1]: -1.0} if new > old + 1 else {}
                program.require({early: 1, late: 1, **between}, problem.reconfig_s)
    for step, absent in enumerate(absences):
        for gaps in filter(None, absent.values()):
            program.require(_sending(barriers, step, 1, gaps), problem.latency_s)
        every_gap = [gap for gaps in absent.values() for gap in gaps]
        needed_s = problem.work_s[step] + len(absent) * problem.latency_s
        program.require(_sending(barriers, step, len(absent), every_gap), needed_s)
    values, completion_s = program.minimise(barriers[-1])
    shares = []
    for step, absent in enumerate(absences):
        open_s = values[barriers[step + 1]] - values[barriers[step]] - problem.latency_s
        room_s = {plane: open_s - sum(values[g] for g in gaps) for plane, gaps in absent.items()}
        shares.append(_in_proportion(problem, step, room_s))
    return Split(completion_s, usage, tuple(shares))


def usage_of(shares: Shares) -> Usage:
    """The planes in a fixed order, so that plans which only rename them compare equal."""
    by_plane = zip(*shares, strict=True)
    return tuple(sorted(tuple(i for i, size in enumerate(sizes) if size) for sizes in by_plane))


def _sending(barriers: list[int], step: int, planes: int, gaps: list[int]) -> Terms:
    return {barriers[step + 1]: planes, barriers[step]: -planes, **dict.fromkeys(gaps, -1.0)}


def _in_proportion(problem: Problem, step: int, room_s: dict[int, float]) -> tuple[float, ...]:
    weights = {plane: room for plane, room in room_s.items() if room > _NOISE}
    weights = weights or dict.fromkeys(room_s, 1.0)
    scale = problem.steps[step].size_bytes / sum(weights.values())
    return tuple(weights.get(plane, 0.0) * scale for plane in range(problem.planes))
