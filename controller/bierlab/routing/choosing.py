"""Chooses the route of every chunk: the step between chunking and pacing.

Each write is dealt into pieces, which are then shared among the routes so that loads are even.
"""

from typing import NamedTuple

import numpy as np

from bierlab.arrays import Ints, expand, occurrences, rising_order
from bierlab.compiled.kernels import for_steps
from bierlab.routing.offers import Traffic
from bierlab.routing.routing import Routing
from bierlab.routing.settling import RECENT, Pieces, new_desk, settle
from bierlab.routing.walk import reach

_PIECES = 1 << 12
"""In a stage, unless its writes are more. With few senders, each has at most `_OWN_PIECES`."""
_OWN_PIECES = 2048
_FINE = 256
"""Writes of so many pieces each are few, and a linear program shares them out exactly."""
_STEPS = 6e7
"""About a second's work. A larger job gets fewer rounds, and tries every route less often."""
_MOST_ROUNDS, _FEWEST_ROUNDS = 12, 3


class Choice(NamedTuple):
    """Chunk i of write w takes the route `route[start[w] + (turn[w] + i) % period[w]]`."""

    route: Ints
    start: Ints
    period: Ints
    turn: Ints

    def of(self, write: Ints, place: Ints) -> Ints:
        return self.route[self.start[write] + (self.turn[write] + place) % self.period[write]]

    def take(self, writes: Ints) -> "Choice":
        return Choice(self.route, self.start[writes], self.period[writes], self.turn[writes])


def in_turn(variants: int, first: Ints) -> Choice:
    """Each write's chunks go round the ECMP variants, from the one in `first`."""
    return Choice(np.arange(variants), np.zeros_like(first), np.full_like(first, variants), first)


def first_turns(sender: Ints) -> Ints:
    """So that a sender's writes, and the senders, begin on different variants."""
    return occurrences(sender) + sender


def choose(traffic: Traffic, routing: Routing, first: Ints) -> Choice:
    """`first` is the ECMP variant on which each write would begin."""
    arcs, tables = routing.arcs, routing.tables
    if not routing.chooses or not traffic.chunks.any():
        return in_turn(tables.variants, first)
    period = _pieces(traffic)
    write, place = expand(period)
    start, routes = np.cumsum(period) - period, len(tables.retraced) - routing.first_route
    route = routing.first_route + (first[write] + place) % (
        routes if routing.first_route else tables.variants
    )
    visit = float(reach(arcs, traffic.first_row) @ ((period + 4) * (traffic.chunks > 0)))
    rounds = int(np.clip(_STEPS / (visit * RECENT * 2), _FEWEST_ROUNDS, _MOST_ROUNDS))
    stride = max(1, min(round(visit * routes * rounds / _STEPS), routes // RECENT * 4)) | 1
    steps = visit * rounds * (routes / stride + RECENT)
    (order,) = np.nonzero(traffic.chunks)
    order = order[rising_order(traffic.stage[order])]
    ends = np.flatnonzero(np.diff(traffic.stage[order], prepend=-1, append=-1))
    if (
        len(ends) == 2
        and period[order].min() >= _FINE
        and len(order) * routes * arcs.nodes < _STEPS / 50
    ):
        from bierlab.routing.weighing import weighed  # SciPy is slow to import.

        route[np.repeat(traffic.chunks > 0, period)] = weighed(
            traffic, routing, order, period[order]
        )
    else:
        desk = new_desk(routing, traffic, Pieces(route, start, period), rounds, stride)
        for_steps(settle, steps)(desk, order, ends)
    route = _interleaved(route, write, len(tables.retraced))
    return Choice(route, start, period, np.zeros_like(first))


def _pieces(traffic: Traffic) -> Ints:
    size = traffic.chunks * (traffic.frame_bytes + traffic.reply_bytes)
    stage = np.unique(traffic.stage, return_inverse=True)[1]
    senders = np.count_nonzero(np.bincount(traffic.sender))
    share = size / np.bincount(stage, size).clip(1)[stage] * min(_PIECES, _OWN_PIECES * senders)
    return np.asarray(np.round(share).clip(1, traffic.chunks.clip(1)), np.int64)


def _interleaved(route: Ints, write: Ints, routes: int) -> Ints:
    """Each write's pieces, with those of one route evenly apart."""
    _, group, size = np.unique(write * routes + route, return_inverse=True, return_counts=True)
    offset = (write + route) * 0.618 % 1
    return route[np.lexsort(((occurrences(group) + offset) / size[group], write))]
