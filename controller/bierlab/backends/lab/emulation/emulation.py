"""The emulated part of a lab, and the requests about it."""

import os
import socket
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress

from bierlab.backends.lab.emulation.monitor import Change, State
from bierlab.backends.lab.emulation.ocs import Optics
from bierlab.backends.lab.emulation.recorder import start_recorder
from bierlab.backends.lab.emulation.switches import Switches
from bierlab.backends.lab.rpc.calls import WithDescriptors
from bierlab.backends.lab.rpc.interfaces import EmulationApi
from bierlab.backends.lab.spec import Backlog, Counters, Darkened, Spec
from bierlab.backends.lab.system import deaths
from bierlab.backends.lab.system.cpu import thread_times
from bierlab.errors import BadInput, RunFailed, unknown
from bierlab.topology.graph import Arc, Link, Port


class Emulation(EmulationApi):
    def __init__(self, spec: Spec) -> None:
        from bierlab.backends.lab.emulation.network import Network  # Mininet is slow to import.

        self.topology = topology = spec.topology
        """The supervisor replaces it when routes move to other circuits."""
        self.network = Network(spec)
        self.recorder = None
        with deaths.blaming(self.network.shells):
            self.network.wire()
            if spec.pcap_dir:
                opened, arcs = self.network.panel.open_tap(topology.arcs)
                self.recorder = start_recorder(opened, arcs, spec.pcap_dir)
            self._optics = Optics(topology, self.network.panel, self.network.interfaces)
        self._freezes = spec.backend == "bmv2"
        """BMv2 stops on all its ports when one of its interfaces goes down."""
        self.switches = Switches(spec, self._usable_interfaces)
        self._senders: dict[str, socket.socket] = {}

    def _usable_interfaces(self) -> dict[Port, str]:
        """The built-in switch waits for one that is down. BMv2 cannot open it."""
        usable = (State.UP,) if self._freezes else (State.UP, State.DOWN)
        states = self.network.monitor.states
        wired = self.network.interfaces.items()
        return {p: name for p, name in wired if states[p] in usable} | self.network.door_interfaces

    def broken_ports(self) -> dict[Port, str]:
        """What is wrong with each port whose interface is not up."""
        states = self.network.monitor.states
        return {
            port: self.network.condition(port) for port in states if states[port] is not State.UP
        }

    def follow(self, changes: Sequence[Change]) -> set[str]:
        """Adapt to changed interfaces. Returns the switches that need a restart."""
        network = self.network
        network.panel.deleted |= {port for port, _, now in changes if now is State.DELETED}
        nodes = {port.node for port, was, now in changes if State.UP in (was, now)}
        for host in nodes & network.host_pids.keys():
            with suppress(RunFailed):  # It is down, and this is done again when it comes up.
                network.restore_routes(self.topology.host(host))
        return nodes & self.switches.running.keys() if self._freezes else set()

    def processes(self) -> dict[str, deaths.Process]:
        """By what a message calls them."""
        switches = {f"switch {name}": child for name, child in self.switches.running.items()}
        recorder = {"the pcap writer": self.recorder} if self.recorder else {}
        return {**self.network.shells, **switches, **recorder}

    def lose(self, shares: Mapping[Link, float]) -> None:
        by_port = {link.a: share for link, share in shares.items()}
        by_port |= {link.b: share for link, share in shares.items() if not link.one_way}
        self.network.panel.lose(by_port)

    def link_bytes(self) -> list[int]:
        return self.network.panel.carried_bytes(self.topology.arcs)

    def circuits(self) -> list[Link]:
        return list(dict.fromkeys(arc.link for arc in self._optics.arcs.values()))

    def darken(self, old: Sequence[Arc], new: Sequence[Arc]) -> Darkened:
        darkened = self._optics.darken(old, new)
        if self.recorder:
            cables = [arc for arc in self.topology.arcs if not arc.link.ocs]
            arcs = [*cables, *self._optics.arcs.values()]
            self.recorder.api.follow(self.network.panel.by_jack_index(arcs))
        return darkened

    def light(self, new: Sequence[Arc]) -> float:
        return self._optics.light(new)

    def queue_drops(self) -> int:
        return self.network.queue_drops() + self.switches.drops()

    def counters(self) -> Counters:
        ports = self.network.panel.port_bytes()
        return Counters(
            at_s=time.monotonic(),
            delivered_bytes=[ports[arc.dst].received for arc in self.topology.arcs],
            host_bytes=sum(ports[Port(host.name, 0)].sent for host in self.topology.hosts),
            threads=thread_times([os.getpid(), *(c.pid for c in self.switches.running.values())]),
        )

    def switch_backlogs(self, switches: Sequence[str]) -> dict[str, Backlog]:
        return self.switches.backlogs(switches)

    def link_backlogs(self) -> dict[str, Backlog]:
        return self.network.backlogs()

    def interfaces(self) -> dict[Port, str]:
        return self.network.interfaces

    def host_pids(self) -> dict[str, int]:
        return self.network.host_pids

    def packet_socket(self, host: str, ethertype: int) -> WithDescriptors[None]:
        return WithDescriptors([self.network.packet_socket(host, ethertype).detach()], None)

    def udp_socket(self, host: str) -> WithDescriptors[None]:
        opened = self.network.host_socket(host, socket.AF_INET, socket.SOCK_DGRAM)
        return WithDescriptors([opened.detach()], None)

    def inject(self, host: str, frames: list[bytes]) -> int:
        if host not in self._senders:  # Kept, as closing a packet socket takes the kernel 10 ms.
            self._senders[host] = self.network.packet_socket(host, 0)
        sent_ns = time.time_ns()
        for frame in frames:
            try:
                self._senders[host].send(frame)
            except OSError as error:
                raise BadInput(f"cannot send a frame of {len(frame)} B: {error.strerror}") from None
        return sent_ns

    def tap(self) -> WithDescriptors[dict[int, Arc]]:
        opened, arcs = self.network.panel.open_tap(self.topology.arcs)
        return WithDescriptors([opened.detach()], arcs)

    def namespaces(self, node: str) -> WithDescriptors[list[str]]:
        """Switches share the lab's."""
        switches = {switch.name: os.getpid() for switch in self.topology.switches}
        pids = self.network.host_pids | switches
        if node not in pids:
            raise unknown("host", node, pids)
        kinds = ["user", "net", "mnt", "pid"]
        folder = f"/proc/{pids[node]}/ns"
        return WithDescriptors([os.open(f"{folder}/{kind}", os.O_RDONLY) for kind in kinds], kinds)
