"""The time to pack our trees beside ForestColl's, and its AllGather bound beside ours."""

import importlib
import sys
from pathlib import Path
from typing import Annotated

import networkx as nx
import tables
import typer
from measuring import seconds

from bierlab import load_topology
from bierlab.collectives.bounds import cut_bound_s
from bierlab.collectives.operations.copying import AllGather
from bierlab.routing.routing import Routing

COMPARED = "h800:servers=2", "torus:dims=8x8"
LARGE = "h800:servers=8", "h800:servers=128", "torus:dims=32x32"
"""ForestColl would take too long on these."""
SIZE_BYTES = 1 << 30


def fabric(spec):
    return load_topology(spec).with_defaults(400e9, 1e-6, 0)


def packing_s(topology):
    return seconds(lambda: Routing(topology).tables)


def as_graph(topology):
    """In GB/s. A host's own switch stands for it, since ForestColl's ranks forward."""
    graph = nx.DiGraph()
    for src, dst, link in topology.arcs:
        if not {src.node, dst.node} & topology.attachment.keys():
            before = graph.get_edge_data(src.node, dst.node, {"capacity": 0})["capacity"]
            graph.add_edge(src.node, dst.node, capacity=before + round(link.rate_bps / 8e9))
    return graph, [port.node for port in topology.attachment.values()]


def our_bound_gb_per_s(topology):
    return SIZE_BYTES / cut_bound_s(AllGather(len(topology.hosts), SIZE_BYTES), topology) / 1e9


def trees(
    checkout: Annotated[Path | None, typer.Option(envvar="BIERLAB_FORESTCOLL", exists=True)] = None,
):
    """CHECKOUT is a clone of liangyuRain/ForestColl."""
    tables.require(not checkout and "set BIERLAB_FORESTCOLL to a clone of ForestColl")
    sys.path.append(str(checkout))
    peer = importlib.import_module("pipeline_allgather")
    packing_s(fabric(LARGE[0]))  # Numba loads, or compiles.
    yield "Topology", "Ranks", "Ours, s", "ForestColl, s", "Our bound, GB/s", "ForestColl's"
    for spec in *COMPARED, *LARGE:
        topology, theirs_s, their_bound = fabric(spec), "not run", "not run"
        if spec in COMPARED:
            graph, ranks = as_graph(topology)
            search = peer.OptimalBranchingsAlgo(graph, capacitated=True, compute_nodes=ranks)
            their_bound = f"{1 / search.convertToRuntime(*search.binary_search()):.2f}"
            theirs_s = f"{seconds(peer.optimal_pipeline_spanning_trees, graph, ranks):.1f}"
        ours_s, our_bound = f"{packing_s(topology):.2f}", f"{our_bound_gb_per_s(topology):.2f}"
        yield f"`{spec}`", len(topology.hosts), ours_s, theirs_s, our_bound, their_bound


if __name__ == "__main__":
    tables.main(trees)
