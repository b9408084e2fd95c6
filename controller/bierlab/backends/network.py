"""What every packet back end offers: a running network whose hosts run agents."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from bierlab.topology.graph import Topology
from bierlab.transport.agent import MakeAgent, Report

Memory = NDArray[np.uint8]
Progress = Callable[[int], None]
"""Told, now and then, how many chunks all hosts have received."""


class Hop(NamedTuple):
    """A frame as it crossed a link."""

    src: str
    dst: str
    frame: bytes


@dataclass(frozen=True)
class Execution:
    """What was measured while the agents ran."""

    reports: list[Report]
    link_bytes: list[int]
    """For each of `topology.arcs`."""
    queue_drops: int
    cpu_busy: float | None = None
    """The share of its time that the busiest process, or the machine, worked; None in `sim`."""
    burst_s: float = 0.0
    """How much of its time the busiest link may have skipped, by passing a burst at once."""
    details: dict[str, Any] = field(default_factory=dict)
    """Further figures for the result file."""

    @property
    def completion_s(self) -> float:
        return max(report.finished_s for report in self.reports)


class Network(Protocol):
    @property
    def backend(self) -> str: ...

    @property
    def topology(self) -> Topology: ...

    @property
    def queue_bytes(self) -> int:
        """What each direction of a link can hold back."""

    def execute(
        self, agents: Sequence[MakeAgent], memories: Sequence[Memory], progress: Progress
    ) -> Execution:
        """Start an agent on each host at one instant, and run until all are done."""
