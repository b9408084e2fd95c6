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
from bierlab.errors import BadInput, BierlabError, RunFailed
from bierlab.topology.graph import Port, Remote

_LOOPBACK = "127.0.0.1"
_FIRST_THRIFT_PORT = 19090
_START_TIMEOUT_S = 60
_POLL_S = 0.005
_FULL_QUEUES_CPU_S = 0.5
"""The CPU time in which a switch that never idles gets through all that it has queued."""


def remotes(spec: Spec) -> dict[str, Remote]:
    """Where each switch listens: on the lab's own loopback, unless it runs elsewhere."""
    port, device_id = spec.app.setup.first_grpc_port, spec.app.setup.first_device_id
    return {
        switch.name: switch.remote or Remote(f"{_LOOPBACK}:{port + index}", device_id + index)
        for index, switch in enumerate(spec.topology.switches)
    }


class Switches:
    def __init__(self, spec: Spec, interfaces: Callable[[], Mapping[Port, str]]) -> None:
        """`interfaces` gives those that a switch can open at the moment."""
        self.datapath: str | None = None
        self._spec, self._remotes = spec, remotes(spec)
        self._main: Callable[[str, list[str]], object] = self._become_bmv2
        self._options: Callable[[str], list[str]] = self._bmv2_options
        self._inherited: list[int] = []
        if spec.backend == "builtin":
            self._prepare_builtin()
        self._interfaces = interfaces
        self.running: dict[str, Child] = {}
        self.egress_drops: dict[str, int] = {}
        """Of each that runs, as the controller last found them."""
        self._other_drops = 0

    def _prepare_builtin(self) -> None:
        from bierlab.backends.lab.emulation.builtin import Builtin  # It is slow to import.

        builtin = Builtin(self._spec.app.switches)
        self._main, self._options = builtin.become, builtin.options
        self.datapath, self._inherited = builtin.datapath, builtin.descriptors

    def _become_bmv2(self, name: str, arguments: list[str]) -> None:
        """A user's program is given at the start, as over P4Runtime BMv2 hides why it fails."""
        app, program = self._spec.app.switches[name], "--no-p4"
        if not app.built_in:
            with open(descriptor := os.memfd_create("program", 0), "w", closefd=False) as file:
                file.write(app.program.bmv2_json)
            program = f"/proc/self/fd/{descriptor}"
        os.execvp(BMV2, [BMV2, program, *arguments])

    def _bmv2_options(self, name: str) -> list[str]:
        """Packaged builds would all take Thrift's port 9090, and leave a socket in /tmp."""
        options = {
            "--thrift-port": str(_FIRST_THRIFT_PORT + self._remotes[name].device_id),
            "--notifications-addr": "inproc://notifications",
        }
        words = [word for option in options.items() if option[0] in _bmv2_help() for word in option]
        if folder := self._spec.log_dir:
            return [*words, "--log-file", str(folder / name), "--log-flush"]
        # Or a build with logging would spend half its time wording messages that go nowhere.
        return [*words, "--log-level", "off"]

    def start(self, names: list[str]) -> None:
        """Start these switches side by side, and return once all of them listen."""
        for name in names:
            main = partial(self._main, name, self._arguments(name))
            self.running[name] = Child(main, self._inherited)
        deadline_s = time.monotonic() + _START_TIMEOUT_S
        for name in names:
            while not self._listens(name):
                if self.running[name].ended(_POLL_S) or time.monotonic() > deadline_s:
                    raise self._failure(name)

    def _failure(self, name: str) -> BierlabError:
        app, how = self._spec.app.switches[name], self.stop(name)
        if app.built_in or self._spec.backend != "bmv2":
            return RunFailed(f"switch {name} did not start ({how})")
        return BadInput(f"{app.source}: BMv2 did not start with it on {name} ({how})")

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
        extras, own = self._options(name), self._spec.app.setup.of_switch(name)
        target = ["--", "--grpc-server-addr", remote.address]
        target += ["--cpu-port", str(own.cpu_port)] * bool(own.cpu_port)
        target += ["--priority-queues", str(own.priority_queues)] * (own.priority_queues > 1)
        return [*ports, "--device-id", str(remote.device_id), *extras, *target]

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


@cache
def _bmv2_help() -> str:
    return iproute.run(BMV2, "--help")
