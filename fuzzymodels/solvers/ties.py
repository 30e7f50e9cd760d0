"""Choose among the optima of an LP or convex QP."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np

from fuzzymodels.arrays import Floats
from fuzzymodels.solvers.matrices import Matrix, from_entries, null_space, row_sizes, scaled_rows, stacked, stored
from fuzzymodels.solvers.program import Program, Solution

FAR = 1e6  # in scaled variables, a point this far away counts as infinitely far


@dataclass(frozen=True)
class Goal:
    """Minimise |matrix x + constant|^2 over the leading variables; without a constant, the one row matrix x."""

    matrix: Floats
    constant: Floats | None = None
    reach: float = np.inf  # how far to look from the first optimum


def best_optimum(
    program: Program, solution: Solution, goals: Iterable[Goal], solve: Callable[[Program], Solution]
) -> Floats:
    """Among the optima of a solved program, the best by the first goal, then by the second, and so on.

    All optima keep every constraint with a non-zero dual tight. Each goal is solved in the few directions
    that this leaves free; where there are none, the optimum is unique and nothing is solved.
    """
    x, basis, free = solution.x, None, free_directions(program, solution)
    for goal in goals if free.shape[1] else ():
        directions = free if basis is None else basis @ free
        effect = goal.matrix @ directions[: goal.matrix.shape[1]]
        noise = 1e-9 * np.abs(goal.matrix).max()
        if np.abs(effect).max() <= noise:
            continue
        program = _along(program, solution.x, free, goal.reach)
        if goal.constant is None:
            program = program.with_objective(effect[0])
        else:
            mixing, singular, axes = np.linalg.svd(effect, full_matrices=False)
            kept = singular > noise
            factor = singular[kept, None] * axes[kept]
            residual = mixing[:, kept].T @ (goal.matrix @ x[: goal.matrix.shape[1]] + goal.constant)
            sparse_factor = stored(factor)
            program = program.with_objective(factor.T @ residual, sparse_factor.T @ sparse_factor)
        solution, basis = solve(program), directions
        x, free = x + basis @ solution.x, free_directions(program, solution)
        if free.shape[1] == 0:
            break
    return x


def free_directions(program: Program, solution: Solution) -> Matrix:
    if solution.row_duals is None or solution.bound_duals is None or not program.is_convex:
        return np.empty((program.size, 0))
    if solution.is_vertex:
        nonzero = np.count_nonzero(solution.row_duals) + np.count_nonzero(solution.bound_duals)
        if nonzero == program.size:  # the constraints of a basis are independent, so they leave no direction
            return np.empty((program.size, 0))
    held = program.matrix[(solution.row_duals != 0) | (program.row_lower == program.row_upper)]
    sizes = row_sizes(held)
    held = scaled_rows(held, 1 / np.where(sizes > 0, sizes, 1.0))
    if program.hessian is not None and (curvature := row_sizes(program.hessian)).any():
        held = stacked([held, program.hessian[curvature > 0] / curvature.max()])
    movable = np.flatnonzero((solution.bound_duals == 0) & (program.lower < program.upper))
    if len(movable) == 0:
        return np.empty((program.size, 0))
    spread = from_entries(movable, np.arange(len(movable)), np.ones(len(movable)), (program.size, len(movable)))
    return stored(spread @ null_space(stored(held[:, movable])))


def _along(program: Program, x: Floats, directions: Matrix, reach: float) -> Program:
    """The constraints on t for the points x + directions t. Rows that do not change with t are dropped."""
    rows, activity = stored(stacked([stored(program.matrix @ directions), directions])), program.matrix @ x
    lower = np.concatenate([program.row_lower - activity, program.lower - x])
    upper = np.concatenate([program.row_upper - activity, program.upper - x])
    before = np.append(row_sizes(program.matrix), np.ones(program.size))
    kept = (row_sizes(rows) > 1e-9 * before) & (np.isfinite(lower) | np.isfinite(upper))
    zeros = np.zeros(directions.shape[1])
    bounds = np.minimum(lower[kept], 0), np.maximum(upper[kept], 0), zeros - reach, zeros + reach
    return Program(rows[kept], *bounds, integer=zeros > 0, start=zeros, cost=zeros)
