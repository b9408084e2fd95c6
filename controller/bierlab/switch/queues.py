"""How many frames wait at each interface, which a program sees as the depth of its egress queue."""

import socket
import struct
from collections.abc import Iterator

_RTM_GETQDISC, _DUMP_REQUEST, _DONE_OR_ERROR = 38, 0x301, (2, 3)
_ROOT, _TCA_STATS = 0xFFFFFFFF, 3
_HEADER = struct.Struct("=IHH8x")  # nlmsghdr: length, type, flags
_QDISC = struct.Struct("=4xi4xI4x")  # tcmsg: interface, parent
_ATTRIBUTE = struct.Struct("=HH")
_FRAMES = struct.Struct("=28xI")  # qlen in tc_stats


class Queues:
    """The root qdiscs of this network namespace (rtnetlink(7))."""

    def __init__(self) -> None:
        self._socket = socket.socket(socket.AF_NETLINK, socket.SOCK_RAW)

    def depths(self) -> dict[int, int]:
        """By interface index."""
        found = {}
        for message in self._qdiscs():
            index, parent = _QDISC.unpack_from(message)
            if parent == _ROOT and (stats := dict(_attributes(message)).get(_TCA_STATS)):
                (found[index],) = _FRAMES.unpack_from(stats)
        return found

    def _qdiscs(self) -> Iterator[bytes]:
        size = _HEADER.size + _QDISC.size
        self._socket.send(_HEADER.pack(size, _RTM_GETQDISC, _DUMP_REQUEST) + bytes(_QDISC.size))
        while True:
            data, at = self._socket.recv(1 << 16), 0
            while at < len(data):
                length, kind, _ = _HEADER.unpack_from(data, at)
                if kind in _DONE_OR_ERROR:
                    return
                yield data[at + _HEADER.size : at + length]
                at += _aligned(length)


def _attributes(message: bytes) -> Iterator[tuple[int, bytes]]:
    at = _QDISC.size
    while at < len(message):
        length, kind = _ATTRIBUTE.unpack_from(message, at)
        yield kind, message[at + _ATTRIBUTE.size : at + length]
        at += _aligned(length)


def _aligned(length: int) -> int:
    return length + 3 & ~3
