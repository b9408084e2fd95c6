"""The values that pass between a lab and its clients."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from bierlab.backends.lab.system.cpu import CpuTime
    from bierlab.control.apps.app import App
    from bierlab.slots import Slots
    from bierlab.switch.entries import Update
    from bierlab.topology.graph import Topology

BACKENDS = ("bmv2", "builtin")
"""The kinds of switch that a lab can start, the preferred one first."""
REMOTE = "remote"
"""The back end of a lab whose switches all run elsewhere: a controller and nothing more."""
CONTROLLER = "controller"
LOST_ON_LINK = "lost_on_link_to_"
"""With a neighbour's name, a reason among a switch's drops."""
DISCARD_PORT = 9
HOST_MTU = 4600
ADDED_BYTES = 44 + 16
"""The BIER header that an edge switch puts before an IPv4 packet, and a backup tunnel's."""
PORT_MTU = 4800
"""Leaves room above HOST_MTU for ADDED_BYTES, and for the headers of a user's program."""


_LAST_DOOR_PORT = 500
"""Programs like to keep the highest ports for the CPU."""


class Door(NamedTuple):
    """A further port of a switch, whose far end is in the lab's own namespace."""

    port: int
    near: str
    far: str


class Spec(NamedTuple):
    """What a lab is started from."""

    name: str
    topology: Topology
    backend: str
    app: App
    """Its own topology lacks the links' defaults, and today's circuits."""
    pcap_dir: Path | None
    log_dir: Path | None

    def register_doors(self) -> dict[str, Door]:
        """For each BMv2 whose user's program has registers, which P4Runtime cannot reach there."""
        taken = {(arc.src.node, arc.src.number) for arc in self.topology.arcs}
        taken |= {(name, own.cpu_port or 0) for name, own in self.app.setup.switches.items()}
        return {
            name: Door(port, f"registers{index}-0", f"registers{index}-1")
            for index, (name, each) in enumerate(self.app.switches.items())
            if self.backend == "bmv2" and each.has_registers
            for port in [max(n for n in range(_LAST_DOOR_PORT + 1) if (name, n) not in taken)]
        }


class Identity(NamedTuple):
    """What a client learns when it attaches."""

    backend: str
    p4_sha256: str
    queue_bytes: int
    slots: Slots
    deaths: int


class Backlog(NamedTuple):
    """The work of a queue or a switch that holds frames, in a unit of its own."""

    done: float
    left: float
    """No less than it takes to pass on the frames that it holds."""


class Counters(NamedTuple):
    """What a lab has done since it started, as read at one moment."""

    at_s: float
    """On the monotonic clock, which all processes share."""
    delivered_bytes: list[int]
    """By each arc."""
    host_bytes: int
    """All that the hosts have sent."""
    threads: dict[int, CpuTime]
    """Of the switches and the supervisor."""


class ProcessStatus(NamedTuple):
    name: str
    pid: int | None
    """As seen from inside the lab; None while it is stopped."""
    restarts: int


class LinkStatus(NamedTuple):
    a: str
    b: str
    up: bool
    rate_bps: float | None
    loss: float


class ProgramStatus(NamedTuple):
    source: str
    entries: int
    """Those that a restart brings back."""
    address: str
    """Of its P4Runtime server, as seen from inside the lab."""
    device_id: int


class Status(NamedTuple):
    name: str
    topology: str
    backend: str
    datapath: str | None
    """Where the built-in switch forwards, and why."""
    uptime_s: float
    hosts: dict[str, str]
    """IPv4 address by name."""
    switches: list[ProcessStatus]
    controller: ProcessStatus
    links: list[LinkStatus]
    groups: dict[str, tuple[str, ...]]
    unreachable: list[str]
    lost: list[str]
    """Switches that the controller has found not to answer."""
    deaths: list[str]
    interfaces: list[str]
    """What is wrong with each that someone has taken down or deleted."""
    programs: dict[str, ProgramStatus]
    """Of the switches that run a user's own program."""


class Written(NamedTuple):
    taken: list[Update]
    refused: dict[int, str]
    """Why, by the update's index."""


class Darkened(NamedTuple):
    """Times are on the monotonic clock, which all processes share."""

    first_down_s: float
    all_down_s: float
    carried_bytes: list[int]
    """By each old arc, since it was made."""


class Probe(NamedTuple):
    source: str
    receivers: Sequence[str] = ()
    """Hosts, or one group's address. With none, every other host."""
    entropy: int = 0
    bsl: int = 256
    sub_domain: int = 0
    te: bool = False
    """Whether to follow a BIER-TE tree from the controller."""
    ttl: int = 64
    port: int = DISCARD_PORT


class Bits(NamedTuple):
    si: int
    bitstring: int
    names: list[str]
    ttl: int
