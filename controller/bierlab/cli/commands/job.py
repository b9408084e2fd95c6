"""`bierlab job`."""

from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from bierlab.cli.outputs import Outputs, check_exact
from bierlab.cli.run_options import understood, with_shared_options
from bierlab.cli.start_up import quicken_imports
from bierlab.errors import BadInput
from bierlab.experiment.spec import Experiment

app = typer.Typer()
_JOBS = "YAML files, Chakra traces, or the presets moe-decode, moe-prefill and fsdp."
_ALGO = "For tasks that name none, with commas; multicast and best-unicast if left out."
_BACKEND = "sim, model, builtin or bmv2. auto takes sim for a small job, and else model."
_SIZE = "For tasks that name none; in the preset fsdp, of a layer."


@app.command()
@with_shared_options
def job(
    job: Annotated[list[str], Argument(metavar="FILE|PRESET...", help=_JOBS)],
    algo: Annotated[list[str] | None, Option(help=_ALGO)] = None,
    backend: Annotated[str, Option(help=_BACKEND)] = "auto",
    size: Annotated[str | None, Option(help=_SIZE)] = None,
    ocs: Annotated[str | None, Option(help="auto, static or oracle.")] = None,
    perfetto: Annotated[Path | None, Option(help="Write a trace for ui.perfetto.dev.")] = None,
    save: Annotated[Path | None, Option(help="Write the job as YAML, and run nothing.")] = None,
    **shared: Any,
) -> None:
    """Run graphs of collectives and computation on one clock. Several jobs share the fabric."""
    given = dict(locals())
    experiment, outputs = understood(given.pop("shared") | given | {"op": "job"})
    quicken_imports()
    from bierlab.experiment.jobs.sources import input_files

    outputs.check(experiment, [path for source in job for path in input_files(source)])
    if not save:
        return _run(experiment, outputs)
    if outputs != Outputs(save=save) or experiment.algo or experiment.pcap:
        raise BadInput("--save runs nothing; leave out --algo and the other outputs")
    return _save(experiment, save)


def _run(experiment: Experiment, outputs: Outputs) -> None:
    from bierlab.cli import progress
    from bierlab.experiment.runner import run
    from bierlab.report.job_table import job_table

    with progress.shown() as advance:
        results = run(experiment, advance)
    print(f"back end: {results.backend} ({results.backend_note})")
    hosts = f"{results.arguments['topo']}: {results.results[0].ranks} hosts in use"
    print(f"{hosts}\n\n{job_table(results)}", flush=True)
    outputs.write(results)
    check_exact(results)


def _save(experiment: Experiment, path: Path) -> None:
    from bierlab.experiment.jobs.runner import PreparedJobs
    from bierlab.jobs.files import write_job

    first, *more = PreparedJobs(experiment).graph.jobs
    if more:
        raise BadInput("--save writes one job; name only that")
    write_job(first, path)
    print(f"wrote {path}: {len(first.tasks):,} tasks")
