"""Cuts a schedule's writes to what one frame can carry, and finds which wait for which."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from bierlab.arrays import Flags, changes, distinct, expand
from bierlab.collectives.schedule import Ints, Schedule
from bierlab.wire.bier import DEFAULT_BSL
from bierlab.wire.frames import CHUNK_BYTES
from bierlab.wire.idlist import MAX_IDS
from bierlab.wire.multiwrite import MAX_TARGETS

_ADDRESS_BITS = 40
_WAITERS_AT_ONCE = 1 << 18


class Landings(NamedTuple):
    """Where the writes put their bytes: at each receiver or, for a pull, at the sender."""

    write: Ints
    rank: Ints
    address: Ints
    row: Ints
    """That receiver's row, or a pull's first."""


def shares_address(schedule: Schedule) -> Flags:
    """Whether all of each write's receivers use one address."""
    differs = changes(schedule.address) & ~changes(schedule.write)
    return np.asarray(np.bincount(schedule.write[differs], minlength=len(schedule)) == 0)


def frame_starts(schedule: Schedule) -> Flags:
    """Whether each receiver row begins a new frame. Receivers must be in rising order.

    A write goes as a bitstring for each SI, or as lists of ids if that takes fewer frames.
    """
    write, as_bits, as_list = schedule.write, bitstring_starts(schedule), list_starts(schedule)
    listed = (np.bincount(write, as_list) < np.bincount(write, as_bits)) & ~schedule.pull
    return np.where(listed[write], as_list, as_bits)


def bitstring_starts(schedule: Schedule) -> Flags:
    """`frame_starts` with bitstrings alone. A frame has room for only so many addresses."""
    new_set = changes(schedule.write) | changes(schedule.receiver // DEFAULT_BSL)
    full = _places(new_set) % MAX_TARGETS == 0
    return np.asarray(new_set | full & ~shares_address(schedule)[schedule.write])


def list_starts(schedule: Schedule) -> Flags:
    """`frame_starts` with lists of ids alone."""
    return np.asarray(_places(changes(schedule.write)) % MAX_IDS == 0)


def chunks(schedule: Schedule) -> tuple[Schedule, Ints, Ints]:
    """Writes of one payload each; the write that each came from; its place in that write."""
    origin, place = expand(-(-schedule.length // CHUNK_BYTES))
    cut, offset = schedule.take(origin), place * CHUNK_BYTES
    cut = replace(
        cut,
        source=cut.source + offset,
        length=np.minimum(cut.length - offset, CHUNK_BYTES),
        address=cut.address + offset[cut.write],
    )
    return cut, origin, place


def landings(schedule: Schedule) -> Landings:
    if not schedule.pull.any():
        rows = np.arange(len(schedule.write))
        return Landings(schedule.write, schedule.receiver, schedule.address, rows)
    pushed, (pulls,) = ~schedule.pull[schedule.write], np.nonzero(schedule.pull)
    return Landings(
        np.concatenate([schedule.write[pushed], pulls]),
        np.concatenate([schedule.receiver[pushed], schedule.sender[pulls]]),
        np.concatenate([schedule.address[pushed], schedule.source[pulls]]),
        np.concatenate([np.flatnonzero(pushed), schedule.first_row[pulls]]),
    )


def dependencies(schedule: Schedule, landed: Landings) -> tuple[Ints, Ints]:
    """Pairs of a write and a landing of an earlier step that fills bytes that it needs."""
    later = np.flatnonzero(schedule.step > schedule.step.min())
    if not len(later):
        return later, later
    lands = landed.address + (landed.rank << _ADDRESS_BITS)
    order = np.argsort(lands)
    lands, longest = lands[order], schedule.length.max()
    pairs = []
    for some in np.split(later, range(_WAITERS_AT_ONCE, len(later), _WAITERS_AT_ONCE)):
        waiter, start, end = _needs(schedule, some)
        low = np.searchsorted(lands, start - longest, side="right")
        need, place = expand(np.searchsorted(lands, end) - low)
        place += low[need]
        waiter, landing = waiter[need], order[place]
        write = landed.write[landing]
        overlaps = lands[place] + schedule.length[write] > start[need]
        real = overlaps & (schedule.step[write] < schedule.step[waiter])
        pairs.append(distinct(waiter[real] * len(lands) + landing[real]))
    return np.divmod(np.concatenate(pairs), len(lands))


def _needs(schedule: Schedule, writes: Ints) -> tuple[Ints, Ints, Ints]:
    """Each range of bytes that one of `writes` needs: that write, the start and the end."""
    explicit = writes[schedule.after[writes] >= 0]
    waiter = np.concatenate([writes, explicit])
    start = np.concatenate([schedule.source[writes], schedule.after[explicit]])
    start += schedule.sender[waiter] << _ADDRESS_BITS
    return waiter, start, start + np.concatenate([schedule.length[writes], np.ones_like(explicit)])


def _places(starts: Flags) -> Ints:
    """How far each row lies from the latest start."""
    row = np.arange(len(starts))
    return row - np.maximum.accumulate(row * starts)
