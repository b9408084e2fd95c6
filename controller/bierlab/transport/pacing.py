"""Open-loop flow control: when, and in which order, each sender may send.

In each stage a sender spreads its frames over the time that the busiest of its links needs for
all senders' frames. No link is then offered more than it carries, so queues stay short.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from bierlab.collectives.schedule import Ints, Schedule, expand

Floats = NDArray[np.float64]
UTILISATION = 0.985
"""The share of a link that data may take. The rest is for feedback."""
_LOOK_AHEAD = 32
_BUSY = 0.6
"""Links loaded beyond this share of the busiest one are kept evenly loaded."""


class Pace(NamedTuple):
    cost_s: Floats
    """For each chunk, its share of its sender's time."""
    order: Ints
    """The chunks by sender, each sender's in the order in which to send them."""
    stages_s: float
    """What the busiest links of all stages need, one after the other."""


def pace(
    chunks: Schedule,
    loads: csr_array,
    rate_bps: Floats,
    progress: Floats,
    relayed: NDArray[np.bool_],
) -> Pace:
    """`progress` is how far through its write each chunk lies, from 0 to 1.

    A `relayed` chunk costs nothing and goes first: the arrivals that it waits for set its pace.
    """
    size = loads.max(axis=1).toarray().ravel() * ~relayed
    crossings = loads.tocoo()
    chunk, arc = crossings.coords
    link_s = crossings.data * 8 / rate_bps[arc]
    stage = np.unique(chunks.stage, return_inverse=True)[1]
    stage_arc = stage[chunk] * len(rate_bps) + arc
    load_s = np.bincount(stage_arc, link_s)[stage_arc]

    turn = np.unique(chunks.sender * (stage.max() + 1) + stage, return_inverse=True)[1]
    turn_s, stage_s = np.zeros(turn.max() + 1), np.zeros(stage.max() + 1)
    np.maximum.at(turn_s, turn[chunk], load_s)
    np.maximum.at(stage_s, stage[chunk], load_s)
    cost_s = turn_s[turn] / UTILISATION * size / np.maximum(np.bincount(turn, size)[turn], 1)

    busy = load_s > _BUSY * turn_s[turn[chunk]]
    pressure = csr_array((link_s[busy], (chunk[busy], arc[busy])), loads.shape)
    flow = np.unique(
        (turn * (chunks.step.max() + 1) + chunks.step) * 2 + relayed, return_inverse=True
    )[1]
    position = _positions(flow, progress, pressure, cost_s)
    return Pace(cost_s, np.lexsort((position, ~relayed, turn)), float(stage_s.sum()))


def _positions(flow: Ints, progress: Floats, pressure: csr_array, cost_s: Floats) -> Floats:
    """How far through its flow, from 0 to 1, each chunk is best sent."""
    sizes = np.bincount(flow)
    order = np.lexsort((progress, flow))
    writes = np.bincount(flow, progress == 0)
    for rows in np.split(order, np.cumsum(sizes)[:-1]):
        if writes[flow[rows[0]]] > 1 and cost_s[rows].any():
            rows[:] = rows[_evened(pressure[rows], cost_s[rows])]
    position = np.empty(len(flow))
    position[order] = expand(sizes)[1] / sizes[flow[order]]
    return position


def _evened(pressure: csr_array, cost_s: Floats) -> list[int]:
    """An order that keeps the load on every busy link close to a straight line in time.

    Tokens with random receivers would otherwise overflow a queue of a few frames.
    """
    load = pressure[:, np.unique(pressure.indices)].toarray()
    excess = load - np.outer(cost_s / cost_s.sum(), load.sum(axis=0))
    waiting = list(range(min(_LOOK_AHEAD, len(load))))
    choices = excess[waiting]
    penalty = (choices * choices).sum(axis=1) / 2
    backlog = np.zeros(load.shape[1])
    order = []
    for following in range(len(waiting), len(waiting) + len(load)):
        best = int((choices @ backlog + penalty).argmin())
        order.append(waiting[best])
        backlog += choices[best]
        if following < len(load):
            waiting[best], choices[best] = following, excess[following]
            penalty[best] = choices[best] @ choices[best] / 2
        else:
            penalty[best] = np.inf
    return order
