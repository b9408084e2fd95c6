from itertools import combinations

from bierlab.topology.builder import Builder
from bierlab.topology.positions import on_circle
from bierlab.topology.registry import Count, generator


@generator("dragonfly")
def dragonfly(net: Builder, routers: Count = 2, hosts: Count = 1, globals: Count = 1) -> None:
    """Meshed groups of `routers`, each with `hosts` and `globals` links to other groups.

    There are routers * globals + 1 groups, so that every two share exactly one link.
    """
    count = routers * globals + 1
    groups = [
        [net.switch(f"g{g + 1}r{r + 1}", _position(g, count, r, routers)) for r in range(routers)]
        for g in range(count)
    ]
    for group in groups:
        for router in group:
            net.hosts_on(router, hosts)
        for a, b in combinations(group, 2):
            net.link(a, b)
    for g, h in combinations(range(count), 2):
        # A group's n-th global link leads to the group n + 1 places on.
        net.link(groups[g][(h - g - 1) // globals], groups[h][(g - h - 1) % count // globals])


def _position(group: int, groups: int, router: int, routers: int) -> tuple[float, float]:
    """On a circle, with a gap after each group and each router near the groups that it reaches."""
    return on_circle(group * (routers + 1) + routers - 1 - router, groups * (routers + 1))
