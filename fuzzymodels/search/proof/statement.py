"""What is to be proved, as plain arrays in the user's units.

The variables v are all terms' core_low, then their core_high, left and right, then any others that the
constraints use. For one pattern of signs the fit minimises, over the sides i of the rows,

    loss(v) = sum_i w_i (rest e_i^2 + spread (t_i - z_i)^2)

    e_i = core_i(v) - y_core_i          the error of the core, which is linear
    z_i = y_spread_i + lean e_i         the spread that would fit best, which is linear
    t_i = max_k candidate_ik(v)         the fitted spread

`rest`, `spread` and `lean` are the constants of the `Distance`.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from fuzzymodels.arrays import Floats, Ints
from fuzzymodels.numbers.distance import Distance


@dataclass(frozen=True)
class SideForms:
    """The lower sides of some rows, then their upper sides. With T terms:

        core_i       = sum_{j < T} (v[j] a[j, i] - v[T + j] b[j, i])
        candidate_ik = v[first[k]] a[k, i] + v[second[k]] b[k, i]

    No variable is in two candidates, no candidate is negative at a feasible point, and a term's factors depend on
    no sign but its own.
    """

    terms: int
    first: Ints
    second: Ints
    a: Floats
    b: Floats
    y_core: Floats
    y_spread: Floats
    weights: Floats

    def core_factors(self) -> Floats:
        """Row j multiplies v[j], for the 2T variables of the cores."""
        return np.concatenate([self.a[: self.terms], -self.b[: self.terms]])

    def loss(self, distance: Distance, v: Floats) -> float:
        core = v[: 2 * self.terms] @ self.core_factors()
        spread = (v[self.first, None] * self.a + v[self.second, None] * self.b).max(axis=0)
        squares = distance.side_squares(core - self.y_core, spread - self.y_spread)
        return float(sum(factor * (self.weights @ error**2) for factor, error in squares))


@dataclass(frozen=True)
class Limits:
    """lower <= v <= upper and row_lower <= matrix v <= row_upper, where an end may be infinite.

    They must imply core_low <= core_high, with core_low >= 0 under the sign 1 and core_high <= 0 under -1.
    """

    lower: Floats
    upper: Floats
    matrix: Floats
    row_lower: Floats
    row_upper: Floats

    def one_sided(self) -> tuple[Floats, Floats]:
        """The same limits as A v <= b."""
        rows = np.concatenate([np.eye(len(self.lower)), self.matrix])
        ends = np.concatenate([self.upper, self.row_upper, -self.lower, -self.row_lower])
        finite = np.isfinite(ends)
        return np.concatenate([rows, -rows])[finite], ends[finite]


@dataclass(frozen=True)
class Statement:
    """A fit over all patterns that differ from its start's only in the `free` terms.

    A pattern has 1 or -1 for a term whose coefficient keeps to one side of zero, and 0 for the others.

    forms(signs, rows)    the sides of a slice of the rows
    limits(signs)         the constraints on the variables
    """

    rows: int
    free: list[int]
    distance: Distance
    forms: Callable[[Floats, slice], SideForms]
    limits: Callable[[Floats], Limits]


@dataclass(frozen=True)
class Solution:
    """A feasible point, with its pattern of signs."""

    signs: Floats
    v: Floats
    loss: float
