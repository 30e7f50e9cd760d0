"""Test a solver's multipliers on the program as the user declared it, in the user's own variables.

With multipliers y on the rows, the Lagrangian L(x) = f(x) - y.(A x - b) lies below f wherever x is feasible. So
L at the answer is a bound, provided that its gradient r leaves nothing to gain. Column by column that cannot be seen,
since a long step along nearly dependent columns hides a gain in a tiny r. So r must be made up, all at once, of

    a change of each multiplier     by its own size, or by what costs no more than the allowed gap
    a step along the curvature      that gains no more than the allowed gap
    the push of a near bound        likewise
    rounding

With each of these as a row of a matrix M, at its largest allowed size, the test is that M'u = r for some |u| <= 1.
For least squares, |u|^2 is the gain of a Newton step as a share of the allowed gap.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.linalg import qr, solve_triangular

from fuzzymodels.common.arrays import Floats
from fuzzymodels.matrices.spans import Span
from fuzzymodels.matrices.storage import (
    RANK_TOLERANCE,
    Matrix,
    compact,
    dense,
    diagonal,
    entries,
    from_entries,
    is_dense,
    scaled_columns,
    scaled_rows,
    stacked,
)
from fuzzymodels.solvers.limits import EXACT_GAP
from fuzzymodels.solvers.program import Program, Solution

_SUM_ERROR = 1e-13  # of a sum over the data, as a share of its summands
_PRODUCT_ERROR = 1e-15  # of a Hessian's product with the variables, likewise
_TINY = 1e-150  # its square is still a float


@dataclass(frozen=True)
class Certificate:
    """This is a point x of a convex program, with the multipliers of its rows. Integer variables count as fixed."""

    program: Program
    x: Floats
    row_duals: Floats

    @cached_property
    def _multipliers(self) -> tuple[Floats, Floats]:
        """These are the multipliers that press on a finite limit, and those limits."""
        limits = np.where(self.row_duals > 0, self.program.row_lower, self.program.row_upper)
        counts = np.isfinite(limits) & (self.row_duals != 0)
        return np.where(counts, self.row_duals, 0.0), np.where(counts, limits, 0.0)

    @cached_property
    def value(self) -> float:
        """This is the Lagrangian, which is the optimum if the certificate `holds`."""
        y, limits = self._multipliers
        return self.program.objective(self.x) - float(y @ (self.program.matrix @ self.x - limits))

    @cached_property
    def _linear_terms(self) -> Floats:
        """This is the size of each variable's summands in the gradient of the Lagrangian's linear part."""
        terms: Floats = np.abs(self.program.cost) + np.abs(self._multipliers[0]) @ abs(self.program.matrix)
        return terms

    @cached_property
    def _hessian_error(self) -> Floats:
        hessian = self.program.hessian
        return np.zeros(len(self.x)) if hessian is None else _PRODUCT_ERROR * (abs(hessian) @ np.abs(self.x))

    @cached_property
    def rounding(self) -> float:
        """This is the most by which floating-point arithmetic can misstate the objective near x."""
        program, sizes = self.program, np.abs(self.x) + self.program.level
        slopes = self._linear_terms + program.row_prices() @ abs(program.matrix)
        rounding = _SUM_ERROR * (slopes @ sizes + abs(program.offset)) + self._hessian_error @ sizes
        if squares := program.squares:
            errors = _SUM_ERROR * (abs(squares.matrix) @ sizes + np.abs(squares.constant))
            rounding += (2 * np.abs(squares.residuals(self.x)) + errors) @ errors
        return float(rounding)

    @property
    def allowed_gap(self) -> float:
        return EXACT_GAP * abs(self.value) + self.rounding + _TINY

    @cached_property
    def holds(self) -> bool:
        program, x = self.program, self.x
        if self._is_lost_in_rounding():
            return False
        allowed = self.allowed_gap
        if self.value <= self._floor() + allowed:
            return True
        r = program.gradient(x) - self._multipliers[0] @ program.matrix
        terms = self._linear_terms
        if program.squares:
            terms = terms + 2 * np.abs(program.squares.residuals(x)) @ abs(program.squares.matrix)
        # A bound takes up a push against it, as far as its distance allows. That push may change by its own size.
        room, sizes = np.where(r > 0, x - program.lower, program.upper - x), np.abs(x) + program.level
        push = np.minimum(np.abs(r), allowed / np.maximum(room, _TINY))
        is_at_bound = np.minimum(x - program.lower, program.upper - x) <= EXACT_GAP * sizes
        alone = push + is_at_bound * allowed / np.maximum(sizes, _TINY) + RANK_TOLERANCE * terms + self._hessian_error
        is_free = (program.lower < program.upper) & ~program.integer
        r, alone = (r - np.sign(r) * push)[is_free], np.maximum(alone[is_free], _TINY)
        return bool((np.abs(r) <= alone).all()) or _shortest_length(self._remedies(allowed)[:, is_free], alone, r) <= 1

    def _floor(self) -> float:
        """Return the bound that needs no multipliers, such as 0 for a sum of squares. An exact fit meets it."""
        cost, lower, upper = self.program.cost, self.program.lower, self.program.upper
        return self.program.offset + float(cost[cost > 0] @ lower[cost > 0] + cost[cost < 0] @ upper[cost < 0])

    def _is_lost_in_rounding(self) -> bool:
        """A multiplied-out form at a huge point has no digits left, and its rounding would excuse any gradient."""
        program, (y, limits) = self.program, self._multipliers
        if program.hessian is None:
            return False
        constants = abs(program.objective(np.zeros(len(self.x)))) + np.abs(y) @ np.abs(limits)
        return bool(self._hessian_error @ np.abs(self.x) > EXACT_GAP * (abs(self.value) + constants))

    def _remedies(self, allowed: float) -> Matrix:
        """Return the rows of M that act on several variables."""
        program = self.program
        slack = -program.row_violations(self.x)
        terms = abs(program.matrix) @ (np.abs(self.x) + program.level)
        # A tight row may take up a change of one sign only, so it counts as if its slack were its terms.
        distance = np.where(slack > EXACT_GAP * terms, slack, terms)
        change = np.abs(self._multipliers[0]) + allowed / np.where(distance > 0, distance, np.inf)
        rows = [scaled_rows(program.matrix, change)]
        if program.squares:
            rows.append(2 * np.sqrt(allowed) * program.squares.matrix)
        if program.hessian is not None:
            rows.append(np.sqrt(2 * allowed) * _root(program.hessian))
        return stacked(rows)


def certificate_of(program: Program, solution: Solution) -> Certificate | None:
    """Return none where multipliers prove no bound: in a nonlinear program, or for a solver that was stopped."""
    if program.nonlinear or solution.row_duals is None:
        return None
    return Certificate(program, solution.x, solution.row_duals)


def _root(hessian: Matrix) -> Matrix:
    """Return F, such that F'F is the Hessian."""
    curved = np.flatnonzero(hessian.diagonal() > 0)
    units = np.sqrt(hessian.diagonal()[curved])
    curvatures, axes = np.linalg.eigh(dense(hessian[curved][:, curved]) / units / units[:, None])
    rows, columns, values = entries(np.sqrt(np.maximum(curvatures, 0))[:, None] * axes.T * units)
    return from_entries(rows, curved[columns], values, (len(curved), hessian.shape[1]))


def _shortest_length(rows: Matrix, alone: Floats, r: Floats) -> float:
    """Return the least |u| with M'u = r, where M is the rows above the diagonal matrix of `alone`."""
    sizes = np.maximum(dense(abs(rows).max(axis=0)).ravel(), alone) if rows.shape[0] else alone
    matrix = compact(stacked([scaled_columns(rows, 1 / sizes), diagonal(alone / sizes)]))
    if not is_dense(matrix):
        return Span(sparse.csr_array(matrix), tolerance=0.0).dual_length(r / sizes)
    triangle = qr(matrix, mode="r", check_finite=False)[0][: len(r)]
    if not triangle.diagonal().all():
        return np.inf
    return float(np.linalg.norm(solve_triangular(triangle, r / sizes, trans="T", check_finite=False)))
