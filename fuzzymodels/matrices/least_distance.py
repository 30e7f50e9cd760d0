"""This module solves small least squares under linear inequalities, by way of SciPy's non-negative least squares."""

import numpy as np
from scipy import optimize

from fuzzymodels.common.arrays import Floats

INCONSISTENT = 1e-12  # the dual's residual below which the constraints have no solution
NNLS_ROUNDS = 30  # for each row and each column


def nonnegative_fit(columns: Floats, target: Floats) -> Floats | None:
    """Return the u >= 0 that minimises |columns u - target|, or None if SciPy's method does not converge."""
    if columns.shape[1] == 0:
        return np.zeros(0)
    try:
        u: Floats = optimize.nnls(columns, target, maxiter=NNLS_ROUNDS * sum(columns.shape))[0]
    except RuntimeError:
        return None
    return u


def least_squares_step(inverse: Floats, r: Floats, rows: Floats, slack: Floats) -> tuple[Floats, Floats] | None:
    """Return the d of least |R d + r|^2 with rows d <= slack, and the multipliers. `inverse` is that of R."""
    in_y = rows @ inverse  # for y = R d + r
    found = least_distance(in_y, slack + in_y @ r)
    return None if found is None else (inverse @ (found[0] - r), found[1])


def least_distance(rows: Floats, ends: Floats) -> tuple[Floats, Floats] | None:
    """Return the y of least |y|^2 with rows y <= ends, and the multipliers."""
    lengths = np.sqrt(np.vecdot(rows, rows))
    lengths[lengths == 0] = 1.0
    unit = float((-ends / lengths).max(initial=0.0))
    if unit == 0:
        return np.zeros(rows.shape[1]), np.zeros(len(ends))
    columns = np.concatenate([rows.T, ends[None] / unit]) / -lengths
    target = np.zeros(len(columns))
    target[-1] = 1.0
    u = nonnegative_fit(columns, target)
    if u is None:
        return None
    residual = columns @ u - target
    if -residual[-1] < INCONSISTENT:
        return None
    return -unit * residual[:-1] / residual[-1], -2 * unit * u / lengths / residual[-1]
