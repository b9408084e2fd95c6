"""Runs a case on the `model` back end."""

from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from bierlab.backends.model.encodings import encodings
from bierlab.backends.model.estimate import Estimate, estimate
from bierlab.collectives.collective import Collective
from bierlab.collectives.schedule import Schedule, multicast
from bierlab.errors import BadInput
from bierlab.experiment.cases import Case, cases
from bierlab.experiment.deployed import phases
from bierlab.experiment.limits import check_routing, check_rows
from bierlab.experiment.measure import Progress
from bierlab.experiment.operations import operation_of, workload
from bierlab.experiment.scenario.hosts import placed_hosts
from bierlab.experiment.scenario.scenario import NEEDING_PACKETS
from bierlab.experiment.spec import Experiment
from bierlab.experiment.summary import ranks_s, summary
from bierlab.report import limits
from bierlab.report.results import Result
from bierlab.routing.routing import Routing
from bierlab.slots import Slots, check_slots
from bierlab.topology.graph import Topology
from bierlab.transport.chunked import UTILISATION
from bierlab.transport.feedback import feedback_sub_domain

_SETUP_PAIRS = 1 << 20
"""In the setup every rank writes to every other. Beyond this many pairs, senders are sampled."""


class ModelBackend:
    notes: tuple[str, ...] = ()
    p4_sha256 = ""

    def __init__(self, experiment: Experiment, topology: Topology, name: str) -> None:
        check_routing(experiment, ranks := len(placed_hosts(experiment, topology)), name)
        refuse_packets(experiment, topology)
        shuffles = "shuffle" in str(experiment.place).lower()
        if experiment.seed and not (shuffles or _draws_routing(experiment, ranks)):
            reason = "would have no effect: the model draws only generated routing"
            experiment.refuse(["seed"], reason)
        self.topology = topology
        self.cases, self.skipped = cases(experiment, topology, check_rows)
        sums = Slots().sums if experiment.slots is None else experiment.slots
        check_slots(sums)
        self._slots = Slots(sums, unasked=True)
        self._circuits = None
        if topology.optical:  # The circuit planner's solver is slow to import.
            from bierlab.experiment.circuits.arrangement import arrange

            self._circuits = arrange(experiment, topology, name, self.cases, self._slots)
        if self._circuits:
            self.cases, self.skipped = self._circuits.cases, self.skipped | self._circuits.skipped

    def start(self) -> "nullcontext[Model]":
        return nullcontext(Model(self._slots))

    def measure(self, running: "Model", case: Case, progress: Progress | None) -> Result:
        if self._circuits:
            return self._circuits.model(case, partial(_measure, running, progress))
        return _measure(running, progress, case, self.topology)


def refuse_packets(experiment: Experiment, topology: Topology) -> None:
    """Refuse what only packets can show."""
    remedy = "needs packets, and the model sends none; use --backend sim"
    experiment.refuse(["cc", "paths", "queue"], remedy)
    experiment.refuse(["pcap", "p4", "repair", "iters", "dtype", *NEEDING_PACKETS], remedy)
    if any(link.loss for link in topology.links):
        raise BadInput(f"loss {remedy}")
    if not topology.optical:
        experiment.refuse(["ocs", "reconfig"], "needs optical switches, as in --topo optical")


def _draws_routing(experiment: Experiment, ranks: int) -> bool:
    """A trace may hold the routing itself, or only what to draw it from."""
    routes_tokens = operation_of(experiment).routes_tokens
    if experiment.trace is None or not routes_tokens:
        return routes_tokens
    drawn, other = (workload(each, ranks) for each in (experiment, replace(experiment, seed=0)))
    return not np.array_equal(drawn.topk_ids, other.topk_ids)


class Model:
    """The switches that are modelled, and the schedules that have been worked out on them."""

    def __init__(self, slots: Slots) -> None:
        self._slots = slots
        self._known: dict[tuple[bytes, Routing], Estimate] = {}

    def estimate(
        self,
        schedule: Schedule,
        routing: Routing,
        progress: Callable[[float], None] = lambda _: None,
    ) -> Estimate:
        # Algorithms can coincide, as MoE's unicast ones do where no rank has two experts.
        if (key := (schedule.digest(), routing)) not in self._known:
            self._known[key] = estimate(schedule, routing, self._slots, progress)
        return self._known[key]


def _measure(model: Model, progress: Progress | None, case: Case, wired: Topology) -> Result:
    collective, schedule, routing = case.collective, case.schedule, case.fabric.routing.on(wired)
    stops = len(collective.computations())
    parts: list[Estimate] = []

    def advance(share: float) -> None:
        if progress:
            progress(case.algo, (len(parts) + share) / (stops + 1))

    advance(0)
    for _step, piece in phases(collective, schedule):
        parts.append(model.estimate(piece, routing, advance))
    details: dict[str, Any] = {}
    if len(parts) > 1:
        details["phases_s"] = [part.completion_s for part in parts]
    if arrivals := parts[-1].arrivals:
        rank = np.argsort(case.hosts)[np.searchsorted(np.sort(case.hosts), arrivals.rank)]
        details |= collective.timings(rank, arrivals.address, arrivals.time_s)
    if costs := encodings(schedule, routing, None if stops else parts[0].routes):
        details["encodings"] = costs
    if doubt := max(part.doubt for part in parts):
        details["doubt"] = doubt
    if (senders := _setup_senders(collective)) < collective.ranks and collective.announcement_bytes:
        details["setup_sample"] = senders
    setup_s, setup_bytes = _setup(model, case, senders)
    completion_s = sum(part.completion_s for part in parts)
    ends_s = [part.ranks_s[case.hosts] for part in parts if part.ranks_s is not None]
    return summary(
        routing.topology,
        case,
        schedule,
        completion_s,
        np.sum([part.link_bytes for part in parts], axis=0).tolist(),
        wrong=None,
        retransmitted_bytes=0,
        setup_s=setup_s,
        setup_bytes=setup_bytes,
        feedback_frames=sum(part.feedback_frames for part in parts),
        limited_by=limits.worst(
            [limits.limit_of(part.completion_s, part.links_s, part.starved) for part in parts],
            [part.completion_s for part in parts],
        ),
        ranks_s=ranks_s(ends_s) if len(ends_s) == len(parts) else [],
        iterations_s=[completion_s],
        details=details,
    )


def _setup_senders(collective: Collective) -> int:
    return min(collective.ranks, _SETUP_PAIRS // collective.ranks)


def _setup(model: Model, case: Case, senders: int) -> tuple[float, int]:
    """The time and bytes of the AllGather that precedes the data, scaled up from `senders`."""
    routing, ranks = case.fabric.routing, case.collective.ranks
    if not (row_bytes := case.collective.announcement_bytes):
        return 0.0, 0
    routing = routing.within(feedback_sub_domain(routing.topology, routing.sub_domain))
    arcs, sender = routing.arcs, np.arange(senders) * ranks // senders
    others = (sender[:, None] + np.arange(1, ranks)) % ranks
    writes = multicast(sender=sender, source=0, length=row_bytes, receivers=others, addresses=0)
    sample = model.estimate(case.mapped(writes), routing)
    # The senders that were left out would each keep every host's link busy for as long.
    scale = ranks / senders
    busy_s = sample.data_bytes * arcs.byte_s / UTILISATION
    longer_s = max(0.0, float(busy_s[arcs.head < arcs.hosts].max() * scale - busy_s.max()))
    return sample.completion_s + longer_s, round(int(sample.link_bytes.sum()) * scale)
