"""The collectives of a graph's tasks. Equal tasks share one Work, and all that is found for it."""

from copy import copy
from dataclasses import replace
from functools import cache, cached_property, partial

from bierlab.backends.model.fluids import fluid_of, joint_routes, within
from bierlab.collectives.placement import Placement
from bierlab.collectives.registry import Fabric, Unsuited, algorithms, find
from bierlab.collectives.schedule import Schedule
from bierlab.documents import at
from bierlab.errors import BadInput
from bierlab.experiment.cases import Case
from bierlab.experiment.deployed import phases
from bierlab.experiment.jobs.pieces import Piece
from bierlab.experiment.limits import check_routing, check_rows
from bierlab.experiment.operations import collectives, operation_of
from bierlab.experiment.spec import Experiment
from bierlab.jobs.graph import Graph
from bierlab.jobs.job import Task
from bierlab.jobs.sharing import Fluid, chained
from bierlab.routing.choosing import Choice
from bierlab.slots import Slots

_DRAWN = "seed", "layer"


class _BuiltOnce(Case):
    @cached_property
    def schedule(self) -> Schedule:
        return super().schedule


class Work:
    """A collective on its hosts. Making it checks its options."""

    def __init__(self, task: Task, placement: Placement, slots: Slots) -> None:
        self.placement, self.slots = placement, slots
        self.experiment = experiment = Experiment(str(task.op), **task.options)
        with at("op"):
            self.op = operation_of(experiment).kind.op
        if len(placement.ranks) < 2:
            raise BadInput("a collective needs two hosts or more")
        check_routing(experiment, len(placement.ranks), "model")
        self.collective, *others = collectives(experiment, placement.fabric.topology)
        if others:
            raise BadInput("a task has one size")
        alike = {key: value for key, value in task.options.items() if key not in _DRAWN}
        self.kind = repr((self.op, alike, placement.ranks.tolist()))
        """The same for works that differ only in the routing of their tokens."""
        self._start_afresh()

    def _start_afresh(self) -> None:
        self._fluids: dict[str, Fluid] = {}
        self.pieces, self._refitted = cache(self._pieces), cache(self._refit)

    def on(self, placement: Placement) -> "Work":
        """The same collective and hosts, on other circuits."""
        moved = copy(self)
        moved.placement = placement
        moved._start_afresh()
        return moved

    def case(self, algo: str) -> Case:
        """In the task's own ranks. Only `schedule` has the fabric's."""
        fabric, chains = self.placement.fabric, self.experiment.chains
        if chains is not None and "chains" in find(self.op, algo).options:
            fabric = replace(fabric, chains=chains)
        return Case(self.collective, algo, fabric)

    def schedule(self, algo: str) -> Schedule:
        return self.placement.mapped(self.case(algo).schedule)

    def _pieces(self, algo: str) -> list[Piece]:
        """One for each phase."""

        def schedule(phase: int) -> Schedule:
            return [*phases(self.collective, self.schedule(algo))][phase][1]

        return [
            Piece(each, self.placement, self.placement.whole.routing, partial(schedule, phase))
            for phase, each in enumerate(self.collective.pieces())
        ]

    def fluid(self, algo: str) -> Fluid:
        """Raises Unsuited if the algorithm cannot run on these hosts."""
        if algo not in self._fluids:
            check_rows(case := _BuiltOnce(*self.case(algo)))
            pieces = phases(self.collective, self.placement.mapped(case.schedule))
            self._fluids[algo] = chained([self._fluid(each, self.slots) for _, each in pieces])
        return self._fluids[algo]

    def beside(self, algo: str, other: "Work", its_algo: str) -> list[Fluid]:
        """This one's fluid and the other's, on routes chosen for both. Each has one phase."""
        schedules = self.schedule(algo), other.schedule(its_algo)
        routes = joint_routes(schedules, self.placement.whole.routing)
        rows = zip((self, other), schedules, routes, strict=True)
        return [work._fluid(schedule, self.slots, own) for work, schedule, own in rows]

    def with_slots(self, algo: str, phase: int, fluid: Fluid, share: range) -> Fluid:
        """The fluid of a phase, on the same routes, when it has only a share of the slots."""
        if len(share) == self.slots.sums:
            return fluid
        refitted = self._refitted(algo, phase, fluid, len(share))
        return within(refitted, share, self.slots.sums, self.placement.whole.routing)

    def _refit(self, algo: str, phase: int, fluid: Fluid, slots: int) -> Fluid:
        schedule = self.pieces(algo)[phase].schedule()
        return self._fluid(schedule, self.slots._replace(sums=slots), fluid.routes)

    def _fluid(self, schedule: Schedule, slots: Slots, routes: Choice | None = None) -> Fluid:
        ranks, routing = self.placement.ranks, self.placement.whole.routing
        return _in_step(fluid_of(schedule, ranks, routing, slots, routes))

    def unicasts(self) -> dict[str, Fluid]:
        """All that suit."""
        found, reasons = {}, []
        for name in (name for name, each in algorithms(self.op).items() if not each.multicast):
            try:
                found[name] = self.fluid(name)
            except Unsuited as reason:
                reasons.append(str(reason))
        if not found:
            raise BadInput(f"no unicast algorithm suits: {'; '.join(reasons)}")
        return found


def _in_step(fluid: Fluid) -> Fluid:
    """Where no rank can end without all others, their stages begin together, which delays none.

    Otherwise the last stage of the early ranks would meet the first of the late ones.
    """
    needs = fluid.leads | fluid.feeds
    return replace(fluid, leads=needs) if len(fluid.stages_s) > 1 and needs.all() else fluid


def works(graph: Graph, fabric: Fabric, slots: Slots) -> dict[int, Work]:
    """By node."""
    placement = cache(lambda ranks: Placement(fabric, ranks))
    known: dict[str, Work] = {}
    found = {}
    for index, node in enumerate(graph.nodes):
        if node.task.op is not None:
            if (key := repr((node.task.op, node.task.options, node.ranks))) not in known:
                with graph.jobs[node.job].blaming(node.number):
                    known[key] = Work(node.task, placement(node.ranks), slots)
            found[index] = known[key]
    return found
