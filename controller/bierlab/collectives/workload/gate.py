"""Generated routing: a top-k gate over random logits.

An expert's logit is the log of its popularity plus Gumbel noise. Equivalently, the experts race,
each arriving after an exponential time at the rate of its popularity, and the first k win.
"""

import numpy as np
from numpy.typing import NDArray

from bierlab.collectives.workload.models import Groups, Model

MAX_SKEW = 4
_BLOCK_VALUES = 1 << 17
"""Tokens are routed in blocks of this many values, which stay in the CPU's cache."""
_TICKETS = 1 << 52

Ids = NDArray[np.int32]
Floats = NDArray[np.float32]


def route(model: Model, tokens: int, skew: float, seed: int) -> tuple[Ids, Floats]:
    """Expert ids, best first, and weights that sum to 1. The n-th popularity is 1/n^skew."""
    rng = np.random.default_rng(seed)
    popularity = rng.permutation(np.arange(1, model.choices + 1, dtype=np.float64) ** -skew)
    # At this scale, k experts arrive in a time of about 1.
    rates = popularity * model.top_k / popularity.sum()
    ids = np.empty((tokens, model.top_k), np.int32)
    weights = np.empty((tokens, model.top_k), np.float32)
    step = _BLOCK_VALUES // (model.choices if model.groups else model.top_k)
    for start in range(0, tokens, step):
        count = min(step, tokens - start)
        if model.groups:
            winners, times = _race_in_groups(rng, rates, count, model.top_k, model.groups)
        else:
            winners, times = _race(rng, rates, count, model.top_k)
        scores = _sigmoid_of_logit(times)
        ids[start : start + count] = winners
        weights[start : start + count] = scores / scores.sum(axis=1, keepdims=True)
    return ids, weights


def _sigmoid_of_logit(times: Floats) -> Floats:
    """An expert that arrives at time t has the logit -log(t)."""
    return np.reciprocal(1 + times)


def _race(
    rng: np.random.Generator, rates: NDArray[np.float64], tokens: int, k: int
) -> tuple[Ids, Floats]:
    """Draw only the winners, one by one, so that the cost does not grow with the expert count.

    Each expert holds a run of lottery tickets. A draw is among the tickets that are left, and
    steps over the runs of earlier winners.
    """
    held = np.maximum(rates / k * _TICKETS, 1).astype(np.int64)
    ends = held.cumsum()
    left = np.full(tokens, ends[-1])
    winners, gaps = np.empty((k, tokens), np.int32), np.empty((k, tokens), np.float32)
    ascending: list[NDArray[np.intp]] = []
    for place in range(k):
        gaps[place] = rng.standard_exponential(tokens) * (_TICKETS / k) / left
        ticket = rng.integers(left)
        for earlier in ascending:
            run = held[earlier]
            ticket += run * (ticket >= ends[earlier] - run)
        winners[place] = winner = ends.searchsorted(ticket, side="right")
        left -= held[winner]
        for i, earlier in enumerate(ascending):
            ascending[i], winner = np.minimum(earlier, winner), np.maximum(earlier, winner)
        ascending.append(winner)
    return winners.T, gaps.cumsum(axis=0).T


def _race_in_groups(
    rng: np.random.Generator, rates: NDArray[np.float64], tokens: int, k: int, groups: Groups
) -> tuple[Ids, Floats]:
    """Time every expert, keep the best groups, and take the first k of theirs."""
    experts = len(rates)
    times = np.log(1 - rng.random((tokens, experts), np.float32))
    times *= (-1 / rates).astype(np.float32)
    # Floats of one sign sort as integers do. With the expert's id in the lowest bits, a plain
    # sort stands in for argsort, at a fraction of its cost. The mask also clears the sign of -0.
    id_mask = (1 << (experts - 1).bit_length()) - 1
    keys = times.view(np.int32)
    keys &= 0x7FFFFFFF & ~id_mask
    keys |= np.arange(experts, dtype=np.int32)
    by_group = keys.reshape(tokens, groups.count, -1)
    by_group.sort()
    leaders = by_group[:, :, : groups.scored_by].view(np.float32).transpose(2, 0, 1)
    scores = sum(_sigmoid_of_logit(leader) for leader in leaders)
    kept = np.argsort(scores)[:, -groups.kept :]
    finalists = by_group[np.arange(tokens)[:, None], kept, :k].reshape(tokens, -1)
    finalists.sort()
    return finalists[:, :k] & id_mask, finalists[:, :k].view(np.float32)
