"""Brings up the network that an Experiment runs on, and takes it down again."""

from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from bierlab.backends.emulated import Emulated
from bierlab.backends.lab.client import Lab
from bierlab.backends.network import Network
from bierlab.backends.pcap import Captures
from bierlab.backends.sim import Sim
from bierlab.program import P4Program
from bierlab.topology.graph import Topology


@contextmanager
def started(
    topology: Topology,
    backend: str,
    program: P4Program,
    seed: int,
    pcap: Path | None,
    host_delay_s: float,
) -> Iterator[Network]:
    with ExitStack() as stack:
        if backend == "sim":
            sim = Sim(topology, seed=seed, program=program, host_delay_s=host_delay_s)
            if pcap:
                sim.tap = stack.enter_context(closing(Captures(pcap, topology.arcs))).write
            yield sim
        else:
            lab = stack.enter_context(Lab.start(topology, backend, program=program, pcap_dir=pcap))
            yield stack.enter_context(closing(Emulated(lab)))
