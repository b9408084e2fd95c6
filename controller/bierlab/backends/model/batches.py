"""A schedule in pieces that stay in the CPU's cache, and the frames of each piece."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from bierlab.backends.model.trees import Streams
from bierlab.collectives.arrays import Flags, rising_order
from bierlab.collectives.schedule import Ints, Schedule
from bierlab.transport import chunking
from bierlab.transport.loads import target_bytes
from bierlab.wire.frames import CHUNK_BYTES, HEADER_BYTES, padded

BATCH_ROWS = 1 << 16


@dataclass(frozen=True)
class Batch:
    """All the writes of some senders."""

    rows: Ints
    """Their places in the schedule, by sender."""
    writes: Schedule
    """What they send over links, with receivers in rising order."""
    origin: Ints
    """For each of `writes`, an index into `rows`."""
    entropy: Ints
    chunks: Ints

    def sent(self, starts: Flags, header_bytes: int = HEADER_BYTES) -> Streams:
        """What leaves the senders, with a frame for each chunk and each of `starts`."""
        write, targets = self.writes.write[starts], target_bytes(self.writes, starts)
        header, pushed = header_bytes + targets, ~self.writes.pull[write]
        full, last = (header + payload * pushed for payload in self._payloads(write))
        return self._streams(starts, full, last, targets)

    def summed(self, starts: Flags) -> Streams:
        """What comes back to the senders' pulls. Other writes get no frame."""
        write = self.writes.write[starts]
        pulled = self.writes.pull[write]
        full, last = ((HEADER_BYTES + padded(each)) * pulled for each in self._payloads(write))
        return self._streams(starts, full, last, np.zeros_like(write))

    def _payloads(self, write: Ints) -> tuple[Ints, Ints]:
        length = self.writes.length[write]
        return np.minimum(length, CHUNK_BYTES), length - (self.chunks[write] - 1) * CHUNK_BYTES

    def _streams(self, starts: Flags, full: Ints, last: Ints, shed: Ints) -> Streams:
        writes = self.writes
        write = writes.write[starts]
        runs = writes.sender[write], self.entropy[write], self.chunks[write]
        return Streams(*runs, full, last, shed, np.cumsum(starts) - 1, writes.receiver)


def batches(schedule: Schedule) -> Iterator[Batch]:
    order = rising_order(schedule.sender)
    ends = np.cumsum(np.bincount(schedule.sender))
    receivers = np.cumsum(np.bincount(schedule.sender, np.diff(schedule.first_row)))
    cuts = ends[:-1][np.diff(receivers // BATCH_ROWS) > 0]
    for start, end in pairwise(np.unique([0, *cuts, len(order)])):
        yield _batch(schedule, order[start:end])


def _batch(schedule: Schedule, rows: Ints) -> Batch:
    taken = schedule.take(rows)
    writes = chunking.apart(taken)
    first = writes.first_row[:-1]
    (remote,) = np.nonzero(writes.receiver[first] != writes.sender)
    origin, entropy = taken.write[first][remote], chunking.first_entropy(writes)[remote]
    if len(remote) < len(writes):
        writes = writes.take(remote)
    return Batch(rows, writes, origin, entropy, -(-writes.length // CHUNK_BYTES))
