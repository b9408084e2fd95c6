"""From a circuit plan to its slots: one step's bytes on one plane, ready for the transport."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from bierlab.collectives.schedule import Ints, Schedule
from bierlab.optical.circuits import paired, with_circuits
from bierlab.optical.pairings import Stepped
from bierlab.optical.problem import Shares
from bierlab.routing.domains import FIRST_PLANE
from bierlab.routing.routing import Routing
from bierlab.topology.graph import Link, Port, Topology
from bierlab.transport.chunked import UTILISATION
from bierlab.transport.part import Part
from bierlab.transport.planning import plan


class Slot(NamedTuple):
    step: int
    plane: int
    circuits: list[Link]
    parts: list[Part]
    """By rank."""


def slots_by_plane(
    stepped: Stepped,
    shares: Shares,
    topology: Topology,
    ports: Sequence[Sequence[Port]],
    queue_bytes: int,
    lane: str,
) -> list[list[Slot]]:
    """Each plane's slots, in order."""
    planes: list[list[Slot]] = [[] for _ in ports]
    for step, (writes, row) in enumerate(zip(stepped.writes, shares, strict=True)):
        pairing = stepped.pairings[int(stepped.steps[step].pairing)]
        for plane, piece in enumerate(split(writes, row, np.dtype(lane).itemsize)):
            if len(piece):
                circuits = paired(topology.optical[plane], ports[plane], pairing)
                wired = with_circuits(topology, map(_filled, circuits))
                parts = plan(
                    piece, Routing(wired).within(FIRST_PLANE + plane), queue_bytes, lane
                ).parts
                planes[plane].append(Slot(step, plane, circuits, parts))
    return planes


def _filled(circuit: Link) -> Link:
    """Pacing keeps a share of each link for feedback, and none crosses a circuit."""
    assert circuit.rate_bps
    return replace(circuit, rate_bps=circuit.rate_bps / UTILISATION)


def split(writes: Schedule, shares: Sequence[float], lane_bytes: int) -> Iterator[Schedule]:
    """Unicast writes, cut between whole lanes so that each sender's bytes divide as `shares` do."""
    before, total = _places(writes)
    marks = np.cumsum([0, *shares])
    cuts = [
        np.minimum(
            np.ceil((mark * total - before) / lane_bytes).clip(0) * lane_bytes, writes.length
        )
        for mark in marks / marks[-1]
    ]
    for start, stop in pairwise(np.array(cuts, np.int64)):
        rows = np.flatnonzero(stop > start)
        piece, offset = writes.take(rows), start[rows]
        yield replace(
            piece,
            source=piece.source + offset,
            address=piece.address + offset,
            length=(stop - start)[rows],
        )


def _places(writes: Schedule) -> tuple[Ints, Ints]:
    """The bytes before each write, and in all, from its sender to its receiver."""
    flow = writes.sender * 2 + (writes.sender == writes.receiver)
    order = np.argsort(flow, kind="stable")
    totals = np.bincount(flow, writes.length).astype(np.int64)
    before = np.empty_like(writes.length)
    before[order] = np.cumsum(writes.length[order]) - writes.length[order]
    return before - (np.cumsum(totals) - totals)[flow], totals[flow]
