"""`bierlab ocs`: plan circuit changes, and see and change a lab's circuits."""

import json
import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from bierlab.cli.lab_options import Json, Name, attach, print_json
from bierlab.columns import columns
from bierlab.errors import BadInput
from bierlab.files import check_apart, check_writable, write_whole
from bierlab.units import format_time, parse_time

if TYPE_CHECKING:
    from bierlab.optical.plan import Plan
    from bierlab.topology.graph import Topology

app = typer.Typer()
ocs = typer.Typer(help="Plan, show and change optical circuits.", no_args_is_help=True)
app.add_typer(ocs, name="ocs")

_STEPS_PRINTED = 32
_CIRCUITS = (
    "Circuits such as n1:2-n2:2 or 'n1:2>n2:2', which displace those on their ports; "
    "or a topology whose circuits replace all, such as railx:wiring=torus."
)


@ocs.command()
def show(name: Name = None, as_json: Json = False) -> None:
    """List a lab's optical switches, with their circuits and idle ports."""
    from bierlab.backends.lab.circuits import wiring
    from bierlab.optical.circuits import describe

    switches = describe(wiring(attach(name)))
    if as_json:
        return print_json(switches)
    rows = [(s.name, " ".join(s.circuits) or "none", " ".join(s.idle)) for s in switches]
    return print(columns([("switch", "circuits (A-B two-way, A>B one-way)", "idle ports"), *rows]))


@ocs.command("set")
def set_circuits(
    circuits: Annotated[list[str], typer.Argument(metavar="CIRCUIT... | TOPO", help=_CIRCUITS)],
    reconfig: Annotated[str, typer.Option(help="How long the links stay dark.")] = "20ms",
    name: Name = None,
    as_json: Json = False,
) -> None:
    """Change a lab's circuits: drain them, take them down, and bring them up rewired."""
    from bierlab.backends.lab import circuits as live

    reconfig_s, lab = parse_time(reconfig), attach(name)
    rounds = live.set_circuits(lab, _model(live.wiring(lab), circuits), reconfig_s)
    if as_json:
        return print_json(rounds)
    for each in rounds:
        print(
            f"{len(each.removed)} circuits removed, {len(each.made)} made: "
            f"drained in {format_time(each.drain_s)}, dark for {format_time(each.dark_s)}, "
            f"tables in {format_time(each.tables_s)}"
        )
    return None if rounds else print("the lab already has these circuits")


def _model(topology: "Topology", words: list[str]) -> "Topology":
    from bierlab.optical.circuits import adding, parse_circuit
    from bierlab.topology.load import load_topology

    parsed = {word: parse_circuit(topology, word) for word in words}
    if not (odd := [word for word, link in parsed.items() if link is None]):
        return adding(topology, [link for link in parsed.values() if link])
    if len(words) > 1 or re.fullmatch(r"[\w-]+:\d+", odd[0]):
        raise BadInput(f"{odd[0]!r} is not a circuit; write n1:2-n2:2, or 'n1:2>n2:2' for one way")
    return load_topology(words[0])


@ocs.command()
def plan(
    file: Annotated[Path, typer.Argument(help="A problem, such as examples/figure5.json.")],
    policy: Annotated[str, typer.Option("--ocs", help="static, strawman or swot.")] = "swot",
    exact: Annotated[bool, typer.Option("--exact", help="Prove optimality with HiGHS.")] = False,
    time_limit: Annotated[
        str | None, typer.Option(help="When --exact gives up; 60s if left out.")
    ] = None,
    json_file: Annotated[Path | None, typer.Option("--json", help="Write the plan here.")] = None,
    plot: Annotated[Path | None, typer.Option(help="Draw it: a .png, .svg or .pdf file.")] = None,
) -> None:
    """Split a collective's steps over optical planes, so that switching overlaps sending."""
    from bierlab.optical.files import plan_as_dict, read_problem
    from bierlab.optical.plan import EXACT_LIMIT_S, baseline_times_s, make_exact_plan, make_plan

    policy = policy.casefold()
    limit_s = EXACT_LIMIT_S if time_limit is None else parse_time(time_limit)
    if time_limit and not exact:
        raise BadInput("--time-limit applies only to --exact; the search's effort is fixed")
    if exact and policy != "swot":
        raise BadInput(f"--exact finds the best swot plan; leave out --exact or --ocs {policy}")
    if json_file:
        check_writable(json_file)
        check_apart(json_file, [file, plot])
    if plot:
        from bierlab.report.drawing import check_figure_path, save_figure
        from bierlab.report.timeline import timeline_figure

        check_figure_path(plot)
    problem = read_problem(file)
    made = make_exact_plan(problem, limit_s) if exact else make_plan(problem, policy)
    if json_file:
        write_whole(json_file, json.dumps(plan_as_dict(made), indent=2) + "\n")
    others_s = {name: s for name, s in baseline_times_s(problem).items() if name != policy}
    if plot:
        plans = {policy: made, **{name: make_plan(problem, name) for name in others_s}}
        save_figure(timeline_figure(plans), plot)
    _print_steps(made)
    print(f"\n{policy:<12}{_us(made.completion_s):>12}  {_verdict(made, exact)}")
    for name, time_s in {"lower bound": made.lower_bound_s, **others_s}.items():
        print(f"{name:<12}{_us(time_s):>12}")


def _print_steps(made: "Plan") -> None:
    print("step  pairing        ends  MB on each plane (* after reconfiguring)")
    switched = {(dark.step, dark.plane) for dark in made.timeline.darks}
    for step, row in enumerate(made.shares[:_STEPS_PRINTED]):
        cells = "".join(
            f"{f'{size / 1e6:.4g}' if size else '-':>9}{'*' if (step, plane) in switched else ' '}"
            for plane, size in enumerate(row)
        )
        end = _us(made.timeline.barriers_s[step])
        print(f"{step + 1:>4}{made.problem.pairings[step] + 1:>9}{end:>12}{cells}".rstrip())
    if (more := len(made.shares) - _STEPS_PRINTED) > 0:
        print(f"... and {more} more steps; --json FILE writes them all")


def _verdict(made: "Plan", exact: bool) -> str:
    if made.optimal:
        return "proved optimal"
    gap = f"{made.completion_s / made.lower_bound_s - 1:.1%} above the bound"
    return f"{gap}; not proved optimal within --time-limit" if exact else gap


def _us(time_s: float) -> str:
    """In the unit of the problem's file."""
    return f"{time_s * 1e6:.2f}".rstrip("0").rstrip(".") + " µs"
