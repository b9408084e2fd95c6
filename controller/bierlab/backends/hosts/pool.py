"""The driver's end of the host processes."""

import os
import signal
import subprocess
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from multiprocessing import Pipe
from multiprocessing.connection import Connection, wait
from socket import socket
from time import monotonic
from typing import TypeVar

from bierlab.backends.hosts.worker import Job, Outcome, Status
from bierlab.backends.network import Memory, Progress
from bierlab.errors import RunFailed
from bierlab.transport.agent import MakeAgent

Message = TypeVar("Message")
_NOTICE_S, _NOTICE_A_HOST_S = 0.02, 0.0005
"""How long before the common start the hosts are told of it."""
_CHECK_EVERY_S = 0.5
_SILENCE_S = 20.0
"""A running host reports several times a second; one that is silent for this long is stuck."""


class Pool:
    """One process for each host, on that host's packet socket."""

    def __init__(self, sockets: Mapping[str, socket]) -> None:
        pipes = [Pipe() for _ in sockets]
        self._names = {ours: name for (ours, _), name in zip(pipes, sockets, strict=True)}
        self.pids: list[int] = []
        self.statuses: dict[str, Status] = {}
        """What each host last reported."""
        theirs = [
            end for s, (_, far) in zip(sockets.values(), pipes, strict=True) for end in (s, far)
        ]
        descriptors = [end.fileno() for end in theirs]
        command = [sys.executable, "-m", "bierlab.backends.hosts.worker", *map(str, descriptors)]
        self._process = subprocess.Popen(
            command,
            pass_fds=descriptors,
            stdin=subprocess.DEVNULL,
            cwd="/",  # Python must not import the user's socket.py or random.py.
            start_new_session=True,
        )
        for end in theirs:
            end.close()

    def close(self) -> None:
        for control in self._names:
            control.close()
        os.killpg(self._process.pid, signal.SIGKILL)  # a stuck host would never notice
        self._process.wait()

    def load(self, agents: Sequence[MakeAgent], memories: Sequence[Memory]) -> None:
        for control, agent, memory in zip(self._names, agents, memories, strict=True):
            with self._naming_a_death(control):
                control.send(Job(agent, len(memory)))
                control.send_bytes(memory.data)
        self.pids = [self._receive(control, int) for control in self._names]

    def start(self) -> float:
        """Start all hosts at one instant, and return it, on the monotonic clock."""
        start_s = monotonic() + _NOTICE_S + _NOTICE_A_HOST_S * len(self._names)
        self._send_to_all(start_s)
        return start_s

    def wait(self, progress: Progress, check: Callable[[], None]) -> None:
        """Return when all hosts are done. `check` raises if the network has failed."""
        names = self._names
        statuses = self.statuses = dict.fromkeys(names.values(), Status(0, False, {}))
        heard_s = dict.fromkeys(statuses, monotonic())
        checked_s = monotonic()
        while running := [host for host, status in statuses.items() if not status.done]:
            ready = wait(list(names), _CHECK_EVERY_S)
            for control, host in names.items():
                if control in ready:
                    statuses[host], heard_s[host] = self._receive(control, Status), monotonic()
            if monotonic() - checked_s > _CHECK_EVERY_S:
                checked_s = monotonic()
                check()
                progress(sum(status.received_chunks for status in statuses.values()))
                if stuck := [host for host in running if checked_s - heard_s[host] > _SILENCE_S]:
                    raise RunFailed(f"the process of host {stuck[0]} is stuck")

    def finish(self, memories: Sequence[Memory]) -> list[Outcome]:
        """Stop the agents, and copy each host's buffer back."""
        self._send_to_all(None)
        outcomes = []
        for control, memory in zip(self._names, memories, strict=True):
            outcomes.append(self._receive(control, Outcome))
            with self._naming_a_death(control):
                control.recv_bytes_into(memory.data)
        return outcomes

    def _send_to_all(self, message: float | None) -> None:
        for control in self._names:
            with self._naming_a_death(control):
                control.send(message)

    def _receive(self, control: Connection, expected: type[Message]) -> Message:
        with self._naming_a_death(control):
            message = control.recv()
        if isinstance(message, RunFailed):
            raise message
        assert isinstance(message, expected)
        return message

    @contextmanager
    def _naming_a_death(self, control: Connection) -> Iterator[None]:
        try:
            yield
        except (EOFError, OSError):
            raise RunFailed(f"the process of host {self._names[control]} died") from None
