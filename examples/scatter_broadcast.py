"""An algorithm of your own, in one file.

Try `bierlab run broadcast --algo multicast,chain,examples/scatter_broadcast.py`.
"""

import numpy as np

from bierlab.collectives.operations.copying import Broadcast
from bierlab.collectives.registry import Fabric, algorithm
from bierlab.collectives.schedule import Schedule, together, unicast


@algorithm(Broadcast, "scatter")
def scatter_then_share(op: Broadcast, fabric: Fabric) -> Schedule:
    """Rank 0 gives every other rank one piece, and each sends its piece to the rest."""
    edges = np.linspace(0, op.size_bytes, op.ranks).astype(int)
    start, length, holder = (
        edges[:-1, None],
        np.diff(edges)[:, None],
        np.arange(1, op.ranks)[:, None],
    )
    rest = 1 + (holder + np.arange(op.ranks - 2)) % (op.ranks - 1)
    scatter = unicast(sender=0, source=start, length=length, receiver=holder, address=start)
    share = unicast(
        step=1, sender=holder, source=start, length=length, receiver=rest, address=start
    )
    return together(scatter, share).pipelined()
