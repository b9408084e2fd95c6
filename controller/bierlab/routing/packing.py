"""Packs trees into a fabric: each is regrown in turn over the links that the rest leave free."""

from enum import IntEnum
from math import inf
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from bierlab.arrays import Floats, Ints
from bierlab.compiled.kernels import for_steps
from bierlab.routing.arcs import NO_ARC, Arcs
from bierlab.routing.heap import new_heap, put
from bierlab.routing.market import Market, Search, begin, reprice, search_from, set_prices, spread
from bierlab.routing.prices import peak, sharpness
from bierlab.routing.walk import turn_round

FRAME_BYTES = 4096


class Copier(IntEnum):
    """Who makes a tree's copies."""

    SWITCHES = 0
    HOSTS = 1
    LATEST_HOST = 2
    """Which makes the tree a chain."""


_SWITCHES, _LATEST_HOST = int(Copier.SWITCHES), int(Copier.LATEST_HOST)


class Demand(NamedTuple):
    """Trees that each reach all the hosts of their root's group, and carry as many bytes."""

    roots: Ints
    tree_bytes: float
    members: int
    """Groups are runs of so many ranks."""
    copier: int = _SWITCHES
    wanted: float = 1.0
    """The chance that a given host wants a given byte."""
    closed: bool = False
    """Whether a chain returns to its root, as a ring."""


class Packing(NamedTuple):
    entry: NDArray[np.int32]
    """`[tree, node]`. If switches copy, the arc into each node; else the host that feeds a host."""
    peak_s: float
    """The time of the busiest link. Infinite if some host cannot be reached."""


class _Trees(NamedTuple):
    entry: NDArray[np.int32]
    used_s: Floats
    """`[tree, arc]`"""
    best: NDArray[np.int32]
    best_s: Floats
    """The peak of `best`, as its only item."""


def pack(arcs: Arcs, demand: Demand, rounds: int) -> Packing:
    count, links, nodes = len(demand.roots), len(arcs.tail), arcs.nodes
    entry, best = np.full((2, count, nodes), NO_ARC, np.int32)
    trees = _Trees(entry, np.zeros((count, links)), best, np.full(1, inf))
    latency_s = (arcs.delay_s + FRAME_BYTES * arcs.byte_s) / (count * demand.members)
    market = Market(np.zeros(links), np.zeros(links), latency_s, np.zeros(4))
    (label, depth_s, beyond), (came, order) = np.zeros((3, nodes)), np.zeros((2, nodes), np.int64)
    search = Search(new_heap(nodes), label, came, np.zeros(nodes, bool), order, depth_s, beyond)
    peak_s = count * demand.tree_bytes * arcs.byte_s[arcs.up].max() * demand.members / arcs.hosts
    searches = 4 if demand.copier == _SWITCHES else demand.members
    regrow = for_steps(_regrow, rounds * count * searches * links)
    if regrow(arcs, demand, market, search, trees, rounds, peak_s) < rounds:
        return Packing(entry, inf)
    return Packing(best, float(trees.best_s[0]))


def _regrow(
    arcs: Arcs,
    demand: Demand,
    market: Market,
    search: Search,
    trees: _Trees,
    rounds: int,
    peak_s: float,
) -> int:
    """Returns the number of rounds that it ended, which is less if a host cannot be reached."""
    for turn in range(rounds):
        for tree in range(len(demand.roots)):
            root, entry, used = demand.roots[tree], trees.entry[tree], trees.used_s[tree]
            for arc in range(len(used)):
                market.load_s[arc], used[arc] = market.load_s[arc] - used[arc], 0.0
            peak_s = max(peak_s, peak(market.load_s))
            set_prices(arcs, market, peak_s, sharpness(turn, rounds), demand.tree_bytes)
            begin(search, entry, root)
            if demand.copier == _SWITCHES:
                joined = _grow_by_switches(arcs, market, search, demand, entry)
                grown = _load_branches(arcs, market, search, demand, entry, used, joined)
            else:
                grown = _grow_by_hosts(arcs, market, search, demand, entry, used)
            if not grown:
                return turn
        peak_s = peak(market.load_s)
        if peak_s < trees.best_s[0] * 1.002:
            _keep(trees, peak_s)
    return rounds


def _keep(trees: _Trees, peak_s: float) -> None:
    trees.best_s[0] = min(peak_s, trees.best_s[0])
    for tree in range(len(trees.entry)):
        for node in range(trees.entry.shape[1]):
            trees.best[tree, node] = trees.entry[tree, node]


def _grow_by_switches(
    arcs: Arcs, market: Market, search: Search, demand: Demand, entry: NDArray[np.int32]
) -> int:
    """Join the nearest missing host until none is left. Returns how many nodes have joined.

    A branch starts with a share of the cost from the root: all of it for unicast, whose paths
    share no copy, and none for a broadcast.
    """
    order, came, count, unshared = search.order, search.came, 1, (1 - demand.wanted) ** 4
    put(search.heap, order[0], 0.0)
    while True:
        node, first = spread(arcs, market, search), count
        if node < 0:
            return count
        while not search.joined[node]:
            order[count], node, count = node, arcs.tail[came[node]], count + 1
        turn_round(order, first, count)
        for place in range(first, count):
            new = order[place]
            extra_s = unshared * market.cost_s[came[new]] + market.latency_s[came[new]]
            search.label[new] = search.label[arcs.tail[came[new]]] + extra_s
            entry[new], search.joined[new] = came[new], True
            if new >= arcs.hosts:  # A host leads nowhere.
                put(search.heap, new, search.label[new])


def _load_branches(
    arcs: Arcs,
    market: Market,
    search: Search,
    demand: Demand,
    entry: NDArray[np.int32],
    used: Floats,
    joined: int,
) -> bool:
    """Put the tree's bytes on its arcs. Returns whether it reaches every host."""
    beyond = search.beyond
    for place in range(joined - 1, 0, -1):
        node = search.order[place]
        arc = entry[node]
        beyond[node] += node < arcs.hosts
        beyond[arcs.tail[arc]] += beyond[node]
        copies = (1 - (1 - demand.wanted) ** beyond[node]) / demand.wanted
        used[arc] = copies * demand.tree_bytes * arcs.byte_s[arc]
        market.load_s[arc] += used[arc]
    return bool(beyond[search.order[0]] == arcs.hosts - 1)


def _grow_by_hosts(
    arcs: Arcs,
    market: Market,
    search: Search,
    demand: Demand,
    feeder: NDArray[np.int32],
    used: Floats,
) -> bool:
    """Each host gets a copy of its own, from the host that can send it most cheaply by then."""
    root, depth_s = search.order[0], search.depth_s
    for host in range(arcs.hosts):
        search.joined[host] |= host // demand.members != root // demand.members
    for count in range(1, demand.members + demand.closed):
        search.joined[root] = count < demand.members
        search_from(search, count - 1 if demand.copier == _LATEST_HOST else 0, count)
        host = spread(arcs, market, search)
        if host < 0:
            return False
        node, latency_s = host, 0.0
        while node == host or node >= arcs.hosts:
            arc = search.came[node]
            used[arc] += demand.tree_bytes * arcs.byte_s[arc]
            market.load_s[arc] += demand.tree_bytes * arcs.byte_s[arc]
            reprice(arcs, market, arc)
            node, latency_s = arcs.tail[arc], latency_s + market.latency_s[arc]
        feeder[host], depth_s[host], search.joined[host] = node, depth_s[node] + latency_s, True
        search.order[count] = host
    return True
