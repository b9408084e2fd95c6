"""Fits a collective's plan, made for an idle fabric, to one run of it among others."""

from dataclasses import replace

import numpy as np

from bierlab.arrays import Flags, Floats, Ints
from bierlab.jobs.flow import Pace
from bierlab.transport.part import Part, Table
from bierlab.transport.planning import Plan
from bierlab.transport.timetable import Timetable

_BURST = 1 / 16
"""The share of a queue by which a relay may be ahead of its timetable."""


class Paced:
    """Only `planned` has a timetable. Other schemes learn nothing here of other traffic."""

    def __init__(self, made: Plan, ranks: Ints) -> None:
        self._parts = [made.parts[rank] for rank in ranks]
        self._starts_s: list[Floats] = []
        if self._parts[0].scheme.is_planned:
            chunk, first = made.pace.chunk, np.searchsorted(made.pace.sender, [ranks, ranks + 1])
            starts_s, relayed = (
                made.timetable.booked.start_s[chunk],
                _relayed(made.timetable)[chunk],
            )
            rows = [slice(*ends) for ends in first.T.tolist()]
            self._starts_s = [starts_s[own] for own in rows]
            self._parts = [
                _for_late_ranks(part, starts_s[own], relayed[own])
                for part, own in zip(self._parts, rows, strict=True)
            ]

    def parts(self, pace: Pace | None) -> list[Part]:
        """By place in the task."""
        if pace is None:
            return self._parts
        first_slot = pace.fluid.slots.start if pace.fluid.slots else 0
        return [
            replace(
                part,
                chunks=self._stretched(place, pace) if self._starts_s else part.chunks,
                paths=part.paths._replace(first_slot=first_slot),
            )
            for place, part in enumerate(self._parts)
        ]

    def _stretched(self, place: int, pace: Pace) -> Table:
        chunks: Table = self._parts[place].chunks.copy()
        led_s = float(pace.began_s[1, place])
        chunks["earliest_s"] = pace.stretched(chunks["earliest_s"], led_s)
        own_s = self._starts_s[place] + led_s
        chunks["cost_s"] = pace.stretched(own_s + chunks["cost_s"]) - pace.stretched(own_s)
        return chunks


def holds_s(pace: Pace) -> Floats:
    """`[place, 2]`: a rank's timetable begins so long after its start, and not before this time.

    A relay waits for its leads, from whose start the links are kept for it. Stages take turns on
    links, so no rank may be ahead of the plan, or its next stage would meet another's last.
    Sums have a roll call instead.
    """
    fluid = pace.fluid
    began_s, led_s = np.interp(pace.began_s, pace.alone_s, pace.times_s) * (not fluid.sums)
    return np.column_stack([led_s - began_s, led_s * (len(fluid.stages_s) > 1)])


def _relayed(timetable: Timetable) -> Flags:
    """Whether each chunk waits for one that another rank sends in the same stage."""
    stage, sent = timetable.chunks.stage, np.diff(timetable.first_frame) > 0
    relayed = np.zeros(len(stage), bool)
    for waiter, awaited in timetable.steps:
        relayed[waiter[(sent | relayed)[awaited] & (stage[awaited] == stage[waiter])]] = True
    return relayed


def _for_late_ranks(part: Part, starts_s: Floats, relayed: Flags) -> Part:
    """What a rank relays keeps to the timetable too, since much may await its start.

    It takes no pause, though. Ranks that relay for each other would hand delays on without end.
    """
    chunks = part.chunks.copy()
    chunks["earliest_s"] = chunks["earliest_s"].clip(starts_s - _BURST * part.paths.queueing_s)
    (own,) = np.nonzero((chunks["cost_s"] > 0) & ~relayed)
    pauses_s = np.add.reduceat(chunks["cost_s"], own)
    chunks["cost_s"] = 0.0
    chunks["cost_s"][own] = pauses_s
    return replace(part, chunks=chunks)
