"""Runs a case across the optical switches, and puts the measured time beside the planned."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from bierlab.backends.emulated import Emulated
from bierlab.backends.emulated_ocs import LabSwitchboard
from bierlab.backends.network import Network
from bierlab.backends.sim import Sim
from bierlab.backends.sim_ocs import SimSwitchboard
from bierlab.backends.switchboard import Switchboard
from bierlab.collectives.registry import Unsuited
from bierlab.errors import BadInput
from bierlab.experiment.cases import Case
from bierlab.experiment.circuit_choice import AUTO, Policy, Way, circuit_policy, steps_in, ways_for
from bierlab.experiment.conducted import Conducted
from bierlab.experiment.measure import measure
from bierlab.experiment.spec import Experiment
from bierlab.optical.circuits import circuits_of, label
from bierlab.report.results import Result
from bierlab.topology.graph import Topology

_TOO_CLOSE_TO_CALL = 1.25


@dataclass(frozen=True)
class Circuits:
    """The cases of a run on optical switches, each with its plans made and checked."""

    policy: Policy
    cases: list[Case]
    skipped: dict[str, str]
    _ways: dict[tuple[str, int], list[Way]]

    def measure(self, network: Network, case: Case, **options: Any) -> Result:
        """Take the fastest way. `options` are those of `measure`. The circuits are put back."""
        ways = self._ways[case.algo, case.collective.size_bytes]
        way = _fastest(network, case, ways, options | {"iters": 1, "progress": None})
        result = _measure(network, case, way, **options)
        details = {
            "policy": self.policy.name,
            "way": way.name,
            "reconfig_s": self.policy.reconfig_s,
            "expected_s": {each.name: each.expected_s for each in ways},
            "circuits": [label(link) for link in circuits_of(way.wired)] if way.wired else [],
            **result.details.get("ocs", {}),
        }
        return result.model_copy(update={"details": result.details | {"ocs": details}})


def arrange(
    experiment: Experiment, topology: Topology, backend: str, cases: Sequence[Case]
) -> Circuits | None:
    """None if the run leaves the circuits as they are. Nothing is started or changed."""
    if not (policy := circuit_policy(experiment, topology, backend)):
        return None
    kept, skipped, ways = [], {}, {}
    # Beside plans that stop at every barrier, a pipelined algorithm would win unfairly.
    only_plans = policy.name != AUTO and not experiment.algo and any(map(steps_in, cases))
    for case in cases:
        try:
            if only_plans and not steps_in(case):
                raise Unsuited("it has no pairings to plan; use --ocs auto, or name it in --algo")
            ways[case.algo, case.collective.size_bytes] = ways_for(case, topology, policy)
            kept.append(case)
        except Unsuited as reason:
            if experiment.algo:
                raise
            skipped[case.algo] = f"{case.algo}: {reason}"
    if not kept:
        raise BadInput("; ".join(skipped.values()))
    if not any(way.plan for each in ways.values() for way in each):
        _refuse_planning(experiment, policy, kept)
    return Circuits(policy, kept, skipped, ways)


def _refuse_planning(experiment: Experiment, policy: Policy, cases: Sequence[Case]) -> None:
    algos = ", ".join(dict.fromkeys(case.algo for case in cases))
    cause = f"would have no effect: {cases[0].collective.op} by {algos} gets no circuit plan"
    if policy.name not in ("static", AUTO):
        experiment.refuse(["ocs"], f"{policy.name} {cause}; use --ocs static or auto")
    experiment.refuse(["reconfig"], f"{cause}; leave it out")


def _fastest(network: Network, case: Case, ways: Sequence[Way], options: dict[str, Any]) -> Way:
    """In `sim`, which can tell exactly, ways whose estimates are close are rehearsed."""
    plans = {way.plan.shares: way for way in ways if way.plan}.values()
    standing = [way for way in ways if way.wired][:1]
    limit_s = ways[0].expected_s * _TOO_CLOSE_TO_CALL
    close = [way for way in (*plans, *standing) if way.expected_s <= limit_s]
    if len(close) < 2 or not isinstance(network, Sim):
        return ways[0]
    return min(close, key=lambda way: _rehearse(network, case, way, options))


def _rehearse(sim: Sim, case: Case, way: Way, options: dict[str, Any]) -> float:
    """Leaves nothing in the captures, and the run's losses as if there had been no rehearsal."""
    tap, sim.tap = sim.tap, None
    sim.reseed(options["seed"] + 1)  # With the run's own losses, the luckiest way would win.
    try:
        return _measure(sim, case, way, **options).completion_s
    finally:
        sim.tap = tap
        sim.reseed(options["seed"])


def _measure(network: Network, case: Case, way: Way, **options: Any) -> Result:
    with _borrowed(network) as switchboard:
        if way.wired:
            switchboard.settle(circuits_of(way.wired))
            return measure(network, case, **options)
        conducted = Conducted(network, switchboard, way, case.collective.lane)
        options["deploy"] = lambda *_: conducted.deployment
        return measure(conducted, case, **options)


@contextmanager
def _borrowed(network: Network) -> Iterator[Switchboard]:
    assert isinstance(network, Sim | Emulated)
    switchboard = SimSwitchboard(network) if isinstance(network, Sim) else LabSwitchboard(network)
    found = circuits_of(network.topology)
    try:
        yield switchboard
    finally:
        switchboard.settle(found)
