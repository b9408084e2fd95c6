"""One host's reliable transport. It does no I/O: frames and the time go in, frames come out."""

from math import inf

from bierlab.transport.agent import Frame, Report
from bierlab.transport.buffer import Buffer, Payload
from bierlab.transport.feedback import ASK_EVERY
from bierlab.transport.framer import Framer
from bierlab.transport.pacer import Pacer
from bierlab.transport.part import Part
from bierlab.transport.puller import Puller
from bierlab.transport.receiver import Receiver
from bierlab.transport.sender import Sender
from bierlab.transport.watchdog import PATIENCE_S, Watchdog
from bierlab.wire.bier import bfr_ids
from bierlab.wire.frames import (
    AGAIN,
    ASK,
    CHUNK_BYTES,
    HEADER_BYTES,
    LIST_BYTES,
    MARK,
    MERGE,
    NARROW,
    UNASKED,
    Fields,
    padded,
    speaks_for,
)
from bierlab.wire.multiwrite import UDP_PORT, Kind

_ADD, _POLL, _ACK, _PULL, _SUM = map(int, (Kind.ADD, Kind.POLL, Kind.ACK, Kind.PULL, Kind.SUM))


def refusal(frame: Payload, fields: Fields, op: int, hosts: int) -> str | None:
    """Read a frame into `fields`, and say why it is not for this operation, if it is not."""
    if len(frame) < HEADER_BYTES:
        return "malformed"
    fields.read(frame)
    if fields.port != UDP_PORT or fields.count or not 0 < fields.peer <= hosts:
        return "malformed"
    return None if fields.op == op else "stale operation"


class Endpoint:
    """The Agent that carries out one rank's part of a schedule in its buffer."""

    def __init__(self, part: Part, op: int, memory: memoryview) -> None:
        """`op` tells this run's frames from stale ones."""
        self.report = report = Report()
        self._part, self._op, self._hosts = part, op, len(part.paths.names)
        self._framer = framer = Framer(part, op)
        self._fields = Fields()
        self._pacer = pacer = Pacer(part)
        self._watchdog = Watchdog(part)
        self._buffer = buffer = Buffer(part, memory, pacer.release)
        self._receiver = Receiver(part, buffer, framer, report)
        self._sender = Sender(part, memory, framer, pacer, report)
        self._puller = Puller(part, buffer, framer, pacer, self._watchdog, report)
        self._blocked: int | None = None
        """The next chunk, while it waits for room in a window."""
        self._poll_s, self._heard_s = PATIENCE_S / 2, 0.0

    @property
    def done(self) -> bool:
        return not (
            self._receiver.due or self._pacer.unsent or self._sender.flights or self._puller.pulls
        )

    @property
    def wake_s(self) -> float:
        return 0.0 if self._framer.outbox else min(self._send_s, self._poll_s)

    @property
    def _timeout_s(self) -> float:
        """Short, since a needless poll costs one small frame, and a late one delays the end."""
        return 1.2 * self._pacer.round_trip_s

    @property
    def _send_s(self) -> float:
        pacer = self._pacer
        held_s = inf if pacer.ready and pacer.ready[0] == self._blocked else pacer.due_s
        if self._sender.lost:
            return pacer.next_s
        return min(held_s, max(pacer.next_s, self._puller.wake_s)) if self._puller.pulls else held_s

    def receive(self, frame: Payload, now_s: float) -> None:
        fields = self._fields
        if reason := refusal(frame, fields, self._op, self._hosts):
            return self.report.ignore(reason)
        kind, flags, seq = fields.kind, fields.flags, fields.seq
        self._heard_s = now_s
        if kind <= _POLL:
            inflow = self._receiver.inflow(fields.peer, fields.floor)
            if kind != _POLL:
                payload = frame[HEADER_BYTES:]
                reason = self._receiver.take(
                    inflow, seq, fields.step, kind == _ADD, fields.address, payload, now_s
                )
            inflow.unanswered += flags & UNASKED > 0
            if flags & ASK or inflow.unanswered >= ASK_EVERY:
                self._receiver.answer(frame, fields, inflow, kind == _POLL)
        elif kind == _ACK:
            reason = self._take_ack(frame, fields, now_s)
        elif kind == _PULL:
            reason = self._contribute(frame, fields)
        elif kind == _SUM:
            self._blocked, hosts = None, speaks_for(frame, fields.peer)
            start = HEADER_BYTES + LIST_BYTES * (flags & UNASKED > 0)
            reason = self._puller.take(seq, hosts, frame[start:], now_s, flags)
        else:
            reason = "malformed"
        return self.report.ignore(reason) if reason else None

    def poll(self, now_s: float) -> list[Frame]:
        pacer = self._pacer
        if self._send_s <= now_s:
            self._send(now_s)
            self._poll_s = max(now_s, pacer.next_s if pacer.unsent else 0) + self._timeout_s
        elif self._poll_s <= now_s:
            self._time_out(now_s)
        out, self._framer.outbox = self._framer.outbox, []
        return out

    def _send(self, now_s: float) -> None:
        """Send what the pace and the windows allow, repairs first."""
        pacer, sender, puller = self._pacer, self._sender, self._puller
        pacer.forgive(now_s)
        while self._send_s <= now_s:
            if pacer.next_s <= now_s and sender.lost:
                pacer.charge_repair(sender.resend(now_s), now_s)
            elif pacer.next_s <= now_s and puller.pulls and puller.wake_s <= now_s:
                pacer.charge_repair(puller.resend(now_s), now_s)
            else:
                self._send_new(pacer.ready[0], now_s)

    def _send_new(self, index: int, now_s: float) -> None:
        chunk, pacer = self._part.chunks[index], self._pacer
        if chunk.kind == _SUM:
            flags = MERGE | UNASKED | self._lane_flag
            self._framer.contribute(chunk, self._lanes(chunk.source, chunk.length), flags)
        if chunk.kind == _SUM or (self._puller if chunk.kind == _PULL else self._sender).send(
            index, now_s
        ):
            pacer.take()
            pacer.charge(chunk.cost_s)
            if not pacer.unsent:
                self._sender.flush(now_s, last=True)
        else:
            self._blocked = index
            self.report.full_windows += 1
            self._sender.flush(now_s, last=False)

    def _time_out(self, now_s: float) -> None:
        """Poll the receivers that owe an ACK or, after a long silence, senders that owe data."""
        peers = [outflow.bfr_id for outflow in self._sender.outflows.values() if outflow.pending]
        if not peers:
            peers = [peer for peer, inflow in self._receiver.inflows.items() if inflow.due]
            if silent := [peer for peer in peers if peer in self._watchdog.silent]:
                peers = silent
            elif not peers or now_s < self._heard_s + PATIENCE_S / 2:
                self._poll_s = self._heard_s + PATIENCE_S / 2 if peers else inf
                return
        self._poll_s = now_s + self._timeout_s * self._watchdog.polled(peers, now_s)
        self._sender.poll(peers, now_s)

    def _take_ack(self, frame: Payload, fields: Fields, now_s: float) -> str | None:
        peer, flags, stamp = fields.peer, fields.flags, fields.stamp
        asked_s = self._sender.asked_s(stamp)
        if asked_s is None:
            return "malformed"
        self.report.feedback_frames += 1
        self._pacer.answered(asked_s, now_s, flags & MARK > 0)
        self._blocked = None
        seen = None if flags & MERGE else int.from_bytes(frame[HEADER_BYTES:], "big")
        for host in bfr_ids(speaks_for(frame, peer)) if flags & MERGE else (peer,):
            self._watchdog.silent.pop(host, None)
            self._sender.acknowledge(host, stamp, fields.floor, seen)
        return None

    def _contribute(self, request: Payload, fields: Fields) -> str | None:
        flags, address, length = fields.flags, fields.address, fields.floor
        if not 0 < length <= CHUNK_BYTES or address + length > len(self._buffer.memory):
            return "outside the buffer"
        payload = self._lanes(address, length)
        if flags & AGAIN:
            self.report.retransmitted_bytes += HEADER_BYTES + len(payload)
        flags = flags & (MERGE | MARK | AGAIN) | self._lane_flag
        self._framer.reply(request, fields, _SUM, payload, flags, 0, along=True)
        return None

    def _lanes(self, address: int, length: int) -> bytes:
        return bytes(self._buffer.memory[address : address + length]).ljust(padded(length), b"\0")

    @property
    def _lane_flag(self) -> int:
        return NARROW * (self._buffer.lane.itemsize == 2)
