"""This module solves the wide convex programs of a branch and bound, each in the form that is fastest."""

from dataclasses import replace

import numpy as np
from scipy import sparse

from fuzzymodels.common.errors import LimitError, SolveError
from fuzzymodels.matrices.storage import dense, is_zero, stored
from fuzzymodels.solvers.conditioning import Frame
from fuzzymodels.solvers.dispatch import FIT, Solvers
from fuzzymodels.solvers.duality import Dual
from fuzzymodels.solvers.interior import Piqp
from fuzzymodels.solvers.program import Program, Solution, Squares

_WIDE_QP = 150  # variables from which an interior point is quicker than a verified solve
_INTERIOR_ERROR = 2e-9  # of an interior point's objective, as a share of the largest slope or curvature
_LEAST_RESIDUAL = 1e-3  # their unit, beside the largest slope
# A relaxation has many optima, near which PIQP diverges with its usual settings.
_FOR_TIED_OPTIMA: dict[str, object] = {
    "reg_lower_limit": 1e-7,
    "reg_finetune_lower_limit": 1e-8,
    "iterative_refinement_always_enabled": True,
    **dict.fromkeys(["eps_abs", "eps_rel", "eps_duality_gap_abs", "eps_duality_gap_rel"], _INTERIOR_ERROR / 2),
}
_QUICK_VIOLATION, _DUALITY_GAP = 1e-7, 1e-10  # in scaled variables, and as a share of the objective


class QuickSolvers(Solvers):
    """Its answers skip the test of optimality. A search must verify their multipliers, and solve its best node anew.

    A program that would gain nothing here, or whose quick solve fails, takes the usual way.
    """

    def __init__(self, usual: Solvers, stage: str) -> None:
        vars(self).update(vars(usual))
        self._stage = stage
        self._examined: tuple[Program, bool] | None = None

    def solve(
        self, program: Program, stage: str = FIT, *, auxiliary: bool = False, warm: bool = False, exact: bool = True
    ) -> Solution:
        method = {"LP": self._by_dual, "QP": self._by_interior_point}.get(program.problem_class)
        try:
            found = method(program) if method else None
        except LimitError:
            raise
        except SolveError:
            found = None
        return found or super().solve(program, stage, auxiliary=auxiliary, warm=warm, exact=exact)

    def _by_dual(self, program: Program) -> Solution | None:
        dual = Dual.of(program)
        if dual is None or self._is_nearly_dependent(program):
            return None
        runner = self.runner(self.by_class().choose("LP"), self._stage, "LP")
        run = replace(runner, starter=lambda: None).run(dual.program, exact=False)
        if run.row_duals is None or not run.is_sharp or run.answer.was_stopped:
            return None
        x = dual.point(run.row_duals)
        value = program.cost @ x
        agrees = abs(value + dual.program.objective(run.x)) <= _DUALITY_GAP * (abs(value) + program.cost.max())
        y = run.x[: len(program.row_lower)]
        return Solution(x, y, excess=0.0) if agrees and program.violation(x) <= _QUICK_VIOLATION else None

    def _is_nearly_dependent(self, program: Program) -> bool:
        """A solver takes the slope along the difference of such columns for none. Most nodes share their matrix."""
        last = self._examined[0].matrix if self._examined else None
        if last is None or last.shape != program.matrix.shape or not is_zero(last - program.matrix):
            self._examined = program, Frame.first(program).mixes
        return self._examined is not None and self._examined[1]

    def _by_interior_point(self, program: Program) -> Solution | None:
        backend = self.starter("QP")
        if backend is None or program.size < _WIDE_QP:
            return None
        if isinstance(backend, Piqp):
            backend = Piqp(replace(backend.spec, options=backend.spec.options | _FOR_TIED_OPTIMA))
        run = self.runner(backend, self._stage, "QP").run(_without_dense_hessian(program), exact=False)
        if run.answer.complaint or run.answer.was_stopped or not run.meets_tolerance:
            return None
        y = None if run.row_duals is None else run.row_duals[: len(program.row_lower)]
        return Solution(run.x[: program.size], y, excess=_INTERIOR_ERROR * run.scaled.objective_size)


def _without_dense_hessian(program: Program) -> Program:
    """Where there are far fewer squares than variables, each residual becomes a variable."""
    if program.squares is None:
        return program
    matrix, constant = program.squares.matrix, program.squares.constant
    count, unit = len(constant), max(float(np.linalg.norm(constant)), _LEAST_RESIDUAL * abs(matrix).max()) or 1.0
    if 2 * count > program.size:
        return replace(program, squares=Squares(dense(matrix), constant))
    wider = replace(program, squares=None).with_variables(np.zeros(count))
    residuals = sparse.eye_array(count, wider.size, k=program.size, format="csr")
    rows = sparse.hstack([sparse.csr_array(matrix) / unit, -sparse.eye_array(count)], format="csr")
    wider = wider.with_rows(stored(rows), -constant / unit, -constant / unit)
    lower = np.append(program.lower, np.full(count, -np.inf))
    return replace(wider, lower=lower, squares=Squares(stored(unit * residuals), np.zeros(count)))
