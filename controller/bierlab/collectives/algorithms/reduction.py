"""ReduceScatter, and the operations that pair it with an AllGather."""

from dataclasses import replace

import numpy as np

from bierlab.collectives.algorithms import allgather
from bierlab.collectives.operations.copying import AllGather
from bierlab.collectives.operations.reducing import AllReduce, Fsdp, ReduceScatter
from bierlab.collectives.registry import Build, Fabric, algorithm, halvings, logarithmic_rows
from bierlab.collectives.schedule import Schedule, reduction, together, unicast


@algorithm(ReduceScatter, "multicast", multicast=True, options=("slots",))
def by_multicast(op: ReduceScatter, fabric: Fabric) -> Schedule:
    """Each rank asks all others for its block, and the switches add the answers."""
    fabric.require_return_paths()
    rank = np.arange(op.ranks)
    own = rank * op.block_bytes
    return reduction(
        owner=rank,
        address=own,
        length=op.block_bytes,
        contributors=allgather.peers(AllGather(op.ranks, op.size_bytes)),
        sources=own[:, None],
    )


@algorithm(ReduceScatter, "ring")
def by_ring(op: ReduceScatter, fabric: Fabric) -> Schedule:
    """Each block's sum goes once round the ring, and ends at its owner."""
    step, rank = np.ogrid[: op.ranks - 1, : op.ranks]
    block = (rank - step - 1) % op.ranks * op.block_bytes
    return unicast(
        step=step,
        sender=rank,
        source=block,
        length=op.block_bytes,
        receiver=(rank + 1) % op.ranks,
        address=block,
        add=True,
    )


@algorithm(ReduceScatter, "direct")
def by_direct(op: ReduceScatter, fabric: Fabric) -> Schedule:
    """Each rank sends every other its block."""
    owner = allgather.peers(AllGather(op.ranks, op.size_bytes))
    rank, block = np.arange(op.ranks)[:, None], owner * op.block_bytes
    return unicast(
        sender=rank, source=block, length=op.block_bytes, receiver=owner, address=block, add=True
    )


@algorithm(ReduceScatter, "halving", rows=logarithmic_rows)
def by_halving(op: ReduceScatter, fabric: Fabric) -> Schedule:
    """At each step a rank hands its partner the partner's half of what it still holds."""
    steps = halvings(op.ranks, "halving")
    step, rank = np.ogrid[:steps, : op.ranks]
    level = steps - 1 - step
    partner = rank ^ 1 << level
    half = (partner >> level << level) * op.block_bytes
    return unicast(
        step=step,
        sender=rank,
        source=half,
        length=op.block_bytes << level,
        receiver=partner,
        address=half,
        add=True,
    )


def scatter_then_gather(
    op: AllReduce, fabric: Fabric, scatter: Build[ReduceScatter], gather: Build[AllGather]
) -> Schedule:
    padded = op.block_bytes * op.ranks
    first = scatter(ReduceScatter(op.ranks, padded), fabric)
    second = gather(AllGather(op.ranks, padded), fabric)
    both = together(first, second.shifted(step=int(first.step.max()) + 1))
    if padded == op.size_bytes:
        return both
    start = np.where(both.source < padded, both.source, both.address[both.first_row[:-1]])
    length = np.minimum(both.length, op.size_bytes - start)
    return replace(both, length=length).take(np.flatnonzero(length > 0))


@algorithm(AllReduce, "multicast", multicast=True, options=("slots",))
def allreduce_by_multicast(op: AllReduce, fabric: Fabric) -> Schedule:
    """Sums come down a link while contributions go up it, so both halves run at once."""
    return scatter_then_gather(op, fabric, by_multicast, allgather.by_multicast).pipelined()


@algorithm(AllReduce, "rabenseifner", rows=logarithmic_rows)
def allreduce_by_rabenseifner(op: AllReduce, fabric: Fabric) -> Schedule:
    """Halving, then doubling. With ranks' bits reversed, the largest steps join neighbours."""
    bits = halvings(op.ranks, "rabenseifner")
    mirrored = np.array([int(f"{rank:0{bits}b}"[::-1], 2) for rank in range(op.ranks)])
    steps = scatter_then_gather(op, fabric, by_halving, allgather.by_doubling)
    return replace(steps, sender=mirrored[steps.sender], receiver=mirrored[steps.receiver])


@algorithm(AllReduce, "ring")
def allreduce_by_ring(op: AllReduce, fabric: Fabric) -> Schedule:
    return scatter_then_gather(op, fabric, by_ring, allgather.by_ring)


@algorithm(AllReduce, "direct")
def allreduce_by_direct(op: AllReduce, fabric: Fabric) -> Schedule:
    return scatter_then_gather(op, fabric, by_direct, _direct_from_a_copy)


def _direct_from_a_copy(op: AllGather, fabric: Fabric) -> Schedule:
    """The copy alone waits for every rank's addition, so there are ranks^2 waits, not ranks^3."""
    rank, direct = np.arange(op.ranks), allgather.by_direct(op, fabric).shifted(step=1)
    spare = op.size_bytes
    copy = unicast(
        sender=rank, source=op.block(rank), length=op.block_bytes, receiver=rank, address=spare
    )
    return together(copy, replace(direct, source=np.full(len(direct), spare)))


def side_by_side(
    op: Fsdp, fabric: Fabric, scatter: Build[ReduceScatter], gather: Build[AllGather]
) -> Schedule:
    gathered = gather(op.gather, fabric).shifted(address=op.size_bytes)
    return together(scatter(op.scatter, fabric), gathered)


@algorithm(Fsdp, "multicast", multicast=True, options=("slots",))
def fsdp_by_multicast(op: Fsdp, fabric: Fabric) -> Schedule:
    """The AllGather fills the links towards the hosts, and the reduction those from them."""
    return side_by_side(op, fabric, by_multicast, allgather.by_multicast)


@algorithm(Fsdp, "ring")
def fsdp_by_rings(op: Fsdp, fabric: Fabric) -> Schedule:
    return side_by_side(op, fabric, by_ring, allgather.by_ring)


@algorithm(Fsdp, "direct")
def fsdp_by_direct(op: Fsdp, fabric: Fabric) -> Schedule:
    return side_by_side(op, fabric, by_direct, allgather.by_direct)
