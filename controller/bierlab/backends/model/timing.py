"""When a schedule ends, under the rules of transport/pacing.py.

A turn is one sender's writes of one stage. It lasts as long as the busiest link that it uses needs
for that whole stage. A flow is the part of a turn that belongs to one step. It leaves at an even
pace, but no byte before the bytes that it depends on have arrived.
"""

from typing import NamedTuple

import numpy as np

from bierlab.backends.model.batches import BATCH_ROWS, Batch
from bierlab.backends.model.trees import Trees
from bierlab.collectives.arrays import Flags, Floats, changes, distinct, rows_by_value
from bierlab.collectives.schedule import Ints, Schedule
from bierlab.transport import chunking
from bierlab.transport.puller import pull_window
from bierlab.wire.frames import CHUNK_BYTES, HEADER_BYTES


class Flows(NamedTuple):
    """By sender, stage and step."""

    sender: Ints
    stage: Ints
    step: Ints
    sent_bytes: Floats
    short_bytes: Floats
    """By how much its last frame is shorter than its first."""
    frame_s: Floats
    """How long its largest frame takes to leave the sender."""
    latency_s: Floats
    """Until a frame has reached its farthest receiver or, for a pull, its sum has come back."""
    least_s: Floats
    """How long its window makes it take."""

    @classmethod
    def room_for(cls, count: int) -> "Flows":
        """Rows that are never written take no memory, whereas joining pieces would double it."""
        return cls._make((*np.empty((3, count), np.int64), *np.empty((5, count))))

    @property
    def turn(self) -> Ints:
        return np.cumsum(changes(self.sender) | changes(self.stage)) - 1


class _Waits(NamedTuple):
    """Each row makes a write wait for part of a flow."""

    waiter: Ints
    flow: Ints
    start: Floats
    """How far through that flow, from 0 to 1, the first byte that the waiter needs leaves."""
    end: Floats
    latency_s: Floats
    whole: Flags
    """Whether it holds up all of the waiter."""


def flows_of(schedule: Schedule, batch: Batch, trees: Trees) -> tuple[Flows, Ints]:
    """A batch's flows, and the flow of each of its rows."""
    columns = [column[batch.rows] for column in (schedule.sender, schedule.stage, schedule.step)]
    order = np.lexsort(columns[::-1])
    starts = np.any([changes(column[order]) for column in columns], axis=0)
    flow_of_row = np.empty_like(order)
    flow_of_row[order] = np.cumsum(starts) - 1

    writes, flow = batch.writes, flow_of_row[batch.origin]
    figures = np.zeros((5, np.count_nonzero(starts)))
    sent_bytes, short_bytes, frame_s, latency_s, least_s = figures
    each_s = _latency_s(writes, writes.write, writes.receiver, trees)
    np.maximum.at(latency_s, flow[writes.write], each_s)
    np.maximum.at(
        frame_s, flow, _frame_bytes(writes.length) * trees.byte_s[trees.up[writes.sender]]
    )
    np.add.at(sent_bytes, flow, (writes.length + batch.chunks * HEADER_BYTES).astype(float))
    short_bytes[flow] = -writes.length % CHUNK_BYTES * (batch.chunks > 1)
    if writes.pull.any():
        farthest_s = np.maximum.reduceat(each_s, writes.first_row[:-1])
        waited_s = np.bincount(flow, writes.pull * batch.chunks * farthest_s, len(least_s))
        least_s[:] = waited_s / pull_window(len(trees.up)) - latency_s
    names = (column[order[starts]] for column in columns)
    return Flows._make((*names, *figures)), flow_of_row


def completion_s(
    schedule: Schedule,
    flows: Flows,
    flow_of_write: Ints,
    turns_s: tuple[Floats, Floats],
    trees: Trees,
) -> float:
    """`turns_s` is how long each turn lasts, and when it may begin."""
    turn_s, earliest_s = turns_s
    turn, waits = flows.turn, _waits(schedule, flow_of_write, trees)
    byte_s = (turn_s / np.maximum(np.bincount(turn, flows.sent_bytes), 1))[turn]
    own_s = np.maximum(flows.sent_bytes * byte_s - flows.frame_s, flows.least_s).clip(0)
    # Senders start up to a full frame's pause apart, which a short last frame does not win back.
    tail_s = flows.short_bytes * byte_s - flows.frame_s
    held = np.bincount(flow_of_write[distinct(waits.waiter[waits.whole])], minlength=len(turn))
    # A flow starts with the first of its writes that is ready: at once, unless all have to wait.
    first_s = np.where(held == np.bincount(flow_of_write), np.inf, 0)
    last_s, opened_s = np.zeros(len(turn)), np.full(len(turn_s), np.inf)
    free_s = np.zeros(len(trees.up))
    steps = int(flows.step.max()) + 1
    rows = rows_by_value(schedule.step[waits.waiter], steps)
    for flow, row in zip(rows_by_value(flows.step), rows, strict=True):
        _release(_Waits._make(column[row] for column in waits), flow_of_write, first_s, last_s)
        own, sender = turn[flow], flows.sender[flow]
        ready_s = np.maximum(np.maximum(free_s[sender], earliest_s[own]), first_s[flow])
        opened_s[own] = np.where(np.isinf(opened_s[own]), ready_s, opened_s[own])
        first_s[flow] = np.maximum(first_s[flow], opened_s[own])
        free_s[sender] = opened_s[own] + turn_s[own]
        paced_s = np.maximum(free_s[sender] + tail_s[flow], first_s[flow] + own_s[flow])
        last_s[flow] = np.maximum(last_s[flow], paced_s)
    return float((last_s + flows.latency_s).max())


def _release(waits: _Waits, flow_of_write: Ints, first_s: Floats, last_s: Floats) -> None:
    """Hold flows back until what they wait for has arrived."""
    arrives_s = first_s[waits.flow] + waits.latency_s
    span_s = last_s[waits.flow] - first_s[waits.flow]
    np.maximum.at(last_s, flow_of_write[waits.waiter], arrives_s + span_s * waits.end)
    waiter = waits.waiter[waits.whole]
    (first,) = np.nonzero(changes(waiter))
    ready_s = np.maximum.reduceat((arrives_s + span_s * waits.start)[waits.whole], first)
    np.minimum.at(first_s, flow_of_write[waiter[first]], ready_s)


def _waits(schedule: Schedule, flow_of_write: Ints, trees: Trees) -> _Waits:
    """Ordered by waiter."""
    landed = chunking.landings(schedule)
    waiter, landing = chunking.dependencies(schedule, landed)
    figures, whole = np.empty((3, len(waiter))), np.empty(len(waiter), bool)
    for at in range(0, len(waiter), BATCH_ROWS):
        rows = slice(at, at + BATCH_ROWS)
        write, landed_at = landed.write[landing[rows]], landed.address[landing[rows]]
        *shares, whole[rows] = _overlap(schedule, waiter[rows], write, landed_at)
        # A pull lands at its sender, and its first receiver stands for the rest.
        far = schedule.receiver[schedule.first_row[write]]
        far = np.where(schedule.pull[write], far, schedule.sender[waiter[rows]])
        figures[:, rows] = *shares, _latency_s(schedule, write, far, trees)
    return _Waits._make((waiter, flow_of_write[landed.write[landing]], *figures, whole))


def _overlap(
    schedule: Schedule, waiter: Ints, write: Ints, landed_at: Ints
) -> tuple[Floats, Floats, Flags]:
    """`start`, `end` and `whole` of `_Waits`."""
    length, wanted, after = schedule.length[write], schedule.length[waiter], schedule.after[waiter]
    explicit = (landed_at <= after) & (after < landed_at + length)
    offset = np.where(explicit, after, schedule.source[waiter]) - landed_at
    start, end = offset.clip(0), np.minimum(offset + np.where(explicit, 1, wanted), length)
    gaps = np.maximum((length - 1) // CHUNK_BYTES, 1)
    return (
        start // CHUNK_BYTES / gaps,
        np.where(end == length, 1, (end - 1) // CHUNK_BYTES / gaps),
        explicit | (end - start == wanted),
    )


def _latency_s(writes: Schedule, write: Ints, receiver: Ints, trees: Trees) -> Floats:
    sender = writes.sender[write]
    latency_s = trees.latency_s(sender, receiver, _frame_bytes(writes.length[write]))
    if (pulled := writes.pull[write]).any():
        latency_s += pulled * trees.latency_s(sender, receiver, np.array(HEADER_BYTES))
    return latency_s


def _frame_bytes(length: Ints) -> Ints:
    return HEADER_BYTES + np.minimum(length, CHUNK_BYTES)
