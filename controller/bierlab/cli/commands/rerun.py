"""`bierlab rerun`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from bierlab.errors import BadInput, RunFailed

app = typer.Typer()


@app.command()
def rerun(
    file: Annotated[Path, Argument(metavar="RESULT.json", help="From `run --json`, or a sweep's.")],
    save: Annotated[Path | None, Option("--json", help="Write the new results here.")] = None,
) -> None:
    """Repeat the runs of a result file, and say what differs. Exits with 1 if a figure does."""
    from bierlab import files
    from bierlab.cli import rerunning
    from bierlab.report.loading import load

    runs, differing = load(file).runs, 0
    if not runs or (save and len(runs) > 1):
        raise BadInput(f"{file} holds {len(runs)} runs" + ", and --json takes one" * bool(runs))
    if save:
        files.check_writable(save)
        files.check_apart(save, [file])
    for number, old in enumerate(runs, 1):
        new, differences, changes = rerunning.rerun(old)
        what = f"{old.arguments['op']} on {old.arguments.get('topo')}, in {old.backend}"
        print(f"run {number} of {len(runs)}: " * (len(runs) > 1) + what)
        lines = [*(differences or ["the figures are the same"]), *(f"note: {c}" for c in changes)]
        print("\n".join(f"  {line}" for line in lines), flush=True)
        differing += bool(differences)
        if save:
            new.save(save)
    if differing:
        raise RunFailed(f"{differing} of {len(runs)} runs gave other figures")
