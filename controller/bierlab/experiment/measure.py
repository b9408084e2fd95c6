"""Runs one schedule on a network: fills the buffers, moves the data, and checks every byte."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np

from bierlab.backends.network import Execution, Memory, Network
from bierlab.collectives.algorithms import allgather
from bierlab.collectives.collective import Bytes, Collective, Dataset, Region
from bierlab.collectives.operations.copying import AllGather
from bierlab.collectives.registry import Fabric
from bierlab.collectives.schedule import Schedule
from bierlab.experiment.cases import Case
from bierlab.experiment.deployment import Deploy, with_sender_repair
from bierlab.experiment.summary import ranks_s, summary
from bierlab.report import limits
from bierlab.report.results import Event, Result
from bierlab.routing.routing import Routing
from bierlab.transport.agent import MakeAgent, Report, timing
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
        self._timed = op.timed_regions()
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
                self._timing(phase.agents()),
                memories,
                lambda received: progress((trial.total("received_chunks") + received) / chunks),
            )
            trial.phases.append(execution)
            trial.links_s.append(phase.links_s)
            trial.limits.append(phase.limit)
            trial.details |= execution.details | self._timings(execution.reports)
        trial.wrong, error = self._collective.check(dataset, memories)
        if dataset.scale:
            trial.details |= {"error": error, "error_bound": dataset.scale.error_bound}
        if len(trial.phases) > 1:
            trial.details["phases_s"] = [phase.completion_s for phase in trial.phases]
        return trial

    def _timing(self, agents: Sequence[MakeAgent]) -> Sequence[MakeAgent]:
        pairs = zip(agents, self._timed, strict=False)
        return [partial(timing, make, regions) for make, regions in pairs] or agents

    def _timings(self, reports: Sequence[Report]) -> dict[str, Any]:
        filled = [
            (rank, report.timed[region], time_s)
            for rank, report in enumerate(reports)
            for region, time_s in report.filled_s.items()
        ]
        columns = map(np.array, zip(*filled, strict=True))
        return self._collective.timings(*columns) if filled else {}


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
    schedule, routing = case.schedule, case.fabric.routing.on(network.topology)
    job = _Job(network, collective, schedule, routing, deploy)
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
        schedule,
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
        ranks_s=ranks_s([[r.finished_s for r in phase.reports] for phase in trial.phases]),
        iterations_s=times_s,
        details=trial.details,
    )


def phases(collective: Collective, schedule: Schedule) -> Iterator[tuple[int, Schedule]]:
    """The schedule, cut where all ranks stop to compute, with the first step of each piece."""
    for first, end in pairwise([0, *sorted(collective.computations()), schedule.step.max() + 1]):
        yield first, schedule.take(np.flatnonzero((first <= schedule.step) & (schedule.step < end)))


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
