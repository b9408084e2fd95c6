"""Plays jobs on the back ends that send packets: `sim`, `bmv2` and `builtin`."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, closing
from functools import partial
from typing import Any, Protocol

import numpy as np

from bierlab.backends.defaults import LINK_DEFAULTS
from bierlab.backends.network import Execution, NeedsBuffers, Network
from bierlab.errors import BadInput
from bierlab.experiment import limits
from bierlab.experiment.backends.packets import PacketBackend
from bierlab.experiment.jobs.backends import Played
from bierlab.experiment.jobs.plan import Plan
from bierlab.experiment.jobs.script import Script
from bierlab.experiment.jobs.supplies import InAdvance, OnDemand, Supplies
from bierlab.experiment.jobs.transfer import Builder
from bierlab.experiment.measure import Progress, Round, controlled_losslessly, events_in, figures_of
from bierlab.experiment.trial import Trial
from bierlab.topology.graph import Topology
from bierlab.transport.rank import RankAgent, Step, Supply, times_of
from bierlab.transport.rate.scheme import SPRAY
from bierlab.wire.frames import Origin

_MOST_OPERATIONS = 4096
"""In real time, where a NIC holds all at once."""


MakeRank = Callable[[Origin, Sequence[Step], Supply, memoryview], RankAgent]
Execute = Callable[[MakeRank], Execution]


class Patient(Network, Protocol):
    dark_s: float


class Packets:
    def __init__(self, backend: PacketBackend[Any]) -> None:
        self._backend, self._experiment = backend, backend.experiment
        self.topology, self.slots = backend.topology, backend.slots
        self.foresees = backend.scheme.is_planned
        if self.foresees and backend.scheme.paths != SPRAY:
            raise BadInput("--paths flow needs a --cc here: a job's plan counts on all its paths")
        self.p4_sha256 = backend.p4_sha256
        self._real_time = LINK_DEFAULTS[backend.name].real_time
        if self.slots.bier_only:
            raise BadInput("jobs need the MultiWrite header, which this P4 program does not read")

    def check(self, plan: Plan) -> None:
        name, buffers = self._backend.name, self._real_time or bool(self._backend.pcap)
        extents = {}
        for index, work in plan.works.items():
            node, algo = plan.graph.nodes[index], plan.algos[index]
            with plan.graph.jobs[node.job].blaming(node.number):
                work.experiment.refuse(["repair"], "does not apply in jobs: senders repair")
                if (work, algo) not in extents:
                    limits.check_size(name, buffers, case := work.case(algo))
                    extents[work, algo] = int(case.schedule.extent(len(node.ranks)).sum())
        if self._real_time:
            held = sum(extents[work, plan.algos[index]] for index, work in plan.works.items())
            limits.check_whole(name, plan.deliveries, held)
            if len(self._script(plan).transfers) > _MOST_OPERATIONS:
                raise BadInput(f"{name} runs up to {_MOST_OPERATIONS:,} operations; use sim")

    def start(self) -> AbstractContextManager[Patient]:
        return self._backend.start()

    def play(self, running: Patient, plan: Plan, progress: Progress) -> Played:
        """The iteration with the median time."""
        iters, rng = self._experiment.iters, np.random.default_rng(self._experiment.seed)
        script, runs = self._script(plan), list[tuple[Played, Trial]]()

        def once(buffers: bool) -> tuple[Played, Trial]:
            with closing(Builder(running, rng, buffers)) as builder:
                return self._once(running, plan, script, builder, advance)

        def advance(chunks: int) -> None:
            progress(plan.variant, (len(runs) + min(1, chunks / (plan.deliveries or 1))) / iters)

        self._backend.reset(running)
        for _ in range(iters):
            try:
                runs.append(once(buffers=False))
            except NeedsBuffers:
                runs.append(once(buffers=True))
        rounds = [Round(trial, Trial()) for _, trial in runs]
        median, trial = sorted(runs, key=lambda run: run[1].completion_s)[iters // 2]
        events, scheme = [*events_in(rounds, scripted=False)], self._backend.scheme
        counts = {name: sum(column) for name, column in trial.counts.items()}
        return median._replace(
            wrong=np.array([played.wrong for played, _ in runs]).max(axis=0).tolist(),
            figures=figures_of(rounds)
            | counts
            | {"events": events, "cc": scheme.name, "paths": scheme.paths},
            notes=(*self._backend.notes, *_dropped(plan, trial) * self.foresees),
        )

    def _once(
        self,
        network: Patient,
        plan: Plan,
        script: Script,
        builder: Builder,
        advance: Callable[[int], None],
    ) -> tuple[Played, Trial]:
        expected_s = float(plan.expected.end_s.max())
        heads = [np.zeros(16 * len(steps) + 8, np.uint8) for steps in script.steps]
        make = InAdvance if self._real_time else OnDemand
        supplies: Supplies = make(script.transfers, builder, heads)
        network.install(plan.signals.routing.run_tables)
        network.dark_s = expected_s  # Computing moves no data either.

        def execute(agent: MakeRank) -> Execution:
            rows = enumerate(zip(origins(network.topology), script.steps, strict=True))
            agents = [partial(agent, *own, supplies.of(rank)) for rank, own in rows]
            return network.execute(agents, supplies.memories, advance)

        execution = self._conduct(network, script, execute)
        rows = zip(supplies.memories, script.steps, strict=True)
        times_s = [times_of(memory.data, len(steps)) for memory, steps in rows]
        parts, wrong = [*enumerate(plan.graph.rank_of)], supplies.wrong()
        played = Played(
            np.array([times_s[rank][script.first_step[part], 0] for part, rank in parts]),
            np.array([times_s[rank][script.last_step[part], 1] for part, rank in parts]),
            np.array(execution.link_bytes),
            [wrong[job] for job in range(len(plan.graph.jobs))],
            {},
        )
        trial = Trial([execution], [expected_s], [plan.limit], details=execution.details)
        trial.controlled_losslessly = controlled_losslessly(network)
        return played, trial

    def _script(self, plan: Plan) -> Script:
        return Script(plan, self.foresees)

    def _conduct(self, network: Patient, script: Script, execute: Execute) -> Execution:
        return execute(RankAgent)


def _dropped(plan: Plan, trial: Trial) -> list[str]:
    """Under `planned` that is the plan's fault, and no property of the algorithms."""
    if not (drops := sum(phase.queue_drops for phase in trial.phases)):
        return []
    late = trial.completion_s / plan.expected.end_s.max() - 1
    return [
        f"under {plan.variant}, full queues dropped {drops:,} frames that the plan meant to fit, "
        f"so their repair is in its time, which is {late:+.1%} off the plan"
    ]


def origins(topology: Topology) -> list[Origin]:
    return [Origin(host.bfr_id, host.mac, host.ip) for host in topology.hosts]
