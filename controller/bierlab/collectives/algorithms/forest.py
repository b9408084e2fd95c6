"""The strongest unicast: hosts relay and add along trees, or rings, that are packed into the links.

Each block is cut into pieces with a tree each. ForestColl showed that such trees reach the cut
bound of an AllGather. `rings` are NCCL's channels: each takes a piece of every block.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from bierlab.collectives.algorithms.reduction import scatter_then_gather, side_by_side
from bierlab.collectives.operations.copying import AllGather, Broadcast
from bierlab.collectives.operations.reducing import AllReduce, Fsdp, ReduceScatter
from bierlab.collectives.registry import Fabric, Inapplicable, Unsuited, algorithm
from bierlab.collectives.schedule import Ints, Schedule, unicast
from bierlab.routing.packing import Copier, Demand, pack
from bierlab.wire.frames import CHUNK_BYTES

_TREES, _ROUNDS = 512, 8
_MOST_RINGS, _MOST_WRITES = 16, 1 << 24
_STEPS = 2e8
"""About a second's packing. A larger fabric gets fewer trees and rounds."""
_MOST_STEPS = 2e9


class _Edges(NamedTuple):
    """`[piece, rank]`: who passes each piece to each rank, or -1, and after how many others."""

    feeder: Ints
    depth: Ints
    start: Ints
    """`[piece, 1]`, like the next."""
    length: Ints


def _spread(edges: _Edges) -> Schedule:
    rank = np.arange(edges.feeder.shape[1])
    return unicast(
        step=edges.depth - 1,
        sender=edges.feeder,
        source=edges.start,
        length=edges.length * (edges.feeder >= 0),
        receiver=rank,
        address=edges.start,
    ).pipelined()


def _summed(gather: Schedule) -> Schedule:
    """The same trees run backwards: each host adds what it gets to its own, and passes that on."""
    return replace(
        gather,
        step=gather.step.max() - gather.step,
        sender=gather.receiver,
        receiver=gather.sender,
        add=np.ones(len(gather), bool),
    )


def _cuts(length: int, pieces: int) -> tuple[Ints, Ints]:
    """Where each piece starts, and its length. Pieces end between frames."""
    marks = np.arange(pieces + 1) * -(-length // CHUNK_BYTES) // pieces * CHUNK_BYTES
    return marks[:-1], np.diff(marks.clip(max=length))


def _packed(fabric: Fabric, demand: Demand) -> Ints:
    arcs = fabric.routing.arcs
    steps = len(demand.roots) * demand.members * len(arcs.tail)
    packing = pack(arcs, demand, int(np.clip(_STEPS // steps, 1, _ROUNDS)))
    if packing.peak_s == np.inf:
        raise Inapplicable(
            "trees are packed into links that stand, and those do not join all hosts"
        )
    return packing.entry[:, : arcs.hosts].astype(np.int64)


def _depths(feeder: Ints) -> Ints:
    depth, at = np.zeros_like(feeder), feeder
    while (fed := at >= 0).any():
        depth += fed
        at = np.where(fed, np.take_along_axis(feeder, at.clip(0), axis=1), -1)
    return depth


def _trees(fabric: Fabric, roots: Ints, starts: Ints, length: int, members: int) -> _Edges:
    steps = len(roots) * members * len(fabric.routing.arcs.tail)
    if steps > _MOST_STEPS:
        raise Unsuited("forest would take too long to pack on so many ranks; use rings")
    affordable = min(max(_TREES // len(roots), 4), int(_STEPS * 2 / _ROUNDS // steps))
    pieces = max(1, min(affordable, length // CHUNK_BYTES))
    piece, root = np.divmod(np.arange(pieces * len(roots)), len(roots))
    feeder = _packed(fabric, Demand(roots[root], length / pieces, members, int(Copier.HOSTS)))
    start, size = _cuts(length, pieces)
    return _Edges(
        feeder, _depths(feeder), (starts[root] + start[piece])[:, None], size[piece, None]
    )


def _rings(fabric: Fabric, roots: Ints, starts: Ints, length: int, members: int) -> _Edges:
    """As many rings as it takes to fill the links. A piece goes round from the rank that has it."""
    ranks, arcs = len(fabric.topology.hosts), fabric.routing.arcs
    leaving = np.bincount(arcs.tail[arcs.data])[arcs.head[arcs.up]].max() - 1
    nics = np.bincount(fabric.server).max() * fabric.has_rails
    count = int(max(1, min(2 * max(nics, leaving), _MOST_RINGS, length // CHUNK_BYTES)))
    if len(np.unique(fabric.leaf)) < ranks:
        raise Inapplicable("several rings need hosts with several links each; use ring")
    if count * len(roots) * members > _MOST_WRITES:
        raise Unsuited("rings would have too many writes on so many ranks; use ring")
    leaders = np.tile(np.arange(0, ranks, members), count)
    size = length * len(roots) / len(leaders)
    demand = Demand(leaders, size, members, int(Copier.LATEST_HOST), closed=True)
    before = _packed(fabric, demand).reshape(count, -1, ranks).max(axis=1)
    piece, root = np.divmod(np.arange(count * len(roots)), len(roots))
    feeder = np.where(
        np.arange(ranks) // members == roots[root, None] // members, before[piece], -1
    )
    feeder[np.arange(len(root)), roots[root]] = -1
    start, sizes = _cuts(length, count)
    return _Edges(
        feeder, _depths(feeder), (starts[root] + start[piece])[:, None], sizes[piece, None]
    )


_Layout = Callable[[Fabric, Ints, Ints, int, int], _Edges]


def _register(name: str, layout: _Layout) -> None:
    def gather(op: AllGather, fabric: Fabric) -> Schedule:
        rank = np.arange(op.ranks)
        return _spread(layout(fabric, rank, op.block(rank), op.block_bytes, op.members))

    def broadcast(op: Broadcast, fabric: Fabric) -> Schedule:
        root = np.zeros(1, np.int64)
        return _spread(layout(fabric, root, root, op.size_bytes, op.ranks))

    def scatter(op: ReduceScatter, fabric: Fabric) -> Schedule:
        return _summed(gather(AllGather(op.ranks, op.size_bytes), fabric))

    algorithm(AllGather, name)(gather)
    algorithm(Broadcast, name)(broadcast)
    algorithm(ReduceScatter, name)(scatter)
    algorithm(AllReduce, name)(
        lambda op, on: scatter_then_gather(op, on, scatter, gather).pipelined()
    )
    algorithm(Fsdp, name)(lambda op, on: side_by_side(op, on, scatter, gather))


_register("forest", _trees)
_register("rings", _rings)
