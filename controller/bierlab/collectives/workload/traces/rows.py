"""Rows of expert ids, with the fields that label them and their places in the file."""

import re
import reprlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bierlab.arrays import Ints
from bierlab.collectives.workload import EMPTY
from bierlab.collectives.workload.traces.names import Legend, unclear
from bierlab.collectives.workload.traces.records import Fields, depth
from bierlab.errors import BadInput

Array = NDArray[Any]
_NUMBER = re.compile(r"(?:[^\d-]\D*)?([0-9]{1,9})(?:[.,]0+|\D*)")


@dataclass(frozen=True)
class Rows:
    """As a file has them, not yet checked."""

    ids: Array
    weights: Array | None
    places: Ints
    """Each row's line or, where lines tell nothing, -1 minus its number."""
    labels: Fields
    """For each field, one value or an array with a value for each row."""
    single: bool
    """Whether a row is one choice, of which a token may have several, and not a list of them."""

    def place(self, row: int) -> str:
        return _place(int(self.places[row]))

    def take(self, rows: Array) -> "Rows":
        labels = {name: v[rows] if depth(v) else v for name, v in self.labels.items()}
        weights = None if self.weights is None else self.weights[rows]
        return Rows(self.ids[rows], weights, self.places[rows], labels, self.single)

    def numbers(self, legend: Legend, *roles: str) -> tuple[str, Ints] | None:
        """The field of such a role, and the number in each row's `3`, `h3` or `layer_3`."""
        names = [name for name in self.labels if legend.role(name) in roles]
        found = [self._numbers(name, roles[0]) for name in names]
        if any((numbers != found[0]).any() for numbers in found):
            raise unclear(names[0], f"and {names[-1]!r} differ, but both could be the {roles[0]}")
        legend.used.update(names)
        return (names[0], found[0]) if names else None

    def _numbers(self, name: str, role: str) -> Ints:
        values, code = coded(np.atleast_1d(self.labels[name]).tolist())
        matches = [_NUMBER.fullmatch(str(value).strip()) for value in values]
        if None in matches:
            bad = matches.index(None)
            place, value = self.place(int(np.argmax(code == bad))), reprlib.repr(values[bad])
            raise BadInput(f"{place}: {unclear(name, f'is {value}, which is no {role} number')}")
        numbers = np.array([int(match[1]) for match in matches if match])
        return np.broadcast_to(numbers[code], len(self.ids))


def coded(values: Sequence[Any]) -> tuple[list[Any], Ints]:
    """The different values in order of appearance, and which of them each is."""
    seen: dict[Any, int] = {}
    codes = [seen.setdefault(value, len(seen)) for value in values]
    return list(seen), np.array(codes, np.int64)


def joined(parts: Sequence[Rows]) -> Rows:
    first = parts[0]
    for part in parts:
        if part.ids.shape[1] != first.ids.shape[1]:
            raise BadInput(f"{part.place(0)}: it differs in length from the first row; pad with -1")
        if (part.weights is None) != (first.weights is None):
            raise BadInput(f"{part.place(0)}: only some tokens have weights; give all or none")
    if len(parts) == 1:
        return first
    ids, places = (np.concatenate([getattr(p, name) for p in parts]) for name in ("ids", "places"))
    weights = [part.weights for part in parts if part.weights is not None]
    labels = {
        name: np.concatenate([np.full(len(p.ids), p.labels.get(name), object) for p in parts])
        for name in dict.fromkeys(name for part in parts for name in part.labels)
    }
    places = np.where(places > 0, places, -1 - np.arange(len(places)))
    return Rows(ids, np.concatenate(weights) if weights else None, places, labels, first.single)


def _place(place: int) -> str:
    return f"line {place}" if place > 0 else f"token {-1 - place}"


def as_numbers(values: Any, lines: int | list[int]) -> Array:
    """`values` as numbers, or an error that names the first row that is not like the others."""
    if isinstance(values, np.ndarray):
        if values.dtype.kind not in "iuf":
            raise BadInput(f"it holds {values.dtype.name} values; save the routing as numbers")
        return values
    if (array := _floats(values)) is not None:
        return array
    for index, row in enumerate(values if isinstance(values, list) else ()):
        place = _place((lines[index] if isinstance(lines, list) else lines) or -1 - index)
        if (numbers := _floats(row)) is None:
            raise BadInput(f"{place}: {reprlib.repr(row)} is not a row of numbers")
        if numbers.shape != np.shape(values[0]):
            problem = f"differs in length from the first row; pad with {EMPTY}"
            raise BadInput(f"{place}: {reprlib.repr(row)} {problem}")
    raise BadInput(f"expected rows of numbers, not {reprlib.repr(values)}")


def _floats(values: Any) -> Array | None:
    try:
        return np.array(values, np.float64)
    except (ValueError, TypeError, OverflowError):
        return None
