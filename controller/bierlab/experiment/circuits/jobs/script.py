"""The ranks' steps for a plan whose circuits change, and the tables that each wiring needs."""

from collections.abc import Iterator, Sequence

from bierlab.control.bift import MAX_BIFTS
from bierlab.control.ip import set_count
from bierlab.errors import BadInput
from bierlab.experiment.circuits.jobs.rewiring import Gate, Rewiring
from bierlab.experiment.jobs.plan import Plan
from bierlab.experiment.jobs.script import Script
from bierlab.optical.circuits import circuits_of
from bierlab.routing.domains import OVERLAYS
from bierlab.routing.routing import Routing
from bierlab.routing.trees import Overlay, RunTables
from bierlab.transport.rank import Action, Step
from bierlab.transport.stepped.gates import gate_of

_BIFTS = MAX_BIFTS * 7 // 16
"""For the wirings that are held at once. The next are written before those are deleted."""


class GatedScript(Script):
    def __init__(self, plan: Plan, timetabled: bool, rewiring: Rewiring) -> None:
        super().__init__(plan, timetabled)
        self.rewiring = rewiring
        self._graph, self._gates = plan.graph, [list[int]() for _ in self.steps]
        self.drained = [self._transfers_of(gate.drained) for gate in rewiring.gates]
        """By change."""
        for change, gate in enumerate(rewiring.gates):
            self._add_gate(change, gate)
        routings = [plan.works[node].placement.whole.routing for node in rewiring.order]
        self.sub_domains: dict[int, int] = {}
        """By transfer. Signals keep to the cables, and have none."""
        self.tables: list[RunTables | None] = []
        """To write before the start, and then in each change."""
        starts = [0, *(change.at + change.beside for change in rewiring.course.changes)]
        self._hold(rewiring.order, routings, starts)

    def _transfers_of(self, nodes: Sequence[int]) -> frozenset[int]:
        """Those with data. A part's steps are neighbours."""
        parts = (self._graph.nodes[node].parts[0] for node in nodes)
        steps = (
            self.steps[self._graph.rank_of[part]][step]
            for part in parts
            for step in range(self.first_step[part], self.last_step[part] + 1)
        )
        return frozenset(step.transfer for step in steps if self.transfers[step.transfer].pace)

    def _add_gate(self, change: int, gate: Gate) -> None:
        after = [set(own[-1:]) for own in self._gates]
        for rank, part in self._parts(gate.drained):
            after[rank].add(self.last_step[part])
        for rank, part in self._parts([] if gate.told_by is None else [gate.told_by]):
            after[rank].update(self.steps[rank][self.first_step[part]].after)
        for rank, own in enumerate(self._gates):
            own.append(self._add(rank, Step(Action.LISTEN, (*after[rank],), 0, gate_of(change))))
        for rank, part in self._parts(gate.held):
            first = (own_steps := self.steps[rank])[self.first_step[part]]
            held = first._replace(after=(*first.after, self._gates[rank][-1]))
            own_steps[self.first_step[part]] = held

    def _parts(self, nodes: Sequence[int]) -> Iterator[tuple[int, int]]:
        for node in map(self._graph.nodes.__getitem__, nodes):
            yield from zip(node.ranks, node.parts, strict=True)

    def _hold(self, order: Sequence[int], routings: list[Routing], starts: list[int]) -> None:
        """Switches hold as many wirings as fit. When those run out, a change writes the next."""
        held: dict[Routing, Overlay] = {}
        for start, stop in zip(starts, [*starts[1:], len(order)], strict=True):
            if renews := not held or not held.keys() >= {*routings[start:stop]}:
                held = _next_held(routings[max(start - 1, 0) :], held)
            if not held.keys() >= {*routings[start:stop]}:
                raise BadInput("the switches' tables cannot hold these wirings; use --ocs static")
            self.tables.append(RunTables(overlays=(*held.values(),)) if renews else None)
            for node, routing in zip(order[start:stop], routings[start:stop], strict=True):
                own = self._transfers_of([node])
                self.sub_domains |= dict.fromkeys(own, held[routing].sub_domain)


def _next_held(wanted: Sequence[Routing], held: dict[Routing, Overlay]) -> dict[Routing, Overlay]:
    """The first may be in use meanwhile, so what is held already keeps its sub-domain."""
    free = sorted(set(OVERLAYS) - {overlay.sub_domain for overlay in held.values()})
    found, bifts = {}, 0
    for routing in [*dict.fromkeys(wanted)][: len(OVERLAYS) // 2]:
        bifts += len(routing.tables.retraced) * set_count(routing.topology)
        if bifts > _BIFTS:
            break
        own = (*circuits_of(routing.topology),), routing.sub_domain, routing.run_tables.trees
        found[routing] = held.get(routing) or Overlay(free.pop(0), *own)
    return found
