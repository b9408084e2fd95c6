"""`bierlab run` and `bierlab demo`."""

from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Option

from bierlab.cli.outputs import check_exact
from bierlab.cli.run_options import LinkRate, understood, with_shared_options
from bierlab.cli.start_up import quicken_imports
from bierlab.experiment.spec import DEFAULT_SIZE
from bierlab.topology.tiers import real_links
from bierlab.units import format_rate, format_span

if TYPE_CHECKING:
    from bierlab.experiment.runner import Prepared
    from bierlab.report.results import Results

app = typer.Typer()
Backend = Annotated[str, Option(help="auto, bmv2, builtin, sim or model.")]
_OPS = (
    "allgather, broadcast, moe-dispatch, moe-combine, moe, reducescatter, allreduce, alltoall, "
    "fsdp or flows."
)


@app.command()
@with_shared_options
def run(
    op: Annotated[str, typer.Argument(help=_OPS)],
    algo: Annotated[
        list[str] | None, Option(help="Algorithms, with commas; all if left out.")
    ] = None,
    backend: Backend = "auto",
    size: Annotated[
        str | None,
        Option(help=f"A rank's buffer (AllGather: all blocks); {DEFAULT_SIZE} if left out."),
    ] = None,
    minbytes: Annotated[
        str | None, Option("-b", "--minbytes", help="The first of a range of sizes.")
    ] = None,
    maxbytes: Annotated[str | None, Option("-e", "--maxbytes", help="Its end.")] = None,
    stepfactor: Annotated[
        int | None, Option("-f", "--stepfactor", help="Between its sizes; 2 if left out.")
    ] = None,
    repair: Annotated[str, Option(help="Who repairs multicast: sender or ring.")] = "sender",
    background: Annotated[
        str | None, Option(help="Flows beside the operation: a CSV file or a pattern of --flows.")
    ] = None,
    background_size: Annotated[
        str | None, Option(help=f"Of each flow of that pattern; {DEFAULT_SIZE} if left out.")
    ] = None,
    place: Annotated[
        str | None, Option(help="The ranks' hosts: h5,h1,h9..h12, shuffle or shuffle:8.")
    ] = None,
    start_skew: Annotated[
        list[str] | None, Option(help="Random starts up to 20us, or a host's: h3=20us.")
    ] = None,
    slow_host: Annotated[
        list[str] | None, Option(help="A host and the share of its rate that it has: h3=25%.")
    ] = None,
    fail: Annotated[
        list[str] | None, Option(help="A link, l1/s1@20us..80us, or a switch for good, s2@20us.")
    ] = None,
    react: Annotated[
        str | None, Option(help="The controller's delay after those; 100us if left out.")
    ] = None,
    ocs: Annotated[
        str | None, Option(help="auto, static, strawman, swot, or the file of a plan.")
    ] = None,
    **shared: Any,
) -> None:
    """Run a collective, check every byte, and print time and bytes beside the lower bound."""
    given = dict(locals())
    experiment, outputs = understood(given.pop("shared") | given)
    quicken_imports()
    from bierlab.cli import progress
    from bierlab.experiment.runner import prepare

    outputs.check(experiment)
    prepared = prepare(experiment)
    _announce(prepared)
    with progress.shown() as advance:
        results = prepared.run(advance)
    _print(prepared, results)
    outputs.write(results)
    check_exact(results)


@app.command()
def demo(backend: Backend = "auto", link_rate: LinkRate = None) -> None:
    """Run AllGather and MoE dispatch by multicast and by unicast on 16 hosts."""
    quicken_imports()
    from bierlab.cli import progress
    from bierlab.experiment.demo import experiments
    from bierlab.experiment.runner import prepare

    parts = [prepare(experiment) for experiment in experiments(backend, link_rate)]
    _announce(parts[0])
    with parts[0].start() as network:
        for prepared in parts:
            with progress.shown() as advance:
                results = prepared.run_on(network, advance)
            _print(prepared, results)
            check_exact(results)
    outcome = "No data moved" if parts[0].choice.backend == "model" else "Every byte was checked"
    print(f"\n{outcome}. Next: bierlab run --help")


def _announce(prepared: "Prepared[Any]") -> None:
    topology = prepared.topology
    span = format_span((link.rate_bps or 0 for link in real_links(topology)), format_rate)
    print(f"back end: {prepared.choice.backend} ({prepared.choice.why})")
    print(f"{topology.name}: {len(topology.hosts)} hosts, links of {span}", flush=True)


def _print(prepared: "Prepared[Any]", results: "Results") -> None:
    from bierlab.report.table import table

    print(f"\n{prepared.cases[0].collective.title}\n{table(results)}", flush=True)
