from math import ceil

from bierlab.errors import BadInput
from bierlab.topology.builder import Builder
from bierlab.topology.positions import in_row
from bierlab.topology.registry import Count, Several, Width, generator
from bierlab.topology.servers import add_servers


@generator("multi-plane")
def multi_plane(
    net: Builder,
    k: Several = 4,
    planes: Count = 2,
    servers: Count | None = None,
    scale_up: Width = 8,
) -> None:
    """GPU i of each server joins plane i, a two-tier fat tree of `k`-port switches.

    There are k^2/2 servers, unless `servers` says fewer.
    """
    half, room = k // 2, k * k // 2
    if k % 2:
        raise BadInput(f"k must be even; use {k - 1} or {k + 1}")
    if (servers := servers or room) > room:
        raise BadInput(f"k={k} has room for {room} servers; raise k")
    count = ceil(servers / half)
    for p, gpus in enumerate(add_servers(net, servers, planes, scale_up)):
        leaves = [
            net.switch(f"p{p + 1}l{i + 1}", in_row(p * count + i, planes * count, 2))
            for i in range(count)
        ]
        for server, gpu in enumerate(gpus):
            net.link(gpu, leaves[server // half])
        for i in range(half):
            spine = net.switch(f"p{p + 1}s{i + 1}", in_row(p * half + i, planes * half, 2.8))
            for leaf in leaves:
                net.link(leaf, spine)
