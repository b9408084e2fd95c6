"""RailX (arXiv 2507.18889), with each node's chip mesh as one switch."""

from itertools import product
from typing import Literal

from bierlab.errors import BadInput
from bierlab.topology.builder import Builder
from bierlab.topology.optical_nodes import manage, ring_of_circuits
from bierlab.topology.positions import in_grid
from bierlab.topology.registry import Several, generator


@generator("railx")
def railx(net: Builder, rails: Several = 2, wiring: Literal["hyperx", "torus"] = "hyperx") -> None:
    """(rails + 1)^2 nodes whose rows and columns are rings of circuits: `wiring` hyperx or torus.

    Both wirings have the same ports and optical switches, so a live lab can change between them.
    """
    if rails % 2:
        raise BadInput(f"rails must be even; use {rails - 1} or {rails + 1}")
    side = rails + 1
    nodes = [
        net.switch(f"n{i + 1}", in_grid(point, (side, side)))
        for i, point in enumerate(product(range(side), repeat=2))
    ]
    for node in nodes:
        net.hosts_on(node, width=4 * rails)
    lines = {f"row{i + 1}": nodes[i * side : (i + 1) * side] for i in range(side)}
    lines |= {f"col{i + 1}": nodes[i::side] for i in range(side)}
    for (name, line), rail in product(lines.items(), range(rails)):
        ocs = net.ocs(f"{name}-{rail + 1}", [node for node in line for _ in range(2)])
        ring_of_circuits(net, ocs, _zigzag(rail, rails) if wiring == "hyperx" else range(side))
    manage(net, nodes, (side - 0.2, 0.8))


def _zigzag(rail: int, rails: int) -> list[int]:
    """A Hamiltonian cycle: 0, 1, r - 1, 2, r - 2, ... turned by `rail`, then node r.

    The r cycles use each ordered pair of the r + 1 nodes once.
    """
    steps = [(i + 1) // 2 if i % 2 else -i // 2 for i in range(rails)]
    return [(step + rail) % rails for step in steps] + [rails]
