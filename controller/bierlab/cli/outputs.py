"""What `run` and `job` leave behind: files, and an exit status."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from bierlab.errors import RunFailed
from bierlab.experiment.spec import Experiment
from bierlab.files import check_apart, check_writable

if TYPE_CHECKING:
    from bierlab.report.results import Results


class Outputs(NamedTuple):
    json: Path | None = None
    report: Path | None = None
    perfetto: Path | None = None
    save: Path | None = None
    csv: Path | None = None

    def check(self, experiment: Experiment, job_files: Iterable[Path] = ()) -> None:
        """Refuse any that cannot be written, or that would replace an input or another output."""
        from bierlab.experiment.inputs import input_files

        taken = [*input_files(experiment).values(), *job_files, experiment.p4, experiment.pcap]
        for path in self._files():
            check_apart(path, taken)
            taken.append(path)
        if self.csv:
            check_apart(self.csv, self._named_files)

    @property
    def _named_files(self) -> list[Path]:
        return [path for path in (self.json, self.report, self.perfetto, self.save) if path]

    def _files(self) -> list[Path]:
        files = self._named_files
        for path in files:
            check_writable(path)
        if self.report:
            from bierlab.report.page import check_page_path

            check_page_path(self.report)
        if self.csv:
            from bierlab.report.csv_files import check_folder

            files += check_folder(self.csv)
        return files

    def write(self, results: "Results") -> None:
        if self.json:
            results.save(self.json)
        if self.perfetto:
            from bierlab.report.job_trace import write_trace

            write_trace(results, self.perfetto)
        if self.report:
            from bierlab.report.page import write_report

            write_report(results, self.report)
        if self.csv:
            from bierlab.report.csv_files import write_csv

            write_csv(results, self.csv)


def check_exact(results: "Results") -> None:
    if wrong := [result.algo for result in results.results if result.wrong]:
        raise RunFailed(f"wrong bytes arrived with {', '.join(dict.fromkeys(wrong))}")
