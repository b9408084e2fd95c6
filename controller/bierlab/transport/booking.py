"""Books each chunk, in order, at the first time at which all its links have room for it.

A frame may wait only a few frames' time at any link, so no queue can grow beyond that. A sum also
books a slot in each switch where its tree forks.
"""

from typing import NamedTuple

import numpy as np

from bierlab.arrays import Flags, Floats, Ints
from bierlab.routing.arcs import Arcs
from bierlab.routing.walk import Tables, Walk, follow
from bierlab.transport.calendar import Calendar, queued

_ARRIVED, _ANSWERED = 0, 1
_MARGIN_BYTES = 32 << 10


class Chunks(NamedTuple):
    sender: Ints
    route: Ints
    due_s: Floats
    """When it would leave if all writes advanced evenly."""
    reply_bytes: Ints
    """The length of its sum, if it is a pull."""
    lead_s: Floats
    """How long its request takes, if a sum that is due sooner can be sent unasked; else 0."""
    first_frame: Ints
    """Chunk i has the frames from `first_frame[i]` to `first_frame[i + 1]`. A copy has none."""
    first_need: Ints
    need: Ints
    """Likewise, the rows of `receiver` whose arrival it waits for."""
    landing: Ints
    """Its first row."""
    # One for each frame:
    frame_bytes: Ints
    shed_bytes: Ints
    first_row: Ints
    end_row: Ints
    receiver: Ints


class Rules(NamedTuple):
    queue_bytes: float
    """The most that may wait at a link."""
    slots: int
    """In each switch. 0 books none, as if there were no end to them."""
    unasked_bytes: int
    """What a sum adds to its length if it was not asked for."""


class Booked(NamedTuple):
    start_s: Floats
    slot: Ints
    unasked: Flags
    held_up: Flags
    """Whether it waited for a slot."""
    arrival_s: Floats
    """By row of `receiver`. For a pull, when the sum reaches its owner."""
    end_s: Floats
    """By rank, when its last byte arrives."""
    on_arrival: Flags
    """Whether it goes as soon as what it waits for has arrived."""


class _Desk(NamedTuple):
    calendar: Calendar
    way: Walk
    times_s: Floats
    """`[2, node]`: when the frame at hand arrives there, and when the last reply to it does."""
    branches: Ints
    holder: Ints
    """The nodes where the chunk at hand needs a slot; the next three have a row for each."""
    frame: Ints
    held_s: Floats
    """`[holder, 2]`: from and until."""
    holders: Ints
    free_s: Floats
    """`[node, slot]`. An owner also holds its own, since a second request would oust the first."""


def book(
    arcs: Arcs,
    tables: Tables,
    way: Walk,
    calendar: Calendar,
    chunks: Chunks,
    order: Ints,
    rules: Rules,
    out: Booked,
) -> None:
    """`order` must have each chunk after those that it waits for."""
    room = arcs.nodes + 2 * arcs.hosts
    desk = _Desk(
        calendar,
        way,
        np.zeros((2, arcs.nodes)),
        np.zeros(arcs.nodes, np.int64),
        np.zeros(2 * room, np.int64),
        np.zeros(2 * room, np.int64),
        np.zeros((2 * room, 2)),
        np.zeros(1, np.int64),
        np.zeros((arcs.nodes, rules.slots)),
    )
    turn = np.zeros(arcs.hosts + 1, np.int64)
    for chunk in order:
        start_s = 0.0
        for row in chunks.need[chunks.first_need[chunk] : chunks.first_need[chunk + 1]]:
            start_s = max(start_s, out.arrival_s[row])
        if chunks.first_frame[chunk] == chunks.first_frame[chunk + 1]:
            out.start_s[chunk] = out.arrival_s[chunks.landing[chunk]] = start_s
            continue
        due_s, lead_s = chunks.due_s[chunk], chunks.lead_s[chunk]
        out.unasked[chunk] = due_s < lead_s
        if out.unasked[chunk]:
            _place(arcs, tables, chunks, rules, desk, out, turn, chunk, due_s)
        if not out.unasked[chunk]:
            _place(
                arcs, tables, chunks, rules, desk, out, turn, chunk, max(start_s, due_s - lead_s)
            )
        out.on_arrival[chunk] = out.start_s[chunk] == start_s


def _place(
    arcs: Arcs,
    tables: Tables,
    chunks: Chunks,
    rules: Rules,
    desk: _Desk,
    out: Booked,
    turn: Ints,
    chunk: int,
    start_s: float,
) -> None:
    """Book a chunk from `start_s` on. A sum sent unasked is given up if asking would be as soon."""
    first, frames = (
        chunks.first_frame[chunk],
        chunks.first_frame[chunk + 1] - chunks.first_frame[chunk],
    )
    sender, crossed, real = chunks.sender[chunk], 0, False
    while True:
        late_s, desk.holders[0] = 0.0, 0
        for frame in range(first, first + frames):
            if frames > 1 or not crossed:
                receivers = chunks.receiver[chunks.first_row[frame] : chunks.end_row[frame]]
                crossed = follow(arcs, tables, desk.way, chunks.route[chunk], sender, receivers)
            late_s = _cross(
                arcs, tables, chunks, rules, desk, out, chunk, frame, crossed, start_s, real
            )
            if late_s:
                break
        if not late_s and desk.holders[0]:
            if real:
                _hold(desk, out.slot[chunk], rules.slots)
            else:
                out.slot[chunk], late_s = _find_slot(
                    desk, turn, sender, rules.slots, out.unasked[chunk]
                )
                out.held_up[chunk] |= late_s > 0 and not out.unasked[chunk]
        if real:
            return
        start_s, real = start_s + late_s, not late_s
        if out.unasked[chunk] and start_s > 2 * chunks.lead_s[chunk]:
            out.unasked[chunk] = False
            return


def _cross(
    arcs: Arcs,
    tables: Tables,
    chunks: Chunks,
    rules: Rules,
    desk: _Desk,
    out: Booked,
    chunk: int,
    frame: int,
    crossed: int,
    start_s: float,
    real: bool,
) -> float:
    """Take a frame down its tree, and its sum back up. Returns how much later it must start."""
    times_s, sender, unasked = desk.times_s, chunks.sender[chunk], out.unasked[chunk]
    reply_bytes = chunks.reply_bytes[chunk] + rules.unasked_bytes * unasked
    times_s[_ARRIVED, sender] = times_s[_ANSWERED, sender] = start_s
    for place in range(crossed * (2 if reply_bytes else 1)):
        outward = place < crossed
        arc = (
            desk.way.arcs[place]
            if outward
            else arcs.reverse[desk.way.arcs[2 * crossed - 1 - place]]
        )
        near, far = arcs.tail[arc], arcs.head[arc]
        if outward:
            size = chunks.frame_bytes[frame] - chunks.shed_bytes[frame] * (far < arcs.hosts)
            desk.branches[near], desk.branches[far] = desk.branches[near] + 1, 0
            if unasked:
                times_s[_ARRIVED, far] = times_s[_ANSWERED, far] = start_s
                continue
        else:
            size = reply_bytes
        at_s = times_s[_ARRIVED if outward else _ANSWERED, near]
        gone_s, idle_s, longest = queued(desk.calendar, arc, at_s, size, real)
        if outward and reply_bytes:  # Bunching requests by a guess would bunch their sums too.
            gone_s = at_s + size * arcs.byte_s[arc]
        elif longest > rules.queue_bytes and not real:
            return float((longest - rules.queue_bytes * 0.75) * arcs.byte_s[arc])
        if real and far < arcs.hosts and outward != (reply_bytes > 0):
            out.end_s[far] = max(out.end_s[far], idle_s + arcs.delay_s[arc])
        if outward:
            times_s[_ARRIVED, far] = times_s[_ANSWERED, far] = gone_s + arcs.delay_s[arc]
        else:
            times_s[_ANSWERED, far] = max(times_s[_ANSWERED, far], gone_s + arcs.delay_s[arc])
            forks = desk.branches[near] > 1 or not tables.retraced[chunks.route[chunk]]
            if rules.slots and forks and near >= arcs.hosts:
                _note_holder(
                    desk, near, frame - chunks.first_frame[chunk], _MARGIN_BYTES * arcs.byte_s[arc]
                )
    if reply_bytes and desk.holders[0]:
        trip_s = times_s[_ANSWERED, sender] - start_s  # An owner whose slot is taken stalls.
        _note_holder(desk, sender, frame - chunks.first_frame[chunk], trip_s)
    if real:
        out.start_s[chunk] = start_s
        for row in range(chunks.first_row[frame], chunks.end_row[frame]):
            out.arrival_s[row] = max(out.arrival_s[row], times_s[_ARRIVED, chunks.receiver[row]])
        if reply_bytes:
            row = chunks.landing[chunk]
            out.arrival_s[row] = max(out.arrival_s[row], times_s[_ANSWERED, sender])
    return 0.0


def _note_holder(desk: _Desk, node: int, frame: int, margin_s: float) -> None:
    """The margin allows for queues that serve frames in another order than they were booked."""
    row = desk.holders[0]
    desk.holder[row], desk.frame[row] = node, frame
    desk.held_s[row, 0] = desk.times_s[_ARRIVED, node]
    desk.held_s[row, 1] = desk.times_s[_ANSWERED, node] + margin_s
    desk.holders[0] += 1


def _find_slot(desk: _Desk, turn: Ints, owner: int, slots: int, unused: bool) -> tuple[int, float]:
    """The slot that has been free longest at all holders or, if none is, how much too late it is.

    The search ends at one that has been free for half of the sum's own trip. An owner tries its
    own share first: those stay apart from other owners' however far hosts drift from the plan.
    """
    owners, trip = len(turn) - 1, desk.held_s[desk.holders[0] - 1]
    share, best, best_s, ample_s = slots // owners, 0, np.inf, (trip[0] - trip[1]) / 4
    for tried in range(share + slots):
        if tried < share:
            slot = owner * share + (turn[owner] + tried) % share
        else:
            slot = (turn[owners] + tried - share) % slots
        late_s = ample_s
        for row in range(desk.holders[0]):
            free_s = desk.free_s[desk.holder[row], (slot + desk.frame[row]) % slots]
            if free_s:
                late_s = max(late_s, np.inf if unused else free_s - desk.held_s[row, 0])
            if late_s >= best_s:
                break
        if late_s == ample_s:
            turn[owner if tried < share else owners] += tried + 1 - share * (tried >= share)
            return slot, 0.0
        if late_s < best_s:
            best, best_s = slot, late_s
    return best, best_s * (best_s > 1e-12)


def _hold(desk: _Desk, slot: int, slots: int) -> None:
    for row in range(desk.holders[0]):
        desk.free_s[desk.holder[row], (slot + desk.frame[row]) % slots] = desk.held_s[row, 1]
