"""The prices of links while trees are packed, and the search for the cheapest host to join."""

from math import inf
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from bierlab.arrays import Flags, Floats, Ints
from bierlab.routing.arcs import NO_ARC, Arcs
from bierlab.routing.heap import Heap, clear, least, pop, put
from bierlab.routing.prices import growth, price_s, weight


class Market(NamedTuple):
    load_s: Floats
    cost_s: Floats
    """Of one more copy on each arc."""
    latency_s: Floats
    """What each arc's latency costs a host beyond it."""
    terms: Floats
    """The peak, the sharpness, the sum of the weights, and the bytes of a copy."""


class Search(NamedTuple):
    """Room to grow one tree. The arrays are by node."""

    heap: Heap
    label: Floats
    came: Ints
    """The arc by which it got that label."""
    joined: Flags
    order: Ints
    """The nodes that have joined."""
    depth_s: Floats
    beyond: Floats
    """How many hosts it leads to."""


def set_prices(arcs: Arcs, market: Market, peak_s: float, sharp: float, size: float) -> None:
    total, terms, weights = 1e-3, market.terms, market.cost_s
    for arc in range(len(weights)):
        weights[arc] = weight(market.load_s[arc], peak_s, sharp)
        total += weights[arc]
    terms[0], terms[1], terms[2], terms[3] = peak_s, sharp, total, size
    added_s = growth_s = 0.0
    for arc in range(len(weights)):
        if added_s != size * arcs.byte_s[arc]:  # Most links are as fast as the one before.
            added_s = size * arcs.byte_s[arc]
            growth_s = growth(added_s, peak_s, sharp)
        market.cost_s[arc] = price_s(weights[arc], total, growth_s, added_s, len(weights))


def reprice(arcs: Arcs, market: Market, arc: int) -> None:
    peak_s, sharp, total, size = market.terms[0], market.terms[1], market.terms[2], market.terms[3]
    added_s, link_weight = size * arcs.byte_s[arc], weight(market.load_s[arc], peak_s, sharp)
    growth_s = growth(added_s, peak_s, sharp)
    market.cost_s[arc] = price_s(link_weight, total, growth_s, added_s, len(arcs.tail))


def begin(search: Search, entry: NDArray[np.int32], root: int) -> None:
    for node in range(len(entry)):
        entry[node], search.label[node], search.joined[node] = NO_ARC, inf, False
        search.depth_s[node] = search.beyond[node] = 0.0
    search.order[0], search.label[root], search.joined[root] = root, 0.0, True


def spread(arcs: Arcs, market: Market, search: Search) -> int:
    """Search on from the nodes in the heap. Returns the nearest host that has not joined, or -1."""
    while search.heap.length[0]:
        reached, node = least(search.heap), pop(search.heap)
        if node < arcs.hosts and not search.joined[node]:
            return node
        for place in range(arcs.first_exit[node], arcs.first_exit[node + 1]):
            arc = arcs.exits[place]
            onward, further = arcs.head[arc], reached + market.cost_s[arc] + market.latency_s[arc]
            if further < search.label[onward] and not search.joined[onward]:
                search.label[onward], search.came[onward] = further, arc
                put(search.heap, onward, further)
    return -1


def search_from(search: Search, first: int, end: int) -> None:
    """Begin anew, at those hosts of `search.order`."""
    clear(search.heap)
    for node in range(len(search.label)):
        search.label[node] = inf
    for place in range(first, end):
        put(search.heap, search.order[place], search.depth_s[search.order[place]])
