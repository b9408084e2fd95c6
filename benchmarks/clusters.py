"""Multicast against the best unicast on every fabric, and our baselines against DeepEP's table.

All in `model`, since `sim` would take many minutes.
"""

import numpy as np
import tables

from bierlab import Experiment, load_topology, run
from bierlab.collectives.workload.load import load_workload
from bierlab.optical.circuits import connected
from bierlab.report.limits import SLOTS
from bierlab.topology.registry import generators

CLUSTERS = "h800:servers=4", "h100:servers=4", "mesh-servers:servers=4", "h800:servers=8"
GPUS = 8
# DeepEP V1 on H800 (deepseek-ai/DeepEP, docs/legacy.md): dispatch and combine, by ranks.
LOW_LATENCY_US = {8: (77, 114), 16: (118, 195), 32: (155, 273), 64: (173, 314), 128: (192, 369)}
LOW_LATENCY_US[256] = 194, 360
NORMAL_GB_PER_S = {8: (153, 158), 16: (43, 43), 32: (58, 57), 64: (51, 50)}
UNGROUPED = {"experts": 256, "top_k": 8}
DEEPEP_HEADINGS = (
    "Ranks",
    *(f"{op}{of}" for op in ("Dispatch", "Combine") for of in ("", ": DeepEP's")),
)


def modelled(op, topo, **options):
    return run(Experiment(op, topo, backend="model", **options))


def fastest_unicast(results):
    unicast = (result for result in results.results if not result.is_multicast)
    return min(unicast, key=lambda result: result.completion_s)


def marked(text, result):
    return (
        text + " (rough)" * ("doubt" in result.details) + " (slots)" * (result.limited_by == SLOTS)
    )


def over_bound(result):
    return marked(f"{result.completion_s / result.bound_s:.2f}", result)


def in_us(result):
    return marked(f"{result.completion_s * 1e6:,.0f}", result)


def bounds(op: str, size: str = "256M"):
    """Time over the bound on each generator, with its defaults."""
    yield "Topology", "Ranks", "Multicast", "Best unicast", "Which is"
    for name in generators():
        if connected(topology := load_topology(name)):
            results = modelled(op, name, size=size)
            best = fastest_unicast(results)
            ratios = over_bound(results["multicast"]), over_bound(best)
            yield f"`{name}`", len(topology.hosts), *ratios, best.algo


def moe(skew: float = 0, host_delay: str = "0"):
    """Dispatch and combine of DeepSeek-V3's tokens, 128 a rank."""
    algos = "multicast", "per-expert", "per-server"
    headings = "Best unicast over multicast", "Its bytes on NICs, over multicast's"
    yield "Time, µs", "Bound", *algos, "Best unicast", *headings
    for topo in CLUSTERS:
        results = modelled("moe", topo, skew=skew, host_delay=host_delay)
        ours, best = results["multicast"], fastest_unicast(results)
        times = *(in_us(results[algo]) for algo in algos), f"{in_us(best)} {best.algo}"
        gains = best.completion_s / ours.completion_s, best.tiers["nic"] / ours.tiers["nic"]
        yield f"`{topo}`", round(ours.bound_s * 1e6), *times, *(f"{gain:.2f}" for gain in gains)


def beside(ours, theirs):
    for own, published in zip(ours, theirs, strict=True):
        yield from (f"{own:.0f} ({own / published - 1:+.0%})", published)


def like_deepep(ranks):
    """Within one server, packed routes would add the idle NICs, which DeepEP does not."""
    return {"routes": "shortest"} if ranks == GPUS else {}


def low_latency():
    """`per-expert`, in µs. DeepEP adds 16 bytes to a token, and its test has no expert groups."""
    yield DEEPEP_HEADINGS
    for ranks, published in LOW_LATENCY_US.items():
        topo, options = f"h800:servers={ranks // GPUS}", UNGROUPED | {"algo": "per-expert"}
        options |= like_deepep(ranks)
        there = modelled("moe-dispatch", topo, token_bytes=7408, **options)
        back = modelled("moe-combine", topo, **options)
        times_us = (each["per-expert"].completion_s * 1e6 for each in (there, back))
        yield ranks, *beside(times_us, published)


def normal(tokens: int = 4096):
    """`per-server`, in GB/s. A token counts once for each server that it goes to, its own too.

    Within one server, it counts once for each rank. It goes to at most four servers.
    """
    yield DEEPEP_HEADINGS
    for ranks, published in NORMAL_GB_PER_S.items():
        shape = {"tokens": tokens} | (UNGROUPED if ranks <= 4 * GPUS else {})
        algo, places = ("per-server", ranks // GPUS) if ranks > GPUS else ("per-rank", ranks)
        result = modelled(
            "moe", f"h800:servers={ranks // GPUS}", algo=algo, **shape, **like_deepep(ranks)
        )[algo]
        workload = load_workload(ranks, **shape)
        reached = np.sort(workload.topk_ids * places // workload.experts)
        copies = (len(reached) + np.count_nonzero(np.diff(reached))) / ranks
        sizes = zip(
            (workload.token_bytes, 2 * workload.hidden), result.phases_s.values(), strict=True
        )
        yield ranks, *beside((copies * size / time_s / 1e9 for size, time_s in sizes), published)


if __name__ == "__main__":
    tables.main(bounds, moe, low_latency, normal)
