"""One process for each switch, BMv2's or the built-in one, and where each serves P4Runtime."""

import os
import socket
import time
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from functools import cache, partial

from bierlab.backends.hosts.ring import socket_drops
from bierlab.backends.lab.needs import BMV2
from bierlab.backends.lab.spec import Backlog, Spec
from bierlab.backends.lab.system import iproute, linux
from bierlab.backends.lab.system.child import Child
from bierlab.errors import RunFailed
from bierlab.topology.graph import Port, Remote, Topology

_LOOPBACK = "127.0.0.1"
_FIRST_GRPC_PORT = 9559
_FIRST_THRIFT_PORT = 19090
_START_TIMEOUT_S = 60
_POLL_S = 0.005
_FULL_QUEUES_CPU_S = 0.5
"""The CPU time in which a switch that never idles gets through all that it has queued."""


def remotes(topology: Topology) -> dict[str, Remote]:
    """Where each switch listens: on the lab's own loopback, unless it runs elsewhere."""
    return {
        switch.name: switch.remote or Remote(f"{_LOOPBACK}:{_FIRST_GRPC_PORT + index}", index + 1)
        for index, switch in enumerate(topology.switches)
    }


class Switches:
    def __init__(self, spec: Spec, interfaces: Callable[[], Mapping[Port, str]]) -> None:
        """`interfaces` gives those that a switch can open at the moment."""
        self.datapath: str | None = None
        self._main: Callable[[list[str]], object] = _bmv2_main
        self._options: Callable[[int], list[str]] = _bmv2_options
        if spec.backend == "builtin":
            self._prepare_builtin(spec)
        self._remotes = remotes(spec.topology)
        self._interfaces = interfaces
        self.running: dict[str, Child] = {}
        self.egress_drops: dict[str, int] = {}
        """Of each that runs, as the controller last found them."""
        self._other_drops = 0

    def _prepare_builtin(self, spec: Spec) -> None:
        """Import and compile once here, for every switch that is forked to share."""
        from bierlab.switch.datapath import why_not_ebpf
        from bierlab.switch.program import Program
        from bierlab.switch.server import main

        obstacle = why_not_ebpf(Program(spec.program.bmv2_json, spec.program.p4info_text))
        self.datapath = f"user space ({obstacle})" if obstacle else "eBPF"
        self._main = main
        self._options = lambda _: ["--datapath", "user" if obstacle else "ebpf"]

    def start(self, names: list[str]) -> None:
        """Start these switches side by side, and return once all of them listen."""
        for name in names:
            self.running[name] = Child(partial(self._main, self._arguments(name)))
        deadline_s = time.monotonic() + _START_TIMEOUT_S
        for name in names:
            while not self._listens(name):
                if self.running[name].ended(_POLL_S) or time.monotonic() > deadline_s:
                    raise RunFailed(f"switch {name} did not start ({self.stop(name)})")

    def stop(self, name: str) -> str:
        """End the switch if it still runs, and say how it ended."""
        self._other_drops += self.egress_drops.pop(name, 0) + _overflow(self.running[name])
        return self.running.pop(name).end()

    def drops(self) -> int:
        """The frames for which a switch had no room, on their way in or out."""
        self._other_drops += sum(map(_overflow, self.running.values()))
        return self._other_drops + sum(self.egress_drops.values())

    def backlogs(self, names: Iterable[str]) -> dict[str, Backlog]:
        """Those of these switches that may hold frames, counted in seconds of their own CPU."""
        return {
            name: Backlog(child.cpu_s(), _FULL_QUEUES_CPU_S)
            for name in names
            if (child := self.running.get(name)) and not child.idle()
        }

    def _arguments(self, name: str) -> list[str]:
        remote = self._remotes[name]
        ports = [
            word
            for port, interface in self._interfaces().items()
            if port.node == name
            for word in ("-i", f"{port.number}@{interface}")
        ]
        extras = self._options(remote.device_id)
        target = ["--", "--grpc-server-addr", remote.address]
        return [*ports, "--device-id", str(remote.device_id), "--no-p4", *extras, *target]

    def _listens(self, name: str) -> bool:
        port = int(self._remotes[name].address.rpartition(":")[2])
        with socket.socket() as attempt:
            return attempt.connect_ex((_LOOPBACK, port)) == 0


def _overflow(switch: Child) -> int:
    """The frames that found a packet socket of the switch full, since the last call."""
    dropped = 0
    with suppress(OSError):  # It has died, or the kernel is older than 5.6.
        for opened in linux.sockets_of(switch.pid):
            with opened:
                dropped += socket_drops(opened) if opened.family == socket.AF_PACKET else 0
    return dropped


def _bmv2_main(arguments: list[str]) -> None:
    os.execvp(BMV2, [BMV2, *arguments])


def _bmv2_options(device_id: int) -> list[str]:
    """Packaged builds would otherwise all take Thrift's port 9090 and leave a socket in /tmp."""
    options = {
        "--thrift-port": str(_FIRST_THRIFT_PORT + device_id),
        "--notifications-addr": "inproc://notifications",
    }
    return [word for option in options.items() if option[0] in _bmv2_help() for word in option]


@cache
def _bmv2_help() -> str:
    return iproute.run(BMV2, "--help")
