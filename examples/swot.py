"""The sweep behind SWOT's headline of 89.7%: what overlapping gains on static and on strawman.

    python examples/swot.py [swot.png]

Planes share 100 GB/s, switch in 200 µs and add 20 µs to each send, as in the authors' code.
"""

import sys

from matplotlib.figure import Figure

from bierlab.collectives.operations.copying import AllToAll
from bierlab.optical.pairings import steps_of
from bierlab.optical.plan import baseline_times_s, make_plan
from bierlab.optical.problem import Problem

SIZES_MB = [2.0**power for power in range(-3, 10)]
FABRICS = (16, 4), (256, 8)


def sweep(nodes, planes):
    """For each size, the time of Bruck's AllToAll by each policy, and the lower bound."""
    rows = []
    for size_mb in SIZES_MB:
        steps = steps_of(AllToAll(nodes, round(size_mb * 1e6)), "bruck")
        problem = Problem(planes, 800e9 / planes, reconfig_s=200e-6, latency_s=20e-6, steps=steps)
        plan = make_plan(problem)
        times_s = {"swot": plan.completion_s, "lower bound": plan.lower_bound_s}
        rows.append(baseline_times_s(problem) | times_s)
    return rows


def gains(rows, baseline):
    return [100 * (1 - row["swot"] / row[baseline]) for row in rows]


def draw(times, saved, rows, nodes, planes):
    for name, style in {
        "static": "s-",
        "strawman": "^-",
        "swot": "o-",
        "lower bound": "k:",
    }.items():
        times.loglog(SIZES_MB, [row[name] * 1e3 for row in rows], style, ms=4, label=name)
    times.set(title=f"Bruck AllToAll, {nodes} nodes, {planes} planes", ylabel="planned time (ms)")
    times.legend()
    for name, style in {"static": "s-", "strawman": "^-"}.items():
        saved.semilogx(SIZES_MB, gains(rows, name), style, ms=4, label=f"on {name}")
    cap = 100 * (1 - 1 / planes)
    saved.axhline(cap, color="C0", ls="--", lw=1, label=f"most possible on static: {cap:g}%")
    saved.set(xlabel="size (MB)", ylabel="time that swot saves (%)", ylim=(-3, 102))
    saved.legend(loc="upper center", ncols=3, fontsize=8, columnspacing=1, frameon=False)


def main(path="swot.png"):
    figure = Figure(figsize=(10, 7), layout="constrained")
    columns = figure.subplots(2, len(FABRICS), sharex=True).T
    for (nodes, planes), (times, saved) in zip(FABRICS, columns, strict=True):
        rows = sweep(nodes, planes)
        draw(times, saved, rows, nodes, planes)
        for baseline in ("static", "strawman"):
            gain, size_mb = max(zip(gains(rows, baseline), SIZES_MB, strict=True))
            print(
                f"{nodes} nodes, {planes} planes: up to {gain:.1f}% less time than {baseline}, "
                f"at {size_mb:g} MB"
            )
    print(
        "The paper reports 89.7% on static (its one-shot). Its formulas allow at most 87.5% on 8\n"
        "planes: static sends each step on one plane, and no plan has more than eight."
    )
    figure.savefig(path, dpi=110)
    print(f"Wrote {path}")


if __name__ == "__main__":
    main(*sys.argv[1:2])
