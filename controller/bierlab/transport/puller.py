"""The owner's side of in-switch reduction.

A SUM names the hosts that it adds up. The owner takes it only if it lacks every one of them, so
each contribution counts once however the switches merged, dropped or repeated them.
"""

from math import inf

from bierlab.transport.agent import Report
from bierlab.transport.buffer import Buffer, Payload
from bierlab.transport.framer import Framer
from bierlab.transport.pacer import Pacer
from bierlab.transport.part import Chunk, Part
from bierlab.transport.watchdog import PATIENCE_S, Watchdog, check_attempts
from bierlab.wire.bier import bfr_ids
from bierlab.wire.frames import AGAIN, MARK, MERGE, RETRACE

_MERGED_ATTEMPTS = 6
"""After these, the missing hosts answer one by one, so that a dead one shows."""
_EAGER_ATTEMPTS = 3
"""Random loss explains so many, and waiting longer would only add to the time."""
_MOST_BACK_OFF = 16
_BACKLOG_QUEUES, _MOST_PATIENCE_S = 200, 45.0
"""A switch that is short of CPU holds all hosts' sums far longer than a link's queue would."""


class _Pull:
    __slots__ = ("asked_s", "attempts", "chunk", "first_s", "missing")

    def __init__(self, chunk: Chunk, now_s: float) -> None:
        self.chunk, self.attempts = chunk, int(chunk.unasked)
        self.first_s = self.asked_s = now_s
        self.missing = sum(1 << bfr_id - 1 for ids in chunk.audience for bfr_id in ids)


class Puller:
    def __init__(
        self,
        part: Part,
        buffer: Buffer,
        framer: Framer,
        pacer: Pacer,
        watchdog: Watchdog,
        report: Report,
    ) -> None:
        self._part, self._buffer, self._report = part, buffer, report
        self._framer, self._pacer, self._watchdog = framer, pacer, watchdog
        self.pulls = {
            index: _Pull(chunk, chunk.earliest_s)
            for index, chunk in enumerate(part.chunks)
            if chunk.unasked and not chunk.contributors
        }
        """Those under way, by chunk index, in the order of their latest requests."""
        self._slots = {pull.chunk.slot for pull in self.pulls.values()}
        self._retracing = True
        """Until sums stay away, as they would if a failure had changed the tables."""
        self._overtaken: set[int] = set()
        self._back_off, self._calm_s = 1, 0.0
        """How many times the usual wait to allow, and when it last changed or a SUM was added."""
        backlog_s = _BACKLOG_QUEUES * part.paths.queueing_s
        self._patience_s = round(min(max(PATIENCE_S, backlog_s), _MOST_PATIENCE_S))

    @property
    def wake_s(self) -> float:
        """When to ask again."""
        if self._overtaken:
            return 0.0
        return next((pull.asked_s + self._timeout_s for pull in self.pulls.values()), inf)

    @property
    def _timeout_s(self) -> float:
        return self._back_off * (2 * self._pacer.round_trip_s + self._part.paths.queueing_s / 2)

    def send(self, index: int, now_s: float) -> bool:
        """Ask for a new chunk, unless an earlier one still has its slot."""
        chunk = self._part.chunks[index]
        if chunk.unasked:
            return True
        if chunk.slot in self._slots:
            return False
        self._slots.add(chunk.slot)
        self._request(index, _Pull(chunk, now_s), now_s)
        return True

    def resend(self, now_s: float) -> float:
        """Ask again for a late chunk, and return a share of its cost."""
        index = self._overtaken.pop() if self._overtaken else next(iter(self.pulls))
        pull = self.pulls.pop(index)
        missing = bfr_ids(pull.missing)
        unheard = pull.attempts > _EAGER_ATTEMPTS and pull.asked_s >= self._calm_s
        if unheard and self._timeout_s < PATIENCE_S / 4:
            # Nothing came for a whole wait. If the switches are short of CPU, asking adds to it.
            most = min(len(self.pulls) + 1, _MOST_BACK_OFF)
            self._back_off, self._calm_s = min(2 * self._back_off, most), now_s
        stretch = 1
        if pull.attempts > _MERGED_ATTEMPTS:
            stretch = self._watchdog.polled(missing, now_s, self._patience_s)
        if stretch == 1:
            check_attempts(self._part, missing[0], pull.attempts // len(self._part.paths.names))
        self._request(index, pull, now_s)
        return pull.chunk.cost_s * stretch / 4

    def take(
        self, index: int, hosts: int, payload: Payload, now_s: float, flags: int
    ) -> str | None:
        """Add a SUM, or say why not."""
        if self._watchdog.silent:
            for bfr_id in bfr_ids(hosts):
                self._watchdog.silent.pop(bfr_id, None)
        pull = self.pulls.get(index)
        if pull is None or hosts & ~pull.missing:
            return "duplicate"
        chunk = pull.chunk
        if len(payload) < chunk.length or not hosts:
            return "malformed"
        self._buffer.add(chunk.source, payload[: chunk.length])
        pull.missing ^= hosts
        self._back_off, self._calm_s = 1, now_s
        if pull.attempts > 1 and not flags & AGAIN:  # the first request was late, and not lost
            self._pacer.answered(pull.first_s, now_s, marked=True)
        if not pull.missing:
            self._finish(index, pull, now_s, flags & MARK > 0)
        return None

    def _request(self, index: int, pull: _Pull, now_s: float) -> None:
        chunk, again = pull.chunk, pull.attempts > 0
        flags = AGAIN * again | MERGE * (pull.attempts < _MERGED_ATTEMPTS)
        self._retracing &= pull.attempts < _EAGER_ATTEMPTS
        flags |= RETRACE * (self._retracing and self._part.paths.retraced[chunk.route])
        headers = self._framer.headers(chunk, 0, set(bfr_ids(pull.missing)) if again else ())
        # With the same stamp, switches keep their partial sums and ask only the hosts they lack.
        self._framer.send(
            headers, b"", flags, chunk, index, chunk.length, index, self._part.paths.slots
        )
        pull.attempts += 1
        pull.asked_s = now_s
        self.pulls[index] = pull

    def _finish(self, index: int, pull: _Pull, now_s: float, marked: bool) -> None:
        chunk = pull.chunk
        if pull.attempts == 1:
            self._pacer.answered(pull.asked_s, now_s, marked)
            for earlier, other in self.pulls.items():
                if earlier == index:
                    break
                if _way(other.chunk) == _way(chunk):
                    self._overtaken.add(earlier)
        self._slots.discard(self.pulls.pop(index).chunk.slot)
        self._overtaken.discard(index)
        self._report.received_chunks += 1
        self._report.finished_s = now_s
        self._buffer.landed(chunk.step, chunk.source, chunk.length)


def _way(chunk: Chunk) -> object:
    """Sums that share this arrive in order, unless one is lost."""
    return chunk.audience, chunk.route, chunk.unasked
