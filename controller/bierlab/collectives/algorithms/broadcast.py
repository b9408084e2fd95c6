"""Broadcast from rank 0. Relays pass each chunk on as it arrives."""

from collections.abc import Iterator

import numpy as np

from bierlab.collectives.operations.copying import Broadcast
from bierlab.collectives.registry import Fabric, algorithm
from bierlab.collectives.schedule import Schedule, multicast, unicast
from bierlab.routing import walk
from bierlab.routing.arcs import NO_ARC
from bierlab.wire.frames import CHUNK_BYTES, HEADER_BYTES

_Edges = Iterator[tuple[int, int, int]]
"""Each is a depth, a parent and its child."""


@algorithm(Broadcast, "multicast", multicast=True, options=("repair",))
def by_multicast(op: Broadcast, fabric: Fabric) -> Schedule:
    everyone = np.arange(1, op.ranks)
    return multicast(sender=0, source=0, length=op.size_bytes, receivers=everyone, addresses=0)


@algorithm(Broadcast, "tree")
def by_tree(op: Broadcast, fabric: Fabric) -> Schedule:
    """A binary tree whose subtrees are runs of neighbouring ranks."""
    return _down(_edges(0, 0, op.ranks, 0), op)


def _down(edges: _Edges, op: Broadcast) -> Schedule:
    depth, parent, child = np.array(list(edges)).T
    return unicast(
        step=depth, sender=parent, source=0, length=op.size_bytes, receiver=child, address=0
    ).pipelined()


def _edges(root: int, start: int, end: int, depth: int) -> _Edges:
    """The tree from `root` over the ranks above it in `start..end`, which it splits in halves."""
    middle = (start + end) // 2
    if root + 1 == end:
        return
    if root >= middle:
        yield from _edges(root, middle, end, depth)
        return
    for child, low, high in ((root + 1, start, middle), (middle, middle, end)):
        if child < high:
            yield depth, root, child
            yield from _edges(child, low, high, depth + 1)


@algorithm(Broadcast, "wide-tree")
def by_wide_tree(op: Broadcast, fabric: Fabric) -> Schedule:
    """The smaller the message, the more children a rank has, until rank 0 sends to all."""
    return _down(_wide_edges(0, op.ranks, _fan_out(op, fabric), 0), op)


def _wide_edges(root: int, end: int, fan_out: int, depth: int) -> _Edges:
    """The ranks above `root` and below `end` form `fan_out` runs, each led by a child."""
    below = end - root - 1
    runs = min(fan_out, below)
    for run in range(runs):
        child, run_end = (root + 1 + each * below // runs for each in (run, run + 1))
        yield depth, root, child
        yield from _wide_edges(child, run_end, fan_out, depth + 1)


def _fan_out(op: Broadcast, fabric: Fabric) -> int:
    """From 3 on, that which should end soonest.

    A rank sends the message once for each child. Each level then adds a path's latency, and the
    time to send one frame to every child.
    """
    routing = fabric.routing.within(fabric.routing.sub_domain)
    arcs, others = routing.arcs, np.arange(1, op.ranks)
    frame_bytes = min(op.size_bytes, CHUNK_BYTES) + HEADER_BYTES
    paths = walk.paths(arcs, routing.tables, 0 * others, 0 * others, others)
    hop_s = (arcs.delay_s + frame_bytes * arcs.byte_s)[paths] * (paths != NO_ARC)
    onward = arcs.data & (arcs.tail == arcs.head[arcs.up[0]]) & (arcs.head != 0)
    onward_rate = (1 / arcs.byte_s[onward]).sum() or np.inf  # The run may add circuits.
    byte_s = max(arcs.byte_s[arcs.up[0]], 1 / onward_rate)
    fan_out = np.arange(3, max(op.ranks, 4))
    levels = np.ceil(np.log(op.ranks * (fan_out - 1) + 1) / np.log(fan_out) - 1e-9) - 1
    sent_bytes = fan_out * (op.size_bytes + (levels - 1) * frame_bytes)
    return int(fan_out[np.argmin(levels * hop_s.sum(axis=1).max() + sent_bytes * byte_s)])


@algorithm(Broadcast, "chain")
def by_chain(op: Broadcast, fabric: Fabric) -> Schedule:
    rank = np.arange(op.ranks - 1)
    return unicast(
        step=rank, sender=rank, source=0, length=op.size_bytes, receiver=rank + 1, address=0
    ).pipelined()
