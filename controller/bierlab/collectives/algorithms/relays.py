"""AllGather in several groups on a full mesh, in the style of MultiWrite's scale-up case.

The links between groups would idle, so part of each block goes to relays in other groups, which
pass it back. The share is the one that loads the busiest relay link as much as a direct link.
With g members and m ranks outside the group, a share x of a block puts on that link:

    relay-partner     (g - 1) x         so x = 1 / g
    relay-unicast     2 (g - 1) x / m   so x = m / (m + 2 (g - 1))
    relay-multicast   g x / m           so x = m / (m + g)
"""

import numpy as np

from bierlab.collectives.algorithms.allgather import peers
from bierlab.collectives.operations.copying import AllGather
from bierlab.collectives.registry import Fabric, Inapplicable, algorithm
from bierlab.collectives.schedule import Ints, Schedule, multicast, together, unicast


def _rows_through_all(op: AllGather) -> int:
    return 2 * op.usual_rows * (op.ranks - op.members)


@algorithm(AllGather, "relay-multicast", multicast=True, rows=_rows_through_all)
def by_multicast(op: AllGather, fabric: Fabric) -> Schedule:
    """One copy goes to each relay, which multicasts it."""
    outsiders = _outsiders(op)
    piece = op.block_bytes // op.ranks  # m / (m + g) of the block, in m pieces
    rank = np.arange(op.ranks)[:, None]
    source = op.block(rank) + np.arange(outsiders.shape[1]) * piece
    parked = op.size_bytes + rank * piece
    out = unicast(sender=rank, source=source, length=piece, receiver=outsiders, address=parked)
    back = multicast(
        step=1,
        sender=outsiders,
        source=parked,
        length=piece,
        receivers=peers(op)[:, None],
        addresses=source[..., None],
    )
    return together(_rest(op, outsiders.shape[1] * piece), out, back).pipelined()


@algorithm(AllGather, "relay-unicast", rows=_rows_through_all)
def by_unicast(op: AllGather, fabric: Fabric) -> Schedule:
    """A copy for each receiver goes through every rank outside the group."""
    outsiders = _outsiders(op)
    return _copies(op, outsiders, op.block_bytes // (outsiders.shape[1] + 2 * (op.members - 1)))


@algorithm(AllGather, "relay-partner", rows=lambda op: 2 * op.usual_rows * (op.ranks > op.members))
def by_partner(op: AllGather, fabric: Fabric) -> Schedule:
    """A copy for each receiver goes through one rank of the next group."""
    rank = np.arange(op.ranks)[:, None]
    partner = np.take_along_axis(_outsiders(op), rank % op.members, axis=1)
    return _copies(op, partner, op.block_bytes // op.members)


def _outsiders(op: AllGather) -> Ints:
    """`[ranks, m]`: the ranks outside each rank's group, from the next group on."""
    if op.members == op.ranks:
        raise Inapplicable("relays lie in other groups; give --groups 2 or more, on a full mesh")
    rank = np.arange(op.ranks)[:, None]
    return (rank - rank % op.members + np.arange(op.members, op.ranks)) % op.ranks


def _copies(op: AllGather, relays: Ints, piece: int) -> Schedule:
    rank, turn, peer = np.ogrid[: op.ranks, : relays.shape[1], : op.members - 1]
    relay, source = relays[..., None], op.block(rank) + turn * piece
    parked = op.size_bytes + (rank * op.members + peer) * piece
    out = unicast(sender=rank, source=source, length=piece, receiver=relay, address=parked)
    receiver = peers(op)[:, None]
    back = unicast(
        step=1, sender=relay, source=parked, length=piece, receiver=receiver, address=source
    )
    return together(_rest(op, relays.shape[1] * piece), out, back).pipelined()


def _rest(op: AllGather, relayed: int) -> Schedule:
    """What is not relayed goes straight to each member."""
    rank = np.arange(op.ranks)[:, None]
    rest = op.block(rank) + relayed
    length = op.block_bytes - relayed
    return unicast(sender=rank, source=rest, length=length, receiver=peers(op), address=rest)
