"""A whole MoE layer: each dispatch algorithm, and the combine that mirrors it."""

import numpy as np

from bierlab.collectives.algorithms import dispatch
from bierlab.collectives.operations.moe import COMBINE_STEP, Moe
from bierlab.collectives.registry import Fabric, algorithm
from bierlab.collectives.schedule import NOBODY, Ints, Schedule, reduction, together, unicast


@algorithm(Moe, "multicast")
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
    combine = together(_by_rank(op), _home(op, at_home, step=1), pulled)
    return _layer(dispatch.by_multicast(op.dispatch, fabric), combine)


@algorithm(Moe, "per-expert")
def per_expert(op: Moe, fabric: Fabric) -> Schedule:
    combine = _home(op, op.dispatch.expert_ranks != NOBODY, step=0)
    return _layer(dispatch.per_expert(op.dispatch, fabric), combine)


@algorithm(Moe, "per-rank")
def per_rank(op: Moe, fabric: Fabric) -> Schedule:
    combine = together(_by_rank(op), _home(op, op.dispatch.receivers != NOBODY, step=1))
    return _layer(dispatch.per_rank(op.dispatch, fabric), combine)


@algorithm(Moe, "per-leaf")
def per_leaf(op: Moe, fabric: Fabric) -> Schedule:
    """The relay of each leaf adds that leaf's rows."""
    relay = dispatch.relays(op.dispatch, fabric)
    direct = relay == np.arange(relay.shape[1])
    by_leaf = _into(op, relay, ~direct, step=1)
    home = _home(op, direct & (op.dispatch.receivers != NOBODY), step=2)
    return _layer(dispatch.per_leaf(op.dispatch, fabric), together(_by_rank(op), by_leaf, home))


def _layer(out: Schedule, back: Schedule) -> Schedule:
    return together(out, back.pipelined().shifted(step=COMBINE_STEP))


def _by_rank(op: Moe) -> Schedule:
    """A rank with several of a token's experts adds their rows into the first."""
    first = op.dispatch.receivers != NOBODY
    column = np.maximum.accumulate(first * np.arange(first.shape[1]), axis=1)
    return _into(op, column, ~first & (op.dispatch.expert_ranks != NOBODY), step=0)


def _into(op: Moe, column: Ints, chosen: np.ndarray, step: int) -> Schedule:
    """Add the chosen rows into the rows of other columns."""
    ranks, rows = (
        np.take_along_axis(a, column, axis=1) for a in (op.dispatch.expert_ranks, op.rows)
    )
    return _add(op, np.where(chosen, ranks, NOBODY), rows, step)


def _home(op: Moe, chosen: np.ndarray, step: int) -> Schedule:
    """Add the chosen rows into their tokens' sums."""
    owner = np.where(chosen, op.dispatch.sender[:, None], NOBODY)
    return _add(op, owner, op.combined[:, None], step)


def _add(op: Moe, receiver: Ints, address: Ints, step: int) -> Schedule:
    turns = np.argsort(op.dispatch.source, kind="stable")  # all owners' tokens, interleaved
    return unicast(
        step=step,
        sender=op.dispatch.expert_ranks[turns],
        source=op.rows[turns],
        length=op.row_bytes,
        receiver=receiver[turns],
        address=address[turns],
        add=True,
    )
