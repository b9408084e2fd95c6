"""A pipeline that runs in the kernel. Python writes its store through shared memory."""

import mmap
import struct
from collections.abc import Mapping

from bierlab.switch import layout
from bierlab.switch.compiled import ORIGIN, ORIGIN_AT
from bierlab.switch.kernel import bpf
from bierlab.switch.kernel.loaded import OUTBOX_BYTES, KernelProgram, Seat
from bierlab.switch.program import Program
from bierlab.switch.store import Store
from bierlab.switch.target import Pipeline

_RECORD = struct.Struct("=I4xQ")  # the ring's own header, then the port
_BUSY = 1 << 31
_SHORTEST_FRAME_BYTES = 64


class KernelTarget(Pipeline):
    """Raises OSError if the kernel does not take the program.

    `ifindexes` has the interface of each port, or TO_USER_SPACE for frames to `collect`. Without
    it, all are collected. Without a `seat`, the program is loaded for this switch alone.
    """

    def __init__(
        self,
        program: Program,
        ifindexes: Mapping[int, int] | None = None,
        *,
        seed: int = 0,
        drop_port: int = layout.DEFAULT_DROP_PORT,
        seat: Seat | None = None,
    ) -> None:
        if ifindexes is None:
            ifindexes = dict.fromkeys(range(layout.PORTS), layout.TO_USER_SPACE)
        self._seat = loaded, number = seat or Seat(KernelProgram(program), 0)
        self._memory = loaded.seat(number, ifindexes)
        store = Store(mmap.mmap(self._memory.store, program.layout.size_bytes), bpf.await_programs)
        super().__init__(program, store, seed, drop_port, real_time=True)
        for port, ifindex in ifindexes.items():
            store.publish(layout.IFINDEXES + 4 * port, ifindex)
        self.descriptor, self.outbox = loaded.descriptor, self._memory.outbox
        """The outbox is readable when there is something to collect."""
        page = mmap.PAGESIZE
        self._consumed = memoryview(mmap.mmap(self.outbox, page)).cast("Q")
        # The kernel maps the ring twice in a row, so no record wraps round.
        self._ring = mmap.mmap(
            self.outbox, page + 2 * OUTBOX_BYTES, prot=mmap.PROT_READ, offset=page
        )

    def process(self, port: int, frame: bytes) -> list[tuple[int, bytes]]:
        self.inject(port, frame)
        return self.collect()

    def inject(self, port: int, frame: bytes) -> None:
        """Run the pipeline as if `frame` had arrived on `port`."""
        content = struct.pack("=QQ", port, len(frame)) + frame[: layout.MAX_FRAME_BYTES]
        self.store.memory[layout.INBOX : layout.INBOX + len(content)] = content
        stand_in = bytes(ORIGIN_AT) + ORIGIN.pack(layout.TO_USER_SPACE, self._seat.number)
        bpf.run_once(self.descriptor, stand_in.ljust(_SHORTEST_FRAME_BYTES, b"\0"))

    def collect(self) -> list[tuple[int, bytes]]:
        outputs = []
        while self._consumed[0] < memoryview(self._ring).cast("Q")[0]:
            at = mmap.PAGESIZE + self._consumed[0] % OUTBOX_BYTES
            if memoryview(self._ring).cast("I")[at // 4] & _BUSY:
                break
            size, port = _RECORD.unpack_from(self._ring, at)
            outputs.append((port, self._ring[at + _RECORD.size : at + 8 + size]))
            self._consumed[0] += (8 + size + 7) // 8 * 8
        return outputs
