"""The collectives and schedules that an Experiment asks for, all checked before anything starts."""

from collections.abc import Callable
from typing import NamedTuple

from bierlab.collectives.collective import Collective, TooSmall, block_bytes
from bierlab.collectives.operations.combine import Combine
from bierlab.collectives.operations.copying import AllGather, AllToAll, Broadcast
from bierlab.collectives.operations.dispatch import Dispatch
from bierlab.collectives.operations.moe import Moe
from bierlab.collectives.operations.reducing import AllReduce, Fsdp, ReduceScatter
from bierlab.collectives.registry import Fabric, Inapplicable, Unsuited, algorithms, find
from bierlab.collectives.schedule import Schedule
from bierlab.collectives.workload import Workload
from bierlab.collectives.workload.load import load_workload
from bierlab.errors import BadInput, unknown
from bierlab.experiment.spec import DEFAULT_SIZE, Experiment
from bierlab.options import unused_options
from bierlab.topology.graph import Topology
from bierlab.units import parse_size, parse_time, quantity

_BLOCK_UNIT = 16
"""nccl-tests round each rank's block down to so many bytes."""
_TRACE_OPTIONS = "trace", "layer", "trace_fields", "trace_axes", "keep_warm_up"
_WORKLOAD_OPTIONS = "model", *_TRACE_OPTIONS, "experts", "top_k", "token_bytes", "tokens", "skew"
_OPERATIONS: dict[type[Collective], tuple[str, ...]] = {
    AllGather: ("size", "groups", "chains", "repair"),
    Broadcast: ("size", "repair"),
    Dispatch: _WORKLOAD_OPTIONS,
    Combine: (*_WORKLOAD_OPTIONS, "slots"),
    Moe: (*_WORKLOAD_OPTIONS, "slots"),
    ReduceScatter: ("size", "dtype", "slots"),
    AllReduce: ("size", "dtype", "slots"),
    AllToAll: ("size",),
    Fsdp: ("size", "dtype", "slots"),
}
"""Each operation, with the options that only some take."""


class Case(NamedTuple):
    collective: Collective
    algo: str
    fabric: Fabric

    @property
    def schedule(self) -> Schedule:
        """Built at each use, so that a run holds one at a time: a cluster's takes a gigabyte."""
        return find(self.collective.op, self.algo)(self.collective, self.fabric)

    @property
    def uses_multicast(self) -> bool:
        """A shipped algorithm's name says so. A user's file is judged by what it sends."""
        if not self.algo.endswith(".py"):
            return "multicast" in self.algo
        schedule = self.schedule
        return len(schedule.receiver) > len(schedule)


def collectives(experiment: Experiment, ranks: int) -> list[Collective]:
    """One for each size."""
    by_name = {operation.op: operation for operation in _OPERATIONS}
    if experiment.op.lower() not in by_name:
        raise unknown("operation", experiment.op, by_name)
    if ranks < 2:
        raise BadInput("a collective needs a topology with two hosts or more")
    operation = by_name[experiment.op.lower()]
    own = _OPERATIONS[operation]
    others = [name for names in _OPERATIONS.values() for name in names if name not in own]
    experiment.refuse(others, f"does not apply to {operation.op}")
    make: Callable[..., Collective] = operation
    if "size" not in own:
        return [make(ranks, _workload(experiment, ranks))]
    shape = {name: getattr(experiment, name) for name in own if name in ("groups", "dtype")}
    made, sizes = [], _sizes(experiment)
    for size_bytes in sizes:
        try:
            blocks = ranks // max(experiment.groups, 1) or 1
            if operation not in (Broadcast, AllReduce):
                whole_bytes = block_bytes(operation.op, size_bytes, blocks, _BLOCK_UNIT) * blocks
            else:
                whole_bytes = size_bytes
            made.append(make(ranks, whole_bytes, **shape))
        except TooSmall:
            if size_bytes == max(sizes):
                raise
    return made


def _sizes(experiment: Experiment) -> list[int]:
    size = DEFAULT_SIZE if experiment.size is None else experiment.size
    sizes = [
        quantity("size", s, parse_size)
        for s in ([size] if isinstance(size, int | float | str) else size)
    ]
    if not sizes or min(sizes) < 1:
        raise BadInput("--size must be 1 byte or more")
    return sizes


def algorithm_names(experiment: Experiment) -> list[str]:
    op = experiment.op.lower()
    asked = experiment.algo.split(",") if isinstance(experiment.algo, str) else experiment.algo
    names = [
        name if name.endswith(".py") else name.lower() for name in map(str.strip, asked) if name
    ]
    if experiment.algo and not names:
        raise BadInput("--algo names no algorithm; leave it out to run them all")
    return list(dict.fromkeys(names or algorithms(op)))


def cases(
    experiment: Experiment,
    topology: Topology,
    check: Callable[[Case], object] = lambda case: case.schedule,
) -> tuple[list[Case], dict[str, str]]:
    """What to run, and the algorithms left out of an unnamed list, each with the reason.

    `check` must build the case's schedule, which is how an algorithm shows that it is unsuited.
    """
    delay_s = quantity("host-delay", experiment.host_delay or 0.0, parse_time, "s")
    fabric = Fabric(topology, experiment.chains, experiment.routes, delay_s)
    found, skipped = [], {}
    made = collectives(experiment, len(topology.hosts))
    if len(made) < len(_sizes(experiment)):
        skipped["small sizes"] = "the sizes that give a rank less than 16 bytes"
    names = algorithm_names(experiment)
    experiment.refuse(unused_options(names), "applies only to --algo multicast")
    for collective in {each.size_bytes: each for each in made}.values():  # rounding repeats sizes
        for name in names:
            try:
                check(case := Case(collective, name, fabric))
                found.append(case)
            except Unsuited as reason:
                if experiment.algo:
                    raise
                if not isinstance(reason, Inapplicable):
                    skipped[name] = str(reason)
    return found, skipped


def _workload(experiment: Experiment, ranks: int) -> Workload:
    options = {name: getattr(experiment, name) for name in _WORKLOAD_OPTIONS}
    if experiment.token_bytes is not None:
        options["token_bytes"] = quantity("token-bytes", experiment.token_bytes, parse_size)
    return load_workload(ranks, seed=experiment.seed, **options)
