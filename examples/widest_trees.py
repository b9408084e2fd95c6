"""A routing policy: spanning trees of the fastest links, each shunning those already taken.

bierlab run allgather --backend sim --topo torus --algo multicast --routes examples/widest_trees.py
"""

from collections import Counter

import networkx as nx

from bierlab.routing.policy import policy

TREES = 8


@policy
def widest_trees(topology):
    switches = {switch.name for switch in topology.switches}
    links = [x for x in topology.links if {x.a.node, x.b.node} <= switches]
    links = [x for x in links if not (x.management or x.one_way)]
    taken = Counter()
    for _ in range(TREES):
        graph = nx.MultiGraph()
        for link in links:
            graph.add_edge(link.a.node, link.b.node, link, weight=(taken[link] + 1) / link.rate_bps)
        tree = [link for _, _, link in nx.minimum_spanning_edges(graph, data=False)]
        taken.update(tree)
        yield tree
