"""Algorithms side by side: time beside its bound, and bytes on the wire."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from operator import attrgetter
from statistics import median
from typing import Any, NamedTuple

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import FuncFormatter, LogLocator, NullLocator

from bierlab.report.drawing import colours, doubts, label, tick_in_bytes
from bierlab.report.results import Result
from bierlab.report.studies import Axis
from bierlab.units import format_size, format_time

Points = Sequence[tuple[float, Result]]
_MARKERS = "osD^vPX<>"
_MOST_TICKS = 6
_LOG_RANGE = 7.9
_DOUBTS = {
    "emulator": "CPU-limited or too short: the emulator set this time",
    "shared": "shared with other traffic",
    "faults": "with faults during the run",
}
_BOUND: dict[str, Any] = {"color": "#1c2530", "ls": "--", "lw": 1.1, "label": "lower bound"}


class _Measure(NamedTuple):
    title: str
    of: Callable[[Result], float]
    show: Callable[[float], str]


_TIME = _Measure("completion time", attrgetter("completion_s"), format_time)
_BYTES = _Measure("bytes on all links", attrgetter("real_bytes"), format_size)


def bars_figure(results: Sequence[Result]) -> Figure:
    """A bar for each algorithm, at one size: the median and the range of its results."""
    by_algo = _grouped([(result.algo, result) for result in results])
    figure = Figure(figsize=(10, 1.0 + 0.36 * len(by_algo)), layout="constrained")
    time, wire = figure.subplots(1, 2, sharey=True)
    _bars(time, by_algo, _TIME)
    _bars(wire, by_algo, _BYTES)
    time.set_yticks(range(len(by_algo)), map(label, by_algo), parse_math=False)
    time.invert_yaxis()
    bound_s = median(result.bound_s for result in results)
    keys: list[Any] = [time.axvline(bound_s, **_BOUND)]
    keys[0].set_label(f"lower bound, {format_time(bound_s)}")
    if text := _explained(results):
        keys.append(Patch(facecolor="0.5", edgecolor="white", hatch="///", label=text))
    _legend(figure, keys)
    return figure


def lines_figure(axis: Axis, points: Points) -> Figure:
    """A line for each algorithm along an axis: the median and the range at each place."""
    figure = Figure(figsize=(10, 3.9), layout="constrained")
    time, wire = figure.subplots(1, 2)
    keys = _lines(time, points, _TIME)
    _lines(wire, points, _BYTES)
    by_place = dict(sorted(_grouped(points).items()))
    bounds_s = [median(result.bound_s for result in here) for here in by_place.values()]
    keys += time.plot(list(by_place), bounds_s, **_BOUND)
    for axes, measure in (time, _TIME), (wire, _BYTES):
        _scale_x(axes, axis, list(by_place))
        _scale_y(axes, measure)
    if text := _explained([result for _, result in points]):
        keys.append(Line2D([], [], color="0.3", ls="", marker="o", mfc="white", label=text))
    _legend(figure, keys)
    return figure


def _grouped(pairs: Sequence[tuple[Any, Any]]) -> dict[Any, list[Any]]:
    grouped = defaultdict(list)
    for key, value in pairs:
        grouped[key].append(value)
    return grouped


def _marks(results: Sequence[Result], measure: _Measure) -> list[str]:
    """Other traffic and faults change the bytes too. A slow emulator changes only the time."""
    found = dict.fromkeys(mark for result in results for mark in doubts(result))
    return [mark for mark in found if measure is _TIME or mark != "emulator"]


def _explained(results: Sequence[Result]) -> str:
    return ";\n".join(_DOUBTS[mark] for mark in _marks(results, _TIME))


def _bars(axes: Axes, by_algo: dict[str, list[Result]], measure: _Measure) -> None:
    palette = colours(results[0] for results in by_algo.values())
    for row, (algo, results) in enumerate(by_algo.items()):
        values, marks = [measure.of(result) for result in results], _marks(results, measure)
        hatch = "///" * bool(marks)
        axes.barh(row, median(values), 0.7, color=palette[algo], ec="white", hatch=hatch)
        axes.hlines(row, min(values), max(values), "#1c2530", lw=1.2)
        text = measure.show(median(values)) + f" ({', '.join(marks)})" * bool(marks)
        axes.annotate(text, (max(values), row), (5, 0), textcoords="offset points", va="center")
    axes.set_xlim(0, axes.dataLim.x1 * 1.32 or 1)
    axes.set_title(measure.title, loc="left", fontsize=11)
    axes.set_xticks([])
    axes.tick_params(length=0)
    for side in ("top", "right", "bottom"):
        axes.spines[side].set_visible(False)


def _lines(axes: Axes, points: Points, measure: _Measure) -> list[Line2D]:
    by_algo = _grouped([(result.algo, (place, result)) for place, result in points])
    palette, keys = colours(result for _, result in points), []
    for index, (algo, own) in enumerate(by_algo.items()):
        by_place = dict(sorted(_grouped(own).items()))
        values = [[measure.of(result) for result in here] for here in by_place.values()]
        places, middles = list(by_place), list(map(median, values))
        # Lines often coincide. Markers of several sizes leave each in sight.
        style: dict[str, Any] = {"color": palette[algo], "marker": _MARKERS[index % len(_MARKERS)]}
        on_top = own[0][1].is_multicast
        style |= {"ms": 4.5, "zorder": 3} if on_top else {"ms": max(5, 9.5 - index)}
        keys += axes.plot(places, middles, lw=1.4, label=label(algo), **style)
        axes.vlines(places, list(map(min, values)), list(map(max, values)), palette[algo], lw=1)
        for place, middle in zip(places, middles, strict=True):
            if _marks(by_place[place], measure):
                axes.plot(place, middle, mfc="white", **style)
    return keys


def _scale_x(axes: Axes, axis: Axis, places: list[float]) -> None:
    if 0 < places[0] * 3.9 < places[-1]:
        axes.set_xscale("log")
    low, high = axes.xaxis.get_transform().transform([places[0], places[-1]])
    ticks, last = [], float("-inf")
    for place, drawn in zip(places, axes.xaxis.get_transform().transform(places), strict=True):
        if drawn - last >= (high - low) / _MOST_TICKS:
            ticks.append(place)
            last = drawn
    axes.set_xticks(ticks, map(axis.show, ticks))
    axes.xaxis.set_minor_locator(NullLocator())
    axes.set_xlabel(axis.label)


def _scale_y(axes: Axes, measure: _Measure) -> None:
    low, high = axes.dataLim.intervaly
    if 0 < low * _LOG_RANGE < high:
        axes.set_yscale("log")
        base, subs = (
            (4, (1.0,)) if measure is _BYTES else (10, (1.0, 3.0)[: 1 + (high < low * 1e3)])
        )
        axes.yaxis.set_major_locator(LogLocator(base, subs))
        axes.yaxis.set_minor_locator(NullLocator())
    else:
        axes.set_ylim(0, high * 1.08 or 1)
        if measure is _BYTES:
            tick_in_bytes(axes.yaxis, high)
    axes.yaxis.set_major_formatter(FuncFormatter(lambda value, _: measure.show(value)))
    axes.set_title(measure.title, loc="left", fontsize=11)
    axes.grid(color="#e3e7ec", lw=0.7)
    for side in ("top", "right"):
        axes.spines[side].set_visible(False)


def _legend(figure: Figure, keys: Sequence[Any]) -> None:
    names = [key.get_label() for key in keys]
    legend = figure.legend(keys, names, loc="outside lower center", ncols=6, frameon=False)
    for text in legend.get_texts():
        text.set_parse_math(False)
