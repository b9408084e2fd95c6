from bierlab.topology.builder import Builder
from bierlab.topology.positions import in_row
from bierlab.topology.registry import Count, Width, generator


@generator("leaf-spine")
def leaf_spine(
    net: Builder, leaves: Count = 4, hosts: Count = 4, spines: Count = 1, uplink: Width = 1
) -> None:
    """`hosts` on each leaf; each leaf joined to each spine, `uplink` times as fast as a host."""
    lower = [net.switch(f"l{i + 1}", in_row(i, leaves, 1)) for i in range(leaves)]
    upper = [net.switch(f"s{i + 1}", in_row(i, spines, 2)) for i in range(spines)]
    for leaf in lower:
        net.hosts_on(leaf, hosts)
    for leaf in lower:
        for spine in upper:
            net.link(leaf, spine, width=uplink)
