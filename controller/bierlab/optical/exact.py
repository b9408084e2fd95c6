"""The optimal plan, from a mixed-integer program that HiGHS solves.

Planes are alike, so the program counts how many move from each step to each later one, and never
names them. With a variable for each plane, branch and bound drowns in renamings of one plan.
"""

from collections import Counter
from itertools import combinations, pairwise
from typing import NamedTuple

from bierlab.errors import BadInput
from bierlab.optical.bound import Relaxation, relax
from bierlab.optical.problem import Problem
from bierlab.optical.splits import Split, Usage, best_split

MAX_MOVES = 20_000
"""Planes times pairs of steps."""


class _Move(NamedTuple):
    """Planes that send in step `old`, and next in step `new`. The other fields are variables."""

    old: int
    new: int
    planes: int
    early: int | None = None
    """How long before its end they leave the old step, where they may have to."""
    late: int | None = None


def check_size(problem: Problem) -> None:
    steps = len(problem.steps)
    if (moves := problem.planes * steps * (steps - 1) // 2) > MAX_MOVES:
        raise BadInput(
            f"{steps} steps on {problem.planes} planes are too many for an exact plan "
            f"({moves:,} choices, and the limit is {MAX_MOVES:,}); leave out --exact"
        )


def improve(problem: Problem, known: Split, limit_s: float) -> tuple[Split, float]:
    """The best plan found from `known` within the time limit, and the bound proved by then."""
    relaxation = program, barriers, _ = relax(problem)
    steps = range(len(problem.steps))
    moves = [m for pair in combinations(steps, 2) for m in _add_moves(problem, relaxation, *pair)]
    unused = [_add_step(problem, relaxation, step, moves) for step in steps]
    program.require(dict.fromkeys(unused, 1), 0, problem.planes)
    values, bound_s = program.branch(barriers[-1], _counts(known.usage, moves), limit_s)
    usage = _usage(problem, relaxation, moves, values)
    if len(set().union(*usage)) < len(steps):  # out of time before any solution
        return known, bound_s
    found = best_split(problem, usage)
    return found if found.completion_s < known.completion_s * (1 - 1e-7) else known, bound_s


def _add_moves(problem: Problem, relaxation: Relaxation, old: int, new: int) -> list[_Move]:
    """One move for any number of planes if it can cost nothing, and else one for each plane."""
    program, barriers, _ = relaxation
    between = range(old + 1, new)
    least_s = sum(problem.work_s[step] / problem.planes + problem.latency_s for step in between)
    if problem.pairings[old] == problem.pairings[new] or least_s >= problem.reconfig_s:
        return [_Move(old, new, program.variable(problem.planes, integer=True))]
    moves = []
    gap = {barriers[new]: 1.0, barriers[old + 1]: -1.0} if between else {}
    for _ in range(problem.planes):
        count, early, late = (
            program.variable(1, integer=True),
            program.variable(),
            program.variable(),
        )
        program.require({early: 1, late: 1, count: least_s - problem.reconfig_s, **gap}, least_s)
        for absence, step in (early, old), (late, new):
            terms = {barriers[step + 1]: 1.0, barriers[step]: -1.0, absence: -1.0}
            program.require(terms, problem.latency_s)
        moves.append(_Move(old, new, count, early, late))
    for first, second in pairwise(moves):
        program.require({first.planes: 1, second.planes: -1}, 0)
    return moves


def _add_step(problem: Problem, relaxation: Relaxation, step: int, moves: list[_Move]) -> int:
    """Tie a step's time to its planes and their absences. Returns how many were never used."""
    program, barriers, widths = relaxation
    arriving = [move for move in moves if move.new == step]
    leaving = [move for move in moves if move.old == step]
    unused = program.variable()
    program.require({**{m.planes: 1 for m in arriving}, unused: 1, widths[step]: -1}, 0, 0)
    program.require({**{m.planes: -1 for m in leaving}, widths[step]: 1}, 0)

    # On w planes it takes (work + absences) / w. A copy of both for each w keeps that linear.
    chosen = {w: program.variable(1, integer=True) for w in range(1, problem.planes + 1)}
    absent = {w: program.variable() for w in chosen}
    program.require(dict.fromkeys(chosen.values(), 1), 1, 1)
    program.require({**{chosen[w]: w for w in chosen}, widths[step]: -1}, 0, 0)
    absences = [m.late for m in arriving if m.late] + [m.early for m in leaving if m.early]
    program.require(dict.fromkeys(absent.values(), 1.0) | dict.fromkeys(absences, -1.0), 0)
    duration = {barriers[step + 1]: 1.0, barriers[step]: -1.0}
    for w in chosen:
        program.require({chosen[w]: 2 * w * problem.reconfig_s, absent[w]: -1}, 0)
        duration |= {chosen[w]: -problem.work_s[step] / w, absent[w]: -1 / w}
    program.require(duration, problem.latency_s)
    return unused


def _counts(usage: Usage, moves: list[_Move]) -> dict[int, float]:
    left, counts = Counter(pair for plane in usage for pair in pairwise(plane)), {}
    for move in moves:
        count = min(left[move.old, move.new], 1 if move.late else len(usage))
        left[move.old, move.new] -= count
        counts[move.planes] = float(count)
    return counts


def _usage(
    problem: Problem, relaxation: Relaxation, moves: list[_Move], values: list[float]
) -> Usage:
    """Follow each plane along the moves. One that would leave a step before it came skips it."""
    _, barriers, widths = relaxation

    def absence_s(variable: int | None) -> float:
        return values[variable] if variable else 0.0

    planes: list[list[int]] = [[] for _ in range(problem.planes)]
    unused = list(planes)
    arriving: list[list[tuple[list[int], float]]] = [[] for _ in widths]
    for step, here in enumerate(arriving):
        here += [(unused.pop(), 0.0) for _ in range(round(values[widths[step]]) - len(here))]
        open_s = values[barriers[step + 1]] - values[barriers[step]] - problem.latency_s
        leaving = (m for m in moves if m.old == step for _ in range(round(values[m.planes])))
        for plane, late_s in here:
            move = next(leaving, None)
            if late_s + absence_s(move.early if move else None) < open_s:
                plane.append(step)
            if move:
                arriving[move.new].append((plane, absence_s(move.late)))
    return tuple(map(tuple, planes))
