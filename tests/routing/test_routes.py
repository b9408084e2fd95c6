"""Paths against networkx, and the two promises of ECMP: a tree, and even loads."""

from itertools import pairwise

import networkx as nx
import numpy as np
import pytest

from bierlab.errors import BadInput
from bierlab.routing.domains import FIRST_PLANE, MANAGEMENT
from bierlab.routing.routes import Routes
from bierlab.topology.builder import Builder
from bierlab.topology.load import load_topology
from support.fabric import random_topology


def all_paths(routes):
    """`[source, variant, receiver, hop]`"""
    ranks = np.arange(len(routes.topology.hosts))
    source, entropy, receiver = np.meshgrid(ranks, range(routes.variants), ranks, indexing="ij")
    return routes.paths(source, receiver, entropy).reshape(*source.shape, -1)


def nodes_on(topology, path):
    arcs = [topology.arcs[arc] for arc in path if arc >= 0]
    assert all(a.dst.node == b.src.node for a, b in pairwise(arcs))
    return [arc.src.node for arc in arcs] + [arc.dst.node for arc in arcs[-1:]]


@pytest.mark.parametrize("seed", range(12))
def test_paths_are_shortest_and_form_trees_with_any_links_down(seed):
    topology = random_topology(seed, switches=9, hosts=8, extra_links=seed)
    down = frozenset(topology.links[: seed % 4])
    graph = nx.Graph((link.a.node, link.b.node) for link in topology.links if link not in down)
    distance = dict(nx.all_pairs_shortest_path_length(graph))
    for source, trees in zip(topology.hosts, all_paths(Routes(topology, down=down)), strict=True):
        for tree in trees:
            arcs = [topology.arcs[arc] for arc in set(tree.ravel()) - {-1}]
            assert len({arc.dst.node for arc in arcs}) == len(arcs)
            assert down.isdisjoint(arc.link for arc in arcs)
            for receiver, path in zip(topology.hosts, tree, strict=True):
                nodes = nodes_on(topology, path)
                if receiver.name not in distance.get(source.name, ()):
                    assert nodes == []
                else:
                    assert (nodes[0], nodes[-1]) == (source.name, receiver.name)
                    assert len(nodes) - 1 == (distance[source.name][receiver.name] or 2)


def parallel_links():
    net = Builder()
    for name in "abc":
        net.switch(name)
    net.hosts_on("a", 2)
    net.hosts_on("c", 2)
    for ends in ["ab"] * 3 + ["bc"] * 3:
        net.link(*ends)
    return net.build("parallel")


@pytest.mark.parametrize(
    ("topology", "most_over_mean"),
    [
        ("leaf-spine:leaves=4,hosts=2,spines=2", 1),
        ("leaf-spine:leaves=3,hosts=2,spines=5", 1),
        ("fat-tree:k=4", 1),
        ("fat-tree:k=6", 1),
        ("hyperx:dims=4x4", 1),
        ("torus:dims=5x5", 1),
        (parallel_links(), 1),
        ("torus:dims=4x4", 1.1),
        ("torus:dims=4x4x4", 1.1),
        ("hyperx:dims=3x3x3", 1),
    ],
    ids=lambda value: getattr(value, "name", None),
)
def test_going_round_the_variants_loads_like_links_alike(topology, most_over_mean):
    topology = load_topology(topology) if isinstance(topology, str) else topology
    paths = all_paths(Routes(topology))
    loads = np.bincount(paths[paths >= 0], minlength=len(topology.arcs))
    edge = {port.node for port in topology.attachment.values()}
    by_kind = {}
    for load, (src, dst, _) in zip(loads, topology.arcs, strict=True):
        if src.node not in topology.attachment and dst.node not in topology.attachment:
            by_kind.setdefault((src.node in edge, dst.node in edge), []).append(load)
    for kind in by_kind.values():
        assert max(kind) <= most_over_mean * np.mean(kind)


def test_a_failure_moves_only_the_paths_that_used_the_link():
    topology = load_topology("leaf-spine:leaves=3,hosts=1,spines=3")
    link = next(link for link in topology.links if {link.a.node, link.b.node} == {"l1", "s2"})
    before, after = (all_paths(Routes(topology, down=frozenset(d))) for d in ([], [link]))
    broken = np.isin(before, [i for i, arc in enumerate(topology.arcs) if arc.link == link])
    assert ((before != after).any(axis=-1) == broken.any(axis=-1)).all()


def test_sub_domains_keep_to_their_links_and_to_a_circuits_direction():
    topology = load_topology("topoopt:nodes=5,rings=2")
    plane = Routes(topology, FIRST_PLANE)
    assert sorted((plane.paths(0, [1, 2, 3, 4], 0) >= 0).sum(axis=1)) == [3, 4, 5, 6]
    assert {topology.arcs[arc].link.ocs for arc in all_paths(plane).ravel() if arc >= 0} == {
        None,
        topology.optical[0].name,
    }
    assert "mgmt" in nodes_on(topology, Routes(topology, MANAGEMENT).paths(0, 3, 0)[0])
    assert "mgmt" not in nodes_on(topology, Routes(topology).paths(0, 3, 0)[0])


def test_a_sub_domain_that_the_topology_lacks_is_refused():
    with pytest.raises(BadInput, match="no sub-domain 1; choose from 0"):
        Routes(load_topology("rfc8279"), MANAGEMENT)
