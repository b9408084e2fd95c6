"""Shortest paths for router.p4, on any topology."""

import networkx as nx


def entries(topology, switches):
    graph = nx.DiGraph(
        (arc.src.node, arc.dst.node, {"port": arc.src.number}) for arc in topology.arcs
    )
    for host in topology.hosts:
        paths = nx.shortest_path(graph, target=host.name)
        for name, switch in switches.items():
            port = graph.edges[name, paths[name][1]]["port"]
            switch.add("routes", f"{host.ip}/32", "forward", {"port": port})
