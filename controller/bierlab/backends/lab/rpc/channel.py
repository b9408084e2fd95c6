"""How a client finds a lab and talks to it: one request and one reply a connection.

A lab listens on an abstract unix socket, which needs no file and vanishes with the lab. Such a
socket has no permissions, so each side checks the other's user before it reads a byte.
"""

import os
import pickle
import re
import socket
import struct
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from bierlab.backends.lab.rpc.calls import Call, WithDescriptors, result_of
from bierlab.errors import BadInput, RunFailed, unknown

_NAME = re.compile(r"[A-Za-z0-9_][A-Za-z0-9_.-]{0,63}")
_MAX_DESCRIPTORS = 8
PRIVATE_PREFIX = "_"
"""Starts the name of a lab that belongs to one caller. No command picks it by default."""


class Peer(NamedTuple):
    pid: int
    uid: int


def _prefix() -> str:
    if sys.platform != "linux":
        raise BadInput("a lab needs Linux; use `bierlab run --backend sim`, or the Vagrant machine")
    return f"bierlab/{os.geteuid()}/"


def address(name: str) -> str:
    if not _NAME.fullmatch(name):
        raise BadInput(f"bad lab name {name!r}; use up to 64 letters, digits, '_', '.' and '-'")
    return f"\0{_prefix()}{name}"


def running() -> list[str]:
    """The names of this user's labs."""
    sockets = Path("/proc/net/unix")
    text = sockets.read_text(errors="replace") if sockets.exists() else ""
    return sorted(set(re.findall(rf" @{_prefix()}({_NAME.pattern})$", text, re.MULTILINE)))


def peer(connection: socket.socket) -> Peer:
    credentials = struct.Struct("iII")
    raw = connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, credentials.size)
    return Peer(*credentials.unpack(raw)[:2])


def send(connection: socket.socket, message: object, descriptors: Sequence[int] = ()) -> None:
    socket.send_fds(connection, [b"m"], descriptors)
    connection.sendall(pickle.dumps(message))


def receive(connection: socket.socket) -> tuple[object, list[int]]:
    """The message and the descriptors sent with it. Raises EOFError if the other side has gone."""
    _, descriptors, _, _ = socket.recv_fds(connection, 1, _MAX_DESCRIPTORS)
    for descriptor in descriptors:
        os.set_inheritable(descriptor, False)
    with connection.makefile("rb") as stream:
        return pickle.load(stream), descriptors


def connect(name: str) -> socket.socket:
    """A connection to this user's lab. Raises ConnectionError if there is none."""
    connection = socket.socket(socket.AF_UNIX)
    try:
        connection.connect(address(name))
        if peer(connection).uid != os.geteuid():
            raise BadInput(f"another user holds the lab name {name!r}; choose another --name")
    except BaseException:
        connection.close()
        raise
    return connection


def request(name: str, call: Call, timeout_s: float | None = None) -> object:
    """Have the lab's supervisor carry out a call, and return its result."""
    try:
        with connect(name) as connection:
            connection.settimeout(timeout_s)
            send(connection, call)
            outcome, descriptors = receive(connection)
    except TimeoutError:
        raise RunFailed(f"the lab {name} did not answer in {timeout_s} s") from None
    except (ConnectionError, EOFError):
        raise RunFailed(f"the lab {name} has stopped") from None
    return WithDescriptors(descriptors, outcome) if descriptors else result_of(outcome)


def reply(connection: socket.socket, outcome: object) -> None:
    if not isinstance(outcome, WithDescriptors):
        send(connection, outcome)
        return
    try:
        send(connection, outcome.value, outcome.descriptors)
    finally:
        for descriptor in outcome.descriptors:
            os.close(descriptor)


def choose(name: str | None) -> str:
    """The lab that `name` means: with no name, the only one that is up."""
    names = running()
    public = [candidate for candidate in names if not candidate.startswith(PRIVATE_PREFIX)]
    if name in names:
        return name
    if not public:
        raise BadInput("you have no lab up; start one with `bierlab up TOPO`")
    if name is not None:
        raise unknown("lab", name, public)
    if len(public) > 1:
        raise BadInput(f"several labs are up ({', '.join(public)}); choose one with --name")
    return public[0]
