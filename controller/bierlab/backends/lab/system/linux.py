"""Linux calls that Python 3.10, or some builds of it, wrap badly or not at all."""

import ctypes
import errno
import os
import select
import signal
import socket
import stat
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO

if sys.platform != "win32":  # There it is only imported, by runs that need no lab.
    _libc = ctypes.CDLL(None, use_errno=True)
_PR_SET_PDEATHSIG = _MFD_CLOEXEC = 1
_CLONE_NEWNET = 0x40000000
_SYS_PIDFD_OPEN, _SYS_PIDFD_GETFD = 434, 438  # The same numbers on every architecture.


def _checked(result: int) -> int:
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result


def setns(namespace: int) -> None:
    _checked(_libc.setns(namespace, 0))


DYING_WITH_PARENT = "setpriv", "--pdeathsig", "KILL"
"""Goes before a command. A `preexec_fn` would run gRPC's fork handlers, which can abort."""


def die_with_parent() -> None:
    _checked(_libc.prctl(_PR_SET_PDEATHSIG, signal.SIGKILL))


def pidfd(pid: int) -> int:
    """A descriptor that becomes readable when the process ends."""
    return _checked(_libc.syscall(_SYS_PIDFD_OPEN, pid, 0))


def sockets_of(pid: int) -> Iterator[socket.socket]:
    """A copy of each socket that a child process has open."""
    with os.fdopen(pidfd(pid), "rb") as process:
        for number in os.listdir(f"/proc/{pid}/fd"):  # noqa: PTH208 (see read_text)
            copy = _libc.syscall(_SYS_PIDFD_GETFD, process.fileno(), int(number), 0)
            if copy < 0 and ctypes.get_errno() == errno.EBADF:  # It was closed meanwhile.
                continue
            if stat.S_ISSOCK(os.fstat(_checked(copy)).st_mode):
                yield socket.socket(fileno=copy)
            else:
                os.close(copy)


def memory_file() -> IO[bytes]:
    """An empty file with no name, which a full disk does not hinder."""
    return os.fdopen(_checked(_libc.memfd_create(b"bierlab", _MFD_CLOEXEC)), "w+b")


def readable(descriptors: list[int], timeout_s: float | None = None) -> list[int]:
    """Like `select`, without its limit of 1,024 on a descriptor's number."""
    poller = select.poll()
    for descriptor in descriptors:
        poller.register(descriptor, select.POLLIN)
    return [ready for ready, _ in poller.poll(None if timeout_s is None else timeout_s * 1000)]


def read_text(path: str) -> str:
    """For paths that a lab reads all day. `Path` interns their parts, which grows the heap."""
    with open(path, errors="replace") as file:  # noqa: PTH123
        return file.read()


@contextmanager
def in_network_of(pid: int) -> Iterator[None]:
    """Sockets and processes made inside the block belong to the network namespace of `pid`."""
    with _returning(), open(f"/proc/{pid}/ns/net") as theirs:  # noqa: PTH123
        setns(theirs.fileno())
        yield


@contextmanager
def in_empty_network() -> Iterator[None]:
    """The same for a new namespace, which has no interface but a loopback that is down."""
    with _returning():
        _checked(_libc.unshare(_CLONE_NEWNET))
        yield


@contextmanager
def _returning() -> Iterator[None]:
    with open("/proc/self/ns/net") as ours:  # noqa: PTH123
        try:
            yield
        finally:
            setns(ours.fileno())
