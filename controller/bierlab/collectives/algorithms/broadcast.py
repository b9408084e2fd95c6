"""Broadcast from rank 0. Relays pass each chunk on as it arrives."""

from collections.abc import Iterator

import numpy as np

from bierlab.collectives.operations.copying import Broadcast
from bierlab.collectives.registry import Fabric, algorithm
from bierlab.collectives.schedule import Schedule, multicast, unicast


@algorithm(Broadcast, "multicast", multicast=True, options=("repair",))
def by_multicast(op: Broadcast, fabric: Fabric) -> Schedule:
    everyone = np.arange(1, op.ranks)
    return multicast(sender=0, source=0, length=op.size_bytes, receivers=everyone, addresses=0)


@algorithm(Broadcast, "tree")
def by_tree(op: Broadcast, fabric: Fabric) -> Schedule:
    """A binary tree whose subtrees are runs of neighbouring ranks."""
    depth, parent, child = np.array(list(_edges(0, 0, op.ranks, 0))).T
    return unicast(
        step=depth, sender=parent, source=0, length=op.size_bytes, receiver=child, address=0
    ).pipelined()


def _edges(root: int, start: int, end: int, depth: int) -> Iterator[tuple[int, int, int]]:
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


@algorithm(Broadcast, "chain")
def by_chain(op: Broadcast, fabric: Fabric) -> Schedule:
    rank = np.arange(op.ranks - 1)
    return unicast(
        step=rank, sender=rank, source=0, length=op.size_bytes, receiver=rank + 1, address=0
    ).pipelined()
