"""Results as one HTML page that needs no network and runs no script."""

import re
import shlex
from base64 import b64encode
from collections.abc import Collection, Sequence
from functools import cache
from itertools import islice
from pathlib import Path
from typing import Any

import jinja2

from bierlab.errors import BadInput
from bierlab.files import check_ours, check_writable, has_mark, write_whole
from bierlab.report import repeat
from bierlab.report.drawing import render
from bierlab.report.figures import Drawing, study_drawings, trend_drawing
from bierlab.report.job_page import job_drawings, job_text
from bierlab.report.loading import Failure
from bierlab.report.page_text import section_text
from bierlab.report.results import Results
from bierlab.report.studies import Study, studies, trends

MOST_DRAWN = 24
"""Studies, and trends, that get figures. A large sweep's page would take minutes otherwise."""
_FIGURE_NAME = re.compile(r"(trend|job)?\d+-.+\.svg")
_FIGURE_MARK = rb"Matplotlib v\d"


class _Gallery:
    """Renders each drawing once, for the page and for the files that were asked for."""

    def __init__(self, formats: Sequence[str]) -> None:
        self._formats = formats
        self.files: dict[str, bytes] = {}

    def hang(self, prefix: str, drawing: Drawing) -> dict[str, Any]:
        name, svg = f"{prefix}-{drawing.name}", render(drawing.figure, "svg")
        for each in self._formats:
            self.files[f"{name}.{each}"] = svg if each == "svg" else render(drawing.figure, each)
        return {"name": name, "caption": drawing.caption, "url": _url("image/svg+xml", svg)}


def write_report(
    runs: Results | Sequence[Results],
    path: Path | str,
    *,
    figures: Path | str | None = None,
    failed: Sequence[Failure] = (),
) -> list[Path]:
    """Write the page and, into the folder `figures`, each figure as SVG and PDF.

    Returns the files written. `failed` are a sweep's points that gave no result.
    """
    page, folder = Path(path), Path(figures) if figures else None
    check_page_path(page)
    if folder and not folder.is_dir():
        _check_new_folder(folder)
    gallery = _Gallery(("svg", "pdf") if folder else ())
    html = _html([runs] if isinstance(runs, Results) else runs, failed, gallery)
    files: dict[Path, str | bytes] = {page: html}
    if folder:
        folder.mkdir(exist_ok=True)
        _make_room(folder, gallery.files)
        files = {folder / name: image for name, image in gallery.files.items()} | files
    for file, content in files.items():
        write_whole(file, content)
    return list(files)


def check_page_path(path: Path) -> None:
    """The suffix also keeps a slip of the arguments from replacing a result file."""
    if path.suffix.lower() not in (".html", ".htm"):
        raise BadInput(f"cannot write the report to {path}: end its name in .html")
    check_writable(path)


def _check_new_folder(folder: Path) -> None:
    if folder.exists():
        raise BadInput(f"cannot save figures in {folder}: it is not a folder")
    check_writable(folder)


def _make_room(folder: Path, names: Collection[str]) -> None:
    """Remove an earlier report's figures that these would not replace, and no one else's."""
    for name in names:
        check_ours(folder / name, _FIGURE_MARK)
    for svg in folder.glob("*.svg"):
        pair = svg, svg.with_suffix(".pdf")
        if svg.name not in names and _FIGURE_NAME.fullmatch(svg.name) and all(map(_is_ours, pair)):
            for path in pair:
                path.unlink()


def _is_ours(figure: Path) -> bool:
    """Matplotlib dates a figure unless it is told not to, as `render` tells it."""
    dated = rb"<dc:date>|/CreationDate"
    return figure.is_file() and has_mark(figure, _FIGURE_MARK) and not has_mark(figure, dated)


def _html(runs: Sequence[Results], failed: Sequence[Failure], gallery: _Gallery) -> str:
    found, jobs = studies([run for run in runs if not run.jobs]), [run for run in runs if run.jobs]
    if not (found or jobs or failed):
        raise BadInput("there are no results to report")
    across = list(trends(found))
    drawn = enumerate(map(trend_drawing, islice(across, MOST_DRAWN)), start=1)
    return _template().render(
        trends=[gallery.hang(f"trend{number}", drawing) for number, drawing in drawn],
        sections=[_section(n, study, gallery) for n, study in enumerate(found, start=1)],
        jobs=[_job_section(n, run, gallery) for n, run in enumerate(jobs, start=1)],
        undrawn=max(len(found), len(across), len(jobs)) > MOST_DRAWN and MOST_DRAWN,
        failed=[(shlex.join(repeat.words(each.arguments)), each.error) for each in failed],
    )


def _section(number: int, study: Study, gallery: _Gallery) -> dict[str, Any]:
    try:
        text = section_text(study, f"topology-{number}.yaml")
        drawings = list(study_drawings(study)) if number <= MOST_DRAWN else []
    except (BadInput, AttributeError, LookupError, TypeError, ValueError) as error:
        # `details` and `topology` are free-form, so loading has not checked them.
        raise BadInput(f"the topology or details of {study.op} are damaged: {error}") from error
    return text | {"number": number, "figures": [gallery.hang(str(number), d) for d in drawings]}


def _job_section(number: int, run: Results, gallery: _Gallery) -> dict[str, Any]:
    try:
        drawings = list(job_drawings(run)) if number <= MOST_DRAWN else []
    except (LookupError, TypeError, ValueError) as error:
        raise BadInput(f"the results of {run.jobs[0].name} are damaged: {error}") from error
    figures = [gallery.hang(f"job{number}", each) for each in drawings]
    return job_text(run, f"topology-job{number}.yaml") | {"figures": figures}


def _url(media_type: str, content: bytes) -> str:
    return f"data:{media_type};base64,{b64encode(content).decode()}"


@cache
def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["yaml_url"] = lambda text: _url("application/yaml", text.encode())
    return environment.get_template("page.html")
