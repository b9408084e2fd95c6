"""What carrying a plan out adds to its planned time: headers, host links and barriers."""

import struct
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from bierlab.optical.problem import Problem, Shares
from bierlab.optical.replay import replay
from bierlab.routing.domains import MANAGEMENT, sub_domains
from bierlab.routing.routes import Routes
from bierlab.topology.graph import Link, Topology
from bierlab.transport.stepped.signals import CONDUCTOR, STATUS
from bierlab.wire.frames import CHUNK_BYTES, HEADER_BYTES


def has_barrier(topology: Topology) -> bool:
    """Whether management links join every host to the first, where the conductor is."""
    return MANAGEMENT in sub_domains(topology) and bool(
        (_to_conductor(topology)[:, :1] >= 0).any(axis=1).all()
    )


def round_trip_s(topology: Topology) -> float:
    """From a host to the conductor and back, when all hosts speak at once."""
    status_bytes = HEADER_BYTES + struct.calcsize(STATUS) * len(topology.optical)
    hops_s = _hops_s(topology, status_bytes)[_to_conductor(topology)]
    queued_s = (len(topology.hosts) - 1) * _hops_s(topology, status_bytes, delay=False).max()
    return float(2 * hops_s.sum(axis=1).max() + queued_s)


def with_overheads(ideal: Problem, topology: Topology) -> Problem:
    """The nearest problem that the planner can take: every frame full, every slot alike."""
    frame_bytes = HEADER_BYTES + min(CHUNK_BYTES, max(step.size_bytes for step in ideal.steps))
    host_links_s = 2 * frame_bytes * 8 / _host_rate_bps(topology)
    return replace(
        ideal,
        plane_rate_bps=ideal.plane_rate_bps * CHUNK_BYTES / (CHUNK_BYTES + HEADER_BYTES),
        latency_s=host_links_s + _flight_s(topology) + round_trip_s(topology),
    )


def expected_s(ideal: Problem, shares: Shares, topology: Topology) -> float:
    """When the last byte arrives. The barrier after it is no part of a run's time."""
    slowdown = ideal.plane_rate_bps / _host_rate_bps(topology)
    loads = tuple(_as_carried(row, slowdown) for row in shares)
    steps = tuple(
        step._replace(size_bytes=sum(row)) for step, row in zip(ideal.steps, loads, strict=True)
    )
    barrier_s = round_trip_s(topology)
    carried = replace(ideal, steps=steps, latency_s=_flight_s(topology) + barrier_s)
    return replay(carried, loads).completion_s - barrier_s


def _as_carried(row: Sequence[float], slowdown: float) -> tuple[float, ...]:
    """One step's shares, each as the bytes that would take its plane as long as it really takes.

    A share's first frame leaves the host behind those of the planes before it, and its last frame
    has the receiver's link still to cross.
    """
    payloads = np.array(row)
    wire = payloads + np.ceil(payloads / CHUNK_BYTES) * HEADER_BYTES
    frame = np.minimum(wire, CHUNK_BYTES + HEADER_BYTES)
    return tuple(np.where(payloads > 0, wire + (frame.cumsum() + frame) * slowdown, 0).tolist())


def _host_links(topology: Topology) -> list[Link]:
    return [arc.link for arc in topology.arcs if arc.src.node in topology.attachment]


def _host_rate_bps(topology: Topology) -> float:
    return min(link.rate_bps or np.inf for link in _host_links(topology))


def _flight_s(topology: Topology) -> float:
    """The delay from host to host over one circuit."""
    host_link_s = max(link.delay_s or 0 for link in _host_links(topology))
    return 2 * host_link_s + (topology.optical[0].delay_s or 0)


def _to_conductor(topology: Topology) -> NDArray[np.int32]:
    return Routes(topology, MANAGEMENT).paths(np.arange(len(topology.hosts)), CONDUCTOR - 1, 0)


def _hops_s(topology: Topology, frame_bytes: int, delay: bool = True) -> NDArray[np.float64]:
    """By arc, with a last 0 for the padding of paths."""
    links = [arc.link for arc in topology.arcs]
    rates_bps = np.array([link.rate_bps for link in links], float)
    delays_s = np.array([link.delay_s for link in links], float)
    return np.append(frame_bytes * 8 / rates_bps + delay * delays_s, 0)
