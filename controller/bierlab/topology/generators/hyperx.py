from itertools import product

from bierlab.topology.builder import Builder
from bierlab.topology.positions import in_grid
from bierlab.topology.registry import Count, Shape, generator


@generator("hyperx")
def hyperx(net: Builder, dims: Shape = (3, 3), hosts: Count = 1) -> None:
    """Switches in a grid, each with `hosts`, joined to all others in line with it."""
    points = enumerate(product(*map(range, dims)), 1)
    switches = {point: net.switch(f"s{i}", in_grid(point, dims)) for i, point in points}
    for switch in switches.values():
        net.hosts_on(switch, hosts)
    for axis, size in enumerate(dims):
        for point, switch in switches.items():
            for further in range(point[axis] + 1, size):
                net.link(switch, switches[(*point[:axis], further, *point[axis + 1 :])])
