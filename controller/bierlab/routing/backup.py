"""Ways round each link, for fast reroute."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping

from bierlab.topology.graph import Arc, Port

MAX_HOPS = 16
"""What the tunnel header holds."""


def backups(arcs: Iterable[Arc], down: Collection[Port]) -> dict[Port, tuple[int, ...]]:
    """For the port of each arc, the ports of a shortest other way to the same neighbour.

    No way uses a port in `down`. An arc that has no other way is left out.
    """
    arcs = list(arcs)
    exits = defaultdict(list)
    for arc in arcs:
        if arc.src not in down:
            exits[arc.src.node].append(arc)
    return {arc.src: way for arc in arcs if (way := _way_round(arc, exits))}


def _way_round(broken: Arc, exits: Mapping[str, list[Arc]]) -> tuple[int, ...]:
    seen = {broken.src.node}
    frontier: list[tuple[str, tuple[int, ...]]] = [(broken.src.node, ())]
    for node, ports in frontier:
        for arc in exits[node]:
            if arc.dst.node in seen or arc is broken or len(ports) == MAX_HOPS:
                continue
            if arc.dst.node == broken.dst.node:
                return (*ports, arc.src.number)
            seen.add(arc.dst.node)
            frontier.append((arc.dst.node, (*ports, arc.src.number)))
    return ()
