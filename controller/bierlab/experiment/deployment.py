"""Turns a schedule into agents for a network's hosts."""

import secrets
from collections.abc import Callable, Sequence
from functools import partial
from itertools import count
from typing import NamedTuple

from bierlab.backends.network import Network
from bierlab.collectives.schedule import Schedule
from bierlab.routing.domains import DATA
from bierlab.transport.agent import MakeAgent
from bierlab.transport.endpoint import Endpoint
from bierlab.transport.pacing import UTILISATION
from bierlab.transport.planning import plan
from bierlab.transport.ring_repair import RingRepair, seats

_OPERATION_IDS = count(secrets.randbits(16))


class Deployment(NamedTuple):
    agents: Callable[[], Sequence[MakeAgent]]
    """Fresh ones for each iteration."""
    chunks: int
    """How many chunks all hosts will receive."""
    links_s: float
    """About how long the links alone would take."""


Deploy = Callable[[Network, Schedule, str], Deployment]
"""Given a network, a schedule and the type of its lanes."""


def operation_id() -> int:
    """A fresh id, so that frames left from an earlier run are ignored."""
    return next(_OPERATION_IDS) & 0xFFFF


def with_sender_repair(
    network: Network, schedule: Schedule, lane: str, sub_domain: int = DATA
) -> Deployment:
    parts, links_s, chunks = plan(schedule, network.topology, network.queue_bytes, lane, sub_domain)

    def agents() -> list[MakeAgent]:
        op = operation_id()
        return [partial(Endpoint, part, op) for part in parts]

    return Deployment(agents, chunks, links_s)


def with_ring_repair(network: Network, schedule: Schedule, lane: str) -> Deployment:
    parts, links_s, chunks = plan(schedule, network.topology, network.queue_bytes, lane)
    ring = seats(parts, cut_off_s=links_s / UTILISATION)

    def agents() -> list[MakeAgent]:
        op = operation_id()
        return [partial(RingRepair, part, seat, op) for part, seat in zip(parts, ring, strict=True)]

    return Deployment(agents, chunks, links_s)


REPAIRS: dict[str, Deploy] = {"sender": with_sender_repair, "ring": with_ring_repair}
