"""The cut bound: payload that must cross a cut, over the capacity of the cut."""

from collections.abc import Iterator
from weakref import WeakKeyDictionary

import numpy as np
from scipy.sparse import coo_array, csgraph

from bierlab.collectives.collective import Collective
from bierlab.collectives.schedule import Ints
from bierlab.topology.graph import Topology

_SLOWEST_RATES = 4
"""Cuts through links of so many rates are tried. They find servers, and slow cables."""
_KNOWN: WeakKeyDictionary[Collective, tuple[Topology, float]] = WeakKeyDictionary()
"""Every algorithm of a run asks for the same bound, which takes seconds for a cluster."""


def cut_bound_s(collective: Collective, topology: Topology) -> float:
    """A time that no algorithm can beat, from the cuts round each host, leaf, pod and server."""
    if collective not in _KNOWN or _KNOWN[collective][0] is not topology:
        _KNOWN[collective] = topology, _worst_cut_s(collective, topology)
    return _KNOWN[collective][1]


def _worst_cut_s(collective: Collective, topology: Topology) -> float:
    names = [host.name for host in topology.hosts] + [switch.name for switch in topology.switches]
    index = {name: node for node, name in enumerate(names)}
    arcs = [arc for arc in topology.arcs if not arc.link.management]
    src = np.array([index[arc.src.node] for arc in arcs])
    dst = np.array([index[arc.dst.node] for arc in arcs])
    rate_bps = np.array([arc.link.rate_bps for arc in arcs], float)
    bound_s = 0.0
    for part in _partitions(topology, src, dst, rate_bps):
        groups, side = np.unique(part[: collective.ranks], return_inverse=True)
        if len(groups) < 2:
            continue
        cut = part[src] != part[dst]
        for payload, end in zip(collective.crossing(side), (dst, src), strict=True):
            capacity_bps = np.bincount(part[end[cut]], rate_bps[cut], len(names))[groups]
            bound_s = max(bound_s, float((payload * 8 / capacity_bps).max()))
    return bound_s


def _partitions(topology: Topology, src: Ints, dst: Ints, rate_bps: np.ndarray) -> Iterator[Ints]:
    """Ways to group the nodes, as a label for each. Hosts come first among nodes."""
    hosts, nodes = len(topology.hosts), len(topology.hosts) + len(topology.switches)

    def graph(kept: np.ndarray) -> coo_array:
        return coo_array((np.ones(kept.sum()), (src[kept], dst[kept])), (nodes, nodes))

    def joined_by(kept: np.ndarray) -> Ints:
        return np.asarray(csgraph.connected_components(graph(kept), directed=False)[1], np.int64)

    yield np.arange(nodes)
    if topology.optical:
        return  # circuits can change, so only the host links hold throughout
    yield joined_by(src < hosts)
    for slow_bps in np.unique(rate_bps)[:-1][:_SLOWEST_RATES]:
        yield joined_by(rate_bps > slow_bps)
    tier = csgraph.dijkstra(graph(src >= 0), indices=range(hosts), unweighted=True, min_only=True)
    for top in np.unique(tier[np.isfinite(tier)])[1:-1]:
        yield joined_by((tier[src] <= top) & (tier[dst] <= top))
