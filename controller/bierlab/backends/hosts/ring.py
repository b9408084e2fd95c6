"""Receives from a packet socket through a ring shared with the kernel (packet(7), TPACKET_V2).

A batch of frames then costs no system call and no copy, and its depth does not depend on
net.core.rmem_max, which a rootless lab cannot raise.
"""

import mmap
import socket
import struct
from collections.abc import Iterator

_SOL_PACKET, _RX_RING, _STATISTICS, _VERSION, _TPACKET_V2 = 263, 5, 6, 10, 1
_BLOCK_BYTES, _SLOT_BYTES = 1 << 16, 5040
_slot_header = struct.Struct("=I4xIH").unpack_from  # status, captured length, offset of the frame
_FREE = bytes(4)


class Ring:
    def __init__(self, sock: socket.socket, blocks: int = 48) -> None:
        self._socket = sock
        self._slots = [
            block * _BLOCK_BYTES + slot * _SLOT_BYTES
            for block in range(blocks)
            for slot in range(_BLOCK_BYTES // _SLOT_BYTES)
        ]
        shape = struct.pack("=4I", _BLOCK_BYTES, blocks, _SLOT_BYTES, len(self._slots))
        sock.setsockopt(_SOL_PACKET, _VERSION, _TPACKET_V2)
        sock.setsockopt(_SOL_PACKET, _RX_RING, shape)
        self._memory = memoryview(mmap.mmap(sock.fileno(), _BLOCK_BYTES * blocks))
        self._next = 0

    def frames(self) -> Iterator[memoryview]:
        """The frames that are waiting, up to one turn of the ring. Each is valid until the next."""
        memory, slots = self._memory, self._slots
        for _ in slots:
            slot = slots[self._next]
            status, length, offset = _slot_header(memory, slot)
            if not status:
                return
            yield memory[slot + offset : slot + offset + length]
            memory[slot : slot + 4] = _FREE
            self._next = (self._next + 1) % len(slots)

    def drops(self) -> int:
        return socket_drops(self._socket)


def socket_drops(sock: socket.socket) -> int:
    """Frames that found a packet socket full since the last call."""
    return int(struct.unpack("=2I", sock.getsockopt(_SOL_PACKET, _STATISTICS, 8))[1])
