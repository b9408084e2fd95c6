"""The best wiring that stands through a whole run of jobs."""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from bierlab.arrays import Floats
from bierlab.errors import BadInput
from bierlab.experiment.circuits.jobs.ordering import Phased, phased
from bierlab.experiment.circuits.jobs.views import Views
from bierlab.experiment.jobs.plan import MULTICAST, Plan, ends_s, plan
from bierlab.experiment.measure import Progress
from bierlab.jobs.clock import play
from bierlab.jobs.graph import Graph
from bierlab.optical import standing
from bierlab.optical.circuits import connected
from bierlab.optical.descent import total_s
from bierlab.optical.wirings import Wiring, distinct, is_two_way
from bierlab.transport.stepped.costs import can_signal

_MOST_DEMANDS, _STARTS, _PLAYED = 16, 3, 4
"""The search tells so many demands apart, from so many starts. The model plays so many wirings."""


class Fixed(NamedTuple):
    wiring: Wiring
    plan: Plan


def best_fixed(graph: Graph, views: Views, variant: str, progress: Progress) -> Fixed:
    """Algorithms are chosen on plain wirings, a wiring for their demand, and algorithms again."""

    def planned(wiring: Wiring) -> Fixed:
        return Fixed(
            wiring, plan(graph, views.works(wiring), variant, views.signals(wiring), progress)
        )

    def time_s(fixed: Fixed) -> float:
        return float(ends_s(graph, fixed.plan.expected.end_s).sum())

    first, *others = _plain(views, variant)
    found = [planned(first)]
    for wiring in others:
        with suppress(BadInput):  # Such as sums on one-way circuits.
            found.append(planned(wiring))
    best = min(found, key=time_s)
    if not best.plan.works:
        return best
    suited = min(_candidates(views, best), key=lambda wiring: _time_s(views, best.plan, wiring))
    if suited != best.wiring:
        with suppress(BadInput):  # An algorithm that it tries may need hosts that are not joined.
            found.append(planned(suited))
    return min(found, key=time_s)


def _plain(views: Views, variant: str) -> list[Wiring]:
    """Two-way first, since that suits every algorithm. Rings suit some unicast ones far better."""
    ports = views.ports
    everyone = np.ones((len(ports.switches),) * 2)
    joining = {
        name: ports.wiring(wired)
        for name, wired in standing.by_rule(ports, everyone, only_two_way=False).items()
        if connected(wired)
    }
    if not joining:
        raise BadInput(
            f"no wiring found joins all hosts of {ports.topology.name}; give it circuits"
        )
    rings = [wiring for name, wiring in joining.items() if name.startswith("rings")]
    found = [max(joining.values(), key=is_two_way), *rings[: variant != MULTICAST]]
    own = joining.get(standing.AS_THEY_STAND)
    return distinct([*found, own] if own else found)


def _candidates(views: Views, best: Fixed) -> list[Wiring]:
    ports, each = views.ports, phased(best.plan, views)
    demands, sums = np.array([*_merged(each)]), bool(each.sums)
    ruled = standing.by_rule(ports, demands.sum(axis=0), sums)
    starts = distinct([best.wiring, *map(ports.wiring, ruled.values())])
    found = distinct([*starts, *standing.searched(ports, starts, demands, sums, _STARTS)])
    ranked = total_s(ports, found, demands).argsort(kind="stable")
    return distinct([best.wiring, *(found[place] for place in ranked[:_PLAYED])])


def _merged(found: Phased) -> Iterator[Floats]:
    """Each demand times its uses. If there are too many, neighbours of one kind are added."""
    uses = Counter(phase.demand for phase in found.phases)
    kind_of = {phase.demand: phase.kind for phase in found.phases}
    own = sorted(uses, key=kind_of.__getitem__)
    for group in np.array_split(own, min(len(own), _MOST_DEMANDS)):
        yield np.sum([found.demands[number] * uses[number] for number in group], axis=0)


def _time_s(views: Views, made: Plan, wiring: Wiring) -> float:
    """With management links, a wiring need join only the hosts that exchange data."""
    if not can_signal(views.fabric(wiring).topology):
        return np.inf
    try:
        fluids = {node: views.work(node, wiring).fluid(algo) for node, algo in made.algos.items()}
    except BadInput:
        return np.inf
    return float(ends_s(made.graph, play(made.graph, fluids).end_s).sum())
