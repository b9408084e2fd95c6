"""Cuts of a fabric. Each is a label for every node: nodes with one label are on one side."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.sparse import csgraph, csr_array

from bierlab.arrays import Flags, Floats, Ints
from bierlab.routing.arcs import arcs_of
from bierlab.topology.graph import Topology

_SLOWEST_RATES = 4
"""Cuts through links of so many rates are tried. They find servers, and slow cables."""
_MOST_FLOW_ARCS = 1_000_000
"""In all the maximum flows together, which then take under a second."""
_UNITS = 1 << 30
"""SciPy's flows are 32-bit integers."""


class Capacities(NamedTuple):
    """Directed links for data. Hosts come first among nodes."""

    hosts: int
    nodes: int
    tail: Ints
    head: Ints
    rate_bps: Floats


def capacities(topology: Topology) -> Capacities:
    """Circuits can change, so an optical switch counts as a switch that joins all its ports."""
    arcs = arcs_of(topology)
    cable = arcs.data & np.array([not arc.link.ocs for arc in topology.arcs])
    rows = list(zip(arcs.tail[cable], arcs.head[cable], 8 / arcs.byte_s[cable], strict=True))
    node = {switch.name: arcs.hosts + i for i, switch in enumerate(topology.switches)}
    lit = {end: link.rate_bps for link in topology.links if link.ocs for end in (link.a, link.b)}
    for hub, ocs in enumerate(topology.optical, arcs.nodes):
        for port in ocs.ports:
            rate_bps = max(ocs.rate_bps or 0, lit.get(port) or 0)
            rows += [(node[port.node], hub, rate_bps), (hub, node[port.node], rate_bps)]
    tail, head, rates_bps = map(np.array, zip(*rows, strict=True))
    return Capacities(arcs.hosts, arcs.nodes + len(topology.optical), tail, head, rates_bps)


def likely_cuts(links: Capacities) -> Iterator[Ints]:
    """Those round each host, leaf, pod and server."""
    tail, head, rate_bps = links.tail, links.head, links.rate_bps

    def graph(kept: Flags) -> csr_array:
        return csr_array((np.ones(kept.sum()), (tail[kept], head[kept])), (links.nodes,) * 2)

    def joined_by(kept: Flags) -> Ints:
        return np.asarray(csgraph.connected_components(graph(kept), directed=False)[1], np.int64)

    yield np.arange(links.nodes)
    yield joined_by(tail < links.hosts)
    for slow_bps in np.unique(rate_bps)[:-1][:_SLOWEST_RATES]:
        yield joined_by(rate_bps > slow_bps)
    hosts = range(links.hosts)
    tier = csgraph.dijkstra(graph(tail >= 0), indices=hosts, unweighted=True, min_only=True)
    for top in np.unique(tier[np.isfinite(tier)])[1:-1]:
        yield joined_by((tier[tail] <= top) & (tier[head] <= top))


def tightest_cuts(links: Capacities, sources: int) -> Iterator[Ints]:
    """The cut that limits the first `sources` ranks most, if each sends as much to all the rest.

    It is exact, by maximum flows, and left out where those would take long. Reductions send the
    other way, which matters on one-way links.
    """
    down = links.head < links.hosts
    home = np.zeros((links.hosts, 3))
    home[links.head[down], 0], home[links.head[down], 1] = links.tail[down], links.rate_bps[down]
    home[:sources, 2] = 1
    sinks = np.unique(home, axis=0, return_index=True)[1]
    if len(sinks) * len(links.tail) <= _MOST_FLOW_ARCS:
        yield _tightest(links, sources, sinks)
        back = links._replace(tail=links.head, head=links.tail)
        there, again = (np.sort(each.tail * links.nodes + each.head) for each in (links, back))
        if (there != again).any():
            yield _tightest(back, sources, sinks)


def _tightest(links: Capacities, sources: int, sinks: Ints) -> Ints:
    """Lower the rate of all sources to what each cut that a flow finds can carry (Dinkelbach)."""
    feed = links.nodes
    tail, head = np.append(links.tail, [feed] * sources), np.append(links.head, range(sources))
    each_bps, side = float(links.rate_bps.max()) * 2, np.zeros(links.nodes, bool)
    for sink in sinks:
        while True:
            rates = np.append(links.rate_bps, [each_bps] * sources).clip(max=each_bps * sources)
            units = (rates * (_UNITS / 64 / rates.max())).astype(np.int32)
            graph = csr_array((units, (tail, head)), (feed + 1,) * 2)
            left = (graph - csgraph.maximum_flow(graph, feed, int(sink)).flow) > 0
            near = np.zeros(feed + 1, bool)
            near[csgraph.breadth_first_order(left, feed, return_predecessors=False)] = True
            out_bps = links.rate_bps[near[links.tail] & ~near[links.head]].sum()
            if not 0 < out_bps < each_bps * near[:sources].sum() * (1 - 1e-9):
                break
            each_bps, side = out_bps / near[:sources].sum(), near[:feed]
    return side.astype(np.int64)
