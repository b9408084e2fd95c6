"""Chooses each collective's algorithm by how soon the whole job ends with it.

The fastest alone need not be the fastest beside other traffic. The search starts from the best of
"each its fastest" and "one algorithm throughout", and then changes ever smaller sets of tasks.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping

import numpy as np

from bierlab.arrays import largest
from bierlab.jobs.clock import COARSE, Timeline, overlaps, play
from bierlab.jobs.graph import Graph
from bierlab.jobs.sharing import Fluid

Choice = dict[int, str]
"""An algorithm by node."""
Offers = Mapping[int, Mapping[str, Fluid]]
_PARTS_PLAYED, _FEWEST_TRIALS, _MOST_TRIALS = 400_000, 6, 400
"""Under a second's work."""


def strongest(graph: Graph, offers: Offers) -> Choice:
    search = _Search(graph, offers)
    for choice in throughout(offers, search.fastest):
        search.attempt(choice)
    trials = np.clip(_PARTS_PLAYED // len(graph.waits), _FEWEST_TRIALS, _MOST_TRIALS)
    trials += len(search.tried)
    for nodes, name in search.moves():
        if len(search.tried) >= trials:
            break
        search.attempt(search.best | dict.fromkeys(nodes, name))
    return search.best


def throughout(offers: Offers, otherwise: Choice) -> Iterator[Choice]:
    """Each algorithm, wherever it is on offer."""
    for name in dict.fromkeys(name for offer in offers.values() for name in offer):
        yield otherwise | {node: name for node in offers if name in offers[node]}


class _Search:
    def __init__(self, graph: Graph, offers: Offers) -> None:
        self._graph, self._offers = graph, offers
        self._names = {
            node: sorted(offer, key=lambda name: offer[name].alone_s)
            for node, offer in offers.items()
        }
        self._open = [node for node, offer in offers.items() if len(offer) > 1]
        self._job_of = np.array([graph.nodes[node].job for node in graph.node_of])
        self.best = self.fastest = {node: names[0] for node, names in self._names.items()}
        self.tried: set[tuple[str, ...]] = set()
        self._best_s = np.inf
        self._timeline: Timeline
        self.attempt(self.fastest)

    def attempt(self, choice: Choice) -> None:
        if not self._open or (key := tuple(choice.values())) in self.tried:
            return
        self.tried.add(key)
        fluids = {node: self._offers[node][choice[node]] for node in choice}
        timeline = play(self._graph, fluids, COARSE)
        ends_s = largest(timeline.end_s, self._job_of, len(self._graph.jobs)).sum()
        if ends_s < self._best_s * (1 - 1e-6):
            self.best, self._best_s, self._timeline = choice, ends_s, timeline

    def moves(self) -> Iterator[tuple[list[int], str]]:
        """For tasks that are equal, then those that also meet the same others, then each."""
        before = None
        while self._open and before is not self.best:
            before = self.best
            for keys in self._works, self._places, lambda: {node: node for node in self._open}:
                key = keys()
                for nodes in _grouped((key[node], node) for node in self._open):
                    yield from ((nodes, name) for name in self._names[nodes[0]])

    def _works(self) -> Mapping[int, Hashable]:
        return {node: tuple(offer.values()) for node, offer in self._offers.items()}

    def _places(self) -> Mapping[int, Hashable]:
        works, met = self._works(), defaultdict(set)
        for first, second, _ in overlaps(self._timeline.paces):
            met[first].add(works[second])
            met[second].add(works[first])
        return {node: (work, frozenset(met[node])) for node, work in works.items()}


def _grouped(pairs: Iterable[tuple[Hashable, int]]) -> list[list[int]]:
    groups = defaultdict(list)
    for key, node in pairs:
        groups[key].append(node)
    return sorted(groups.values(), key=len, reverse=True)
