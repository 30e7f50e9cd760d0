"""The cores give a convex bound for a pattern of signs or for all that complete a partial one.

The loss is at least rest sum_i w_i e_i^2. A coefficient's core (core_low, core_high) lies in a cone:

    sign  1:   non-negative multiples of (1, 1) and (0, 1)
    sign -1:   non-negative multiples of (-1, -1) and (-1, 0)

A term whose sign is undecided gets both cones, each with its own sign's factors, and so does a term that has no
sign. The bound is then a non-negative least squares. It leaves out all other constraints, which can only lower it.
"""

import numpy as np
from scipy import linalg

from fuzzymodels.common.arrays import Floats
from fuzzymodels.matrices.least_distance import nonnegative_fit
from fuzzymodels.search.proof.frame import DEPENDENT
from fuzzymodels.search.proof.statement import Statement

RAYS = np.array([[1, 1], [0, 1], [-1, -1], [-1, 0]])
RAY_SIGNS = np.array([1, 1, -1, -1])
STATIONARY = 1e-9  # the cosine between a column and the residual that counts as none


class CoreBounds:
    """`factor` is triangular, for the columns [all free signs 1, all free signs -1, y] of the rows added so far.

    Leaving out rows can only lower a bound, so it is valid at any stage.
    """

    def __init__(self, statement: Statement, signs: Floats) -> None:
        self.statement, self.terms = statement, len(signs)
        is_free = np.isin(np.arange(self.terms), statement.free)
        self.extremes = [np.where(is_free, sign, signs) for sign in (1.0, -1.0)]
        self.factor = np.zeros((1, 4 * self.terms + 1))
        self.size_of_y = 0.0  # in the units of the root of the loss

    def add(self, rows: slice) -> None:
        positive = self.statement.sides(self.extremes[0], rows)
        negative = self.statement.sides(self.extremes[1], rows) if self.statement.free else positive
        distance = self.statement.distance
        slopes = [sides.core_slopes(np.zeros((2 * self.terms, len(sides)))) for sides in (positive, negative)]
        columns = np.concatenate([*slopes, positive.y_core[None]])
        columns *= np.sqrt(distance.rest * positive.weights)
        factors = [self.factor, *(_triangular(half) for half in np.split(columns, 2, axis=1))]
        self.factor = _triangular(np.concatenate(factors).T)
        squares = distance.core * positive.y_core**2 + distance.spread * positive.y_spread**2
        self.size_of_y = float(np.hypot(self.size_of_y, np.sqrt(positive.weights @ squares)))

    def bound(self, signs: Floats) -> float:
        """`signs` has 0 for a term that is undecided or has no sign."""
        by_ray = self.factor[:, :-1].reshape(-1, 2, 2, self.terms).repeat(2, axis=1)
        columns = np.einsum("irct,rc->irt", by_ray, RAYS)[:, np.outer(RAY_SIGNS, signs) >= 0]
        lengths, y = linalg.norm(columns, axis=0), self.factor[:, -1]
        columns = columns[:, lengths > 0] / lengths[lengths > 0]
        u = nonnegative_fit(columns, y)
        if u is not None:
            # The residual is the optimum's only if it is orthogonal to the fit, and no column can reduce it further.
            residual = y - columns @ u
            slopes, noise = residual @ columns, STATIONARY * linalg.norm(residual) + DEPENDENT * linalg.norm(y)
            if (slopes <= noise).all() and abs(slopes @ u) <= noise * linalg.norm(y):
                return float(residual @ residual)
        # Dependent columns can defeat SciPy's method. Plain least squares gives a lower bound still.
        # It keeps every direction above rounding: the coarser rank of `spans.least_squares` could raise the bound.
        residual = y - columns @ np.linalg.lstsq(columns, y)[0]
        return float(residual @ residual)


def _triangular(columns: Floats) -> Floats:
    """Return R with R' R = columns columns'. With inputs of one sign, half the columns are zero and cost nothing."""
    used = columns.any(axis=1)
    factor = np.zeros((min(int(used.sum()), columns.shape[1]), len(columns)))
    factor[:, used] = np.linalg.qr(columns[used].T, mode="r")
    return factor
