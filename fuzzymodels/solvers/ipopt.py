"""Ipopt, through cyipopt."""

import threading
from contextlib import suppress
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np
from threadpoolctl import ThreadpoolController

from fuzzymodels.arrays import Floats, Ints
from fuzzymodels.solvers.backend import Backend, has_diverged
from fuzzymodels.solvers.matrices import diagonal, entries
from fuzzymodels.solvers.nonlinear import OBJECTIVE
from fuzzymodels.solvers.program import Program, Solution

_LOCK = threading.Lock()  # MUMPS, Ipopt's linear solver, is not thread-safe
_SOLVED, _ACCEPTABLE, _INFEASIBLE, _TINY_STEP, _DIVERGING = range(5)
_FEASIBLE_SQUARE_PROBLEM = 6
_PULL = 1e-11
_thread_pools = cache(ThreadpoolController)


class Ipopt(Backend):
    def version(self) -> str | None:
        try:
            import cyipopt
        except ImportError:
            return None
        return ".".join(map(str, cyipopt.IPOPT_VERSION))

    def solve(self, program: Program, warm: bool) -> Solution:
        import cyipopt

        pulled = program
        if program.is_convex:  # a faint pull keeps the barrier from drifting along directions of no cost
            pull = diagonal(np.full(program.size, _PULL))
            pulled = replace(program, hessian=pull if program.hessian is None else program.hessian + pull)
        bounds = program.lower, program.upper, program.row_lower, program.row_upper
        # On systems this small MUMPS gains nothing from threads, and on a busy machine it loses 50-fold.
        with _LOCK, _thread_pools().limit(limits=1, user_api="openmp"):
            problem = cyipopt.Problem(program.size, len(program.row_lower), _Callbacks(pulled), *bounds)
            for key, value in self.options(program, warm).items():
                self._set_option(problem, key, value)
            x, info = problem.solve(program.start)
            problem.close()
        status = info["status"]
        # Ipopt itself only flags iterates beyond 1e20, which the pull prevents.
        if status == _DIVERGING or has_diverged(program, x):
            raise self.failure("the iterates diverge", unbounded=True)
        if status not in (_SOLVED, _ACCEPTABLE, _FEASIBLE_SQUARE_PROBLEM):
            message = info["status_msg"].decode().split(". ")[0].rstrip(".")
            raise self.failure(message, infeasible=status == _INFEASIBLE)
        return Solution(x, -info["mult_g"])

    def _set_option(self, problem: Any, key: str, value: object) -> None:
        if isinstance(value, bool):  # YAML reads a bare yes or no as a boolean
            value = "yes" if value else "no"
        for typed in (value, float(value)) if isinstance(value, int) else (value,):
            with suppress(TypeError):
                problem.add_option(key, typed)
                return
        raise self.bad_option(key, value)


class _Callbacks:
    """A Program under the method names that cyipopt calls. Ipopt adds up repeated entries."""

    def __init__(self, program: Program) -> None:
        self.program, self.nonlinear = program, program.nonlinear
        self.objective, self.constraints = program.objective, program.activity
        self.linear = entries(program.matrix)
        hessian = np.zeros((0, 0)) if program.hessian is None else program.hessian
        rows, columns, values = entries(hessian)
        # Entry (0, 0) is always declared, since cyipopt rejects an empty Hessian.
        self.quadratic = [np.append(0, part[rows >= columns]) for part in (rows, columns, values)]
        if self.nonlinear:
            self.functions, self.variables = self.nonlinear.jacobian_pattern
            self.in_rows = self.functions != OBJECTIVE

    def gradient(self, x: Floats) -> Floats:
        gradient = self.program.gradient(x).copy()
        if self.nonlinear and not self.in_rows.all():
            np.add.at(gradient, self.variables[~self.in_rows], self.nonlinear.jacobian(x)[~self.in_rows])
        return gradient

    def jacobianstructure(self) -> tuple[Ints, Ints]:
        rows, columns, _ = self.linear
        if not self.nonlinear:
            return rows, columns
        return np.r_[rows, self.functions[self.in_rows] - 1], np.r_[columns, self.variables[self.in_rows]]

    def jacobian(self, x: Floats) -> Floats:
        values = self.linear[2]
        return np.append(values, self.nonlinear.jacobian(x)[self.in_rows]) if self.nonlinear else values

    def hessianstructure(self) -> tuple[Any, Any]:
        rows, columns, _ = self.quadratic
        if not self.nonlinear:
            return rows, columns
        _, more_rows, more_columns = self.nonlinear.hessian_pattern
        return np.r_[rows, more_rows], np.r_[columns, more_columns]

    def hessian(self, x: Floats, multipliers: Floats, objective_factor: float) -> Floats:
        values: Floats = objective_factor * self.quadratic[2]
        if not self.nonlinear:
            return values
        return np.append(values, self.nonlinear.hessian(x, np.append(objective_factor, multipliers)))
