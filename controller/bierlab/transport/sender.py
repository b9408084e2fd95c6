"""Reliable writes: a window for each receiver, and selective resends.

A chunk is resent only when an ACK shows it missing, and only to the hosts that miss it. A
timeout sends a bare poll, so a slow host costs no payload.
"""

from collections import defaultdict
from collections.abc import Iterable

from bierlab.transport.agent import Report
from bierlab.transport.feedback import ASK_EVERY
from bierlab.transport.framer import Framer
from bierlab.transport.pacer import Pacer
from bierlab.transport.part import Chunk, Part
from bierlab.transport.receiver import SPAN
from bierlab.transport.watchdog import check_attempts
from bierlab.wire.bier import DEFAULT_BSL
from bierlab.wire.frames import ASK, MERGE, UNASKED
from bierlab.wire.multiwrite import Kind

_QUEUED = 1 << 62
"""In place of a stamp: found lost, and waiting to be resent."""


class Outflow:
    """What one receiver has not yet acknowledged."""

    __slots__ = ("bfr_id", "pending", "unasked")

    def __init__(self, bfr_id: int) -> None:
        self.bfr_id = bfr_id
        self.pending: dict[int, int] = {}
        """The stamp of the latest transmission of each sequence number."""
        self.unasked = 0


class _Flight:
    __slots__ = ("chunk", "missing", "resends")

    def __init__(self, chunk: Chunk, missing: int) -> None:
        self.chunk, self.missing, self.resends = chunk, missing, 0


class Sender:
    def __init__(
        self, part: Part, memory: memoryview, framer: Framer, pacer: Pacer, report: Report
    ) -> None:
        self._part, self._memory, self._report = part, memory, report
        self._framer, self._pacer = framer, pacer
        writes = {i: c for i, c in enumerate(part.chunks) if c.audience and c.kind <= Kind.ADD}
        audiences = {chunk.audience for chunk in writes.values()}
        self.outflows = {r: Outflow(r) for audience in audiences for ids in audience for r in ids}
        reached = {a: [self.outflows[r] for ids in a for r in ids] for a in audiences}
        self._prepared = {
            index: (chunk, framer.headers(chunk, chunk.length), reached[chunk.audience])
            for index, chunk in writes.items()
        }
        # A merged ACK says only how far all have got without a gap. That tells nothing if
        # receivers get different chunks, until the end, when each knows that it has them all.
        self._last_flags = ASK | MERGE * (part.paths.merging and len(self.outflows) > 1)
        self._ask_flags = self._last_flags if len(audiences) == 1 else ASK
        self._counted = len(audiences) > 1 and any(len(of) > 1 for of in reached.values())
        """Whether receivers count for themselves. An ask would bring an ACK from each of them."""
        self._window = 4 * ASK_EVERY + part.in_flight
        self.flights: dict[int, _Flight] = {}
        self.lost: dict[int, list[Outflow]] = {}
        self._next_seq = self._floor = 0
        self._sent: list[tuple[float, int]] = []
        """The time and route of each transmission. Its place here is its stamp."""

    def send(self, index: int, now_s: float) -> bool:
        """Send a new chunk, unless a window is full."""
        chunk, headers, outflows = self._prepared[index]
        seq, window = self._next_seq, self._window
        for outflow in outflows:
            if len(outflow.pending) >= window or seq - self._floor >= SPAN:
                return False
        stamp = self._stamp(now_s, chunk.route)
        # The last chunk saves a poll by asking itself, unless it could overtake another.
        in_order = not seq or not self._part.paths.overtaking
        flags = self._ask_flags if self._pacer.unsent == 1 and in_order else 0
        for outflow in outflows:
            outflow.pending[seq] = stamp
            outflow.unasked += 1
            if outflow.unasked >= ASK_EVERY:
                flags = self._ask_flags
        if self._counted:
            flags = UNASKED
        elif flags:
            for outflow in outflows:
                outflow.unasked = 0
        self.flights[seq] = _Flight(chunk, len(outflows))
        self._next_seq += 1
        payload = self._memory[chunk.source : chunk.source + chunk.length]
        self._framer.send(headers, payload, flags, chunk, seq, self._floor, stamp)
        return True

    def resend(self, now_s: float) -> float:
        """Resend the oldest lost chunk, and return its share of the chunk's cost."""
        seq = min(self.lost)
        outflows, flight = self.lost.pop(seq), self.flights[seq]
        flight.resends += 1
        check_attempts(self._part, outflows[0].bfr_id, flight.resends)
        chunk, stamp = flight.chunk, self._stamp(now_s, flight.chunk.route)
        for outflow in outflows:
            outflow.pending[seq], outflow.unasked = stamp, 0
        headers = self._framer.headers(chunk, chunk.length, {o.bfr_id for o in outflows})
        payload = self._memory[chunk.source : chunk.source + chunk.length]
        self._framer.send(headers, payload, ASK, chunk, seq, self._floor, stamp)
        self._report.retransmitted_bytes += sum(len(h) + chunk.length for h in headers if h)
        return chunk.cost_s * len(outflows) / sum(map(len, chunk.audience))

    def flush(self, now_s: float, last: bool) -> None:
        """Poll the receivers that have had chunks since they were last asked."""
        peers = [o.bfr_id for o in self.outflows.values() if o.unasked and o.pending]
        self.poll(peers, now_s, self._last_flags if last else ASK)

    def poll(self, peers: Iterable[int], now_s: float, flags: int = ASK) -> None:
        """One frame for each SI and path: on its last chunk's path, a poll cannot overtake it."""
        batches: dict[tuple[int, int], list[int]] = defaultdict(list)
        for peer in sorted(peers):
            outflow = self.outflows.get(peer) or Outflow(peer)
            outflow.unasked = 0
            stamps = [stamp for stamp in outflow.pending.values() if stamp != _QUEUED]
            path = self._sent[max(stamps)][1] if stamps else 0
            batches[(peer - 1) // DEFAULT_BSL, path].append(peer)
        for (_, path), batch in batches.items():
            self._framer.signal(
                Kind.POLL,
                tuple(batch),
                route=path,
                flags=flags,
                seq=self._next_seq,
                floor=self._floor,
                stamp=self._stamp(now_s, path),
            )

    def asked_s(self, stamp: int) -> float | None:
        """When the transmission with this stamp left, if there was one."""
        return self._sent[stamp][0] if stamp < len(self._sent) else None

    def acknowledge(self, peer: int, stamp: int, floor: int, seen: int | None) -> None:
        """A receiver has all below `floor`, and the bits of `seen` from there, if it says."""
        outflow = self.outflows.get(peer)
        if outflow is None:
            return
        asked_s, path = self._sent[stamp]
        overtaken_s = asked_s - self._part.paths.queueing_s - self._pacer.round_trip_s
        for seq, sent in list(outflow.pending.items()):
            if seq < floor or (seen and seen >> (seq - floor) & 1):
                self._settle(seq, outflow)
            elif seen is not None and sent < stamp:
                sent_s, taken = self._sent[sent]
                if taken == path or sent_s < overtaken_s:
                    outflow.pending[seq] = _QUEUED
                    self.lost.setdefault(seq, []).append(outflow)

    def _stamp(self, now_s: float, route: int) -> int:
        self._sent.append((now_s, route))
        return len(self._sent) - 1

    def _settle(self, seq: int, outflow: Outflow) -> None:
        if outflow.pending.pop(seq) == _QUEUED:
            self.lost[seq].remove(outflow)
            if not self.lost[seq]:
                del self.lost[seq]
        flight = self.flights[seq]
        flight.missing -= 1
        if not flight.missing:
            del self.flights[seq]
            while self._floor < self._next_seq and self._floor not in self.flights:
                self._floor += 1
