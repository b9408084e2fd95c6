"""The spanning trees that a fabric's switches hold. They follow from the topology alone.

Any host can send on any tree, and its bitstring prunes the tree to its receivers. So no receiver
set, and no choice among the trees, needs a write to a table.
"""

import numpy as np
from numpy.typing import NDArray

from bierlab.arrays import Ints
from bierlab.routing.arcs import NO_ARC, Arcs
from bierlab.routing.packing import FRAME_BYTES, Demand, pack

Entries = NDArray[np.int32]
"""`[tree, node]`: the arc that leads from the root into each node."""
_LARGE_HOPS = 1000
"""Depth is weighed against load for a job that lasts as long as so many hops take."""
_ROUNDS = 12
_BROADCAST = 1
"""Its place among the kinds of traffic."""
_SPARSE_FAN_OUT = 6
_BROADCAST_TREES, _FEWEST_TREES = 96, 48


def wanted(arcs: Arcs) -> list[int]:
    """How many trees to pack for each kind of traffic, if there is room."""
    leaves = len(np.unique(arcs.head[arcs.up]))
    return [
        max(2 * leaves, _FEWEST_TREES),
        _BROADCAST_TREES,
        leaves,
        max(2 * leaves, _FEWEST_TREES),
    ]


def packed(arcs: Arcs, most: int) -> Entries:
    """Trees for an AllGather, a broadcast from rank 0, sparse multicast as in MoE, and unicast."""
    counts = wanted(arcs)
    # Many trees turn out alike, so more may be packed than there is room for.
    if sum(counts) <= 3 * most and len(entries := _packed(arcs, counts)) <= most:
        return entries
    # A larger fabric needs no fewer for a broadcast, and they must divide among a server's NICs.
    spread = min(counts[_BROADCAST], most // 48 * 16 or most // 3)
    counts = [count * (most - spread) // (sum(counts) - counts[_BROADCAST]) for count in counts]
    counts[_BROADCAST] = spread
    return _packed(arcs, counts)


def _packed(arcs: Arcs, counts: list[int]) -> Entries:
    hop_s = float((arcs.delay_s + FRAME_BYTES * arcs.byte_s)[arcs.data].mean())
    large_bytes = _LARGE_HOPS * hop_s / arcs.byte_s[arcs.up].mean()
    hosts, found = arcs.hosts, [np.zeros((0, arcs.nodes), np.int32)]
    chances = 1.0, 1.0, min(_SPARSE_FAN_OUT / hosts, 0.3), 0.1 / hosts
    for kind, (count, chance) in enumerate(zip(counts, chances, strict=True)):
        if count:
            roots = np.zeros(count, np.int64) if kind == _BROADCAST else _spread(count, hosts)
            share = large_bytes / len(roots) * min(1.0, chance * hosts)
            packing = pack(arcs, Demand(roots, share, hosts, wanted=chance), _ROUNDS)
            found += [packing.entry] if packing.peak_s < np.inf else []
    return _distinct(arcs, np.concatenate(found))


def _spread(count: int, hosts: int) -> Ints:
    """Every host equally often or, with too few trees, hosts that no regular stride would pick."""
    if count >= hosts:
        return np.arange(count // hosts * hosts) % hosts
    starts = np.arange(count) * hosts // count
    return starts + np.arange(count) % (hosts // count)


def _distinct(arcs: Arcs, entries: Entries) -> Entries:
    """Trees of the same two-way links are one, whatever their roots."""
    link = np.where(arcs.reverse == NO_ARC, np.arange(len(arcs.reverse)), arcs.reverse)
    link = np.append(np.minimum(link, np.arange(len(link))), NO_ARC)
    one_way = np.append(arcs.reverse == NO_ARC, False)[entries].any(axis=1, keepdims=True)
    keys = np.where(one_way, entries, np.sort(link[entries], axis=1))
    first = {key.tobytes(): row for row, key in reversed(list(enumerate(keys)))}
    return entries[sorted(first.values())]
