"""The emulated part of a lab, and the requests about it. Each is given today's topology."""

import os
import socket
import time
from collections.abc import Mapping, Sequence
from pathlib import Path

from bierlab.backends.lab.channel import Handover
from bierlab.backends.lab.ocs import Darkened, Optics
from bierlab.backends.lab.recorder import start_recorder
from bierlab.backends.lab.spec import Spec
from bierlab.backends.lab.switches import Switches
from bierlab.errors import BadInput, unknown
from bierlab.topology.graph import Arc, Link, Topology


class Emulation:
    def __init__(self, spec: Spec) -> None:
        from bierlab.backends.lab.network import Network  # Mininet is slow to import.

        topology = spec.topology
        self.network = Network(topology)
        self.recorder = None
        if spec.pcap_dir:
            opened, arcs = self.network.panel.open_tap(topology.arcs)
            self.recorder = start_recorder(opened, arcs, spec.pcap_dir)
        self.switches = Switches(spec, self.network.interfaces)
        self._senders: dict[str, socket.socket] = {}
        self._optics = Optics(topology, self.network.panel, self.network.interfaces)

    def lose(self, shares: Mapping[Link, float]) -> None:
        by_port = {link.a: share for link, share in shares.items()}
        by_port |= {link.b: share for link, share in shares.items() if not link.one_way}
        self.network.panel.lose(by_port)

    def link_bytes(self, topology: Topology) -> list[int]:
        return self.network.panel.carried_bytes(topology.arcs)

    def carried_bytes(self, _: Topology, arcs: Sequence[Arc]) -> list[int]:
        return self.network.panel.carried_bytes(arcs)

    def circuits(self, _: Topology) -> list[Link]:
        return list(dict.fromkeys(arc.link for arc in self._optics.arcs.values()))

    def darken(self, topology: Topology, old: Sequence[Arc], new: Sequence[Arc]) -> Darkened:
        darkened = self._optics.darken(old, new)
        if self.recorder:
            cables = [arc for arc in topology.arcs if not arc.link.ocs]
            arcs = [*cables, *self._optics.arcs.values()]
            self.recorder.ask("follow", self.network.panel.by_jack_index(arcs))
        return darkened

    def light(self, _: Topology, new: Sequence[Arc]) -> float:
        return self._optics.light(new)

    def queue_drops(self, _: Topology) -> int:
        return self.network.panel.queue_drops()

    def cpu_s(self, _: Topology) -> dict[str, float]:
        return {name: child.cpu_s() for name, child in self.switches.running.items()}

    def busy(self, _: Topology) -> bool:
        return any(child.busy() for child in self.switches.running.values())

    def host_pids(self, _: Topology) -> dict[str, int]:
        return self.network.host_pids

    def packet_socket(self, _: Topology, host: str, ethertype: int) -> Handover:
        return Handover([self.network.packet_socket(host, ethertype).detach()])

    def udp_socket(self, _: Topology, host: str) -> Handover:
        return Handover(
            [self.network.host_socket(host, socket.AF_INET, socket.SOCK_DGRAM).detach()]
        )

    def inject(self, _: Topology, host: str, frames: list[bytes]) -> int:
        if host not in self._senders:  # Kept, as closing a packet socket takes the kernel 10 ms.
            self._senders[host] = self.network.packet_socket(host, 0)
        sent_ns = time.time_ns()
        for frame in frames:
            try:
                self._senders[host].send(frame)
            except OSError as error:
                raise BadInput(f"cannot send a frame of {len(frame)} B: {error.strerror}") from None
        return sent_ns

    def tap(self, topology: Topology) -> Handover:
        opened, arcs = self.network.panel.open_tap(topology.arcs)
        return Handover([opened.detach()], (arcs, self.network.panel.queue_bytes))

    def namespaces(self, topology: Topology, node: str) -> Handover:
        """What a process must enter to run on `node`, in order. Switches share the lab's."""
        pids = self.network.host_pids | {switch.name: os.getpid() for switch in topology.switches}
        if node not in pids:
            raise unknown("host", node, pids)
        kinds = ["user", "net", "mnt", "pid"]
        folder = Path(f"/proc/{pids[node]}/ns")
        return Handover([os.open(folder / kind, os.O_RDONLY) for kind in kinds], kinds)
