from bierlab.topology.builder import Builder
from bierlab.topology.positions import in_row
from bierlab.topology.registry import Count, Width, generator
from bierlab.topology.servers import add_rail_switches, add_servers


@generator("rail-optimised")
def rail_optimised(
    net: Builder, servers: Count = 4, gpus: Count = 2, spines: Count = 2, scale_up: Width = 8
) -> None:
    """Rail i joins GPU i of every server, and spines join the rails with no oversubscription."""
    rails = add_rail_switches(net, add_servers(net, servers, gpus, scale_up))
    for i in range(spines):
        spine = net.switch(f"s{i + 1}", in_row(i, spines, 2.8))
        for rail in rails:
            net.link(rail, spine, width=servers / spines)
