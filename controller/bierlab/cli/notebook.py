"""How topologies, results and traces show in Jupyter. `import bierlab` registers these there."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from html import escape
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from bierlab.backends.lab.probe import Delivery
    from bierlab.backends.lab.spec import Status
    from bierlab.control.apps.journey import Journey
    from bierlab.report.results import Results
    from bierlab.switch.explain.steps import Explanation
    from bierlab.topology.graph import Topology

_MOST_LINKS_DRAWN = 5000


def register(shell: Any) -> None:
    """By name, so that none of these types has to be imported yet."""
    formatters = shell.display_formatter.formatters
    for name, show in _HTML.items():
        module, _, kind = f"bierlab.{name}".rpartition(".")
        formatters["text/html"].for_type_by_name(module, kind, show)


def _topology(topology: Topology) -> str:
    from bierlab.report.topology_figure import topology_figure

    sizes = f"{len(topology.hosts)} hosts, {len(topology.switches)} switches"
    caption = f"<p>{escape(topology.name)}: {sizes}, {len(topology.links)} links</p>"
    drawn = len(topology.links) <= _MOST_LINKS_DRAWN
    return caption + (_image(topology_figure(topology)) if drawn else "")


def _results(results: Results) -> str:
    from bierlab.report.table import table

    titles, *lines = table(results).splitlines()
    count = len(results.results)
    rows = _table(_cells(titles), map(_cells, lines[:count]))
    remarks = "".join(f"<p>{escape(line)}</p>" for line in lines[count:])
    return f"<p>back end: {escape(results.backend)}</p>{rows}{remarks}{_times(results)}"


def _cells(line: str) -> list[str]:
    return [cell.strip() for cell in line.split("  ") if cell.strip()]


def _times(results: Results) -> str:
    from matplotlib.figure import Figure

    from bierlab.units import format_size, format_time

    names = [f"{each.algo}, {format_size(each.size_bytes)}" for each in results.results]
    times_s = [each.completion_s for each in results.results]
    figure = Figure(figsize=(6, 0.8 + 0.3 * len(names)), layout="constrained")
    axes = figure.add_subplot()
    bars = axes.barh(range(len(names)), times_s, tick_label=[n.replace("$", r"\$") for n in names])
    axes.bar_label(bars, list(map(format_time, times_s)), padding=3)
    axes.set(xticks=[], xlabel="completion time", xmargin=0.2, yinverted=True)
    return _image(figure)


def _delivery(delivery: Delivery) -> str:
    from bierlab.cli.lab_text import tree_text

    crossings, hosts = delivery.crossings, delivery.expected | delivery.received
    tree = _text(tree_text(crossings[0].src, crossings)) if crossings else ""
    rows = [(h, delivery.received.get(h, 0), delivery.expected.get(h, 0)) for h in hosts]
    return tree + _table(("host", "received", "expected"), rows)


def _journey(journey: Journey) -> str:
    return "".join(
        f"<details open><summary>{escape(visit.title)}</summary>"
        f"{_explanation(visit.explanation)}{_text(*visit.lost)}</details>"
        if visit.explanation
        else f"<p>{escape(visit.title)}</p>"
        for visit in journey.visits
    ) + _text(*journey.remarks)


def _explanation(explanation: Explanation) -> str:
    rows = [(step.title, step.results, step.source) for step in explanation.steps]
    return _table(("step", "result", "source"), rows)


def _status(status: Status) -> str:
    from bierlab.cli.lab_text import status_text

    return _text(status_text(status))


def _table(titles: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    def row(tag: str, cells: Sequence[object]) -> str:
        style = 'style="text-align:left"'
        return f"<tr>{''.join(f'<{tag} {style}>{escape(str(c))}</{tag}>' for c in cells)}</tr>"

    return f"<table>{row('th', titles)}{''.join(row('td', cells) for cells in rows)}</table>"


def _text(*lines: str) -> str:
    return "".join(f"<pre>{escape(line)}</pre>" for line in lines)


def _image(figure: Any) -> str:
    from base64 import b64encode

    from bierlab.report.drawing import render

    return f'<img src="data:image/svg+xml;base64,{b64encode(render(figure, "svg")).decode()}">'


_HTML = {
    "topology.graph.Topology": _topology,
    "report.results.Results": _results,
    "backends.lab.probe.Delivery": _delivery,
    "backends.lab.spec.Status": _status,
    "control.apps.journey.Journey": _journey,
    "switch.explain.steps.Explanation": _explanation,
}
