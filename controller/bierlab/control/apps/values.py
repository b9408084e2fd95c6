"""Values and matches as people write them, and back."""

import re
from collections.abc import Iterable
from contextlib import suppress
from ipaddress import IPv4Address, IPv6Address, ip_address
from numbers import Integral
from typing import Protocol, TypeVar

from bierlab.errors import BadInput, unknown
from bierlab.switch.entries import Lpm, Match, Range, Ternary
from bierlab.switch.schema import Field

Value = int | str | bytes | IPv4Address | IPv6Address
"""A number, or text such as `0x800`, `10.0.0.1` or `08:00:00:00:01:11`."""
Matching = Value | tuple[Value, Value] | None
"""Also `10.0.0.0/8`, `0x10&&&0xf0`, `1..5`, or such a pair. None and `*` match anything."""

_MAC = re.compile(r"[0-9a-f]{1,2}([:-][0-9a-f]{1,2}){5}", re.IGNORECASE)
_PAIR = re.compile(r"(.+?)(/|&&&|\.\.|->)(.+)")
_KINDS = {"/": "lpm", "&&&": "ternary", "..": "range", "->": "range"}
_SOUNDS_LIKE_IP = re.compile(r"addr|ip|dst|src|hop|group$", re.IGNORECASE)


class _HasName(Protocol):
    @property
    def name(self) -> str: ...


_Named = TypeVar("_Named", bound=_HasName)


def find(kind: str, name: str, known: Iterable[_Named]) -> _Named:
    """By its short name, its full name, or an end of that which fits only one."""
    by_full = {getattr(each, "full_name", each.name): each for each in known}
    found = [each for full, each in by_full.items() if name in (full, each.name)] or [
        each for full, each in by_full.items() if full.endswith(f".{name}")
    ]
    if len(found) > 1:
        raise BadInput(f"{name!r} could be {' or '.join(each.name for each in found)}; say which")
    if not found:
        names = by_full if "." in name else (each.name for each in by_full.values())
        raise unknown(kind, name, names)
    return found[0]


def number(field: Field, value: object) -> int:
    """A negative number stands for its two's complement."""
    if (found := _integer(value)) is None:
        raise BadInput(f"{field.name} takes a number or an address, not {value!r}")
    if not -(1 << field.bits) // 2 <= found < 1 << field.bits:
        shown = value if isinstance(value, str) else hex(found)
        raise BadInput(f"{shown} does not fit the {field.bits} bits of {field.name}")
    return found % (1 << field.bits)


def whole(text: str) -> int:
    """A handle, an id or a count, which are always decimal."""
    if not re.fullmatch("[0-9]{1,18}", text):
        raise BadInput(f"expected a whole number, not {text!r}")
    return int(text)


def _integer(value: object) -> int | None:
    if isinstance(value, Integral | IPv4Address | IPv6Address):
        return int(value)
    if isinstance(value, bytes):
        return int.from_bytes(value, "big")
    if not isinstance(value, str):
        return None
    if _MAC.fullmatch(text := value.strip()):
        return int("".join(part.zfill(2) for part in re.split("[:-]", text)), 16)
    with suppress(ValueError):
        return int(ip_address(text)) if re.search("[.:]", text) else int(text, 0)
    return None


def match(field: Field, given: object, *, masking: bool = False) -> Match:
    """With `masking`, bits outside a prefix or a mask are cleared rather than refused."""
    found = _match(field, given)
    if isinstance(found, Lpm | Ternary):
        mask = found.mask if isinstance(found, Ternary) else _prefix_mask(field, found.prefix_len)
        masked = found._replace(value=found.value & mask)
        if masked != found and not masking:
            meant = show(field, masked)
            raise BadInput(f"{show(field, found)} has bits outside its mask; did you mean {meant}?")
        found = masked
    return field.canonical(found)


def _match(field: Field, given: object) -> Match:
    if given is None or given in ("*", "_"):
        return None
    if isinstance(given, Lpm | Ternary | Range):
        return _pair(field, type(given).__name__.lower(), *given)
    if isinstance(given, list | tuple) and len(given) == 1:
        return _match(field, given[0])
    if isinstance(given, list | tuple) and len(given) == 2:
        return _pair(field, field.kind.replace("optional", "ternary"), *given)
    if isinstance(given, str) and (parts := _PAIR.fullmatch(given)):
        return _pair(field, _KINDS[parts[2]], parts[1], parts[3])
    value = number(field, given)
    whole: dict[str, Match] = {
        "lpm": Lpm(value, field.bits),
        "ternary": Ternary(value, (1 << field.bits) - 1),
        "range": Range(value, value),
    }
    return whole.get(field.kind, value)


def _pair(field: Field, written: str, first: object, second: object) -> Match:
    value = number(field, first)
    match written, field.kind:
        case "lpm", "lpm":
            return Lpm(value, _prefix_length(field, second))
        case "lpm", "ternary":
            return Ternary(value, _prefix_mask(field, _prefix_length(field, second)))
        case "ternary", "ternary":
            return Ternary(value, number(field, second))
        case "range", "range":
            return Range(value, number(field, second))
        case "ternary", "optional" if (mask := number(field, second)) in (0, (1 << field.bits) - 1):
            return value if mask else None
    raise BadInput(f"{field.name} is matched as {field.kind}, so {first}, {second} does not fit it")


def _prefix_length(field: Field, given: object) -> int:
    length = _integer(given)
    if length is None or not 0 <= length <= field.bits:
        raise BadInput(f"a prefix of {field.name} has 0 to {field.bits} bits, not {given}")
    return length


def _prefix_mask(field: Field, length: int) -> int:
    return (1 << length) - 1 << field.bits - length


def show(field: Field, value: Match) -> str:
    """Text that `match` reads back. The field's width and name say whether it is an address."""
    match value:
        case None:
            return "*"
        case Lpm(prefix, length):
            return f"{show(field, prefix)}/{length}"
        case Ternary(bits, mask):
            return f"{show(field, bits)}&&&{mask:#x}"
        case Range(low, high):
            return f"{show(field, low)}..{show(field, high)}"
    if field.bits == 48:
        return value.to_bytes(6, "big").hex(":")
    if field.bits in (32, 128) and _SOUNDS_LIKE_IP.search(field.name):
        return str(IPv4Address(value) if field.bits == 32 else IPv6Address(value))
    return hex(value) if value >> 32 else str(value)
