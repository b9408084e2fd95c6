"""Draws a topology, plain or with each direction of each link coloured by its load."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.collections import LineCollection
from matplotlib.colors import ListedColormap, Normalize, to_rgba_array
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patheffects import withStroke
from matplotlib.ticker import EngFormatter, PercentFormatter
from numpy.typing import ArrayLike

from bierlab.report.drawing import check_figure_path, save_figure
from bierlab.report.topology_layout import (
    CURVE_POINTS,
    Layout,
    Points,
    curves,
    idle_optical,
    lay_out,
)
from bierlab.topology.graph import Host, Link, Ocs, Switch, Topology

SHARE = "%"
"""The unit of loads that are shares of a link's rate, from 0 to 1."""
_LOAD_COLOURS = ListedColormap(colormaps["plasma_r"](np.linspace(0.1, 1, 256)))
_CIRCUIT_COLOURS = ("#d55e00", "#009e73", "#cc79a7", "#e69f00", "#7b52ab", "#56b4e9")
_CABLE, _FAINT, _INK = "#7c8794", "#cfd4da", "#1c2530"
_NODES = {"host": ("o", "#ffffff"), "switch": ("s", "#cfe3f7"), "optical switch": ("D", "#fde3c8")}
_MAX_ARROWS = 600
_MAX_VECTOR_LINKS = 5000
_LARGEST_NODE_PT = 24
_SMALLEST_LABELLED_PT = 9
_MAX_LABELS_BESIDE = 100


def topology_figure(
    topology: Topology,
    loads: Mapping[str, ArrayLike] | None = None,
    unit: str = "B",
) -> Figure:
    """The topology, or a panel for each title in `loads`, all on one colour scale.

    A load array is in the order of `topology.arcs`. Half of a link shows what leaves that end.
    A link whose load is NaN is left out, and so is its host.
    """
    panels = {title: np.asarray(each, float) for title, each in (loads or {}).items()}
    for each in panels.values():
        if each.shape != (len(topology.arcs),):
            raise ValueError(f"{each.shape} loads for {len(topology.arcs)} directed links")
    absent = {
        topology.arcs[i].src.node for each in panels.values() for i in np.isnan(each).nonzero()[0]
    }
    absent &= topology.attachment.keys()
    layout = lay_out(topology)
    paths = curves(topology, layout)
    layout = replace(layout, at={name: at for name, at in layout.at.items() if name not in absent})
    drawn = [not absent & {link.a.node, link.b.node} for link in topology.links]
    box = _box(np.append(paths[drawn], list(layout.at.values())), layout.gap * 0.6)
    figure, grid, inches_per_unit = _canvas(box, layout.gap, max(len(panels), 1))
    size_pt = float(np.clip(layout.gap * inches_per_unit * 72 * 0.72, 2, _LARGEST_NODE_PT))
    most = max((np.nanmax(each) for each in panels.values()), default=1)
    scale = Normalize(0, 1 if unit == SHARE else most or 1)
    for axes, title in zip(grid, panels or [topology.name], strict=True):
        if panels:
            _draw_loads(axes, topology, paths, panels[title], scale, size_pt)
        else:
            _draw_links(axes, topology, paths, size_pt)
        _draw_nodes(axes, topology, layout, size_pt)
        axes.set_title(title, fontsize=11, color=_INK, parse_math=False)
    if panels:
        bar = figure.colorbar(
            ScalarMappable(scale, _LOAD_COLOURS),
            ax=grid,
            location="bottom",
            shrink=0.5,
            aspect=40,
            pad=0.02,
            format=PercentFormatter(1) if unit == SHARE else EngFormatter(unit),
        )
        what = "utilisation" if unit == SHARE else "load"
        bar.set_label(f"{what} in the direction of the arrow (grey: none)", fontsize=9)
    else:
        _add_legend(figure, topology)
    return figure


def draw_topology(topology: Topology, path: Path | str) -> None:
    """Write a PNG, SVG or PDF, as the suffix says."""
    check_figure_path(path := Path(path))
    save_figure(topology_figure(topology), path)


def _box(points: Points, margin: float) -> tuple[complex, complex]:
    low = complex(points.real.min() - margin, points.imag.min() - margin)
    return low, complex(points.real.max() + margin, points.imag.max() + margin)


def _canvas(
    box: tuple[complex, complex], gap: float, panels: int
) -> tuple[Figure, list[Axes], float]:
    """Wide panels go one above another, and others side by side."""
    low, high = box
    span = high - low
    longest = max(span.real, span.imag)
    inches_per_unit = float(np.clip(0.5 * longest / gap, 5, 12 if panels == 1 else 8)) / longest
    rows, columns = (panels, 1) if span.real > 1.3 * span.imag else (1, panels)
    size = span * inches_per_unit
    inches = (max(columns * size.real, 4) + 0.2, rows * (size.imag + 0.5) + 0.6)
    figure = Figure(figsize=inches, layout="constrained")
    grid = list(figure.subplots(rows, columns, squeeze=False).flat)
    for axes in grid:
        axes.set(xlim=(low.real, high.real), ylim=(low.imag, high.imag), aspect="equal")
        axes.set_axis_off()
    return figure, grid, inches_per_unit


def _draw_links(axes: Axes, topology: Topology, paths: Points, size_pt: float) -> None:
    planes = {ocs.name: i for i, ocs in enumerate(topology.optical)}

    def colour(link: Link) -> str:
        if link.ocs:
            return _CIRCUIT_COLOURS[planes[link.ocs] % len(_CIRCUIT_COLOURS)]
        return _FAINT if link.management else _CABLE

    colours = to_rgba_array([colour(link) for link in topology.links])
    management = np.array([link.management for link in topology.links])
    width = _line_width(size_pt, len(paths))
    _lines(axes, paths[management], colours[management], width * 0.8, linestyles="dashed")
    _lines(axes, paths[~management], colours[~management], width)
    one_way = np.array([link.one_way for link in topology.links])
    _arrows(axes, paths[one_way], colours[one_way], CURVE_POINTS * 2 // 3, size_pt)


def _draw_loads(
    axes: Axes, topology: Topology, paths: Points, loads: Any, scale: Normalize, size_pt: float
) -> None:
    middle = CURVE_POINTS // 2
    halves = []
    for link, path in zip(topology.links, paths, strict=True):
        halves += [path[::2]] if link.one_way else [path[: middle + 1], path[: middle - 1 : -1]]
    order = np.argsort(loads, kind="stable")  # the busiest on top
    order = order[~np.isnan(loads[order])]
    ordered, busy = np.array(halves)[order], loads[order] > 0
    colours = np.where(busy[:, None], _LOAD_COLOURS(scale(loads[order])), to_rgba_array(_FAINT))
    _lines(axes, ordered, colours, _line_width(size_pt, len(paths)) * np.where(busy, 1.8, 0.8))
    _arrows(axes, ordered[busy], colours[busy], middle - 1, size_pt)


def _line_width(size_pt: float, links: int) -> float:
    return float(np.clip(min(max(size_pt / 14, 0.7), 14 / links**0.5), 0.15, 1.4))


def _lines(axes: Axes, paths: Points, colours: Any, widths: Any, **style: Any) -> None:
    segments = list(np.stack([paths.real, paths.imag], axis=-1))
    dense = len(paths) > _MAX_VECTOR_LINKS
    lines = LineCollection(segments, colors=colours, linewidths=widths, rasterized=dense, **style)
    axes.add_collection(lines, autolim=False).set_zorder(1)


def _arrows(axes: Axes, paths: Points, colours: Any, point: int, size_pt: float) -> None:
    if not 0 < len(paths) <= _MAX_ARROWS:
        return
    at, heading = paths[:, point], np.exp(1j * np.angle(paths[:, point] - paths[:, point - 1]))
    length_in = np.clip(size_pt * 0.42, 3, 9) / 72
    axes.quiver(
        at.real, at.imag, heading.real, heading.imag, color=colours, pivot="middle", zorder=2,
        units="inches", scale_units="inches", scale=1 / length_in, width=length_in / 5,
        headwidth=4.5, headlength=5, headaxislength=4.5,
    )  # fmt: skip


def _draw_nodes(axes: Axes, topology: Topology, layout: Layout, size_pt: float) -> None:
    idle = idle_optical(topology)
    if fibres := [[layout.at[ocs.name], layout.at[p.node]] for ocs in idle for p in ocs.ports]:
        width = _line_width(size_pt, len(fibres))
        _lines(axes, np.array(fibres), _CIRCUIT_COLOURS[0], width, linestyles="dotted")
    shown: dict[str, Sequence[Host | Switch | Ocs]] = {
        "host": [host for host in topology.hosts if host.name in layout.at],
        "switch": topology.switches,
        "optical switch": idle,
    }
    for kind, nodes in shown.items():
        marker, fill = _NODES[kind]
        points = np.array([layout.at[node.name] for node in nodes], np.complex128)
        size = size_pt if kind == "host" else min(size_pt * layout.switch_scale, _LARGEST_NODE_PT)
        axes.scatter(
            points.real, points.imag, size**2, fill, marker=marker, zorder=3, clip_on=False,
            edgecolors=_INK, linewidths=min(0.8, size / 16),
            rasterized=len(nodes) > _MAX_VECTOR_LINKS,
        )  # fmt: skip
        _label(axes, [node.name for node in nodes], points, size)


def _label(axes: Axes, names: Sequence[str], points: Points, size_pt: float) -> None:
    """Short names go inside their markers, and long ones above."""
    for name, point in zip(names, points, strict=True):
        xy = point.real, point.imag
        style: dict[str, Any] = {"ha": "center", "color": _INK, "zorder": 4, "in_layout": False}
        if len(name) <= 4 and size_pt >= _SMALLEST_LABELLED_PT:
            font_pt = min(8, size_pt * 1.2 / max(len(name), 2.6))
            axes.text(*xy, name, va="center_baseline", fontsize=font_pt, **style)
        elif len(name) > 4 and len(names) <= _MAX_LABELS_BESIDE:
            style |= {"path_effects": [withStroke(linewidth=2, foreground="white")], "va": "bottom"}
            style["fontsize"] = np.clip(size_pt * 0.6, 5, 7.5)
            axes.annotate(name, xy, (0, size_pt / 2 + 1), textcoords="offset points", **style)


def _add_legend(figure: Figure, topology: Topology) -> None:
    def node(kind: str) -> Line2D:
        marker, fill = _NODES[kind]
        return Line2D([], [], ls="", marker=marker, mfc=fill, mec=_INK, label=kind)

    entries = [node("host"), node("switch")]
    if idle_optical(topology):
        entries.append(node("optical switch"))
    if any(link.ocs for link in topology.links):
        entries.append(Line2D([], [], color=_CIRCUIT_COLOURS[0], label="circuit (coloured by OCS)"))
    if any(link.management for link in topology.links):
        entries.append(Line2D([], [], color=_FAINT, ls="dashed", label="management"))
    figure.legend(handles=entries, loc="outside lower center", ncols=4, frameon=False, fontsize=8)
