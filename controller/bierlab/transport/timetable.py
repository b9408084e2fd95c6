"""Planned pacing: a time for every chunk, from all ranks' traffic, such that no queue can fill."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bierlab.arrays import Floats, Ints, largest, occurrences, rows_by_value
from bierlab.collectives.schedule import Schedule
from bierlab.compiled import for_steps
from bierlab.routing.choosing import Choice
from bierlab.routing.loads import Loads
from bierlab.routing.routing import Routing
from bierlab.routing.walk import new_walk
from bierlab.slots import PLAIN, Slots
from bierlab.transport import booking, chunking, fair
from bierlab.transport.calendar import new_calendar
from bierlab.transport.feedback import Feedback
from bierlab.transport.routed import Routed, routed, target_bytes
from bierlab.wire.bier import DEFAULT_BSL
from bierlab.wire.frames import CHUNK_BYTES, HEADER_BYTES, padded

UTILISATION = 0.985
"""The most of a link that data may take. The rest is for feedback, or more if that needs it."""
FRAME_BYTES = HEADER_BYTES + CHUNK_BYTES
QUEUE_BYTES = 512 << 10
_QUEUE_SHARE = 1 / 3
"""So much of a queue may be planned. Feedback, and frames that stray from it, need the rest."""
_ABSORBED_BYTES = 32 << 10
"""So much feedback can wait in a queue, and needs no room in the plan."""
_GOLDEN_RATIO = (5**0.5 - 1) / 2


def byte_times_s(routing: Routing, data_bytes: Ints, feedback_bytes: Ints) -> Floats:
    """What a byte of data may take on each link, with room left for the feedback there."""
    byte_s = routing.arcs.byte_s
    peak_s = ((data_bytes + feedback_bytes) * byte_s).max()
    share = (feedback_bytes - _ABSORBED_BYTES) * byte_s / peak_s if peak_s else 0 * byte_s
    return np.asarray(byte_s / np.clip(1 - share, 0.5, UTILISATION))


@dataclass(frozen=True)
class Timetable:
    """Raises BadInput, once it is used, if a write has no path."""

    schedule: Schedule
    routing: Routing
    slots: Slots = PLAIN
    queue_bytes: int = QUEUE_BYTES
    chosen: Routed | None = None
    """The routes, if they have been chosen already."""

    @cached_property
    def routed(self) -> Routed:
        return self.chosen or routed(self.schedule, self.routing)

    @cached_property
    def _cut(self) -> tuple[Schedule, Ints, Ints]:
        return chunking.chunks(self.routed.writes)

    @property
    def chunks(self) -> Schedule:
        return self._cut[0]

    @cached_property
    def route(self) -> Ints:
        return self.routed.choice.of(*self._cut[1:])

    @cached_property
    def landed(self) -> chunking.Landings:
        return chunking.landings(self.chunks)

    @cached_property
    def needs(self) -> tuple[Ints, Ints]:
        """Pairs of a chunk and a landing that it waits for, by chunk."""
        return chunking.dependencies(self.chunks, self.landed)

    @cached_property
    def _loaded(self) -> tuple[Loads, Floats]:
        """With the latency of each chunk."""
        loads, each = (
            Loads(self.routing, int(self.schedule.stage.max()) + 1),
            np.arange(len(self.route)),
        )
        choice = Choice(self.route, each, np.ones_like(each), np.zeros_like(each))
        return loads, Routed(self.chunks, self._cut[1], choice).add_to(loads)

    @property
    def loads(self) -> Loads:
        return self._loaded[0]

    @property
    def latency_s(self) -> float:
        """The longest that a frame takes to arrive, or a pull to be answered, with empty queues."""
        return float(self._loaded[1].max())

    @cached_property
    def feedback(self) -> Feedback:
        feedback = Feedback(self.routing)
        feedback.add(self.routed)
        return feedback

    @cached_property
    def booked(self) -> booking.Booked:
        return self._book(self.slots.sums)

    @property
    def end_s(self) -> float:
        return float(self.booked.end_s.max())

    @property
    def first_frame(self) -> Ints:
        return self._chunks.first_frame

    @cached_property
    def starved(self) -> bool:
        """Whether it would end noticeably sooner with more slots."""
        return bool(self.booked.held_up.any() and self._book(0).end_s.max() * 1.03 < self.end_s)

    def _book(self, slots: int) -> booking.Booked:
        arcs, chunks, count = self.routing.arcs, self._chunks, len(self.chunks)
        byte_s = self._byte_s
        crossings, wire_bytes = self.loads.crossings, int(self.loads.wire_bytes.sum())
        # Short periods time a small job well, and long ones book a large job quickly.
        frames = np.clip(self.loads.wire_bytes.sum(axis=0).max() / FRAME_BYTES / 100, 0.25, 4)
        period_bytes = float(
            frames * max(chunks.frame_bytes.max(initial=1), chunks.reply_bytes.max())
        )
        rules = booking.Rules(
            queue_bytes=_QUEUE_SHARE * self.queue_bytes,
            slots=slots * bool(chunks.reply_bytes.any()),
            unasked_bytes=DEFAULT_BSL // 8,
        )
        out = booking.Booked(
            np.zeros(count),
            np.zeros(count, np.int64),
            np.zeros(count, bool),
            np.zeros(count, bool),
            np.zeros(len(chunks.receiver)),
            np.zeros(arcs.hosts),
            np.zeros(count, bool),
        )
        calendar = new_calendar(
            byte_s, period_bytes, crossings, wire_bytes + crossings * rules.unasked_bytes
        )
        book = for_steps(booking.book, 10 * self.loads.crossings)
        book(arcs, self.routing.tables, new_walk(arcs), calendar, chunks, self._due[1], rules, out)
        return out

    @cached_property
    def _chunks(self) -> booking.Chunks:
        chunks, (waiter, landing) = self.chunks, self.needs
        starts = chunking.frame_starts(chunks)
        rows, targets = np.append(np.flatnonzero(starts), len(starts)), target_bytes(chunks, starts)
        sent = (self.routed.chunks[self._cut[1]] > 0)[chunks.write[starts]]
        write, each = chunks.write[starts][sent], np.arange(len(chunks) + 1)
        first_need = np.searchsorted(waiter, each)
        apart = chunks.receiver // DEFAULT_BSL != chunks.sender[chunks.write] // DEFAULT_BSL
        simple = (np.bincount(chunks.write, apart) == 0) & (np.diff(first_need) == 0)
        first_frame = np.searchsorted(write, each)
        simple &= (np.diff(first_frame) == 1) & self.routing.tables.retraced[self.route]
        return booking.Chunks(
            sender=chunks.sender,
            route=self.route,
            due_s=self._due[0],
            reply_bytes=(HEADER_BYTES + padded(chunks.length)) * chunks.pull,
            lead_s=self._loaded[1] / 2 * (chunks.pull & simple & self.slots.unasked),
            first_frame=first_frame,
            first_need=first_need,
            need=self.landed.row[landing],
            landing=chunks.first_row[:-1],
            frame_bytes=HEADER_BYTES + targets[sent] + (chunks.length * ~chunks.pull)[write],
            shed_bytes=targets[sent],
            first_row=rows[:-1][sent],
            end_row=rows[1:][sent],
            receiver=chunks.receiver,
        )

    @cached_property
    def _byte_s(self) -> Floats:
        return byte_times_s(
            self.routing, self.loads.wire_bytes.sum(axis=0), self.feedback.wire_bytes
        )

    @cached_property
    def stages_s(self) -> Floats:
        """What the busiest link of each stage needs."""
        return np.asarray((self.loads.wire_bytes * self._byte_s).max(axis=1))

    @property
    def links_s(self) -> float:
        """What the links alone need: stage after stage, or from each flow's start."""
        waits_s = float(self._due[0].max()) if self.schedule.has_flows else 0.0
        return max(float(self.stages_s.sum()), waits_s)

    @cached_property
    def _due(self) -> tuple[Floats, Ints]:
        """When each chunk should leave, and the order to book them in."""
        return self._by_fair_shares() if self.schedule.has_flows else self._by_stages()

    def _phase(self) -> Floats:
        """For each write, a share of a chunk by which it lags, so that writes take turns."""
        writes = self.routed.writes
        kind = (writes.step * 2 + writes.pull) * 2 + (self.routed.chunks > 0)
        flow = np.unique(kind * self.routing.arcs.hosts + writes.sender, return_inverse=True)[1]
        lag = occurrences(flow) + writes.sender * _GOLDEN_RATIO % 1
        return np.asarray(lag / np.bincount(flow)[flow])

    def _by_fair_shares(self) -> tuple[Floats, Ints]:
        chunks, origin, _ = self._cut
        each = np.bincount(origin)
        sharing = fair.Sharing(self.routed, self.routing, self._byte_s)
        # A frame early, so that a flow that is alone does not wait for its first.
        due_s = sharing.times_s(each, self._phase()) - (sharing.alone_s / each)[origin]
        due_s = np.maximum(due_s, chunks.start_s.clip(0))
        for waiter, awaited in self._steps:
            np.maximum.at(due_s, waiter, due_s[awaited])
        return due_s, np.lexsort((chunks.step, due_s))

    def _by_stages(self) -> tuple[Floats, Ints]:
        """All writes of a stage advance evenly.

        Chunks with a long way ahead go a little sooner. A relay follows what it passes on.
        """
        chunks, origin, place = self._cut
        count = self.routed.chunks[origin]
        progress = (place + self._phase()[origin]) / count.clip(1) * (1 - self._haste())
        key = np.where(count, chunks.stage + progress, -1.0)
        for waiter, awaited in self._steps:
            own, which = np.unique(waiter, return_inverse=True)
            latest = largest(key[awaited] + 1, which, len(own)) - 1
            relayed = (latest >= chunks.stage[own]) | (count[own] == 0)
            key[own] = np.where(relayed, latest + 1e-9, key[own])
        marks_s = np.concatenate([[0], np.cumsum(self.stages_s)])
        due_s = np.interp(key, np.arange(len(marks_s)), marks_s)
        # A frame early, so that the busiest link does not wait for its first.
        busiest = (self.loads.wire_bytes * self._byte_s).argmax(axis=1)[chunks.stage]
        return (due_s - (HEADER_BYTES + chunks.length) * self._byte_s[busiest]).clip(0), np.lexsort(
            (chunks.step, key)
        )

    @cached_property
    def _steps(self) -> list[tuple[Ints, Ints]]:
        """Step by step: chunks that wait, and the chunks that they wait for."""
        waiter, awaited = self.needs[0], self.landed.write[self.needs[1]]
        by_step = rows_by_value(self.chunks.step[waiter])
        return [(waiter[pairs], awaited[pairs]) for pairs in by_step if len(pairs)]

    def _haste(self) -> Floats:
        """The share of its stage by which a chunk's way, with its relays', is longer than most."""
        stage, latency_s = (
            self.chunks.stage,
            self._loaded[1] / (1 + self.chunks.pull * self.slots.unasked),
        )
        ahead_s, first = latency_s.copy(), latency_s > 0
        for waiter, awaited in reversed(self._steps):
            same = stage[waiter] == stage[awaited]
            np.maximum.at(ahead_s, awaited[same], latency_s[awaited[same]] + ahead_s[waiter[same]])
            first[waiter[same & (latency_s[awaited] > 0)]] = False
        usual_s = np.bincount(stage, ahead_s * first) / np.bincount(stage, first).clip(1)
        return np.asarray(
            np.clip((ahead_s - usual_s[stage]) / self.stages_s[stage].clip(1e-12), 0, 0.5)
        )
