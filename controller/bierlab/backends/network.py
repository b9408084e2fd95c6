"""What every packet back end offers: a running network whose hosts run agents."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from bierlab.backends.events import Event
from bierlab.backends.script import Samples
from bierlab.routing.trees import RunTables
from bierlab.slots import Slots
from bierlab.topology.graph import Topology
from bierlab.transport.agent import MakeAgent
from bierlab.transport.rate.scheme import Scheme
from bierlab.transport.report import Report

Memory = NDArray[np.uint8]
Progress = Callable[[int], None]
"""Told, now and then, how many chunks all hosts have received."""
_NOTICEABLE, _CPU_MARGIN = 1.03, 1.15
_TRACE_OF_TRAFFIC = 0.01
_SATURATED = 0.8


class NeedsBuffers(Exception):
    """A run whose payloads have no bytes cannot be judged, as when the P4 program reads one."""


class Hop(NamedTuple):
    """A frame as it crossed a link."""

    src: str
    dst: str
    frame: bytes


@dataclass(frozen=True)
class Execution:
    """What was measured while the agents ran.

    The fields from `cpu_busy_s` to `lossy` are evidence of what slowed a run in real time. The
    methods weigh it against `links_s`, the time that the links alone need for the agents' frames.
    """

    reports: list[Report]
    link_bytes: list[int]
    """For each of `topology.arcs`."""
    queue_drops: int
    cpu_busy_s: float = 0.0
    """The longest that one thread of a host or switch ran, or waited for a core."""
    cpu_wait_s: float = 0.0
    """How long those threads were ready to run and had no core, added up."""
    other_traffic_bytes: int = 0
    """What the hosts sent meanwhile that was not the agents'."""
    busiest_link_s: float = 0.0
    """How long the busiest link was sending, anyone's frames."""
    events: Sequence[Event] = ()
    """Cuts, losses and restarts, timed from the start."""
    lossy: bool = False
    """Whether a link lost frames by a draw that no seed repeats."""
    burst_s: float = 0.0
    """How much of its time the busiest link may have skipped, by passing a burst at once."""
    counts: dict[str, list[int]] = field(default_factory=dict)
    """Marks, pauses and trims, for each of `topology.arcs`, where they can be counted."""
    details: dict[str, Any] = field(default_factory=dict)
    """Further figures for the result file."""
    scripted: Sequence[Event] = ()
    """The script's steps, as they were taken."""
    samples: Samples | None = None
    background_s: float = 0.0
    """When the last background flow ended. The evidence above covers that time too."""

    @property
    def completion_s(self) -> float:
        return max(report.finished_s for report in self.reports)

    def shared(self, links_s: float) -> bool:
        """Whether other traffic took enough of a link to make the run longer."""
        longer = min(self.busiest_link_s, self.completion_s) > _NOTICEABLE * links_s
        return longer and self.other_traffic_bytes > _TRACE_OF_TRAFFIC * max(self.link_bytes)

    def cpu_limited(self, links_s: float) -> bool:
        """Whether the links had time to spare, and a shortage of CPU accounts for it."""
        needed_s = max(links_s, self.busiest_link_s)
        if self.background_s:  # How long flows that meet should take, no plan says.
            return self.cpu_busy_s > _SATURATED * max(self.completion_s, self.background_s)
        if self.completion_s <= _CPU_MARGIN * needed_s:
            return False
        # Most waits for a core cost a run nothing, so they convict only if nothing else can.
        if self.events or self.lossy or self.shared(links_s):
            return self.cpu_busy_s > _SATURATED * self.completion_s
        return self.cpu_busy_s + self.cpu_wait_s > (self.completion_s - needed_s) / 2

    def noise_s(self, links_s: float, repeated: bool = False) -> float:
        """How much of the time may be chance. If `repeated`, the caller sees the luck of losses."""
        excess_s = max(0.0, self.completion_s - links_s)
        struck = any(event.at_s is not None for event in self.events)
        if struck or self.shared(links_s) or (self.lossy and not repeated):
            return excess_s
        return min(excess_s, self.cpu_busy_s + self.cpu_wait_s)


class Network(Protocol):
    @property
    def backend(self) -> str: ...

    @property
    def topology(self) -> Topology: ...

    @property
    def queue_bytes(self) -> int:
        """What each direction of a link can hold back."""

    @property
    def scheme(self) -> Scheme:
        """The congestion control that its queues are set for."""

    @property
    def slots(self) -> Slots: ...

    @property
    def traces_payloads(self) -> bool:
        """Whether it can run with empty buffers, and tell where each payload was read."""

    def install(self, tables: RunTables) -> None:
        """Have the switches hold these too. It costs nothing if they do already."""

    def execute(
        self, agents: Sequence[MakeAgent], memories: Sequence[Memory], progress: Progress
    ) -> Execution:
        """Start an agent on each host at one instant, and run until all are done."""
