"""Test a point for feasibility and optimality, in a way that no scaling can change.

With multipliers y of the right sign on active rows only, and z likewise on active bounds:

    feasibility     row i's violation                 <=  tolerance (sum_j |a_ij x_j| + |b_i|)
    stationarity    |g_j - sum_i a_ij y_i - z_j|      <=  tolerance (|g_j| + sum_i |a_ij y_i|)

Each row and column is held against its own terms, so its units cancel. A gradient g_j that cancels within
itself, as at a least-squares optimum, is sized by its summands and its curvature.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fuzzymodels.common.arrays import Bools, Floats
from fuzzymodels.matrices.storage import Matrix, entries, from_entries
from fuzzymodels.solvers.limits import EXACT_GAP
from fuzzymodels.solvers.nonlinear import OBJECTIVE
from fuzzymodels.solvers.program import Program, Solution

SUM_ERROR = 1e-14  # the error of a sum of floats, as a share of its summands
EXACT = 1e-11  # an error below this is not worth another solve
TOLERANCE = 1e-6  # an error above this is never accepted
_ACTIVE = 1e-5  # a limit further away than this takes no multiplier
_NOISE_IN_COLUMN = 1e-12  # a coefficient this small beside the others of its column, as sin(pi) is, means zero
_ZERO = 1e-12  # a sum that is this small beside its terms
_PRESSED = 1e-9  # a smaller multiplier on a bound is reported as 0, so that it leaves room for ties
_TINY = np.finfo(float).tiny


@dataclass(frozen=True)
class Verdict:
    """A verdict says how far a point is from optimal. `solution` has the multipliers that were allowed to count."""

    solution: Solution
    objective: float
    infeasibility: float
    residuals: Floats  # of stationarity, without what rounding explains
    errors: Floats  # the same, as shares of each column's terms
    is_curved: Bools  # the variables whose curvature limits what they can gain
    excess: float  # what all of these can be worth in the objective

    @cached_property
    def error(self) -> float:
        return float(self.errors.max(initial=self.infeasibility))

    def holds_to(self, tolerance: float, gap: float) -> bool:
        return self.error <= tolerance and self.excess <= gap * abs(self.objective)

    @property
    def is_exact(self) -> bool:
        return self.holds_to(EXACT, EXACT_GAP / 100)

    @property
    def is_acceptable(self) -> bool:
        return self.holds_to(TOLERANCE, EXACT_GAP)

    def rank(self) -> tuple[bool, float]:
        """A lower rank is better."""
        return not self.is_acceptable, self.error if self.error == self.error else np.inf

    def __str__(self) -> str:
        if self.infeasibility > TOLERANCE:
            return f"the best breaks a constraint by {self.infeasibility:.1e} of its terms"
        return f"at the best, a variable can still gain {self.errors.max(initial=0):.1e} of its terms"


class Examination:
    """This class holds a program's first derivatives at a point, and the sizes of the terms that they are made of."""

    def __init__(self, program: Program, x: Floats) -> None:
        self.program, self.x = program, x
        self.magnitudes = np.abs(x) + program.level
        self.jacobian: Matrix = program.matrix
        self._slope_sizes = abs(program.matrix)
        if program.nonlinear:
            rows, columns, slopes = program.slopes(x)
            self.jacobian = from_entries(rows, columns, slopes, program.matrix.shape)
            self._slope_sizes = from_entries(rows, columns, np.abs(slopes), program.matrix.shape)
        self.activity = program.activity(x)
        self.above_lower = self.activity - program.row_lower
        self.below_upper = program.row_upper - self.activity
        violations = -np.minimum(np.minimum(self.above_lower, self.below_upper), 0)
        self.row_sizes: Floats = self._slope_sizes @ self.magnitudes + np.abs(self.activity) + violations
        shares = violations / np.maximum(self.row_sizes, _TINY)
        self.infeasibility = float(np.maximum(shares.max(initial=0) - SUM_ERROR, 0))

    def verdict(self, found: Solution) -> Verdict:
        """Judge the point with the row multipliers of `found`. Those of the bounds follow from them."""
        program, x = self.program, self.x
        y = np.zeros(len(self.activity)) if found.row_duals is None else found.row_duals
        row_slack = np.where(y > 0, self.above_lower, self.below_upper)
        y = np.where(row_slack <= _ACTIVE * self.row_sizes, y, 0.0)
        reduced = program.gradient(x) - y @ self.jacobian
        bound_slack = np.where(reduced > 0, x - program.lower, program.upper - x)
        is_held = bound_slack <= _ACTIVE * self.magnitudes

        terms, curvatures = self._column_terms(y)
        residuals = np.where(is_held, 0.0, np.maximum(np.abs(reduced) - SUM_ERROR * terms, 0))
        reach = self.magnitudes
        if (residuals > EXACT * terms).any():
            residuals, reach = self._without_noise(residuals, y)
        # Along a curved variable, the most that a step can gain is that of Newton's.
        is_curved = curvatures * reach > residuals
        reach = np.where(is_curved, residuals / np.where(is_curved, curvatures, 1.0), reach)

        row_slack = np.abs(np.where(y != 0, row_slack, 0.0)) - SUM_ERROR * self.row_sizes
        bound_slack = np.where(is_held, bound_slack, 0.0) - SUM_ERROR * self.magnitudes
        excess = float(np.abs(y) @ (np.maximum(row_slack, 0) + self.infeasibility * self.row_sizes))
        excess += float(np.abs(reduced[bound_slack > 0]) @ bound_slack[bound_slack > 0] + residuals @ reach)
        is_pressed = is_held & (np.abs(reduced) > _PRESSED * terms)
        solution = replace(found, x=x, row_duals=y, bound_duals=np.where(is_pressed, reduced, 0.0))
        errors = residuals / np.maximum(terms, _TINY)
        objective = program.objective(x)
        if excess and max(abs(objective), excess) <= objective_rounding(program, x, y):
            excess = 0.0
        return Verdict(solution, objective, self.infeasibility, residuals, errors, is_curved, excess)

    def _column_terms(self, y: Floats) -> tuple[Floats, Floats]:
        """Return, for each column, the size of the terms in its stationarity condition, and its curvature."""
        program, magnitudes = self.program, self.magnitudes
        terms = np.abs(program.cost) + np.abs(y) @ self._slope_sizes
        curvatures = program.curvatures()
        if program.hessian is not None:
            terms += abs(program.hessian) @ magnitudes
        if program.squares:
            sizes = abs(program.squares.matrix)
            terms += 2 * ((sizes @ magnitudes + np.abs(program.squares.constant)) @ sizes)
        if nonlinear := program.nonlinear:
            functions, columns = nonlinear.jacobian_pattern
            slopes = np.nan_to_num(np.abs(nonlinear.jacobian(self.x)), posinf=0)
            terms += np.bincount(columns, np.where(functions == OBJECTIVE, slopes, 0.0), program.size)
            rows, columns = nonlinear.hessian_pattern
            bends = np.nan_to_num(nonlinear.hessian(self.x, np.append(1.0, -y)), posinf=0, neginf=0)
            terms += np.bincount(rows, np.abs(bends) * magnitudes[columns], program.size)
            terms += np.bincount(
                columns, np.where(rows != columns, np.abs(bends) * magnitudes[rows], 0.0), program.size
            )
            curvatures = curvatures + np.bincount(rows, np.where(rows == columns, bends, 0.0), program.size)
        return terms, curvatures

    def _without_noise(self, residuals: Floats, y: Floats) -> tuple[Floats, Floats]:
        """Return the residuals less what coefficients of rounding size explain, and how far each variable may move."""
        rows, columns, slopes = entries(self._slope_sizes)
        is_shared: Bools = (np.bincount(rows, minlength=len(y)) > 1) & (self.row_sizes > 0)
        kept = is_shared[rows]
        rows, columns, slopes = rows[kept], columns[kept], slopes[kept]
        steepest = np.zeros(self.program.size)
        np.maximum.at(steepest, columns, slopes / self.row_sizes[rows])
        worth = np.bincount(columns, (np.abs(y) * self.row_sizes)[rows], self.program.size)
        reach = np.maximum(self.magnitudes, 1 / np.where(steepest > 0, steepest, np.inf))
        return np.maximum(residuals - _NOISE_IN_COLUMN * steepest * worth, 0), reach


def objective_rounding(program: Program, x: Floats, y: Floats | None = None) -> float:
    """Return how far from 0 rounding can put an objective that is 0, as that of an exact fit is."""
    magnitudes = np.abs(x) + program.level
    slopes = np.abs(program.cost) + (0 if y is None else np.abs(y) @ abs(program.matrix))
    if program.hessian is not None:
        slopes += abs(program.hessian) @ magnitudes
    errors = _ZERO * (abs(program.squares.matrix) @ magnitudes) if program.squares else np.zeros(0)
    return float(_ZERO * slopes @ magnitudes + errors @ errors)


def is_feasible(program: Program, x: Floats) -> bool:
    return Examination(program, x).infeasibility <= TOLERANCE
