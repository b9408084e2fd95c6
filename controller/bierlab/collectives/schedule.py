"""A schedule: every write of a collective, in columns, so that millions of them stay cheap.

Each rank has one flat buffer. A write takes `length` bytes at `source` in its sender's buffer
to each of its receivers' addresses. Its bytes leave as soon as every write of an earlier step
to those same bytes has arrived, so steps pipeline by themselves.

A column that holds one value throughout may be a read-only view of that value.
"""

import hashlib
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from bierlab.arrays import Flags, Floats, changes, expand
from bierlab.arrays import Ints as Ints

NOBODY = -1
"""Pads a row of receivers."""
_STEPS = 1 << 16
"""As many as a frame can name."""


@dataclass(frozen=True)
class Schedule:
    # One row for each write:
    step: Ints
    stage: Ints
    """Writes of one stage share the links at the same time. Pacing plans stage by stage."""
    sender: Ints
    source: Ints
    length: Ints
    add: Flags
    """Whether receivers add the payload to what they hold."""
    pull: Flags
    """Whether it runs backwards: the receivers' bytes are added, on the way, to the sender's."""
    after: Ints
    """An address of the sender's that earlier steps must fill first, or -1."""
    start_s: Floats
    """The earliest time of a flow, or -1. Flows take fair shares of their links, stages aside."""
    # One row for each receiver of each write, ordered by write:
    write: Ints
    receiver: Ints
    address: Ints

    def __len__(self) -> int:
        return len(self.step)

    @cached_property
    def first_row(self) -> Ints:
        """Where each write's receivers begin, and where the last one's end."""
        return np.cumsum(np.bincount(self.write + 1, minlength=len(self) + 1))

    @property
    def has_flows(self) -> bool:
        return bool(self.start_s.max(initial=-1) >= 0)

    def check(self, ranks: int) -> None:
        """Raises ValueError for a schedule that names what does not exist, or cannot be sent."""
        named = np.concatenate([self.sender, self.receiver])
        if not len(self) or named.min() < 0 or named.max() >= ranks:
            raise ValueError(f"a schedule needs writes, and only among ranks 0 to {ranks - 1}")
        if min(self.source.min(), self.address.min(), self.step.min()) < 0:
            raise ValueError("a schedule has no negative address or step")
        if self.step.max() >= _STEPS:
            raise ValueError(f"a schedule has up to {_STEPS:,} steps")
        pairs = np.sort(
            (self.write * ranks + self.receiver)[self.receiver != self.sender[self.write]]
        )
        if len(twice := pairs[~changes(pairs)] % ranks):
            raise ValueError(f"a write names rank {twice[0]} twice; make it two writes")

    def extent(self, ranks: int) -> Ints:
        """How many bytes of each rank's buffer the schedule touches."""
        extent = np.zeros(ranks, np.int64)
        np.maximum.at(extent, self.sender, self.source + self.length)
        np.maximum.at(extent, self.receiver, self.address + self.length[self.write])
        return extent

    def digest(self) -> bytes:
        """Schedules with one digest are equal."""
        digest = hashlib.sha256()
        for field in fields(self):
            column = getattr(self, field.name)
            held = np.ascontiguousarray(column if column.strides[0] else column[:1])
            digest.update(f"{len(column)} {len(held)} {held.dtype}".encode())
            digest.update(held.data)
        return digest.digest()

    def pipelined(self) -> "Schedule":
        """The same writes, for an algorithm whose steps all run at once."""
        return replace(self, stage=np.broadcast_to(np.int64(0), len(self)))

    def shifted(self, address: int = 0, step: int = 0) -> "Schedule":
        """The same writes, further up in memory or later."""
        return replace(
            self,
            step=self.step + step,
            stage=self.stage + step,
            source=self.source + address,
            after=np.where(self.after < 0, -1, self.after + address),
            address=self.address + address,
        )

    def regrouped(self, origin: Ints, target: Ints | slice, write: Ints) -> "Schedule":
        """Writes that copy rows `origin`; receiver row `target[i]` goes to new write `write[i]`."""
        per_write = {name: getattr(self, name)[origin] for name in _WRITE_COLUMNS}
        return Schedule(
            **per_write, write=write, receiver=self.receiver[target], address=self.address[target]
        )

    def take(self, rows: Ints) -> "Schedule":
        """The writes at `rows`, in that order. A row may be taken more than once."""
        first = self.first_row[rows]
        write, place = expand(self.first_row[rows + 1] - first)
        return self.regrouped(rows, first[write] + place, write)


_WRITE_COLUMNS = [
    f.name for f in fields(Schedule) if f.name not in ("write", "receiver", "address")
]


def multicast(
    *,
    sender: ArrayLike,
    source: ArrayLike,
    length: ArrayLike,
    receivers: ArrayLike,
    addresses: ArrayLike,
    step: ArrayLike = 0,
    add: ArrayLike = False,
    after: ArrayLike = -1,
    start_s: ArrayLike = -1.0,
) -> Schedule:
    """Writes to several ranks each. Arguments broadcast as NumPy's do.

    `receivers` and `addresses` have one more axis than the rest, padded with NOBODY. A write with
    no bytes or no receiver is left out.
    """
    to, at = np.broadcast_arrays(receivers, addresses)
    *columns, _ = np.broadcast_arrays(step, sender, source, length, after, add, start_s, to[..., 0])
    shape = (*columns[0].shape, to.shape[-1])
    to, at = (np.broadcast_to(rows, shape).reshape(-1, shape[-1]) for rows in (to, at))
    real = (to != NOBODY) & (columns[3].reshape(-1, 1) > 0)
    fan_out = real.sum(axis=1)
    kept = fan_out.reshape(shape[:-1]) > 0
    steps, senders, sources, lengths, afters = (_kept(c, kept, np.int64) for c in columns[:5])
    return Schedule(
        step=steps,
        stage=steps,
        sender=senders,
        source=sources,
        length=lengths,
        add=_kept(columns[5], kept, bool),
        pull=np.zeros(len(steps), bool),
        after=afters,
        start_s=_kept(columns[6], kept, np.float64),
        write=np.repeat(np.arange(len(steps)), fan_out[fan_out > 0]),
        receiver=to[real].astype(np.int64, copy=False),
        address=at[real].astype(np.int64, copy=False),
    )


def _kept(column: NDArray[Any], kept: Flags, dtype: type) -> NDArray[Any]:
    if column.size and not any(column.strides):
        return np.broadcast_to(column.flat[:1].astype(dtype), int(np.count_nonzero(kept)))
    return column[kept].astype(dtype, copy=False)


def unicast(
    *,
    sender: ArrayLike,
    source: ArrayLike,
    length: ArrayLike,
    receiver: ArrayLike,
    address: ArrayLike,
    step: ArrayLike = 0,
    add: ArrayLike = False,
    start_s: ArrayLike = -1.0,
) -> Schedule:
    """Writes to one rank each. Arguments broadcast as NumPy's do. A write to oneself is a copy."""
    return multicast(
        sender=sender,
        source=source,
        length=length,
        receivers=np.asarray(receiver)[..., None],
        addresses=np.asarray(address)[..., None],
        step=step,
        add=add,
        start_s=start_s,
    )


def reduction(
    *,
    owner: ArrayLike,
    address: ArrayLike,
    length: ArrayLike,
    contributors: ArrayLike,
    sources: ArrayLike,
    step: ArrayLike = 0,
) -> Schedule:
    """Add the bytes of several other ranks to the owner's, in the switches: a multicast reversed.

    The contributors' bytes must be ready before any frame is sent.
    """
    writes = multicast(
        sender=owner,
        source=address,
        length=length,
        receivers=contributors,
        addresses=sources,
        step=step,
        add=True,
    )
    return replace(writes, pull=writes.add)


def together(*parts: Schedule) -> Schedule:
    """One schedule with the writes of all `parts`."""
    starts = np.cumsum([0, *map(len, parts[:-1])])
    moved = [replace(p, write=p.write + start) for p, start in zip(parts, starts, strict=True)]
    return Schedule(
        **{f.name: _joined([getattr(p, f.name) for p in moved]) for f in fields(Schedule)}
    )


def _joined(columns: list[NDArray[Any]]) -> NDArray[Any]:
    filled = [column for column in columns if len(column)]
    if filled and all(not c.strides[0] and c[0] == filled[0][0] for c in filled):
        return np.broadcast_to(filled[0][0], sum(map(len, filled)))
    return filled[0] if len(filled) == 1 else np.concatenate(columns)
