"""Refuses, before anything starts, a run that is too large for its back end."""

import os

from bierlab.collectives.operations.copying import AllGather, Broadcast
from bierlab.collectives.operations.dispatch import Dispatch
from bierlab.collectives.operations.moe import Moe
from bierlab.collectives.operations.reducing import AllReduce, Fsdp
from bierlab.collectives.registry import algorithms
from bierlab.errors import BadInput
from bierlab.experiment.cases import Case
from bierlab.units import format_size
from bierlab.wire.frames import CHUNK_BYTES

MAX_RANKS = {"bmv2": 256, "builtin": 256, "sim": 1024}
MAX_DELIVERIES = 5_000_000
"""Frames that all hosts together receive in one iteration."""
MAX_BUFFER_BYTES = 1 << 32
"""Addresses have 32 bits."""
_COPIES = 3
"""Of each buffer: the input, the driver's and the host's."""
MAX_MODEL_SIZE_BYTES = 1 << 38
"""So that addresses fit the 40 bits by which dependencies are found, and sums fit 64."""
_MODEL_ROW_BYTES, _MODEL_DISPATCH_ROW_BYTES = 400, 200
"""The model's peak memory for each receiver of each write. Few of dispatch's wait for another."""


def check_ranks(ranks: int, backend: str) -> None:
    if ranks > MAX_RANKS[backend]:
        fits = next((name for name, most in MAX_RANKS.items() if ranks <= most), "model")
        raise BadInput(
            f"{backend} runs up to {MAX_RANKS[backend]} ranks, not {ranks}; use --backend {fits}"
        )


def check_size(case: Case) -> None:
    schedule = case.schedule
    extent = schedule.extent(case.collective.ranks)
    deliveries = int((-(-schedule.length // CHUNK_BYTES))[schedule.write].sum())
    if extent.max() > MAX_BUFFER_BYTES:
        cause = f"a buffer of {format_size(extent.max())}, over the limit of 4 GiB"
    elif deliveries > MAX_DELIVERIES:
        cause = f"{deliveries:,} frames, over the limit of {MAX_DELIVERIES:,}"
    elif _COPIES * extent.sum() > _memory_bytes():
        cause = f"{format_size(_COPIES * extent.sum())} of memory, more than this machine has"
    else:
        return
    raise BadInput(f"{case.algo} would need {cause}; make it smaller, or use --backend model")


def check_rows(case: Case) -> None:
    """For `model`. The schedule is counted first, since building it could exhaust the memory."""
    if case.collective.size_bytes > MAX_MODEL_SIZE_BYTES:
        raise BadInput(f"the model takes sizes up to {format_size(MAX_MODEL_SIZE_BYTES)}")
    each = _MODEL_DISPATCH_ROW_BYTES if isinstance(case.collective, Dispatch) else _MODEL_ROW_BYTES
    if (needed := _rows(case) * each) > _memory_bytes():
        others = (case._replace(algo=algo) for algo in algorithms(case.collective.op))
        fit = [c.algo for c in others if 0 < _rows(c) * each <= _memory_bytes()]
        raise BadInput(
            f"{case.algo} on {case.collective.ranks:,} ranks would need about "
            f"{format_size(needed)} of memory, more than this machine has; make it smaller"
            + f", or use --algo {','.join(fit)}"
            * bool(fit)
        )
    _ = case.schedule


def _rows(case: Case) -> int:
    """About how many receivers all the writes of a schedule have."""
    op, ranks = case.collective, case.collective.ranks
    if isinstance(op, Dispatch | Moe):
        return op.workload.topk_ids.size if isinstance(op, Dispatch) else 2 * op.rows.size
    members = op.members if isinstance(op, AllGather) else ranks
    if case.algo.startswith("relay"):
        relays = ranks - members
        return 2 * ranks * members * (min(relays, 1) if case.algo == "relay-partner" else relays)
    if isinstance(op, Broadcast) or case.algo in ("doubling", "halving", "rabenseifner"):
        return 2 * ranks * ranks.bit_length()
    if case.algo == "bruck":
        return ranks * ranks * ranks.bit_length() // 2
    return ranks * members * (2 if isinstance(op, AllReduce | Fsdp) else 1)


def _memory_bytes() -> int:
    return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
