"""Frames from a packet socket, many in one system call.

`socket.recvmsg` takes two calls for each frame, as it also asks for the interface's name.
"""

import ctypes
import mmap
import socket
import struct
from ctypes import c_int, c_size_t, c_uint, c_uint16, c_uint32, c_void_p

from bierlab.switch.layout import MAX_FRAME_BYTES

VNET_HEADER = struct.Struct("=2xH6x")
"""struct virtio_net_hdr, of which we use only how many bytes the kernel is to keep in one piece."""
_ROOM_BYTES = VNET_HEADER.size + MAX_FRAME_BYTES + 1
"""One over, so that the pipeline sees that a frame is too long."""
_VLAN_VALID = 1 << 4
_MACS_BYTES = 12


class _Piece(ctypes.Structure):
    """struct iovec."""

    _fields_ = (("start", c_void_p), ("size", c_size_t))


class _Auxiliary(ctypes.Structure):
    """struct cmsghdr, and its struct tpacket_auxdata."""

    _fields_ = (
        ("size", c_size_t),
        ("level_and_type", c_int * 2),
        ("status", c_uint32),
        ("lengths_and_offsets", c_uint32 * 3),
        ("vlan_tci", c_uint16),
        ("vlan_tpid", c_uint16),
    )


class _Header(ctypes.Structure):
    """struct msghdr."""

    _fields_ = (
        ("name", c_void_p),
        ("name_size", c_uint),
        ("pieces", ctypes.POINTER(_Piece)),
        ("piece_count", c_size_t),
        ("auxiliary", ctypes.POINTER(_Auxiliary)),
        ("auxiliary_size", c_size_t),
        ("flags", c_int),
    )


class _Message(ctypes.Structure):
    """struct mmsghdr."""

    _fields_ = (("header", _Header), ("size", c_uint))


class Receiver:
    """Room for `most` frames, from any sockets with PACKET_AUXDATA and PACKET_VNET_HDR."""

    def __init__(self, most: int) -> None:
        self._recvmmsg = ctypes.CDLL(None).recvmmsg
        self._memory, self._messages = mmap.mmap(-1, most * _ROOM_BYTES), (_Message * most)()
        self._places = [self._prepare(index) for index in range(most)]

    def _prepare(self, index: int) -> tuple[int, _Message, _Auxiliary]:
        start, auxiliary = index * _ROOM_BYTES, _Auxiliary()
        piece = _Piece(
            ctypes.addressof(ctypes.c_char.from_buffer(self._memory, start)), _ROOM_BYTES
        )
        self._messages[index].header = _Header(
            None, 0, ctypes.pointer(piece), 1, ctypes.pointer(auxiliary), ctypes.sizeof(auxiliary)
        )
        return start, self._messages[index], auxiliary

    def take(self, link: socket.socket) -> list[bytes]:
        """What is waiting. It is nothing if the interface has gone down."""
        count = self._recvmmsg(link.fileno(), self._messages, len(self._places), 0, None)
        frames = []
        for start, message, auxiliary in self._places[: max(count, 0)]:
            frame = self._memory[start + VNET_HEADER.size : start + message.size]
            if auxiliary.status & _VLAN_VALID:  # the kernel has lifted the tag out
                tag = struct.pack("!HH", auxiliary.vlan_tpid, auxiliary.vlan_tci)
                frame = frame[:_MACS_BYTES] + tag + frame[_MACS_BYTES:]
            frames.append(frame)
        return frames
