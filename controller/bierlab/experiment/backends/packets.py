"""What the back ends that send packets have in common."""

from abc import ABC, abstractmethod
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from bierlab.backends.network import Network
from bierlab.control.wanted import check_fits
from bierlab.experiment import limits, stages
from bierlab.experiment.cases import Case, cases
from bierlab.experiment.deployment import REPAIRS
from bierlab.experiment.measure import Progress, measure
from bierlab.experiment.spec import Experiment
from bierlab.options import options_of
from bierlab.program import P4Program, program_for, shipped
from bierlab.report.results import Result
from bierlab.slots import Slots, with_slots
from bierlab.topology.graph import Topology

if TYPE_CHECKING:  # The circuit planner's solver is slow to import.
    from bierlab.experiment.circuits.arrangement import Circuits
    from bierlab.experiment.circuits.switchboard import Switchboard

N = TypeVar("N", bound=Network)


class PacketBackend(ABC, Generic[N]):
    def __init__(self, experiment: Experiment, topology: Topology, name: str, slots: Slots) -> None:
        self._bier_only = slots.bier_only
        self.notes: tuple[str, ...] = (stages.NOTE,) * slots.bier_only
        self.experiment, self.topology, self.name = experiment, topology, name
        self.pcap = Path(experiment.pcap) if experiment.pcap else None
        limits.check_ranks(len(topology.hosts), name)
        limits.check_routing(experiment, len(topology.hosts), name)
        check_fits(topology)
        self.cases, self.skipped = cases(experiment, topology, self._check)
        self._circuits = self._arrange_circuits()
        if self._circuits:
            self.cases, self.skipped = self._circuits.cases, self.skipped | self._circuits.skipped

    @abstractmethod
    def switchboard(self, network: N) -> "Switchboard":
        """The network's optical switches."""

    def measure(self, running: N, case: Case, progress: Progress | None) -> Result:
        experiment = self.experiment
        repairs = "repair" in options_of(case.collective.op, case.algo)
        options: dict[str, Any] = {
            "seed": experiment.seed,
            "iters": experiment.iters,
            "progress": progress,
            "deploy": REPAIRS[experiment.repair if repairs else Experiment.repair],
        }
        if self._circuits:
            return self._circuits.measure(self.switchboard(running), case, **options)
        return measure(running, case, **options)

    def _check(self, case: Case) -> None:
        limits.check_size(case)
        if self._bier_only:
            stages.check(case)

    def _arrange_circuits(self) -> "Circuits | None":
        if not self.topology.optical:
            reason = "needs optical switches, as in --topo optical"
            self.experiment.refuse(["ocs", "reconfig"], reason)
            return None
        from bierlab.experiment.circuits.arrangement import arrange

        return arrange(self.experiment, self.topology, self.name, self.cases)


def program_of(experiment: Experiment) -> P4Program:
    program = program_for(experiment.p4) if experiment.p4 else shipped()
    return program if experiment.slots is None else with_slots(program, experiment.slots)
