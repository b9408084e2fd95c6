"""Runs one schedule on a network: fills the buffers, moves the data, and checks every byte."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np

from bierlab.backends.network import Execution, Memory, Network
from bierlab.collectives.algorithms import allgather
from bierlab.collectives.bounds import cut_bound_s
from bierlab.collectives.collective import Bytes, Collective, Dataset, Region
from bierlab.collectives.operations.copying import AllGather
from bierlab.collectives.registry import Fabric
from bierlab.collectives.schedule import Schedule
from bierlab.experiment.cases import Case
from bierlab.experiment.deployment import Deploy, with_sender_repair
from bierlab.report import limits
from bierlab.report.results import Event, LinkBytes, Result
from bierlab.routing.routing import Routing
from bierlab.topology.graph import Topology
from bierlab.topology.tiers import tiers
from bierlab.transport.feedback import feedback_sub_domain

_AS_PLANNED = 1.1
_ENOUGH_ITERS = 3
"""So many iterations show by their spread what random losses do to a time."""
_LEAST_BURSTS = 30
"""In a run this long a burst saves less than the headers cost, so the time is above the bound."""
Progress = Callable[[str, float], None]
"""Told what is running, and the share of it that is done."""


@dataclass
class _Trial:
    """One iteration: an execution for each phase, and the check of the outputs."""

    phases: list[Execution] = field(default_factory=list)
    links_s: list[float] = field(default_factory=list)
    """What the links alone need for each phase."""
    limits: list[str] = field(default_factory=list)
    wrong: int = 0
    details: dict[str, Any] = field(default_factory=dict)

    @property
    def completion_s(self) -> float:
        return sum(phase.completion_s for phase in self.phases)

    @property
    def link_bytes(self) -> list[int]:
        return [sum(arc) for arc in zip(*(phase.link_bytes for phase in self.phases), strict=True)]

    @property
    def cpu_limited(self) -> bool:
        return any(map(Execution.cpu_limited, self.phases, self.links_s))

    @property
    def shared(self) -> bool:
        return any(map(Execution.shared, self.phases, self.links_s))

    @property
    def limited_by(self) -> str:
        """What the plan says, unless the run took clearly longer."""
        if self.cpu_limited or self.shared:
            return limits.CPU if self.cpu_limited else limits.OTHER_TRAFFIC
        if self.completion_s > _AS_PLANNED * sum(self.links_s):
            if self.total("retransmitted_bytes") or any(each.events for each in self.phases):
                return limits.LOSS
            if self.total("full_windows"):
                return limits.WINDOW
        return limits.worst(self.limits, self.links_s)

    def noise_s(self, repeated: bool) -> float:
        return sum(map(partial(Execution.noise_s, repeated=repeated), self.phases, self.links_s))

    def total(self, figure: str) -> int:
        return sum(getattr(report, figure) for phase in self.phases for report in phase.reports)


class _Job:
    """A collective and a schedule for it, made ready for a network."""

    def __init__(
        self, network: Network, op: Collective, schedule: Schedule, routing: Routing, deploy: Deploy
    ) -> None:
        self._network, self._collective = network, op
        self._extent = schedule.extent(op.ranks).clip(op.zeroed_bytes)
        self._phases = {
            step: deploy(network, part, routing, op.lane) for step, part in phases(op, schedule)
        }

    def run(self, dataset: Dataset, progress: Callable[[float], None] = lambda _: None) -> _Trial:
        memories, trial = _buffers(self._extent.tolist(), dataset.inputs), _Trial()
        chunks = max(1, sum(phase.chunks for phase in self._phases.values()))
        for step, phase in self._phases.items():
            if compute := self._collective.computations().get(step):
                compute(dataset, memories)
            execution = self._network.execute(
                phase.agents(),
                memories,
                lambda received: progress((trial.total("received_chunks") + received) / chunks),
            )
            trial.phases.append(execution)
            trial.links_s.append(phase.links_s)
            trial.limits.append(phase.limit)
            trial.details |= execution.details
        trial.wrong, error = self._collective.check(dataset, memories)
        if dataset.scale:
            trial.details |= {"error": error, "error_bound": dataset.scale.error_bound}
        if len(trial.phases) > 1:
            trial.details["phases_s"] = [phase.completion_s for phase in trial.phases]
        return trial


def measure(
    network: Network,
    case: Case,
    *,
    seed: int = 0,
    iters: int = 1,
    progress: Progress | None = None,
    deploy: Deploy = with_sender_repair,
) -> Result:
    """Run a case `iters` times, and report the iteration with the median time."""
    collective, rng = case.collective, np.random.default_rng(seed)
    routing = case.fabric.routing.on(network.topology)
    job = _Job(network, collective, case.schedule, routing, deploy)
    trials: list[tuple[_Trial, _Trial]] = []

    def advance(share: float) -> None:
        if progress:
            progress(case.algo, (len(trials) + share) / iters)

    for _ in range(iters):
        advance(0)
        dataset = collective.dataset(rng)
        setup = _announce(network, routing, dataset.announcement)
        trials.append((job.run(dataset, advance), setup))
    times_s = [trial.completion_s for trial, _ in trials]
    trial, setup = trials[np.argsort(times_s)[iters // 2]]
    return summary(
        network.topology,
        case,
        trial.completion_s,
        trial.link_bytes,
        wrong=max(each.wrong + before.wrong for each, before in trials),
        retransmitted_bytes=trial.total("retransmitted_bytes"),
        setup_s=setup.completion_s,
        setup_bytes=sum(setup.link_bytes),
        cpu_limited=trial.cpu_limited,
        shared=trial.shared,
        limited_by=trial.limited_by,
        other_traffic_bytes=sum(phase.other_traffic_bytes for phase in trial.phases),
        noise_s=max(
            trial.noise_s(iters >= _ENOUGH_ITERS), np.ptp(np.percentile(times_s, [25, 75]))
        ),
        events=list(_events(trials)),
        too_short=trial.completion_s < _LEAST_BURSTS * sum(each.burst_s for each in trial.phases),
        queue_drops=sum(phase.queue_drops for phase in trial.phases),
        feedback_frames=trial.total("feedback_frames"),
        iterations_s=times_s,
        details=trial.details,
    )


def phases(collective: Collective, schedule: Schedule) -> Iterator[tuple[int, Schedule]]:
    """The schedule, cut where all ranks stop to compute, with the first step of each piece."""
    for first, end in pairwise([0, *sorted(collective.computations()), schedule.step.max() + 1]):
        yield first, schedule.take(np.flatnonzero((first <= schedule.step) & (schedule.step < end)))


def summary(
    topology: Topology, case: Case, completion_s: float, link_bytes: Iterable[int], **rest: Any
) -> Result:
    """A Result, with the figures that follow from a time and the bytes on each arc."""
    collective = case.collective
    algbw = collective.size_bytes / completion_s if completion_s else 0.0
    links = [
        LinkBytes(src=arc.src.node, dst=arc.dst.node, wire_bytes=sent)
        for arc, sent in zip(topology.arcs, link_bytes, strict=True)
    ]
    by_tier: Counter[str] = Counter()
    for tier, link in zip(tiers(topology), links, strict=True):
        by_tier[tier] += link.wire_bytes
    return Result(
        op=collective.op,
        algo=case.algo,
        ranks=collective.ranks,
        size_bytes=collective.size_bytes,
        completion_s=completion_s,
        bound_s=cut_bound_s(collective, topology),
        wire_bytes=sum(link.wire_bytes for link in links),
        algbw_bytes_per_s=algbw,
        busbw_bytes_per_s=algbw * collective.bus_factor,
        uses_multicast=case.uses_multicast,
        tiers=by_tier,
        links=links,
        **rest,
    )


def _announce(network: Network, routing: Routing, rows: Bytes) -> _Trial:
    """What precedes the data: an AllGather of each rank's announcement, which is a barrier too."""
    gather = AllGather(len(rows), rows.size)
    schedule = allgather.by_multicast(gather, Fabric(network.topology))
    routing = routing.within(feedback_sub_domain(network.topology, routing.sub_domain))
    inputs = [Region(rank, rank * row.size, row) for rank, row in enumerate(rows)]
    return _Job(network, gather, schedule, routing, with_sender_repair).run(Dataset(inputs, rows))


def _buffers(sizes: list[int], inputs: Sequence[Region]) -> list[Memory]:
    for rank, address, data, _ in inputs:
        sizes[rank] = max(sizes[rank], address + len(data))
    memories = [np.zeros(size, np.uint8) for size in sizes]
    for rank, address, data, _ in inputs:
        memories[rank][address : address + len(data)] = data
    return memories


def _events(trials: Sequence[tuple[_Trial, _Trial]]) -> Iterator[Event]:
    """Those of every iteration, timed from the start of its data. A fault is told only once."""
    told = set()
    for iteration, (trial, setup) in enumerate(trials, start=1):
        start_s = -setup.completion_s
        for phase in *setup.phases, *trial.phases:
            for kind, text, at_s in phase.events:
                if at_s is not None:
                    yield Event(kind=kind, text=text, iteration=iteration, at_s=start_s + at_s)
                elif text not in told:
                    yield Event(kind=kind, text=text, iteration=iteration)
                told.add(text)
            start_s += phase.completion_s
