"""A program in the kernel. The verifier is slow, so switches that run one program share it.

Each has a seat: its place in the program's lists of stores and of outboxes.
"""

import os
import weakref
from collections.abc import Mapping
from typing import NamedTuple

from bierlab.switch import layout
from bierlab.switch.compiled import INSTRUCTION, LOAD_64, ORIGIN, KernelCode, Map, Pseudo
from bierlab.switch.kernel import bpf, btf
from bierlab.switch.kernel.bpf import MapType
from bierlab.switch.program import Program

OUTBOX_BYTES = 1 << 20


class Holder:
    """Its descriptors close when it goes."""

    def __init__(self) -> None:
        self.descriptors: list[int] = []
        weakref.finalize(self, _close_all, self.descriptors)

    def own(self, descriptor: int) -> int:
        self.descriptors.append(descriptor)
        return descriptor


class Memory(Holder):
    """The maps that one switch has to itself."""

    def __init__(self, store_bytes: int) -> None:
        super().__init__()
        self.store = self.own(bpf.create_map(MapType.ARRAY, store_bytes, 1, shared=True))
        self.outbox = self.own(bpf.create_map(MapType.RINGBUF, 0, OUTBOX_BYTES))


class KernelProgram(Holder):
    """Raises OSError if the kernel does not take the program.

    A forked process may use it, if it keeps `descriptors` open.
    """

    def __init__(self, program: Program, seats: int = 1) -> None:
        super().__init__()
        self._code, self._store_bytes = program.kernel_code, program.layout.size_bytes
        cpus, like = os.sysconf("SC_NPROCESSORS_CONF"), Memory(self._store_bytes)
        self._maps = {
            Map.STORES: self.own(bpf.create_map(MapType.MAPS, 4, seats, like=like.store)),
            Map.OUTBOXES: self.own(bpf.create_map(MapType.MAPS, 4, seats, like=like.outbox)),
            Map.SCRATCH: self.own(bpf.create_map(MapType.ARRAY, self._code.scratch_bytes, cpus)),
            Map.PORTS: self.own(bpf.create_map(MapType.HASH, ORIGIN.size, seats * layout.PORTS)),
        }
        self.descriptor = self.own(_load(self._code, self._maps))

    def runs(self, program: Program) -> bool:
        return (program.kernel_code, program.layout.size_bytes) == (self._code, self._store_bytes)

    def seat(self, number: int, ifindexes: Mapping[int, int]) -> Memory:
        """Empty memory for a switch with these interfaces, by port. It displaces any before it."""
        memory = Memory(self._store_bytes)
        for maps, own in (Map.STORES, memory.store), (Map.OUTBOXES, memory.outbox):
            bpf.update_map(self._maps[maps], number, own.to_bytes(4, "little"))
        for port, ifindex in ifindexes.items():
            if ifindex != layout.TO_USER_SPACE:
                bpf.update_map(self._maps[Map.PORTS], ifindex, ORIGIN.pack(port, number))
        return memory


class Seat(NamedTuple):
    program: KernelProgram
    number: int


def _close_all(descriptors: list[int]) -> None:
    for descriptor in descriptors:
        os.close(descriptor)


def _load(code: KernelCode, maps: Mapping[Map, int]) -> int:
    instructions = bytearray(code.instructions)
    for index, (opcode, registers, _, value) in enumerate(
        INSTRUCTION.iter_unpack(code.instructions)
    ):
        if opcode == LOAD_64 and registers >> 4 == Pseudo.MAP:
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
