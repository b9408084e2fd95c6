from bierlab.topology.builder import Builder
from bierlab.topology.registry import Count, Width, generator
from bierlab.topology.servers import add_rail_switches, add_servers


@generator("rail-only")
def rail_only(net: Builder, servers: Count = 4, gpus: Count = 2, scale_up: Width = 8) -> None:
    """Rail i joins GPU i of every server; traffic changes rail inside a server."""
    add_rail_switches(net, add_servers(net, servers, gpus, scale_up))
