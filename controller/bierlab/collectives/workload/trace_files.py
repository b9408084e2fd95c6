"""Traces in NumPy's files and in JSON, and the choice of reader."""

import json
import re
import zipfile
import zlib
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from tokenize import TokenError
from typing import Any

import numpy as np

from bierlab.collectives.workload import trace
from bierlab.collectives.workload.trace import Contents, Layer
from bierlab.collectives.workload.trace_checks import Trace, pick
from bierlab.collectives.workload.trace_table import read_table
from bierlab.errors import BadInput, unknown
from bierlab.files import DATA, is_file, read_text

MAX_TEXT_BYTES = 128 << 20
MAX_ARRAY_BYTES = 1 << 30

_TEXT_SUFFIXES = (".json", ".jsonl", ".ndjson", ".csv", ".tsv", ".txt")
_ARRAY_SUFFIXES = (".npy", ".npz")
_VALUE_START = re.compile(r"[^\s,]")


def shipped_traces() -> dict[str, Path]:
    return {path.stem: path for path in sorted((DATA / "traces").glob("*.npz"))}


def read_trace(spec: str | Path, layer: int | None = None) -> Trace:
    """One layer, by default the first, of a trace file or a shipped trace."""
    path = _located(spec)
    suffix = path.suffix.lower()
    if suffix not in _TEXT_SUFFIXES + _ARRAY_SUFFIXES:
        kinds = ", ".join(_ARRAY_SUFFIXES + _TEXT_SUFFIXES)
        raise BadInput(f"{path} is not a kind of trace that bierlab reads; save it as {kinds}")
    text = read_text(path, MAX_TEXT_BYTES) if suffix in _TEXT_SUFFIXES else None
    try:
        if text is None:
            contents = _read_arrays(path)
        else:
            contents = _read_json(text) if "json" in suffix else read_table(text)
        return pick(contents, layer, Path(spec).name)
    except BadInput as error:
        raise BadInput(f"{path}: {error}") from None


def _located(spec: str | Path) -> Path:
    if Path(spec).suffix or is_file(spec):
        return Path(spec)
    if (name := str(spec).lower()) not in shipped_traces():
        raise BadInput(f"{unknown('trace', str(spec), shipped_traces())} (or give a file's path)")
    return shipped_traces()[name]


def _read_arrays(path: Path) -> Contents:
    try:
        _check_size(path.stat().st_size)
        with path.open("rb") as file:
            loaded = np.load(file, allow_pickle=False)
            if isinstance(loaded, np.ndarray):
                return Contents(trace.split_layers(loaded))
            _check_size(sum(member.file_size for member in loaded.zip.infolist()))
            arrays = dict(loaded)
    except (FileNotFoundError, PermissionError, IsADirectoryError) as error:
        raise BadInput(f"cannot read it: {error.strerror}") from None
    except _DAMAGE as error:
        if re.search("pickle|Python objects", str(error)):
            raise BadInput(
                "it is not a plain array, and pickled objects are never loaded because they can "
                "run code; save integer arrays with numpy.save"
            ) from None
        raise BadInput("it is damaged or cut short; save it again with numpy.save") from None
    return trace.from_named_arrays(arrays)


_DAMAGE = (
    ValueError, TypeError, EOFError, OSError, MemoryError, OverflowError, RuntimeError,
    SyntaxError, TokenError, zipfile.BadZipFile, zlib.error,
)  # fmt: skip
"""All that NumPy and zipfile raise for a damaged file."""


def _check_size(size_bytes: int) -> None:
    if size_bytes > MAX_ARRAY_BYTES:
        raise BadInput(
            f"its arrays pass the limit of {MAX_ARRAY_BYTES >> 30} GiB; keep fewer layers"
        )


def _read_json(text: str) -> Contents:
    values = list(_json_values(text))
    if len(values) != 1:
        return _from_records(values)
    whole = values[0][1]
    if isinstance(whole, dict) and _ids_of(whole) is None:
        return trace.from_named_arrays(whole)
    if isinstance(whole, list) and not (whole and isinstance(whole[0], dict)):
        return Contents(trace.split_layers(whole))
    return _from_records(
        [(0, record) for record in (whole if isinstance(whole, list) else [whole])]
    )


def _json_values(text: str) -> Iterator[tuple[int, Any]]:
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
        except (RecursionError, ValueError):
            raise BadInput(f"line {line}: it nests too deep, or a number is too long") from None
        yield line, value


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    named = {trace.folded(key): value for key, value in pairs}
    if len(named) < len(pairs):
        [(key, _)] = Counter(trace.folded(key) for key, _ in pairs).most_common(1)
        raise BadInput(f"the key {key!r} appears twice in one object; keep one")
    return named


def _ids_of(record: dict[str, Any]) -> list[Any] | None:
    """The experts of the one token that `record` describes, if it is such a record."""
    ids = trace.first_of(trace.ID_KEYS, record)
    return ids if isinstance(ids, list) and not (ids and isinstance(ids[0], list)) else None


def _from_records(records: list[tuple[int, Any]]) -> Contents:
    """Records of a token or of a batch of tokens. Those without ids are metadata."""
    layers: dict[int | None, Layer] = {}
    metadata: dict[str, Any] = {}
    for index, (line, value) in enumerate(records):
        place = f"line {line}" if line else f"record {index}"
        record = value if isinstance(value, dict) else {"topk_ids": value}
        ids, weights = (trace.first_of(keys, record) for keys in (trace.ID_KEYS, trace.WEIGHT_KEYS))
        if not isinstance(ids, list):
            if not isinstance(value, dict) or _is_like_a_token(record, layers):
                raise BadInput(f"{place}: it has no list of experts under 'topk_ids'")
            metadata |= record
            continue
        number = trace.layer_number(trace.first_of(trace.LAYER_KEYS, record), place)
        layer = layers.setdefault(number, Layer([], None if weights is None else []))
        if (weights is None) != (layer.weights is None):
            raise BadInput(f"{place}: only some tokens have weights; give them for all or none")
        if _ids_of(record) is not None or not isinstance(weights, list | None):
            ids, weights = [ids], [weights]
        layer.ids += ids
        layer.lines += [line] * len(ids) if line else []
        if layer.weights is not None:
            layer.weights += weights
    return Contents(layers, metadata)


def _is_like_a_token(record: dict[str, Any], layers: dict[int | None, Layer]) -> bool:
    """Metadata comes before the tokens, or else says what it is."""
    kind = str(record.get("type", "route"))
    return bool(layers) and kind == "route"
