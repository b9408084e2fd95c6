"""Reads and writes BMv2's registers through the door that register_door.py adds."""

import os
import socket
from collections.abc import Iterable
from functools import lru_cache
from typing import cast

from bierlab.backends.lab.controller import register_door
from bierlab.backends.lab.controller.register_door import INDEX_BYTES, OPERATION_BYTES, TAG_BYTES
from bierlab.backends.lab.spec import Door
from bierlab.control.guest import GuestDevice
from bierlab.errors import RunFailed
from bierlab.program import P4Program
from bierlab.switch.entries import E, RegisterCell, Update
from bierlab.switch.schema import Cells, Field, named
from bierlab.topology.graph import Remote

_ETHERTYPE = 0x88B5
_ANSWER_S, _TRIES = 0.5, 10
"""A switch that is flooded drops some of our frames too."""
_LARGEST_FRAME_BYTES = 1 << 16
_with_door = lru_cache(maxsize=8)(register_door.with_door)


class DoorDevice(GuestDevice):
    def __init__(
        self, remote: Remote, program: P4Program, door: Door, timeout_s: float, *, afresh: bool
    ) -> None:
        self._plain, (loaded, self._layout) = program, _with_door(program, door.port)
        self._socket = socket.socket(socket.AF_PACKET, socket.SOCK_RAW)
        self._socket.bind((door.far, _ETHERTYPE))
        self._socket.settimeout(_ANSWER_S)
        super().__init__(remote, loaded, timeout_s, afresh=afresh)

    def close(self) -> None:
        self._socket.close()
        super().close()

    def is_open(self) -> bool:
        """A program that the user's controller has loaded has no door."""
        with self._failing("read from"):
            return self._running_cookie() == self._cookie

    def program(self) -> P4Program:
        return self._plain if self.is_open() else super().program()

    def fetch(self, kind: type[E], name: str = "", cell: int | None = None) -> list[E]:
        if kind is not RegisterCell:
            return super().fetch(kind, name, cell)
        registers = self.schema.registers
        chosen = [named("register", name, registers)] if name else registers.values()
        return cast(list[E], [found for each in chosen for found in self._cells(each, cell)])

    def _cells(self, register: Cells, cell: int | None) -> list[RegisterCell]:
        """p4c may describe a register and then optimise it away."""
        wanted, values = register.indexes(cell), dict[int, int]()
        if array := self._layout.arrays.get(register.full_name):
            for start in _starts(array, wanted):
                values |= enumerate(self._ask(array.read, start)[: array.run], start)
        return [RegisterCell(register.name, index, values.get(index, 0)) for index in wanted]

    def write(self, updates: Iterable[Update]) -> None:
        updates = list(updates)
        cells = [self._checked(entry) for _, entry in updates if isinstance(entry, RegisterCell)]
        for register, (_, cell, value) in cells:
            if array := self._layout.arrays.get(register.full_name):
                for start in _starts(array, range(array.size)) if cell is None else [cell]:
                    self._ask(array.fill if cell is None else array.write, start, value)
        super().write(updates)

    def _checked(self, cell: RegisterCell) -> tuple[Cells, RegisterCell]:
        register = named("register", cell.register, self.schema.registers)
        register.indexes(cell.cell)
        Field(0, register.name, register.type.bits).check(cell.value)
        return register, cell

    def _cell_by_cell(self, update: Update) -> list[Update]:
        return [] if isinstance(update.entry, RegisterCell) else super()._cell_by_cell(update)

    def _ask(self, operation: int, index: int, value: int = 0) -> list[int]:
        _, width, cells = self._layout
        tag = os.urandom(TAG_BYTES - 2) + _ETHERTYPE.to_bytes(2, "big")
        head = tag + operation.to_bytes(OPERATION_BYTES, "big") + index.to_bytes(INDEX_BYTES, "big")
        frame = head + value.to_bytes(width, "big").ljust(width * cells, b"\0")
        values = self._exchange(frame, tag)[len(head) :]
        return [int.from_bytes(values[at * width :][:width], "big") for at in range(cells)]

    def _exchange(self, frame: bytes, tag: bytes) -> bytes:
        for _ in range(_TRIES):
            try:
                self._socket.send(frame)
                while not (answer := self._socket.recv(_LARGEST_FRAME_BYTES)).startswith(tag):
                    pass
                return answer
            except OSError:
                continue
        raise RunFailed(f"the switch at {self.remote.address} does not answer for its registers")


def _starts(array: register_door.Array, indexes: range) -> list[int]:
    """Of runs that cover `indexes`. None may pass the array's end, which BMv2 does not check."""
    return [min(start, array.size - array.run) for start in indexes[:: array.run]]
