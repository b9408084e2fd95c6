"""Plays a plan by the model's rules. It shares nothing with the planners, and so checks them."""

import math
from dataclasses import dataclass
from typing import NamedTuple

from bierlab.errors import BadInput
from bierlab.optical.problem import Problem, Shares


class Span(NamedTuple):
    """A stretch of time that a plane spends on a step. Both count from 0."""

    plane: int
    step: int
    start_s: float
    end_s: float


@dataclass(frozen=True)
class Timeline:
    sends: tuple[Span, ...]
    darks: tuple[Span, ...]
    """Each reconfiguration, under the step that it prepares for."""
    barriers_s: tuple[float, ...]
    """When each step ends."""

    @property
    def completion_s(self) -> float:
        return self.barriers_s[-1]


def replay(problem: Problem, shares: Shares) -> Timeline:
    """When each plane sends and switches, if each does so as early as it may."""
    _check(problem, shares)
    sends: list[Span] = []
    darks: list[Span] = []
    barriers_s = [0.0]
    latest: dict[int, Span] = {}
    for index, (step, row) in enumerate(zip(problem.steps, shares, strict=True)):
        used = [plane for plane, size_bytes in enumerate(row) if size_bytes > 0]
        for plane in used:
            start_s = barriers_s[-1]
            before = latest.get(plane)
            if before and problem.steps[before.step].pairing != step.pairing:
                darks.append(Span(plane, index, before.end_s, before.end_s + problem.reconfig_s))
                start_s = max(start_s, darks[-1].end_s)
            end_s = start_s + row[plane] * 8 / problem.plane_rate_bps + problem.latency_s
            latest[plane] = Span(plane, index, start_s, end_s)
            sends.append(latest[plane])
        barriers_s.append(max(latest[plane].end_s for plane in used))
    return Timeline(tuple(sends), tuple(darks), tuple(barriers_s[1:]))


def _check(problem: Problem, shares: Shares) -> None:
    if len(shares) != len(problem.steps):
        raise BadInput(f"the plan has {len(shares)} steps, the collective {len(problem.steps)}")
    for number, (step, row) in enumerate(zip(problem.steps, shares, strict=True), 1):
        if len(row) != problem.planes:
            raise BadInput(f"the plan uses {len(row)} planes, the fabric has {problem.planes}")
        if min(row) < 0:
            raise BadInput(f"step {number} of the plan gives a plane fewer than zero bytes")
        if not math.isclose(sum(row), step.size_bytes, rel_tol=1e-9):
            raise BadInput(
                f"step {number} of the plan moves {sum(row):,.0f} bytes, "
                f"that of the collective {step.size_bytes:,.0f}"
            )
