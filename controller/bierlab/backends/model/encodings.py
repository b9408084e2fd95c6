"""What three ways of naming a packet's receivers cost, in headers and in switches' tables."""

import numpy as np

from bierlab.backends.model.batches import Batch, batches
from bierlab.backends.model.trees import Trees
from bierlab.collectives.arrays import Flags, changes, distinct_pairs
from bierlab.collectives.schedule import Ints, Schedule
from bierlab.control.ip import set_count
from bierlab.transport import chunking
from bierlab.wire.bier import BIER, DEFAULT_BSL
from bierlab.wire.frames import HEADER_BYTES

_GROUP_HEADER_BYTES = HEADER_BYTES - len(BIER()) - DEFAULT_BSL // 8
"""With a group's address, a frame needs neither BIER nor MultiWrite's copy of the bitstring."""


def encodings(schedule: Schedule, trees: Trees) -> dict[str, dict[str, int]]:
    """For each encoding, the figures of the schedule's multicast writes, if it has any.

    `frames` and `header_bytes` leave the senders, `wire_bytes` cross the links of each write's
    first tree, and `switch_entries` are in the fullest switch.
    """
    chosen = (np.diff(schedule.first_row) > 1) & ~schedule.pull
    if not chosen.any():
        return {}
    writes = schedule if chosen.all() else schedule.take(np.flatnonzero(chosen))
    totals = sum(_costs(batch, trees) for batch in batches(writes))
    bifts = set_count(trees.topology) * trees.routes.variants
    entries = {"bitstring": bifts, "id list": bifts, "per group": _group_entries(writes, trees)}
    return {
        name: dict(zip(("frames", "header_bytes", "wire_bytes"), costs, strict=True))
        | {"switch_entries": entries[name]}
        for name, costs in zip(entries, np.asarray(totals).tolist(), strict=True)
    }


def _costs(batch: Batch, trees: Trees) -> Ints:
    writes = batch.writes
    return np.array(
        [
            _cost(batch, trees, chunking.bitstring_starts(writes), HEADER_BYTES),
            _cost(batch, trees, chunking.list_starts(writes), HEADER_BYTES),
            _cost(batch, trees, changes(writes.write), _GROUP_HEADER_BYTES),
        ]
    )


def _cost(batch: Batch, trees: Trees, starts: Flags, header_bytes: int) -> list[int]:
    streams = batch.sent(starts, header_bytes)
    headers = streams.frames @ (header_bytes + streams.shed_bytes)
    wire_bytes = sum(each.wire_bytes.sum() for each in trees.outward(streams.on_one_tree()))
    return [int(streams.frames.sum()), int(headers), int(wire_bytes)]


def _group_entries(writes: Schedule, trees: Trees) -> int:
    """A group has one shared tree, and an entry in each switch on it."""
    topology = trees.topology
    index = {switch.name: i for i, switch in enumerate(topology.switches)}
    tail = np.array([index.get(arc.src.node, len(index)) for arc in topology.arcs])
    entries = np.zeros(len(index) + 1, np.int64)
    for batch in batches(writes.take(_founders(writes, len(topology.hosts)))):
        streams = batch.sent(changes(batch.writes.write))
        crossings = trees.outward(streams.on_one_tree())
        group, arc, _ = map(np.concatenate, zip(*crossings, strict=True))
        np.add.at(entries, distinct_pairs(group, tail[arc])[1], 1)
    return int(entries[:-1].max())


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
