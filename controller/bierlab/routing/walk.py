"""The arcs that one frame crosses: its route's tree, pruned to its receivers.

A route is a number. The first are the ECMP variants, and the rest are spanning trees.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from bierlab.arrays import Flags, Ints
from bierlab.compiled.kernels import for_steps
from bierlab.routing.arcs import NO_ARC, Arcs

NO_WAY = -1


class Tables(NamedTuple):
    """What the switches hold, as arrays."""

    variants: int
    column: Ints
    """By rank, a number that the hosts of one switch share."""
    choice: NDArray[np.int32]
    """`[switch, column]`: the next arc or, below NO_ARC, minus a place in `choices`."""
    choices: NDArray[np.int32]
    """From such a place on, the arc for each variant."""
    entry: NDArray[np.int32]
    """`[tree, node]`: the arc that leads from the root into a node."""
    retraced: Flags
    """By route, whether all its paths lie in one tree, so that replies come back the same way."""


class Walk(NamedTuple):
    """Room for one frame's way."""

    arcs: Ints
    """Each after the arc that leads to its tail."""
    seen: Ints
    """By node, the number of the latest walk that reached it."""
    uphill: Ints
    """By node, the arc that enters it if it lies between the sender and the root."""
    number: Ints
    """Of the latest walk, as its only item."""


def new_walk(arcs: Arcs) -> Walk:
    nodes = arcs.nodes
    return Walk(
        np.zeros(nodes, np.int64),
        np.zeros(nodes, np.int64),
        np.full(nodes, NO_ARC, np.int64),
        np.zeros(1, np.int64),
    )


def follow(arcs: Arcs, tables: Tables, way: Walk, route: int, sender: int, receivers: Ints) -> int:
    """Fill `way.arcs`, and return how many they are, or NO_WAY."""
    way.number[0] += 1
    way.seen[sender] = way.number[0]
    if route < tables.variants:
        return _by_shortest_paths(arcs, tables, way, route, sender, receivers)
    return _by_tree(arcs, tables.entry[route - tables.variants], way, sender, receivers)


def _by_shortest_paths(
    arcs: Arcs, tables: Tables, way: Walk, variant: int, sender: int, receivers: Ints
) -> int:
    mark, seen, crossed, head = way.number[0], way.seen, way.arcs, arcs.head
    crossed[0], count = arcs.up[sender], 1
    first = head[crossed[0]]
    seen[first] = mark
    for receiver in receivers:
        home, column = head[arcs.up[receiver]], tables.column[receiver]
        at = first
        while seen[home] != mark:
            arc = tables.choice[at - arcs.hosts, column]
            if arc == NO_ARC:
                return NO_WAY
            if arc < NO_ARC:
                arc = tables.choices[variant - arc]
            at = head[arc]
            if seen[at] != mark:
                seen[at], crossed[count] = mark, arc
                count += 1
        if seen[receiver] != mark:
            seen[receiver], crossed[count] = mark, arcs.reverse[arcs.up[receiver]]
            count += 1
    return count


def _by_tree(arcs: Arcs, entry: NDArray[np.int32], way: Walk, sender: int, receivers: Ints) -> int:
    """Any host can use a tree, by climbing towards its root, if those links are two-way."""
    mark, seen, crossed, uphill, tail = way.number[0], way.seen, way.arcs, way.uphill, arcs.tail
    at, count = sender, 0
    while entry[at] != NO_ARC:
        if arcs.reverse[entry[at]] == NO_ARC:
            count = NO_WAY
        uphill[tail[entry[at]]] = arcs.reverse[entry[at]]
        at = tail[entry[at]]
    for receiver in receivers if count == 0 else receivers[:0]:
        at, low = receiver, count
        while seen[at] != mark:
            seen[at] = mark
            crossed[count] = entry[at] if uphill[at] == NO_ARC else uphill[at]
            at = tail[crossed[count]]
            count += 1
        turn_round(crossed, low, count)
    at = sender
    while entry[at] != NO_ARC:
        at = tail[entry[at]]
        uphill[at] = NO_ARC
    return count


def turn_round(path: Ints, first: int, end: int) -> None:
    """Reverse a part of it in place."""
    for step in range((end - first) >> 1):
        near, far = first + step, end - 1 - step
        path[near], path[far] = path[far], path[near]


def reach(arcs: Arcs, first_row: Ints) -> Ints:
    """About how many arcs each frame crosses, from where its receivers begin among all frames'."""
    return np.asarray(np.minimum(2 * np.diff(first_row) + 4, arcs.nodes))


def paths(arcs: Arcs, tables: Tables, route: Ints, sender: Ints, receiver: Ints) -> Ints:
    """`[row, hop]`: the arcs from rank to rank, padded with NO_ARC."""
    hops = 8
    while True:
        found = np.full((len(route), hops), NO_ARC)
        trace = for_steps(_trace, 20 * len(route))
        if (longest := trace(arcs, tables, new_walk(arcs), route, sender, receiver, found)) <= hops:
            return found[:, : max(longest, 1)]
        hops = longest


def _trace(
    arcs: Arcs, tables: Tables, way: Walk, route: Ints, sender: Ints, receiver: Ints, found: Ints
) -> int:
    longest = 0
    for row in range(len(route)):
        if sender[row] != receiver[row]:
            hops = follow(arcs, tables, way, route[row], sender[row], receiver[row : row + 1])
            for hop in range(min(hops, found.shape[1])):
                found[row, hop] = way.arcs[hop]
            longest = max(longest, hops)
    return longest
