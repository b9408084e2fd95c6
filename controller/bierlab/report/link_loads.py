"""Where a run's bytes went: on a map of the topology or, without one, link by link."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import accumulate
from operator import attrgetter

from matplotlib.figure import Figure

from bierlab.optical.circuits import with_circuits
from bierlab.report.drawing import colours, label, tick_in_bytes
from bierlab.report.results import Result
from bierlab.report.topology_figure import topology_figure
from bierlab.topology.graph import Link, Port, Topology
from bierlab.units import format_size

_Key = tuple[str, str, int]
"""From, to, and which of several parallel links."""


def rivals(results: Sequence[Result]) -> list[Result]:
    """The fastest multicast algorithm, and the unicast one that moved the fewest bytes.

    Where there is only one kind, its two leanest.
    """
    right = [result for result in results if not result.wrong]
    by_bytes = sorted(right or results, key=attrgetter("wire_bytes"))
    multicast = [result for result in by_bytes if result.is_multicast]
    unicast = [result for result in by_bytes if not result.is_multicast]
    if not (multicast and unicast):
        return by_bytes[:2]
    return [min(multicast, key=attrgetter("completion_s")), unicast[0]]


def map_figure(topology: Topology, results: Sequence[Result]) -> Figure | None:
    """A panel for each result. None if they name links that the topology lacks."""
    loads = [_loads(result) for result in results]
    topology = _with_used_circuits(topology, loads)
    keys = _arc_keys(topology)
    if any(each.keys() - set(keys) for each in loads):
        return None
    panels = {
        f"{label(result.algo)}: {format_size(result.wire_bytes)} in all, "
        f"{format_size(max(each.values(), default=0))} on the busiest link": [
            each.get(key, 0) for key in keys
        ]
        for result, each in zip(results, loads, strict=True)
    }
    figure = topology_figure(topology, panels)
    colour_bar = figure.axes[-1]
    tick_in_bytes(colour_bar.xaxis, colour_bar.get_xlim()[1])
    return figure


def ranking_figure(results: Sequence[Result]) -> Figure:
    """Every directed link's load, from the busiest down."""
    figure = Figure(figsize=(10, 3.2), layout="constrained")
    axes, palette, steps = figure.subplots(), colours(results), []
    for result in results:
        levels = sorted(Counter(link.wire_bytes for link in result.links).items(), reverse=True)
        edges = [0, *accumulate(links for _, links in levels)]
        loads = [load for load, _ in levels]
        steps.append(axes.stairs(loads, edges, color=palette[result.algo], lw=1.6, baseline=None))
    legend = axes.legend(steps, [label(result.algo) for result in results], frameon=False)
    for text in legend.get_texts():
        text.set_parse_math(False)
    axes.set(xlabel="directed links, busiest first", ylabel="bytes carried", ylim=(0, None))
    axes.set_xscale("symlog", linthresh=1, linscale=0.3)  # The few busiest matter most.
    axes.xaxis.set_major_formatter("{x:,.0f}")
    axes.set_xlim(left=0)
    tick_in_bytes(axes.yaxis, axes.get_ylim()[1])
    for side in ("top", "right"):
        axes.spines[side].set_visible(False)
    return figure


def _loads(result: Result) -> dict[_Key, int]:
    keys = _numbered((link.src, link.dst) for link in result.links)
    pairs = zip(keys, result.links, strict=True)
    return {key: link.wire_bytes for key, link in pairs if link.wire_bytes}


def _arc_keys(topology: Topology) -> list[_Key]:
    return _numbered((arc.src.node, arc.dst.node) for arc in topology.arcs)


def _numbered(ends: Iterable[tuple[str, str]]) -> list[_Key]:
    seen: Counter[tuple[str, str]] = Counter()
    keys = []
    for pair in ends:
        keys.append((*pair, seen[pair]))
        seen[pair] += 1
    return keys


def _with_used_circuits(topology: Topology, loads: Sequence[dict[_Key, int]]) -> Topology:
    """A plan makes circuits that the topology does not list. They replace those that it does."""
    used = {key for each in loads for key in each}
    if not topology.optical or used <= set(_arc_keys(topology)):
        return topology
    switches = {switch.name for switch in topology.switches}
    circuits = [
        Link(Port(src, 0), Port(dst, 0), ocs=topology.optical[0].name, one_way=True)
        for src, dst, _ in sorted(used - set(_arc_keys(with_circuits(topology, []))))
        if {src, dst} <= switches
    ]
    # Results do not say which plane made a circuit, and the other planes must not look idle.
    return replace(with_circuits(topology, circuits), optical=topology.optical[:1])
