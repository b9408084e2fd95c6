"""Open-loop flow control: when, and in which order, each sender may send.

In each stage a sender spreads its frames over the time that the busiest of its links needs for
all senders' frames. No link is then offered more than it carries, so queues stay short.
A sender that ends a stage early waits while its next links serve others' earlier stages.
"""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from bierlab.collectives.arrays import Flags, Floats, expand, largest, rows_by_value
from bierlab.collectives.schedule import Ints, Schedule

UTILISATION = 0.985
"""The share of a link that data may take. The rest is for feedback."""
_LOOK_AHEAD = 32
_BUSY = 0.6
"""Links loaded beyond this share of the busiest one are kept evenly loaded."""


class Turns(NamedTuple):
    """A turn is one sender's writes of one stage."""

    sender: Ints
    stage: Ints
    length_s: Floats
    arcs: Ints
    """How many it uses."""
    arc: Ints
    """Those arcs, turn by turn."""


class Pace(NamedTuple):
    cost_s: Floats
    """For each chunk, its share of its sender's time."""
    earliest_s: Floats
    """For each chunk, when its sender may begin its stage."""
    order: Ints
    """The chunks by sender, each sender's in the order in which to send them."""
    stages_s: float
    """What the busiest links of all stages need, one after the other."""


def pace(
    chunks: Schedule, loads: csr_array, rate_bps: Floats, progress: Floats, relayed: Flags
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

    stages = stage.max() + 1
    keys, turn = np.unique(chunks.sender * stages + stage, return_inverse=True)
    turn_s = largest(load_s, turn[chunk], len(keys))
    used = csr_array((link_s, (turn[chunk], arc)), (len(keys), len(rate_bps)))
    turns = Turns(
        *np.divmod(keys, stages), turn_s / UTILISATION, np.diff(used.indptr), used.indices
    )
    cost_s = turns.length_s[turn] * size / np.maximum(np.bincount(turn, size)[turn], 1)

    busy = load_s > _BUSY * turn_s[turn[chunk]]
    pressure = csr_array((link_s[busy], (chunk[busy], arc[busy])), loads.shape)
    step = turn * (chunks.step.max() + 1) + chunks.step
    flow = np.unique(step * 2 + relayed, return_inverse=True)[1]
    order = np.lexsort((_positions(flow, progress, pressure, cost_s), ~relayed, turn))
    stages_s = float(largest(load_s, stage[chunk], stages).sum())
    return Pace(cost_s, openings(turns)[turn], order, stages_s)


def openings(turns: Turns) -> Floats:
    """When each turn may begin: once its sender's, and its arcs', earlier turns are due to end."""
    opened_s = np.zeros(len(turns.stage))
    if turns.stage.min() == turns.stage.max():
        return opened_s
    first = np.cumsum(turns.arcs) - turns.arcs
    sender_free_s = np.zeros(turns.sender.max() + 1)
    arc_free_s = np.zeros(int(turns.arc.max(initial=0)) + 1)
    for turn in rows_by_value(turns.stage):
        user, place = expand(turns.arcs[turn])
        sender, arc = turns.sender[turn], turns.arc[first[turn][user] + place]
        start_s = sender_free_s[sender]
        np.maximum.at(start_s, user, arc_free_s[arc])
        end_s = start_s + turns.length_s[turn]
        opened_s[turn], sender_free_s[sender] = start_s, end_s
        np.maximum.at(arc_free_s, arc, end_s[user])
    return opened_s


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
    penalty = (excess * excess).sum(axis=1) / 2
    waiting = list(range(min(_LOOK_AHEAD, len(load))))
    backlog = np.zeros(load.shape[1])
    order = []
    for place in range(len(load)):
        rows = np.array(waiting)
        # Of equals the oldest goes, or it could wait to the end, and with it a sum that needs it.
        order.append(waiting.pop((excess[rows] @ backlog + penalty[rows]).argmin()))
        backlog += excess[order[-1]]
        if place + _LOOK_AHEAD < len(load):
            waiting.append(place + _LOOK_AHEAD)
    return order
