"""Which rank takes a token in for a whole leaf or server, and passes it on there."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from bierlab.arrays import Flags, occurrences
from bierlab.collectives.operations.dispatch import Dispatch, places
from bierlab.collectives.registry import Fabric, Inapplicable
from bierlab.collectives.schedule import NOBODY, Ints


class Relays(NamedTuple):
    """`[tokens, k]`, like `Dispatch.receivers`. On the sender's server each is its own relay."""

    rank: Ints
    column: Ints
    """Receivers with one relay all name one of their columns: the relay's own, if it has one."""
    guest: Flags
    """Whether the relay is not itself one of the token's receivers."""

    @property
    def once(self) -> Ints:
        """`rank`, with NOBODY in place of each repeat."""
        return np.where(self.column == np.arange(self.column.shape[1]), self.rank, NOBODY)

    def addresses(self, own: Ints, room: int, length: int) -> Ints:
        """Where each relay holds its bytes: at its `own` address or, as a guest, from `room` on."""
        if self.guest.any():
            spare = room + places(np.where(self.guest, self.once, NOBODY)) * length
            own = np.where(self.guest, spare, own)
        return np.take_along_axis(own, self.column, axis=1)


def among_receivers(op: Dispatch, fabric: Fabric) -> Relays:
    """One of the token's receivers: that on the sender's rail or, to spread the work, any."""
    server = fabric.server.astype(np.int32)[op.receivers]
    remote = (op.receivers != NOBODY) & (server != fabric.server[op.sender][:, None])
    ticket = np.random.default_rng(0).random(server.shape, np.float32)
    if fabric.has_rails:
        ticket += 2 * (op.receivers == _rail_peers(op, fabric))
    column = _winners(*(np.ascontiguousarray(each.T) for each in (server, remote, ticket)))
    rank = np.take_along_axis(op.receivers, column, axis=1)
    return Relays(rank, column, np.zeros_like(remote))


def on_the_rail(op: Dispatch, fabric: Fabric) -> Relays:
    """The rank on the sender's rail, as in DeepEP, so that no expert's NIC is a hot spot."""
    if not fabric.has_rails:
        raise Inapplicable("per-server needs servers that rails join, as in rail-optimised")
    nearest, column, _ = among_receivers(op, fabric)
    remote = (nearest != NOBODY) & (fabric.server[nearest] != fabric.server[op.sender][:, None])
    rank = np.where(remote, _rail_peers(op, fabric), nearest)
    return Relays(rank, column, rank != nearest)


def _rail_peers(op: Dispatch, fabric: Fabric) -> Ints:
    """In each receiver's server, the rank whose place there is the sender's in its own."""
    sizes, server = np.bincount(fabric.server), fabric.server[op.receivers]
    rail = occurrences(fabric.server)[op.sender][:, None] % sizes[server]
    return np.argsort(fabric.server, stable=True)[(np.cumsum(sizes) - sizes)[server] + rail]


def _winners(server: NDArray[np.int32], remote: Flags, ticket: NDArray[np.float32]) -> Ints:
    """The column with the highest ticket of each server. Arguments are `[k, tokens]`, for speed."""
    k, tokens = server.shape
    winner = np.repeat(np.arange(k, dtype=np.min_scalar_type(k))[:, None], tokens, axis=1)
    best = ticket.copy()
    for column in range(k):
        wins = remote & remote[column] & (server == server[column]) & (ticket[column] > best)
        np.copyto(winner, column, where=wins)
        np.copyto(best, ticket[column], where=wins)
    return winner.T.astype(np.int64, order="C")
