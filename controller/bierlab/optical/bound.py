"""A time that no plan can beat: a linear program over how many planes each step uses.

Few planes make a step slow. Many planes must each be reconfigured, which uses up their time.
"""

from collections.abc import Iterator
from typing import NamedTuple

from bierlab.optical.linear import Program
from bierlab.optical.problem import Problem

_TERMS = 60_000
"""About how many coefficients the windows may add up to."""


class Relaxation(NamedTuple):
    program: Program
    barriers: list[int]
    """The variable for the start, then that for the end of each step."""
    widths: list[int]
    """The variable for the number of planes that each step uses."""


def lower_bound_s(problem: Problem) -> float:
    program, barriers, _ = relax(problem)
    return program.minimise(barriers[-1]).bound


def relax(problem: Problem) -> Relaxation:
    """Inequalities that every plan satisfies."""
    program = Program()
    barriers = [program.variable(upper=0)] + [program.variable() for _ in problem.steps]
    widths = [program.variable(upper=problem.planes) for _ in problem.steps]
    relaxation = Relaxation(program, barriers, widths)
    for step in range(len(problem.steps)):
        _limit_step(problem, relaxation, step)
        _await_a_plane(problem, relaxation, step)
    for window in _windows(len(problem.steps)):
        _limit_window(problem, relaxation, window)
    return relaxation


def _limit_step(problem: Problem, relaxation: Relaxation, step: int) -> None:
    """On w planes a step takes at least work/w, which lies above each chord from a to a + 1."""
    program, barriers, widths = relaxation
    work_s = problem.work_s[step]
    program.require({widths[step]: 1}, 1)
    for a in range(1, problem.planes + 1):
        slope = work_s / (a * (a + 1))
        terms = {barriers[step + 1]: 1, barriers[step]: -1, widths[step]: slope}
        program.require(terms, problem.latency_s + work_s / a + slope * a)


def _await_a_plane(problem: Problem, relaxation: Relaxation, last: int) -> None:
    """Among more pairings than planes, some plane sends, goes dark and sends again."""
    program, barriers, _ = relaxation
    seen = set()
    for first in range(last, -1, -1):
        seen.add(problem.pairings[first])
        if len(seen) > problem.planes:
            terms = {barriers[last + 1]: 1.0, barriers[first]: -1.0}
            program.require(terms, problem.reconfig_s + 2 * problem.latency_s)
            return


def _limit_window(problem: Problem, relaxation: Relaxation, window: range) -> None:
    """The planes' time in a run of steps holds its bytes, latencies and reconfigurations.

    Each pairing is set up on as many planes as any of its steps uses; only one set-up a plane
    can precede the window.
    """
    program, barriers, widths = relaxation
    by_size = sorted(window, key=problem.work_s.__getitem__)
    largest = {problem.pairings[step]: step for step in by_size}
    terms = {widths[step]: -problem.latency_s for step in window}
    for step in largest.values():
        terms[widths[step]] -= problem.reconfig_s
    terms |= {barriers[window.stop]: problem.planes, barriers[window.start]: -problem.planes}
    work_s = sum(problem.work_s[window.start : window.stop])
    program.require(terms, work_s - problem.planes * problem.reconfig_s)


def _windows(steps: int) -> Iterator[range]:
    """The whole, and every run of steps up to the length that keeps the program small."""
    yield range(steps)
    terms = 0
    for length in range(2, steps):
        terms += length * (steps - length + 1)
        if terms > _TERMS:
            return
        yield from (range(first, first + length) for first in range(steps - length + 1))
