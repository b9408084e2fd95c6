"""Collectives as fluids, which can share links."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from bierlab.arrays import Flags, Floats, Ints
from bierlab.routing.choosing import Choice


@dataclass(frozen=True, eq=False)
class Fluid:
    """A collective that has the fabric to itself: it flows, and then its last bytes land.

    Ranks go by their places in the task, and times count from when those that matter started.
    """

    stages_s: Floats
    """When each stage's flow ends."""
    latency_s: float
    loads: Floats
    """`[stage, group, link]`: the share of each link, or other resource, that senders take."""
    group: Ints
    """By rank. In a small task each is a group of its own."""
    leads: Flags
    """`[rank, other]`: whether it needs the other's start to send all. It needs its own."""
    feeds: Flags
    """The same, to receive all."""
    sent_s: Floats
    arrived_s: Floats
    link_bytes: Ints
    then: "Fluid | None" = None
    """The next phase, to which each rank goes on by itself."""
    sums: bool = False
    """Whether switches add. Ranks then send nothing before they have heard from their `leads`."""
    starved: bool = False
    roll_call_s: float = 0.0
    """How long that takes, where it is not hidden."""
    slots: range | None = None
    """Its share of those for sums, if it has not all."""
    doubt: float = 0.0
    routes: Choice | None = None
    """For the writes of `apart(schedule)`, where routes are chosen by load."""

    @property
    def flow_s(self) -> float:
        return float(self.stages_s[-1])

    @cached_property
    def phases(self) -> list["Fluid"]:
        return [self, *(self.then.phases if self.then else ())]

    @property
    def alone_s(self) -> float:
        return sum(phase.flow_s + phase.latency_s for phase in self.phases)

    @cached_property
    def demand(self) -> Floats:
        """The most of each link that it takes at any time."""
        return np.asarray(self.loads.sum(axis=1).max(axis=0))

    @cached_property
    def needs(self) -> Flags:
        """`[other, 2, rank]`: `leads`, and those or `feeds`."""
        return np.stack([self.leads.T, (self.leads | self.feeds).T], axis=1)

    @cached_property
    def relays(self) -> Flags:
        return np.asarray(self.leads.sum(axis=1) > 1)


def chained(phases: Sequence[Fluid]) -> Fluid:
    first, *later = phases
    return replace(first, then=chained(later)) if later else first
