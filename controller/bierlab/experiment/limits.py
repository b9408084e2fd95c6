"""Refuses, before anything starts, a run that is too large for packets."""

import os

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
    memory_bytes = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    if extent.max() > MAX_BUFFER_BYTES:
        cause = f"a buffer of {format_size(extent.max())}, over the limit of 4 GiB"
    elif deliveries > MAX_DELIVERIES:
        cause = f"{deliveries:,} frames, over the limit of {MAX_DELIVERIES:,}"
    elif _COPIES * extent.sum() > memory_bytes:
        cause = f"{format_size(_COPIES * extent.sum())} of memory, more than this machine has"
    else:
        return
    raise BadInput(f"{case.algo} would need {cause}; make it smaller, or use --backend model")
