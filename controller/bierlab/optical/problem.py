"""A collective on optical planes, as SWOT (arXiv 2510.19322) models it.

Every node has one port on each plane. Steps run in order with a barrier between them, and a step
can use only planes that are wired in its pairing. A plane's first pairing is free; each later one
leaves it dark for the reconfiguration delay.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

from bierlab.errors import BadInput

MAX_PLANES = 64
MAX_SENDS = 4096
"""Steps times planes."""

Shares = tuple[tuple[float, ...], ...]
"""The bytes that a node sends, by step and then by plane."""


class Step(NamedTuple):
    size_bytes: float
    """What each node sends."""
    pairing: int | str
    """Steps with the same label need the same circuits."""


@dataclass(frozen=True)
class Problem:
    planes: int
    plane_rate_bps: float
    reconfig_s: float
    latency_s: float
    """What each send on a plane takes beyond its bytes."""
    steps: tuple[Step, ...]

    def __post_init__(self) -> None:
        if not 1 <= self.planes <= MAX_PLANES:
            raise BadInput(f"the planner takes 1 to {MAX_PLANES} planes, not {self.planes}")
        most = MAX_SENDS // self.planes
        if not 1 <= len(self.steps) <= most:
            raise BadInput(
                f"on {self.planes} planes the planner takes 1 to {most} steps, "
                f"not {len(self.steps)}"
            )
        if not 0 < self.plane_rate_bps < math.inf:
            raise BadInput("a plane's rate must be above zero")
        if not (0 <= self.reconfig_s < math.inf and 0 <= self.latency_s < math.inf):
            raise BadInput("the reconfiguration delay and the latency must be zero or more")
        for number, step in enumerate(self.steps, 1):
            if not 0 < step.size_bytes < math.inf:
                raise BadInput(f"step {number} must move more than zero bytes")

    @cached_property
    def pairings(self) -> tuple[int, ...]:
        """Each step's pairing, numbered from 0 in order of first use."""
        numbers: dict[int | str, int] = {}
        return tuple(numbers.setdefault(step.pairing, len(numbers)) for step in self.steps)

    @cached_property
    def work_s(self) -> tuple[float, ...]:
        """How long each step's bytes would occupy a single plane."""
        return tuple(step.size_bytes * 8 / self.plane_rate_bps for step in self.steps)

    @property
    def ideal_s(self) -> float:
        """The time if circuits changed instantly."""
        return sum(self.work_s) / self.planes + self.latency_s * len(self.steps)

    def reversed(self) -> "Problem":
        """The steps in the opposite order. A plan for it, run backwards, takes the same time."""
        return replace(self, steps=self.steps[::-1])

    def rescaled(self, unit_s: float) -> "Problem":
        """The same problem with time counted in `unit_s`."""
        return Problem(
            self.planes,
            self.plane_rate_bps * unit_s,
            self.reconfig_s / unit_s,
            self.latency_s / unit_s,
            self.steps,
        )
