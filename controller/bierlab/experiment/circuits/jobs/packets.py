"""Plays jobs in packets on the circuits that were planned for them."""

from dataclasses import replace
from functools import partial

from bierlab.backends.network import Execution
from bierlab.experiment.circuits.jobs.rewiring import Rewiring
from bierlab.experiment.circuits.jobs.script import GatedScript
from bierlab.experiment.circuits.switchboard import Switchboard
from bierlab.experiment.deployment import operation_id
from bierlab.experiment.jobs.backends import Played
from bierlab.experiment.jobs.packets import Execute, Packets, Patient, origins
from bierlab.experiment.jobs.plan import Plan
from bierlab.experiment.jobs.script import Script
from bierlab.experiment.measure import Progress
from bierlab.optical.circuits import circuits_of
from bierlab.topology.graph import Topology
from bierlab.transport.feedback import feedback_sub_domain
from bierlab.transport.stepped import signals
from bierlab.transport.stepped.conductor import Change
from bierlab.transport.stepped.costs import round_trip_s
from bierlab.transport.stepped.gates import GatedRank, Gatekeeper, Gates


class OnCircuits(Packets):
    _switchboard: Switchboard

    def play(self, running: Patient, plan: Plan, progress: Progress) -> Played:
        """The circuits are put back."""
        if not plan.rewiring:
            return super().play(running, plan, progress)
        self._switchboard = self._backend.switchboard(running)
        found = circuits_of(running.topology)
        try:
            self._switchboard.settle(circuits_of(plan.signals.routing.topology))
            return super().play(running, plan, progress)
        finally:
            self._switchboard.settle(found)

    def _script(self, plan: Plan) -> Script:
        if plan.rewiring and plan.rewiring.gates:
            return GatedScript(plan, self.foresees, plan.rewiring)
        return super()._script(plan)

    def _conduct(self, network: Patient, script: Script, execute: Execute) -> Execution:
        if not isinstance(script, GatedScript):
            return super()._conduct(network, script, execute)
        rewiring = script.rewiring
        protocol = _protocol(network.topology, rewiring.reconfig_s)
        gates = Gates(protocol, script.drained, script.sub_domains)
        keeper = _gatekeeper(rewiring, script, protocol)
        assert script.tables[0]
        network.install(script.tables[0])
        with self._switchboard.conducting(keeper) as log:
            execution = execute(partial(GatedRank, gates))
        pairs = zip(keeper.starts_s, log.darks_s, strict=True)
        details = rewiring.details([(start_s, start_s + dark_s) for start_s, (_, dark_s) in pairs])
        return replace(log.counted(execution, rewiring.topology), details=details)


def _protocol(cables: Topology, reconfig_s: float) -> signals.Protocol:
    status, verdict = (
        signals.Channel(operation_id(), layout, 1, feedback_sub_domain(cables))
        for layout in (signals.STATUS, signals.VERDICT)
    )
    return signals.Protocol(status, verdict, reconfig_s, round_trip_s(cables))


def _gatekeeper(rewiring: Rewiring, script: GatedScript, protocol: signals.Protocol) -> Gatekeeper:
    rows = enumerate(zip(rewiring.swaps, script.tables[1:], strict=True))
    changes = [Change(0, number, *swap, tables) for number, (swap, tables) in rows]
    first, hosts = rewiring.ports.circuits(rewiring.course.first), origins(rewiring.topology)
    return Gatekeeper(first, changes, hosts[signals.CONDUCTOR - 1], len(hosts), protocol)
