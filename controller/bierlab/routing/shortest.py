"""Shortest paths to every host at once. A set of hosts is an integer with bit `rank` set."""

from collections.abc import Sequence
from typing import NamedTuple


class Exit(NamedTuple):
    """An arc that leaves a switch."""

    arc: int
    port: int
    switch: int | None
    """The index of the switch at the far end, or None for a host."""
    host: int = 0
    """The host at the far end, as a set of one."""


class ShortestPaths(NamedTuple):
    downhill: list[list[int]]
    """For each switch and each of its exits, the hosts that the exit leads closer to."""
    rings: list[list[int]]
    """For each distance and each switch, the hosts whose own switch is that many links away."""


def shortest_paths(exits: Sequence[Sequence[Exit]], dead: frozenset[int]) -> ShortestPaths:
    """One breadth-first search for all hosts together, which avoids the arcs in `dead`."""
    downhill = [[0 if way.arc in dead else way.host for way in ways] for ways in exits]
    onward = [
        [
            (i, way.switch)
            for i, way in enumerate(ways)
            if not (way.switch is None or way.arc in dead)
        ]
        for ways in exits
    ]
    ring = [sum(hosts) for hosts in downhill]
    seen, rings = list(ring), []
    while any(ring):
        rings.append(ring)
        ring = [0] * len(exits)
        for switch, ways in enumerate(onward):
            unseen = ~seen[switch]
            for i, neighbour in ways:
                if found := rings[-1][neighbour] & unseen:
                    downhill[switch][i] |= found
                    ring[switch] |= found
            seen[switch] |= ring[switch]
    return ShortestPaths(downhill, rings)
