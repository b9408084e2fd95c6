"""What three ways of naming a packet's receivers cost, in headers and in switches' tables."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from bierlab.arrays import Flags, changes
from bierlab.collectives.schedule import Ints, Schedule
from bierlab.collectives.traffic import apart
from bierlab.control.ip import set_count
from bierlab.routing.choosing import Choice
from bierlab.routing.loads import Loads, Streams
from bierlab.routing.routing import Routing
from bierlab.transport import chunking
from bierlab.transport.routed import Routed, in_batches
from bierlab.wire.bier import BIER, DEFAULT_BSL
from bierlab.wire.frames import HEADER_BYTES

_GROUP_HEADER_BYTES = HEADER_BYTES - len(BIER()) - DEFAULT_BSL // 8
"""With a group's address, a frame needs neither BIER nor MultiWrite's copy of the bitstring."""


class _Writes(NamedTuple):
    schedule: Schedule
    routes: Choice | None

    def take(self, rows: Ints) -> "_Writes":
        """`rows` rise. Fewer writes load the links otherwise, so they get routes of their own."""
        return self if len(rows) == len(self.schedule) else _Writes(self.schedule.take(rows), None)

    def batches(self, routing: Routing) -> Iterable[Routed]:
        if self.routes is None:
            return in_batches(self.schedule, routing)
        return [Routed(*apart(self.schedule), self.routes)]


def encodings(
    schedule: Schedule, routing: Routing, routes: Choice | None = None
) -> dict[str, dict[str, int]]:
    """For each encoding, the figures of the schedule's multicast writes, if it has any.

    `frames` and `header_bytes` leave the senders, `wire_bytes` cross the links of each write's
    first tree, and `switch_entries` are in the fullest switch. `routes` are the whole schedule's,
    if they are known.
    """
    (rows,) = np.nonzero((np.diff(schedule.first_row) > 1) & ~schedule.pull)
    if not len(rows):
        return {}
    writes = _Writes(schedule, routes).take(rows)
    totals = sum(_costs(batch, routing) for batch in writes.batches(routing))
    bifts = set_count(routing.topology) * len(routing.tables.retraced)
    entries = {"bitstring": bifts, "id list": bifts, "per group": _group_entries(writes, routing)}
    return {
        name: dict(zip(("frames", "header_bytes", "wire_bytes"), costs, strict=True))
        | {"switch_entries": entries[name]}
        for name, costs in zip(entries, np.asarray(totals).tolist(), strict=True)
    }


def _costs(batch: Routed, routing: Routing) -> Ints:
    writes = batch.writes
    return np.array(
        [
            _cost(batch, routing, chunking.bitstring_starts(writes), HEADER_BYTES),
            _cost(batch, routing, chunking.list_starts(writes), HEADER_BYTES),
            _cost(batch, routing, changes(writes.write), _GROUP_HEADER_BYTES),
        ]
    )


def _cost(batch: Routed, routing: Routing, starts: Flags, header_bytes: int) -> list[int]:
    streams, loads = batch.streams(starts, header_bytes), Loads(routing)
    loads.add(_on_one_tree(streams))
    headers = streams.frames @ (header_bytes + streams.shed_bytes)
    return [int(streams.frames.sum()), int(headers), int(loads.wire_bytes.sum())]


def _on_one_tree(streams: Streams) -> Streams:
    choice = streams.choice
    first = choice.start + choice.turn % choice.period
    once, zeros = np.ones_like(first), np.zeros_like(first)
    return streams._replace(
        choice=choice._replace(start=first, period=once, turn=zeros), stage=zeros
    )


def _group_entries(writes: _Writes, routing: Routing) -> int:
    """A group has one shared tree, and an entry in each switch that the tree enters."""
    loads, arcs = Loads(routing), routing.arcs
    for batch in writes.take(_founders(writes.schedule, arcs.hosts)).batches(routing):
        streams = _on_one_tree(batch.streams(changes(batch.writes.write)))
        one_byte = np.ones_like(streams.out_bytes)
        loads.add(
            streams._replace(
                frames=streams.frames.clip(max=1), out_bytes=one_byte, shed_bytes=streams.stage
            )
        )
    return int(np.bincount(arcs.head, loads.wire_bytes[0])[arcs.hosts :].max())


def _founders(writes: Schedule, ranks: int) -> Ints:
    """The first write to each group. Senders join their groups if that makes fewer of them."""
    tags = np.random.default_rng(0).bit_generator.random_raw(ranks)  # their sum names a set
    sender = writes.sender[writes.write]
    members = np.add.reduceat(
        tags[writes.receiver] * (writes.receiver != sender), writes.first_row[:-1]
    )
    receivers = np.add.reduceat(tags[writes.receiver], writes.first_row[:-1])
    choices = (
        np.unique(s, return_index=True)[1] for s in (receivers, members + tags[writes.sender])
    )
    return np.sort(min(choices, key=len))
