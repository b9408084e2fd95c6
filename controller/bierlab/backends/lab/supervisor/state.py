"""What the user wants of a lab, kept so that a controller or a switch can be replaced."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from bierlab.backends.lab.emulation.emulation import Emulation
from bierlab.backends.lab.spec import REMOTE, Spec
from bierlab.backends.lab.supervisor.journal import Journal
from bierlab.backends.lab.system import deaths
from bierlab.errors import BadInput
from bierlab.routing.trees import RunTables
from bierlab.topology.graph import Link, Port, Topology


class LabState:
    def __init__(self, spec: Spec) -> None:
        """Builds the network, unless the switches run elsewhere."""
        self.spec = spec
        self.wiring = spec.topology
        """With today's circuits. Its `groups` are those of the start."""
        self.groups = dict(spec.topology.groups)
        self.cut: set[Link] = set()
        self.losses: dict[Link, float] = {}
        self.for_runs = RunTables()
        self.journal = Journal()
        self.emulation = None if spec.backend == REMOTE else Emulation(spec)

    def topology(self) -> Topology:
        return replace(self.wiring, groups=dict(self.groups))

    def loss(self, link: Link) -> float:
        return self.losses.get(link, link.loss or 0)

    def broken_ports(self) -> dict[Port, str]:
        return self.emulation.broken_ports() if self.emulation else {}

    def down(self) -> set[Link]:
        broken = self.broken_ports().keys()
        return self.cut | {link for link in self.wiring.links if broken & {link.a, link.b}}

    def emulated(self) -> Emulation:
        if self.emulation is None:
            raise BadInput("this lab's switches run elsewhere, so it has no hosts or links here")
        return self.emulation

    @contextmanager
    def emulating(self) -> Iterator[Emulation]:
        """For work in the nodes' namespaces, which fails in odd ways if their shells have died."""
        with deaths.blaming(self.emulated().network.shells):
            yield self.emulated()
