"""`sweep`: from a sweep file to its results."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from bierlab.backends.lab.spec import BACKENDS as IN_MININET
from bierlab.errors import BadInput
from bierlab.experiment.measure import Progress
from bierlab.experiment.sweep import cluster, local, tables
from bierlab.experiment.sweep.outcome import Outcome, saved
from bierlab.experiment.sweep.points import Point, Run, read_runs
from bierlab.experiment.sweep.tables import SweepResults
from bierlab.files import check_ours, check_writable, write_whole

CSV, JSON, _POINTS = "results.csv", "results.json", "points"
_MARKS = {CSV: rb"^op,topo,algo,.*,status,.*,wall_s\n", JSON: rb'^{"format":1,"runs":'}
"""How our files begin. One that a spreadsheet saved, or that gained columns, is the user's."""


def _quiet(doing: str, share: float) -> None:
    pass


@dataclass(frozen=True)
class Sweep:
    """A sweep file that has passed every check. Nothing has started yet."""

    runs: Sequence[Run]
    out: Path
    outcomes: dict[str, Outcome]
    """By key. At first, those of the points that an earlier attempt finished."""

    @property
    def points(self) -> list[Point]:
        return [point for run in self.runs for point in run.points]

    def run(
        self, *, jobs: int | None = None, scheduler: str | None = None, progress: Progress = _quiet
    ) -> SweepResults:
        check_workers(jobs, scheduler)
        waiting = [point for point in self.points if point.key not in self.outcomes]
        # Labs come last, so that the other points are not held up each time one takes the machine.
        waiting.sort(key=lambda point: point.settings["backend"] in IN_MININET)
        with ExitStack() as stack:
            if scheduler and waiting:
                replies = cluster.outcomes(
                    waiting, stack.enter_context(cluster.connected(scheduler))
                )
            else:
                replies = local.outcomes(waiting, jobs)
            stack.callback(replies.close)
            _make_folder(self.out / _POINTS)
            self._collect(replies, progress)
        results = tables.gathered(self.runs, self.outcomes)
        _check_folder(self.out)  # again, as a sweep may take days
        write_whole(self.out / CSV, tables.as_csv(self.points, self.outcomes))
        write_whole(self.out / JSON, results.model_dump_json() + "\n")
        return results

    def _collect(self, replies: local.Replies, progress: Progress) -> None:
        total, failed = len(self.points), 0
        progress(f"{len(self.outcomes)} of {total} points", len(self.outcomes) / total)
        for point, reply in replies:
            self.outcomes[point.key] = outcome = Outcome.model_validate_json(reply)
            if outcome.results:
                write_whole(_file(self.out, point), reply)
            failed += outcome.results is None
            doing = f"{len(self.outcomes)} of {total} points" + f", {failed} failed" * bool(failed)
            progress(doing, len(self.outcomes) / total)


def check_workers(jobs: int | None, scheduler: str | None) -> None:
    if jobs is not None and (scheduler or jobs < 1):
        raise BadInput("--jobs must be 1 or more, and is for local cores, not --scheduler")
    if scheduler == "":  # An unset shell variable must not quietly stand for this machine.
        raise BadInput("--scheduler is empty; give it an address or leave it out")


def prepare(file: Path | str, out: Path | str | None = None, progress: Progress = _quiet) -> Sweep:
    """Raises BadInput if any point could not start."""
    file = Path(file)
    folder = Path(out) if out else file.parent / f"{file.stem}-results"
    _check_folder(folder)
    runs = read_runs(file, progress)
    earlier = ((point.key, saved(_file(folder, point))) for run in runs for point in run.points)
    return Sweep(runs, folder, {key: outcome for key, outcome in earlier if outcome})


def sweep(
    file: Path | str,
    out: Path | str | None = None,
    *,
    jobs: int | None = None,
    scheduler: str | None = None,
    progress: Progress = _quiet,
) -> SweepResults:
    """Run the points of `file` that `out` does not hold yet, and write the results there.

    A point that fails does not stop the rest: see `SweepResults.complete`.
    """
    return prepare(file, out, progress).run(jobs=jobs, scheduler=scheduler, progress=progress)


def _check_folder(folder: Path) -> None:
    if not folder.exists():
        return check_writable(folder)
    if not folder.is_dir():
        raise BadInput(f"cannot write into {folder}: it is a file; name a folder with --out")
    for name, mark in _MARKS.items():
        check_ours(folder / name, mark)
    return None


def _file(out: Path, point: Point) -> Path:
    return out / _POINTS / f"{point.key}.json"


def _make_folder(folder: Path) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise BadInput(f"cannot create {folder}: {error.strerror}") from None
