"""Algorithms by operation and name. Each file in `algorithms/` registers its own."""

import importlib
import pkgutil
import runpy
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from operator import attrgetter
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from bierlab.collectives.collective import Collective
from bierlab.collectives.schedule import Ints, Schedule
from bierlab.errors import BadInput, unknown
from bierlab.files import users_code
from bierlab.routing.routing import PACKED, Routing
from bierlab.topology.graph import Topology
from bierlab.topology.tiers import servers


@dataclass(frozen=True)
class Fabric:
    """What an algorithm may know besides the operation."""

    topology: Topology
    chains: int | None = None
    """How many ranks send at once in a multicast AllGather; None for all."""
    routes: str | Path = PACKED
    host_delay_s: float = 0.0
    rewired: bool = False
    """Whether the run chooses the circuits, which then need not be those of `topology`."""

    @cached_property
    def routing(self) -> Routing:
        return Routing(self.topology, self.routes, self.host_delay_s)

    @cached_property
    def leaf(self) -> Ints:
        """For each rank, a number for the switch that it hangs from."""
        switches = [self.topology.attachment[host.name].node for host in self.topology.hosts]
        return np.unique(switches, return_inverse=True)[1]

    @cached_property
    def server(self) -> Ints:
        """For each rank, a number for the ranks that it reaches most cheaply."""
        return np.unique(servers(self.topology), return_inverse=True)[1]

    @property
    def has_rails(self) -> bool:
        """Whether there are several servers, and they are not just the leaves."""
        return bool(0 < self.server.max() < self.leaf.max())

    def require_return_paths(self) -> None:
        if not (self.topology.two_way or self.rewired):
            raise Unsuited("sums retrace a multicast tree, which one-way circuits do not allow")


class Unsuited(BadInput):
    """An algorithm that cannot run on this fabric. A run of all algorithms leaves it out."""


class Inapplicable(Unsuited):
    """An algorithm for another case altogether. A run of all algorithms does not mention it."""


C = TypeVar("C", bound=Collective)
Build = Callable[[C, Fabric], Schedule]
OPTIONS = "repair", "chains", "slots"
"""Those of a run that only some algorithms take."""
FILE_OPTIONS = "chains", "slots"
"""Those that an algorithm in a user's file takes."""


@dataclass(frozen=True)
class Algorithm:
    build: Build[Any]
    multicast: bool | None = None
    """Whether switches copy or add for it. If it does not say, its schedule shows."""
    options: tuple[str, ...] = ()
    """Those of `OPTIONS` that it takes."""
    rows: Callable[[Any], int] = attrgetter("usual_rows")
    """About how many receivers all its writes have, known before they take any memory."""

    def __call__(self, collective: Collective, fabric: Fabric) -> Schedule:
        schedule = self.build(collective, fabric)
        if schedule.pull.any():
            fabric.require_return_paths()
        return schedule

    def uses_multicast(self, schedule: Schedule) -> bool:
        return len(schedule.receiver) > len(schedule) if self.multicast is None else self.multicast


_ALGORITHMS: dict[str, dict[str, Algorithm]] = {}


def algorithm(
    operation: type[C],
    name: str,
    *,
    multicast: bool | None = None,
    options: tuple[str, ...] = (),
    rows: Callable[[C], int] = Algorithm.rows,
) -> Callable[[Build[C]], Build[C]]:
    """Register a function as the algorithm `name` for `operation`, with `Algorithm`'s traits."""

    def register(build: Build[C]) -> Build[C]:
        _ALGORITHMS.setdefault(operation.op, {})[name] = Algorithm(build, multicast, options, rows)
        return build

    return register


def algorithms(op: str) -> dict[str, Algorithm]:
    """The algorithms for `op`: the first that uses multicast, and then the rest."""
    _import_shipped()
    known = _ALGORITHMS.get(op, {})
    first = [name for name, each in known.items() if each.multicast][:1]
    return {name: known[name] for name in (*first, *known)}


def find(op: str, name: str) -> Algorithm:
    """The algorithm with this name, or the one for `op` in the Python file with this name."""
    known = algorithms(op)
    if name.endswith(".py"):
        return _from_file(op, Path(name), known)
    if name not in known:
        raise unknown(f"{op} algorithm", name, known)
    return known[name]


def _from_file(op: str, path: Path, before: dict[str, Algorithm]) -> Algorithm:
    with users_code(path):
        runpy.run_path(str(path))
    added = [each for name, each in _ALGORITHMS[op].items() if each is not before.get(name)]
    _ALGORITHMS[op] = before  # it runs only where its file is named
    if len(added) != 1:
        raise BadInput(
            f"{path} registers {len(added)} algorithms for {op}; mark one with @algorithm"
        )
    return replace(added[0], build=partial(_checked, path, added[0]), options=FILE_OPTIONS)


def _checked(path: Path, theirs: Algorithm, collective: Collective, fabric: Fabric) -> Schedule:
    with users_code(path):
        schedule = theirs(collective, fabric)
        schedule.check(collective.ranks)
    return schedule


@cache
def _import_shipped() -> None:
    package = importlib.import_module("bierlab.collectives.algorithms")
    for module in pkgutil.iter_modules(package.__path__):
        importlib.import_module(f"{package.__name__}.{module.name}")


def logarithmic_rows(op: Collective) -> int:
    """`rows` for an algorithm that halves or doubles."""
    return 2 * op.ranks * op.ranks.bit_length()


def halvings(ranks: int, name: str) -> int:
    """log2 of `ranks`, for an algorithm that needs a power of two."""
    if ranks & (ranks - 1):
        raise Unsuited(f"{name} needs a power of two of ranks, not {ranks}; use ring")
    return ranks.bit_length() - 1
