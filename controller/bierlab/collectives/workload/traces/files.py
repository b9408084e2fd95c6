"""Finds a trace file, and decodes NumPy's files and JSON."""

import json
import re
import zipfile
import zlib
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from tokenize import TokenError
from typing import IO, Any

import numpy as np

from bierlab.errors import BadInput, unknown
from bierlab.files import DATA, is_file

MAX_TEXT_BYTES = 128 << 20
MAX_ARRAY_BYTES = 1 << 30
TEXT_SUFFIXES = (".json", ".jsonl", ".ndjson", ".csv", ".tsv", ".txt")
_ARRAY_SUFFIXES = (".npy", ".npz")
_VALUE_START = re.compile(r"[^\s,]")
_DAMAGE = (
    ValueError, TypeError, EOFError, OSError, MemoryError, OverflowError, RuntimeError,
    SyntaxError, TokenError, zipfile.BadZipFile, zlib.error,
)  # fmt: skip
"""All that NumPy and zipfile raise for a damaged file."""


def shipped_traces() -> dict[str, Path]:
    return {path.stem: path for path in sorted((DATA / "traces").glob("*.npz"))}


def located(spec: str | Path) -> Path:
    if not (Path(spec).suffix or is_file(spec)):
        if (name := str(spec).lower()) in shipped_traces():
            return shipped_traces()[name]
        raise BadInput(f"{unknown('trace', str(spec), shipped_traces())} (or give a file's path)")
    if Path(spec).suffix.lower() not in (kinds := _ARRAY_SUFFIXES + TEXT_SUFFIXES):
        raise BadInput(f"{spec} is no trace that bierlab reads; save it as {', '.join(kinds)}")
    return Path(spec)


def read_arrays(path: Path) -> Any:
    try:
        _check_size(path.stat().st_size)
        with path.open("rb") as file:
            return load_arrays(file)
    except OSError as error:
        raise BadInput(f"cannot read it: {error.strerror}") from None


def load_arrays(file: IO[bytes]) -> Any:
    """One array, or several by name."""
    try:
        loaded = np.load(file, allow_pickle=False)
        if isinstance(loaded, np.ndarray):
            return loaded
        _check_size(sum(member.file_size for member in loaded.zip.infolist()))
        return {name: a if np.ndim(a) else np.asarray(a).item() for name, a in loaded.items()}
    except _DAMAGE as error:
        if re.search("pickle|Python objects", str(error)):
            raise BadInput(
                "it is not a plain array, and pickled objects are never loaded because they can "
                "run code; save integer arrays with numpy.save"
            ) from None
        raise BadInput("it is damaged or cut short; save it again with numpy.save") from None


def _check_size(size_bytes: int) -> None:
    if size_bytes > MAX_ARRAY_BYTES:
        limit = MAX_ARRAY_BYTES >> 30
        raise BadInput(f"its arrays pass the limit of {limit} GiB; keep fewer layers")


def json_values(text: str) -> Iterator[tuple[int, Any]]:
    """Each top-level value with its line: one for JSON, many for JSON Lines."""
    decoder = json.JSONDecoder(object_pairs_hook=_object)
    line, counted, end = 1, 0, 0
    while start := _VALUE_START.search(text, end):
        line += text.count("\n", counted, start.start())
        counted = start.start()
        try:
            value, end = decoder.raw_decode(text, counted)
        except json.JSONDecodeError as error:
            place = f"line {error.lineno}, column {error.colno}"
            raise BadInput(f"{place}: not valid JSON: {error.msg}") from None
        except ValueError:
            raise BadInput(f"line {line}: a number is too long") from None
        yield line, value


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(named := dict(pairs)) < len(pairs):
        [(key, _)] = Counter(key for key, _ in pairs).most_common(1)
        raise BadInput(f"the key {key!r} appears twice in one object; keep one")
    return named
