"""Runs cases on the `sim` back end."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from functools import partial

from bierlab.backends.diagnosis import diagnosed
from bierlab.backends.network import Execution, Memory
from bierlab.backends.network import Progress as Received
from bierlab.backends.pcap import Captures
from bierlab.backends.sim import Sim
from bierlab.errors import RunFailed
from bierlab.experiment.backends.packets import PacketBackend
from bierlab.experiment.cases import Case
from bierlab.experiment.circuits.in_sim import SimSwitchboard
from bierlab.experiment.measure import Progress
from bierlab.experiment.spec import Experiment
from bierlab.report.results import Result
from bierlab.topology.graph import Topology
from bierlab.transport.agent import Agent, MakeAgent


class SimBackend(PacketBackend[Sim]):
    def __init__(self, experiment: Experiment, topology: Topology, name: str) -> None:
        super().__init__(experiment, topology, name)
        self.p4_sha256 = self.program.sha256

    @contextmanager
    def start(self) -> Iterator[Sim]:
        seed, delay_s = self.experiment.seed, self.cases[0].fabric.host_delay_s
        sim = _DiagnosedSim(self.topology, seed=seed, program=self.program, host_delay_s=delay_s)
        with ExitStack() as stack:
            if self.pcap:
                captures = Captures(self.pcap, self.topology.arcs)
                sim.tap = stack.enter_context(closing(captures)).write
            yield sim

    def switchboard(self, network: Sim) -> SimSwitchboard:
        return SimSwitchboard(network)

    def measure(self, running: Sim, case: Case, progress: Progress | None) -> Result:
        running.reseed(self.experiment.seed)
        return super().measure(running, case, progress)


class _DiagnosedSim(Sim):
    """Says where the frames of a failed run went."""

    def execute(
        self, agents: Sequence[MakeAgent], memories: Sequence[Memory], progress: Received
    ) -> Execution:
        made: list[Agent] = []
        try:
            return super().execute([partial(_kept, made, m) for m in agents], memories, progress)
        except RunFailed as failure:
            topology = self.topology
            link_bytes = [self.wires[arc.src].sent_bytes for arc in topology.arcs]
            dropped = {each.name: self.controller.drops(each.name) for each in topology.switches}
            pairs = zip(topology.hosts, made, strict=True)
            ignored = {host.name: agent.report.ignored for host, agent in pairs}
            raise diagnosed(failure, topology, link_bytes, dropped, ignored) from None


def _kept(made: list[Agent], make: MakeAgent, memory: memoryview) -> Agent:
    made.append(make(memory))
    return made[-1]
