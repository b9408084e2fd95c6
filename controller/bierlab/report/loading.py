"""Reads the result files of `run --json` and of `sweep`."""

from pathlib import Path
from typing import Any, NamedTuple

from pydantic import BaseModel

from bierlab.documents import at, validate
from bierlab.report.result_file import opened
from bierlab.report.results import Results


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
    with opened(path) as data:
        if "runs" not in data:
            return Loaded([validate(data, Results).checked()], [])
        sweep = validate(data, _Sweep)
        for index, run in enumerate(sweep.runs):
            with at("runs", index):
                run.checked()
        return Loaded(sweep.runs, sweep.failed)
