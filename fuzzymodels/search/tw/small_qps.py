"""This module solves many small QPs under the same linear constraints, at a tenth of the cost of a solver's calls."""

import numpy as np
from scipy.linalg import lapack

from fuzzymodels.common.arrays import Bools, Floats
from fuzzymodels.matrices.least_distance import least_squares_step
from fuzzymodels.solvers.inequalities import Inequalities
from fuzzymodels.solvers.program import Program

_PULL = 1e-6  # towards the point, beside the largest curvature; with less, rounding would break the constraints
# The next two are for constraints whose rows have a length of 1.
_GIVE = 1e-11  # without it, an equation would be two conflicting inequalities
_STEP_VIOLATION = 1e-8  # a step that breaks one by more is left to a solver


class SmallQPs:
    def __init__(self, program: Program) -> None:
        limits = Inequalities.of(program)
        lengths = np.linalg.norm(limits.rows, axis=1)
        lengths[lengths == 0] = 1.0
        self.rows, self.ends = limits.rows / lengths[:, None], limits.ends / lengths

    def optima(self, z: Floats, grams: Floats) -> tuple[Floats, Bools]:
        """Return the optimum of each quadratic in the step from a row of z, and whether it was found."""
        points, size = z.shape
        curved = grams.shape[1] - 1
        hessians, slopes = np.zeros((points, size, size)), np.zeros((points, size))
        hessians[:, :curved, :curved], slopes[:, :curved] = grams[:, :-1, :-1], grams[:, :-1, -1]
        hessians += _PULL * hessians.max(axis=(1, 2), keepdims=True) * np.eye(size)
        slacks = self.ends + _GIVE - z @ self.rows.T
        steps = np.array([self._step(*qp) for qp in zip(hessians, slopes, slacks, strict=True)])
        return z + steps, (steps @ self.rows.T <= slacks + _STEP_VIOLATION).all(axis=1)

    def _step(self, hessian: Floats, slope: Floats, slack: Floats) -> Floats:
        """Minimise |R step + slope R^-1|^2, where hessian = R' R. The step is NaN if that fails."""
        factor, has_failed = lapack.dpotrf(hessian)
        if not has_failed:
            inverse = lapack.dtrtri(factor)[0]
            if found := least_squares_step(inverse, slope @ inverse, self.rows, slack):
                return found[0]
        return np.full(len(slope), np.nan)
