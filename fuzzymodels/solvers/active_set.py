"""Move an answer to a wide LP or convex QP onto the exact optimum, if its multipliers show which constraints bind.

With those rows A and bounds held as equations, the optimum and its multipliers y solve one linear system:

    gradient(x) - A'y = 0  in the variables that are off their bounds,      A x = limits

A wrong guess shows as a broken constraint or a multiplier of the wrong sign, and is corrected a few times.
The program has been scaled to size 1, so the tolerances here are plain numbers.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse
from scipy.linalg import lu_solve
from scipy.linalg.lapack import dgetrf
from scipy.sparse.linalg import splu

from fuzzymodels.common.arrays import Floats, Ints
from fuzzymodels.matrices.storage import Matrix, dense, is_crowded
from fuzzymodels.solvers.limits import Limits
from fuzzymodels.solvers.program import Program, Solution

_GUESSES, _REFINEMENTS = 8, 10
_RIDGE = 1e-9  # makes the system regular where rows are dependent or directions flat; refinement removes its effect
_PIVOT = 1e-3  # the least share of its column that a diagonal pivot needs
SLACK_NOISE = 1e-13  # the rounding error of a slack or a gradient, for each unit of the point's size


def binding_sides(multipliers: Floats, values: Floats, lower: Floats, upper: Floats, noise: float = 0.0) -> Ints:
    """Mark a lower limit with -1 and an upper with 1 where its multiplier exceeds its slack, and the rest with 0."""
    is_low = (multipliers > values - lower + noise) | (lower == upper)
    return np.where(is_low, -1, -multipliers > upper - values + noise)


def on_active_set(program: Program, x: Floats, y: Floats, time_limits: Limits) -> Solution | None:
    """Return the exact optimum, or None if no guess leads to it in time."""
    matrix, size = sparse.csr_array(program.matrix), program.size
    hessian = sparse.csr_array((size, size) if program.hessian is None else program.hessian)
    lower, upper = np.append(program.row_lower, program.lower), np.append(program.row_upper, program.upper)
    noise = SLACK_NOISE * (1 + np.abs(x).max() + np.abs(y).max(initial=0))
    # Along a flat direction a step is rounding divided by the ridge, which can lead away from a right answer for good.
    right_as_given = None
    for turn in range(_GUESSES):
        multipliers, values = np.append(y, program.gradient(x) - y @ matrix), np.append(matrix @ x, x)
        sides = binding_sides(multipliers, values, lower, upper, noise)
        limits = np.select([sides < 0, sides > 0], [lower, upper], values)
        if max(np.abs(limits - values).max(), np.abs(multipliers[sides == 0]).max(initial=0)) <= 10 * noise:
            found = Solution(x, np.where(sides[: len(y)] != 0, y, 0.0))
            if turn:
                return found
            right_as_given = found
        if time_limits.is_up:
            break
        rows, free = np.flatnonzero(sides[: len(y)]), np.flatnonzero(sides[len(y) :] == 0)
        x = limits[len(y) :].copy()
        y = np.where(sides[: len(y)] != 0, y, 0.0)
        held = matrix[rows]
        curved = hessian[free][:, free] + _RIDGE * sparse.eye_array(len(free))
        slopes = -held[:, free]
        give = -_RIDGE * sparse.eye_array(len(rows))
        system = sparse.block_array([[curved, slopes.T], [slopes, give]])
        try:
            solve = _factored(system)
        except RuntimeError:  # it is singular despite the ridge
            break
        for _ in range(_REFINEMENTS):
            residuals = np.append((y @ matrix - program.gradient(x))[free], held @ x - limits[rows])
            if not np.abs(residuals).max(initial=0) > noise / 100:
                break
            step = solve(residuals)
            x[free] += step[: len(free)]
            y[rows] += step[len(free) :]
    return right_as_given


def _factored(system: Matrix) -> Callable[[Floats], Any]:
    if is_crowded(system):
        factors, pivots, zero_pivot = dgetrf(dense(system))
        if not zero_pivot:
            return partial(lu_solve, (factors, pivots))
    lu = splu(system.tocsc(), "MMD_AT_PLUS_A", diag_pivot_thresh=_PIVOT, options={"SymmetricMode": True})
    solve: Callable[[Floats], Any] = lu.solve
    return solve
