"""What the commands share: naming a lab and its hosts, and printing JSON."""

import json
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

if TYPE_CHECKING:
    from bierlab.backends.lab.client import Lab
    from bierlab.control.apps.app import App

Name = Annotated[str | None, Option(metavar="LAB", help="Which lab; optional if only one is up.")]
Json = Annotated[bool, Option("--json", help="Print JSON.")]
P4 = Annotated[
    list[str] | None,
    Option("--p4", metavar="[SWITCH=]FILE", help="A v1model program: its source, or p4c's JSON."),
]
Entries = Annotated[
    list[str] | None,
    Option(
        metavar="[SWITCH=]FILE",
        help="Runtime JSON, simple_switch_CLI commands, a folder of either, Python, or `none`.",
    ),
]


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


def load(topo: str, p4: list[str] | None, entries: list[str] | None) -> "App":
    from bierlab.control.apps.loading import load_app
    from bierlab.control.apps.naming import by_switch

    return load_app(topo, by_switch("--p4", p4 or []), by_switch("--entries", entries or []))


def print_json(value: Any, indent: int | None = 2) -> None:
    print(json.dumps(_plain(value), indent=indent), flush=True)


def _plain(value: Any) -> Any:
    """`json` would write a named tuple as a list."""
    if hasattr(value, "_asdict"):
        value = value._asdict()
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    return [_plain(item) for item in value] if isinstance(value, list | tuple) else value
