"""Flows. The algorithms differ only for a flow with several receivers."""

from dataclasses import replace

import numpy as np

from bierlab.arrays import occurrences
from bierlab.collectives.operations.flows import Flows
from bierlab.collectives.registry import Fabric, Inapplicable, algorithm
from bierlab.collectives.schedule import Schedule, unicast


@algorithm(Flows, "multicast", multicast=True)
def by_multicast(op: Flows, fabric: Fabric) -> Schedule:
    """Each flow is sent once, and the switches copy it."""
    _require_several_receivers(op, "multicast")
    copies, flow = by_direct(op, fabric), op.table.flow
    return copies.regrouped(np.flatnonzero(occurrences(flow) == 0), np.arange(len(flow)), flow)


@algorithm(Flows, "chain")
def by_chain(op: Flows, fabric: Fabric) -> Schedule:
    """Each receiver passes every chunk on to the next, in the order of ranks from the sender."""
    _require_several_receivers(op, "chain")
    copies, flow = by_direct(op, fabric), op.table.flow
    copies = copies.take(np.lexsort(((copies.receiver - copies.sender) % op.ranks, flow)))
    step = occurrences(flow)
    return replace(
        copies,
        step=step,
        sender=np.where(step, np.roll(copies.receiver, 1), copies.sender),
        source=np.where(step, np.roll(copies.address, 1), copies.source),
    )


@algorithm(Flows, "direct")
def by_direct(op: Flows, fabric: Fabric) -> Schedule:
    """The sender sends each receiver a copy."""
    table = op.table
    return unicast(
        sender=table.sender[table.flow],
        source=op.source[table.flow],
        length=table.length[table.flow],
        receiver=table.receiver,
        address=op.address,
        start_s=table.start_s[table.flow],
    )


def _require_several_receivers(op: Flows, name: str) -> None:
    if len(op.table.receiver) == len(op.table.sender):
        raise Inapplicable(f"no flow has several receivers, so {name} is the same as --algo direct")
