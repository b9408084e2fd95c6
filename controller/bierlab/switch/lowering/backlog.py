"""The queue of clones and of packets that go round again: a ring of packets with their frames."""

from bierlab.switch.layout import MAX_FRAME_BYTES, Fault
from bierlab.switch.lowering import scratch
from bierlab.switch.lowering.code import Address, Code, Unit
from bierlab.switch.lowering.packet import Packet
from bierlab.switch.lowering.words import Word

RING_BYTES = 1 << 18


class Backlog:
    """An item that starts inside the ring may end beyond it, so none is ever split."""

    def __init__(self, unit: Unit, packet: Packet) -> None:
        self._packet = packet
        self._largest = packet.size_bytes + MAX_FRAME_BYTES
        self._ring = unit.allocate(RING_BYTES + self._largest)

    def clear(self, code: Code) -> None:
        for slot in (scratch.QUEUE_HEAD, scratch.QUEUE_TAIL, scratch.QUEUE_USED):
            code.store(slot, 0)

    def put(self, code: Code, frame: Address = scratch.FRAME) -> None:
        """Queue the packet in hand."""
        code.call("put", self._put, code.word(frame.offset))

    def take(self, code: Code) -> None:
        code.call("take", self._take)

    def _put(self, code: Code) -> None:
        frame = Address(0) + code.bounded(code.arguments[0], scratch.OUTPUT.offset)
        used = code.load(scratch.QUEUE_USED) + self._item_bytes(code)
        code.require(used <= RING_BYTES - self._largest, Fault.QUEUE_FULL)
        code.store(scratch.QUEUE_USED, used)
        item = self._item(code, scratch.QUEUE_TAIL)
        self._packet.save(code, item)
        code.copy(item + self._packet.used_bytes(code), frame, code.load(scratch.FRAME_BYTES))
        self._advance(code, scratch.QUEUE_TAIL)

    def _take(self, code: Code) -> None:
        item = self._item(code, scratch.QUEUE_HEAD)
        self._packet.restore(code, item)
        frame = item + self._packet.used_bytes(code)
        code.copy(scratch.FRAME, frame, code.load(scratch.FRAME_BYTES))
        code.store(scratch.UNCHANGED_TAIL, 0)
        self._advance(code, scratch.QUEUE_HEAD)
        used = code.load(scratch.QUEUE_USED) - self._item_bytes(code)
        code.store(scratch.QUEUE_USED, used)
        with code.when(used.eq(0)):  # start again in memory that is still in the cache
            self.clear(code)

    def _item(self, code: Code, end: Address) -> Address:
        return self._ring + code.bounded(code.load(end), RING_BYTES)

    def _item_bytes(self, code: Code) -> Word:
        return self._packet.used_bytes(code) + code.load(scratch.FRAME_BYTES)

    def _advance(self, code: Code, end: Address) -> None:
        following = code.load(end) + self._item_bytes(code)
        code.store(end, (following < RING_BYTES).choose(following, 0))
