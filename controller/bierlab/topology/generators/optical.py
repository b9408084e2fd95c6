"""The fabric of SWOT (arXiv 2510.19322)."""

from bierlab.topology.builder import Builder
from bierlab.topology.optical_nodes import manage
from bierlab.topology.positions import in_row
from bierlab.topology.registry import Count, Several, generator


@generator("optical")
def optical(net: Builder, nodes: Several = 8, planes: Count = 2) -> None:
    """Nodes with one port on each optical plane, and no circuit standing."""
    switches = [net.switch(f"n{i + 1}", in_row(i, nodes, 1)) for i in range(nodes)]
    for switch in switches:
        net.hosts_on(switch, width=planes)
    for plane in range(planes):
        net.ocs(f"ocs{plane + 1}", switches)
    manage(net, switches, in_row(planes, planes + 1, 2))
