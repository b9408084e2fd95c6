"""What the optical generators share: rings of circuits, and the management network."""

from collections.abc import Sequence

from bierlab.topology.builder import Builder
from bierlab.topology.graph import Ocs


def ring_of_circuits(net: Builder, ocs: Ocs, order: Sequence[int]) -> None:
    """Join the nodes of `ocs` in `order`. Node i has ports 2i (onward) and 2i + 1 (back) on it."""
    for here, onward in zip(order, [*order[1:], order[0]], strict=True):
        net.link(ocs.ports[2 * here], ocs.ports[2 * onward + 1], ocs=ocs.name)


def manage(net: Builder, nodes: Sequence[str], at: tuple[float, float]) -> None:
    """Join every node to a switch for feedback and barriers, which outlasts circuit changes."""
    switch = net.switch("mgmt", at)
    for node in nodes:
        net.link(node, switch, management=True)
