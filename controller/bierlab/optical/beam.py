"""A beam search for which planes each step uses, over arrays of partial plans.

A plane that is not ready for a step joins it late, or is recalled early from its previous step,
whose other planes then take over its bytes. Deciding that when the plane is wanted, rather than
when it leaves, keeps the choices discrete. The times are feasible but not the best for those
choices; `splits` finds the best.
"""

from functools import cache
from itertools import combinations_with_replacement
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from bierlab.optical.problem import Problem
from bierlab.optical.splits import Usage

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Bools = NDArray[np.bool_]

_EVERY_SUBSET_UP_TO = 5
_TWO_RUNS_UP_TO = 8
_OUTLOOKS = ((0.3, 0.0), (1.0, 0.3), (1.0, 1.0), (2.5, 1.5))
"""What a dark plane costs and what a pairing that comes again is worth, in shares of a plane.

No one weighting suits every ratio of sending to switching, so each fills a part of the beam.
"""


class _Plans(NamedTuple):
    """Partial plans. Each field but the first has a last axis of planes."""

    barrier_s: Floats
    last: Ints
    """The step that the plane last sent in, or -1."""
    ready_s: Floats
    """When it could hold another pairing."""
    sent_s: Floats
    """How long it sent in that step."""
    peers: Floats
    """How many planes that step used."""


def choices(planes: int) -> int:
    """How many ways to go on the search tries for each partial plan."""
    return 2 * len(_subsets(planes))


def search(problem: Problem, width: int, count: int) -> list[Usage]:
    """Up to `count` of the fastest plans found by keeping `width` partial plans."""
    shape = (1, problem.planes)
    plans = _Plans(
        np.zeros(1), np.full(shape, -1), np.zeros(shape), np.zeros(shape), np.ones(shape)
    )
    pairings = np.array([*problem.pairings, -1])
    history = []
    for step in range(len(problem.steps)):
        holds = pairings[plans.last] == pairings[step]
        next_use = _next_use(pairings, step)
        used = _candidates(plans, holds, next_use[plans.last])
        children = _extend(problem, step, plans, used, holds)
        kept = _select(problem, step, children, _next_use(pairings, step + 1), width)
        plans = _Plans._make(field[kept] for field in children)
        history.append((kept // used.shape[1] % len(used), plans.last == step))
    return _usages(history, np.argsort(plans.barrier_s, kind="stable")[:count])


@cache
def _subsets(planes: int) -> Bools:
    """Which places to take from a list of planes, best first: a head, and one later run."""
    places = np.arange(planes)
    if planes <= _EVERY_SUBSET_UP_TO:
        return (np.arange(1, 1 << planes)[:, None] >> places & 1).astype(np.bool_)
    cuts = np.array(list(combinations_with_replacement(range(planes + 1), 3)))
    head, start, stop = cuts.T[:, :, None]
    taken = (places < head) | (start <= places) & (places < stop)
    if planes > _TWO_RUNS_UP_TO:
        taken = taken[(start == stop)[:, 0] | (head == 0)[:, 0] & (start <= 2)[:, 0]]
    return np.unique(taken, axis=0)[1:]


def _next_use(pairings: Ints, step: int) -> Ints:
    """For each step, the first from `step` on with the same pairing, or a number past the end."""
    steps = len(pairings) - 1
    first = np.full(steps + 1, steps)
    np.minimum.at(first, pairings[step:steps], np.arange(step, steps))
    return first[pairings]


def _candidates(plans: _Plans, holds: Bools, next_use: Ints) -> Bools:
    """Sets of planes by plan: those in the right pairing first, those soon needed again last."""
    order = np.lexsort((plans.ready_s, -next_use, ~holds))
    return _subsets(holds.shape[1])[:, order.argsort()].transpose(1, 0, 2)


def _extend(problem: Problem, step: int, plans: _Plans, used: Bools, holds: Bools) -> _Plans:
    """Every plan with every set of planes, first without recalls and then with them."""
    barrier_s = plans.barrier_s[:, None, None]
    last, ready_s, sent_s, peers = (field[:, None, :] for field in plans[1:])
    width = used.sum(-1, keepdims=True)
    switching = used & ~holds[:, None, :]
    short_s = np.maximum(ready_s - barrier_s, 0) * switching
    same_step = (last.mT == last).astype(float)
    recalled = (short_s > 0) & (peers >= width) & (peers > 1)
    staying = np.maximum(peers - recalled @ same_step, 1)
    recall_s = np.minimum(short_s, sent_s * peers / staying) * recalled
    recall_s = np.stack([np.zeros_like(recall_s), recall_s])
    stretch_s = recall_s / peers
    barrier_s = barrier_s + stretch_s.sum(-1, keepdims=True)
    ready_s = ready_s + stretch_s @ (last.mT <= last).astype(float) - recall_s
    late_s = np.maximum(ready_s - barrier_s, 0) * switching
    open_s = (problem.work_s[step] + late_s.sum(-1, keepdims=True)) / width
    end_s = barrier_s + open_s + problem.latency_s
    ends_s = np.where((late_s >= open_s).any(-1) & (width[..., 0] > 1), np.inf, end_s[..., 0])
    fields = (
        np.where(used, step, last),
        np.where(used, end_s + problem.reconfig_s, ready_s),
        np.where(used, open_s - late_s, sent_s + stretch_s @ same_step),
        np.where(used, width, peers),
    )
    flat = (np.broadcast_to(field, late_s.shape).reshape(-1, problem.planes) for field in fields)
    return _Plans(ends_s.ravel(), *flat)


def _select(problem: Problem, step: int, plans: _Plans, next_use: Ints, width: int) -> Ints:
    """The indices of the most promising plans, without those that only rename planes."""
    steps = len(problem.steps)
    dark_s = np.maximum(plans.ready_s - plans.barrier_s[:, None], 0)
    again = (next_use < steps)[plans.last]
    wanted = (next_use == step + 1)[plans.last] & again
    mean = np.full(problem.planes, 1 / problem.planes)
    debt_s = (dark_s * ~wanted) @ mean * (step + 1 < steps)
    credit_s = (again | (plans.last < 0)) @ mean * problem.reconfig_s
    fingerprint = plans.barrier_s + np.sqrt(dark_s + plans.last + 2 + 1 / (plans.peers + 1)) @ mean
    _, distinct = np.unique(fingerprint.round(10), return_index=True)
    distinct = distinct[np.isfinite(fingerprint[distinct])]
    if len(distinct) <= width:
        return np.asarray(distinct)
    cost, worth = np.array(_OUTLOOKS).T[:, :, None]
    scores = plans.barrier_s[distinct] + cost * debt_s[distinct] - worth * credit_s[distinct]
    best = np.argpartition(scores, width, axis=1)[:, :width]
    ranked = np.take_along_axis(best, np.take_along_axis(scores, best, 1).argsort(1), 1).T.ravel()
    _, first = np.unique(ranked, return_index=True)
    return np.asarray(distinct[ranked[np.sort(first)[:width]]])


def _usages(history: list[tuple[Ints, Bools]], plans: Ints) -> list[Usage]:
    """Follow each of the final plans back through its parents."""
    rows = []
    for parents, used in reversed(history):
        rows.append(used[plans])
        plans = parents[plans]
    return [
        tuple(sorted(tuple(np.flatnonzero(plane).tolist()) for plane in plan))
        for plan in np.array(rows[::-1]).transpose(1, 2, 0)
    ]
