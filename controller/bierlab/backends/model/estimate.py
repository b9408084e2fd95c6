"""What a schedule would put on each link, and how long it would take.

A small schedule gets the very timetable that the hosts would follow. For a large one, the time
follows from the stages' busiest links and the latency of the longest chain of writes.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from bierlab.arrays import Floats, Ints, largest, rows_by_value
from bierlab.collectives.schedule import Schedule
from bierlab.routing.choosing import Choice
from bierlab.routing.loads import Loads
from bierlab.routing.routing import Routing
from bierlab.slots import Slots
from bierlab.transport import chunking, fair
from bierlab.transport.chunked import byte_times_s
from bierlab.transport.feedback import Feedback
from bierlab.transport.routed import Routed, in_batches
from bierlab.transport.timetable import FRAME_BYTES, Timetable
from bierlab.wire.frames import HEADER_BYTES

_QUICK_CROSSINGS, _MOST_CROSSINGS = 1_000_000, 12_000_000
"""A timetable books a few million a second. The second limit is for times that are in doubt."""
_DOUBT = 0.1
_SLOTS_USABLE = 0.6
"""A sum needs one slot number to be free in all its switches at once, so some always idle."""


class Arrivals(NamedTuple):
    """When the bytes from each of some addresses on have arrived."""

    rank: Ints
    address: Ints
    time_s: Floats


class Estimate(NamedTuple):
    completion_s: float
    links_s: float
    """What the busiest links of the stages need."""
    data_bytes: Ints
    """For each of `topology.arcs`, with headers."""
    feedback_bytes: Ints
    feedback_frames: int
    starved: bool
    """Whether the slots set the time."""
    doubt: float = 0.0
    """By what share the time may be off, where that is over `_DOUBT`."""
    ranks_s: Floats | None = None
    """When each rank's last byte arrives. The formula does not tell."""
    arrivals: Arrivals | None = None
    """Only for flows."""
    sent_s: Floats | None = None
    """When each rank sends its last chunk. Only a timetable tells."""
    routes: Choice | None = None
    """Where they are chosen by load."""

    @property
    def link_bytes(self) -> Ints:
        return self.data_bytes + self.feedback_bytes


def estimate(
    schedule: Schedule,
    routing: Routing,
    slots: Slots,
    progress: Callable[[float], None] = lambda _: None,
    chosen: Routed | None = None,
) -> Estimate:
    """`progress` is told the share of the work that is done. `chosen` are routes to keep to."""
    loads, feedback = Loads(routing, int(schedule.stage.max()) + 1), Feedback(routing)
    latency_s, done = np.zeros(len(schedule)), 0
    for batch in [chosen] if chosen else in_batches(schedule, routing):
        np.maximum.at(latency_s, batch.origin, batch.add_to(loads))
        feedback.add(batch)
        done += len(batch.origin)
        progress(min(1.0, done / len(schedule)))
    data_bytes, feedback_bytes = loads.wire_bytes.sum(axis=0), feedback.wire_bytes
    byte_s = byte_times_s(routing, data_bytes, feedback_bytes)
    stages_s = (loads.wire_bytes * byte_s).max(axis=1)
    links_s, figures = float(stages_s.sum()), (data_bytes, feedback_bytes, feedback.frames)
    chosen = batch if routing.chooses else None
    timetable = Timetable(schedule, routing, slots, chosen=chosen)
    routes = chosen.choice if chosen else None
    if schedule.has_flows:
        booked = loads.crossings <= _MOST_CROSSINGS
        arrivals = _booked(timetable) if booked else _fluid(timetable, byte_s, latency_s)
        ranks_s = largest(arrivals.time_s, arrivals.rank, routing.arcs.hosts)
        end_s = float(ranks_s.max())
        links_s = timetable.links_s if booked else end_s - float(latency_s.max())
        sent_s = _sent_s(timetable) if booked else None
        return Estimate(end_s, links_s, *figures, False, 0.0, ranks_s, arrivals, sent_s, routes)
    if loads.crossings > _QUICK_CROSSINGS:
        least_s, likely_s = _by_formula(schedule, latency_s, stages_s)
        slots_s = float(loads.slot_s[routing.arcs.hosts :].max()) / slots.sums
        least_s, likely_s = max(least_s, slots_s), max(likely_s, slots_s / _SLOTS_USABLE)
        starved = slots_s / _SLOTS_USABLE > links_s
        doubt = max(likely_s / least_s - 1, 0.5 * (slots_s > links_s / 3))
        if doubt <= _DOUBT or loads.crossings > _MOST_CROSSINGS:
            return Estimate(
                likely_s, links_s, *figures, starved, doubt * (doubt > _DOUBT), routes=routes
            )
    doubt = _guessed_s(schedule, routing, data_bytes, feedback_bytes) / (timetable.end_s or 1)
    doubt, ranks_s = doubt * (doubt > _DOUBT), timetable.booked.end_s
    starved, sent_s = timetable.starved, _sent_s(timetable)
    return Estimate(
        timetable.end_s, links_s, *figures, starved, doubt, ranks_s, None, sent_s, routes
    )


def _sent_s(timetable: Timetable) -> Floats:
    start_s = timetable.booked.start_s * (np.diff(timetable.first_frame) > 0)
    return largest(start_s, timetable.chunks.sender, timetable.routing.arcs.hosts)


def _guessed_s(schedule: Schedule, routing: Routing, data: Ints, feedback: Ints) -> float:
    """A timetable leaves out when feedback is sent, and guesses the order of frames that meet."""
    byte_s = routing.arcs.byte_s
    frame_bytes = min(int(schedule.length.max()) + HEADER_BYTES, FRAME_BYTES)
    meetings = np.ptp(schedule.step) / 2 + 2 * schedule.pull.any()  # A request, and its sum.
    return float(
        max((feedback * byte_s).max(), meetings * frame_bytes * byte_s[data > 0].max(initial=0))
    )


def _booked(timetable: Timetable) -> Arrivals:
    landed = timetable.landed
    return Arrivals(landed.rank, landed.address, timetable.booked.arrival_s[landed.row])


def _fluid(timetable: Timetable, byte_s: Floats, latency_s: Floats) -> Arrivals:
    """Without cutting the flows into chunks."""
    routed = timetable.routed
    writes, once = routed.writes, np.ones(len(routed.writes), np.int64)
    ends_s = fair.Sharing(routed, timetable.routing, byte_s).times_s(once, np.ones(len(once)))
    ends_s += latency_s[routed.origin]
    return Arrivals(writes.receiver, writes.address, ends_s[writes.write])


def _by_formula(schedule: Schedule, latency_s: Floats, stages_s: Floats) -> tuple[float, float]:
    """The least time, and the likely one. A stage hides the latency of the one before it."""
    chain_s = latency_s.copy()
    landed = chunking.landings(schedule)
    waiter, landing = chunking.dependencies(schedule, landed)
    for pairs in filter(len, rows_by_value(schedule.step[waiter])):
        own, awaited = waiter[pairs], landed.write[landing[pairs]]
        np.maximum.at(chain_s, own, chain_s[awaited] + latency_s[own])
    chains_s = np.maximum.accumulate(largest(chain_s, schedule.stage, len(stages_s)))
    added_s = np.diff(chains_s, prepend=0)
    last_s = max(float(latency_s.max()), float(added_s[-1]))
    if (schedule.after >= 0).any():  # Each stage waits for the last byte of the one before.
        return (float(stages_s.sum() + chains_s[-1]),) * 2
    likely_s = np.maximum(stages_s, added_s)[:-1].sum() + stages_s[-1] + last_s
    return max(float(stages_s.sum()), float(chains_s[-1] + stages_s[-1])), float(likely_s)
