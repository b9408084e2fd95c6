"""From a timetable to each rank's part."""

from collections import defaultdict
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from bierlab.arrays import Floats, Ints, largest
from bierlab.collectives.schedule import Schedule
from bierlab.routing.routing import Routing
from bierlab.slots import PLAIN, Slots
from bierlab.transport import chunking
from bierlab.transport.feedback import can_merge, feedback_sub_domain
from bierlab.transport.part import Chunk, Part, Paths, Unlocks
from bierlab.transport.timetable import FRAME_BYTES, Timetable
from bierlab.wire.frames import Origin
from bierlab.wire.multiwrite import Kind

_HOST_DELAY_S = 3e-3
"""How late a host that batches its work may answer."""
_LONGEST_PAUSE = 4
"""Times a sender's mean. A longer one is idle time, and says nothing of the links' pace."""


class Plan(NamedTuple):
    parts: list[Part]
    timetable: Timetable
    arrivals: int
    """How many chunks all hosts will receive."""


def plan(
    schedule: Schedule, routing: Routing, queue_bytes: int, lane: str, slots: Slots = PLAIN
) -> Plan:
    """Raises BadInput if a write has no path."""
    timetable, ranks = Timetable(schedule, routing, slots, queue_bytes), routing.arcs.hosts
    chunks, landed, (waiter, landing) = timetable.chunks, timetable.landed, timetable.needs
    own, index = _by_sender(timetable)
    awaited = landed.write[landing], landed.address[landing]
    unlocks = _unlocks(chunks, waiter, index[waiter], *awaited, ranks)
    due, writable = _due(chunks, landed, ranks), _writable(chunks, landed, ranks)
    paths = _paths(timetable)
    in_flight = _in_flight(timetable, paths).tolist()
    parts = [
        Part(
            origin=Origin(host.bfr_id, host.mac, host.ip),
            paths=paths,
            chunks=own[rank],
            unlocks=unlocks[rank],
            due=due[rank],
            writable=writable[rank],
            lane=lane,
            in_flight=in_flight[rank],
        )
        for rank, host in enumerate(routing.topology.hosts)
    ]
    return Plan(parts, timetable, sum(sum(of.values()) for of in due) + int(chunks.pull.sum()))


def _paths(timetable: Timetable) -> Paths:
    routing, used = timetable.routing, timetable.loads.wire_bytes.any(axis=0)
    byte_s = float(routing.arcs.byte_s[used].max(initial=routing.arcs.byte_s.min()))
    trips = 1 if timetable.chunks.pull.all() else 2
    round_trip_s = trips * timetable.latency_s or FRAME_BYTES * byte_s
    starts_s = timetable.booked.start_s
    sent = np.bincount(timetable.chunks.sender).max() / max(starts_s.max(), round_trip_s)
    return Paths(
        names=tuple(host.name for host in routing.topology.hosts),
        sub_domain=routing.sub_domain,
        feedback_sub_domain=feedback_sub_domain(routing.topology, routing.sub_domain),
        merging=can_merge(routing),
        variants=routing.tables.variants,
        retraced=routing.tables.retraced.tobytes(),
        overtaking=4 * (len(routing.tables.retraced) > 1)
        + int(routing.chooses * sent * round_trip_s / 2),
        slots=timetable.slots.sums,
        frame_s=FRAME_BYTES * byte_s,
        round_trip_s=round_trip_s,
        queueing_s=timetable.queue_bytes * byte_s,
    )


def _in_flight(timetable: Timetable, paths: Paths) -> Ints:
    answer_s = paths.round_trip_s + min(paths.queueing_s / 2, _HOST_DELAY_S)
    sender, start_s = timetable.chunks.sender, timetable.booked.start_s
    order = np.lexsort((start_s, sender))
    apart_s = (start_s + sender * (start_s.max() + 2 * answer_s))[order]
    leaving = np.searchsorted(apart_s, apart_s + answer_s) - np.arange(len(order))
    return largest(leaving * 1.0, sender[order], len(paths.names)).astype(np.int64)


def _by_sender(timetable: Timetable) -> tuple[list[list[Chunk]], Ints]:
    """Each rank's chunks in the order of their times, and each chunk's place among them.

    The contributors to a sum that is not asked for have a chunk for it too.
    """
    chunks, booked = timetable.chunks, timetable.booked
    (rows,) = np.nonzero(booked.unasked[chunks.write])
    chunk = np.concatenate([np.arange(len(chunks)), chunks.write[rows]])
    sender = np.concatenate([chunks.sender, chunks.receiver[rows]])
    order = np.lexsort((booked.start_s[chunk], sender))
    index = np.empty_like(order)
    index[order] = np.arange(len(order)) - np.searchsorted(sender[order], sender[order])
    cost_s = np.empty(len(order))
    relayed = booked.on_arrival & (booked.start_s > 0)  # What it passes on sets its pace.
    sent = ((np.diff(timetable.first_frame) > 0) & ~relayed)[chunk]
    cost_s[order] = _pauses_s(sender[order], booked.start_s[chunk][order], sent[order])

    made = _chunks(timetable, cost_s[: len(chunks)])
    for row, pause_s in zip(rows.tolist(), cost_s[len(chunks) :].tolist(), strict=True):
        number = int(chunks.write[row])
        pull, owner = made[number], int(chunks.sender[number]) + 1
        made.append(
            pull._replace(
                kind=Kind.SUM,
                source=int(chunks.address[row]),
                audience=((owner,),),
                address=int(index[number]),
                cost_s=pause_s,
                contributors=pull.audience[0],
            )
        )
    own: list[list[Chunk]] = [[] for _ in range(timetable.routing.arcs.hosts)]
    for rank, number in zip(sender[order].tolist(), order.tolist(), strict=True):
        own[rank].append(made[number])
    return own, index


def _pauses_s(sender: Ints, start_s: Floats, sent: Ints) -> Floats:
    """The time from each chunk that is sent to its sender's next."""
    pause_s, sender = np.zeros(len(sender)), sender[sent]
    last = np.diff(sender, append=-1) != 0
    gap_s = np.diff(start_s[sent], append=0) * ~last
    mean_s = (np.bincount(sender, gap_s) / (np.bincount(sender) - 1).clip(1))[sender]
    pause_s[sent] = np.where(last, mean_s, np.minimum(gap_s, _LONGEST_PAUSE * mean_s))
    return pause_s


def _chunks(timetable: Timetable, cost_s: Floats) -> list[Chunk]:
    chunks, booked = timetable.chunks, timetable.booked
    bfr_ids, addresses = (chunks.receiver + 1).tolist(), chunks.address.tolist()
    starts = np.flatnonzero(chunking.frame_starts(chunks))
    frames = [tuple(bfr_ids[a:b]) for a, b in pairwise([*starts.tolist(), len(bfr_ids)])]
    rows = pairwise(chunks.first_row.tolist())
    framed = pairwise(np.searchsorted(starts, chunks.first_row).tolist())
    kind = np.select([chunks.pull, chunks.add], [Kind.PULL, Kind.ADD], Kind.WRITE)
    waits = np.bincount(timetable.needs[0], minlength=len(chunks))
    earliest_s = booked.start_s * ~booked.on_arrival
    heads = kind, chunks.step, chunks.source, chunks.length
    tails = timetable.route, cost_s, waits, earliest_s, booked.slot, booked.unasked
    before, after = (zip(*(c.tolist() for c in each), strict=True) for each in (heads, tails))
    senders, shared = chunks.sender.tolist(), chunking.shares_address(chunks).tolist()
    made = []
    for sender, one_address, (start, end), (first, last), head, tail in zip(
        senders, shared, rows, framed, before, after, strict=True
    ):
        audience = () if bfr_ids[start] == sender + 1 else tuple(frames[first:last])
        each = (
            None
            if one_address
            else dict(zip(bfr_ids[start:end], addresses[start:end], strict=True))
        )
        made.append(Chunk._make((*head, audience, addresses[start], each, *tail, ())))
    return made


def _unlocks(
    chunks: Schedule, waiter: Ints, index: Ints, write: Ints, address: Ints, ranks: int
) -> list[Unlocks]:
    """Arrivals that share a step and a place are one key, and each counts for its waiters."""
    columns = chunks.sender[waiter], chunks.step[write], address, chunks.length[write], index
    unlocks: list[Unlocks] = [defaultdict(list) for _ in range(ranks)]
    for owner, step, at, length, chunk in dict.fromkeys(
        zip(*(c.tolist() for c in columns), strict=True)
    ):
        unlocks[owner][step, at, length].append(chunk)
    return [dict(by_arrival) for by_arrival in unlocks]


def _due(chunks: Schedule, landed: chunking.Landings, ranks: int) -> list[dict[int, int]]:
    pairs, counts = np.unique(landed.rank * ranks + chunks.sender[landed.write], return_counts=True)
    due: list[dict[int, int]] = [{} for _ in range(ranks)]
    for pair, count in zip(pairs.tolist(), counts.tolist(), strict=True):
        receiver, sender = divmod(pair, ranks)
        if receiver != sender:
            due[receiver][sender + 1] = count
    return due


def _writable(chunks: Schedule, landed: chunking.Landings, ranks: int) -> list[range]:
    low, high = np.full(ranks, landed.address.max()), np.zeros(ranks, np.int64)
    np.minimum.at(low, landed.rank, landed.address)
    np.maximum.at(high, landed.rank, landed.address + chunks.length[landed.write])
    return list(map(range, low.tolist(), high.tolist()))
