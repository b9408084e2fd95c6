"""Runs one schedule on a network: fills the buffers, moves the data, and checks every byte."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from bierlab.backends.network import NeedsBuffers, Network
from bierlab.collectives.algorithms import allgather
from bierlab.collectives.collective import Bytes, Dataset, Region
from bierlab.collectives.operations.copying import AllGather
from bierlab.collectives.registry import Fabric
from bierlab.experiment.cases import Case
from bierlab.experiment.deployed import Deployed
from bierlab.experiment.deployed import phases as phases
from bierlab.experiment.deployment import Deploy, with_sender_repair
from bierlab.experiment.iteration import Iteration
from bierlab.experiment.scenario.background import Background
from bierlab.experiment.scenario.causes import causes, late_notes, quieter
from bierlab.experiment.scenario.scenario import QUIET, Scenario
from bierlab.experiment.summary import ranks_s, summary
from bierlab.experiment.trial import Trial
from bierlab.report.results import Event, Result
from bierlab.transport.feedback import feedback_sub_domain

_ENOUGH_ITERS = 3
"""So many iterations show by their spread what random losses do to a time."""
_LEAST_BURSTS = 30
"""In a run this long a burst saves less than the headers cost, so the time is above the bound."""
Progress = Callable[[str, float], None]
"""Told what is running, and the share of it that is done."""


class Round(NamedTuple):
    trial: Trial
    setup: Trial


class _Run:
    def __init__(
        self, network: Network, case: Case, scenario: Scenario, seed: int, deploy: Deploy
    ) -> None:
        self._network, self._case, self._rng = network, case, np.random.default_rng(seed)
        self.schedule, self._routing = case.schedule, case.fabric.routing.on(network.topology)
        self._work = Deployed(
            network, case.collective, case.hosts, self.schedule, self._routing, deploy
        )
        self._flows = (flows := scenario.background) and Deployed(
            network,
            flows.collective,
            flows.hosts,
            flows.schedule,
            self._routing,
            with_sender_repair,
        )

    def once(self, scenario: Scenario, progress: Callable[[float], None]) -> Round:
        try:
            return self._once(scenario, progress, buffers=False)
        except NeedsBuffers:
            return self._once(scenario, progress, buffers=True)

    def _once(self, scenario: Scenario, progress: Callable[[float], None], buffers: bool) -> Round:
        progress(0)
        data = self._work.data(self._rng, buffers)
        setup = self._announce(data.announcement, buffers)
        flows = self._flows if scenario.background else None
        background = Background(flows, self._rng, buffers) if flows else None
        iteration = Iteration(self._work, data, scenario, background, recorded=True)
        trial = iteration.run(progress)
        trial.controlled_losslessly = controlled_losslessly(self._network)
        return Round(trial, setup)

    def _announce(self, rows: Bytes, buffers: bool) -> Trial:
        """What precedes the data: an AllGather of each rank's announcement, a barrier too."""
        if not rows.size:
            return Trial()
        gather, network, case = _Announcement(rows), self._network, self._case
        schedule = case.mapped(allgather.by_multicast(gather, Fabric(network.topology)))
        sub_domain = feedback_sub_domain(network.topology, self._routing.sub_domain)
        routing = self._routing.within(sub_domain)
        work = Deployed(network, gather, case.hosts, schedule, routing, with_sender_repair)
        return Iteration(work, work.data(self._rng, buffers)).run()


def controlled_losslessly(network: Network) -> bool:
    return not (network.scheme.is_planned or any(link.loss for link in network.topology.links))


class _Announcement(AllGather):
    def __init__(self, rows: Bytes) -> None:
        super().__init__(len(rows), rows.size)
        self._rows = rows

    def dataset(self, rng: np.random.Generator) -> Dataset:
        inputs = [Region(rank, rank * row.size, row) for rank, row in enumerate(self._rows)]
        return Dataset(inputs, self._rows)


def measure(
    network: Network,
    case: Case,
    *,
    seed: int = 0,
    iters: int = 1,
    progress: Progress | None = None,
    deploy: Deploy = with_sender_repair,
    scenario: Scenario = QUIET,
) -> Result:
    """Run a case `iters` times, and report the iteration with the median time.

    A scenario is then run again with one disturbance after another left out, to see their costs.
    """
    run, rounds = _Run(network, case, scenario, seed, deploy), list[Round]()
    others = dict(quieter(scenario))
    scenarios = [each for each in (scenario, *others.values()) for _ in range(iters)]

    def advance(share: float) -> None:
        if progress:
            progress(case.algo, (len(rounds) + share) / len(scenarios))

    for each in scenarios:
        rounds.append(run.once(each, advance))
    trial, *rest = (_median(rounds[at : at + iters]).trial for at in range(0, len(rounds), iters))
    figures = figures_of(rounds[:iters]) | causes(trial, dict(zip(others, rest, strict=True)))
    ends_s = [[phase.reports[host].finished_s for host in case.hosts] for phase in trial.phases]
    return summary(
        network.topology,
        case,
        run.schedule,
        trial.completion_s,
        trial.link_bytes,
        trial.counts,
        cc=network.scheme.name,
        paths=network.scheme.paths,
        wrong=max(each.trial.wrong + each.setup.wrong for each in rounds),
        events=list(events_in(rounds[:iters], scripted=bool(scenario.steps))),
        notes=late_notes(scenario, trial, [host.name for host in network.topology.hosts]),
        ranks_s=ranks_s(ends_s),
        **figures,
    )


def _median(rounds: Sequence[Round]) -> Round:
    return sorted(rounds, key=lambda each: each.trial.completion_s)[len(rounds) // 2]


def figures_of(rounds: Sequence[Round]) -> dict[str, Any]:
    (trial, setup), times_s = _median(rounds), [each.trial.completion_s for each in rounds]
    spread_s = np.ptp(np.percentile(times_s, [25, 75]))
    return {
        "retransmitted_bytes": trial.total("retransmitted_bytes"),
        "setup_s": setup.completion_s,
        "setup_bytes": sum(setup.link_bytes),
        "cpu_limited": trial.cpu_limited,
        "shared": trial.shared,
        "limited_by": trial.limited_by,
        "other_traffic_bytes": sum(phase.other_traffic_bytes for phase in trial.phases),
        "noise_s": max(trial.noise_s(len(rounds) >= _ENOUGH_ITERS), spread_s),
        "too_short": trial.completion_s < _LEAST_BURSTS * sum(p.burst_s for p in trial.phases),
        "queue_drops": sum(phase.queue_drops for phase in trial.phases),
        "feedback_frames": trial.total("feedback_frames"),
        "iterations_s": times_s,
        "details": trial.details,
        "over_time": trial.over_time,
    }


def events_in(rounds: Sequence[Round], scripted: bool) -> Iterator[Event]:
    """Those of every iteration, timed from the start of its data. A fault is told only once."""
    told = set()
    for iteration, (trial, setup) in enumerate(rounds, start=1):
        start_s = -setup.completion_s
        for phase in *setup.phases, *trial.phases:
            for kind, text, at_s in phase.scripted if scripted else phase.events:
                if at_s is not None:
                    yield Event(kind=kind, text=text, iteration=iteration, at_s=start_s + at_s)
                elif text not in told:
                    yield Event(kind=kind, text=text, iteration=iteration)
                told.add(text)
            start_s += phase.completion_s
