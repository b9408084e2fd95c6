"""Every call that one process of a lab makes to another."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Protocol

from bierlab.backends.lab.rpc import channel
from bierlab.backends.lab.rpc.calls import WithDescriptors, stub

if TYPE_CHECKING:
    from bierlab.backends.events import Event
    from bierlab.backends.lab.spec import (
        Backlog,
        Bits,
        Counters,
        Darkened,
        Identity,
        Probe,
        Spec,
        Status,
        Written,
    )
    from bierlab.control.describe import SwitchTables
    from bierlab.program import P4Program
    from bierlab.routing.trees import RunTables
    from bierlab.switch.entries import E, TableEntry, Update
    from bierlab.switch.explain.steps import Explanation
    from bierlab.switch.schema import Schema
    from bierlab.topology.graph import Arc, Link, Port, Remote, Topology


class SupervisorApi(Protocol):
    """The lab as a whole."""

    def identity(self) -> Identity: ...

    def topology(self) -> Topology: ...

    def built_in(self) -> str | None:
        """The built-in app that runs on any of its switches."""

    def status(self) -> Status: ...

    def events(self, since_s: float) -> list[Event]: ...

    def queue_drops(self) -> int:
        """At the links' queues, and the switches' own."""

    def remote(self, switch: str) -> Remote: ...

    def finish(self) -> None:
        """Save what would be lost when the lab is killed."""


class GroupsApi(Protocol):
    def all(self) -> dict[str, tuple[str, ...]]: ...

    def add(self, address: str, members: list[str]) -> None: ...

    def join(self, address: str, hosts: list[str]) -> None: ...

    def leave(self, address: str, hosts: list[str]) -> None: ...

    def remove(self, address: str) -> None: ...


class EntriesApi(Protocol):
    def write(self, switch: str, updates: Sequence[Update]) -> None:
        """Those that the switch takes are written again whenever it restarts."""


class LinksApi(Protocol):
    """Each end is a node or a port. After `cut` or `mend`, routes wait for `reconverge`."""

    def cut(self, a: str, b: str, backups: bool) -> None:
        """Cut without warning the controller, as a real failure does; then turn the backups on."""

    def mend(self, a: str, b: str) -> None: ...

    def set_loss(self, a: str, b: str, loss: float) -> None: ...

    def set_run_tables(self, tables: RunTables) -> None: ...

    def hold_trees(self) -> WithDescriptors[None]:
        """Trees are in use while the descriptor is open, so a run that is killed lets go."""

    def remove_idle_trees(self) -> None:
        """Those of runs that are over. Each would be rewritten whenever routes change."""

    def set_circuits(self, circuits: Sequence[Link], routed: Topology | None) -> None:
        """Route over these circuits, or as in `routed`. One that goes takes its faults with it."""


class ProcessesApi(Protocol):
    """The switches, and the controller."""

    def check(self, deaths_seen: int) -> None:
        """Raise RunFailed if a switch is stopped, or is among the later deaths."""

    def stop(self, name: str) -> None: ...

    def restart(self, name: str) -> None: ...


class EmulationApi(Protocol):
    def link_bytes(self) -> list[int]: ...

    def counters(self) -> Counters: ...

    def switch_backlogs(self, switches: Sequence[str]) -> dict[str, Backlog]: ...

    def link_backlogs(self) -> dict[str, Backlog]: ...

    def circuits(self) -> list[Link]: ...

    def darken(self, old: Sequence[Arc], new: Sequence[Arc]) -> Darkened: ...

    def light(self, new: Sequence[Arc]) -> float: ...

    def interfaces(self) -> dict[Port, str]: ...

    def host_pids(self) -> dict[str, int]: ...

    def inject(self, host: str, frames: list[bytes]) -> int: ...

    def packet_socket(self, host: str, ethertype: int) -> WithDescriptors[None]: ...

    def udp_socket(self, host: str) -> WithDescriptors[None]: ...

    def tap(self) -> WithDescriptors[dict[int, Arc]]:
        """What a `Tap` is made from."""

    def namespaces(self, node: str) -> WithDescriptors[list[str]]:
        """What a process must enter to run on `node`, in order, and the kind of each."""


class SwitchApi(Protocol):
    """Reading one switch, whatever its program."""

    def schema(self, switch: str) -> Schema: ...

    def program(self, switch: str) -> P4Program: ...

    def fetch(self, switch: str, kind: type[E], name: str, cell: int | None) -> list[E]: ...

    def default_entry(self, switch: str, table: str) -> TableEntry: ...

    def explain(self, switch: str, port: int, frame: bytes) -> Explanation: ...


class SwitchAdminApi(SwitchApi, Protocol):
    def write(self, switch: str, updates: Sequence[Update]) -> Written: ...


class ControllerApi(SwitchApi, Protocol):
    """What clients may ask of the controller. The supervisor passes it on."""

    def tables(self, switch: str, names: Sequence[str], everything: bool) -> SwitchTables: ...

    def drops(self) -> dict[str, dict[str, int]]: ...

    def lost(self) -> list[str]:
        """The switches that do not answer."""

    def prepare(self, topology: Topology) -> None: ...

    def reconverge(self) -> list[str]:
        """Returns the unreachable hosts."""

    # Probes are built and read there, as Scapy takes a client a second to import.

    def probe_frames(self, probe: Probe, payload: bytes) -> tuple[list[str], list[bytes]]: ...

    def reply_frames(self, probe: Probe, payloads: dict[str, bytes]) -> dict[str, bytes]: ...

    def read_bits(self, frames: Sequence[bytes]) -> list[Bits | None]: ...


class ControllerAdminApi(ControllerApi, SwitchAdminApi, Protocol):
    """The rest is for the supervisor, which keeps what a new controller must be told."""

    def start(
        self, spec: Spec, remotes: Mapping[str, Remote], down: set[Link], for_runs: RunTables
    ) -> None:
        """Fill the switches. At a lab's first start, all of them must answer."""

    def refill(self, switch: str) -> None:
        """Connect again to a switch that has restarted, and fill it."""

    def set_group(self, address: str, members: Sequence[str]) -> None: ...

    def remove_group(self, address: str) -> None: ...

    def set_topology(self, topology: Topology) -> None: ...

    def set_run_tables(self, tables: RunTables) -> RunTables:
        """Returns what the switches then hold, as does the next."""

    def remove_trees(self) -> RunTables: ...

    def fail(self, links: Collection[Link], backups: bool) -> None: ...

    def mend(self, links: Collection[Link]) -> None: ...

    def unreachable(self) -> list[str]: ...

    def queue_drops(self, known: Mapping[str, int]) -> dict[str, int]:
        """For each switch that answers, what its egress queues have dropped since it started."""


class RecorderApi(Protocol):
    def follow(self, arcs: Mapping[int, Arc]) -> None:
        """File what arrives from now on under these arcs, after the panel was patched anew."""

    def finish(self) -> None: ...


class Stubs:
    """A client's end of the lab with this name. Any thread or forked process may use it."""

    def __init__(self, name: str, timeout_s: float | None = None) -> None:
        deliver = partial(channel.request, name, timeout_s=timeout_s)
        self.supervisor = stub(SupervisorApi, deliver)
        self.groups = stub(GroupsApi, deliver)
        self.entries = stub(EntriesApi, deliver)
        self.links = stub(LinksApi, deliver)
        self.processes = stub(ProcessesApi, deliver)
        self.emulation = stub(EmulationApi, deliver)
        self.controller = stub(ControllerApi, deliver)
