"""Any other solver, through Pyomo's SolverFactory."""

import logging
import threading
from functools import cached_property
from typing import Any

import numpy as np
from pyomo.common.errors import ApplicationError, PyomoException
from pyomo.common.log import LoggingIntercept

from fuzzymodels.solvers.backend import Backend
from fuzzymodels.solvers.matrices import entries, is_dense
from fuzzymodels.solvers.nonlinear import OBJECTIVE
from fuzzymodels.solvers.program import Program, Solution

_LOCK = threading.Lock()  # Pyomo's interfaces share temporary files and capture the process's output


class PyomoSolver(Backend):
    @cached_property
    def _solver(self) -> Any:
        from pyomo.environ import SolverFactory

        return SolverFactory(self.spec.factory)

    def version(self) -> str | None:
        with _LOCK, LoggingIntercept(module="pyomo", level=logging.WARNING):
            if not self._solver.available(exception_flag=False):
                return None
            return ".".join(map(str, self._solver.version() or "?"))

    def solve(self, program: Program, warm: bool) -> Solution:
        import pyomo.environ as pyo

        model = _as_model(program)
        # Small programs get their duals from the polish, and global solvers have none.
        wants_duals = program.is_convex and not is_dense(program.matrix) and not self.spec.is_global
        if wants_duals:
            model.dual = pyo.Suffix(direction=pyo.Suffix.IMPORT)
        with _LOCK, LoggingIntercept(module="pyomo", level=logging.WARNING) as log:
            try:
                results = self._solver.solve(model, load_solutions=False, options=self.options(program, warm))
            except (ApplicationError, PyomoException, KeyError, ValueError, RuntimeError) as error:
                raise self.failure(f"{error} {log.getvalue()}".strip()) from None
            status = str(results.solver.termination_condition)
            if pyo.check_optimal_termination(results):
                model.solutions.load_from(results)
        if not pyo.check_optimal_termination(results):
            undecided = status in ("other", "infeasibleOrUnbounded") and program.is_convex
            if undecided and program.cost.any():  # glpk's presolve does not say which of the two it found
                self.solve(program.with_objective(np.zeros(0)), warm)
            infeasible = status == "infeasible" or (undecided and not program.cost.any())
            raise self.failure(status, infeasible=infeasible, unbounded=undecided or status == "unbounded")
        x = np.array([variable.value for variable in model.x.values()], dtype=float)
        if not wants_duals:
            return Solution(x)
        duals = np.zeros(len(program.row_lower))
        for row, constraint in model.rows.items():
            duals[row] = model.dual.get(constraint, 0.0)
        return Solution(x, duals)


def _as_model(program: Program) -> Any:
    import pyomo.environ as pyo

    model = pyo.ConcreteModel()
    model.x = pyo.Var(range(program.size))
    x = list(model.x.values())
    for column, variable in enumerate(x):
        variable.domain = pyo.Integers if program.integer[column] else pyo.Reals
        variable.bounds = float(program.lower[column]), float(program.upper[column])
        variable.set_value(float(program.start[column]), skip_validation=True)
    totals = program.nonlinear.expressions(x) if program.nonlinear else {}
    for row, column, value in zip(*entries(program.matrix), strict=True):
        totals[row + 1] = totals.get(row + 1, 0) + float(value) * x[column]
    objective = totals.pop(OBJECTIVE, 0) + sum(c * v for c, v in zip(program.cost.tolist(), x, strict=True))
    if program.hessian is not None and is_dense(program.hessian):
        # As a sum of squared variables. SCIP misses the convexity of a singular form, and branches for ever.
        sizes, axes = np.linalg.eigh(program.hessian)
        factor = (np.sqrt(np.abs(sizes)) * axes).T[sizes > 1e-13].tolist()
        model.root = pyo.Var(range(len(factor)))
        model.roots = pyo.ConstraintList()
        for root, row in zip(model.root.values(), factor, strict=True):
            model.roots.add(root == sum(c * v for c, v in zip(row, x, strict=True) if abs(c) > 1e-14))
            objective += root**2 / 2
    elif program.hessian is not None:
        objective += sum(float(v) / 2 * x[i] * x[j] for i, j, v in zip(*entries(program.hessian), strict=True))
    model.objective = pyo.Objective(expr=objective + program.offset)
    model.rows = pyo.Constraint(pyo.Any)
    for function, body in totals.items():
        lower, upper = float(program.row_lower[function - 1]), float(program.row_upper[function - 1])
        if np.isfinite([lower, upper]).any():
            model.rows[int(function) - 1] = body == lower if lower == upper else (lower, body, upper)
    return model
