"""Cuts of a fabric. Each is a label for every node: nodes with one label are on one side."""

from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

import numpy as np

from bierlab.arrays import Flags, Floats, Ints
from bierlab.routing.arcs import arcs_of, heights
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
    columns = [(arcs.tail[cable], arcs.head[cable], 8 / arcs.byte_s[cable])]
    node = {switch.name: arcs.hosts + i for i, switch in enumerate(topology.switches)}
    lit = {end: link.rate_bps for link in topology.links if link.ocs for end in (link.a, link.b)}
    for hub, ocs in enumerate(topology.optical, arcs.nodes):
        ends = np.array([node[port.node] for port in ocs.ports], np.int64)
        hubs = np.full_like(ends, hub)
        rates_bps = np.array([max(ocs.rate_bps or 0, lit.get(port) or 0) for port in ocs.ports])
        columns += [(ends, hubs, rates_bps), (hubs, ends, rates_bps)]
    tail, head, rates_bps = map(np.concatenate, zip(*columns, strict=True))
    return Capacities(arcs.hosts, arcs.nodes + len(topology.optical), tail, head, rates_bps)


def likely_cuts(links: Capacities) -> Iterator[Ints]:
    """Those round each host, leaf, pod and server."""
    yield np.arange(links.nodes)
    yield _joined_by(links, links.tail < links.hosts)
    for slow_bps in sorted(set(links.rate_bps.tolist()))[:-1][:_SLOWEST_RATES]:
        yield _joined_by(links, links.rate_bps > slow_bps)
    tier = heights(links.hosts, links.nodes, links.tail, links.head)
    for top in range(1, tier.max()):
        low = (tier >= 0) & (tier <= top)
        yield _joined_by(links, low[links.tail] & low[links.head])


def _joined_by(links: Capacities, kept: Flags) -> Ints:
    """For each node, the lowest that the `kept` arcs join it to, whatever their direction."""
    label, ends = np.arange(links.nodes), np.stack([links.tail[kept], links.head[kept]])
    while ((own := label[ends])[0] != own[1]).any():
        np.minimum.at(label, own.max(axis=0), own.min(axis=0))
        while (label != label[label]).any():
            label = label[label]
    return label


def tightest_cuts(links: Capacities, sources: int) -> Iterator[Ints]:
    """The cut that limits the first `sources` ranks most, if each sends as much to all the rest.

    It is exact, by maximum flows, and left out where those would take long. Reductions send the
    other way, which matters on one-way links.
    """
    down = links.head < links.hosts
    if links.rate_bps[down].max() <= links.rate_bps.min():
        return  # No cut is narrower than a host's own link, which is one of the likely ones.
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
    from scipy.sparse import csgraph, csr_array  # It is slow to import.

    feed = links.nodes
    tail, head = np.append(links.tail, [feed] * sources), np.append(links.head, range(sources))
    each_bps, side = float(links.rate_bps.max()) * 2, np.zeros(links.nodes, bool)

    @cache
    def fed_at(rate_bps: float) -> tuple[csr_array, int]:
        """The graph, and all that the sources can put into it."""
        rates = np.append(links.rate_bps, [rate_bps] * sources).clip(max=rate_bps * sources)
        units = (rates * (_UNITS / 64 / rates.max())).astype(np.int32)
        return csr_array((units, (tail, head)), (feed + 1,) * 2), int(units[-1]) * sources

    for sink in sinks:
        while True:
            graph, offered = fed_at(each_bps)
            if (most := csgraph.maximum_flow(graph, feed, int(sink))).flow_value == offered:
                break
            left, near = (graph - most.flow) > 0, np.zeros(feed + 1, bool)
            near[csgraph.breadth_first_order(left, feed, return_predecessors=False)] = True
            out_bps = links.rate_bps[near[links.tail] & ~near[links.head]].sum()
            if not 0 < out_bps < each_bps * near[:sources].sum() * (1 - 1e-9):
                break
            each_bps, side = out_bps / near[:sources].sum(), near[:feed]
    return side.astype(np.int64)
