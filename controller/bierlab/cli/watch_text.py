"""A reading of a lab as text."""

from collections.abc import Sequence
from datetime import timedelta

from bierlab.backends.lab.readings import LinkRate, Reading
from bierlab.columns import columns
from bierlab.units import format_rate

_BAR = 20
_TITLE_LINES = 10
_Rows = Sequence[Sequence[object]]


def reading_text(reading: Reading, height: int | None = None) -> str:
    """Within `height` lines, if that is given. The busiest come first."""
    shown = [link for link in reading.links if link.rate_bps or not link.up]
    shown.sort(key=lambda link: (link.up, -link.rate_bps / link.capacity_bps))
    drops = sorted(reading.drops, key=lambda each: -each.new)
    room = height and max(3, height - _TITLE_LINES)
    lesser = {
        "Packets dropped": _cut([(d.place, d.reason, d.packets, f"+{d.new}") for d in drops], room),
        "Circuits": _cut([(circuit,) for circuit in reading.circuits], room),
    }
    left = room and room - sum(map(len, lesser.values()))
    idle = len(reading.links) - len(shown)
    uptime = timedelta(seconds=round(reading.uptime_s))
    title = f"Links at {uptime} ({idle} of {len(reading.links)} directions idle)"
    sections = {title: _cut(list(map(_link_row, shown)), left, share=1) or [("no traffic",)]}
    return "\n\n".join(
        f"{title}\n{columns(rows, '  ')}" for title, rows in (sections | lesser).items() if rows
    )


def _link_row(link: LinkRate) -> tuple[str, ...]:
    load = link.rate_bps / link.capacity_bps
    bar = f"[{'#' * min(_BAR, round(load * _BAR)):{_BAR}}]"
    figures = (format_rate(link.rate_bps), bar, f"{load:.0%}") if link.up else ("down", "", "")
    return f"{link.src} -> {link.dst}", *figures


def _cut(rows: _Rows, room: int | None, share: int = 4) -> _Rows:
    most = len(rows) if room is None else max(1, room // share)
    if len(rows) <= most:
        return rows
    return [*rows[: most - 1], (f"{len(rows) - most + 1} more", *[""] * (len(rows[0]) - 1))]
