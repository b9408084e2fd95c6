"""Notices when someone takes one of the lab's interfaces down, brings it up, or deletes it."""

import errno
import select
import socket
import struct
from collections.abc import Iterator, Mapping
from enum import Enum
from typing import NamedTuple

from bierlab.backends.lab.system import iproute
from bierlab.backends.lab.system.linux import in_network_of
from bierlab.topology.graph import Port

_RTMGRP_LINK, _RTM_DELLINK = 1, 17
_LINK_MESSAGE = struct.Struct("=IH10x4xiI")
"""From nlmsghdr the length and type, and from ifinfomsg the index and flags (rtnetlink(7))."""


class State(Enum):
    UP = "up again"
    DOWN = "down"
    DELETED = "deleted"


class Change(NamedTuple):
    port: Port
    was: State
    now: State


class _Namespace(NamedTuple):
    listener: socket.socket
    ports: dict[int, Port]
    """By interface index."""


class Monitor:
    def __init__(self, interfaces: Mapping[Port, str], pids: Mapping[str, int]) -> None:
        """`pids` has a process in the namespace of each node. Every interface must be up."""
        self._names = interfaces
        self.states = dict.fromkeys(interfaces, State.UP)
        self._poll = select.epoll()
        self._namespaces: dict[int, _Namespace] = {}
        for pid in set(pids.values()):
            self._listen(pid, [port for port in interfaces if pids[port.node] == pid])

    def _listen(self, pid: int, ports: list[Port]) -> None:
        with in_network_of(pid):
            listener = socket.socket(socket.AF_NETLINK, socket.SOCK_RAW | socket.SOCK_NONBLOCK)
            indexes = {socket.if_nametoindex(self._names[port]): port for port in ports}
        listener.bind((0, _RTMGRP_LINK))
        self._poll.register(listener, select.EPOLLIN)
        self._namespaces[listener.fileno()] = _Namespace(listener, indexes)

    def fileno(self) -> int:
        """Readable when there may be changes."""
        return self._poll.fileno()

    def changes(self) -> list[Change]:
        """Those since the last call, in order."""
        found = []
        for descriptor, _ in self._poll.poll(0):
            for port, state in self._reports(self._namespaces[descriptor]):
                if self.states[port] not in (state, State.DELETED):
                    found.append(Change(port, self.states[port], state))
                    self.states[port] = state
        return found

    def _reports(self, namespace: _Namespace) -> Iterator[tuple[Port, State]]:
        listener, ports = namespace
        overflowed = False
        while True:
            try:  # The kernel sends each notice on its own, and the start of one is enough.
                _, kind, index, flags = _LINK_MESSAGE.unpack(listener.recv(_LINK_MESSAGE.size))
            except BlockingIOError:
                break
            except OSError as error:
                if error.errno != errno.ENOBUFS:
                    raise
                overflowed = True
                continue
            if index in ports:
                yield ports[index], _state(None if kind == _RTM_DELLINK else flags)
        for port in ports.values() if overflowed else ():
            yield port, _state(iproute.flags(listener, self._names[port]))


def _state(flags: int | None) -> State:
    if flags is None:
        return State.DELETED
    return State.UP if flags & iproute.IFF_UP else State.DOWN
