"""A run of jobs on the report's page."""

import shlex
from collections.abc import Iterator
from typing import Any

from bierlab.report import job_table, repeat
from bierlab.report.figures import Drawing
from bierlab.report.job_timeline import MOST_HOSTS, job_figure
from bierlab.report.page_text import repeat_text
from bierlab.report.results import Results

_TASKS_LEGIBLE = 36


def job_text(run: Results, topology_file: str) -> dict[str, Any]:
    options = {name: value for name, value in repeat.settings(run).items() if name != "job"}
    return repeat_text([run], None, topology_file) | {
        "title": ", ".join(dict.fromkeys(job.name for job in run.jobs)),
        "facts": f"{run.backend}, {shlex.join(repeat.words(options))}",
        "verdict": job_table.verdict(run),
        "checked": all(job.wrong is not None for job in run.jobs),
        "exact": run.exact,
        "headings": job_table.HEADINGS,
        "rows": [*map(job_table.cells, run.jobs)],
        "notes": job_table.remarks(run),
    }


def job_drawings(run: Results) -> Iterator[Drawing]:
    caption = (
        f"Tasks on up to {MOST_HOSTS} hosts. A collective's bar runs from when its rank starts it, "
        "so it includes waiting for other ranks."
    )
    yield Drawing(name="timeline", caption=caption, figure=job_figure(run))
    if (tasks := max(len(job.tasks) for job in run.jobs)) > 2 * _TASKS_LEGIBLE:
        closer = job_figure(run, max(_TASKS_LEGIBLE / tasks, 0.05))
        yield Drawing(name="timeline-start", caption="The start of the same.", figure=closer)
