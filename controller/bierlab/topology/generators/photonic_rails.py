"""Rails made of circuits, in the style of Opus."""

from bierlab.topology.builder import Builder
from bierlab.topology.optical_nodes import manage, ring_of_circuits
from bierlab.topology.positions import in_row
from bierlab.topology.registry import Count, Several, Width, generator
from bierlab.topology.servers import add_servers


@generator("photonic-rails")
def photonic_rails(
    net: Builder, servers: Several = 4, gpus: Count = 2, scale_up: Width = 8
) -> None:
    """Rail i is an optical switch with two ports for GPU i of each server, wired as a ring."""
    rails = add_servers(net, servers, gpus, scale_up, nic_ports=2)
    for i, rail in enumerate(rails):
        ocs = net.ocs(f"ocs{i + 1}", [gpu for gpu in rail for _ in range(2)])
        ring_of_circuits(net, ocs, range(servers))
    manage(net, [gpu for server in zip(*rails, strict=True) for gpu in server], in_row(0, 1, 2))
