"""What a run of jobs needs from a back end, and the one that sends no packets."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any, NamedTuple, Protocol

from bierlab.arrays import Floats, Ints
from bierlab.experiment.backends.model import refuse_packets
from bierlab.experiment.jobs.plan import Plan, ends_s
from bierlab.experiment.measure import Progress
from bierlab.experiment.spec import Experiment
from bierlab.routing.arcs import arcs_of
from bierlab.slots import Slots, check_slots
from bierlab.topology.graph import Topology

_NO_QUEUES = (
    "the model may end {} too soon: short collectives share links there, and only sim has their "
    "waits in queues"
)
_NOTICEABLE = 0.2


class Played(NamedTuple):
    start_s: Floats
    """By part of the graph, like the next."""
    end_s: Floats
    link_bytes: Ints
    """For each of `topology.arcs`."""
    wrong: Sequence[int | None]
    """By job: received bytes that differ, or None where no data moved."""
    figures: Mapping[str, Any]
    """Further fields of the Result."""
    notes: tuple[str, ...] = ()


class JobBackend(Protocol):
    """Made for one Experiment, which it checks: making it raises BadInput, and starts nothing."""

    topology: Topology
    slots: Slots
    p4_sha256: str
    foresees: bool
    """Whether a task's routes and pace may depend on the other tasks."""

    def check(self, plan: Plan) -> None:
        """Raises BadInput. Every plan is checked before the first is played."""

    def start(self) -> AbstractContextManager[Any]:
        """Bring up what the plans are played on."""

    def play(self, running: Any, plan: Plan, progress: Progress) -> Played: ...


class Model:
    """Its answer is what the plan expects."""

    p4_sha256, foresees = "", True

    def __init__(self, experiment: Experiment, topology: Topology) -> None:
        refuse_packets(experiment, topology)
        check_slots(sums := Slots().sums if experiment.slots is None else experiment.slots)
        self.topology, self.slots = topology, Slots(sums, unasked=True)

    def check(self, plan: Plan) -> None:
        """Planning has applied the model's limits."""

    def start(self) -> AbstractContextManager[None]:
        return nullcontext()

    def play(self, running: None, plan: Plan, progress: Progress) -> Played:
        notes, wrong = [], [None] * len(plan.graph.jobs)
        if doubt := max((fluid.doubt for fluid in plan.fluids), default=0.0):
            notes.append(f"the model is rough for some tasks, which may be off by {doubt:.0%}")
        notes += [_NO_QUEUES.format(name) for name in _latency_bound(plan)]
        if any(node.task.repair or node.task.dtype for node in plan.graph.nodes):
            notes.append("repair and dtype change nothing in the model, which sends no packets")
        figures = {"retransmitted_bytes": 0, "limited_by": plan.limit}
        return Played(*plan.expected[:2], plan.link_bytes, wrong, figures, tuple(notes))


def _latency_bound(plan: Plan) -> list[str]:
    """The jobs that spend a noticeable time on the latency of collectives that share links."""
    graph, byte_s = plan.graph, arcs_of(plan.topology).byte_s
    latency_s: dict[int, float] = defaultdict(float)
    for node, paces in plan.expected.paces.items():
        for fluid in (pace.fluid for pace in paces if pace.company > 1):
            links_s = (fluid.link_bytes * byte_s).max()
            latency_s[graph.nodes[node].job] += fluid.flow_s + fluid.latency_s - links_s
    whole_s = ends_s(graph, plan.expected.end_s)
    return [
        job.name for at, job in enumerate(graph.jobs) if latency_s[at] > _NOTICEABLE * whole_s[at]
    ]
