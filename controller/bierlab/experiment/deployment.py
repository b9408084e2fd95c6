"""Turns a schedule into agents for a network's hosts."""

import secrets
from collections.abc import Callable, Sequence
from functools import partial
from itertools import count
from typing import NamedTuple

from bierlab.backends.network import Network
from bierlab.collectives.schedule import Schedule
from bierlab.report.limits import limit_of
from bierlab.routing.routing import Routing
from bierlab.transport.agent import MakeAgent, OneOperation
from bierlab.transport.chunked import UTILISATION
from bierlab.transport.part import Part
from bierlab.transport.planning import Plan, plan
from bierlab.transport.ring_repair import Neighbours, RingRepair, ring_neighbours
from bierlab.transport.unplanned import least_times_s

_OPERATION_IDS = count(secrets.randbits(16))


class Deployment(NamedTuple):
    agents: Callable[[], Sequence[MakeAgent]]
    """Fresh ones for each iteration."""
    chunks: int
    """How many chunks all hosts will receive."""
    links_s: float
    """About how long the links alone would take."""
    limit: str
    """What sets that time."""
    reads_buffers: bool = False
    """Whether the agents do, and not only their NICs."""


Deploy = Callable[[Network, Schedule, Routing, str], Deployment]
"""Given a network, a schedule, its routes and the type of its lanes."""


def operation_id() -> int:
    """A fresh id, so that frames left from an earlier run are ignored."""
    return next(_OPERATION_IDS) & 0xFFFF


def _planned(network: Network, schedule: Schedule, routing: Routing, lane: str) -> Plan:
    scheme = network.scheme
    made = plan(schedule, routing, network.queue_bytes, lane, network.slots, scheme=scheme)
    network.install(routing.run_tables)
    return made


def _deployment(made: Plan, agents: Callable[[], Sequence[MakeAgent]]) -> Deployment:
    timetable = made.timetable
    if not made.parts[0].scheme.is_planned:
        links_s, end_s = least_times_s(timetable)
        return Deployment(agents, made.arrivals, end_s, limit_of(end_s, links_s, starved=False))
    limit = limit_of(timetable.end_s, timetable.links_s, timetable.starved)
    return Deployment(agents, made.arrivals, timetable.end_s, limit)


def with_sender_repair(
    network: Network, schedule: Schedule, routing: Routing, lane: str
) -> Deployment:
    made = _planned(network, schedule, routing, lane)
    return _deployment(made, partial(_endpoints, made.parts))


def _endpoints(parts: Sequence[Part]) -> list[MakeAgent]:
    op = operation_id()
    return [partial(OneOperation, part, op) for part in parts]


def with_ring_repair(
    network: Network, schedule: Schedule, routing: Routing, lane: str
) -> Deployment:
    made = _planned(network, schedule, routing, lane)
    ring = ring_neighbours(made.parts, cut_off_s=made.timetable.end_s / UTILISATION)
    return _deployment(made, partial(_ring_agents, made.parts, ring))._replace(reads_buffers=True)


def _ring_agents(parts: Sequence[Part], ring: Sequence[Neighbours]) -> list[MakeAgent]:
    ops = operation_id(), operation_id()
    return [partial(RingRepair, part, each, *ops) for part, each in zip(parts, ring, strict=True)]


REPAIRS: dict[str, Deploy] = {"sender": with_sender_repair, "ring": with_ring_repair}
