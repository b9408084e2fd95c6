"""The Python interface of a lab. It imports little, so that lab commands start at once."""

from __future__ import annotations

import os
import socket
import subprocess
import sys
import time
from collections.abc import Iterable, Sequence
from contextlib import closing
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from bierlab.backends.lab.caller import flush, launch
from bierlab.backends.lab.rpc import channel
from bierlab.backends.lab.rpc.interfaces import Stubs
from bierlab.backends.lab.spec import Counters, Status
from bierlab.backends.lab.system import linux
from bierlab.errors import BadInput

if TYPE_CHECKING:
    from socket import socket as Socket

    from bierlab.backends.events import Event
    from bierlab.backends.lab.caller.watch import Watch
    from bierlab.backends.network import Hop
    from bierlab.control.apps.app import App
    from bierlab.control.apps.journey import Journey
    from bierlab.control.apps.loading import AllEntries, Programs
    from bierlab.control.apps.p4switch import P4Switch
    from bierlab.control.describe import SwitchTables
    from bierlab.control.p4runtime import P4RuntimeDevice
    from bierlab.topology.graph import Topology

_ENTER = "bierlab.backends.lab.caller.enter"
_Lab = TypeVar("_Lab", bound="Lab")


class Lab:
    """A running lab. Any thread or forked process may use it.

    As a context manager, it stops a lab that `start` made, and leaves one that `attach` found.
    """

    def __init__(self, name: str, process: subprocess.Popen[bytes] | None = None) -> None:
        self.name = name
        self._process = process
        self.rpc = Stubs(name)
        identity = self.rpc.supervisor.identity()
        self.backend, self.p4_sha256, self.queue_bytes, self.slots, self._deaths_seen = identity

    @classmethod
    def start(
        cls: type[_Lab],
        topology: App | Topology | str | Path,
        backend: str = "auto",
        *,
        name: str | None = None,
        program: Programs = None,
        entries: AllEntries = None,
        cpu_port: int | None = None,
        pcap_dir: Path | None = None,
        log_dir: Path | None = None,
    ) -> _Lab:
        """Start a lab and return once it forwards. One without a name ends with this process.

        `program` and `entries` are those of `load_app`, whose result may be given instead.
        """
        from bierlab.control.apps.app import App
        from bierlab.control.apps.loading import load_app

        if name is None:
            name = f"{channel.PRIVATE_PREFIX}{os.getpid()}-{os.urandom(4).hex()}"
        elif name.startswith(channel.PRIVATE_PREFIX):
            raise BadInput(f"bad lab name {name!r}; begin it with a letter or a digit")
        if isinstance(topology, App) and (program or entries):
            raise BadInput("an App has its programs and entries; give those to `load_app`")
        app = topology if isinstance(topology, App) else load_app(topology, program, entries)
        app = app if cpu_port is None else app.with_cpu_port(cpu_port)
        spec = launch.specify(name, app, backend, pcap_dir, log_dir)
        return cls(name, launch.start(spec))

    @classmethod
    def attach(cls: type[_Lab], name: str | None = None) -> _Lab:
        """The lab with this name or, with none, the only one that this user has up."""
        return cls(channel.choose(name))

    def __enter__(self: _Lab) -> _Lab:
        return self

    def __exit__(self, *_: object) -> None:
        if self._process:
            self.stop()

    def stop(self) -> None:
        """Complete the pcap files, and return once every process of the lab has ended."""
        try:
            launch.stop(self.name)
        finally:
            if self._process:
                self._process.wait()

    # Looking

    @cached_property
    def topology(self) -> Topology:
        """The lab's graph, as it was when first asked for. `groups` is always today's."""
        return self.rpc.supervisor.topology()

    @cached_property
    def runs_bier(self) -> bool:
        """False if every switch runs a user's own program."""
        return self.rpc.supervisor.built_in() is not None

    def status(self) -> Status:
        return self.rpc.supervisor.status()

    def check(self) -> None:
        """Raise RunFailed if a switch is stopped, or has died since we attached."""
        self.rpc.processes.check(self._deaths_seen)

    def link_bytes(self) -> list[int]:
        """For each of `topology.arcs`, the bytes delivered or lost; queue drops are left out."""
        return self.rpc.emulation.link_bytes()

    def settled_link_bytes(self) -> list[int]:
        """The same once nothing moves any more, or some hops later if traffic goes on."""
        switches = [switch.name for switch in self.topology.switches]
        return flush.settled_link_bytes(self.rpc.emulation, switches)

    def queue_drops(self) -> int:
        """The frames that found the queue of a link or a switch full."""
        return self.rpc.supervisor.queue_drops()

    def counters(self) -> Counters:
        return self.rpc.emulation.counters()

    def events(self, since_s: float) -> list[Event]:
        """The faults that stood at this time of the monotonic clock, and all events since."""
        return self.rpc.supervisor.events(since_s)

    def drops(self) -> dict[str, dict[str, int]]:
        """For each switch that answers, the packets that it has dropped, by reason."""
        return self.rpc.controller.drops()

    def watch(self, ending: bytes = b"") -> closing[Watch]:
        """A context manager that sees every frame on every link, or those with this `ending`."""
        from bierlab.backends.lab.caller.watch import Watch

        return closing(Watch(self.rpc.emulation, ending))

    def trace(self, host: str, frame: bytes) -> list[Hop]:
        """Send one frame from a host. Returns every frame that then crossed a link."""
        from bierlab.backends.network import Hop

        with self.watch() as watch:
            self.inject(host, [frame])
            return [Hop(arc.src.node, arc.dst.node, seen) for arc, seen, _ in watch.until_quiet()]

    def explain(self, host: str, frame: bytes) -> Journey:
        """What each switch would do with a frame from a host, and why. Nothing is sent."""
        from bierlab.backends.lab.caller import explaining

        return explaining.explain(self.rpc, host, bytes(frame))

    def tables(
        self, switch: str, names: Sequence[str] = (), *, everything: bool = False
    ) -> SwitchTables:
        """What a switch holds now, or just these of its tables and externs.

        BIER's own are summed up with names for bits and ports and, with `everything`, also raw.
        """
        return self.rpc.controller.tables(switch, list(names), everything)

    def switch(self, name: str) -> P4Switch:
        """To read and change its tables, groups, counters, meters and registers."""
        from bierlab.backends.lab.caller import device

        return device.p4_switch(self.rpc, name)

    def connect(self, switch: str) -> P4RuntimeDevice:
        """Become a switch's primary controller, from a script that `bierlab controller` runs."""
        from bierlab.backends.lab.caller import device

        return device.connect(self.rpc, switch)

    # Hosts

    def inject(self, host: str, frames: Iterable[bytes]) -> int:
        """Send Ethernet frames from a host. Returns `time.time_ns()` as the first left."""
        return self.rpc.emulation.inject(host, list(frames))

    def socket(self, host: str, ethertype: int) -> Socket:
        """A packet socket bound to the host's interface."""
        return socket.socket(
            fileno=self.rpc.emulation.packet_socket(host, ethertype).descriptors[0]
        )

    def udp_socket(self, host: str) -> Socket:
        """An ordinary UDP socket of that host, not yet bound."""
        return socket.socket(fileno=self.rpc.emulation.udp_socket(host).descriptors[0])

    def popen(
        self, host: str, command: Sequence[str], *, tied: bool = False, **options: Any
    ) -> subprocess.Popen[Any]:
        """Start a command on a host, with `subprocess.Popen`'s options.

        If `tied`, it is killed when the calling thread ends.
        """
        folder = Path(options.pop("cwd", ".")).absolute()
        enter = [sys.executable, "-m", _ENTER, self.name, host, str(folder)]
        tie = linux.DYING_WITH_PARENT if tied else ()
        return subprocess.Popen([*tie, *enter, *command], cwd="/", **options)

    def exec(self, host: str, command: Sequence[str]) -> subprocess.CompletedProcess[str]:
        """Run a command on a host to its end, and capture what it prints."""
        pipe = subprocess.PIPE
        with self.popen(host, command, stdout=pipe, stderr=pipe, text=True) as process:
            output, errors = process.communicate()
        return subprocess.CompletedProcess(list(command), process.returncode, output, errors)

    # Changes. Each returns once the tables are in place.

    def groups(self) -> dict[str, tuple[str, ...]]:
        return self.rpc.groups.all()

    def add_group(self, address: str, members: Iterable[str] = ()) -> None:
        self.rpc.groups.add(address, list(members))

    def join(self, address: str, hosts: Iterable[str]) -> None:
        self.rpc.groups.join(address, list(hosts))

    def leave(self, address: str, hosts: Iterable[str]) -> None:
        self.rpc.groups.leave(address, list(hosts))

    def remove_group(self, address: str) -> None:
        self.rpc.groups.remove(address)

    def set_link(
        self, a: str, b: str, up: bool, *, backups: bool = True, reconverge_after_s: float = 0
    ) -> list[str]:
        """Cut or mend the links between two nodes or ports. Returns the unreachable hosts.

        After a cut the controller turns on `backups`, and computes new routes a delay later.
        """
        if up:
            self.rpc.links.mend(a, b)
        else:
            self.rpc.links.cut(a, b, backups)
        try:
            time.sleep(reconverge_after_s)
        finally:
            unreachable = self.rpc.controller.reconverge()
        return unreachable

    def set_loss(self, a: str, b: str, loss: float) -> None:
        """Lose this share of the frames, in each direction."""
        self.rpc.links.set_loss(a, b, loss)

    def restart(self, process: str) -> None:
        """Kill a switch, or `controller`, and start it afresh."""
        self.rpc.processes.restart(process)
