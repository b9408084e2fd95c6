"""Reads the result files of `run --json` and of `sweep`."""

from pathlib import Path
from typing import Any, NamedTuple

from pydantic import BaseModel
from pydantic_core import from_json

from bierlab.documents import at, validate
from bierlab.errors import BadInput
from bierlab.files import read_text
from bierlab.report.results import Result, Results

MAX_BYTES = 512 << 20
_FORMAT = 1
_MOST = 1e30
_FIGURES = "ranks", "size_bytes", "completion_s", "bound_s", "wire_bytes", "retransmitted_bytes"


class Failure(BaseModel):
    """A point of a sweep that gave no result."""

    arguments: dict[str, Any] = {}
    error: str


class _Sweep(BaseModel):
    runs: list[Results]
    failed: list[Failure] = []


class Loaded(NamedTuple):
    runs: list[Results]
    failed: list[Failure]


def load(path: Path | str) -> Loaded:
    """A run's file, a sweep's file, or a sweep's folder."""
    path = Path(path) / "results.json" if Path(path).is_dir() else Path(path)
    text = read_text(path, MAX_BYTES)
    try:
        return _parse(text)
    except BadInput as error:
        raise BadInput(f"{path}: {error}") from None


def load_run(path: Path | str) -> Results:
    runs, failed = load(path)
    if len(runs) != 1 or failed:
        raise BadInput(f"{path} holds a sweep; read it with bierlab.report.loading.load")
    return runs[0]


def _parse(text: str) -> Loaded:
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
    if "runs" not in data:
        return Loaded([_checked(validate(data, Results))], [])
    sweep = validate(data, _Sweep)
    for index, run in enumerate(sweep.runs):
        with at("runs", index):
            _checked(run)
    return Loaded(sweep.runs, sweep.failed)


def _checked(run: Results) -> Results:
    for index, result in enumerate(run.results):
        with at("results", index):
            _check_figures(result)
    return run


def _check_figures(result: Result) -> None:
    figures = [(name, getattr(result, name)) for name in _FIGURES]
    loads = [link.wire_bytes for link in result.links] or [0]
    figures += [("a link's wire_bytes", extreme(loads)) for extreme in (min, max)]
    for name, value in figures:
        if not 0 <= value < _MOST:
            raise BadInput(f"{name} is {value}, which no run gives")
