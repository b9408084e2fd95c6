"""From a run's `--algo` to an algorithm for each task, and the times that the model expects."""

from collections.abc import Mapping
from functools import cache
from typing import NamedTuple

import numpy as np

from bierlab.arrays import Floats, Ints, largest
from bierlab.collectives.registry import Inapplicable, algorithms, find
from bierlab.documents import at
from bierlab.errors import BadInput, unknown
from bierlab.experiment.cases import algorithm_names
from bierlab.experiment.circuits.jobs.rewiring import Rewiring
from bierlab.experiment.jobs.exposure import free_ends_s
from bierlab.experiment.jobs.overlap import with_joint_routes
from bierlab.experiment.jobs.pieces import Piece, Signals
from bierlab.experiment.jobs.shares import with_shares
from bierlab.experiment.jobs.work import Work
from bierlab.experiment.measure import Progress
from bierlab.experiment.spec import Experiment
from bierlab.jobs.choosing import Choice, strongest, throughout
from bierlab.jobs.clock import Timeline, play
from bierlab.jobs.graph import Graph
from bierlab.jobs.sharing import Fluid
from bierlab.report import limits
from bierlab.routing.arcs import arcs_of
from bierlab.topology.graph import Topology
from bierlab.transport.timetable import FRAME_BYTES

MULTICAST, BEST_UNICAST, AS_WRITTEN = "multicast", "best unicast", "as written"
_SAMPLED = "unicast algorithms were compared on the first routing, and then run on each"
_NOTICEABLE = 0.1
_MOST_COMPARED = 64
"""Routings of one kind of work, times its ranks. Past it, algorithms are compared on the first."""


class Plan(NamedTuple):
    """All that a back end needs. Mappings are by node of the graph."""

    variant: str
    graph: Graph
    works: Mapping[int, Work]
    algos: Choice
    expected: Timeline
    notes: tuple[str, ...]
    words: Mapping[int, Piece]
    """What tells `graph.listeners` of a node's end."""
    signals: Signals
    rewiring: Rewiring | None = None
    """Where the run chooses the circuits."""

    @property
    def topology(self) -> Topology:
        return self.rewiring.topology if self.rewiring else self.signals.routing.topology

    @property
    def fluids(self) -> list[Fluid]:
        return [pace.fluid for paces in self.expected.paces.values() for pace in paces]

    @property
    def link_bytes(self) -> Ints:
        """Without the signals."""
        none = np.zeros(len(self.topology.arcs), np.int64)
        return np.asarray(sum((fluid.link_bytes for fluid in self.fluids), none))

    @property
    def deliveries(self) -> int:
        """About how many full frames all hosts receive."""
        arcs = arcs_of(self.topology)
        return int(self.link_bytes[arcs.head < arcs.hosts].sum()) // FRAME_BYTES

    @property
    def limit(self) -> str:
        """What should set the time."""
        if free_ends_s(self.graph, self.expected).max() >= self.expected.end_s.max() / 2:
            return limits.COMPUTE
        flow_s = sum(fluid.flow_s for fluid in self.fluids)
        latency_s = sum(fluid.latency_s + fluid.roll_call_s for fluid in self.fluids)
        starved_s = sum(fluid.flow_s for fluid in self.fluids if fluid.starved)
        return limits.limit_of(flow_s + latency_s, flow_s, starved_s > _NOTICEABLE * flow_s)


def ends_s(graph: Graph, parts_s: Floats) -> Floats:
    """By job, from the ends of the parts."""
    job_of = np.array([node.job for node in graph.nodes])[graph.node_of]
    return largest(parts_s, job_of, len(graph.jobs))


def variants(experiment: Experiment, graph: Graph, works: Mapping[int, Work]) -> list[str]:
    """The runs to compare. Each name holds for the tasks that name no algorithm themselves."""
    ops = {work.op for node, work in works.items() if graph.nodes[node].task.algo is None}
    names = [*dict.fromkeys(map(_spelt, algorithm_names(experiment)))]
    _check_own(graph, works)
    if not ops:
        if set(names) - {AS_WRITTEN}:
            raise BadInput("--algo would have no effect: every collective names its own algo")
        return [AS_WRITTEN]
    known = dict.fromkeys([*(name for op in sorted(ops) for name in algorithms(op)), BEST_UNICAST])
    if strangers := [name for name in names if name not in known and not name.endswith(".py")]:
        raise unknown("algorithm for these tasks", strangers[0], known)
    return names or [name for name in (MULTICAST, BEST_UNICAST) if name in known]


def _spelt(name: str) -> str:
    if name.endswith(".py"):
        return name
    best = name.lower().replace("-", " ").replace("_", " ") in (BEST_UNICAST, "unicast")
    return BEST_UNICAST if best else name.lower()


def _check_own(graph: Graph, works: Mapping[int, Work]) -> None:
    for index, work in works.items():
        node = graph.nodes[index]
        if node.task.algo is not None and (algo := _spelt(node.task.algo)) != BEST_UNICAST:
            with graph.jobs[node.job].blaming(node.number):
                with at("algo"):
                    taken = find(work.op, algo).options
                unused = [option for option in ("chains", "repair") if option not in taken]
                work.experiment.refuse(unused, f"does not apply to {algo}")


def plan(
    graph: Graph, works: Mapping[int, Work], variant: str, signals: Signals, progress: Progress
) -> Plan:
    return plans(graph, works, variant, signals, progress, foresees=True)[0]


def plans(
    graph: Graph,
    works: Mapping[int, Work],
    variant: str,
    signals: Signals,
    progress: Progress,
    foresees: bool,
) -> list[Plan]:
    """A task whose operation has no algorithm named `variant` gets the best unicast.

    Unless the transport `foresees` other traffic, each task keeps the routes that it has alone, and
    the model cannot tell the best. Its choice is then followed by each algorithm throughout.
    """
    stand_ins, offer, offers = _stand_ins(works), cache(_offer), {}
    for done, (index, work) in enumerate(works.items()):
        progress(variant, done / len(works) / 2)
        node = graph.nodes[index]
        with graph.jobs[node.job].blaming(node.number):
            offers[index] = offer(work, stand_ins[work], node.task.algo, variant)

    def made(algos: Choice) -> Plan:
        fluids = {}
        for done, (index, work) in enumerate(works.items()):
            progress(variant, (1 + done / len(works)) / 2)
            with graph.jobs[graph.nodes[index].job].blaming(graph.nodes[index].number):
                fluids[index] = work.fluid(algos[index])
        sampled = any(fluids[index] is not offers[index][algos[index]] for index in works)
        fluids = with_joint_routes(graph, works, algos) if foresees else fluids
        fluids = with_shares(graph, works, algos, fluids, signals)
        words = {n: signals.word(graph.nodes[n].ranks, to) for n, to in graph.listeners.items()}
        expected = play(graph, fluids, words_s={n: signals.time_s(w) for n, w in words.items()})
        return Plan(variant, graph, works, algos, expected, (_SAMPLED,) * sampled, words, signals)

    best = strongest(graph, offers)
    choices = [best] if foresees else [best, *throughout(offers, best)]
    return [*map(made, {tuple(choice.values()): choice for choice in choices}.values())]


def _stand_ins(works: Mapping[int, Work]) -> dict[Work, Work]:
    kinds: dict[str, list[Work]] = {}
    for work in dict.fromkeys(works.values()):
        kinds.setdefault(work.kind, []).append(work)
    return {
        work: alike[0] if len(alike) * work.collective.ranks > _MOST_COMPARED else work
        for alike in kinds.values()
        for work in alike
    }


def _offer(work: Work, stand_in: Work, own: str | None, variant: str) -> dict[str, Fluid]:
    name = variant if own is None else _spelt(own)
    if name in algorithms(work.op) or name.endswith(".py"):
        try:
            return {name: work.fluid(name)}
        except Inapplicable:
            if own is not None or name != MULTICAST:  # Such as flows that have one receiver each.
                raise
    return stand_in.unicasts()
