"""Plays a graph on one clock, with its collectives as fluids."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from bierlab.arrays import Floats
from bierlab.jobs.flow import Pace
from bierlab.jobs.graph import Graph
from bierlab.jobs.playing.playback import Playback
from bierlab.jobs.sharing import Fluid

COARSE = 1 / 8
"""A grain that is good enough to compare choices by."""


class Timeline(NamedTuple):
    start_s: Floats
    """By part of the graph, like the next."""
    end_s: Floats
    paces: Mapping[int, list[Pace]]
    """By node, one for each phase."""


def play(
    graph: Graph,
    fluids: Mapping[int, Fluid],
    grain: float = 0.0,
    words_s: Mapping[int, float] | None = None,
) -> Timeline:
    """`fluids` is by node. A collective that it lacks takes no time.

    Links are shared anew at most once in each `grain` of a collective. `words_s` is by node: how
    long other ranks take to hear of its end.
    """
    played = Playback(graph, fluids, grain, words_s or {})
    return Timeline(played.parts["start_s"], played.parts["end_s"], played)


def overlaps(paces: Mapping[int, list[Pace]]) -> Iterator[tuple[int, int, float]]:
    """Each two nodes that flow at once, and for how long."""
    spans = sorted((own[0].times_s[0], own[-1].times_s[-1], node) for node, own in paces.items())
    under_way: list[tuple[float, int]] = []
    for start_s, end_s, node in spans:
        under_way = [each for each in under_way if each[0] > start_s]
        yield from ((other, node, min(end_s, until_s) - start_s) for until_s, other in under_way)
        under_way.append((end_s, node))
