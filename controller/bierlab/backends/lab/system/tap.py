"""Sees the frames of every link as they arrive, through one packet socket in the patch panel."""

import array
import socket
import struct
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from bierlab.backends.hosts.ring import Ring
from bierlab.topology.graph import Arc

_SO_ATTACH_FILTER = 26
_PACKET_TYPE = 0xFFFFF004
"""SKF_AD_OFF + SKF_AD_PKTTYPE."""
_LOAD_WORD, _LOAD_LENGTH, _LOAD_BYTE_AFTER_X, _SUBTRACT, _TO_X = 0x20, 0x80, 0x50, 0x14, 0x07
_IF_EQUAL, _RETURN = 0x15, 0x06
_INSTRUCTION = struct.Struct("HBBI")
_slot_stamp = struct.Struct("=16xII12xi").unpack_from
"""From a ring's slot: tpacket2_hdr's seconds and nanoseconds, and sockaddr_ll's interface."""


class Arrival(NamedTuple):
    arc: Arc
    frame: bytes
    time_ns: int

    @property
    def at_host(self) -> bool:
        return self.arc.dst.number == 0


class Tap(Ring):
    def __init__(
        self, opened: socket.socket, arcs: Mapping[int, Arc], ring_mb: int, ending: bytes = b""
    ) -> None:
        """`arcs` gives the arc that ends at each jack, by the jack's interface index.

        The kernel leaves out frames that do not end with `ending`, so they cannot fill the ring.
        """
        program = array.array("B", _filter(ending))
        pointer = struct.pack("HP", len(program) // _INSTRUCTION.size, program.buffer_info()[0])
        opened.setsockopt(socket.SOL_SOCKET, _SO_ATTACH_FILTER, pointer)
        super().__init__(opened, blocks=16 * ring_mb)
        self.drops()  # What overflowed the socket before it had a ring was never ours to see.
        self.arcs = arcs

    def arrivals(self) -> Iterator[Arrival]:
        """The frames that have arrived since the last call."""
        for frame in self.frames():
            seconds, nanoseconds, jack = _slot_stamp(self._memory, self._slots[self._next])
            if jack in self.arcs:
                yield Arrival(self.arcs[jack], bytes(frame), seconds * 10**9 + nanoseconds)


def _filter(ending: bytes) -> bytes:
    """Classic BPF that takes the frames which leave a jack and end with `ending`."""

    def require(value: int) -> list[tuple[int, int, int, int]]:
        return [(_IF_EQUAL, 1, 0, value), (_RETURN, 0, 0, 0)]

    program = [(_LOAD_WORD, 0, 0, _PACKET_TYPE), *require(socket.PACKET_OUTGOING)]
    program += [(_LOAD_LENGTH, 0, 0, 0), (_SUBTRACT, 0, 0, len(ending)), (_TO_X, 0, 0, 0)]
    for offset, byte in enumerate(ending):
        program += [(_LOAD_BYTE_AFTER_X, 0, 0, offset), *require(byte)]
    program.append((_RETURN, 0, 0, 0xFFFFFFFF))
    return b"".join(_INSTRUCTION.pack(*instruction) for instruction in program)
