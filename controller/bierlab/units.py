"""Sizes, rates, times and fractions, as people type them and as we print them."""

import re
from collections.abc import Callable, Iterable
from decimal import Decimal
from typing import TypeVar

from bierlab.errors import BadInput

_QUANTITY = re.compile(
    r"(\d{1,24}(?:\.\d{0,24})?|\.\d{1,24})(e[+-]?\d{1,3})?\s*([^\d.]{0,24})", re.I
)
_SIZE_UNIT = re.compile(r"([kmgt]?)(i?)(b|bytes?|)", re.I)
_RATE_UNIT = re.compile(r"([kmgt]?)(i?)(bits?|bytes?|be|b|)(?:ps|\s*/\s*s(?:ec)?)?", re.I)
_POWERS = {"": 0, "k": 1, "m": 2, "g": 3, "t": 4}
_SECONDS = {
    spelling: Decimal(factor)
    for factor, spellings in {
        "1e-9": "ns nsec nanosecond nanoseconds",
        "1e-6": "us usec μs μsec microsecond microseconds",
        "1e-3": "ms msec millisecond milliseconds",
        "1": "s sec secs second seconds",
        "60": "min mins minute minutes",
        "3600": "h hour hours",
    }.items()
    for spelling in spellings.split()
}
_SMALLEST_BARE_RATE_BPS = 10**6
_Number = TypeVar("_Number", int, float)


def parse_size(text: str) -> int:
    """Bytes. `4M` and `4MiB` are powers of 1024, as in nccl-tests; `4MB` is a power of 1000."""
    example = "4096, 64K, 4MiB or 40MB"
    number, unit = _split(text, "size", example)
    if not (match := _SIZE_UNIT.fullmatch(unit)):
        raise _refusal(text, "size", example)
    prefix, binary, suffix = match.groups()
    if not prefix and number % 1:
        raise BadInput(f"{text!r} is not a whole number of bytes")
    base = 1000 if suffix and not binary else 1024
    return round(number * Decimal(base ** _POWERS[prefix.casefold()]))


def parse_rate(text: str) -> float:
    """Bits a second. `20M`, `20Mbit` and `20mbps` count bits; `50GB/s` counts bytes."""
    example = "20Mbit, 100mbps, 1 Gbit/s or 50GB/s"
    number, unit = _split(text, "rate", example)
    if not (match := _RATE_UNIT.fullmatch(unit)) or number < Decimal("1e-12"):
        raise _refusal(text, "rate", example)
    # Mininet users write 100 for 100 Mbit/s, so a small bare number is more likely that.
    if not unit and number < _SMALLEST_BARE_RATE_BPS:
        raise BadInput(f"the rate {text!r} needs a unit, as in {number:f}Mbit")
    if unit.endswith("BPS"):
        raise BadInput(f"{text!r} could be bits or bytes; write {example}")
    prefix, binary, suffix = match.groups()
    bits = 8 if suffix == "B" or suffix.lower().startswith("byte") else 1
    return float(number * bits * (1024 if binary else 1000) ** _POWERS[prefix.casefold()])


def parse_time(text: str) -> float:
    """Seconds. Only 0 may go without a unit."""
    example = "200us, 20ms or 1.5s"
    number, unit = _split(text, "time", example)
    if not unit and number:
        raise BadInput(f"the time {text!r} needs a unit, as in {example}")
    if (factor := _SECONDS.get(unit.casefold() or "s")) is None:
        raise _refusal(text, "time", example)
    return float(number * factor)


def parse_fraction(text: str) -> float:
    """A share from 0 to 1, written `1%` or `0.01`."""
    example = "1% or 0.01"
    number, unit = _split(text, "fraction", example)
    if unit not in ("", "%"):
        raise _refusal(text, "fraction", example)
    if number > 100:
        raise BadInput(f"{text!r} is more than 100%")
    # Mininet users write 1 for 1%.
    if not unit and number >= 1:
        raise BadInput(f"{text!r} is ambiguous; write {number:f}% or a fraction below 1")
    return float(number / 100 if unit else number)


def quantity(
    option: str, value: float | str, parse: Callable[[str], _Number], unit: str = ""
) -> _Number:
    """An option's value. A number is in `unit`, and passes the same checks as text."""
    try:
        return parse(value if isinstance(value, str) else f"{value}{unit}")
    except BadInput as error:
        raise BadInput(f"--{option}: {error}") from None


def format_size(size_bytes: float) -> str:
    return _scaled(size_bytes, 1024, ("B", "KiB", "MiB", "GiB", "TiB"))


def format_rate(rate_bps: float) -> str:
    return _scaled(rate_bps, 1000, ("bit/s", "kbit/s", "Mbit/s", "Gbit/s", "Tbit/s"))


def format_time(time_s: float) -> str:
    return _scaled(time_s * 1e9, 1000, ("ns", "µs", "ms", "s")) if time_s else "0 s"


def format_fraction(share: float) -> str:
    return f"{share * 100:g}%"


def format_span(values: Iterable[float], show: Callable[[float], str]) -> str:
    """`1 ms to 3 ms`; one value if the ends look alike, and nothing if there is none."""
    ordered = sorted(values)
    return " to ".join(dict.fromkeys(map(show, ordered[:1] + ordered[-1:])))


def _split(text: str, kind: str, example: str) -> tuple[Decimal, str]:
    bare = text.strip().replace("_", "")
    if "," in bare:
        raise BadInput(f"the comma in {text!r} is ambiguous; leave it out, or use a decimal point")
    if bare.startswith("-"):
        raise BadInput(f"a {kind} cannot be negative, as {text!r} is")
    if not (match := _QUANTITY.fullmatch(bare)):
        raise _refusal(text, kind, example)
    number = Decimal(match[1] + (match[2] or ""))
    if number >= 10**18:
        raise BadInput(f"the {kind} {text!r} is too large")
    return number, match[3]


def _refusal(text: str, kind: str, example: str) -> BadInput:
    return BadInput(f"{text!r} is not a {kind}; write it like {example}")


def _scaled(value: float, base: int, units: tuple[str, ...]) -> str:
    """Four significant digits, in the largest unit that leaves at least 1."""
    for unit in units[:-1]:
        if abs(float(f"{value:.4g}")) < base:
            return f"{value:.4g} {unit}"
        value /= base
    return f"{float(f'{value:.4g}'):g} {units[-1]}"
