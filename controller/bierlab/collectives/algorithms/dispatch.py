"""MoE dispatch. All four algorithms fill the same packed buffers."""

import numpy as np

from bierlab.collectives.operations.dispatch import Dispatch
from bierlab.collectives.registry import Fabric, algorithm
from bierlab.collectives.schedule import NOBODY, Ints, Schedule, multicast, together, unicast


@algorithm(Dispatch, "multicast")
def by_multicast(op: Dispatch, fabric: Fabric) -> Schedule:
    """A token is sent once, with an address for each receiver."""
    return multicast(
        sender=op.sender,
        source=op.source,
        length=op.token_bytes,
        receivers=op.receivers,
        addresses=op.addresses,
    )


@algorithm(Dispatch, "per-expert")
def per_expert(op: Dispatch, fabric: Fabric) -> Schedule:
    """A copy for each expert, as DeepEP's low-latency kernels send."""
    return _copies(op, op.expert_ranks)


@algorithm(Dispatch, "per-rank")
def per_rank(op: Dispatch, fabric: Fabric) -> Schedule:
    """A copy for each rank."""
    return _copies(op, op.receivers)


@algorithm(Dispatch, "per-leaf")
def per_leaf(op: Dispatch, fabric: Fabric) -> Schedule:
    """A copy for each other leaf, where one of the token's receivers passes it on to the rest."""
    relay = relays(op, fabric)
    direct = relay == np.arange(relay.shape[1])
    passed_on = unicast(
        step=1,
        sender=np.take_along_axis(op.receivers, relay, axis=1),
        source=np.take_along_axis(op.addresses, relay, axis=1),
        length=op.token_bytes,
        receiver=np.where(direct, NOBODY, op.receivers),
        address=op.addresses,
    )
    return together(_copies(op, np.where(direct, op.receivers, NOBODY)), passed_on).pipelined()


def relays(op: Dispatch, fabric: Fabric) -> Ints:
    """`[tokens, k]`: the column of the receiver that stands for each receiver's leaf.

    On the sender's own leaf each stands for itself. The choice is random, to spread the work.
    """
    tokens, k = op.receivers.shape
    leaf = fabric.leaf[op.receivers]
    remote = (op.receivers != NOBODY) & (leaf != fabric.leaf[op.sender][:, None])
    ticket = np.random.default_rng(0).random((tokens, k), np.float32)
    relay, best = np.tile(np.arange(k), (tokens, 1)), ticket.copy()
    for column in range(k):
        rival = np.s_[:, column, None]
        wins = remote & remote[rival] & (leaf == leaf[rival]) & (ticket[rival] > best)
        relay[wins] = column
        best = np.where(wins, ticket[rival], best)
    return relay


def _copies(op: Dispatch, receivers: Ints) -> Schedule:
    return unicast(
        sender=op.sender[:, None],
        source=op.source[:, None],
        length=op.token_bytes,
        receiver=receivers,
        address=op.addresses,
    )
