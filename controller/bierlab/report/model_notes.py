"""What the `model` back end adds below the table of results."""

from collections.abc import Sequence

from bierlab.columns import columns
from bierlab.report.results import Result
from bierlab.units import format_size

_HEADINGS = "encoding", "frames sent", "headers sent", "wire", "entries a switch"


def model_notes(results: Sequence[Result]) -> list[str]:
    """The encodings of each multicast algorithm at its last size."""
    lines = []
    for result in {result.algo: result for result in results}.values():
        if encodings := result.details.get("encodings"):
            rows = [_HEADINGS, *(_row(name, **costs) for name, costs in encodings.items())]
            size = format_size(result.size_bytes)
            lines += ["", f"{result.algo} at {size}, its writes to several ranks, by encoding:"]
            lines += columns(rows, justify=str.rjust).splitlines()
    return [*lines, ""] if lines else []


def _row(
    name: str, frames: int, header_bytes: int, wire_bytes: int, switch_entries: int
) -> tuple[str, ...]:
    return name, f"{frames:,}", *map(format_size, (header_bytes, wire_bytes)), f"{switch_entries:,}"
