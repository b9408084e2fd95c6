"""A whole MoE layer: each dispatch algorithm, and the combine that mirrors it."""

from functools import partial

import numpy as np

from bierlab.collectives.algorithms import dispatch
from bierlab.collectives.operations.combine import Combine
from bierlab.collectives.operations.moe import COMBINE_STEP, Moe
from bierlab.collectives.registry import Build, Fabric, algorithm
from bierlab.collectives.relaying import Relays, among_receivers, on_the_rail
from bierlab.collectives.schedule import NOBODY, Ints, Schedule, reduction, together, unicast

_Rows = tuple[Ints, Ints]
"""`[tokens, k]`: ranks, or NOBODY, and an address at each."""


@algorithm(Moe, "multicast", multicast=True, options=("slots",))
def by_multicast(op: Moe, fabric: Fabric) -> Schedule:
    """The switches add a token's rows on their way back."""
    fabric.require_return_paths()
    receivers, owner = op.dispatch.receivers, op.dispatch.sender
    at_home = receivers == owner[:, None]
    pulled = reduction(
        step=1,
        owner=owner,
        address=op.combined,
        length=op.row_bytes,
        contributors=np.where(at_home, NOBODY, receivers),
        sources=op.rows,
    )
    own = _home(op, (np.where(at_home, receivers, NOBODY), op.rows), step=1)
    combine = together(_by_rank(op), own, pulled)
    return _layer(dispatch.by_multicast(op.dispatch, fabric), combine)


@algorithm(Moe, "per-expert")
def per_expert(op: Moe, fabric: Fabric) -> Schedule:
    combine = _home(op, (op.dispatch.expert_ranks, op.rows), step=0)
    return _layer(dispatch.per_expert(op.dispatch, fabric), combine)


@algorithm(Moe, "per-rank")
def per_rank(op: Moe, fabric: Fabric) -> Schedule:
    combine = together(_by_rank(op), _home(op, (op.dispatch.receivers, op.rows), step=1))
    return _layer(dispatch.per_rank(op.dispatch, fabric), combine)


@algorithm(Moe, "per-leaf")
def per_leaf(op: Moe, fabric: Fabric) -> Schedule:
    """The relay of each leaf adds that leaf's rows."""
    return _through(op, among_receivers(op.dispatch, fabric))


@algorithm(Moe, "per-server")
def per_server(op: Moe, fabric: Fabric) -> Schedule:
    """The relay of each server adds that server's rows."""
    return _through(op, on_the_rail(op.dispatch, fabric))


def _combine(layer: Build[Moe], op: Combine, fabric: Fabric) -> Schedule:
    whole = layer(op, fabric)
    return whole.take(np.flatnonzero(whole.step >= COMBINE_STEP)).shifted(step=-COMBINE_STEP)


algorithm(Combine, "multicast", multicast=True, options=("slots",))(partial(_combine, by_multicast))
algorithm(Combine, "per-expert")(partial(_combine, per_expert))
algorithm(Combine, "per-rank")(partial(_combine, per_rank))
algorithm(Combine, "per-leaf")(partial(_combine, per_leaf))
algorithm(Combine, "per-server")(partial(_combine, per_server))


def _through(op: Moe, relays: Relays) -> Schedule:
    room = int(op.rows.max()) + op.row_bytes
    out = dispatch.through(op.dispatch, relays, room)
    # A guest adds into room that dispatch has left at zero.
    room = max(room, int(out.address.max()) + op.dispatch.token_bytes)
    sums, receivers = relays.addresses(op.rows, room, op.row_bytes), op.dispatch.receivers
    relay = np.where(receivers == relays.rank, NOBODY, relays.rank)
    gathered = _add(op, (receivers, op.rows), (relay, sums), step=1)
    home = _home(op, (relays.once, sums), step=2)
    return _layer(out, together(_by_rank(op), gathered, home))


def _layer(out: Schedule, back: Schedule) -> Schedule:
    return together(out, back.pipelined().shifted(step=COMBINE_STEP))


def _by_rank(op: Moe) -> Schedule:
    """A rank with several of a token's experts adds their rows into the first."""
    first = op.dispatch.receivers != NOBODY
    column = np.maximum.accumulate(first * np.arange(first.shape[1]), axis=1)
    ranks, rows = op.dispatch.expert_ranks, np.take_along_axis(op.rows, column, axis=1)
    return _add(op, (ranks, op.rows), (np.where(first, NOBODY, ranks), rows), step=0)


def _home(op: Moe, rows: _Rows, step: int) -> Schedule:
    """Add rows into their tokens' sums."""
    owner = np.where(rows[0] == NOBODY, NOBODY, op.dispatch.sender[:, None])
    return _add(op, rows, (owner, op.combined[:, None]), step)


def _add(op: Moe, rows: _Rows, into: _Rows, step: int) -> Schedule:
    turns = np.argsort(op.dispatch.source, kind="stable")  # all owners' tokens, interleaved
    sender, source, receiver, address = (column[turns] for column in (*rows, *into))
    return unicast(
        step=step,
        sender=sender,
        source=source,
        length=op.row_bytes,
        receiver=receiver,
        address=address,
        add=True,
    )
