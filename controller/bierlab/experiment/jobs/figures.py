"""The results of jobs, worked out alike for every back end."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from bierlab.arrays import largest
from bierlab.collectives.registry import algorithms
from bierlab.experiment.jobs.backends import Played
from bierlab.experiment.jobs.exposure import free_ends_s
from bierlab.experiment.jobs.plan import Plan
from bierlab.jobs.graph import Graph
from bierlab.report.job_results import JobResult, TaskResult
from bierlab.report.results import LinkBytes, Result
from bierlab.topology.graph import Topology
from bierlab.topology.tiers import tiers


def job_results(variant: str, plan: Plan, played: Played) -> list[JobResult]:
    graph, found, free_s = plan.graph, [], free_ends_s(plan.graph, plan.expected)
    for index, job in enumerate(graph.jobs):
        own = [number for number, node in enumerate(graph.nodes) if node.job == index]
        parts = slice(graph.nodes[own[0]].parts.start, graph.nodes[own[-1]].parts.stop)
        completion_s = float(played.end_s[parts].max())
        found.append(
            JobResult(
                name=job.name,
                algo=variant,
                completion_s=completion_s,
                wrong=played.wrong[index],
                exposed_s=max(0.0, completion_s - float(free_s[parts].max())),
                tokens_per_s=job.tokens / completion_s if job.tokens and completion_s else None,
                tasks=[_task(number, plan, played) for number in own],
            )
        )
    return found


def _task(number: int, plan: Plan, played: Played) -> TaskResult:
    node = plan.graph.nodes[number]
    parts = slice(node.parts.start, node.parts.stop)
    starts_s, ends_s = played.start_s[parts].tolist(), played.end_s[parts].tolist()
    timed = "wait" if node.task.compute is None else "compute"
    return TaskResult(
        name=node.task.name,
        start_s=min(starts_s),
        end_s=max(ends_s),
        kind=plan.works[number].op if number in plan.works else timed,
        algo=plan.algos.get(number),
        hosts=[plan.graph.hosts[rank] for rank in node.ranks],
        starts_s=starts_s,
        ends_s=ends_s,
    )


def overall(
    variant: str, plan: Plan, played: Played, jobs: Sequence[JobResult], topology: Topology
) -> Result:
    """All the jobs together, in the form of a collective's result."""
    graph, sent = plan.graph, played.link_bytes.tolist()
    by_tier: Counter[str] = Counter()
    for tier, count in zip(tiers(topology), sent, strict=True):
        by_tier[tier] += count
    used = (algorithms(work.op).get(plan.algos[node]) for node, work in plan.works.items())
    planned = plan.rewiring.details() if plan.rewiring else {}
    return Result(
        op="job",
        algo=variant,
        ranks=len(set(graph.rank_of)),
        wrong=None if None in played.wrong else sum(filter(None, played.wrong)),
        completion_s=max(job.completion_s for job in jobs),
        bound_s=_busiest_rank_s(graph),
        wire_bytes=sum(sent),
        **{**played.figures, "details": planned | played.figures.get("details", {})},
        uses_multicast=any(each and each.multicast for each in used),
        tiers=by_tier,
        ranks_s=largest(played.end_s, np.array(graph.rank_of), len(graph.hosts)).tolist(),
        links=[
            LinkBytes(src=arc.src.node, dst=arc.dst.node, wire_bytes=count)
            for arc, count in zip(topology.arcs, sent, strict=True)
        ],
    )


def _busiest_rank_s(graph: Graph) -> float:
    busy_s = np.zeros(len(graph.hosts))
    for node in graph.nodes:
        if node.task.compute is not None:
            busy_s[list(node.ranks)] += node.times_s
    return float(busy_s.max())
