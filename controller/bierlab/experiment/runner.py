"""`run`: from an Experiment to its Results."""

import platform
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, closing, nullcontext
from dataclasses import dataclass, fields, replace
from importlib.metadata import version
from pathlib import Path
from typing import Any

from bierlab.backends.defaults import LINK_DEFAULTS
from bierlab.backends.emulated import Emulated
from bierlab.backends.lab.client import Lab
from bierlab.backends.lab.spec import LinkStatus
from bierlab.backends.network import Network
from bierlab.backends.sim import Sim
from bierlab.control.wanted import check_fits
from bierlab.errors import unknown
from bierlab.experiment import limits, modelled, networks, stages
from bierlab.experiment.cases import Case, algorithm_names, cases
from bierlab.experiment.choice import Choice, choose_backend, with_link_settings
from bierlab.experiment.deployment import REPAIRS
from bierlab.experiment.inputs import input_hashes
from bierlab.experiment.measure import Progress, measure
from bierlab.experiment.spec import Experiment
from bierlab.program import program_for, shipped
from bierlab.report.results import Result, Results
from bierlab.slots import Slots, check_slots, slots_of, with_slots
from bierlab.topology.files import to_yaml
from bierlab.topology.graph import Topology
from bierlab.topology.load import load_topology

_PACKAGES = "bierlab", "numpy", "scapy", "llvmlite", "numba"
_FIXED_BY_A_LAB = (
    "topo",
    "backend",
    "link_rate",
    "link_delay",
    "loss",
    "pcap",
    "p4",
    "slots",
    "host_delay",
)


@dataclass(frozen=True)
class Prepared:
    """An Experiment that has passed every check. Nothing has started yet."""

    experiment: Experiment
    choice: Choice
    topology: Topology
    p4_sha256: str
    cases: Sequence[Case]
    skipped: dict[str, str]
    measure: Callable[..., Result]
    start: Callable[[], AbstractContextManager[Network]]
    notes: tuple[str, ...] = ()

    def run(self, progress: Progress | None = None) -> Results:
        with self.start() as network:
            return self.run_on(network, progress)

    def run_on(self, network: Network, progress: Progress | None = None) -> Results:
        experiment = self.experiment
        inputs = input_hashes(experiment)
        results = [self._measure(network, case, progress) for case in self.cases]
        return Results(
            backend=self.choice.backend,
            backend_note=self.choice.why,
            arguments=_arguments(experiment, self.topology),
            topology=to_yaml(self.topology),
            versions={name: version(name) for name in _PACKAGES}
            | {"python": platform.python_version(), "kernel": platform.release()},
            p4_sha256=self.p4_sha256,
            inputs_sha256=inputs,
            skipped=self.skipped,
            notes=(
                *self.cases[0].collective.notes,
                *self.notes,
                *filter(None, [self.cases[0].fabric.routing.note]),
            ),
            results=results,
        )

    def _measure(self, network: Network, case: Case, progress: Progress | None) -> Result:
        seed, iters = self.experiment.seed, self.experiment.iters
        if isinstance(network, Sim):
            network.reseed(seed)
        deploy = REPAIRS[self.experiment.repair if case.algo == "multicast" else "sender"]
        return self.measure(network, case, seed=seed, iters=iters, progress=progress, deploy=deploy)


def run(experiment: Experiment, progress: Progress | None = None) -> Results:
    """Run each algorithm, and check every byte. See `Results.exact`.

    Raises BadInput before anything starts, or RunFailed.
    """
    return prepare(experiment).run(progress)


def prepare(experiment: Experiment) -> Prepared:
    if experiment.repair not in REPAIRS:
        raise unknown("repair mode", experiment.repair, REPAIRS)
    if experiment.name is not None:
        return _in_lab(experiment, experiment.name)
    choice = choose_backend(experiment.backend)
    topo = experiment.topo
    topology = topo if isinstance(topo, Topology) else load_topology(topo)
    topology = with_link_settings(experiment, topology, choice.backend)
    if choice.backend == "model":
        return _on_model(experiment, choice, topology)
    program = program_for(experiment.p4) if experiment.p4 else shipped()
    bier_only = slots_of(program).bier_only
    checked = _checked_cases(experiment, topology, choice.backend, bier_only)
    if experiment.slots is not None:
        program = with_slots(program, experiment.slots)
    if LINK_DEFAULTS[choice.backend].real_time:
        experiment.refuse(
            ["host_delay"], "needs --backend sim or model: Mininet's hosts take their own time"
        )
    delay_s = checked[0][0].fabric.host_delay_s
    pcap = Path(experiment.pcap) if experiment.pcap else None

    def start() -> AbstractContextManager[Network]:
        return networks.started(topology, choice.backend, program, experiment.seed, pcap, delay_s)

    notes = (stages.NOTE,) * bier_only
    return Prepared(experiment, choice, topology, program.sha256, *checked, start, notes)


def _on_model(experiment: Experiment, choice: Choice, topology: Topology) -> Prepared:
    limits.check_routing(experiment, len(topology.hosts), "model")
    modelled.check(experiment, topology)
    checked = *cases(experiment, topology, limits.check_rows), modelled.measure
    slots = Slots(Slots().sums if experiment.slots is None else experiment.slots, unasked=True)
    check_slots(slots.sums)
    return Prepared(
        experiment, choice, topology, "", *checked, lambda: nullcontext[Any](modelled.Model(slots))
    )


def _in_lab(experiment: Experiment, name: str) -> Prepared:
    experiment.refuse(_FIXED_BY_A_LAB, "cannot go with --name: the lab that is up decides it")
    lab = Lab.attach(name)
    choice = Choice(lab.backend, f"the lab {name}, whose other traffic counts in the wire bytes")
    links = lab.status().links
    topology = lab.topology = _with_losses(lab.topology, links)
    checked = _checked_cases(experiment, topology, lab.backend, lab.slots.bier_only)
    notes = (stages.NOTE,) * lab.slots.bier_only + tuple(
        f"the link {link.a} {link.b} was down; the bound and the saved topology count it as up"
        for link in links
        if not link.up
    )
    return Prepared(
        experiment, choice, topology, lab.p4_sha256, *checked, lambda: closing(Emulated(lab)), notes
    )


def _with_losses(topology: Topology, links: Sequence[LinkStatus]) -> Topology:
    """A lab's topology has the losses that it started with, and not those of `link loss`."""
    pairs = zip(topology.links, links, strict=True)
    return replace(topology, links=tuple(replace(link, loss=now.loss) for link, now in pairs))


def _checked_cases(
    experiment: Experiment, topology: Topology, backend: str, bier_only: bool
) -> tuple[list[Case], dict[str, str], Callable[..., Result]]:
    limits.check_ranks(len(topology.hosts), backend)
    limits.check_routing(experiment, len(topology.hosts), backend)
    check_fits(topology)

    def check(case: Case) -> None:
        limits.check_size(case)
        if bier_only:
            stages.check(case)

    found, skipped = cases(experiment, topology, check)
    if not topology.optical:
        experiment.refuse(["ocs", "reconfig"], "needs optical switches, as in --topo optical")
        return found, skipped, measure
    from bierlab.experiment.circuits import arrange  # The planner's solver is slow to import.

    if circuits := arrange(experiment, topology, backend, found):
        return circuits.cases, skipped | circuits.skipped, circuits.measure
    return found, skipped, measure


def _arguments(experiment: Experiment, topology: Topology) -> dict[str, Any]:
    given = {field.name: getattr(experiment, field.name) for field in fields(experiment)}
    if experiment.name is not None or isinstance(experiment.topo, Topology):
        given["topo"] = topology.name
    if experiment.name is not None:  # A lab's losses are in its topology.
        given["loss"] = None
    given |= {"algo": algorithm_names(experiment)}
    return {
        name: str(value) if isinstance(value, Path) else value
        for name, value in given.items()
        if value is not None
    }
