"""A frame states one pattern's problem in coordinates x, with v = basis x, that are free of the user's units.

A variable that is in a candidate is only scaled, so that a box in x is a box in those variables. The other
variables of the cores, such as the intercept's, become orthonormal coordinates that also absorb the inputs' offsets.
"""

from dataclasses import dataclass

import numpy as np
from scipy import linalg

from fuzzymodels.common.arrays import Bools, Floats, Ints
from fuzzymodels.numbers.distance import Distance
from fuzzymodels.responses.weakest import Sides
from fuzzymodels.search.proof.scaled_loss import ScaledLoss
from fuzzymodels.solvers.inequalities import Inequalities

DEPENDENT = 1e-13  # a column of norm 1 that is this near to the span of others lies in it
VIOLATION = 1e-11  # the share of a constraint's terms by which a solution may exceed it
CANCELLATION = 1e10  # how many times larger than y a solution's terms may be


@dataclass(frozen=True)
class Part:
    """A part is the loss of some sides, as a function of x[columns]."""

    loss: ScaledLoss
    columns: Ints


class Frame:
    """The loss is measured in multiples of `unit`.

    whole     the loss of all sides under all constraints, in the coordinates x
    groups    the sides and the coordinates of each half, if the halves share no coordinate; otherwise of the whole
    """

    def __init__(self, sides: Sides, limits: Inequalities, distance: Distance, unit: float) -> None:
        self.unit, self.limits, self._distance = unit, limits, distance
        self._columns = sides.columns
        size = len(limits.lower)
        root = np.sqrt(sides.weights * (distance.spread / unit))
        core = sides.core_slopes(np.zeros((size, len(sides)))) * root
        factors = np.zeros((size, len(sides)))
        factors[sides.on] = sides.factors * root
        self._y_core, self._y_spread = sides.y_core * root, sides.y_spread * root
        groups = _groups((core != 0) | (factors != 0))

        rows, ends = limits.rows, limits.ends
        self._unit_steps = _scales(_norms(core, factors), rows)

        basis = np.eye(size)
        for _, members in groups:
            _orthogonalise(core, basis, members & core.any(axis=1), factors.any(axis=1))
        rows = rows @ basis
        scale = _scales(_norms(core, factors), rows)
        rows = rows * scale
        lengths = linalg.norm(rows, axis=1)
        lengths[lengths == 0] = 1.0

        order = _ordered(sides.on, factors.any(axis=1), np.ones(size, dtype=bool))[0]
        self._pairs = np.argsort(order)[sides.on]
        self._core, self._factors = (core * scale[:, None])[order], (factors * scale[:, None])[order]
        self.basis: Floats = (basis * scale)[:, order]
        self.groups = [(own_sides, members[order]) for own_sides, members in groups]
        rows = (rows / lengths[:, None])[:, order]
        self.whole = self.part(slice(None), np.ones(size, dtype=bool), rows, ends / lengths, np.zeros(size)).loss

    def part(self, sides: slice, members: Bools, rows: Floats, ends: Floats, price: Floats) -> Part:
        """Return the loss of `sides`, under constraints that use only the coordinates in `members`."""
        factors, distance = self._factors[:, sides], self._distance
        columns, count, used = _ordered(self._pairs, factors.any(axis=1), members)
        loss = ScaledLoss(
            count=count,
            factors=factors[columns[:used]],
            core=self._core[columns, sides],
            y_core=self._y_core[sides],
            y_spread=self._y_spread[sides],
            core_weight=distance.rest / distance.spread,
            lean=distance.lean,
            price=price[columns],
            rows=rows[:, columns],
            ends=ends,
        )
        return Part(loss, columns)

    def coordinates(self, v: Floats) -> Floats:
        return np.linalg.solve(self.basis, v).astype(float)

    def variables(self, x: Floats) -> Floats:
        """Return v, with the bounds and the order of the cores exact, which rounding can break."""
        v: Floats = np.clip(self.basis @ x, self.limits.lower, self.limits.upper)
        low, high = self._columns.core_low, self._columns.core_high
        v[high] = np.maximum(v[low], v[high])
        return v

    def is_sound(self, v: Floats) -> bool:
        """Tell whether v is feasible and its loss more than rounding. Nearly dependent columns can hide that from x."""
        if np.abs(v / self._unit_steps).max() > CANCELLATION * (1 + linalg.norm([self._y_core, self._y_spread])):
            return False
        rows, ends = self.limits.rows, self.limits.ends
        return bool((rows @ v - ends <= VIOLATION * (np.abs(rows) @ (np.abs(v) + self._unit_steps))).all())


def independent(columns: Floats) -> tuple[Ints, Floats, Floats]:
    """Return the positions of columns that span all of them, and Q and R of those. No column may be zero."""
    lengths = linalg.norm(columns, axis=0)
    q, r, pivots = linalg.qr(columns / lengths, mode="economic", pivoting=True)
    rank = np.count_nonzero(np.abs(r.diagonal()) > DEPENDENT)
    return pivots[:rank].astype(np.intp), q[:, :rank], r[:rank, :rank] * lengths[pivots[:rank]]


def _groups(uses: Bools) -> list[tuple[slice, Bools]]:
    """`uses[j, i]` says whether side i depends on variable j."""
    lower, upper = slice(uses.shape[1] // 2), slice(uses.shape[1] // 2, None)
    in_lower, in_upper = uses[:, lower].any(axis=1), uses[:, upper].any(axis=1)
    if (in_lower & in_upper).any():
        return [(slice(None), np.ones(len(uses), dtype=bool))]
    return [(lower, ~in_upper), (upper, in_upper)]


def _orthogonalise(core: Floats, basis: Floats, members: Bools, in_candidate: Bools) -> None:
    """Make the members' rows of `core` orthogonal to those that are in no candidate, and record it in `basis`."""
    free = np.flatnonzero(members & ~in_candidate)
    if len(free) == 0:
        return
    positions, q, r = independent(core[free].T)
    spanning = free[positions]
    others = np.setdiff1d(np.flatnonzero(members), spanning)
    multiples = linalg.solve_triangular(r, (core[others] @ q).T)
    # Rounding must not tie a dependent column to columns that have no part in it.
    sizes = np.abs(multiples) * linalg.norm(core[spanning], axis=1)[:, None]
    multiples[sizes < DEPENDENT * linalg.norm(core[others], axis=1)] = 0.0
    core[others] -= multiples.T @ core[spanning]
    core[free] = 0.0
    core[spanning] = q.T
    basis[np.ix_(spanning, others)] = -multiples
    basis[np.ix_(spanning, spanning)] = linalg.solve_triangular(r, np.eye(len(r)))


def _norms(core: Floats, factors: Floats) -> Floats:
    norms: Floats = np.hypot(linalg.norm(core, axis=1), linalg.norm(factors, axis=1))
    return norms


def _scales(norms: Floats, rows: Floats) -> Floats:
    """A unit step changes the residuals by about 1, or else a constraint by as much as the other coordinates do."""
    in_loss = norms > 0
    scale: Floats = 1 / np.where(in_loss, norms, 1.0)
    lengths = linalg.norm(rows[:, in_loss] * scale[in_loss], axis=1)
    norms = (np.abs(rows[lengths > 0]) / lengths[lengths > 0, None]).max(axis=0, initial=0.0)
    np.divide(1.0, norms, out=scale, where=~in_loss & (norms > 0))
    return scale


def _ordered(pairs: Ints, has_factors: Bools, members: Bools) -> tuple[Ints, int, int]:
    """Return the members in the order of `ScaledLoss`, the number of candidates, and the number of their terms."""
    present = has_factors[pairs]
    both = present.all(axis=1)
    single = pairs[~both][present[~both]]
    in_candidates = np.concatenate([pairs[both, 0], single, pairs[both, 1]])
    columns = np.concatenate([in_candidates, np.flatnonzero(members & ~has_factors)])
    return columns, int(both.sum()) + len(single), len(in_candidates)
