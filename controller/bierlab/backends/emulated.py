"""The `bmv2` and `builtin` back ends as a Network: host processes on a Mininet lab."""

import os
from collections.abc import Sequence
from math import inf
from pathlib import Path
from time import monotonic

from bierlab.backends.hosts.pool import Pool
from bierlab.backends.lab.client import Lab
from bierlab.backends.lab.flush import settled_link_bytes
from bierlab.backends.lab.panel import burst_bytes
from bierlab.backends.network import Execution, Memory, Progress
from bierlab.backends.standstill import Standstill
from bierlab.transport.agent import MakeAgent
from bierlab.wire.bier import ETHERTYPE


class Emulated:
    """Close it when done. The lab stays up."""

    dark_s = 0.0
    """Set by a switchboard: how long its circuits take to change."""

    def __init__(self, lab: Lab) -> None:
        self.lab = lab
        self.backend, self.topology, self.queue_bytes = lab.backend, lab.topology, lab.queue_bytes
        self.pool = Pool(
            {host.name: lab.socket(host.name, ETHERTYPE) for host in lab.topology.hosts}
        )

    def close(self) -> None:
        self.pool.close()

    def execute(
        self, agents: Sequence[MakeAgent], memories: Sequence[Memory], progress: Progress
    ) -> Execution:
        lab = self.lab
        self.pool.load(agents, memories)
        bytes_before, drops_before, cpu_before = lab.link_bytes(), lab.queue_drops(), lab.cpu_s()
        standstill = Standstill(self.topology, self.dark_s)
        idle_before = _idle_s()
        start_s = self.pool.start()
        notice_s = start_s - monotonic()
        self.pool.wait(lambda chunks: progress(standstill.check(chunks, monotonic())), lab.check)
        elapsed_s, idle_s = monotonic() - start_s, _idle_s() - idle_before - notice_s
        cpu_s = [spent - cpu_before[switch] for switch, spent in lab.cpu_s().items()]
        bytes_after = settled_link_bytes(lab)  # The last ACKs are still on their way.
        outcomes = self.pool.finish(memories)
        cpu_s += [outcome.cpu_s for outcome in outcomes]
        link_bytes = [a - b for a, b in zip(bytes_after, bytes_before, strict=True)]
        return Execution(
            reports=[outcome.report for outcome in outcomes],
            link_bytes=link_bytes,
            queue_drops=lab.queue_drops() - drops_before + sum(o.drops for o in outcomes),
            cpu_busy=max(*cpu_s, elapsed_s - idle_s) / elapsed_s,
            burst_s=self._burst_s(link_bytes),
        )

    def _burst_s(self, link_bytes: Sequence[int]) -> float:
        rates_bps = (arc.link.rate_bps or inf for arc in self.topology.arcs)
        busy_s, rate_bps = max(
            (sent * 8 / rate, rate) for sent, rate in zip(link_bytes, rates_bps, strict=False)
        )
        return burst_bytes(rate_bps) * 8 / rate_bps if busy_s else 0.0


def _idle_s() -> float:
    """How long the cores that this process may use have idled, on average (proc_stat(5))."""
    ours = {f"cpu{core}" for core in os.sched_getaffinity(0)}
    rows = [line.split() for line in Path("/proc/stat").read_text().splitlines()]
    ticks = sum(int(row[4]) + int(row[5]) for row in rows if row[0] in ours)
    return ticks / os.sysconf("SC_CLK_TCK") / len(ours)
