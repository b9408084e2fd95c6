"""The receiving side of reliable writes: each chunk lands once, in any order."""

from bierlab.transport.agent import Report
from bierlab.transport.buffer import Buffer, Payload
from bierlab.transport.feedback import LEAST_BITMAP_BYTES
from bierlab.transport.framer import Framer
from bierlab.transport.part import Part
from bierlab.wire.frames import MARK, MERGE, Fields
from bierlab.wire.multiwrite import Kind

SPAN = 8192
"""How far a sender's sequence numbers may run ahead of its oldest unacknowledged one."""
_EVERYTHING = (1 << 32) - 1


class Inflow:
    """What has arrived from one sender."""

    __slots__ = ("due", "floor", "seen", "unanswered")

    def __init__(self, due: int) -> None:
        self.due = due
        self.unanswered = self.floor = 0
        """All that is meant for this host below this sequence number has arrived."""
        self.seen = 0
        """Bit i is set once chunk `floor + i` has arrived."""

    @property
    def first_gap(self) -> int:
        return (
            self.floor + (self.seen ^ self.seen + 1).bit_length() - 1 if self.due else _EVERYTHING
        )

    def bitmap(self) -> bytes:
        """`seen`, in one of a few lengths, since each length needs a template."""
        size = max(LEAST_BITMAP_BYTES, 1 << (self.seen.bit_length() // 8).bit_length())
        return self.seen.to_bytes(size, "big")


class Receiver:
    def __init__(self, part: Part, buffer: Buffer, framer: Framer, report: Report) -> None:
        self._paths, self._writable = part.paths, part.writable
        self._buffer, self._framer, self._report = buffer, framer, report
        self.inflows = {sender: Inflow(due) for sender, due in part.due.items()}
        self.due = sum(part.due.values())

    def inflow(self, peer: int, floor: int) -> Inflow:
        inflow = self.inflows.get(peer) or Inflow(0)
        if floor > inflow.floor:
            inflow.seen >>= floor - inflow.floor
            inflow.floor = floor
        return inflow

    def take(
        self,
        inflow: Inflow,
        seq: int,
        step: int,
        add: bool,
        address: int,
        payload: Payload,
        now_s: float,
    ) -> str | None:
        """Store a chunk, or say why it must change no memory."""
        place = seq - inflow.floor
        if place < 0 or inflow.seen >> place & 1:
            return "duplicate"
        if address < self._writable.start or address + len(payload) > self._writable.stop:
            return "outside the buffer"
        if place >= SPAN or not inflow.due or (add and len(payload) % self._buffer.lane.itemsize):
            return "malformed"
        inflow.seen |= 1 << place
        inflow.due -= 1
        self.due -= 1
        self._report.landed(address, now_s)
        self._buffer.store(step, add, address, payload)
        return None

    def answer(self, request: Payload, asked: Fields, inflow: Inflow, polled: bool) -> None:
        """Say how far all is well, for switches to merge; of a gap, tell the sender itself."""
        along, mark = self._paths.merging, asked.flags & MARK
        inflow.unanswered = 0
        if asked.flags & MERGE:
            self._framer.reply(request, asked, Kind.ACK, b"", MERGE | mark, inflow.first_gap, along)
            if inflow.first_gap + (0 if polled else self._paths.overtaking) >= asked.seq:
                return
        self._framer.reply(request, asked, Kind.ACK, inflow.bitmap(), mark, inflow.floor, along)
