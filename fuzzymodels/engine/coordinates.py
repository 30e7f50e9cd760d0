"""This module has the variables that solvers see: distances from a first guess, in units of its error."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fuzzymodels.common.arrays import Floats
from fuzzymodels.data.linear import Linear
from fuzzymodels.matrices.spans import Span
from fuzzymodels.matrices.storage import (
    NEGLIGIBLE,
    RANK_TOLERANCE,
    Matrix,
    counts_by_column,
    dense,
    diagonal,
    is_dense,
    like,
    padded,
    scaled_columns,
    scaled_rows,
    side_by_side,
    stacked,
    stored,
    unit_vector,
    without_noise,
)
from fuzzymodels.responses.response import BoundResponse, Layout
from fuzzymodels.solvers.program import Program
from fuzzymodels.solvers.scaling import variable_scales

SMALLEST_UNIT = 1e-5  # as a share of y: the solvers' tolerance of 1e-9 is then just above rounding
_SMALLEST_NONLINEAR_UNIT = 1e-2  # a nonlinear model gets no polish, and Ipopt converges poorly far from its origin
SNAPPED = 3e-7  # in units; a predictor may move an estimate so far, to join the ends of a core
_OWN_ROWS = 2  # a variable in no more rows, such as a bound on one absolute value, belongs to the others there
_DEAREST = 100  # a unit of a variable may cost so many times the objective
_NOISE, _NOISE_IF_UNUSED = 1e-10, 1e-6  # in units; a smaller value is reported as 0


@dataclass(frozen=True)
class Coordinates:
    """The response's variables are origin + unit * shape @ z. The model stays the same.

    `origin` is the least-squares fit and `unit` the size of its residuals, so tolerances are relative to the
    noise, whatever y's `level`. `shape` undoes the columns' units, and in a plain fit their correlation.
    Other variables get their units from the rows of `probe`, which is the program with some rows of the data.
    """

    layout: Layout
    program: Program
    probe: Program
    origin: Floats
    unit: float
    level: float
    shape: Matrix
    sizes: Floats  # what a step of 1 in each variable does, in units of y
    is_mixed: bool = False  # whether `shape` makes the free columns independent
    has_idle_directions: bool = False  # whether `shape` has directions that the data does not see
    is_at_zero: bool = False  # whether the origin is the user's own, so that hardly any digits are lost to it

    @classmethod
    def of(cls, response: BoundResponse, program: Program, probe: Program | None = None, *, mix: bool) -> "Coordinates":
        """Return the coordinates of a program whose leading variables are the response's.

        Without `mix`, the solver layer mixes columns where it must, and knows which constraints allow that.
        A sparse design is never mixed here.
        """
        layout, table = response.layout(), response.sample.table
        sizes, low, high = _nonzero(layout.sizes), layout.low, layout.high
        design = scaled_columns(layout.design, 1 / sizes[low])
        if is_dense(design):
            left, singular, axes = _decomposed(design)
            cores = axes[: len(singular)].T @ (left.T @ layout.target / singular)
        else:
            cores = Span(design).least_squares(layout.target)
        origin = np.zeros(len(sizes))
        origin[low] = origin[high] = cores / sizes[low]

        width = float(np.linalg.norm(table.factor @ table.y.area) / np.sqrt(table.sums[0]))
        level = float(np.linalg.norm(layout.target)) + width
        floor = level * (_SMALLEST_NONLINEAR_UNIT if program.nonlinear else SMALLEST_UNIT)
        unit = max(float(np.linalg.norm(design @ cores - layout.target)) + width, floor)

        shape, is_singular = diagonal(1 / sizes), False
        is_bounded = np.isfinite(program.lower) | np.isfinite(program.upper) | program.integer
        # A column of zeros would take up the rounding of the others, which a solver would then follow.
        free = np.flatnonzero(~is_bounded[low] & ~is_bounded[high] & (layout.sizes[low] > 0))
        if mix and len(free) and is_dense(design) and not program.nonlinear:
            shape, is_singular = dense(shape), len(singular) < len(low)
            if len(free) < len(low):
                _, singular, axes = _decomposed(design[:, free])
            stretch = np.append(singular, np.ones(len(free) - len(singular)))
            mixing = axes.T / stretch / sizes[low[free], None]
            shape[np.ix_(high[free], low[free])] = shape[np.ix_(low[free], low[free])] = mixing
        return cls(
            layout, program, probe or program, origin, unit, level, shape, sizes, mix and is_dense(design), is_singular
        ).moved(origin, unit)

    def unmixed(self) -> "Coordinates":
        return replace(self, shape=diagonal(1 / self.sizes), is_mixed=False, has_idle_directions=False)

    def at_zero(self) -> "Coordinates":
        """Return the user's own variables, only stretched."""
        return replace(self.unmixed(), is_at_zero=True).moved(np.zeros(len(self.origin)), self.level)

    def within_means(self, program: Program, objective_size: float) -> "Coordinates":
        """Give a smaller unit to a variable that the objective makes dear, as a penalty does that of a tiny column."""
        size, steps = len(self.origin), self.unit / self.sizes
        curvatures, prices = program.curvatures()[:size], (program.row_prices() @ abs(program.matrix))[:size]
        # A band's objective is 0 at the origin, and has the size of what a unit of its spreads costs.
        is_slack = (counts_by_column(program.matrix) == 1) & (np.arange(program.size) >= size)
        budget = _DEAREST * max(objective_size, (np.abs(program.cost) * self.units)[~is_slack].max(initial=0))
        if not budget:
            return self
        shrinkage = np.maximum(np.maximum(np.sqrt(curvatures / budget), prices / budget) * steps, 1.0)
        return replace(self, shape=scaled_columns(self.shape, 1 / shrinkage), sizes=self.sizes * shrinkage)

    @property
    def column_sizes(self) -> Floats:
        """This is the root mean square of each variable's column, or 1 for a column of zeros."""
        return _nonzero(self.layout.sizes)

    @cached_property
    def units(self) -> Floats:
        """This is a typical step of each variable of the program."""
        return np.append(self.unit / self.sizes, self.substitution[1].diagonal()[len(self.origin) :])

    @property
    def noise(self) -> Floats:
        return _NOISE * self.unit / self.sizes

    def moved(self, origin: Floats, unit: float) -> "Coordinates":
        """Move them to a new origin, with a unit no smaller than the origin's distance from any constraint."""
        size, program = len(origin), self.program
        inside = np.clip(origin, program.lower[:size], program.upper[:size])
        unit = max(unit, np.abs((inside - origin) * self.sizes).max(initial=0))
        origin = np.where(program.integer[:size], 0.0, inside)
        if len(program.row_lower):
            x = np.append(origin, program.start[size:])
            rows, columns, slopes = program.slopes(x)
            steepest, leading = np.zeros(len(program.row_lower)), columns < size
            np.maximum.at(steepest, rows[leading], np.abs(slopes[leading]) / self.sizes[columns[leading]])
            steepest[rows[~leading]] = 0  # such a row can be met by its other variables
            distance = program.row_violations(x)[steepest > 0] / steepest[steepest > 0]
            unit = max(unit, np.nan_to_num(distance, nan=0, posinf=0, neginf=0).max(initial=0))
        return replace(self, origin=origin, unit=float(unit) or 1.0)

    @cached_property
    def substitution(self) -> tuple[Floats, Matrix]:
        """These are the origin and the basis for all variables."""
        size, program = len(self.origin), self.program
        basis, whole = self.unit * self.shape, program.integer[:size]
        if whole.any():  # such a variable is never mixed
            basis = stored(scaled_rows(basis, (~whole).astype(float)) + diagonal(whole.astype(float)))
        if program.size == size:
            return self.origin, stored(basis)
        own_origin = program.start if program.nonlinear else np.clip(0.0, program.lower, program.upper)
        origin = np.append(self.origin, np.where(program.integer, 0.0, own_origin)[size:])
        with np.errstate(all="ignore"):
            probe = replace(self.probe, start=self._start)
            scale = variable_scales(probe, origin, self.unit / self.sizes)
            if (self.sizes > self.column_sizes).any():
                # A variable that many rows share must not shrink with the one among them that a penalty holds small.
                is_shared = counts_by_column(probe.matrix) > _OWN_ROWS
                scale = np.where(is_shared, variable_scales(probe, origin, self.unit / self.column_sizes), scale)
        scale[:size] = 0.0
        return origin, padded(basis, (program.size, program.size)) + diagonal(scale)

    @property
    def _start(self) -> Floats:
        """Where the model gives no start, this is the origin, with spreads off zero, where a root has no slope."""
        size, program = len(self.origin), self.program
        guess = self.origin + self.layout.is_spread * self.unit / self.sizes / max(len(self.layout.low), 1)
        has_start = (program.start != np.clip(0, program.lower, program.upper))[:size].any()
        return program.start if has_start else np.append(guess, program.start[size:])

    def scaled_program(self) -> Program:
        (origin, basis), size, program = self.substitution, len(self.origin), self.program
        start = self._start if program.nonlinear else np.where(program.integer, program.start, origin)
        level: float | Floats = SMALLEST_UNIT if self.is_at_zero else max(self.level / self.unit, 1.0)
        if program.size > size:
            level = np.append(np.full(size, level), np.abs(origin[size:]) / basis.diagonal()[size:])
        return replace(program, start=start).substituted(origin, basis, level)

    def affine(self, count: int) -> Matrix:
        """Return [basis, origin] for the first `count` variables, which must include the response's."""
        origin, basis = self.substitution
        return side_by_side([basis[:count, :count], origin[:count, None]])

    def lift(self, count: int) -> Floats:
        """Return the matrix with [x, 1] = lift @ [z, 1] for those variables."""
        return dense(self._lift(count))

    def _lift(self, count: int) -> Matrix:
        return stacked([self.affine(count), unit_vector(count, count + 1)[None, :]])

    def scaled(self, expression: Linear) -> Linear:
        lift = like(expression.form, self._lift(expression.size))
        scaled = expression.with_form(expression.form @ lift)
        if self.has_idle_directions:
            # A direction that the data does not see must change nothing, or a solver would follow its rounding.
            summands = np.linalg.norm(expression.factor(), axis=0) @ np.abs(lift[:, :-1])
            effects = np.linalg.norm(scaled.factor()[:, :-1], axis=0)
            scaled.form[:, :-1] *= effects > NEGLIGIBLE * np.minimum(summands, effects.max())
        return scaled

    def variables(self, z: Floats) -> Floats:
        """Return all variables in the user's units, with rounding noise in the response's set to zero."""
        (origin, basis), size = self.substitution, len(self.origin)
        x = origin + basis @ z[: len(origin)]
        noise = np.where(self.layout.sizes == 0, _NOISE_IF_UNUSED / _NOISE, 1.0) * self.noise
        x[:size][np.abs(x[:size]) < noise * (SMALLEST_UNIT if self.is_at_zero else 1.0)] = 0.0
        clipped: Floats = np.clip(x, self.program.lower, self.program.upper)
        return clipped

    def inverse(self, variables: Floats) -> Floats:
        origin, basis = self.substitution
        return np.linalg.solve(dense(basis), variables - origin)


def _nonzero(sizes: Floats) -> Floats:
    return np.where(sizes > 0, sizes, 1.0)


def _decomposed(design: Floats) -> tuple[Floats, Floats, Floats]:
    """Return the singular value decomposition, without the singular values that are rounding."""
    left, singular, axes = np.linalg.svd(design, full_matrices=len(design) < design.shape[1])
    rank = np.count_nonzero(singular > RANK_TOLERANCE)
    # Nothing limits a step along an idle axis, so its rounding must not move a column that is no part of it.
    axes[rank:] = without_noise(axes[rank:], RANK_TOLERANCE)
    return left[:, :rank], singular[:rank], axes
