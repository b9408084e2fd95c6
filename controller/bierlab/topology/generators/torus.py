from itertools import product

from bierlab.topology.builder import Builder
from bierlab.topology.positions import in_grid
from bierlab.topology.registry import Shape, generator


@generator("torus")
def torus(net: Builder, dims: Shape = (4, 4)) -> None:
    """Nodes in a grid that wraps around; one dimension makes a ring."""
    points = enumerate(product(*map(range, dims)), 1)
    switches = {point: net.switch(f"n{i}", in_grid(point, dims)) for i, point in points}
    degree = sum(min(size - 1, 2) for size in dims)
    for switch in switches.values():
        net.hosts_on(switch, width=degree)
    for axis, size in enumerate(dims):
        for point, switch in switches.items():
            # In a dimension of two, the link that wraps around would double the other.
            if size > 2 or point[axis] == 0:
                onward = (*point[:axis], (point[axis] + 1) % size, *point[axis + 1 :])
                net.link(switch, switches[onward])
