"""The variables that solvers see: distances from a first guess, in units of its error."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fuzzymodels.arrays import Bools, Floats
from fuzzymodels.data.table import Table
from fuzzymodels.errors import InputError
from fuzzymodels.formulations.algebra import Linear
from fuzzymodels.formulations.coefficients import Coefficients
from fuzzymodels.numbers.array import FuzzyArray
from fuzzymodels.solvers.matrices import NEGLIGIBLE, Matrix, diagonal, padded, stored
from fuzzymodels.solvers.program import Program
from fuzzymodels.solvers.scaling import variable_scales

SMALLEST_UNIT = 1e-5  # as a share of y: the solvers' tolerance of 1e-9 is then just above rounding


@dataclass(frozen=True)
class Coordinates:
    """coefficients = origin + unit * shape @ z. This is a change of variables; the model stays the same.

    `origin` is the least-squares fit and `unit` the size of its residuals, so tolerances are relative to
    the noise, whatever y's level. `shape` undoes the columns' units and their correlation. `sizes` is the
    root mean square of each variable's column.
    """

    coefficients: Coefficients
    program: Program
    origin: Floats
    unit: float
    level: float
    shape: Floats
    sizes: Floats
    has_idle_directions: bool
    is_unused: Bools  # for the variables of a column of zeros, whose size is set to 1

    @classmethod
    def of(cls, table: Table, coefficients: Coefficients, program: Program, *, mix: bool = True) -> "Coordinates":
        """For a program whose leading variables are the coefficients."""
        factor = table.factor / np.sqrt(table.sums[0])
        a, b, c, d = (plus - minus for plus, minus in zip(table.positive, table.negative, strict=True))
        design, target = factor @ (b + c) / 2, factor @ table.y.center
        if (a != d).any():
            design, target = np.vstack([design, factor @ (d - a) / 2]), np.append(target, 0 * target)
        sizes = np.linalg.norm(design, axis=0)
        is_unused = np.tile(sizes == 0, len(coefficients.names))
        sizes[sizes == 0] = 1.0
        left, singular, axes = _decomposed(design / sizes)
        is_singular = len(singular) < len(sizes)
        cores = axes[: len(singular)].T @ (left.T @ target / singular) / sizes
        width = np.linalg.norm(factor @ table.y.area)
        level = np.linalg.norm(target) + width
        # A hook that is not linear gets no exact polish, and Ipopt converges poorly far from its origin.
        floor = level * (1e-2 if program.nonlinear else SMALLEST_UNIT)

        low, high = coefficients.columns.core_low, coefficients.columns.core_high
        origin, all_sizes = np.zeros(coefficients.size), np.tile(sizes, len(coefficients.names))
        origin[low] = origin[high] = cores
        shape = np.diag(1 / all_sizes)
        bounded = np.isfinite(program.lower) | np.isfinite(program.upper) | program.integer
        free = np.flatnonzero(~bounded[low] & ~bounded[high])
        if mix and len(free) and not program.nonlinear:
            if len(free) < len(sizes):
                _, singular, axes = _decomposed(design[:, free] / sizes[free])
            stretch = np.append(singular, np.ones(len(free) - len(singular)))
            mixing = axes.T / stretch / sizes[free, None]
            shape[np.ix_(high[free], low[free])] = shape[np.ix_(low[free], low[free])] = mixing
        unit = max(np.linalg.norm(design @ cores - target) + width, floor)
        guess = cls(coefficients, program, origin, float(unit), float(level), shape, all_sizes, is_singular, is_unused)
        return guess.moved(origin, guess.unit)

    def moved(self, origin: Floats, unit: float) -> "Coordinates":
        """Around a new origin, with a unit no smaller than the origin's distance from any constraint."""
        size, program = len(origin), self.program
        inside = np.clip(origin, program.lower[:size], program.upper[:size])
        unit = max(unit, np.abs((inside - origin) * self.sizes).max())
        origin = np.where(program.integer[:size], 0.0, inside)
        if len(program.row_lower):
            x = np.append(origin, program.start[size:])
            rows, columns, slopes = program.slopes(x)
            steepest = np.zeros(len(program.row_lower))
            leading = columns < size
            np.maximum.at(steepest, rows[leading], np.abs(slopes[leading]) / self.sizes[columns[leading]])
            steepest[rows[~leading]] = 0  # such a row can be met by its other variables
            distance = program.row_violations(x)[steepest > 0] / steepest[steepest > 0]
            unit = max(unit, np.nan_to_num(distance, nan=0, neginf=0).max(initial=0))
        return replace(self, origin=origin, unit=float(unit) or 1.0)

    @cached_property
    def _substitution(self) -> tuple[Floats, Matrix]:
        """The same for all variables, including those that hooks added."""
        size, program = len(self.origin), self.program
        basis = self.unit * self.shape
        whole = np.flatnonzero(program.integer[:size])
        basis[whole, whole] = 1.0
        if program.size == size:
            return self.origin, stored(basis)
        origin = np.append(self.origin, np.where(program.integer, 0.0, program.start)[size:])
        scale = variable_scales(replace(program, start=self._start), origin, self.unit / self.sizes)
        scale[:size] = 0.0
        return origin, padded(basis, (program.size, program.size)) + diagonal(scale)

    @property
    def _start(self) -> Floats:
        """Where the model gives no start: the origin, with spreads off zero, where a root has no slope."""
        size = len(self.origin)
        guess = self.origin + self.coefficients.is_spread * self.unit / self.sizes / len(self.coefficients.terms)
        given = self.program.start[:size]
        has_start = (given != np.clip(0, self.program.lower, self.program.upper)[:size]).any()
        return np.append(given if has_start else guess, self.program.start[size:])

    def scaled_program(self) -> Program:
        (origin, basis), size = self._substitution, len(self.origin)
        start = self._start if self.program.nonlinear else np.where(self.program.integer, self.program.start, origin)
        level = np.append(
            np.full(size, max(self.level / self.unit, 1.0)), np.abs(origin[size:]) / basis.diagonal()[size:]
        )
        return replace(self.program, start=start).substituted(origin, basis, level)

    @cached_property
    def lift(self) -> Floats:
        """[coefficients, 1] = lift @ [z, 1]"""
        size = len(self.origin)
        lift = np.eye(size + 1)
        lift[:size, :size], lift[:size, size] = (
            stored(self._substitution[1][:size, :size]) @ np.eye(size),
            self.origin,
        )
        return lift

    def scaled(self, expression: Linear) -> Linear:
        scaled = expression.with_form(expression.form @ self.lift)
        if self.has_idle_directions and expression.table is not None:
            # A direction that the data does not see must change nothing, or a solver would follow its rounding.
            summands = np.linalg.norm(expression.factor(), axis=0) @ np.abs(self.lift[:, :-1])
            effects = np.linalg.norm(scaled.factor()[:, :-1], axis=0)
            scaled.form[:, :-1] *= effects > NEGLIGIBLE * np.minimum(summands, effects.max())
        return scaled

    def variables(self, z: Floats) -> Floats:
        """All variables in the user's units, with rounding noise in the coefficients set to zero."""
        origin, basis = self._substitution
        x, size = origin + basis @ z[: len(origin)], len(self.origin)
        low, high = self.coefficients.columns.core_low, self.coefficients.columns.core_high
        noise = 1e-10 * self.unit / self.sizes
        x[:size][np.abs(x[:size]) < np.where(self.is_unused, 1e4, 1) * noise] = 0.0
        x[high] = np.where(np.abs(x[high] - x[low]) < 1e3 * noise[low], x[low], x[high])
        clipped: Floats = np.clip(x, self.program.lower, self.program.upper)
        return clipped

    def inverse(self, variables: Floats) -> Floats:
        origin, basis = self._substitution
        return np.linalg.solve(basis @ np.eye(len(origin)), variables - origin)

    def fuzzy(self, variables: Floats) -> FuzzyArray:
        low, high, left, right = self.coefficients.read(variables).parts
        slack = 1e-5 * self.unit / self.sizes[: len(low)]
        if (np.minimum(np.minimum(left, right), high - low) < -slack).any():
            raise InputError("The hooks allowed a negative spread or a reversed core, which is no fuzzy number.")
        signs = self.coefficients.signs
        # The solver's tolerance must not carry a support across zero.
        left = np.where((signs > 0) & (left < low + slack), np.minimum(left, low), left)
        right = np.where((signs < 0) & (right < slack - high), np.minimum(right, -high), right)
        return FuzzyArray(np.array([low, np.maximum(low, high), np.maximum(left, 0), np.maximum(right, 0)]))


def _decomposed(design: Floats) -> tuple[Floats, Floats, Floats]:
    """The singular value decomposition, without the singular values that are rounding."""
    left, singular, axes = np.linalg.svd(design, full_matrices=len(design) < design.shape[1])
    rank = np.count_nonzero(singular > 1e-12)
    return left[:, :rank], singular[:rank], axes
