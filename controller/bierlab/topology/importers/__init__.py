"""Other tools' topology files, each translated to the data of bierlab's own format."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Translation:
    data: dict[str, Any]
    notes: list[str] = field(default_factory=list)
    """What of the file was left out or assumed, for the user to read."""


def not_used(names: Iterable[str]) -> list[str]:
    """The note, if one is due, on keys that a file has and bierlab does not take."""
    listed = ", ".join(
        name if name.isprintable() else repr(name) for name in sorted(set(names), key=str.lower)
    )
    return [f"not used: {listed}"] if listed else []
