"""Linear and mixed-integer programs for HiGHS, from plain dicts.

highspy's own expressions take longer to build than these small programs take to solve.
"""

import math
import threading
from collections.abc import Mapping
from typing import Any, NamedTuple

import highspy
import numpy as np

from bierlab.errors import RunFailed

Terms = dict[int, float]
"""Coefficients by variable."""

MIP_GAP = 1e-6


class Solution(NamedTuple):
    values: list[float]
    bound: float
    """No solution is below this."""


class Program:
    """Variables are zero or more, and one of them is minimised."""

    def __init__(self) -> None:
        self._upper: list[float] = []
        self._integer: list[bool] = []
        self._starts: list[int] = []
        self._columns: list[int] = []
        self._coefficients: list[float] = []
        self._row_lower: list[float] = []
        self._row_upper: list[float] = []

    def variable(self, upper: float = math.inf, integer: bool = False) -> int:
        self._upper.append(upper)
        self._integer.append(integer)
        return len(self._upper) - 1

    def require(self, terms: Terms, at_least: float, at_most: float = math.inf) -> None:
        self._starts.append(len(self._columns))
        self._columns += terms
        self._coefficients += terms.values()
        self._row_lower.append(at_least)
        self._row_upper.append(at_most)

    def minimise(self, variable: int) -> Solution:
        """Solve a program without integers."""
        solver = _reused.solver
        self._load(solver, variable)
        solver.run()
        _expect(solver, highspy.HighsModelStatus.kOptimal)
        values = solver.getSolution().col_value
        return Solution(values, values[variable])

    def branch(self, variable: int, start: Mapping[int, float], limit_s: float) -> Solution:
        """Solve by branch and bound, from the integer values in `start`."""
        solver = _new_solver(time_limit=limit_s, mip_rel_gap=MIP_GAP, mip_abs_gap=0.0)
        self._load(solver, variable)
        solver.setSolution(len(start), np.array([*start], np.int32), np.array([*start.values()]))
        solver.HandleKeyboardInterrupt = True
        solver.solve()
        if solver.getModelStatus() == highspy.HighsModelStatus.kInterrupt:
            raise KeyboardInterrupt
        _expect(solver, highspy.HighsModelStatus.kOptimal, highspy.HighsModelStatus.kTimeLimit)
        values = solver.getSolution().col_value
        # HiGHS reports no dual bound when presolve alone proves the start optimal.
        proved = solver.getModelStatus() == highspy.HighsModelStatus.kOptimal
        return Solution(values, values[variable] if proved else solver.getInfo().mip_dual_bound)

    def _load(self, solver: Any, objective: int) -> None:
        variables = len(self._upper)
        cost = np.zeros(variables)
        cost[objective] = 1
        solver.passModel(
            *(variables, len(self._starts), len(self._columns)),
            *(int(highspy.MatrixFormat.kRowwise), int(highspy.ObjSense.kMinimize), 0.0),
            *(cost, np.zeros(variables), self._upper, self._row_lower, self._row_upper),
            *(self._starts, self._columns, self._coefficients, self._integer),
        )


def _new_solver(**options: float | str) -> Any:
    solver = highspy.Highs()
    for name, value in {"output_flag": False, "threads": 1, **options}.items():
        solver.setOptionValue(name, value)
    return solver


class _Reused(threading.local):
    """Making a solver takes longer than a small program does."""

    def __init__(self) -> None:
        self.solver = _new_solver(presolve="off")


_reused = _Reused()


def _expect(solver: Any, *statuses: Any) -> None:
    if (status := solver.getModelStatus()) not in statuses:
        raise RunFailed(f"HiGHS could not solve the plan: {solver.modelStatusToString(status)}")
