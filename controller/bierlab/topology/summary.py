"""A topology in a few numbers."""

from collections import Counter
from dataclasses import dataclass
from math import inf

from bierlab.topology.graph import Topology

_SOURCES_AT_ONCE = 8192
_MAX_STEPS = 20_000_000
"""A few seconds of search, which only very long rings and tori need more than."""


@dataclass(frozen=True)
class Summary:
    name: str
    hosts: int
    switches: int
    links: int
    """All of them: host links, cables between switches, circuits and management links."""
    circuits: int
    management_links: int
    optical_switches: int
    groups: int
    max_ports: int
    """The most ports in use on any switch."""
    needs_circuits: bool
    """Whether some hosts cannot exchange data until circuits are set."""
    diameter: int | None
    """Links on the longest shortest path from host to host, without management links.

    None if it needs circuits, or is too long to find.
    """


def summarise(topology: Topology) -> Summary:
    ports = {port for link in topology.links for port in (link.a, link.b)}
    ports.update(port for ocs in topology.optical for port in ocs.ports)
    longest = _diameter(topology)
    return Summary(
        name=topology.name,
        hosts=len(topology.hosts),
        switches=len(topology.switches),
        links=len(topology.links),
        circuits=sum(link.ocs is not None for link in topology.links),
        management_links=sum(link.management for link in topology.links),
        optical_switches=len(topology.optical),
        groups=len(topology.groups),
        max_ports=max(Counter(port.node for port in ports).values()),
        needs_circuits=longest == inf,
        diameter=None if longest is None or longest == inf else int(longest),
    )


def _diameter(topology: Topology) -> float | None:
    """Breadth-first search from thousands of switches at once, each a bit of a big integer."""
    if len(topology.hosts) == 1:
        return 0
    index = {switch.name: i for i, switch in enumerate(topology.switches)}
    pairs = [(arc.src.node, arc.dst.node) for arc in topology.arcs if not arc.link.management]
    arcs = [(index[a], index[b]) for a, b in pairs if a in index and b in index]
    edges = sorted({index[port.node] for port in topology.attachment.values()})
    longest = steps = 0
    for start in range(0, len(edges), _SOURCES_AT_ONCE):
        sources = edges[start : start + _SOURCES_AT_ONCE]
        reached_by, everyone, hops = [0] * len(index), (1 << len(sources)) - 1, 0
        for bit, source in enumerate(sources):
            reached_by[source] = 1 << bit
        while any(reached_by[edge] != everyone for edge in edges):
            before = reached_by.copy()
            for a, b in arcs:
                reached_by[b] |= before[a]
            hops, steps = hops + 1, steps + len(arcs)
            if reached_by == before:
                return inf
            if steps > _MAX_STEPS:
                return None
        longest = max(longest, hops)
    return longest + 2
