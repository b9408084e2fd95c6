"""`bierlab sweep`."""

import logging
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Option

from bierlab.errors import RunFailed

if TYPE_CHECKING:
    from bierlab.experiment.sweep.runner import Sweep

app = typer.Typer()
_FAILURES_LISTED = 10


@app.command()
def sweep(
    file: Annotated[Path, typer.Argument(help="YAML: a list of values for each option of `run`.")],
    out: Annotated[
        Path | None, Option(help="The folder for results; FILE's name and -results if left out.")
    ] = None,
    jobs: Annotated[
        int | None, Option("--jobs", "-j", help="Points at once; one a core if left out.")
    ] = None,
    scheduler: Annotated[
        str | None, Option(help="Run on the Dask cluster at this address.")
    ] = None,
    check: Annotated[bool, Option("--check", help="Only check the file, and count.")] = False,
) -> None:
    """Run every combination in a grid, and write CSV and JSON. Run it again to resume."""
    from bierlab.cli import progress
    from bierlab.experiment.sweep.runner import CSV, JSON, check_workers, prepare

    check_workers(jobs, scheduler)
    with progress.shown() as advance:
        prepared = prepare(file, out, advance)
    backends = ", ".join(dict.fromkeys(point.settings["backend"] for point in prepared.points))
    done = f"; {len(prepared.outcomes)} already done" * bool(prepared.outcomes)
    print(f"{file}: {len(prepared.points)} points on {backends}{done}", flush=True)
    for reason in dict.fromkeys(reason for run in prepared.runs for reason in run.skipped.values()):
        print(f"left out: {reason}", flush=True)
    if check:
        return
    if scheduler:
        logging.disable(logging.ERROR)  # Dask logs tracebacks for what we report in one line.
    with progress.shown() as advance:
        prepared.run(jobs=jobs, scheduler=scheduler, progress=advance)
    print(f"wrote {prepared.out / CSV} and {prepared.out / JSON}", flush=True)
    _check(prepared)


def _check(prepared: "Sweep") -> None:
    from bierlab.experiment.sweep.points import label

    outcomes = [(point, prepared.outcomes[point.key]) for point in prepared.points]
    lines = [
        f"\n  {label(point.typed)}: {outcome.error or 'wrong bytes arrived'}"
        for point, outcome in outcomes
        if outcome.status != "ok"
    ]
    if lines:
        more = "\n  ... and the rest are in the CSV file" * (len(lines) > _FAILURES_LISTED)
        listed = "".join(lines[:_FAILURES_LISTED])
        raise RunFailed(f"{len(lines)} of {len(outcomes)} points failed:{listed}{more}")
