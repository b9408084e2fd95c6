"""Sees the frames of every link as they arrive, through one packet socket in the patch panel."""

import array
import socket
import struct
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from bierlab.backends.hosts.ring import Ring
from bierlab.topology.graph import Arc

_SO_ATTACH_FILTER = 26
_instruction = struct.Struct("HBBI").pack
_ONLY_OUTGOING = b"".join(
    [
        _instruction(0x20, 0, 0, 0xFFFFF004),  # Load the packet type (SKF_AD_PKTTYPE).
        _instruction(0x15, 0, 1, socket.PACKET_OUTGOING),
        _instruction(0x06, 0, 0, 0xFFFFFFFF),
        _instruction(0x06, 0, 0, 0),
    ]
)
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
    def __init__(self, opened: socket.socket, arcs: Mapping[int, Arc], ring_mb: int) -> None:
        """`arcs` gives the arc that ends at each jack, by the jack's interface index."""
        program = array.array("B", _ONLY_OUTGOING)
        instructions = len(_ONLY_OUTGOING) // 8
        pointer = struct.pack("HP", instructions, program.buffer_info()[0])
        opened.setsockopt(socket.SOL_SOCKET, _SO_ATTACH_FILTER, pointer)
        super().__init__(opened, blocks=16 * ring_mb)
        self.arcs = arcs

    def arrivals(self) -> Iterator[Arrival]:
        """The frames that have arrived since the last call."""
        for frame in self.frames():
            seconds, nanoseconds, jack = _slot_stamp(self._memory, self._slots[self._next])
            if jack in self.arcs:
                yield Arrival(self.arcs[jack], bytes(frame), seconds * 10**9 + nanoseconds)
