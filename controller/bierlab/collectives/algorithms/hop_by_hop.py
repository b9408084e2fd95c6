"""The unicast twin of each multicast algorithm, for fabrics whose hosts forward.

In a torus or on rails each host has its own switch. Hosts can then copy, and add, at the forks of
multicast's own trees. Only a fork in a switch with no host then costs a link extra copies.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from bierlab.arrays import expand, occurrences, rising_order
from bierlab.collectives.collective import Collective
from bierlab.collectives.operations.combine import Combine
from bierlab.collectives.operations.copying import AllGather, Broadcast
from bierlab.collectives.operations.dispatch import Dispatch
from bierlab.collectives.operations.moe import COMBINE_STEP, Moe
from bierlab.collectives.operations.reducing import AllReduce, Fsdp, ReduceScatter
from bierlab.collectives.registry import Fabric, Inapplicable, Unsuited, algorithm, find
from bierlab.collectives.schedule import NOBODY, Ints, Schedule, unicast
from bierlab.collectives.traffic import apart, traffic_of
from bierlab.routing import walk
from bierlab.routing.choosing import choose, first_turns
from bierlab.routing.routing import Routing
from bierlab.wire.frames import CHUNK_BYTES

_PACKED_PIECES = 64
_MOST_PATHS = 1 << 21
"""Every path is held in memory at once."""
_SPLIT_PATHS = 1 << 16
"""Beyond this many, the paths spread evenly enough without splitting writes."""


class _Hops(NamedTuple):
    """The edges of the trees, each from the host nearer the root."""

    write: Ints
    depth: Ints
    near: Ints
    far: Ints


def hop_by_hop(op: Collective, fabric: Fabric) -> Schedule:
    if len(np.unique(fabric.leaf)) < op.ranks:
        raise Inapplicable("hop-by-hop needs a switch for each host, as in a torus")
    routing = fabric.routing
    writes = find(op.op, "multicast")(op, Fabric(fabric.topology))
    writes = _owners_in_turn(
        _split(apart(writes)[0], _PACKED_PIECES if routing.chooses else routing.routes.variants)
    )
    if len(writes.write) > _MOST_PATHS:
        raise Unsuited(f"hop-by-hop follows up to {_MOST_PATHS:,} paths, not {len(writes.write):,}")
    hops = _hops(writes, routing)
    if not hops.depth.any():
        raise Inapplicable("no tree forks at another host's switch, so there is nothing to pass on")
    if isinstance(op, Moe) and hops.depth.max() >= COMBINE_STEP:
        raise Unsuited(f"hop-by-hop takes moe over up to {COMBINE_STEP} hops")
    return _unicasts(writes, hops, op.ranks)


for _operation in AllGather, Broadcast, ReduceScatter, AllReduce, Fsdp, Dispatch, Moe, Combine:
    algorithm(_operation, "hop-by-hop")(hop_by_hop)


def _split(writes: Schedule, variants: int) -> Schedule:
    """A piece of each write for each of the trees that its chunks would take in turn."""
    chunks = -(-writes.length // CHUNK_BYTES)
    pieces = chunks.clip(1, max(1, min(variants, _SPLIT_PATHS // len(writes.write))))
    origin, place = expand(pieces)
    start, end = ((place + i) * chunks[origin] // pieces[origin] * CHUNK_BYTES for i in (0, 1))
    cut = writes.take(origin)
    return replace(
        cut,
        source=cut.source + start,
        length=np.minimum(end, cut.length) - start,
        address=cut.address + start[cut.write],
    )


def _owners_in_turn(writes: Schedule) -> Schedule:
    """Sums in order of owner would have all contributors send to one owner at a time."""
    place = occurrences(writes.sender * 2 + writes.pull) * writes.pull
    return writes.take(rising_order(place))


def _hops(writes: Schedule, routing: Routing) -> _Hops:
    """Walks each path backwards. A host passes a write on if more paths reach it than the next."""
    topology, write = routing.topology, writes.write
    ranks, sender = len(topology.hosts), writes.sender[write]
    whole = traffic_of(writes)  # Each write keeps to one tree.
    frames = whole.chunks.clip(1)
    whole = whole._replace(
        chunks=whole.chunks.clip(max=1),
        frame_bytes=whole.frame_bytes * frames,
        reply_bytes=whole.reply_bytes * frames,
    )
    route = choose(whole, routing, first_turns(writes.sender)).of(write, np.zeros_like(write))
    paths = walk.paths(routing.arcs, routing.tables, route, sender, writes.receiver)
    rank_of = {topology.attachment[h.name].node: rank for rank, h in enumerate(topology.hosts)}
    reaches = np.array([*(rank_of.get(arc.dst.node, NOBODY) for arc in topology.arcs), NOBODY])
    far, served = writes.receiver.copy(), np.zeros(len(write), np.int64)
    found = []
    for depth in range(paths.shape[1] - 1, 0, -1):
        (row,) = np.nonzero(reaches[paths[:, depth]] != NOBODY)
        host = reaches[paths[row, depth]]
        _, node, count = np.unique(
            write[row] * ranks + host, return_inverse=True, return_counts=True
        )
        forks = (count[node] > served[row]) & (host != far[row])
        served[row], row, host = count[node], row[forks], host[forks]
        found.append(_distinct(write[row], depth, host, far[row], ranks))
        far[row] = host
    found.append(_distinct(write, 0, sender, far, ranks))
    return _Hops._make(np.concatenate(column) for column in zip(*found[::-1], strict=True))


def _distinct(write: Ints, depth: int, near: Ints, far: Ints, ranks: int) -> _Hops:
    first = np.unique(write * ranks + far, return_index=True)[1]
    return _Hops(write[first], np.full(len(first), depth), near[first], far[first])


def _unicasts(writes: Schedule, hops: _Hops, ranks: int) -> Schedule:
    """A write for each hop. A sum's hops run backwards, the deepest first."""
    write, deepest = hops.write, hops.depth.max()
    far_address = _far_addresses(writes, hops, ranks)
    passed_on = _find(write * ranks + hops.far, write * ranks + hops.near)
    near_address = np.where(hops.depth == 0, writes.source[write], far_address[passed_on])
    pull = writes.pull[write]
    first_step = writes.step + np.unique(writes.step, return_inverse=True)[1] * deepest
    unicasts = unicast(
        step=first_step[write] + np.where(pull, deepest - hops.depth, hops.depth),
        sender=np.where(pull, hops.far, hops.near),
        source=np.where(pull, far_address, near_address),
        length=writes.length[write],
        receiver=np.where(pull, hops.near, hops.far),
        address=np.where(pull, near_address, far_address),
        add=writes.add[write],
    )
    return replace(unicasts, stage=writes.stage[write])


def _far_addresses(writes: Schedule, hops: _Hops, ranks: int) -> Ints:
    """A host that is not one of a write's receivers keeps it in fresh room."""
    known, wanted = writes.write * ranks + writes.receiver, hops.write * ranks + hops.far
    row = _find(known, wanted)
    address, spare = writes.address[row], known[row] != wanted
    address[spare] = writes.extent(ranks).max() + occurrences(hops.far[spare]) * writes.length.max()
    return address


def _find(keys: Ints, wanted: Ints) -> Ints:
    """The row of `keys` that holds each of `wanted`, and any row where there is none."""
    order = np.argsort(keys)
    return order.take(np.searchsorted(keys[order], wanted), mode="clip")
