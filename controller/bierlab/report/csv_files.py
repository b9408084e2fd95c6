"""Results as CSV: a summary, each finishing time, and the samples over time."""

import csv
import io
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any

from bierlab.errors import BadInput
from bierlab.files import check_ours, check_writable, write_whole
from bierlab.report import repeat, tails
from bierlab.report.job_results import JobResult
from bierlab.report.over_time import FIGURES, Series
from bierlab.report.results import Result, Results

Row = dict[str, Any]
_FORMULA_STARTS = "=", "+", "-", "@", "\t", "\r"
_FIGURES = "algo", "size_bytes", "completion_s", "undisturbed_s", "bound_s", "limited_by", "wrong"
_COLUMNS = {
    "summary.csv": ("result", "op", "backend", "options", *_FIGURES, *tails.COLUMNS),
    "finishing.csv": (
        "result",
        "algo",
        "kind",
        "number",
        "src",
        "dst",
        "bytes",
        "start_s",
        "end_s",
        "job",
        "task",
    ),
    "over_time.csv": (
        "result",
        "algo",
        "src",
        "dst",
        "start_s",
        "end_s",
        "delivered_bps",
        *FIGURES,
    ),
}


def csv_text(columns: Sequence[str], rows: Iterable[Row]) -> str:
    text = io.StringIO()
    writer = csv.DictWriter(text, columns, lineterminator="\n")
    writer.writeheader()
    writer.writerows({name: _as_text(cell) for name, cell in row.items()} for row in rows)
    return text.getvalue()


def _as_text(cell: object) -> object:
    """An apostrophe stops a spreadsheet from running a name as a formula."""
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(_FORMULA_STARTS) else cell


def check_folder(folder: Path) -> list[Path]:
    """Refuse a folder in which `write_csv` cannot put its files, and name those."""
    paths = [folder / name for name in _COLUMNS]
    if folder.is_dir():
        for path in paths:
            check_ours(path, rb"\Aresult,(op|algo),")
    elif folder.exists() or folder.suffix.lower() == ".csv":
        raise BadInput(f"cannot write CSV to {folder}: there are three files, so name a folder")
    else:
        check_writable(folder)
    return paths


def write_csv(runs: Results | Sequence[Results], folder: Path | str) -> list[Path]:
    """Returns the files written. Their column `result` joins them."""
    paths = check_folder(Path(folder))
    pairs = [
        (run, r) for run in ([runs] if isinstance(runs, Results) else runs) for r in run.results
    ]
    texts = []
    for columns, rows_of in zip(_COLUMNS.values(), (_summary, _finishing, _samples), strict=True):
        rows = (
            {"result": number, "algo": result.algo} | row
            for number, (run, result) in enumerate(pairs, start=1)
            for row in rows_of(run, result)
        )
        try:
            texts.append(csv_text(columns, rows))
        except (AttributeError, LookupError, TypeError, ValueError) as error:
            raise BadInput(f"the details of a result are damaged: {error}") from error
    Path(folder).mkdir(exist_ok=True)
    for path, text in zip(paths, texts, strict=True):
        write_whole(path, text)
    return paths


def _summary(run: Results, result: Result) -> Iterator[Row]:
    settings = repeat.settings(run) | {"seed": run.arguments.get("seed")}
    options = " ".join(f"{name}={value}" for name, value in settings.items())
    row = {"op": result.op, "backend": run.backend, "options": options}
    row |= {name: getattr(result, name) for name in _FIGURES}
    yield row | tails.cells(result.percentiles)


def _finishing(run: Results, result: Result) -> Iterator[Row]:
    details = result.details
    hosts, starts_s = details.get("hosts"), details.get("starts_s")
    for rank, end_s in enumerate(result.ranks_s):
        own = {"dst": hosts and hosts[rank], "start_s": starts_s[rank] if starts_s else 0.0}
        yield {"kind": tails.RANK, "number": rank, "end_s": end_s or None} | own
    for kind, flows in tails.flows(details).items():
        for number, flow in enumerate(flows):
            own = {name: flow[name] for name in ("src", "dst", "bytes", "start_s")}
            yield {"kind": kind, "number": number, "end_s": flow["completion_s"]} | own
    for token, end_s in enumerate(details.get("tokens_s", ())):
        yield {"kind": tails.TOKEN, "number": token, "start_s": 0.0, "end_s": end_s or None}
    for job in (job for job in run.jobs if job.algo == result.algo):
        yield from _tasks(job)


def _tasks(job: JobResult) -> Iterator[Row]:
    """A row for each task on each of its hosts."""
    for number, task in enumerate(job.tasks):
        row = {"kind": "task", "number": number, "job": job.name, "task": task.name}
        for host, start_s, end_s in zip(task.hosts, task.starts_s, task.ends_s, strict=True):
            yield row | {"dst": host, "start_s": start_s, "end_s": end_s}


def _samples(_: Results, result: Result) -> Iterator[Row]:
    """The rows with no `src` are of all links."""
    if not (over_time := result.over_time):
        return
    for series in over_time.total or Series(), *over_time.links:
        zeros = [0] * len(over_time.ends_s)
        columns = {name: getattr(series, name) or zeros for name in over_time.sampled}
        columns |= {} if series.src else {"delivered_bps": over_time.delivered_bps}
        for sample, (start_s, end_s) in enumerate(pairwise([0.0, *over_time.ends_s])):
            row = {"src": series.src, "dst": series.dst, "start_s": start_s, "end_s": end_s}
            yield row | {name: column[sample] for name, column in columns.items()}
