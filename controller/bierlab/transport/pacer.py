"""Lets a host's chunks out at their planned pace, and slower while switches report congestion."""

from heapq import heappop, heappush
from math import inf

from bierlab.transport.part import Part

_BACK_OFF, _RECOVERY, _SLOWEST = 2.0, 0.98, 256.0
_TOLERATED = 0.85
"""Senders that drift apart fill this share of a queue for a while, and slowing them only costs."""


class Pacer:
    def __init__(self, part: Part) -> None:
        self.ready: list[int] = []
        """A heap of the chunks that may go, by index."""
        self.next_s, self._chunks = 0.0, part.chunks
        self.round_trip_s = part.paths.round_trip_s + part.paths.queueing_s / 4
        self._least_s = part.paths.round_trip_s
        self._congested_s = part.paths.round_trip_s + part.paths.queueing_s * _TOLERATED
        self._burst_s = part.paths.queueing_s / 4
        self._slowdown, self._backed_off_s, self._marked_s = 1.0, -inf, -inf
        self.unsent = sum(bool(chunk.audience) for chunk in part.chunks)

    @property
    def due_s(self) -> float:
        """When the next chunk may go."""
        if not self.ready:
            return inf
        chunk = self._chunks[self.ready[0]]
        return max(self.next_s, chunk.earliest_s) if chunk.cost_s else chunk.earliest_s

    def release(self, index: int) -> None:
        heappush(self.ready, index)

    def take(self) -> int:
        self.unsent -= 1
        return heappop(self.ready)

    def forgive(self, now_s: float) -> None:
        """Give up lateness that a queue could not absorb as one burst."""
        self.next_s = max(self.next_s, now_s - self._burst_s)

    def charge(self, cost_s: float) -> None:
        self.next_s += cost_s * self._slowdown
        if self._slowdown > 1 and self.next_s > self._marked_s + self.round_trip_s:
            self._slowdown = max(1.0, self._slowdown * _RECOVERY)

    def charge_repair(self, cost_s: float, now_s: float) -> None:
        """The plan has no room for it, so it delays the chunks that follow."""
        self.next_s = max(self.next_s, min(self.due_s, now_s + self._burst_s) if self.ready else 0)
        self.charge(cost_s)

    def answered(self, asked_s: float, now_s: float, marked: bool) -> None:
        """Learn from a reply. Only what was sent since the last back-off can cause another."""
        self.round_trip_s += (max(now_s - asked_s, self._least_s) - self.round_trip_s) / 8
        if marked:
            self._marked_s = now_s
        if marked and now_s - asked_s > self._congested_s and asked_s > self._backed_off_s:
            self._slowdown = min(self._slowdown * _BACK_OFF, _SLOWEST)
            self._backed_off_s = now_s
