"""Plans the circuits of jobs: changes where they pay, and otherwise the best fixed wiring."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from bierlab.arrays import Floats
from bierlab.collectives.registry import Fabric
from bierlab.errors import BadInput, unknown
from bierlab.experiment.circuits.jobs.fixed import best_fixed
from bierlab.experiment.circuits.jobs.ordering import Phased, in_order, phased
from bierlab.experiment.circuits.jobs.rewiring import Rewiring
from bierlab.experiment.circuits.jobs.timing import change_s, rewired
from bierlab.experiment.circuits.jobs.views import Views
from bierlab.experiment.circuits.strategies import AUTO, leaves_circuits, reconfig_of
from bierlab.experiment.jobs.exposure import free_ends_s
from bierlab.experiment.jobs.plan import Plan, ends_s
from bierlab.experiment.jobs.work import Work
from bierlab.experiment.measure import Progress
from bierlab.experiment.spec import Experiment
from bierlab.jobs.graph import Graph
from bierlab.optical.circuits import with_circuits
from bierlab.optical.phases import IN_ADVANCE
from bierlab.optical.sequence import Course, Sequencer
from bierlab.optical.wirings import Wiring
from bierlab.transport.stepped.costs import can_signal, round_trip_s

STATIC, ORACLE = "static", "oracle"
POLICIES = AUTO, STATIC, ORACLE
_WORTH_CHANGING = 0.05
"""Of the exposed communication. A smaller gain is within the model's error."""
_MUTE = "the circuits stay fixed: a change needs cables or management links that join all hosts"


def circuit_planner(
    experiment: Experiment, backend: str, graph: Graph, works: Mapping[int, Work], fabric: Fabric
) -> "CircuitPlanner | None":
    """None if the run leaves the circuits as they are."""
    if leaves_circuits(experiment, fabric.topology):
        return None
    if (policy := str(experiment.ocs or AUTO).strip().casefold()) not in POLICIES:
        raise unknown("--ocs policy for jobs", str(experiment.ocs), POLICIES)
    return CircuitPlanner(graph, Views(fabric, works), policy, reconfig_of(experiment, backend))


class CircuitPlanner:
    def __init__(self, graph: Graph, views: Views, policy: str, reconfig_s: float) -> None:
        self._graph, self._views, self._policy, self._reconfig_s = graph, views, policy, reconfig_s
        cables = with_circuits(views.ports.topology, [])
        self._way_s = round_trip_s(cables) / 2 if can_signal(cables) else np.inf

    def plan(self, variant: str, progress: Progress) -> Plan:
        """No job is expected to end later than on the best fixed wiring."""
        wiring, fixed = best_fixed(self._graph, self._views, variant, progress)
        fixed_s, order = self._ends_s(fixed), in_order(fixed)
        names = [self._graph.nodes[node].task.name for node in order]
        facts = self._views.ports, self._policy, self._reconfig_s, float(fixed_s.max())
        rewiring = Rewiring(*facts, Course(wiring), order, names)
        fixed = fixed._replace(rewiring=rewiring)
        if self._policy == STATIC or len(order) < 2:
            return fixed
        if self._way_s == np.inf:
            return fixed._replace(notes=(*fixed.notes, _MUTE))
        changed = self._pruned(fixed, rewiring, self._course(phased(fixed, self._views), wiring))
        changed_s = self._ends_s(changed)
        exposed_s = (fixed_s - ends_s(self._graph, free_ends_s(self._graph, fixed.expected))).sum()
        gains_s = fixed_s - changed_s
        pays = gains_s.min() >= 0 and gains_s.sum() > _WORTH_CHANGING * max(exposed_s, 0)
        return changed if changed and pays else fixed

    def _course(self, found: Phased, wiring: Wiring) -> Course:
        _, phases, demands, sums = found
        if len(demands) == 1:
            return Course(wiring)
        if self._policy == ORACLE:
            phases = [phase._replace(known_at=IN_ADVANCE) for phase in phases]
        whole_s = change_s(self._reconfig_s, self._way_s)
        search = Sequencer(self._views.ports, phases, demands, wiring, whole_s, sums)
        return found.by_node(search.best())

    def _pruned(self, fixed: Plan, rewiring: Rewiring, course: Course) -> Plan | None:
        """Without each change that the model does not miss. None if none is left."""

        def played(course: Course) -> Plan | None:
            try:
                return rewired(fixed, replace(rewiring, course=course), self._views, self._way_s)
            except BadInput:  # An algorithm cannot run on one of the wirings.
                return None

        best = played(course) if course.changes else None
        for change in course.changes:
            if change in course.changes:
                fewer = played(course.without(change))
                if self._ends_s(fewer).sum() <= self._ends_s(best).sum():
                    best, course = fewer, course.without(change)
        return best if course.changes else None

    def _ends_s(self, plan: Plan | None) -> Floats:
        return ends_s(self._graph, plan.expected.end_s) if plan else np.array([np.inf])
