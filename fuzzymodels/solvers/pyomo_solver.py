"""This module runs any other solver through Pyomo's SolverFactory."""

import logging
import math
import os
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from functools import cached_property
from typing import Any

import numpy as np
from pyomo.common.log import LoggingIntercept

from fuzzymodels.common.arrays import Floats
from fuzzymodels.matrices.storage import entries, is_dense, without_noise
from fuzzymodels.solvers.backend import Answer, Backend, imported, seconds_allowed
from fuzzymodels.solvers.limits import Limits
from fuzzymodels.solvers.nonlinear import OBJECTIVE, combinations
from fuzzymodels.solvers.program import Program

_LOCK = threading.Lock()  # Pyomo's interfaces share temporary files and capture the process's output
_SOLVED = ("optimal", "locallyOptimal", "globallyOptimal")
_LIMITS = ("maxTimeLimit", "maxIterations", "maxEvaluations", "minFunctionValue", "feasible", "intermediateNonInteger")
# Pyomo has no word for many limits, such as one on solutions or work. A feasible point tells them from a breakdown.
_UNNAMED = ("unknown", "error", "other")
_POINT_VIOLATION = 1e-5
_INTERRUPTED = ("interrupted", "userinterrupt", "terminated by the user", "aborted by the user")
_MODULES = {"cplex": "cplex", "gurobi": "gurobipy", "mosek": "mosek", "scip": "pyscipopt", "xpress": "xpress"}
_STDOUT = 1
_NO_CURVATURE, _NOISE = 1e-13, 1e-14


class PyomoSolver(Backend):
    @cached_property
    def _solver(self) -> Any:
        return self._new_solver()

    def _new_solver(self) -> Any:
        from pyomo.environ import SolverFactory

        return SolverFactory(self.spec.factory)

    @cached_property
    def _version(self) -> str | None:
        # Each interface has its own way to fail where its solver or its licence is missing.
        with _LOCK, LoggingIntercept(module="pyomo", level=logging.WARNING), suppress(Exception):
            solver = self._solver
            if solver.available(exception_flag=False):
                return ".".join(map(str, getattr(solver, "version", tuple)() or "?"))
        for word in self.spec.factory.split("_"):
            if word in _MODULES:
                imported(_MODULES[word])  # Pyomo hides why an import failed
        return None

    def version(self) -> str | None:
        return self._version

    def solve(self, program: Program, limits: Limits, warm: bool) -> Answer:
        model = _as_model(program)
        answer = self.solve_model(model, list(model.x.values()), program.problem_class, limits, warm)
        if answer.complaint and not _is_usable(program, answer.x):
            raise self.failure(answer.complaint, limit=limits.is_up)
        if program.problem_class == "QP" and self.spec.qp_options and answer.was_stopped and not limits.is_up:
            # These options stop the solver short of the last digits, which are then found by other means.
            return Answer(answer.x, complaint="it stopped at a limit of its own")
        return answer

    def solve_model(self, model: Any, variables: list[Any], kind: str, limits: Limits, warm: bool = False) -> Answer:
        """Solve a Pyomo model of class `kind` as it is. The bound is in its objective's own sense."""
        import pyomo.environ as pyo

        with _LOCK, LoggingIntercept(module="pyomo", level=logging.WARNING) as log:
            try:
                # Some interfaces keep a time limit for all later solves.
                solver = self._new_solver() if math.isfinite(limits.time_limit) else self._solver
                with _log_unpiped() if limits.log and self.spec.factory.startswith("scip_") else nullcontext():
                    results = self._call(solver, model, kind, limits, warm)
                status = str(results.solver.termination_condition)
                is_unnamed = status in _UNNAMED and (kind != "NLP" or self.spec.is_global)
                has_point = len(results.solution) > 0 and (status in _SOLVED + _LIMITS or is_unnamed or limits.is_up)
                if has_point:
                    results.solver.status = pyo.SolverStatus.ok  # Otherwise Pyomo refuses to load it.
                    model.solutions.load_from(results, select=0)
            except Exception as error:  # vendors raise their own kinds, and SCIP a bare Exception
                raise self.failure(f"{error} {log.getvalue()}".strip()) from error
        if _was_interrupted(solver, results):
            raise KeyboardInterrupt  # the solver caught Ctrl-C itself
        if not has_point:
            raise self.failure(
                status,
                infeasible=status in ("infeasible", "infeasibleOrUnbounded"),
                unbounded=status == "unbounded",
                limit=status in _LIMITS or limits.is_up,
            )
        objective = next(model.component_data_objects(pyo.Objective, active=True))
        bound = results.problem.lower_bound if objective.sense == pyo.minimize else results.problem.upper_bound
        x = np.array([variable.value or 0.0 for variable in variables], dtype=float)
        bound = bound if isinstance(bound, int | float) else None
        return Answer(x, bound=bound, was_stopped=status not in _SOLVED, complaint=status if is_unnamed else "")

    def _call(self, solver: Any, model: Any, kind: str, limits: Limits, warm: bool) -> Any:
        """The three generations of Pyomo's interfaces differ in how they take a model and a start."""
        from pyomo.solvers.plugins.solvers.persistent_solver import PersistentSolver

        options = self.options(kind, warm)
        arguments: dict[str, Any] = {"load_solutions": False, "tee": limits.log}
        if limits.log:
            options |= self.spec.log_options
        if limits.gap is not None and self.spec.gap_option:
            options[self.spec.gap_option] = limits.gap
        if math.isfinite(limits.time_limit) and self.spec.time_option:
            takes_whole_seconds = self.spec.time_option == "tmlim"
            seconds = seconds_allowed(limits, options.get(self.spec.time_option))
            options[self.spec.time_option] = math.ceil(seconds) if takes_whole_seconds else seconds
        elif math.isfinite(limits.time_limit):
            arguments["timelimit"] = limits.seconds_left
        starts = [variable.value for variable in _integers(model)]
        has_start = any(starts) and None not in starts
        if "warmstart_discrete_vars" in getattr(solver, "config", ()):
            solver.config.warmstart_discrete_vars = has_start
        elif has_start and getattr(solver, "warm_start_capable", bool)():
            arguments["warmstart"] = True
        if isinstance(solver, PersistentSolver):
            solver.set_instance(model)
        return solver.solve(model, **arguments, **({"options": options} if options else {}))


def _is_usable(program: Program, x: Floats) -> bool:
    fractions = np.abs(x - np.round(x))[program.integer]
    return max(program.violation(x), fractions.max(initial=0)) <= _POINT_VIOLATION


def _was_interrupted(solver: Any, results: Any) -> bool:
    said = f"{results.solver.termination_condition} {results.solver.termination_message}"
    cplex: Any = getattr(getattr(solver, "_solver_model", None), "solution", None)  # Pyomo only says "error"
    is_aborted = hasattr(cplex, "get_status_string") and "aborted" in cplex.get_status_string()
    return is_aborted or any(word in said.lower() for word in _INTERRUPTED)


@contextmanager
def _log_unpiped() -> Iterator[None]:
    """Let SCIP write straight to `sys.stdout`'s file.

    Pyomo would pipe the log to a thread. SCIP never lets that thread run, so a long log would block it for ever.
    """
    from pyomo.common import enums, tee

    with ExitStack() as undo:
        undo.callback(setattr, tee, "OVERRIDE_CAPTURE_OUTPUT", tee.OVERRIDE_CAPTURE_OUTPUT)
        tee.OVERRIDE_CAPTURE_OUTPUT = enums.CaptureOutputMode.DISABLE_FD_CAPTURE
        with suppress(OSError, ValueError):  # a stream without a file, as in a notebook
            target, saved = sys.stdout.fileno(), os.dup(_STDOUT)
            undo.callback(os.close, saved)
            undo.callback(os.dup2, saved, _STDOUT)
            os.dup2(target, _STDOUT)
        yield


def _integers(model: Any) -> list[Any]:
    import pyomo.environ as pyo

    return [variable for variable in model.component_data_objects(pyo.Var) if variable.is_integer()]


def _as_model(program: Program) -> Any:
    import pyomo.environ as pyo

    model = pyo.ConcreteModel()
    model.x = pyo.Var(range(program.size))
    x = list(model.x.values())
    for column, variable in enumerate(x):
        start = float(program.start[column])
        variable.domain = pyo.Integers if program.integer[column] else pyo.Reals
        variable.bounds = float(program.lower[column]), float(program.upper[column])
        variable.set_value(round(start) if program.integer[column] else start, skip_validation=True)
    curved = program.nonlinear.expressions(x) if program.nonlinear else {}
    objective = curved.get(OBJECTIVE, 0) + combinations(program.cost[None, :], x)[0]
    if program.hessian is not None and is_dense(program.hessian):
        # As a sum of squared variables. SCIP misses the convexity of a singular form, and branches for ever.
        curvatures, axes = np.linalg.eigh(program.hessian)
        factor = (np.sqrt(np.abs(curvatures)) * axes).T[curvatures > _NO_CURVATURE]
        model.root = pyo.Var(range(len(factor)))
        model.roots = pyo.ConstraintList()
        for root, row in zip(model.root.values(), combinations(without_noise(factor, _NOISE), x), strict=True):
            model.roots.add(root == row)
            objective += root**2 / 2
    elif program.hessian is not None:
        objective += sum(float(v) / 2 * x[i] * x[j] for i, j, v in zip(*entries(program.hessian), strict=True))
    # Some interfaces drop an objective's constant from the bound, and some fail on a model without rows.
    model.one = pyo.Var(initialize=1.0)
    model.is_one = pyo.Constraint(expr=model.one == 1)
    model.objective = pyo.Objective(expr=objective + program.offset * model.one)
    model.rows = pyo.ConstraintList()
    for row, linear in enumerate(combinations(program.matrix, x)):
        body, lower, upper = linear + curved.get(row + 1, 0), program.row_lower[row], program.row_upper[row]
        if pyo.is_constant(body):
            continue
        if lower == upper:
            model.rows.add(body == float(lower))
            continue
        if lower > -np.inf:
            model.rows.add(body >= float(lower))
        if upper < np.inf:
            model.rows.add(body <= float(upper))
    return model
