"""Mininet's nodes, each a shell that holds a namespace, and the names of their interfaces.

Mininet's own way of making links takes several processes a link, so network.py makes them in
batches.
"""

import os
import re
import resource
from subprocess import Popen
from typing import Any

from mininet.node import Host

from bierlab.backends.lab.system import deaths, linux
from bierlab.errors import RunFailed
from bierlab.topology.graph import Port, Topology
from bierlab.topology.importers.p4_setup import Setup

_PLAIN_INTERFACE = re.compile(r"[A-Za-z0-9_.-]{1,15}")
_OPEN_FILES = 8192
"""Enough for a few descriptors a node."""


class Shell(Host):  # type: ignore[misc]
    """A node whose death is noticed. It is never terminated: it ends with the lab.

    Mininet keeps both ends of a node's terminal open, so it would wait for ever for a dead shell.
    """

    isSetup = True  # `needs` has looked for the tools, and names a remedy where Mininet would exit.

    def __init__(self, name: str, role: str) -> None:
        self.subject = f"the shell of {role}"
        try:
            super().__init__(name)
        except OSError as error:
            if self.shell is None:
                raise RunFailed(f"cannot start {self.subject}: {error.strerror}") from None
            raise RunFailed(f"{self.subject} died ({self.ending()})") from None

    def startShell(self, mnopts: str = "-d") -> None:
        """Without -c, with which mnexec tries to close each possible descriptor in turn."""
        super().startShell(mnopts)

    def _popen(self, command: list[str], **options: Any) -> Any:
        options["close_fds"] = True
        process = Popen(command, **options)
        self.sentinel = linux.pidfd(process.pid)
        os.close(self.slave)  # Reading the other end now fails once the shell has gone.
        return process

    def ending(self) -> str:
        return deaths.describe(self.shell.wait())


def prepare_for_shells() -> None:
    """Set what this process's node shells will inherit."""
    hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(_OPEN_FILES, hard), hard))
    # With these a shell would leave when idle, or lose the prompt that Mininet waits for.
    for name in "TMOUT", "PROMPT_COMMAND":
        os.environ.pop(name, None)


def interface_names(topology: Topology, setup: Setup) -> dict[Port, str]:
    """Mininet's name for each port, such as h1-eth0, where it fits Linux's 15 characters."""
    ports = [port for link in topology.links for port in (link.a, link.b)]
    ports += [port for ocs in topology.optical for port in ocs.ports]
    names = {port: f"{port.node}-eth{port.number}" for port in ports}
    names |= {Port(name, 0): host.interface for name, host in setup.hosts.items()}
    return {
        port: name if _PLAIN_INTERFACE.fullmatch(name) else f"port{number}"
        for number, (port, name) in enumerate(names.items())
    }
