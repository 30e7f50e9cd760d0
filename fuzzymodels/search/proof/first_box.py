"""The first box holds a copy of every feasible point whose loss is at most a ceiling U.

Let e0 be the cores' errors at their least squares, and S = U - core_weight |e0|^2. At such a point

    core_weight |e - e0|^2 + |t - z|^2 <= S

So the cores lie in an ellipsoid, and with h_i the leverage of side i,

    candidate_ik <= t_i <= z0_i + sqrt(S (1 + lean^2 h_i / core_weight))
"""

from dataclasses import dataclass

import numpy as np
from scipy import linalg

from fuzzymodels.common.arrays import Bools, Floats
from fuzzymodels.search.proof.frame import DEPENDENT, independent
from fuzzymodels.search.proof.scaled_loss import ScaledLoss

INFINITE = 1e100  # stands for no bound, and keeps interval arithmetic free of inf - inf
WIDEST = 1e9  # rounding would swamp a bound over a wider range
PASSES = 4  # of the constraints over the box, since one bound leads to another
OUTWARD = 1e-13  # the share of a constraint's terms by which it is widened against rounding
MARGIN = 1e-6  # the share by which the ceiling is raised against rounding


@dataclass(frozen=True)
class Region:
    """A region is a finite box, with the constraints rows x <= ends that cut into it. It may be empty.

    An `unbounded` coordinate is outside the loss. It is set to 0, and the constraints that use it are left out.
    """

    lower: Floats
    upper: Floats
    rows: Floats
    ends: Floats
    unbounded: Bools

    @property
    def is_empty(self) -> bool:
        return bool((self.lower > self.upper).any() or (self.ends[~self.rows.any(axis=1)] < 0).any())


def first_region(loss: ScaledLoss, ceiling: float) -> Region | None:
    """Return the region to search, or None if a coordinate that the loss depends on has no finite range."""
    lower, upper, largest_spreads = _from_ceiling(loss, ceiling * (1 + MARGIN))
    in_loss = loss.core.any(axis=1) | (np.arange(loss.size) < len(loss.factors))

    # Outside the loss, a coordinate is needless if others can stand in for it in every constraint.
    outside = np.flatnonzero(~in_loss & loss.rows.any(axis=0))
    needed = in_loss.copy()
    if len(outside):
        needed[outside[independent(loss.rows[:, outside])[0]]] = True
    lower[~needed] = upper[~needed] = 0.0

    caps, cap_ends = _spread_caps(loss, largest_spreads)
    rows, ends = np.concatenate([loss.rows, caps]), np.concatenate([loss.ends, cap_ends])
    for _ in range(PASSES):
        lower, upper = _propagated(rows, ends, lower, upper)
        if (lower > upper).any():
            return Region(lower, upper, loss.rows, loss.ends, np.zeros(loss.size, dtype=bool))

    unbounded = upper - lower > WIDEST
    if (unbounded & in_loss).any():
        return None
    # Leaving out a constraint can only lower the bound.
    lower[unbounded] = upper[unbounded] = 0.0
    kept = ~loss.rows[:, unbounded].any(axis=1)
    is_single = np.count_nonzero(loss.rows, axis=1) == 1
    kept &= ~is_single & (np.maximum(loss.rows * lower, loss.rows * upper).sum(axis=1) > loss.ends)
    return Region(lower, upper, loss.rows[kept], loss.ends[kept], unbounded)


def _from_ceiling(loss: ScaledLoss, ceiling: float) -> tuple[Floats, Floats, Floats]:
    """Return the box around the cores' ellipsoid, and the most that each t_i can be."""
    lower, upper = np.full(loss.size, -INFINITE), np.full(loss.size, INFINITE)
    cores = np.flatnonzero(loss.core.any(axis=1))
    left, values, right = linalg.svd(loss.core[cores].T, full_matrices=False)
    rank = np.count_nonzero(values > DEPENDENT * values.max(initial=0.0))
    left, values, right = left[:, :rank], values[:rank], right[:rank]
    fitted = loss.y_core @ left
    e0 = left @ fitted - loss.y_core
    slack = max(ceiling - loss.core_weight * float(e0 @ e0), 0.0)

    inverse = right / values[:, None]
    centre, radius = fitted @ inverse, np.sqrt(slack / loss.core_weight) * linalg.norm(inverse, axis=0)
    # The cores say nothing of a coordinate that has a part in their null space.
    determined = linalg.norm(np.eye(len(cores)) - right.T @ right, axis=0) < DEPENDENT
    lower[cores[determined]], upper[cores[determined]] = (centre - radius)[determined], (centre + radius)[determined]

    reach = np.sqrt(slack * (1 + loss.lean**2 * np.vecdot(left, left) / loss.core_weight))
    return lower, upper, loss.y_spread + loss.lean * e0 + reach


def _spread_caps(loss: ScaledLoss, largest_spreads: Floats) -> tuple[Floats, Floats]:
    """Write candidate_ik <= largest_spreads_i, on the side that limits each of the candidate's terms most."""
    sizes = np.abs(loss.factors)
    sides = np.divide(largest_spreads, sizes, out=np.full(sizes.shape, np.inf), where=sizes > 0).argmin(axis=1)
    rows = np.zeros((len(sides), loss.size))
    rows[:, : len(sides)] = loss.factors[:, sides].T * np.equal.outer(loss.owners, loss.owners)
    return rows, largest_spreads[sides]


def _propagated(rows: Floats, ends: Floats, lower: Floats, upper: Floats) -> tuple[Floats, Floats]:
    """A constraint a . x <= b gives a_j x_j <= b - sum_{m != j} min(a_m lower_m, a_m upper_m)."""
    least = np.minimum(rows * lower, rows * upper)
    # Subtracting a term from the sum of all would lose the others beside a huge one.
    others = (least - OUTWARD * np.abs(least)) @ (1 - np.eye(len(lower)))
    limit = ((ends + OUTWARD * np.abs(ends))[:, None] - others) / np.where(rows == 0, 1.0, rows)
    lower = np.maximum(lower, np.where(rows < 0, limit, -np.inf).max(axis=0))
    upper = np.minimum(upper, np.where(rows > 0, limit, np.inf).min(axis=0))
    return lower, upper
