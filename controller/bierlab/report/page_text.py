"""What the page says about one study, beside its figures."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from bierlab.report import repeat, table
from bierlab.report.breakdown import breakdown, tail_lines
from bierlab.report.circuits import circuit_notes
from bierlab.report.model_notes import model_notes
from bierlab.report.results import Result, Results
from bierlab.report.studies import Study
from bierlab.topology.graph import Topology
from bierlab.topology.tiers import real_links
from bierlab.units import format_fraction, format_rate, format_size, format_span, format_time


def section_text(study: Study, topology_file: str) -> dict[str, Any]:
    """Values for page.html. The cells and the verdict are those of the terminal's table."""
    runs, results, first = study.runs, study.results, study.runs[0]
    seeds = len({str(run.arguments.get("seed")) for run in runs}) > 1
    return repeat_text(runs, study.topology, topology_file) | {
        "op": study.op,
        "ranks": results[0].ranks,
        "settings": repeat.settings(first),
        "links": _link_settings(study.topology) if study.topology else "",
        "headings": table.HEADINGS,
        "rows": [(run.arguments.get("seed"), r, _cells(r)) for run in runs for r in run.results],
        "repeats": study.has_repeats,
        "seeds": seeds,
        "wrong": _unique(result.algo for result in results if result.wrong),
        "checked": all(result.wrong is not None for result in results),
        "cpu_limited": any(result.cpu_limited for result in results),
        "at_size": study.has_sizes and format_size(study.largest[0].size_bytes),
        "verdict": table.verdict(study.medians),
        "notes": _unique(note for run in runs for note in _notes(run, seeds)),
        "encodings": "\n".join(
            line for part in (breakdown, tail_lines, model_notes) for line in part(first.results)
        ).strip("\n"),
    }


def repeat_text(runs: Sequence[Results], topology: Topology | None, file: str) -> dict[str, Any]:
    """`file` is the name under which the reader saves a topology that options cannot rebuild."""
    saved = file if repeat.needs_topology_file(runs[0], topology) else None
    return {
        "run": runs[0],
        "commands": _unique(line for run in runs for line in repeat.commands(run, saved)),
        "topology_file": saved,
        "versions": _unique(" ".join(pair) for run in runs for pair in run.versions.items()),
    }


def _cells(result: Result) -> list[str]:
    """A file need not give the size, and then has no bandwidths either."""
    unknown = () if result.size_bytes else ("size", "algbw", "busbw")
    cells = zip(table.HEADINGS, table.cells(result), strict=True)
    return ["-" if heading in unknown else cell for heading, cell in cells]


def _link_settings(topology: Topology) -> str:
    links = real_links(topology)
    rates = format_span((link.rate_bps or 0 for link in links), format_rate)
    delays = format_span((link.delay_s or 0 for link in links), format_time)
    losses = format_span((link.loss or 0 for link in links), format_fraction)
    return f"links of {rates}, with {delays} of delay and {losses} loss"


def _notes(run: Results, seeds: bool) -> Iterator[str]:
    seed = f"seed {run.arguments.get('seed')}, " * seeds
    for result in run.results:
        if notes := circuit_notes(result):  # One item, as only the first names its result.
            yield seed + "; ".join(map(str.strip, notes))
    yield from table.cautions(run.results)
    yield from run.notes
    yield from (f"left out: {reason}" for reason in run.skipped.values())


def _unique(texts: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(texts))
