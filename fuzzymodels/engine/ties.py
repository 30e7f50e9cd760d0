"""Choose among the optima of an LP or convex QP."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

import numpy as np

from fuzzymodels.common.arrays import Bools, Floats
from fuzzymodels.matrices.spans import Span, null_space
from fuzzymodels.matrices.storage import (
    Matrix,
    dense,
    entries,
    identity_like,
    is_dense,
    row_sizes,
    scaled_columns,
    scaled_rows,
    stacked,
    stored,
    without_noise,
)
from fuzzymodels.solvers.limits import EXACT_GAP
from fuzzymodels.solvers.optimality import is_feasible, objective_rounding
from fuzzymodels.solvers.program import Program, Solution, Squares

_NO_EFFECT = 1e-9  # beside the largest entry of a goal or a row
_HESSIAN_WEIGHT = 1e4  # a Hessian squares a direction's effect, so a far fainter one still costs something
_LEEWAY = 100  # times the objective's rounding
_NOISE = 1e-13
_ZERO_DUAL_SHARE = 1e-9  # as a share of a variable's terms
_SHORT_STEP, _LONG_STEP = 10, 1e4  # times the distance of the first optimum from the origin
FAR = 1e6  # in scaled variables, a point this far away counts as infinitely far


@dataclass(frozen=True)
class Goal:
    """Minimise |matrix x + constant|^2 over the leading variables; without a constant, the one row matrix x."""

    matrix: Matrix
    constant: Floats | None = None
    reach: float = np.inf  # how far to look from the first optimum


def best_optimum(
    program: Program, solution: Solution, goals: Iterable[Goal], solve: Callable[[Program], Solution]
) -> Floats:
    """Among the optima of a solved program, return the best by the first goal, then by the second, and so on.

    All optima keep every constraint with a non-zero dual tight. Each goal is solved in the few directions
    that this leaves free; where there are none, the optimum is unique and nothing is solved.
    """
    x, basis, first = solution.x, None, (program, solution)
    goals = iter(goals)  # a goal may cost a pass over the data, so none is asked for in vain
    while True:
        if solution.source:
            source = solution.source
            program, solution, basis = source.program, source.solution, _composed(basis, source.basis)
        free = free_directions(program, solution)
        if free.shape[1] == 0 or (goal := next(goals, None)) is None:
            return x
        directions = _composed(basis, free)
        effect = goal.matrix @ directions[: goal.matrix.shape[1]]
        noise = _NO_EFFECT * abs(goal.matrix).max()
        if abs(effect).max() <= noise:
            continue
        program = _along(program, solution.x, free, goal.reach)
        if goal.constant is None:
            program = program.with_objective(without_noise(dense(effect)[0], noise))
        else:
            squares = _squares(effect, goal.matrix @ x[: goal.matrix.shape[1]] + goal.constant, noise)
            program = program.with_objective(program.cost, squares=squares)
        solution, basis = solve(program), directions
        size, is_optimal = 1 + np.abs(x).max(), _is_optimal(*first, x + basis @ solution.x)
        if goal.constant is not None and (np.abs(basis @ solution.x).max() > _LONG_STEP * size or not is_optimal):
            # A long step must earn its length. If a short one does as well, the long one only followed rounding.
            boxed = _in_box(program, _SHORT_STEP * size / abs(basis).max())
            near = solve(boxed)
            loss = program.objective(near.x) - program.objective(solution.x)
            if not is_optimal or loss <= EXACT_GAP * program.objective(program.start):
                program, solution, is_optimal = boxed, near, _is_optimal(*first, x + basis @ near.x)
        if not is_optimal:  # a direction only looked free
            return x
        x = x + basis @ solution.x


def _in_box(program: Program, reach: float) -> Program:
    return replace(program, lower=np.maximum(program.lower, -reach), upper=np.minimum(program.upper, reach))


def _squares(effect: Matrix, residual: Floats, noise: float) -> Squares:
    """Return |effect t + residual|^2 less a constant, and without what is only rounding."""
    if not is_dense(effect):
        # Dropping small entries one by one would turn a direction without any effect into one with a faint effect.
        span = Span(scaled_columns(effect, 1.0 * (row_sizes(effect.T) > noise)), _NO_EFFECT)
        factor = span.factor()
        return Squares(stored(factor), factor @ span.least_squares(residual))
    mixing, singular, axes = np.linalg.svd(effect, full_matrices=False)
    kept = singular > noise
    matrix = without_noise(singular[kept, None] * axes[kept], _NOISE * singular[0])
    return Squares(stored(matrix), mixing[:, kept].T @ residual)


def _is_optimal(program: Program, solution: Solution, x: Floats) -> bool:
    """Tell whether x is as good as the verified solution, up to the rounding of its terms."""
    value = program.objective(solution.x)
    noise = _LEEWAY * objective_rounding(program, np.abs(solution.x) + 1, solution.row_duals)
    return abs(program.objective(x) - value) <= EXACT_GAP / 2 * abs(value) + noise and is_feasible(program, x)


def _composed(outer: Matrix | None, inner: Matrix) -> Matrix:
    return inner if outer is None else outer @ inner


def free_directions(program: Program, solution: Solution) -> Matrix:
    if solution.row_duals is None or solution.bound_duals is None or not program.is_convex:
        return np.empty((program.size, 0))
    if solution.is_vertex:
        nonzero = np.count_nonzero(solution.row_duals) + np.count_nonzero(solution.bound_duals)
        if nonzero == program.size:  # the constraints of a basis are independent, so they leave no direction
            return np.empty((program.size, 0))
    held = program.matrix[
        _is_pressed(program, solution.x, solution.row_duals) | (program.row_lower == program.row_upper)
    ]
    sizes = row_sizes(held)
    held = scaled_rows(held, 1 / np.where(sizes > 0, sizes, 1.0))
    for curved in program.curved_parts():
        # A row is rounding only if it is so beside the other rows of its own variables.
        shares = row_sizes(scaled_columns(curved, 1 / np.maximum(row_sizes(curved.T), np.finfo(float).tiny)))
        if (real := shares > _NO_EFFECT).any():
            weight = _HESSIAN_WEIGHT if curved is program.hessian else 1.0
            held = stacked([held, scaled_rows(curved[real], weight * shares[real] / row_sizes(curved)[real])])
    movable = np.flatnonzero((solution.bound_duals == 0) & (program.lower < program.upper))
    if len(movable) == 0:
        return np.empty((program.size, 0))
    return identity_like(held, program.size)[:, movable] @ null_space(held[:, movable])


def _is_pressed(program: Program, x: Floats, duals: Floats) -> Bools:
    """Return the rows whose duals are more than rounding in some variable's condition of optimality."""
    pulls = scaled_rows(abs(program.matrix), np.abs(duals))
    terms = np.abs(program.gradient(x)) + pulls.sum(axis=0)
    return row_sizes(scaled_columns(pulls, 1 / np.maximum(terms, np.finfo(float).tiny))) > _ZERO_DUAL_SHARE


def _along(program: Program, x: Floats, directions: Matrix, reach: float) -> Program:
    """Return the constraints on t for the points x + directions t. Rows that do not change with t are dropped."""
    rows, activity = stacked([program.matrix @ directions, directions]), program.matrix @ x
    lower = np.concatenate([program.row_lower - activity, program.lower - x])
    upper = np.concatenate([program.row_upper - activity, program.upper - x])
    before = np.append(row_sizes(program.matrix), np.ones(program.size))
    before[before == 0] = 1.0
    rows = scaled_rows(without_noise(scaled_rows(rows, 1 / before), _NOISE), before)
    kept = (row_sizes(rows) > _NO_EFFECT * before) & (np.isfinite(lower) | np.isfinite(upper))
    zeros = np.zeros(directions.shape[1])
    lower, upper, least, most = np.minimum(lower, 0), np.maximum(upper, 0), zeros - reach, zeros + reach
    if not is_dense(rows):  # most directions move one level of a category, and most rows then limit just that one
        row, column, slope = entries(rows)
        alone = kept[row] & (np.bincount(row)[row] == 1)
        ends = np.sort([lower[row[alone]] / slope[alone], upper[row[alone]] / slope[alone]], axis=0)
        np.maximum.at(least, column[alone], ends[0])
        np.minimum.at(most, column[alone], ends[1])
        kept[row[alone]] = False
    bounds = lower[kept], upper[kept], least, most
    return Program(stored(rows[kept]), *bounds, integer=zeros > 0, start=zeros, cost=zeros, level=1.0)
