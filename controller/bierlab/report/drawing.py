"""What the report's figures share."""

import io
from collections.abc import Iterable

from matplotlib import rc_context
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MultipleLocator

from bierlab.units import format_size

FORMATS = ("svg", "pdf")
_LONGEST_LABEL = 48
_MULTICAST = ("#d55e00", "#e69f00", "#8c2d04")
_UNICAST = ("#0072b2", "#009e73", "#cc79a7", "#56b4e9", "#5d3a9b", "#6b6b6b")
"""Mostly Okabe and Ito's, which readers with colour blindness can tell apart."""


def is_multicast(algo: str) -> bool:
    return "multicast" in algo


def colours(algos: Iterable[str]) -> dict[str, str]:
    """Warm for multicast, and cool for the rest."""
    names = list(dict.fromkeys(algos))
    found: dict[str, str] = {}
    for multicast, palette in (True, _MULTICAST), (False, _UNICAST):
        own = [name for name in names if is_multicast(name) == multicast]
        found |= {name: palette[place % len(palette)] for place, name in enumerate(own)}
    return found


def label(name: str) -> str:
    """A user's name, short enough for a figure and fit for XML."""
    text = "".join(letter if letter.isprintable() else " " for letter in name)
    return text if len(text) <= _LONGEST_LABEL else f"{text[: _LONGEST_LABEL - 1]}…"


def tick_in_bytes(axis: Axis, most_bytes: float) -> None:
    """Up to four round steps of KiB or MiB, the units of the tables."""
    axis.set_major_locator(MultipleLocator(1 << max(0, int(most_bytes).bit_length() - 2)))
    axis.set_major_formatter(FuncFormatter(lambda value, _: format_size(value)))


def render(figure: Figure, image_format: str) -> bytes:
    """The same figure gives the same bytes. A PDF embeds TrueType, as publishers ask."""
    image = io.BytesIO()
    undated = {"Date": None} if image_format == "svg" else {"CreationDate": None}
    with rc_context({"svg.hashsalt": "bierlab", "pdf.fonttype": 42}):
        figure.savefig(image, format=image_format, dpi=200, metadata=undated)
    return image.getvalue()
