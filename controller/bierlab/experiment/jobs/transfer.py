"""One run of a Piece in packets: each rank's part in it, its data, and the check of that."""

from collections.abc import Callable, Mapping
from typing import NamedTuple, TypeVar

import numpy as np

from bierlab.backends.model.fluids import on_routes
from bierlab.backends.network import Network
from bierlab.collectives.schedule import Schedule
from bierlab.experiment.checking import Data
from bierlab.experiment.deployed import Deployed
from bierlab.experiment.deployment import Deployment
from bierlab.experiment.jobs.pacing import Paced
from bierlab.experiment.jobs.pieces import Piece
from bierlab.experiment.jobs.reuse import Reused
from bierlab.jobs.flow import Pace
from bierlab.routing.choosing import Choice
from bierlab.routing.routing import Routing
from bierlab.transport.buffer import Landing
from bierlab.transport.part import Part, Table
from bierlab.transport.planning import plan

K = TypeVar("K")
V = TypeVar("V")
_KEPT = 8
"""So many of the latest pieces keep their plans and datasets, for tasks that repeat."""


class Transfer(NamedTuple):
    job: int
    piece: Piece
    pace: Pace | None = None
    """None for a signal."""


class Built(NamedTuple):
    ranks: list[int]
    """The fabric's, in the order of the task and of `data.memories`."""
    parts: list[Part]
    data: Data
    deployed: Deployed

    def wrong(self, landings: Mapping[int, Table]) -> int:
        """`landings` are by host. Raises NeedsBuffers if the data has none, and seems wrong."""
        none, hosts = np.zeros(0, Landing.dtype), range(len(self.parts[0].names))
        return self.data.check(self.deployed.by_rank([landings.get(h, none) for h in hosts]))[0]


class _Fit(NamedTuple):
    """All that a plan depends on. Equal tasks have the very same routes."""

    piece: Piece
    slots: int
    company: int
    routes_id: int


class _Planned:
    def __init__(self, network: Network, fit: _Fit, routes: Choice | None) -> None:
        self._fit, self._routes, piece = fit, routes, fit.piece
        collective, ranks, schedule = piece.collective, piece.placement.ranks, piece.schedule()
        self.deployed = Deployed(network, collective, ranks, schedule, piece.routing, self._deploy)

    def _deploy(
        self, network: Network, schedule: Schedule, routing: Routing, lane: str
    ) -> Deployment:
        fit, chosen = self._fit, on_routes(schedule, self._routes)
        slots, scheme = network.slots._replace(sums=fit.slots), network.scheme
        made = plan(
            schedule, routing, network.queue_bytes, lane, slots, chosen, scheme, fit.company
        )
        self.paced = Paced(made, fit.piece.placement.ranks)
        return Deployment(list, made.arrivals, 0.0, "")


class Builder:
    def __init__(self, network: Network, rng: np.random.Generator, buffers: bool) -> None:
        self._network, self._rng, self._buffers = network, rng, buffers
        self._plans: dict[_Fit, _Planned] = {}
        self._data: dict[Piece, Reused] = {}

    def build(self, transfer: Transfer) -> Built:
        piece, pace = transfer.piece, transfer.pace
        share, routes = (pace.fluid.slots, pace.fluid.routes) if pace else (None, None)
        slots = len(share) if share else self._network.slots.sums
        fit = _Fit(piece, slots, pace.company if pace else 1, id(routes))
        planned = _kept(self._plans, fit, lambda: _Planned(self._network, fit, routes))
        data = planned.deployed.data(self._rng, self._buffers, _kept(self._data, piece, Reused))
        ranks = piece.placement.ranks.tolist()
        return Built(ranks, planned.paced.parts(pace), data, planned.deployed)

    def close(self) -> None:
        self._plans.clear()
        self._data.clear()


def _kept(latest: dict[K, V], key: K, make: Callable[[], V]) -> V:
    latest[key] = latest.pop(key) if key in latest else make()
    if len(latest) > _KEPT:
        del latest[next(iter(latest))]
    return latest[key]
