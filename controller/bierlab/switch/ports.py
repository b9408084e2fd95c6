"""A switch's interfaces, joined to a pipeline in user space or in the kernel."""

import fcntl
import os
import select
import socket
import struct
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cached_property

from bierlab.errors import BadInput
from bierlab.switch.kernel import bpf
from bierlab.switch.kernel.target import KernelTarget
from bierlab.switch.receiving import VNET_HEADER, Receiver
from bierlab.switch.target import Target

BUFFER_BYTES = 4 << 20
FRAMES_A_TURN = 32
"""How many frames one port may bring before the others are served."""

_ETH_P_ALL = 3
_SOL_PACKET, _ADD_MEMBERSHIP, _AUXDATA, _IGNORE_OUTGOING, _PROMISCUOUS = 263, 1, 8, 23, 1
_VNET_HDR = 15
_SO_SNDBUFFORCE, _SO_RCVBUFFORCE = 32, 33
_SIOCGIFFLAGS, _IFF_RUNNING, _IFREQ = 0x8913, 0x40, struct.Struct("16sH22x")

Elsewhere = Callable[[int, bytes], None]
"""Takes a frame for a port that has no interface."""


def ifindexes(interfaces: Mapping[int, str]) -> dict[int, int]:
    return {port: _ifindex(name) for port, name in interfaces.items()}


def _ifindex(name: str) -> int:
    try:
        return socket.if_nametoindex(name)
    except OSError:
        raise BadInput(f"there is no interface {name!r}; `ip link` lists them") from None


def listen_to_all(indexes: Mapping[int, int]) -> socket.socket:
    """Keeps the interfaces promiscuous for as long as the socket is open."""
    try:
        holder = socket.socket(socket.AF_PACKET, socket.SOCK_RAW)
    except PermissionError:
        raise BadInput("using an interface takes CAP_NET_RAW; run as root") from None
    for index in indexes.values():
        holder.setsockopt(_SOL_PACKET, _ADD_MEMBERSHIP, struct.pack("=iH10x", index, _PROMISCUOUS))
    return holder


def running(interfaces: Mapping[int, str]) -> set[int]:
    """The ports whose links are up."""
    ports = set()
    with socket.socket(socket.AF_UNIX) as probe:
        for port, name in interfaces.items():
            with suppress(OSError):  # the interface has been deleted
                reply = fcntl.ioctl(probe, _SIOCGIFFLAGS, _IFREQ.pack(name.encode(), 0))
                if _IFREQ.unpack(reply)[1] & _IFF_RUNNING:
                    ports.add(port)
    return ports


class UserPorts:
    def __init__(self, interfaces: Mapping[int, str], target: Target, elsewhere: Elsewhere) -> None:
        self.target, self._elsewhere = target, elsewhere
        self._sockets = {port: _open(name) for port, name in interfaces.items()}
        self._ports = {link.fileno(): port for port, link in self._sockets.items()}
        self._poll, self._receiver = select.epoll(), Receiver(FRAMES_A_TURN)
        for descriptor in self._ports:
            self._poll.register(descriptor, select.EPOLLIN)

    def replace(self, target: Target) -> None:
        self.target = target

    def serve(self, timeout_s: float) -> None:
        for descriptor, _ in self._poll.poll(timeout_s):
            port = self._ports[descriptor]
            for frame in self._receiver.take(self._sockets[port]):
                self.inject(port, frame)

    def inject(self, port: int, frame: bytes) -> None:
        target = self.target
        for out, copy in target.process(port, frame, time.monotonic_ns() - target.clock.epoch_ns):
            link = self._sockets.get(out)
            if link is None:
                self._elsewhere(out, copy)
                continue
            try:  # noqa: SIM105 (suppress costs a fifth of a send)
                link.send(VNET_HEADER.pack(len(copy)) + copy)
            except OSError:
                pass  # the link is down or its queue is full

    def close(self) -> None:
        for link in self._sockets.values():
            link.close()


def _open(interface: str) -> socket.socket:
    link = socket.socket(socket.AF_PACKET, socket.SOCK_RAW | socket.SOCK_NONBLOCK)
    link.setsockopt(_SOL_PACKET, _AUXDATA, 1)
    # Or the kernel would put a frame of 4 KiB or more in pages, and then copy it into one piece.
    link.setsockopt(_SOL_PACKET, _VNET_HDR, 1)
    link.setsockopt(_SOL_PACKET, _IGNORE_OUTGOING, 1)
    for forced, capped in (_SO_SNDBUFFORCE, socket.SO_SNDBUF), (_SO_RCVBUFFORCE, socket.SO_RCVBUF):
        link.setsockopt(socket.SOL_SOCKET, capped, BUFFER_BYTES)
        with suppress(PermissionError):  # only real root may pass the machine's limit
            link.setsockopt(socket.SOL_SOCKET, forced, BUFFER_BYTES)
    link.bind((interface, _ETH_P_ALL))
    return link


class KernelPorts:
    def __init__(
        self, indexes: Mapping[int, int], target: KernelTarget, elsewhere: Elsewhere
    ) -> None:
        self.target, self._elsewhere = target, elsewhere
        self._links: list[int] = []
        self._indexes = indexes
        try:
            for index in indexes.values():
                self._links.append(bpf.attach(target.descriptor, index))
        except OSError:
            self.close()
            raise

    def replace(self, target: KernelTarget) -> None:
        for link in self._links:
            with suppress(OSError):  # its interface has been deleted
                bpf.replace(link, target.descriptor)
        self.target = target

    def serve(self, timeout_s: float) -> None:
        target, poll = self.target, select.poll()
        poll.register(target.outbox, select.POLLIN)
        poll.poll(1000 * timeout_s)
        for port, frame in target.collect():
            (self._send if port in self._indexes else self._elsewhere)(port, frame)

    def _send(self, port: int, frame: bytes) -> None:
        """A frame that the kernel would not resize."""
        with suppress(OSError):  # the link is down or its queue is full
            self._sender.sendto(frame, (socket.if_indextoname(self._indexes[port]), 0))

    @cached_property
    def _sender(self) -> socket.socket:
        return socket.socket(socket.AF_PACKET, socket.SOCK_RAW | socket.SOCK_NONBLOCK)

    def inject(self, port: int, frame: bytes) -> None:
        self.target.inject(port, frame)

    def close(self) -> None:
        for link in self._links:
            os.close(link)
