"""A pipeline that runs in the kernel. Python writes its store through shared memory."""

import mmap
import os
import struct
import weakref
from collections.abc import Mapping

from bierlab.switch import layout
from bierlab.switch.compiled import INSTRUCTION, LOAD_64, KernelCode, Map, Pseudo
from bierlab.switch.kernel import bpf, btf
from bierlab.switch.kernel.bpf import MapType
from bierlab.switch.program import Program
from bierlab.switch.store import Store
from bierlab.switch.target import Pipeline

OUTBOX_BYTES = 1 << 20
_RECORD = struct.Struct("=I4xQ")  # the ring's own header, then the port
_BUSY = 1 << 31


class KernelTarget(Pipeline):
    """Raises OSError if the kernel does not take the program.

    `ifindexes` has the interface of each port, or TO_USER_SPACE for frames to `collect`. Without
    it, all are collected.
    """

    def __init__(
        self,
        program: Program,
        ifindexes: Mapping[int, int] | None = None,
        *,
        seed: int = 0,
        drop_port: int = layout.DEFAULT_DROP_PORT,
    ) -> None:
        self._descriptors: list[int] = []
        weakref.finalize(self, _close_all, self._descriptors)
        code, store_bytes = program.kernel_code, program.layout.size_bytes
        cpus = os.sysconf("SC_NPROCESSORS_CONF")
        maps = {
            Map.STORE: self._own(bpf.create_map(MapType.ARRAY, store_bytes, 1, shared=True)),
            Map.SCRATCH: self._own(bpf.create_map(MapType.ARRAY, code.scratch_bytes, cpus)),
            Map.PORTS: self._own(bpf.create_map(MapType.HASH, 8, layout.PORTS)),
            Map.OUTBOX: self._own(bpf.create_map(MapType.RINGBUF, 0, OUTBOX_BYTES)),
        }
        store = Store(mmap.mmap(maps[Map.STORE], store_bytes), bpf.await_programs)
        super().__init__(program, store, seed, drop_port, real_time=True)
        if ifindexes is None:
            ifindexes = dict.fromkeys(range(layout.PORTS), layout.TO_USER_SPACE)
        for port, ifindex in ifindexes.items():
            store.publish(layout.IFINDEXES + 4 * port, ifindex)
            if ifindex != layout.TO_USER_SPACE:
                bpf.update_map(maps[Map.PORTS], ifindex, port)
        self.descriptor = self._own(_load(code, maps))
        self.outbox = maps[Map.OUTBOX]
        """Readable when there is something to collect."""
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
        bpf.run_once(self.descriptor)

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

    def _own(self, descriptor: int) -> int:
        self._descriptors.append(descriptor)
        return descriptor


def _close_all(descriptors: list[int]) -> None:
    for descriptor in descriptors:
        os.close(descriptor)


def _load(code: KernelCode, maps: Mapping[Map, int]) -> int:
    instructions = bytearray(code.instructions)
    for index, (opcode, registers, _, value) in enumerate(
        INSTRUCTION.iter_unpack(code.instructions)
    ):
        if opcode == LOAD_64 and registers >> 4 in (Pseudo.MAP, Pseudo.MAP_VALUE):
            at = index * INSTRUCTION.size
            INSTRUCTION.pack_into(instructions, at, opcode, registers, 0, maps[Map(value)])
    functions = [
        (start, btf.CALLBACK if is_callback else btf.FUNCTION if start else btf.MAIN)
        for start, is_callback in code.functions
    ]
    types = bpf.load_types()
    try:
        return bpf.load_program(bytes(instructions), types, functions)
    finally:
        os.close(types)
