"""Plans: how many bytes each plane carries in each step, by policy."""

from dataclasses import dataclass
from functools import cached_property

from bierlab.errors import BadInput, RunFailed, unknown
from bierlab.optical import baselines, exact
from bierlab.optical.bound import lower_bound_s
from bierlab.optical.problem import Problem, Shares
from bierlab.optical.replay import Timeline, replay
from bierlab.optical.search import search
from bierlab.optical.splits import usage_of

POLICIES = ("static", "strawman", "swot")
EXACT_LIMIT_S = 60.0

_TOLERANCE = 1e-5
"""The solver's relative error, with room to spare."""


@dataclass(frozen=True)
class Plan:
    problem: Problem
    policy: str
    shares: Shares
    lower_bound_s: float
    """No plan for this problem, by any policy, is faster."""

    @cached_property
    def timeline(self) -> Timeline:
        return replay(self.problem, self.shares)

    @property
    def completion_s(self) -> float:
        return self.timeline.completion_s

    @property
    def optimal(self) -> bool:
        """Whether the bound proves that no plan is faster."""
        return self.completion_s <= self.lower_bound_s * (1 + _TOLERANCE)


def make_plan(problem: Problem, policy: str = "swot") -> Plan:
    """The plan of a policy. That of `swot` is never slower than the other two."""
    if policy not in POLICIES:
        raise unknown("circuit policy", policy, POLICIES)
    if policy == "swot":
        return _swot(problem, exact_limit_s=None)
    shares = baselines.static(problem) if policy == "static" else baselines.strawman(problem)
    return given_plan(problem, shares, policy)


def given_plan(problem: Problem, shares: Shares, policy: str = "given") -> Plan:
    """A plan made elsewhere. Raises BadInput if it is not one for `problem`."""
    unit_s = _unit_s(problem)
    return _checked(problem, policy, shares, lower_bound_s(problem.rescaled(unit_s)) * unit_s)


def make_exact_plan(problem: Problem, limit_s: float = EXACT_LIMIT_S) -> Plan:
    """The optimal plan or, if `limit_s` runs out, the best found and the bound proved by then."""
    exact.check_size(problem)
    if limit_s <= 0:
        raise BadInput("the time limit must be above zero")
    return _swot(problem, limit_s)


def baseline_times_s(problem: Problem) -> dict[str, float]:
    """What strawman takes, and static if there are planes enough."""
    return {name: replay(problem, s).completion_s for name, s in _baselines(problem).items()}


def _swot(problem: Problem, exact_limit_s: float | None) -> Plan:
    unit_s = _unit_s(problem)
    scaled = problem.rescaled(unit_s)
    plain = list(_baselines(problem).values())
    bound = lower_bound_s(scaled)
    found = search(scaled, map(usage_of, plain), bound)
    if exact_limit_s and found.completion_s > bound * (1 + _TOLERANCE):
        found, proved = exact.improve(scaled, found, exact_limit_s)
        bound = max(bound, proved)
    if replay(problem, found.shares).completion_s > found.completion_s * unit_s * (1 + _TOLERANCE):
        raise RunFailed("the plan is slower in replay than the planner reckoned; please report it")
    shares = min([*plain, found.shares], key=lambda each: replay(problem, each).completion_s)
    return _checked(problem, "swot", shares, bound * unit_s)


def _baselines(problem: Problem) -> dict[str, Shares]:
    static = {"static": baselines.static(problem)} if baselines.fits_static(problem) else {}
    return {**static, "strawman": baselines.strawman(problem)}


def _unit_s(problem: Problem) -> float:
    """A unit in which a step takes about 1, as the solver's absolute tolerances assume."""
    switches = max(problem.pairings) >= problem.planes
    return (problem.ideal_s + switches * problem.reconfig_s) / len(problem.steps)


def _checked(problem: Problem, policy: str, shares: Shares, bound_s: float) -> Plan:
    completion_s = replay(problem, shares).completion_s
    if bound_s > completion_s * (1 + _TOLERANCE):
        raise RunFailed("the plan is faster in replay than its lower bound; please report it")
    return Plan(problem, policy, shares, min(max(bound_s, problem.ideal_s), completion_s))
