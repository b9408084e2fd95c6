"""What the lab commands share."""

import json
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

if TYPE_CHECKING:
    from bierlab.backends.lab.client import Lab

Name = Annotated[str | None, Option(metavar="LAB", help="Which lab; optional if only one is up.")]
Json = Annotated[bool, Option("--json", help="Print JSON.")]


def attach(name: str | None) -> "Lab":
    from bierlab.backends.lab.client import Lab

    return Lab.attach(name)


def print_json(value: Any) -> None:
    print(json.dumps(_plain(value), indent=2))


def _plain(value: Any) -> Any:
    """`json` would write a named tuple as a list."""
    if hasattr(value, "_asdict"):
        value = value._asdict()
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    return [_plain(item) for item in value] if isinstance(value, list | tuple) else value
