"""AllGather: every block keeps its address as it travels."""

import numpy as np

from bierlab.collectives.operations.copying import AllGather
from bierlab.collectives.registry import Fabric, algorithm, halvings, logarithmic_rows
from bierlab.collectives.schedule import Ints, Schedule, multicast, unicast
from bierlab.errors import BadInput


def peers(op: AllGather) -> Ints:
    """`[ranks, members - 1]`: the rest of each rank's group, from its right neighbour on."""
    return op.neighbour(np.arange(op.ranks)[:, None], np.arange(1, op.members))


@algorithm(AllGather, "multicast", multicast=True, options=("repair", "chains"))
def by_multicast(op: AllGather, fabric: Fabric) -> Schedule:
    """Each rank sends its block once. In a chain, it waits for the block before (Khalilov)."""
    chains = op.members if fabric.chains is None else fabric.chains
    if not 1 <= chains <= op.members:
        raise BadInput(f"--chains must be from 1 to the number of ranks that gather, {op.members}")
    rank = np.arange(op.ranks)
    chain = rank * chains // op.members
    turn = rank - np.searchsorted(chain, chain)
    own = op.block(rank)
    return multicast(
        step=turn,
        sender=rank,
        source=own,
        length=op.block_bytes,
        receivers=peers(op),
        addresses=own[:, None],
        after=np.where(turn > 0, own - 1, -1),
    )


@algorithm(AllGather, "ring")
def by_ring(op: AllGather, fabric: Fabric) -> Schedule:
    """At each step a rank passes the block that it last received to its right."""
    step, rank = np.ogrid[: op.members - 1, : op.ranks]
    block, right = op.block(rank - step), op.neighbour(rank, 1)
    return unicast(
        step=step, sender=rank, source=block, length=op.block_bytes, receiver=right, address=block
    )


@algorithm(AllGather, "direct")
def by_direct(op: AllGather, fabric: Fabric) -> Schedule:
    """Each rank sends its block to every other."""
    rank = np.arange(op.ranks)[:, None]
    own = op.block(rank)
    return unicast(sender=rank, source=own, length=op.block_bytes, receiver=peers(op), address=own)


@algorithm(AllGather, "doubling", rows=logarithmic_rows)
def by_doubling(op: AllGather, fabric: Fabric) -> Schedule:
    """At step i a rank swaps all that it has with the rank 2^i away."""
    step, rank = np.ogrid[: halvings(op.members, "doubling"), : op.ranks]
    held = op.block(rank >> step << step)
    return unicast(
        step=step,
        sender=rank,
        source=held,
        length=op.block_bytes << step,
        receiver=rank ^ 1 << step,
        address=held,
    )
