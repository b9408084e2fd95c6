"""Multicast with no ACKs, in the style of Khalilov et al. (SC24).

Chunks go out once. After a cut-off, a rank fetches its gaps from its left neighbour, which answers
as soon as it has them. A closing handshake keeps a rank until its right neighbour needs no more.
It suits operations in which all ranks of a group end with the same bytes at the same addresses.
"""

import struct
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from math import inf

from bierlab.transport.agent import Frame, Report
from bierlab.transport.buffer import Buffer, Payload
from bierlab.transport.endpoint import refusal
from bierlab.transport.framer import Framer
from bierlab.transport.pacer import Pacer
from bierlab.transport.part import Chunk, Part
from bierlab.transport.watchdog import PATIENCE_S, Watchdog, check_attempts
from bierlab.wire.frames import HEADER_BYTES, Fields
from bierlab.wire.multiwrite import Kind

_ADDRESS = struct.Struct("!I")
_FETCH_SIZES = 8, 32, 256
"""A fetch is padded to one of these many addresses, since each length needs a template."""


@dataclass(frozen=True)
class Neighbours:
    """A rank's neighbours in its group's ring, and what they repair."""

    left: int
    right: int
    chunks: dict[int, Chunk]
    """All the group's chunks, by address."""
    cut_off_s: float


def ring_neighbours(parts: Sequence[Part], cut_off_s: float) -> list[Neighbours]:
    groups: dict[frozenset[int], dict[int, Chunk]] = {}
    for part in parts:
        if part.chunks:
            members = frozenset({part.origin.bfr_id}.union(*part.chunks[0].audience))
            groups.setdefault(members, {}).update({chunk.address: chunk for chunk in part.chunks})
    found = {}
    for members, chunks in groups.items():
        ring = sorted(members)
        for place, bfr_id in enumerate(ring):
            left, right = ring[place - 1], ring[(place + 1) % len(ring)]
            found[bfr_id] = Neighbours(left, right, chunks, cut_off_s)
    return [found[part.origin.bfr_id] for part in parts]


class RingRepair:
    """An Agent, in place of Endpoint."""

    def __init__(self, part: Part, ring: Neighbours, op: int, memory: memoryview) -> None:
        self.report = Report()
        self._part, self._ring, self._fields = part, ring, Fields()
        self._framer, self._pacer, self._watchdog = Framer(part, op), Pacer(part), Watchdog(part)
        self._buffer = Buffer(part, memory, self._pacer.release)
        self._missing = dict.fromkeys(sorted(ring.chunks.keys() - {c.address for c in part.chunks}))
        self._wanted: set[int] = set()
        """Addresses that the right neighbour asked for and this host lacks too."""
        self._repairs: dict[int, None] = {}
        self._closed = self._right_closed = False
        self._quiet_s = part.paths.round_trip_s + part.paths.frame_s * 4
        self._call_s = ring.cut_off_s if self._missing else 0.0
        self._fruitless = 0

    @property
    def done(self) -> bool:
        return self._closed and self._right_closed and not self._pacer.unsent

    @property
    def wake_s(self) -> float:
        send_s = self._pacer.next_s if self._repairs else self._pacer.due_s
        return 0.0 if self._framer.outbox else min(send_s, self._call_s)

    def receive(self, frame: Payload, now_s: float) -> None:
        fields = self._fields
        if reason := refusal(frame, fields, self._framer.op, len(self._part.paths.names)):
            return self.report.ignore(reason)
        peer, kind, payload = fields.peer, fields.kind, frame[HEADER_BYTES:]
        self._watchdog.silent.pop(peer, None)
        if kind == Kind.WRITE:
            return self._take(fields.address, payload, now_s)
        if kind == Kind.ACK:
            self.report.feedback_frames += 1
            self._closed |= fields.seq == Kind.CLOSE
        elif kind == Kind.FETCH and not len(payload) % _ADDRESS.size:
            self._want({wanted for (wanted,) in _ADDRESS.iter_unpack(payload)})
        elif kind not in (Kind.CLOSE, Kind.POLL):
            return self.report.ignore("malformed")
        self._right_closed |= kind == Kind.CLOSE
        if kind != Kind.ACK:
            self._framer.signal(Kind.ACK, (peer,), seq=kind)
        if self._closed and not (self._ring.right in self._watchdog.silent and not self.done):
            self._call_s = inf if self._right_closed else now_s + PATIENCE_S / 2
        return None

    def poll(self, now_s: float) -> list[Frame]:
        pacer = self._pacer
        pacer.forgive(now_s)
        while (ready := pacer.due_s <= now_s) or (self._repairs and pacer.next_s <= now_s):
            pacer.charge(self._send(self._part.chunks[pacer.take()]) if ready else self._repair())
        if self._call_s <= now_s:
            self._call(now_s)
        out, self._framer.outbox = self._framer.outbox, []
        return out

    def _take(self, address: int, payload: Payload, now_s: float) -> None:
        chunk = self._ring.chunks.get(address)
        if chunk is None or chunk.length != len(payload):
            return self.report.ignore("outside the buffer")
        if address not in self._missing:
            return self.report.ignore("duplicate")
        del self._missing[address]
        self._buffer.store(chunk.step, False, address, payload)
        self.report.received_chunks += 1
        self.report.finished_s, self._fruitless = now_s, 0
        self._call_s = max(self._call_s, now_s + self._quiet_s) if self._missing else now_s
        if address in self._wanted:
            self._wanted.remove(address)
            self._repairs[address] = None
        return None

    def _want(self, addresses: set[int]) -> None:
        for address in sorted(addresses & self._ring.chunks.keys()):
            if address in self._missing:
                self._wanted.add(address)
            else:
                self._repairs[address] = None

    def _send(self, chunk: Chunk) -> float:
        payload = self._buffer.memory[chunk.address : chunk.address + chunk.length]
        self._framer.send(self._framer.headers(chunk, chunk.length), payload, 0, chunk, 0, 0, 0)
        return chunk.cost_s

    def _repair(self) -> float:
        address = next(iter(self._repairs))
        del self._repairs[address]
        chunk = self._ring.chunks[address]
        self._send(chunk._replace(audience=((self._ring.right,),)))
        self.report.retransmitted_bytes += HEADER_BYTES + chunk.length
        return self._part.paths.frame_s

    def _call(self, now_s: float) -> None:
        """Fetch gaps; with none, close; once closed, see that the right neighbour lives."""
        peer = self._ring.right if self._closed else self._ring.left
        if self._missing:
            gaps = list(islice(self._missing, _FETCH_SIZES[-1]))
            gaps += gaps[:1] * (next(n for n in _FETCH_SIZES if n >= len(gaps)) - len(gaps))
            self._framer.signal(Kind.FETCH, (peer,), b"".join(map(_ADDRESS.pack, gaps)))
            self._fruitless += 1
            if now_s > max(self.report.finished_s, self._ring.cut_off_s) + 4 * PATIENCE_S:
                check_attempts(self._part, peer, self._fruitless)
        else:
            self._framer.signal(Kind.POLL if self._closed else Kind.CLOSE, (peer,))
        stretch = max(self._watchdog.polled([peer], now_s), self._fruitless // 16)
        self._call_s = now_s + self._quiet_s * stretch
