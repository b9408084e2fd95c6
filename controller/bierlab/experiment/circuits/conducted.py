"""A network whose circuits follow a plan while its hosts send."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import pairwise

from bierlab.backends.network import Execution, Memory, Progress
from bierlab.experiment.circuits.strategies import Strategy
from bierlab.experiment.circuits.switchboard import Log, Switchboard
from bierlab.experiment.deployment import Deployment, operation_id
from bierlab.optical.allocation import rings
from bierlab.optical.circuits import plane_ports, with_every
from bierlab.optical.files import plan_as_dict
from bierlab.transport.agent import MakeAgent
from bierlab.transport.stepped import signals
from bierlab.transport.stepped.agent import SteppedAgent, Turn
from bierlab.transport.stepped.conductor import Conductor
from bierlab.transport.stepped.costs import round_trip_s
from bierlab.transport.stepped.slots import slots_by_plane


class Conducted:
    """A Network whose circuits follow a plan. Its topology has each circuit that is ever made."""

    def __init__(self, switchboard: Switchboard, strategy: Strategy, lane: str) -> None:
        network = switchboard.network
        ports = plane_ports(network.topology)
        assert ports and strategy.plan and strategy.stepped
        self._network, self._switchboard, self._plan = network, switchboard, strategy.plan
        self.backend, self.queue_bytes = network.backend, network.queue_bytes
        self.slots, self.scheme, self.install = network.slots, network.scheme, network.install
        self._planes = slots_by_plane(
            strategy.stepped, strategy.plan.shares, network.topology, ports, self.queue_bytes, lane
        )
        slots = [slot for plane in self._planes for slot in plane]
        made = (link for slot in slots for link in slot.circuits)
        self.topology = with_every(network.topology, made)
        chunks = sum(part.arrivals for slot in slots for part in slot.parts)
        self._deployment = Deployment(self._agents, chunks, strategy.expected_s, strategy.limit)
        self._conductor: Conductor | None = None
        # With one port on a plane, a node sends every other host's bit there, whoever its partner
        # is. So a ring's tables suit every pairing, and are ready before any change.
        switchboard.settle([], routed=rings(network.topology, ports, strides=[1]))

    @property
    def traces_payloads(self) -> bool:
        return self._network.traces_payloads

    def deploy(self, *_: object) -> Deployment:
        """A `Deploy` that follows the plan, which was made from the same schedule."""
        return self._deployment

    def execute(
        self, agents: Sequence[MakeAgent], memories: Sequence[Memory], progress: Progress
    ) -> Execution:
        """The circuits follow the plan if `agents` are the deployment's; else there are none."""
        conductor, self._conductor = self._conductor, None
        if conductor is None:
            return Log().counted(self._network.execute(agents, memories, progress), self.topology)
        with self._switchboard.conducting(conductor) as log:
            execution = self._network.execute(agents, memories, progress)
        details = {
            "planned_s": self._plan.completion_s,
            "planned_step_ends_s": self._plan.timeline.barriers_s,
            "step_ends_s": conductor.step_ends_s,
            "changes": [
                {"plane": change.plane + 1, "before_step": change.step + 1, "dark_s": dark_s}
                for change, dark_s in log.darks_s
            ],
            "plan": plan_as_dict(self._plan),
        }
        return replace(
            log.counted(execution, self.topology), details=execution.details | {"ocs": details}
        )

    def _agents(self) -> list[MakeAgent]:
        planes = len(self._planes)
        protocol = signals.Protocol(
            signals.Channel(operation_id(), signals.STATUS, planes),
            signals.Channel(operation_id(), signals.VERDICT, planes),
            self._plan.problem.reconfig_s,
            round_trip_s(self.topology),
        )
        self._conductor = Conductor(self._planes, protocol)
        numbered = [
            [
                (slot, operation_id(), slot.circuits != after.circuits)
                for slot, after in pairwise([*plane, *plane[-1:]])
            ]
            for plane in self._planes
        ]
        return [
            partial(
                SteppedAgent,
                [
                    [Turn(slot.step, op, slot.parts[rank], changes) for slot, op, changes in plane]
                    for plane in numbered
                ],
                protocol,
            )
            for rank in range(len(self.topology.hosts))
        ]
