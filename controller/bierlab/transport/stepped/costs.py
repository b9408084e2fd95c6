"""How long the barrier takes on a topology's management links."""

import numpy as np
from numpy.typing import NDArray

from bierlab.routing.domains import MANAGEMENT, sub_domains
from bierlab.routing.routes import Routes
from bierlab.topology.graph import Topology
from bierlab.transport.stepped.signals import CONDUCTOR
from bierlab.wire.frames import CHUNK_BYTES, HEADER_BYTES


def has_barrier(topology: Topology) -> bool:
    """Whether management links join every host to the first, where the conductor is."""
    return MANAGEMENT in sub_domains(topology) and bool(
        (_to_conductor(topology)[:, :1] >= 0).any(axis=1).all()
    )


def round_trip_s(topology: Topology) -> float:
    """From a host to the conductor and back, when all hosts speak at once."""
    hops_s = _hops_s(topology, HEADER_BYTES)[_to_conductor(topology)]
    queued_s = len(topology.hosts) * _hops_s(topology, HEADER_BYTES, delay=False).max()
    return float(2 * hops_s.sum(axis=1).max() + queued_s)


def coordination_s(topology: Topology) -> float:
    """What a slot takes beyond its bytes: the last frame crosses three links, then the barrier."""
    first_hops = _to_conductor(topology)[:, 0]
    host_link_s = _hops_s(topology, HEADER_BYTES + CHUNK_BYTES)[first_hops].max()
    return float(2 * host_link_s + (topology.optical[0].delay_s or 0) + round_trip_s(topology))


def _to_conductor(topology: Topology) -> NDArray[np.int32]:
    return Routes(topology, MANAGEMENT).paths(np.arange(len(topology.hosts)), CONDUCTOR - 1, 0)


def _hops_s(topology: Topology, frame_bytes: int, delay: bool = True) -> NDArray[np.float64]:
    """By arc, with a last 0 for the padding of paths."""
    links = [arc.link for arc in topology.arcs]
    rates_bps = np.array([link.rate_bps for link in links], float)
    delays_s = np.array([link.delay_s for link in links], float)
    return np.append(frame_bytes * 8 / rates_bps + delay * delays_s, 0)
