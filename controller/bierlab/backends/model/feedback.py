"""The polls and ACKs that transport/sender.py and receiver.py exchange when nothing is lost."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from bierlab.backends.model.batches import Batch
from bierlab.backends.model.trees import Crossings, Streams, Trees
from bierlab.collectives.arrays import Flags, Floats, changes, rising_order
from bierlab.collectives.schedule import Ints
from bierlab.transport.receiver import Inflow
from bierlab.transport.sender import ASK_EVERY
from bierlab.wire.bier import DEFAULT_BSL
from bierlab.wire.frames import HEADER_BYTES

_ACK_BYTES = HEADER_BYTES + len(Inflow(0).bitmap())
"""A host's own ACK. One that switches may merge has no bitmap."""


class _Pairs(NamedTuple):
    """Senders and their receivers, in rising order."""

    sender: Ints
    receiver: Ints
    entropy: Ints
    """Of the last chunk between them."""
    asks: Ints
    """How many of those chunks ask for an ACK."""
    polled: Flags
    """Whether chunks follow the last ask."""
    several: Flags
    """Whether the sender has other receivers."""
    alike: Flags
    """Whether those all get the same chunks."""

    def where(self, chosen: Flags) -> "_Pairs":
        return _Pairs._make(column[chosen] for column in self)


class Feedback:
    def __init__(self, data: Trees, replies: Trees, merging: bool) -> None:
        self._data, self._replies, self._merging = data, replies, merging
        self.frames = 0
        """How many ACKs have reached senders."""

    def crossings(self, batch: Batch) -> Iterator[Crossings]:
        if batch.writes.pull.all():
            return
        pairs = _pairs(batch, self._data.routes.variants)
        merged = pairs.several & self._merging
        merged_asks = merged & pairs.alike
        asks = _shared(pairs.where(merged_asks & (pairs.asks > 0)), polls=False)
        polls = _shared(pairs.where(pairs.polled & merged), polls=True)
        self.frames += int(asks.frames.sum() + polls.frames.sum())
        yield from map(self._data.inward, self._outward(asks))
        for crossings in self._outward(polls):
            yield from (crossings, self._data.inward(crossings))
        yield from self._outward(_shared(pairs.where(pairs.polled & ~merged), polls=True))
        acks = pairs.asks * ~merged_asks + (pairs.polled & ~merged)
        yield from self._single(pairs.where(acks > 0), acks[acks > 0])

    def _outward(self, streams: Streams) -> Iterable[Crossings]:
        return self._data.outward(streams) if len(streams.sender) else ()

    def _single(self, pairs: _Pairs, acks: Ints) -> Iterator[Crossings]:
        self.frames += int(acks.sum())
        size, each = np.full_like(acks, _ACK_BYTES), np.arange(len(acks))
        runs = pairs.receiver, pairs.entropy, acks, size, size, np.zeros_like(acks)
        return self._replies.outward(Streams(*runs, each, pairs.sender))


def _pairs(batch: Batch, variants: int) -> _Pairs:
    writes = batch.writes
    (pushed,) = np.nonzero(~writes.pull[writes.write])
    key = writes.sender[writes.write[pushed]] << 16 | writes.receiver[pushed]
    order = rising_order(key)
    row, (first,) = pushed[order], np.nonzero(changes(key[order]))
    write, last = writes.write[row], np.append(first[1:], len(row)) - 1
    sender, latest = writes.sender[write[last]], write[last]

    chunks = np.add.reduceat(batch.chunks[write], first)
    receivers = np.bincount(sender)[sender]
    fan_out = np.add.reduceat(np.diff(writes.first_row)[write], first) / (last - first + 1)
    alike = np.bincount(sender, fan_out < receivers)[sender] == 0
    prompted = np.where(alike, 1, _ask_rate(fan_out) * ASK_EVERY)
    # A sender's last chunk asks in place of a poll if it cannot overtake another.
    spared = alike & ((chunks == 1) | (variants == 1))
    return _Pairs(
        sender=sender,
        receiver=writes.receiver[row[last]],
        entropy=(batch.entropy[latest] + batch.chunks[latest] - 1) % variants,
        asks=_rounded((chunks + spared * (ASK_EVERY - 1)) // ASK_EVERY * prompted),
        polled=(chunks % ASK_EVERY > 0) & ~spared | ~alike & (fan_out > 1),
        several=receivers > 1,
        alike=alike,
    )


def _ask_rate(fan_out: Floats) -> Floats:
    """The share of chunks that ask, when each goes to so many unrelated receivers.

    A chunk asks when the count of any of its receivers is full, and clears all their counts.
    If others clear a count with chance q at each chunk, it fills itself with chance t, and that
    is consistent for the fan-out k at which 1 - q = (1 - t)^(k - 1).
    """
    kept = np.linspace(1, 0.5, 51)  # 1 - q
    fills = kept ** (ASK_EVERY - 1) / sum(kept**count for count in range(ASK_EVERY))
    return np.interp(fan_out, 1 + np.log(kept) / np.log(1 - fills), 1 - kept * (1 - fills))


def _rounded(counts: Floats) -> Ints:
    """Whole numbers with the same sum."""
    return np.diff(np.rint(np.cumsum(counts)), prepend=0).astype(np.int64)


def _shared(pairs: _Pairs, polls: bool) -> Streams:
    """Bare frames for each sender, SI and path: one poll, or one for each ask."""
    key = (pairs.sender << 16 | pairs.receiver // DEFAULT_BSL) << 16 | pairs.entropy
    order = rising_order(key)
    starts = changes(key[order])
    first = order[starts]
    frames = np.ones_like(first) if polls else pairs.asks[first]
    size = np.full_like(first, HEADER_BYTES)
    runs = pairs.sender[first], pairs.entropy[first], frames, size, size, np.zeros_like(first)
    return Streams(*runs, np.cumsum(starts) - 1, pairs.receiver[order])
