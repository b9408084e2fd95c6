"""The cut bound: payload that must cross a cut, over the capacity of the cut."""

from weakref import WeakKeyDictionary

import numpy as np

from bierlab.collectives.collective import Collective
from bierlab.routing.cuts import Capacities, capacities, likely_cuts, tightest_cuts
from bierlab.topology.graph import Topology

_KNOWN: WeakKeyDictionary[Collective, tuple[Topology, float]] = WeakKeyDictionary()
"""Every algorithm of a run asks for the same bound, which takes seconds for a cluster."""


def cut_bound_s(collective: Collective, topology: Topology) -> float:
    """A time that no algorithm can beat. Phases that follow each other add their bounds."""
    if collective not in _KNOWN or _KNOWN[collective][0] is not topology:
        links = capacities(topology)
        bound_s = sum(_worst_cut_s(phase, links) for phase in collective.phases())
        _KNOWN[collective] = topology, bound_s
    return _KNOWN[collective][1]


def _worst_cut_s(collective: Collective, links: Capacities) -> float:
    bound_s = 0.0
    for part in *likely_cuts(links), *tightest_cuts(links, collective.sources):
        groups, side = np.unique(part[: collective.ranks], return_inverse=True)
        if len(groups) < 2:
            continue
        cut = part[links.tail] != part[links.head]
        for payload, end in zip(collective.crossing(side), (links.head, links.tail), strict=True):
            capacity_bps = np.bincount(part[end[cut]], links.rate_bps[cut], links.nodes)[groups]
            bound_s = max(bound_s, float((payload * 8 / capacity_bps).max()))
    return bound_s
