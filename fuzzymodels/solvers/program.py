"""The compiled form of a model: what is classified, scaled and handed to a solver."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fuzzymodels.arrays import Bools, Floats
from fuzzymodels.solvers.matrices import Matrix, entries, padded, scaled_columns, stacked, stored, without_noise
from fuzzymodels.solvers.nonlinear import OBJECTIVE, Nonlinear


@dataclass(frozen=True)
class Program:
    """minimise    offset + cost.x + x.hessian.x / 2 + nonlinear terms
    subject to  row_lower <= matrix x + nonlinear terms <= row_upper,   lower <= x <= upper

    Without nonlinear terms, the Hessian is positive semidefinite.
    """

    matrix: Matrix
    row_lower: Floats
    row_upper: Floats
    lower: Floats
    upper: Floats
    integer: Bools
    start: Floats
    cost: Floats
    hessian: Matrix | None = None
    offset: float = 0.0
    nonlinear: Nonlinear | None = None

    @property
    def size(self) -> int:
        return len(self.cost)

    @property
    def problem_class(self) -> str:
        if self.integer.any():
            return "MILP" if self.nonlinear is None and self.hessian is None else "MINLP"
        return "NLP" if self.nonlinear else "LP" if self.hessian is None else "QP"

    @property
    def is_convex(self) -> bool:
        return self.problem_class in ("LP", "QP")

    def objective(self, x: Floats) -> float:
        total = self.offset + self.cost @ x + (0 if self.hessian is None else x @ (self.hessian @ x) / 2)
        return float(total + (self._nonlinear_values(x)[OBJECTIVE] if self.nonlinear else 0))

    def gradient(self, x: Floats) -> Floats:
        """Of the objective's linear and quadratic terms."""
        return self.cost if self.hessian is None else self.cost + self.hessian @ x

    def activity(self, x: Floats) -> Floats:
        linear: Floats = self.matrix @ x
        return linear + self._nonlinear_values(x)[1:] if self.nonlinear else linear

    def row_violations(self, x: Floats) -> Floats:
        activity = self.activity(x)
        return np.maximum(self.row_lower - activity, activity - self.row_upper)

    def violation(self, x: Floats) -> float:
        return float(np.concatenate([self.row_violations(x), self.lower - x, x - self.upper]).max(initial=0))

    def _nonlinear_values(self, x: Floats) -> Floats:
        assert self.nonlinear
        return self.nonlinear.values(x, len(self.row_lower) + 1)

    def with_objective(self, cost: Floats, hessian: Matrix | None = None, offset: float = 0.0) -> "Program":
        """A new objective, which may cover only the leading variables."""
        if len(cost) < self.size:
            cost = np.append(cost, np.zeros(self.size - len(cost)))
        if hessian is not None:
            hessian = padded(hessian, (self.size, self.size))
        nonlinear = self.nonlinear and self.nonlinear.weighted(0.0, np.ones(len(self.row_lower)))
        return replace(self, cost=cost, hessian=hessian, offset=offset, nonlinear=nonlinear)

    def with_rows(self, matrix: Matrix, lower: Floats, upper: Floats) -> "Program":
        """More linear constraints, which may cover only the leading variables."""
        return replace(
            self,
            matrix=stacked([self.matrix, padded(matrix, (len(lower), self.size))]),
            row_lower=np.concatenate([self.row_lower, lower]),
            row_upper=np.concatenate([self.row_upper, upper]),
        )

    def without_rows(self, rows: Any) -> "Program":
        """The rows lose their bounds but keep their places."""
        lower, upper = self.row_lower.copy(), self.row_upper.copy()
        lower[rows], upper[rows] = -np.inf, np.inf
        return replace(self, row_lower=lower, row_upper=upper)

    def with_variables(self, cost: Floats) -> "Program":
        """More continuous, non-negative variables."""
        size, zeros = self.size + len(cost), np.zeros(len(cost))
        return replace(
            self,
            matrix=padded(self.matrix, (len(self.row_lower), size)),
            hessian=None if self.hessian is None else padded(self.hessian, (size, size)),
            cost=np.append(self.cost, cost),
            lower=np.append(self.lower, zeros),
            upper=np.append(self.upper, zeros + np.inf),
            integer=np.append(self.integer, zeros > 0),
            start=np.append(self.start, zeros),
        )

    def relaxed(self) -> "Program":
        return replace(self, integer=np.zeros(self.size, dtype=bool))

    def with_integers_fixed(self, x: Floats) -> "Program":
        fixed = np.where(self.integer, np.round(x), 0.0)
        moved = self.matrix @ fixed
        return replace(
            self.relaxed(),
            matrix=scaled_columns(self.matrix, ~self.integer),
            row_lower=self.row_lower - moved,
            row_upper=self.row_upper - moved,
            lower=np.where(self.integer, fixed, self.lower),
            upper=np.where(self.integer, fixed, self.upper),
        )

    def substituted(self, origin: Floats, basis: Matrix) -> "Program":
        """The program in z, where x = origin + basis z.

        Variables with bounds, and all variables of a nonlinear program, must only be shifted and stretched.
        """
        scale, moved = np.where(basis.diagonal() > 0, basis.diagonal(), 1.0), self.matrix @ origin
        quadratic = 0 if self.hessian is None else origin @ (self.hessian @ origin) / 2
        # A direction that changes nothing must do so exactly, or a solver will follow its rounding error.
        blur, hessian, slope = 1e-13 * abs(basis), None, np.abs(self.cost)
        if self.hessian is not None:
            hessian = stored(without_noise(basis.T @ self.hessian @ basis, blur.T @ abs(self.hessian) @ abs(basis)))
            slope += abs(self.hessian) @ np.abs(origin)
        return replace(
            self,
            matrix=stored(without_noise(self.matrix @ basis, abs(self.matrix) @ blur)),
            row_lower=self.row_lower - moved,
            row_upper=self.row_upper - moved,
            lower=(self.lower - origin) / scale,
            upper=(self.upper - origin) / scale,
            start=(self.start - origin) / scale,
            cost=without_noise(basis.T @ self.gradient(origin), blur.T @ slope),
            hessian=hessian,
            offset=float(self.offset + self.cost @ origin + quadratic),
            nonlinear=self.nonlinear and self.nonlinear.rescaled(origin, scale),
        )

    def slopes(self, x: Floats) -> tuple[Any, Any, Floats]:
        """Row, variable and value of the constraints' first derivatives at x."""
        rows, columns, values = entries(self.matrix)
        if self.nonlinear:
            (functions, variables), slopes = self.nonlinear.jacobian_pattern, self.nonlinear.jacobian(x)
            keep = (functions != OBJECTIVE) & np.isfinite(slopes) & (slopes != 0)
            return (np.r_[rows, functions[keep] - 1], np.r_[columns, variables[keep]], np.r_[values, slopes[keep]])
        return rows, columns, values


@dataclass(frozen=True)
class Solution:
    """A verified optimum. The duals are d objective / d bound; None where the solver gives none."""

    x: Floats
    row_duals: Floats | None = None
    bound_duals: Floats | None = None
    is_vertex: bool = False
