"""Send each program to its solver, and verify what comes back."""

import time
from copy import copy
from dataclasses import replace

import numpy as np

from fuzzymodels.errors import InfeasibleError, SolveError, SolverUnavailableError
from fuzzymodels.solvers.backend import Backend
from fuzzymodels.solvers.config import SolverChoice, load_config
from fuzzymodels.solvers.highs import Highs
from fuzzymodels.solvers.ipopt import Ipopt
from fuzzymodels.solvers.matrices import is_dense, row_sizes
from fuzzymodels.solvers.polish import polish
from fuzzymodels.solvers.program import Program, Solution
from fuzzymodels.solvers.pyomo_solver import PyomoSolver
from fuzzymodels.solvers.result import Result, Stage
from fuzzymodels.solvers.scaling import normalised

_BACKENDS: dict[str, type[Backend]] = {"highspy": Highs, "cyipopt": Ipopt, "pyomo": PyomoSolver}
FIT = "fit"


class Dispatcher:
    """Solves the programs of one fit, and records which solver took each stage."""

    def __init__(self, solver: SolverChoice = None) -> None:
        self.config = load_config(solver)
        self.stages: dict[tuple[str, str, str], Stage] = {}
        self._started = time.perf_counter()
        self._backends: dict[str, Backend | None] = {}
        if self.config.use and not self.installed(self.config.use):
            raise self._unavailable(f"Solver {self.config.use} is not installed.", [self.config.use])

    def installed(self, name: str) -> Backend | None:
        if name not in self._backends:
            spec = self.config.solvers[name]
            backend = _BACKENDS[spec.interface](spec)
            self._backends[name] = backend if backend.version() else None
        return self._backends[name]

    def choose(self, problem_class: str, *, auxiliary: bool = False) -> Backend:
        """The solver for a class. Only an auxiliary step may go past a named solver that cannot take it."""
        names, named = self.config.classes[problem_class], self.config.use
        if named and problem_class in self.config.solvers[named].handles:
            names = [named]
        elif named and not auxiliary:
            raise SolverUnavailableError(
                f"The model's class is {problem_class}, which {named} cannot take. "
                f"Use {' or '.join(names) or 'another solver'}, or name no solver."
            )
        for name in names:
            if backend := self.installed(name):
                return backend
        raise self._unavailable(f"The model's class is {problem_class}; no installed solver takes it.", names)

    def by_class(self) -> "Dispatcher":
        """The same record of stages, with no solver named."""
        other = copy(self)
        other.config = replace(self.config, use=None)
        return other

    def can_solve(self, problem_class: str) -> bool:
        try:
            self.choose(problem_class)
        except SolverUnavailableError:
            return False
        return True

    def solve(
        self, program: Program, stage: str = FIT, *, auxiliary: bool = False, warm: bool = False, exact: bool = True
    ) -> Solution:
        """The verified optimum of a program whose variables have a size of about 1.

        `warm` says that the start is nearly optimal. Without `exact`, the solver's tolerance is enough.
        """
        started, problem_class = time.perf_counter(), program.problem_class
        backend = self.choose(problem_class, auxiliary=auxiliary)
        key = stage, backend.spec.name, problem_class
        record = self.stages.setdefault(key, Stage(*key))
        scaled, objective_size, sizes = normalised(program)
        _refuse_impossible(scaled)
        try:
            found = backend.solve(scaled, warm)
        finally:
            record.solves += 1
            record.seconds += time.perf_counter() - started
        polished = None
        is_vertex = backend.finds_vertices and problem_class == "LP"
        if exact and program.is_convex and is_dense(program.matrix) and not is_vertex:
            polished = polish(scaled, found.x)
        found = polished or _with_clean_duals(scaled, found)
        x = np.clip(np.where(program.integer, np.round(found.x), found.x), program.lower, program.upper)
        # Written so that NaN fails too.
        if not scaled.violation(x) <= 1e-6 + 1e-14 * np.abs(x).max(initial=0):
            advice = " A smaller big-M constant may help." if program.integer.any() else ""
            raise SolveError(f"{backend.spec.name} reported an optimum that breaks a constraint.{advice}")
        if found.row_duals is None or found.bound_duals is None:
            return Solution(x)
        return Solution(x, found.row_duals * objective_size / sizes, found.bound_duals * objective_size, is_vertex)

    def result(self, problem_class: str, objective: float, *, auxiliary: bool = False) -> Result:
        spec = self.choose(problem_class, auxiliary=auxiliary).spec
        status = "locally optimal" if "NLP" in problem_class and not spec.is_global else "optimal"
        return Result(status, spec.name, problem_class, objective, list(self.stages.values()), self.seconds)

    @property
    def seconds(self) -> float:
        return time.perf_counter() - self._started

    def _unavailable(self, problem: str, names: list[str]) -> SolverUnavailableError:
        remedies = [f"For {name}: {self.config.solvers[name].install}" for name in names]
        return SolverUnavailableError(" ".join([problem, "; ".join(remedies)]).strip())


def _refuse_impossible(program: Program) -> None:
    """Crossed bounds and false constant rows, which solvers report in no common way."""
    impossible = (program.lower > program.upper).any() or (program.row_lower > program.row_upper).any()
    if not impossible and not program.nonlinear:
        constant = row_sizes(program.matrix) == 0
        impossible = (program.row_lower[constant] > 0).any() or (program.row_upper[constant] < 0).any()
    if impossible:
        raise InfeasibleError("The model is infeasible: it has a constraint or bound that nothing can satisfy.")


def _with_clean_duals(program: Program, found: Solution) -> Solution:
    """Zero the duals that are only the solver's tolerance, and derive those of the bounds."""
    if found.row_duals is None or program.integer.any():
        return Solution(found.x)
    x, rows = found.x, found.row_duals
    bounds = program.gradient(x) - program.matrix.T @ rows
    rows = rows * (np.abs(rows) > np.maximum(-program.row_violations(x), 1e-9))
    bounds = bounds * (np.abs(bounds) > np.maximum(np.minimum(x - program.lower, program.upper - x), 1e-9))
    return replace(found, row_duals=rows, bound_duals=bounds)
