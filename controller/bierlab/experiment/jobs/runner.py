"""Checks an Experiment that names jobs, and takes it to its Results."""

from dataclasses import replace
from itertools import chain
from typing import Any

from bierlab.errors import BadInput
from bierlab.experiment.cases import fabric_of
from bierlab.experiment.inputs import hashed
from bierlab.experiment.jobs.backends import JobBackend, Played
from bierlab.experiment.jobs.choice import job_backend, settled
from bierlab.experiment.jobs.figures import job_results, overall
from bierlab.experiment.jobs.pieces import Signals
from bierlab.experiment.jobs.plan import Plan, plans, variants
from bierlab.experiment.jobs.sources import as_argument, input_files, load_jobs, sources
from bierlab.experiment.jobs.work import works
from bierlab.experiment.measure import Progress
from bierlab.experiment.spec import Experiment
from bierlab.jobs.graph import Graph
from bierlab.report.results import Results

_AS_PLANNED = 1.03


class PreparedJobs:
    """Making it checks the jobs, their hosts and their options. Nothing has started yet."""

    def __init__(self, experiment: Experiment) -> None:
        if experiment.op.lower() != "job":
            raise BadInput(f"a job's tasks have their own ops; give 'job', not {experiment.op!r}")
        self.experiment, (self.choice, self._backend) = experiment, job_backend(experiment)
        self.topology = self._backend.topology
        hosts = [host.name for host in self.topology.hosts]
        self.graph = Graph(load_jobs(experiment, hosts), hosts)
        self._fabric = replace(fabric_of(experiment, self.topology), chains=None)
        self.works = works(self.graph, self._fabric, self._backend.slots)
        self._signals = Signals(self._fabric)
        self.variants = variants(experiment, self.graph, self.works)
        self._circuits = None
        if self.topology.optical:  # The circuit planner's solver is slow to import.
            from bierlab.experiment.circuits.jobs.planner import circuit_planner

            made = self.graph, self.works, self._fabric
            self._circuits = circuit_planner(experiment, self.choice.backend, *made)

    def plans(self, variant: str, progress: Progress = lambda doing, share: None) -> list[Plan]:
        if self._circuits:
            return [self._circuits.plan(variant, progress)]
        foresees = self._backend.foresees
        return plans(self.graph, self.works, variant, self._signals, progress, foresees)

    def run(self, progress: Progress | None = None) -> Results:
        """Without what every run records alike, which `bierlab.run` adds."""
        progress, given = progress or (lambda doing, share: None), sources(self.experiment)
        inputs = {str(path): hashed(path) for source in given for path in input_files(source)}
        offered = [self.plans(name, progress) for name in self.variants]
        choice, backend = settled(self.experiment, self.choice, self._backend, [*chain(*offered)])
        with backend.start() as running:
            runs = [_fastest(backend, running, each, progress) for each in offered]
            if choice.backend == "sim" and backend.foresees and not self._circuits:
                runs = [self._or_steadier(backend, running, run, progress) for run in runs]
        jobs = [job_results(plan.variant, plan, played) for plan, played in runs]
        return Results(
            backend=choice.backend,
            backend_note=choice.why,
            p4_sha256=backend.p4_sha256,
            arguments={"job": [*map(as_argument, given)], "algo": self.variants},
            inputs_sha256=inputs,
            notes=self._notes([note for plan, its in runs for note in plan.notes + its.notes]),
            results=[
                overall(plan.variant, plan, played, own, plan.topology)
                for (plan, played), own in zip(runs, jobs, strict=True)
            ],
            jobs=[*chain(*jobs)],
        )

    def _or_steadier(
        self, backend: JobBackend, running: Any, run: tuple[Plan, Played], progress: Progress
    ) -> tuple[Plan, Played]:
        """Timetables of several stages can drift into each other. A baseline must not pay that."""
        plan, played = run
        if played.end_s.max() <= _AS_PLANNED * plan.expected.end_s.max():
            return run
        _, *others = plans(self.graph, self.works, plan.variant, self._signals, progress, False)
        for other in others:
            backend.check(other)
        return _fastest(backend, running, others, progress, run)

    def _notes(self, found: list[str]) -> tuple[str, ...]:
        firsts = {work.kind: work for work in reversed(self.works.values())}.values()
        notes = [note for job in self.graph.jobs for note in job.notes]
        notes += [note for work in firsts for note in work.collective.notes]
        return tuple(filter(None, dict.fromkeys([*notes, *found, self._fabric.routing.note])))


def _fastest(
    backend: JobBackend,
    running: Any,
    offered: list[Plan],
    progress: Progress,
    best: tuple[Plan, Played] | None = None,
) -> tuple[Plan, Played]:
    """A plan is played only if the model gives it a chance. A wrong byte ends the search."""
    others = sorted(offered, key=lambda plan: plan.expected.end_s.max())
    best = best or (others[0], backend.play(running, others.pop(0), progress))
    for plan in others:
        if plan.expected.end_s.max() < (best_s := best[1].end_s.max()) and not any(best[1].wrong):
            played = backend.play(running, plan, progress)
            best = (plan, played) if played.end_s.max() < best_s or any(played.wrong) else best
    return best
