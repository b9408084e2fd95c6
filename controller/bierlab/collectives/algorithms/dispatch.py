"""MoE dispatch. All algorithms fill the same packed buffers."""

import numpy as np

from bierlab.collectives.operations.dispatch import Dispatch
from bierlab.collectives.registry import Fabric, algorithm
from bierlab.collectives.relaying import Relays, among_receivers, on_the_rail
from bierlab.collectives.schedule import NOBODY, Ints, Schedule, multicast, together, unicast


@algorithm(Dispatch, "multicast", multicast=True)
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
    return _copies(op, op.expert_ranks, op.addresses)


@algorithm(Dispatch, "per-rank")
def per_rank(op: Dispatch, fabric: Fabric) -> Schedule:
    """A copy for each rank."""
    return _copies(op, op.receivers, op.addresses)


@algorithm(Dispatch, "per-leaf")
def per_leaf(op: Dispatch, fabric: Fabric) -> Schedule:
    """A copy for each other leaf or server, where one of the token's receivers passes it on."""
    return through(op, among_receivers(op, fabric), op.end_address)


@algorithm(Dispatch, "per-server")
def per_server(op: Dispatch, fabric: Fabric) -> Schedule:
    """A copy for each other server, along the sender's rail, as DeepEP's normal kernels send."""
    return through(op, on_the_rail(op, fabric), op.end_address)


def through(op: Dispatch, relays: Relays, room: int) -> Schedule:
    """Buffers are free from the address `room` on."""
    held = relays.addresses(op.addresses, room, op.token_bytes)
    passed_on = unicast(
        step=1,
        sender=relays.rank,
        source=held,
        length=op.token_bytes,
        receiver=np.where(op.receivers == relays.rank, NOBODY, op.receivers),
        address=op.addresses,
    )
    return together(_copies(op, relays.once, held), passed_on).pipelined()


def _copies(op: Dispatch, receivers: Ints, addresses: Ints) -> Schedule:
    return unicast(
        sender=op.sender[:, None],
        source=op.source[:, None],
        length=op.token_bytes,
        receiver=receivers,
        address=addresses,
    )
