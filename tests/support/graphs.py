"""Seeded random fabrics whose links have mixed rates."""

import random
from dataclasses import replace

import networkx as nx

from bierlab.topology.builder import Builder
from bierlab.topology.graph import Link, Port


def mixed_fabric(seed, most_switches=9):
    rng, net = random.Random(seed), Builder()
    count = rng.randint(4, most_switches)
    graph = nx.connected_watts_strogatz_graph(count, rng.choice([2, 3, 4]), 0.5, seed=seed)
    for node in graph:
        net.switch(f"s{node}")
    for node in graph:
        if node < 2 or rng.random() < 0.7:
            net.hosts_on(f"s{node}", rng.choice([1, 1, 2]), width=rng.choice([1, 2, 4, 4]))
    for a, b in graph.edges:
        net.link(f"s{a}", f"s{b}", width=rng.choice([0.25, 0.5, 1, 1]))
    return net.build(f"mixed-{seed}")


def improved(topology, seed):
    """With one link faster, or one more."""
    rng, links = random.Random(seed), list(topology.links)
    if rng.random() < 0.5:
        place = rng.randrange(len(links))
        links[place] = replace(links[place], width=links[place].width * rng.choice([1.5, 2, 4]))
    else:
        a, b = (Port(switch.name, 20) for switch in rng.sample(topology.switches, 2))
        links.append(Link(a, b, width=rng.choice([0.05, 0.25, 1, 4])))
    return replace(topology, links=tuple(links))
