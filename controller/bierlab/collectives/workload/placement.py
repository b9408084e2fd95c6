"""Which rank sends each token, and which rank serves each of its experts."""

import heapq

import numpy as np

from bierlab.arrays import Ints, occurrences
from bierlab.collectives.schedule import NOBODY
from bierlab.collectives.workload import EMPTY, Workload


def senders(workload: Workload, ranks: int) -> Ints:
    """Those that a trace names, or else equal blocks of tokens. Either way they rise."""
    if workload.senders is not None:
        return workload.senders
    tokens = len(workload.topk_ids)
    return np.arange(tokens) * ranks // tokens


def expert_ranks(workload: Workload, ranks: int) -> Ints:
    """`[tokens, k]`: the ranks of a token's experts, rising as their ids do."""
    ids = np.sort(workload.topk_ids, axis=1).astype(np.int64)
    used = ids != EMPTY
    if ranks <= workload.experts:
        return np.where(used, ids * ranks // workload.experts, NOBODY)
    chosen, placed = ids[used], np.full_like(ids, NOBODY)
    copies = _copies(np.bincount(chosen, minlength=workload.experts), ranks)
    placed[used] = (np.cumsum(copies) - copies)[chosen] + occurrences(chosen) % copies[chosen]
    return placed


def placement_notes(workload: Workload, ranks: int) -> tuple[str, ...]:
    if ranks <= workload.experts:
        return ()
    return (
        f"{ranks:,} ranks for {workload.experts:,} experts: the other ranks hold copies of the "
        "busiest experts, and an expert's copies take its tokens in turn",
    )


def _copies(loads: Ints, ranks: int) -> Ints:
    """As in DeepSeek's EPLB: each spare rank copies the expert with the most tokens a copy."""
    tokens, copies = loads.tolist(), [1] * len(loads)
    busiest = sorted((-float(load), expert) for expert, load in enumerate(tokens))
    for _ in range(ranks - len(loads)):
        expert = busiest[0][1]
        copies[expert] += 1
        heapq.heapreplace(busiest, (-tokens[expert] / copies[expert], expert))
    return np.array(copies)
