"""This module defines the compiled form of a model, which is classified, scaled and handed to a solver."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fuzzymodels.common.arrays import Bools, Floats, Ints
from fuzzymodels.matrices.storage import (
    Matrix,
    compact,
    counts_by_column,
    entries,
    padded,
    product_without_noise,
    row_sizes,
    scaled_columns,
    stacked,
    stored,
    without_noise,
)
from fuzzymodels.solvers.nonlinear import OBJECTIVE, Nonlinear

_HOLDS = 1e-6  # a row of constants may miss its limit by this share of its terms, as a solver's answer does
_CANCELLED = 1e-13  # a sum that is this small beside its summands is zero


@dataclass(frozen=True)
class Squares:
    """This is |matrix x + constant|^2. Expanded into a Hessian, it would lose half its digits."""

    matrix: Matrix
    constant: Floats

    def residuals(self, x: Floats) -> Floats:
        residuals: Floats = self.matrix @ x + self.constant
        return residuals

    def widened(self, size: int) -> "Squares":
        return Squares(padded(self.matrix, (len(self.constant), size)), self.constant)


@dataclass(frozen=True)
class Program:
    """A program is a model in this form.

    minimise    offset + cost.x + x.hessian.x / 2 + squares + nonlinear terms
    subject to  row_lower <= matrix x + nonlinear terms <= row_upper,   lower <= x <= upper

    The Hessian is positive semidefinite. Where the variables are distances from some origin, `level` is that
    origin's size in their units, which sets the rounding error of the constants.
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
    squares: Squares | None = None
    level: Any = 0.0  # one number, or one for each variable
    is_conditioned: bool = False  # whether its free columns are known to be far from dependent

    @property
    def size(self) -> int:
        return len(self.cost)

    @property
    def is_quadratic(self) -> bool:
        return self.hessian is not None or self.squares is not None

    @property
    def problem_class(self) -> str:
        if self.integer.any():
            return "MINLP" if self.nonlinear or self.is_quadratic else "MILP"
        if self.nonlinear:
            return "NLP"
        return "QP" if self.is_quadratic else "LP"

    @property
    def is_convex(self) -> bool:
        return not (self.nonlinear or self.integer.any())

    def objective(self, x: Floats) -> float:
        total = self.offset + self.cost @ x
        if self.hessian is not None:
            total += x @ (self.hessian @ x) / 2
        if self.squares:
            total += np.square(self.squares.residuals(x)).sum()
        if self.nonlinear:
            total += self._nonlinear_values(x)[OBJECTIVE]
        return float(total)

    def gradient(self, x: Floats) -> Floats:
        gradient = self.cost if self.hessian is None else self.cost + self.hessian @ x
        if self.squares:
            gradient = gradient + 2 * (self.squares.residuals(x) @ self.squares.matrix)
        if self.nonlinear:
            functions, variables = self.nonlinear.jacobian_pattern
            own = functions == OBJECTIVE
            if own.any():
                gradient = gradient + np.bincount(variables[own], self.nonlinear.jacobian(x)[own], self.size)
        return gradient

    def curved_parts(self) -> list[Matrix]:
        """Return the matrices whose null spaces the quadratic terms do not see."""
        return ([] if self.hessian is None else [self.hessian]) + ([self.squares.matrix] if self.squares else [])

    def curvatures(self) -> Floats:
        """Return the diagonal of the quadratic terms' Hessian."""
        diagonal: Floats = np.zeros(self.size) if self.hessian is None else self.hessian.diagonal()
        return diagonal + 2 * (self.squares.matrix**2).sum(axis=0) if self.squares else diagonal

    def activity(self, x: Floats) -> Floats:
        linear: Floats = self.matrix @ x
        return linear + self._nonlinear_values(x)[1:] if self.nonlinear else linear

    def row_violations(self, x: Floats) -> Floats:
        activity = self.activity(x)
        return np.maximum(self.row_lower - activity, activity - self.row_upper)

    def violation(self, x: Floats) -> float:
        return float(np.concatenate([self.row_violations(x), self.lower - x, x - self.upper]).max(initial=0))

    def slopes(self, x: Floats) -> tuple[Ints, Ints, Floats]:
        """Return the row, variable and value of the constraints' first derivatives at x. Repeated pairs add up."""
        rows, columns, values = entries(self.matrix)
        if self.nonlinear:
            (functions, variables), slopes = self.nonlinear.jacobian_pattern, self.nonlinear.jacobian(x)
            keep = (functions != OBJECTIVE) & np.isfinite(slopes) & (slopes != 0)
            return np.r_[rows, functions[keep] - 1], np.r_[columns, variables[keep]], np.r_[values, slopes[keep]]
        return rows, columns, values

    def row_prices(self) -> Floats:
        """For each row, return what a unit costs of a slack variable that stands in it alone, as those of abs() do."""
        prices = np.zeros(len(self.row_lower))
        slacks = np.flatnonzero((counts_by_column(self.matrix) == 1) & (self.lower == 0))
        if len(slacks):
            rows, places, slopes = entries(self.matrix[:, slacks])
            np.maximum.at(prices, rows, self.cost[slacks[places]] / np.abs(slopes))
        return prices

    def curved_rows(self) -> Bools:
        curved = np.zeros(len(self.row_lower) + 1, dtype=bool)
        if self.nonlinear:
            curved[self.nonlinear.jacobian_pattern[0]] = True
        return curved[1:]

    def _nonlinear_values(self, x: Floats) -> Floats:
        assert self.nonlinear
        return self.nonlinear.values(x, len(self.row_lower) + 1)

    def with_objective(
        self, cost: Floats, hessian: Matrix | None = None, offset: float = 0.0, squares: Squares | None = None
    ) -> "Program":
        """Replace the objective by one that may cover only the leading variables."""
        if len(cost) < self.size:
            cost = np.append(cost, np.zeros(self.size - len(cost)))
        return replace(
            self,
            cost=cost,
            hessian=None if hessian is None else padded(hessian, (self.size, self.size)),
            offset=offset,
            squares=squares and squares.widened(self.size),
            nonlinear=self.nonlinear and self.nonlinear.only(np.arange(len(self.row_lower) + 1) != OBJECTIVE),
        )

    def without_objective(self) -> "Program":
        return self.with_objective(np.zeros(self.size))

    def with_rows(self, matrix: Matrix, lower: Floats, upper: Floats) -> "Program":
        """Add linear constraints, which may cover only the leading variables."""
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

    def linear_part(self) -> "Program":
        """Return the program without its nonlinear rows, and without the objective's nonlinear terms."""
        return replace(self.without_rows(self.curved_rows()), nonlinear=None) if self.nonlinear else self

    def with_variables(self, cost: Floats, columns: Matrix | None = None) -> "Program":
        """Add continuous, non-negative variables, with these columns in the rows."""
        size, zeros = self.size + len(cost), np.zeros(len(cost))
        matrix = padded(self.matrix, (len(self.row_lower), size))
        return replace(
            self,
            matrix=matrix if columns is None else matrix + padded(columns, matrix.shape, first_column=self.size),
            hessian=None if self.hessian is None else padded(self.hessian, (size, size)),
            squares=self.squares and self.squares.widened(size),
            cost=np.append(self.cost, cost),
            lower=np.append(self.lower, zeros),
            upper=np.append(self.upper, zeros + np.inf),
            integer=np.append(self.integer, zeros > 0),
            start=np.append(self.start, zeros),
            level=np.append(self.level, zeros) if np.ndim(self.level) else self.level,
        )

    def relaxed(self) -> "Program":
        return replace(self, integer=np.zeros(self.size, dtype=bool))

    def with_fixed(self, fixed: Bools, x: Floats) -> "Program":
        """The `fixed` variables become constants, at their values in x. Rows that they settle are dropped."""
        values = np.where(fixed, x, 0.0)
        moved = np.append(0.0, self.matrix @ values)
        nonlinear = self.nonlinear
        if nonlinear:
            functions, variables = nonlinear.jacobian_pattern
            varies = np.bincount(functions, ~fixed[variables], len(moved)) > 0
            moved += np.where(varies, 0.0, self._nonlinear_values(x))
            nonlinear = nonlinear.only(varies)
        program = replace(
            self,
            matrix=scaled_columns(self.matrix, ~fixed),
            row_lower=self.row_lower - moved[1:],
            row_upper=self.row_upper - moved[1:],
            lower=np.where(fixed, values, self.lower),
            upper=np.where(fixed, values, self.upper),
            integer=self.integer & ~fixed,
            start=x,
            offset=self.offset + moved[OBJECTIVE],
            nonlinear=nonlinear,
        )
        is_constant = (row_sizes(program.matrix) == 0) & ~program.curved_rows()
        allowed = _HOLDS * (abs(self.matrix) @ (np.abs(values) + self.level) + np.abs(moved[1:]))
        return program.without_rows(is_constant & (np.maximum(program.row_lower, -program.row_upper) <= allowed))

    def expanded(self) -> "Program":
        """Move the squares into the Hessian, as solvers take them. Do this last, in good coordinates."""
        if self.squares is None:
            return self
        matrix, constant = compact(self.squares.matrix), self.squares.constant
        hessian = stored(2 * (matrix.T @ matrix))
        return replace(
            self,
            cost=self.cost + 2 * (constant @ matrix),
            hessian=hessian if self.hessian is None else hessian + self.hessian,
            offset=float(self.offset + constant @ constant),
            squares=None,
        )

    def substituted(self, origin: Floats, basis: Matrix, level: Any = None) -> "Program":
        """Return the program in z, where x = origin + basis z.

        Variables with bounds, and all variables of a nonlinear program, must only be shifted and stretched.
        A direction that changes nothing must do so exactly, or a solver would follow its rounding error.
        """
        scale = np.where(basis.diagonal() > 0, basis.diagonal(), 1.0)
        moved = self.matrix @ origin
        offset = self.offset + self.cost @ origin
        cost, summands, hessian = self.cost, np.abs(self.cost), None
        if self.hessian is not None:
            offset += origin @ (self.hessian @ origin) / 2
            cost = cost + self.hessian @ origin
            summands = summands + abs(self.hessian) @ np.abs(origin)
            noise = _CANCELLED * abs(basis).T @ abs(self.hessian) @ abs(basis)
            hessian = stored(without_noise(basis.T @ self.hessian @ basis, noise))
        squares = self.squares
        if squares:
            squares = Squares(product_without_noise(squares.matrix, basis), squares.residuals(origin))
        return replace(
            self,
            matrix=product_without_noise(self.matrix, basis),
            row_lower=self.row_lower - moved,
            row_upper=self.row_upper - moved,
            lower=(self.lower - origin) / scale,
            upper=(self.upper - origin) / scale,
            start=(self.start - origin) / scale,
            cost=without_noise(cost @ basis, _CANCELLED * (summands @ abs(basis))),
            hessian=hessian,
            squares=squares,
            offset=float(offset),
            nonlinear=self.nonlinear and self.nonlinear.rescaled(origin, scale),
            level=(self.level + np.abs(origin)) / scale if level is None else level,
            is_conditioned=False,
        )


@dataclass(frozen=True)
class Solution:
    """A solution is a point of a program. The duals are d objective / d bound, or None where there are none.

    `excess` is the most by which its objective can exceed the optimum; None where nothing is known.
    `is_local` marks a verified local optimum.
    """

    x: Floats
    row_duals: Floats | None = None
    bound_duals: Floats | None = None
    is_vertex: bool = False
    excess: float | None = None
    is_local: bool = False
    was_stopped: bool = False
    source: "Source | None" = None


@dataclass(frozen=True)
class Source:
    """This is the convex program in which a solution was verified, if that is not the one asked for.

    Its integers are fixed, and a step in its variables is `basis @ step` in those asked for.
    """

    program: Program
    solution: Solution
    basis: Matrix
