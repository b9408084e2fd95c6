"""What the commands share: naming a lab and its hosts, and printing JSON."""

import json
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

if TYPE_CHECKING:
    from bierlab.backends.lab.client import Lab

Name = Annotated[str | None, Option(metavar="LAB", help="Which lab; optional if only one is up.")]
Json = Annotated[bool, Option("--json", help="Print JSON.")]


def attach(name: str | None) -> "Lab":
    from bierlab.backends.lab.client import Lab

    return Lab.attach(name)


@contextmanager
def changing(name: str | None) -> Iterator["Lab"]:
    """Attach for a change of tables, and say afterwards which switches have not got it."""
    lab = attach(name)
    yield lab
    if lost := ", ".join(lab.rpc.controller.lost()):
        print(f"not answering, and to be filled when back: {lost}", file=sys.stderr)


def host_names(words: Iterable[str] | None) -> list[str]:
    """Hosts may be given as `h1 h2`, or as `h1,h2`."""
    return [name for word in words or () for name in word.replace(",", " ").split() or [word]]


def print_json(value: Any) -> None:
    print(json.dumps(_plain(value), indent=2))


def _plain(value: Any) -> Any:
    """`json` would write a named tuple as a list."""
    if hasattr(value, "_asdict"):
        value = value._asdict()
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    return [_plain(item) for item in value] if isinstance(value, list | tuple) else value
