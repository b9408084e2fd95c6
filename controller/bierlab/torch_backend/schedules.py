"""The schedules behind PyTorch's collectives, among ranks 0 to `ranks` - 1 of one group."""

from dataclasses import replace

import numpy as np

from bierlab.collectives.algorithms import allgather, broadcast, reduction
from bierlab.collectives.operations.copying import AllGather, Broadcast
from bierlab.collectives.operations.reducing import AllReduce, ReduceScatter
from bierlab.collectives.registry import Fabric
from bierlab.collectives.schedule import Ints, Schedule, unicast

SWITCH_LANE = AllReduce.lane
"""The one type that switches add as PyTorch does: int32, in network byte order."""


def renumbered(schedule: Schedule, ranks: Ints) -> Schedule:
    """The same writes, with `ranks[i]` in the place of rank i."""
    return replace(schedule, sender=ranks[schedule.sender], receiver=ranks[schedule.receiver])


def gather_blocks(fabric: Fabric, ranks: int, size_bytes: int) -> Schedule:
    return allgather.by_multicast(AllGather(ranks, size_bytes), fabric)


def spread(fabric: Fabric, ranks: int, size_bytes: int, root: int) -> Schedule:
    from_first = broadcast.by_multicast(Broadcast(ranks, size_bytes), fabric)
    return renumbered(from_first, np.roll(np.arange(ranks), -root))


def sum_blocks(fabric: Fabric, ranks: int, size_bytes: int, lane: str) -> Schedule:
    """A ring adds in one fixed order, so floats come out the same in every run."""
    scatter = reduction.by_multicast if _switches_add(fabric, lane) else reduction.by_ring
    return scatter(ReduceScatter(ranks, size_bytes), fabric)


def sum_and_gather_blocks(fabric: Fabric, ranks: int, size_bytes: int, lane: str) -> Schedule:
    op = AllReduce(ranks, size_bytes)
    if _switches_add(fabric, lane):
        return reduction.allreduce_by_multicast(op, fabric)
    return reduction.scatter_then_gather(op, fabric, reduction.by_ring, allgather.by_multicast)


def _switches_add(fabric: Fabric, lane: str) -> bool:
    return lane == SWITCH_LANE and fabric.topology.two_way


def swap(fabric: Fabric, ranks: int, size_bytes: int, lengths: tuple[int, ...]) -> Schedule:
    """`lengths` is a flat matrix, from by to. In memory, what arrives follows what leaves."""
    length = np.reshape(lengths, (ranks, ranks))
    sender, receiver = np.ogrid[:ranks, :ranks]
    return unicast(
        sender=sender,
        source=length.cumsum(axis=1) - length,
        length=length,
        receiver=receiver,
        address=length.sum(axis=1) + length.cumsum(axis=0) - length,
    )
