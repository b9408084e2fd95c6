"""From a schedule and the routes to each rank's part."""

from collections import defaultdict
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from bierlab.collectives.arrays import Flags, Floats, distinct
from bierlab.collectives.schedule import Ints, Schedule
from bierlab.routing.domains import DATA, MANAGEMENT, sub_domains
from bierlab.routing.routes import Routes
from bierlab.topology.graph import Topology
from bierlab.transport import chunking, pacing
from bierlab.transport.loads import chunk_loads
from bierlab.transport.part import Chunk, Part, Paths, Unlocks
from bierlab.wire.frames import CHUNK_BYTES, HEADER_BYTES, Origin
from bierlab.wire.multiwrite import Kind

_GOLDEN_RATIO = (5**0.5 - 1) / 2
_FRAME_BITS = (HEADER_BYTES + CHUNK_BYTES) * 8
_PATHS_TIMED = 1 << 16
"""Equal-cost paths may differ in delay, so each pair's are all timed, up to this many in all."""


class Plan(NamedTuple):
    parts: list[Part]
    links_s: float
    """About how long the links alone would take, with no loss and no CPU to wait for."""
    arrivals: int
    """How many chunks all hosts will receive."""


def feedback_sub_domain(topology: Topology) -> int:
    """The management links' sub-domain, if there are any."""
    return MANAGEMENT if MANAGEMENT in sub_domains(topology) else DATA


def can_merge(topology: Topology, sub_domain: int) -> bool:
    """Whether replies can retrace a packet's tree."""
    return feedback_sub_domain(topology) == sub_domain and topology.two_way


def plan(
    schedule: Schedule, topology: Topology, queue_bytes: int, lane: str, sub_domain: int = DATA
) -> Plan:
    """Raises BadInput if a write has no path."""
    routes, ranks = Routes(topology, sub_domain), len(topology.hosts)
    writes = chunking.apart(schedule)
    chunks, origin, place = chunking.chunks(writes)
    entropy = (place + chunking.first_entropy(writes)[origin]) % routes.variants
    one_way_s = _longest_path_s(writes, routes)
    rate_bps = np.array([arc.link.rate_bps for arc in topology.arcs], float)
    loads = chunk_loads(chunks, entropy, routes)
    landed = chunking.landings(chunks)
    waiter, landing = chunking.dependencies(chunks, landed)
    relayed = _relayed(chunks, waiter, landed.write[landing], loads)
    pace = pacing.pace(chunks, loads, rate_bps, place / np.bincount(origin)[origin], relayed)
    waits = np.bincount(waiter, minlength=len(chunks))
    sending = [column[pace.order] for column in (entropy, pace.cost_s, waits, pace.earliest_s)]
    chunks, moved = chunks.take(pace.order), np.argsort(pace.order)
    waiter, landed = moved[waiter], landed._replace(write=moved[landed.write])

    own = _by_sender(chunks, sending, ranks)
    unlocks = _unlocks(chunks, waiter, landed.write[landing], landed.address[landing], ranks)
    due, writable = _due(chunks, landed, ranks), _writable(chunks, landed, ranks)
    paths = _paths(routes, sub_domain, loads, rate_bps, queue_bytes, one_way_s)
    parts = [
        Part(
            origin=Origin(host.bfr_id, host.mac, host.ip),
            paths=paths,
            chunks=own[rank],
            unlocks=unlocks[rank],
            due=due[rank],
            writable=writable[rank],
            lane=lane,
            lead_s=_lead_s(own[rank], rank, paths.frame_s),
        )
        for rank, host in enumerate(topology.hosts)
    ]
    arrivals = sum(sum(of.values()) for of in due) + int(chunks.pull.sum())
    return Plan(parts, _links_s(chunks, pace.stages_s, one_way_s), arrivals)


def _links_s(chunks: Schedule, stages_s: float, one_way_s: float) -> float:
    """A stage waits for the last only where it is shorter than a path; steps within one do."""
    stages = len(np.unique(chunks.stage))
    latencies = len(np.unique(chunks.step)) - stages + 1 + bool(chunks.pull.any())
    return max(stages_s, stages * one_way_s) + latencies * one_way_s


def _relayed(chunks: Schedule, waiter: Ints, awaited: Ints, loads: csr_array) -> Flags:
    """Whether each chunk waits for one that crosses the network in the same stage."""
    crosses = np.diff(loads.indptr)[awaited] > 0
    same_stage = chunks.stage[waiter] == chunks.stage[awaited]
    return np.bincount(waiter[crosses & same_stage], minlength=len(chunks)) > 0


def _paths(
    routes: Routes,
    sub_domain: int,
    loads: csr_array,
    rate_bps: Floats,
    queue_bytes: int,
    one_way_s: float,
) -> Paths:
    topology = routes.topology
    slowest_bps = float(rate_bps[np.unique(loads.indices)].min(initial=rate_bps.max()))
    feedback = feedback_sub_domain(topology)
    return Paths(
        names=tuple(host.name for host in topology.hosts),
        sub_domain=sub_domain,
        feedback_sub_domain=feedback,
        merging=can_merge(topology, sub_domain),
        variants=routes.variants,
        frame_s=_FRAME_BITS / slowest_bps,
        round_trip_s=2 * one_way_s or _FRAME_BITS / slowest_bps,
        queueing_s=queue_bytes * 8 / slowest_bps,
    )


def _by_sender(chunks: Schedule, sending: list[NDArray[Any]], ranks: int) -> list[list[Chunk]]:
    """`sending` has a column for each field of Chunk from `entropy` on."""
    bfr_ids, addresses = (chunks.receiver + 1).tolist(), chunks.address.tolist()
    starts = np.flatnonzero(chunking.frame_starts(chunks))
    frames = [tuple(bfr_ids[a:b]) for a, b in pairwise([*starts.tolist(), len(bfr_ids)])]
    first_row = np.searchsorted(chunks.write, np.arange(len(chunks) + 1))
    rows, framed = (
        pairwise(first_row.tolist()),
        pairwise(np.searchsorted(starts, first_row).tolist()),
    )
    kind = np.select([chunks.pull, chunks.add], [Kind.PULL, Kind.ADD], Kind.WRITE)
    before = zip(
        *(c.tolist() for c in (kind, chunks.step, chunks.source, chunks.length)), strict=True
    )
    after = zip(*(column.tolist() for column in sending), strict=True)
    senders, shared = chunks.sender.tolist(), chunking.shares_address(chunks).tolist()
    own: list[list[Chunk]] = [[] for _ in range(ranks)]
    for sender, one_address, (start, end), (first, last), head, tail in zip(
        senders, shared, rows, framed, before, after, strict=True
    ):
        audience = () if bfr_ids[start] == sender + 1 else tuple(frames[first:last])
        each = (
            None
            if one_address
            else dict(zip(bfr_ids[start:end], addresses[start:end], strict=True))
        )
        own[sender].append(Chunk._make((*head, audience, addresses[start], each, *tail)))
    return own


def _unlocks(
    chunks: Schedule, waiter: Ints, write: Ints, address: Ints, ranks: int
) -> list[Unlocks]:
    """Arrivals that share a step and a place are one key, and each counts for its waiters."""
    rank = chunks.sender[waiter]
    index = waiter - np.searchsorted(chunks.sender, rank)
    columns = rank, chunks.step[write], address, chunks.length[write], index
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


def _longest_path_s(writes: Schedule, routes: Routes) -> float:
    """How long the largest frame takes over the longest path in use."""
    hosts, arcs = routes.topology.hosts, routes.topology.arcs
    pairs = distinct(writes.sender[writes.write] * len(hosts) + writes.receiver)
    sender, receiver = np.divmod(pairs[pairs % (len(hosts) + 1) != 0], len(hosts))
    variants = np.clip(_PATHS_TIMED // max(len(sender), 1), 1, routes.variants)
    paths = routes.paths(sender, receiver, np.arange(variants)[:, None])
    for pair in np.flatnonzero((paths < 0).all(axis=1))[:1]:
        raise routes.no_path(sender[pair], receiver[pair])
    frame_bits = (HEADER_BYTES + min(int(writes.length.max()), CHUNK_BYTES)) * 8
    hop_s = [frame_bits / (arc.link.rate_bps or np.inf) + (arc.link.delay_s or 0) for arc in arcs]
    return float(np.array([*hop_s, 0])[paths].sum(axis=1).max(initial=0))


def _lead_s(own: list[Chunk], rank: int, frame_s: float) -> float:
    """A share of the pause that follows a chunk, different for each rank."""
    cost_s = next((chunk.cost_s for chunk in own if chunk.cost_s), 0.0)
    return max(0.0, cost_s - frame_s) * (rank * _GOLDEN_RATIO % 1)
