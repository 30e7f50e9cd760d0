"""An interior-point solver meets constraints only to its tolerance. This module moves its answer onto them."""

import numpy as np
from scipy.optimize import nnls

from fuzzymodels.common.arrays import Floats
from fuzzymodels.matrices.storage import dense
from fuzzymodels.solvers.optimality import SUM_ERROR, Examination
from fuzzymodels.solvers.program import Program

_STEPS = 3  # of Newton's method
_FURTHEST = 1e-4  # A longer step, in units of the variables, would be no mere correction.
_MOST_ENTRIES = 250_000  # The step takes a dense matrix of the limits that are near.
_CONSISTENT = 1e-12  # A smaller residual of the dual problem says that no step meets all limits.


def on_constraints(program: Program, x: Floats) -> Floats:
    """Return the nearest point that meets the constraints up to rounding, or x if no better one is close by."""
    at_x = Examination(program, x)
    for _ in range(_STEPS):
        step = _shortest_step(at_x) if at_x.infeasibility > 0 else None
        if step is None or np.abs(step).max() > _FURTHEST:
            break
        moved = Examination(program, np.clip(at_x.x + step, program.lower, program.upper))
        if not (moved.infeasibility < at_x.infeasibility and np.isfinite(program.objective(moved.x))):
            break
        at_x = moved
    return at_x.x


def _shortest_step(at_x: Examination) -> Floats | None:
    """Return the shortest step onto the linearised constraints. A variable that is at a bound stays there."""
    program, x = at_x.program, at_x.x
    free = np.flatnonzero((program.lower < x) & (x < program.upper))
    jacobian = at_x.jacobian[:, free]
    lengths = np.sqrt((jacobian**2).sum(axis=1))
    lengths = np.where(lengths > 0, lengths, np.nan)  # No step changes such a row, and NaN is never near.
    allowance = SUM_ERROR / 2 * at_x.row_sizes  # It lets rows that repeat each other differ by rounding.
    slacks = [(at_x.above_lower + allowance) / lengths, (at_x.below_upper + allowance) / lengths]
    slacks += [(x - program.lower)[free], (program.upper - x)[free]]
    near = [np.flatnonzero(slack < _FURTHEST) for slack in slacks]
    needs = -np.concatenate([slack[chosen] for slack, chosen in zip(slacks, near, strict=True)])
    if len(needs) * len(free) > _MOST_ENTRIES or not needs.max(initial=0) > 0:
        return None
    rows = [dense(jacobian[chosen]) / lengths[chosen, None] for chosen in near[:2]]
    axes = [np.equal.outer(chosen, np.arange(len(free))).astype(float) for chosen in near[2:]]
    shortest = _least_distance(np.vstack([rows[0], -rows[1], axes[0], -axes[1]]), needs / needs.max())
    if shortest is None:
        return None
    step = np.zeros(program.size)
    step[free] = needs.max() * shortest
    return step


def _least_distance(normals: Floats, needs: Floats) -> Floats | None:
    """Minimise |d| subject to normals d >= needs. Its dual is a problem of non-negative least squares."""
    system = np.vstack([normals.T, needs])
    target = np.append(np.zeros(normals.shape[1]), 1.0)
    try:
        residuals: Floats = system @ nnls(system, target)[0] - target
    except RuntimeError:  # It has reached its limit of iterations.
        return None
    return None if -residuals[-1] < _CONSISTENT else -residuals[:-1] / residuals[-1]
