"""The `bmv2` and `builtin` back ends as a Network: host processes on a Mininet lab."""

import os
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import replace
from math import inf
from threading import Event
from time import monotonic
from typing import NamedTuple

from bierlab.backends.diagnosis import diagnosed
from bierlab.backends.emulated_failures import Failures
from bierlab.backends.emulated_sampling import Sampler
from bierlab.backends.hosts.pool import Pool
from bierlab.backends.hosts.worker import GaveUp
from bierlab.backends.lab.client import Lab
from bierlab.backends.lab.emulation.panel import burst_bytes
from bierlab.backends.lab.spec import Counters
from bierlab.backends.lab.system import cpu
from bierlab.backends.network import Execution, Memory, Progress
from bierlab.backends.script import Script, events_of
from bierlab.backends.standstill import Standstill
from bierlab.errors import BadInput, BierlabError, RunFailed
from bierlab.routing.arcs import arcs_of
from bierlab.routing.trees import Marking, RunTables
from bierlab.topology.graph import Topology
from bierlab.transport.agent import MakeAgent
from bierlab.transport.rate.queues import Queues, fabric_round_trip_s
from bierlab.transport.rate.scheme import PLANNED, Scheme
from bierlab.wire.bier import ETHERTYPE


class _Reading(NamedTuple):
    lab: Counters
    host_threads: dict[int, cpu.CpuTime]
    stolen_s: float


class Emulated:
    """Close it when done. The lab stays up."""

    traces_payloads = False
    dark_s = 0.0
    """Set by a switchboard: how long its circuits take to change."""
    conductor_bytes = 0
    """Counted by a switchboard: what it has sent from a host, as part of the runs."""
    script = Script()
    scheme = PLANNED
    _tables = RunTables()

    def __init__(self, lab: Lab) -> None:
        if not lab.runs_bier:
            raise BadInput("collectives need BIER, and this program lacks its tables")
        self.lab = lab
        self.backend, self.topology, self.queue_bytes = lab.backend, lab.topology, lab.queue_bytes
        self.slots = lab.slots
        self._drops_before = self._drops()
        self.pool = Pool(
            {host.name: lab.socket(host.name, ETHERTYPE) for host in lab.topology.hosts}
        )
        (self._hold,) = lab.rpc.links.hold_trees().descriptors

    def close(self) -> None:
        os.close(self._hold)
        self.pool.close()

    def control_by(self, scheme: Scheme) -> None:
        """From the next `install` on."""
        self.scheme = replace(scheme, queues=scheme.queues._replace(depth_bytes=self.queue_bytes))

    def install(self, tables: RunTables) -> None:
        if self.scheme.ecn:
            tables = tables._replace(markings=_markings(self.topology, self.scheme.queues))
        if tables != RunTables():
            self._tables = tables if tables.trees else self._tables
            self.lab.rpc.links.set_run_tables(tables)

    def execute(
        self, agents: Sequence[MakeAgent], memories: Sequence[Memory], progress: Progress
    ) -> Execution:
        lab, failures = self.lab, Failures(self.lab, self.script.steps)
        self.pool.load(agents, memories)
        bytes_before, drops_before = lab.link_bytes(), lab.queue_drops()
        conducted_before, before = self.conductor_bytes, self._read()
        sampler = Sampler(lab, self.script.expected_s, bytes_before)
        start_s = self.pool.start()
        with _meanwhile(start_s, failures.follow, sampler.follow):
            self._wait(progress, start_s, bytes_before)
        after, events = self._read(), lab.events(start_s)
        link_bytes = _growth(bytes_before, lab.settled_link_bytes())  # The last ACKs take a while.
        outcomes = self.pool.finish(memories)
        own_bytes = sum(o.sent_bytes for o in outcomes) + self.conductor_bytes - conducted_before
        other_bytes = lab.counters().host_bytes - before.lab.host_bytes - own_bytes
        delivered = _growth(before.lab.delivered_bytes, after.lab.delivered_bytes)
        busy_s, wait_s = _cpu_s(before, after)
        lossy = any(link.loss for link in self.topology.links)
        if self.script.steps:
            failures.mend_all()
            self.install(self._tables)
        return Execution(
            reports=[outcome.report for outcome in outcomes],
            scripted=events_of(failures.taken, max(o.report.finished_s for o in outcomes)),
            samples=sampler.samples(),
            link_bytes=link_bytes,
            queue_drops=lab.queue_drops() - drops_before + sum(o.drops for o in outcomes),
            cpu_busy_s=busy_s,
            cpu_wait_s=wait_s,
            other_traffic_bytes=max(0, other_bytes),
            busiest_link_s=self._busiest(delivered)[0],
            events=events,
            lossy=lossy or any(event.kind == "loss" for event in events),
            burst_s=self._burst_s(link_bytes),
        )

    def _read(self) -> _Reading:
        return _Reading(self.lab.counters(), cpu.thread_times(self.pool.pids), cpu.stolen_s())

    def _wait(self, progress: Progress, start_s: float, bytes_before: Sequence[int]) -> None:
        lab, standstill = self.lab, Standstill(self.topology, self.dark_s)

        def advance(chunks: int) -> None:
            try:
                standstill.check(chunks, monotonic())
            except RunFailed as failure:
                raise GaveUp(str(failure)) from None
            progress(chunks)

        try:
            self.pool.wait(advance, lab.check)
        except GaveUp as failure:
            lab.check()
            drops = {
                switch: Counter(counts) - Counter(self._drops_before.get(switch))
                for switch, counts in self._drops().items()
            }
            ignored = {host: status.ignored for host, status in self.pool.statuses.items()}
            link_bytes = _growth(bytes_before, lab.link_bytes())
            events = lab.events(start_s)
            raise diagnosed(failure, self.topology, link_bytes, drops, ignored, events) from None

    def _drops(self) -> dict[str, dict[str, int]]:
        with suppress(BierlabError):  # The switches forward without a controller.
            return self.lab.drops()
        return {}

    def _busiest(self, link_bytes: Sequence[int]) -> tuple[float, float]:
        """How long the busiest link takes for its bytes, and its rate."""
        rates_bps = (arc.link.rate_bps or inf for arc in self.topology.arcs)
        pairs = zip(link_bytes, rates_bps, strict=False)
        return max((sent * 8 / rate, rate) for sent, rate in pairs)

    def _burst_s(self, link_bytes: Sequence[int]) -> float:
        busy_s, rate_bps = self._busiest(link_bytes)
        return burst_bytes(rate_bps) * 8 / rate_bps if busy_s else 0.0


@contextmanager
def _meanwhile(start_s: float, *tasks: Callable[[float, Event], None]) -> Iterator[None]:
    """Each has a thread, and returns once the event is set."""
    over = Event()
    with ThreadPoolExecutor(len(tasks)) as threads:
        running = [threads.submit(task, start_s, over) for task in tasks]
        try:
            yield
        finally:
            over.set()
    for each in running:
        each.result()


def _markings(topology: Topology, queues: Queues) -> tuple[Marking, ...]:
    fabric_s, markings = fabric_round_trip_s(arcs_of(topology, 0.0)), []
    for rate_bps in sorted({link.rate_bps for link in topology.links if link.rate_bps}):
        depth, low, high, _ = queues.at(rate_bps, fabric_s)
        thresholds = (low, high) if queues.pmax else (2 * depth, 2 * depth)
        markings.append(Marking(rate_bps, *thresholds, queues.pmax, depth))
    return tuple(markings)


def _growth(before: Sequence[int], after: Sequence[int]) -> list[int]:
    return [now - was for was, now in zip(before, after, strict=True)]


def _cpu_s(before: _Reading, after: _Reading) -> tuple[float, float]:
    """`Execution.cpu_busy_s` and `cpu_wait_s`."""
    threads = cpu.spent(before.lab.threads, after.lab.threads)
    threads += cpu.spent(before.host_threads, after.host_threads)
    stolen_s = after.stolen_s - before.stolen_s
    return max(map(sum, threads), default=0.0), sum(each.wait_s for each in threads) + stolen_s
