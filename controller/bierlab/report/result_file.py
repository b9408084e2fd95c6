"""Opens the JSON of `run --json` or of `sweep`, and checks its format."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from pydantic_core import from_json

from bierlab.errors import BadInput
from bierlab.files import read_text

MAX_BYTES = 512 << 20
_FORMAT = 1


@contextmanager
def opened(path: Path | str) -> Iterator[dict[str, Any]]:
    """A file's or a sweep folder's content. A BadInput in the block gains the file's name."""
    path = Path(path) / "results.json" if Path(path).is_dir() else Path(path)
    text = read_text(path, MAX_BYTES)
    try:
        yield _parse(text)
    except BadInput as error:
        raise BadInput(f"{path}: {error}") from None


def _parse(text: str) -> dict[str, Any]:
    remedy = "give a file from `bierlab run --json` or `bierlab sweep`"
    try:
        data = from_json(text)
    except ValueError as error:
        raise BadInput(f"not JSON ({error}); {remedy}") from None
    version = data.get("format") if isinstance(data, dict) else None
    if isinstance(version, int) and version > _FORMAT:
        raise BadInput(f"it has format {version}, but this bierlab reads {_FORMAT}; update bierlab")
    if version != _FORMAT or not data.keys() & {"results", "runs"}:
        raise BadInput(f"it holds no results of format {_FORMAT}; {remedy}")
    return dict(data)
