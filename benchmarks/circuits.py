"""Circuit plans carried out: measured beside planned, and where `auto` wins.

python benchmarks/circuits.py [sim|bmv2|builtin]
"""

import os
import platform
import sys
from pathlib import Path
from statistics import median

import bierlab
from bierlab.backends.lab.circuits import set_circuits
from bierlab.optical.circuits import adding, circuits_of, connect
from bierlab.units import format_time

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from support.streams import Stream

PLANES = "optical:nodes=8,planes=2"
PAPER = {"size": "40MB", "link_rate": "50GB/s", "reconfig": "200us"}
SLOWED = {"size": "500KB", "link_rate": "5Mbit", "reconfig": "200ms", "iters": 5}
"""Every time in it is 1,000 times the paper's."""


def run(op, backend, **options):
    results = bierlab.run(bierlab.Experiment(op, PLANES, backend=backend, **options))
    assert results.exact
    return results.results


def figure_5(backend):
    print(f"\nFigure 5 on {backend}")
    for ocs in "strawman", "swot":
        scale = PAPER if backend == "sim" else SLOWED
        (result,) = run("allreduce", backend, algo="rabenseifner", ocs=ocs, **scale)
        planned_s, changes = (result.details["ocs"][key] for key in ("planned_s", "changes"))
        darks_s = [change["dark_s"] for change in changes]
        print(
            f"{ocs:9} planned {format_time(planned_s)}, measured {format_time(result.completion_s)}"
            f" ({result.completion_s / planned_s - 1:+.1%}){' (CPU)' * result.cpu_limited}, "
            f"dark for {format_time(min(darks_s))} to {format_time(max(darks_s))}, "
            f"{result.retransmitted_bytes} bytes resent"
        )


def policies():
    print("\nAllGather in sim at 100 Gbit/s; ring has one pairing, so its swot plan is static")
    print(
        f"{'size':>5}{'dark':>7}{'doubling swot':>15}{'auto':>10}{'ring swot':>11}{'auto':>10}",
        end="",
    )
    print(f"{'multicast auto':>16}")
    for size in "64K", "4M":
        for reconfig in "10us", "200us", "20ms":
            swot, auto = (
                {
                    result.algo: format_time(result.completion_s)
                    for result in run("allgather", "sim", size=size, ocs=ocs, reconfig=reconfig)
                }
                for ocs in ("swot", "auto")
            )
            print(
                f"{size:>5}{reconfig:>7}{swot['doubling']:>15}{auto['doubling']:>10}"
                f"{swot['ring']:>11}{auto['ring']:>10}{auto['multicast']:>16}"
            )


def under_traffic(backend):
    """Turn two rings round 100 times, a plane at a time, under a UDP multicast stream."""
    forwards, members = bierlab.load_topology("topoopt:nodes=5,rings=2"), ["h2", "h3", "h4", "h5"]
    turned = [connect(forwards, link.b, link.a, one_way=True) for link in circuits_of(forwards)]
    with bierlab.Lab.start(forwards, backend) as lab:
        lab.add_group("239.1.1.1", members)
        with Stream(lab, "h1", "239.1.1.1", members, interval_s=0.002) as stream:
            models = [adding(forwards, turned), forwards] * 50
            rounds = [each for model in models for each in set_circuits(lab, model)]
    print(
        f"\n{len(rounds)} changes of 20 ms under {stream.sent} packets to {len(members)} hosts: "
        f"{stream.lost()} lost, {stream.duplicates()} duplicated"
    )
    for field in "drain_s", "dark_s", "tables_s":
        print(f"median {field}: {format_time(median(getattr(each, field) for each in rounds))}")


if __name__ == "__main__":
    backend = sys.argv[1] if len(sys.argv) > 1 else "sim"
    print(f"{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}")
    figure_5(backend)
    if backend == "sim":
        policies()
    else:
        under_traffic(backend)
