"""The three-tier fat tree of k-port switches: k pods, k^3/4 hosts."""

from itertools import count
from math import ceil

from bierlab.errors import BadInput
from bierlab.topology.builder import Builder
from bierlab.topology.positions import in_row
from bierlab.topology.registry import Count, Several, generator


@generator("fat-tree")
def fat_tree(net: Builder, k: Several | None = None, hosts: Count | None = None) -> None:
    """Three tiers of `k`-port switches (4, or the fewest for `hosts`), full or with `hosts` in all.

    Hosts fill the edge switches in order. Edge switches and pods left empty are not built.
    """
    k = k or next(even for even in count(4, 2) if even**3 // 4 >= (hosts or 0))
    half, room = k // 2, k**3 // 4
    if k % 2:
        raise BadInput(f"k must be even; use {k - 1} or {k + 1}")
    if (hosts := hosts or room) > room:
        raise BadInput(f"k={k} has room for {room} hosts; raise k or leave it out")
    edge_count = ceil(hosts / half)
    columns = ceil(edge_count / half) * half
    edges = [net.switch(f"e{i + 1}", in_row(i, columns, 1)) for i in range(edge_count)]
    middles = [net.switch(f"a{i + 1}", in_row(i, columns, 2)) for i in range(columns)]
    cores = [net.switch(f"c{i + 1}", in_row(i, half**2, 3)) for i in range(half**2)]
    for i, edge in enumerate(edges):
        net.hosts_on(edge, min(half, hosts - i * half))
    for i, edge in enumerate(edges):
        for j in range(half):
            net.link(edge, middles[i // half * half + j])
    for i, middle in enumerate(middles):
        for j in range(half):
            net.link(middle, cores[i % half * half + j])
