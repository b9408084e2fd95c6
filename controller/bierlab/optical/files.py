"""Problems and plans as files, in the units of SWOT's paper: MB, GB/s and µs."""

from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field

from bierlab.documents import Document, Section, validate
from bierlab.errors import BadInput
from bierlab.optical.plan import Plan, baseline_times_s
from bierlab.optical.problem import MAX_PLANES, Problem, Shares, Step


def _amount(value: float) -> float:
    if not 1e-9 <= value <= 1e9:
        raise ValueError(f"must be above zero, from 1e-9 to 1e9, not {value:g}")
    return value


_Amount = Annotated[float, AfterValidator(_amount)]
_Delay = Annotated[float, Field(ge=0, le=10**10)]


def _label(value: Any) -> str:
    """One spelling for 1, 1.0 and "1", which would otherwise be three pairings."""
    if not isinstance(value, int | float | str):
        raise ValueError("a pairing is a number or a name")
    return str(value).strip().casefold().removesuffix(".0")


class _Step(Section):
    mbytes: _Amount
    pairing: Annotated[str, BeforeValidator(_label)]
    mbytes_per_plane: list[float] | None = None
    end_us: Any = None


class _File(Section):
    """A problem. A plan's file is also one: what the planner wrote is worked out again."""

    name: Any = None
    planes: Annotated[int, Field(ge=1, le=MAX_PLANES)]
    plane_gbytes_per_s: _Amount
    reconfig_us: _Delay
    latency_us: _Delay = 0
    steps: list[_Step]
    reference: Any = None
    policy: Any = None
    completion_us: Any = None
    lower_bound_us: Any = None
    optimal: Any = None
    baselines_us: Any = None


def read_problem(path: Path | str) -> Problem:
    """A JSON or YAML file with one problem."""
    return _read(Path(path))[0]


def read_shares(path: Path) -> tuple[Problem, Shares]:
    """A file that `plan_as_dict` filled."""
    problem, shares = _read(path)
    if shares is None:
        raise BadInput(f"{path} has no mbytes_per_plane; write a plan with `bierlab ocs plan`")
    return problem, shares


def parse_problem(data: Any) -> Problem:
    """A problem from the plain data of its file."""
    return _problem(validate(data, _File))


def plan_as_dict(plan: Plan) -> dict[str, Any]:
    problem = plan.problem
    baselines_s = {"ideal": problem.ideal_s, **baseline_times_s(problem)}
    steps = zip(problem.steps, problem.pairings, plan.shares, plan.timeline.barriers_s, strict=True)
    return {
        "policy": plan.policy,
        "completion_us": _tidy(plan.completion_s * 1e6),
        "lower_bound_us": _tidy(plan.lower_bound_s * 1e6),
        "optimal": plan.optimal,
        "baselines_us": {name: _tidy(time_s * 1e6) for name, time_s in baselines_s.items()},
        "planes": problem.planes,
        "plane_gbytes_per_s": _tidy(problem.plane_rate_bps / 8e9),
        "reconfig_us": _tidy(problem.reconfig_s * 1e6),
        "latency_us": _tidy(problem.latency_s * 1e6),
        "steps": [
            {
                "mbytes": _tidy(step.size_bytes / 1e6),
                "pairing": pairing + 1,
                "mbytes_per_plane": [_tidy(size_bytes / 1e6) for size_bytes in row],
                "end_us": _tidy(end_s * 1e6),
            }
            for step, pairing, row, end_s in steps
        ],
    }


def _read(path: Path) -> tuple[Problem, Shares | None]:
    document = Document.read(path)
    with document.placing():
        data = document.data
        if isinstance(data, list) and len(data) != 1:
            raise BadInput(f"it is a list of {len(data)} items; save one problem by itself")
        file = validate(data[0] if isinstance(data, list) else data, _File)
        problem = _problem(file)
        if not any(step.mbytes_per_plane for step in file.steps):
            return problem, None
        shares = tuple(tuple(mb * 1e6 for mb in s.mbytes_per_plane or ()) for s in file.steps)
        return problem, shares


def _problem(file: _File) -> Problem:
    return Problem(
        file.planes,
        file.plane_gbytes_per_s * 8e9,
        file.reconfig_us / 1e6,
        file.latency_us / 1e6,
        tuple(Step(step.mbytes * 1e6, step.pairing) for step in file.steps),
    )


def _tidy(value: float) -> float:
    """Without the last digits' noise, which would turn 1200 into 1199.9999999999998."""
    return float(f"{value:.12g}")
