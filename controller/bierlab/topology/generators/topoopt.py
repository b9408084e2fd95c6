"""A direct topology of rings, in the style of TopoOpt."""

from math import gcd

from bierlab.errors import BadInput
from bierlab.topology.builder import MAX_LINKS, Builder, check_room
from bierlab.topology.optical_nodes import manage
from bierlab.topology.positions import on_circle
from bierlab.topology.registry import Count, Several, generator


@generator("topoopt")
def topoopt(net: Builder, nodes: Several = 8, rings: Count = 2) -> None:
    """One-way rings of circuits, one on each optical plane, with strides coprime to `nodes`."""
    check_room(nodes * rings, MAX_LINKS, "links")
    switches = [net.switch(f"n{i + 1}", on_circle(i, nodes)) for i in range(nodes)]
    for switch in switches:
        net.hosts_on(switch, width=rings)
    for plane, stride in enumerate(strides(nodes, rings)):
        ocs = net.ocs(f"ocs{plane + 1}", switches)
        for i, port in enumerate(ocs.ports):
            net.link(port, ocs.ports[(i + stride) % nodes], ocs=ocs.name, one_way=True)
    manage(net, switches, (0, 0))


def strides(nodes: int, rings: int) -> list[int]:
    """Strides that grow about geometrically, which keeps the diameter small."""
    free = [stride for stride in range(1, nodes) if gcd(stride, nodes) == 1]
    if rings > len(free):
        raise BadInput(f"{nodes} nodes have only {len(free)} different rings; lower rings")
    chosen = []
    for ring in range(rings):
        ideal = nodes ** (ring / rings)
        _, stride = min((abs(stride - ideal), stride) for stride in free)
        free.remove(stride)
        chosen.append(stride)
    return chosen
