"""Results as a table for the terminal."""

from collections.abc import Sequence

from bierlab.columns import columns
from bierlab.report.circuits import circuit_notes
from bierlab.report.model_notes import model_notes
from bierlab.report.results import Result, Results
from bierlab.units import format_size, format_time

HEADINGS = (
    "size",
    "algo",
    "time",
    "bound",
    "x bound",
    "algbw",
    "busbw",
    "wire",
    "resent",
    "wrong",
)


def table(results: Results) -> str:
    lines = [columns([HEADINGS, *map(cells, results.results)], justify=str.rjust)]
    if any(result.cpu_limited for result in results.results):
        lines.append("(CPU): the machine, not the links, set this time; lower --link-rate.")
    lines += short_notes(results.results)
    lines += [note for result in results.results for note in circuit_notes(result)]
    lines += model_notes(results.results)
    lines += [f"note: {note}" for note in results.notes]
    lines += [f"left out: {reason}" for reason in dict.fromkeys(results.skipped.values())]
    sizes = dict.fromkeys(result.size_bytes for result in results.results)
    if len(sizes) == 1:
        lines += verdict(results.results)
    return "\n".join(lines)


def short_notes(results: Sequence[Result]) -> list[str]:
    if not any(result.too_short for result in results):
        return []
    return [
        "(short): Mininet's links pass their first frames at once, so this time is too low, and "
        "may beat the bound; raise the size, or use --backend sim."
    ]


def cells(result: Result) -> tuple[str, ...]:
    return (
        format_size(result.size_bytes),
        result.algo,
        "(CPU) " * result.cpu_limited
        + "(short) " * result.too_short
        + format_time(result.completion_s),
        format_time(result.bound_s),
        f"{result.completion_s / result.bound_s:.2f}" if result.bound_s else "-",
        _bandwidth(result.algbw_bytes_per_s),
        _bandwidth(result.busbw_bytes_per_s),
        format_size(result.wire_bytes),
        format_size(result.retransmitted_bytes),
        "-" if result.wrong is None else str(result.wrong),
    )


def _bandwidth(bytes_per_s: float) -> str:
    """Powers of 1000, as in nccl-tests."""
    units = (1e9, "GB/s"), (1e6, "MB/s")
    scale, unit = next((each for each in units if bytes_per_s >= each[0]), (1e3, "kB/s"))
    return f"{bytes_per_s / scale:.2f} {unit}"


def verdict(results: Sequence[Result]) -> list[str]:
    """Multicast against the strongest unicast algorithm on each count, ties and losses too."""
    right = [result for result in results if not result.wrong]
    unicast = [result for result in right if not result.is_multicast]
    ours = min((r for r in right if r.is_multicast), key=lambda r: r.completion_s, default=None)
    if ours is None or not unicast or not ours.completion_s:
        return []
    fastest = min(unicast, key=lambda result: result.completion_s)
    leanest = min(unicast, key=lambda result: result.wire_bytes)
    on_time = _compare(fastest.completion_s / ours.completion_s, "faster than", "slower than")
    on_bytes = _compare(leanest.wire_bytes / ours.wire_bytes, "fewer than", "more than")
    limited = " (CPU-limited)" * (ours.cpu_limited or fastest.cpu_limited)
    limited += " (too short to time)" * (ours.too_short or fastest.too_short)
    if _planned(ours) != _planned(fastest):
        limited += f" (only {(ours if _planned(ours) else fastest).algo} stops at barriers)"
    return [
        f"{ours.algo} against the best unicast: time {on_time} {fastest.algo}{limited}; "
        f"bytes {on_bytes} {leanest.algo}"
    ]


def _planned(result: Result) -> bool:
    return "planned_s" in result.details.get("ocs", {})


def _compare(gain: float, better: str, worse: str) -> str:
    if abs(gain - 1) < 0.03:
        return "level with"
    return f"{gain:.2f}x {better}" if gain > 1 else f"{1 / gain:.2f}x {worse}"
