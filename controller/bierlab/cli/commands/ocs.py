"""`bierlab ocs`: plan circuit changes, and see and change a lab's circuits."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from bierlab.errors import BadInput
from bierlab.files import check_writable, write_whole
from bierlab.units import parse_time

if TYPE_CHECKING:
    from bierlab.optical.plan import Plan

app = typer.Typer()
ocs = typer.Typer(help="Plan, show and change optical circuits.", no_args_is_help=True)
app.add_typer(ocs, name="ocs")

_STEPS_PRINTED = 32


@ocs.command()
def plan(
    file: Annotated[Path, typer.Argument(help="A problem, such as examples/figure5.json.")],
    policy: Annotated[str, typer.Option("--ocs", help="static, strawman or swot.")] = "swot",
    exact: Annotated[bool, typer.Option("--exact", help="Prove optimality with HiGHS.")] = False,
    time_limit: Annotated[str, typer.Option(help="When --exact gives up.")] = "60s",
    json_file: Annotated[Path | None, typer.Option("--json", help="Write the plan here.")] = None,
    plot: Annotated[Path | None, typer.Option(help="Draw it: a .png, .svg or .pdf file.")] = None,
) -> None:
    """Split a collective's steps over optical planes, so that switching overlaps sending."""
    from bierlab.optical.files import plan_as_dict, read_problem
    from bierlab.optical.plan import baseline_times_s, make_exact_plan, make_plan

    policy, limit_s = policy.casefold(), parse_time(time_limit)
    if exact and policy != "swot":
        raise BadInput(f"--exact finds the best swot plan; leave out --exact or --ocs {policy}")
    if json_file:
        check_writable(json_file)
    if plot:
        from bierlab.report.timeline import check_figure_path, save_timeline

        check_figure_path(plot)
    problem = read_problem(file)
    made = make_exact_plan(problem, limit_s) if exact else make_plan(problem, policy)
    if json_file:
        write_whole(json_file, json.dumps(plan_as_dict(made), indent=2) + "\n")
    others_s = {name: s for name, s in baseline_times_s(problem).items() if name != policy}
    if plot:
        save_timeline({policy: made, **{name: make_plan(problem, name) for name in others_s}}, plot)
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
