"""A scale-up domain, in which nodes can relay for each other."""

from itertools import combinations

from bierlab.topology.builder import Builder
from bierlab.topology.positions import on_circle
from bierlab.topology.registry import Several, generator


@generator("full-mesh")
def full_mesh(net: Builder, nodes: Several = 8) -> None:
    """Nodes with a link between every pair."""
    switches = [net.switch(f"n{i + 1}", on_circle(i, nodes)) for i in range(nodes)]
    for switch in switches:
        net.hosts_on(switch, width=nodes - 1)
    for a, b in combinations(switches, 2):
        net.link(a, b)
