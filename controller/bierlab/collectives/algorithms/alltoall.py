"""AllToAll. A rank's input starts at 0, its output at `size_bytes`; spare room follows."""

from dataclasses import replace

import numpy as np

from bierlab.collectives.operations.copying import AllToAll
from bierlab.collectives.registry import Fabric, algorithm
from bierlab.collectives.schedule import Schedule, together, unicast


def _own_block(op: AllToAll) -> Schedule:
    rank = np.arange(op.ranks)
    own = rank * op.block_bytes
    return unicast(
        sender=rank, source=own, length=op.block_bytes, receiver=rank, address=op.size_bytes + own
    )


@algorithm(AllToAll, "pairwise")
def by_pairs(op: AllToAll, fabric: Fabric) -> Schedule:
    """At step i a rank sends one block to the rank i + 1 to its right."""
    step, rank = np.ogrid[: op.ranks - 1, : op.ranks]
    partner = (rank + step + 1) % op.ranks
    blocks = unicast(
        step=step,
        sender=rank,
        source=partner * op.block_bytes,
        length=op.block_bytes,
        receiver=partner,
        address=op.size_bytes + rank * op.block_bytes,
    )
    return together(_own_block(op), blocks)


@algorithm(AllToAll, "direct")
def by_direct(op: AllToAll, fabric: Fabric) -> Schedule:
    """The same blocks all at once, which keeps every link of a mesh or torus busy."""
    pairs = by_pairs(op, fabric)
    return replace(pairs, step=np.zeros_like(pairs.step)).pipelined()


@algorithm(AllToAll, "bruck", rows=lambda op: op.ranks**2 * op.ranks.bit_length() // 2)
def by_bruck(op: AllToAll, fabric: Fabric) -> Schedule:
    """At step i, each block whose distance has bit i set moves 2^i ranks: half of them."""
    rank = np.arange(op.ranks)[:, None]
    distance = np.arange(op.ranks)
    place = (rank + distance) % op.ranks  # where each rank holds the block for each distance
    spare = 2 * op.ranks
    steps = [_own_block(op)]
    for step in range((op.ranks - 1).bit_length()):
        moving = distance[distance >> step & 1 == 1]
        arrives = moving >> step == 1
        # Fresh room at every step: a resend must find its bytes unchanged.
        landing = np.where(
            arrives, op.ranks + (rank - moving) % op.ranks, spare + np.cumsum(~arrives) - 1
        )
        partner = (rank + (1 << step)) % op.ranks
        steps.append(
            unicast(
                step=step,
                sender=rank,
                source=place[:, moving] * op.block_bytes,
                length=op.block_bytes,
                receiver=partner,
                address=landing[partner[:, 0]] * op.block_bytes,
            )
        )
        place[:, moving] = landing
        spare += int(np.count_nonzero(~arrives))
    return together(*steps)
