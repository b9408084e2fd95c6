"""Finds the links that a user names by their two ends."""

from bierlab.errors import BadInput, unknown
from bierlab.topology.graph import Link, Topology


def links_between(topology: Topology, a: str, b: str) -> list[Link]:
    """Each end is a node, or a port such as `s1:3` to pick one of several parallel links."""
    nodes = [node.name for node in topology.hosts] + [node.name for node in topology.switches]
    for end in (a, b):
        if (node := end.partition(":")[0]) not in nodes:
            raise unknown("node", node, nodes)
    leaving_a = [
        (link, far)
        for link in topology.links
        for near, far in ((link.a, link.b), (link.b, link.a))
        if a in (near.node, str(near))
    ]
    if links := [link for link, far in leaving_a if b in (far.node, str(far))]:
        return links
    peers = ", ".join(str(far) for _, far in leaving_a) or "nothing"
    raise BadInput(f"no link joins {a} and {b}; {a} is linked to {peers}")
