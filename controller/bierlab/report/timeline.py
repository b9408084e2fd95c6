"""Circuit plans drawn as timelines: a row for each plane, a bar for each send or dark time."""

from collections.abc import Mapping

from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import EngFormatter

from bierlab.optical.plan import Plan
from bierlab.optical.replay import Span
from bierlab.units import format_time

_COLOURS = colormaps["Set3"]
_LIGHT = [0, 2, 3, 4, 5, 6, 7, 9, 10, 11, 1]
"""Set3 without its grey, which would look like a dark time."""
_BARRIERS_DRAWN = 64


def timeline_figure(plans: Mapping[str, Plan]) -> Figure:
    """The plans under their titles, one above another on the same time axis."""
    heights = [0.9 + 0.38 * plan.problem.planes for plan in plans.values()]
    figure = Figure(figsize=(10, 0.6 + sum(heights)), layout="constrained")
    rows = figure.subplots(len(plans), sharex=True, squeeze=False, height_ratios=heights)[:, 0]
    longest_s = max(plan.completion_s for plan in plans.values())
    for axes, (title, plan) in zip(rows, plans.items(), strict=True):
        _draw(axes, plan, longest_s)
        axes.set_title(f"{title}: {format_time(plan.completion_s)}", loc="left", fontsize=11)
    rows[-1].set_xlim(0, longest_s * 1.01)
    rows[-1].xaxis.set_major_formatter(EngFormatter(unit="s"))
    keys = [
        Patch(facecolor=_COLOURS(0), label="sending (step number; a colour for each pairing)"),
        Patch(facecolor="0.25", label="dark: reconfiguring"),
        *rows[0].lines[:1],
    ]
    figure.legend(handles=keys, loc="outside lower center", ncols=3, frameon=False)
    return figure


def _draw(axes: Axes, plan: Plan, longest_s: float) -> None:
    timeline, pairings = plan.timeline, plan.problem.pairings
    few = len(pairings) <= _BARRIERS_DRAWN
    for plane in range(plan.problem.planes):
        sends = [span for span in timeline.sends if span.plane == plane]
        darks = [span for span in timeline.darks if span.plane == plane]
        colours = [_COLOURS(_LIGHT[pairings[span.step] % len(_LIGHT)]) for span in sends]
        axes.broken_barh(_bars(sends), (plane - 0.4, 0.8), fc=colours, ec="0.3", lw=0.5 * few)
        axes.broken_barh(_bars(darks), (plane - 0.15, 0.3), fc="0.25")
    for plane, step, start_s, end_s in timeline.sends:
        if end_s - start_s > longest_s * 0.011 * len(str(step + 1)):
            axes.text((start_s + end_s) / 2, plane, str(step + 1), ha="center", va="center")
    for barrier_s in timeline.barriers_s if few else ():
        axes.axvline(barrier_s, color="0.45", lw=0.8, ls=":", label="barrier")
    planes = range(plan.problem.planes)
    axes.set_yticks(planes, [f"plane {plane + 1}" for plane in planes])
    axes.set_ylim(len(planes) - 0.4, -0.6)
    axes.tick_params(axis="y", length=0)
    for side in ("top", "right"):
        axes.spines[side].set_visible(False)


def _bars(spans: list[Span]) -> list[tuple[float, float]]:
    return [(span.start_s, span.end_s - span.start_s) for span in spans]
