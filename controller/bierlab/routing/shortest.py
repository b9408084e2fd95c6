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
    length: int = 1


class ShortestPaths(NamedTuple):
    downhill: list[list[int]]
    """For each switch and each of its exits, the hosts that the exit leads closer to."""
    rings: list[list[int]]
    """For each distance and each switch, the hosts whose own switch is that far away."""


def shortest_paths(exits: Sequence[Sequence[Exit]], dead: frozenset[int]) -> ShortestPaths:
    """One search for all hosts together, distance by distance, which avoids the arcs in `dead`."""
    downhill = [[0 if way.arc in dead else way.host for way in ways] for ways in exits]
    onward = [
        [
            (i, way.switch, way.length)
            for i, way in enumerate(ways)
            if not (way.switch is None or way.arc in dead)
        ]
        for ways in exits
    ]
    lengths = {way.length for ways in exits for way in ways}
    rings = {0: [sum(hosts) for hosts in downhill]}
    seen, due = list(rings[0]), set(lengths)
    while due:
        due.remove(distance := min(due))
        ring, behind = [0] * len(exits), {each: rings.get(distance - each) for each in lengths}
        for switch, ways in enumerate(onward):
            unseen = ~seen[switch]
            for i, neighbour, length in ways:
                if (nearer := behind[length]) and (found := nearer[neighbour] & unseen):
                    downhill[switch][i] |= found
                    ring[switch] |= found
            seen[switch] |= ring[switch]
        if any(ring):
            rings[distance] = ring
            due.update(distance + length for length in lengths)
    return ShortestPaths(downhill, list(rings.values()))
