"""Says how a process ended, and blames a failure on the death that caused it."""

import os
import signal
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import IO, Protocol

from bierlab.backends.lab.system import linux
from bierlab.errors import RunFailed

_LOG_TAIL_BYTES = 2000
_DYING_S = 1
"""A process loses its files and namespaces a while before the kernel reports its end."""


class Process(Protocol):
    sentinel: int
    """Readable once the process has ended."""

    def ending(self) -> str:
        """Wait for the process to end, and say how it did."""


def describe(status: int, said: str = "") -> str:
    """`status` is as `subprocess` gives it: a signal's number is negated."""
    if status < 0:
        return f"signal {-status}, {signal.strsignal(-status)}"
    return f"exit status {status}: {said}" if said else f"exit status {status}"


def last_line(log: IO[bytes]) -> str:
    log.seek(max(0, log.seek(0, os.SEEK_END) - _LOG_TAIL_BYTES))
    return log.read().decode(errors="replace").strip().rpartition("\n")[2]


def check_alive(processes: Mapping[str, Process], within_s: float = 0) -> None:
    """Raise RunFailed if one has ended. The keys are the subjects of its sentence."""
    ended = linux.readable([process.sentinel for process in processes.values()], within_s)
    for name, process in processes.items():
        if process.sentinel in ended:
            raise RunFailed(f"{name} died ({process.ending()})") from None


@contextmanager
def blaming(processes: Mapping[str, Process]) -> Iterator[None]:
    """If the block fails and one of these has died, report the death in place of its symptom."""
    try:
        yield
    except (OSError, RunFailed):
        if processes:
            check_alive(processes, _DYING_S)
        raise
