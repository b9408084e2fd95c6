"""Routes for collectives that overlap.

Alone, a collective's routes spend every idle direction on its own speed, which leaves none for its
neighbour. So pairs that overlap are also routed as one, and each task takes what suits the job.
"""

from collections import defaultdict
from collections.abc import Mapping

from bierlab.experiment.jobs.work import Work
from bierlab.jobs.choosing import Choice, strongest
from bierlab.jobs.clock import COARSE, Timeline, overlaps, play
from bierlab.jobs.graph import Graph
from bierlab.jobs.sharing import Fluid

_MOST_PAIRS, _LEAST_SHARE = 4, 0.02
"""Routing a pair takes seconds. It must overlap for this share of the whole time."""


def with_joint_routes(graph: Graph, works: Mapping[int, Work], algos: Choice) -> dict[int, Fluid]:
    own = {node: work.fluid(algos[node]) for node, work in works.items()}
    if not any(work.placement.whole.routing.chooses for work in works.values()):
        return own
    offers = {node: {"alone": fluid} for node, fluid in own.items()}
    for number, pairs in enumerate(_overlapping(play(graph, own, COARSE), own)):
        first, second = pairs[0]
        joint = works[first].beside(algos[first], works[second], algos[second])
        for pair in pairs:
            for node, fluid in zip(pair, joint, strict=True):
                offers[node][f"pair {number}"] = fluid
    return {node: offers[node][name] for node, name in strongest(graph, offers).items()}


def _overlapping(timeline: Timeline, fluids: Mapping[int, Fluid]) -> list[list[tuple[int, int]]]:
    """Pairs of nodes, in groups of the same two fluids, with the longest overlap first."""
    single = {node: paces for node, paces in timeline.paces.items() if len(paces) == 1}
    place = {fluid: number for number, fluid in enumerate(fluids.values())}
    pairs: dict[tuple[int, int], list[tuple[int, int]]] = defaultdict(list)
    shared_s: dict[tuple[int, int], float] = defaultdict(float)
    for *nodes, both_s in overlaps(single):
        (low, first), (high, second) = sorted((place[fluids[node]], node) for node in nodes)
        if low != high and fluids[first].demand @ fluids[second].demand:
            pairs[low, high].append((first, second))
            shared_s[low, high] += both_s
    longest = sorted(pairs, key=lambda key: -shared_s[key])[:_MOST_PAIRS]
    return [pairs[key] for key in longest if shared_s[key] > _LEAST_SHARE * timeline.end_s.max()]
