"""One host's part in a circuit plan: an Endpoint for each slot, started by the conductor."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bierlab.errors import RunFailed
from bierlab.transport.agent import Frame, Report
from bierlab.transport.endpoint import Endpoint
from bierlab.transport.part import Part
from bierlab.transport.stepped.signals import CONDUCTOR, Protocol, identify


class Turn(NamedTuple):
    """A host's part in one slot."""

    step: int
    op: int
    part: Part


class _Running(NamedTuple):
    endpoint: Endpoint
    since_s: float
    due: int


class SteppedAgent:
    def __init__(
        self, planes: Sequence[Sequence[Turn]], protocol: Protocol, memory: memoryview
    ) -> None:
        self._planes, self._protocol, self._memory = planes, protocol, memory
        self._part = next(turns[0].part for turns in planes if turns)
        self._places: dict[int | None, tuple[int, int]] = {
            turn.op: (plane, index)
            for plane, turns in enumerate(planes)
            for index, turn in enumerate(turns)
        }
        self._running: dict[int, _Running] = {}
        self._ended = Report()
        self._started, self._finished = [0] * len(planes), [0] * len(planes)
        self._received = [(0, 0.0)] * len(planes)
        self._heard_s = self._spoke_s = self._changed_s = 0.0
        self._news = False
        self._warm_up()
        for plane, turns in enumerate(planes):
            if turns and turns[0].step == 0:
                self._start(plane, 0, 0.0)

    @property
    def done(self) -> bool:
        return self._finished == [len(turns) for turns in self._planes]

    @property
    def report(self) -> Report:
        total = self._ended
        for running in self._running.values():
            total = _sum(total, running)
        return total

    @property
    def wake_s(self) -> float:
        wakes_s = [running.since_s + running.endpoint.wake_s for running in self._running.values()]
        return 0.0 if self._news else min([self._ask_s, *wakes_s])

    def receive(self, frame: bytes | memoryview, now_s: float) -> None:
        if place := self._places.get(identify(frame)[2]):
            plane, index = place
            self._start(plane, index, now_s)  # The sender has heard that the slot may start.
            if index == self._started[plane] - 1 and (running := self._running.get(plane)):
                running.endpoint.receive(frame, now_s - running.since_s)
                self._note_receipt(plane, now_s)
        elif verdict := self._protocol.verdict.read(frame):
            self._heard_s = now_s
            for plane, (finished, cleared) in enumerate(verdict.rows):
                self._finish(plane, finished, now_s)
                self._start(plane, cleared - 1, now_s)

    def poll(self, now_s: float) -> list[Frame]:
        out = []
        if self._news or self._ask_s <= now_s:
            out.append(self._status(now_s))
        for endpoint, since_s, _ in self._running.values():
            if since_s + endpoint.wake_s <= now_s:
                # The subtraction may round to just below the endpoint's own time.
                out += endpoint.poll(max(now_s - since_s, endpoint.wake_s))
        return out

    @property
    def _ask_s(self) -> float:
        """When to ask the conductor again: soon while a verdict is due, and ever less often."""
        protocol = self._protocol
        if self.done:
            return float("inf")
        if any(self._received[plane][0] > self._finished[plane] for plane in self._running):
            due_s = self._changed_s
        elif not self._running:
            due_s = self._changed_s + protocol.reconfig_s
        else:
            return self._spoke_s + protocol.heartbeat_s
        overdue_s = max(self._spoke_s - due_s, 0)
        retry_s = due_s + overdue_s * 1.25 + 2 * protocol.round_trip_s
        return min(retry_s, self._spoke_s + protocol.heartbeat_s)

    def _status(self, now_s: float) -> Frame:
        if now_s - self._heard_s > self._protocol.patience_s:
            name = self._part.name
            raise RunFailed(
                f"{name(self._part.origin.bfr_id)} has not heard the barrier at "
                f"{name(CONDUCTOR)} for {self._protocol.patience_s:g} s: dead or cut off"
            )
        ask, self._news, self._spoke_s = not self._news, False, now_s
        return self._protocol.status.frame(self._part.origin, (CONDUCTOR,), self._received, ask)

    def _start(self, plane: int, index: int, now_s: float) -> None:
        if self._started[plane] == index < len(self._planes[plane]):
            self._finish(plane, index, now_s)
            self._started[plane] += 1
            _, op, part = self._planes[plane][index]
            endpoint = Endpoint(part, op, self._memory)
            self._running[plane] = _Running(endpoint, now_s, sum(part.due.values()))
            self._note_receipt(plane, now_s)

    def _finish(self, plane: int, count: int, now_s: float) -> None:
        """Every host has all of these slots, so their senders need no more ACKs."""
        if self._finished[plane] < count == self._started[plane]:
            self._finished[plane], self._changed_s = count, now_s
            self._ended = _sum(self._ended, self._running.pop(plane))

    def _note_receipt(self, plane: int, now_s: float) -> None:
        endpoint, _, due = self._running[plane]
        if (
            endpoint.report.received_chunks == due
            and self._received[plane][0] < self._started[plane]
        ):
            self._received[plane] = self._started[plane], now_s
            self._news, self._changed_s = True, now_s

    def _warm_up(self) -> None:
        """Have Scapy build every template before the clock starts."""
        self._protocol.status.frame(self._part.origin, (CONDUCTOR,), self._received)
        scratch = np.zeros(len(self._memory), np.uint8).data
        for turns in self._planes:
            for _, op, part in turns:
                Endpoint(part, op, scratch)


def _sum(total: Report, running: _Running) -> Report:
    more = running.endpoint.report
    reasons = total.ignored | more.ignored
    return Report(
        finished_s=max(total.finished_s, more.finished_s and running.since_s + more.finished_s),
        received_chunks=total.received_chunks + more.received_chunks,
        retransmitted_bytes=total.retransmitted_bytes + more.retransmitted_bytes,
        feedback_frames=total.feedback_frames + more.feedback_frames,
        ignored={r: total.ignored.get(r, 0) + more.ignored.get(r, 0) for r in reasons},
    )
