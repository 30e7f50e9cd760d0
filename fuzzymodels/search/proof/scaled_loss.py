"""This module computes the loss of some sides for many points at once, in coordinates x of moderate size.

The weights and the units are folded into the arrays, and a constraint may be priced instead of kept:

    f(x) = core_weight |e|^2 + |t - z|^2 + price . x        subject to  rows x <= ends

Arrays are indexed by [candidate or coordinate, point, side], with the axes that do not apply left out.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fuzzymodels.common.arrays import Floats


@dataclass(frozen=True)
class ScaledLoss:
    """Coordinate j times `factors[j]` is a term of a candidate.

    The first `count` coordinates give each candidate one term. The next ones give the first candidates a second
    term, and those without factors are in no candidate.
    """

    count: int
    factors: Floats
    core: Floats
    y_core: Floats
    y_spread: Floats
    core_weight: float
    lean: float
    price: Floats
    rows: Floats
    ends: Floats

    @property
    def size(self) -> int:
        return len(self.core)

    @property
    def sides(self) -> int:
        return len(self.y_core)

    @cached_property
    def owners(self) -> list[int]:
        """List the candidate of each coordinate that has one."""
        return [*range(self.count), *range(len(self.factors) - self.count)]

    @cached_property
    def core_hessian(self) -> Floats:
        return self.core_weight * self.core @ self.core.T

    def under(self, rows: Floats, ends: Floats) -> "ScaledLoss":
        return replace(self, rows=rows, ends=ends)

    def candidates(self, x: Floats) -> Floats:
        return self._summed(self.factors, x)

    def candidate_ranges(self, lower: Floats, upper: Floats) -> tuple[Floats, Floats]:
        """Return the least value of each candidate in each box, and the width of its range."""
        width = self._summed(np.abs(self.factors), upper - lower)
        return self.candidates((lower + upper) / 2) - width / 2, width

    def _summed(self, factors: Floats, x: Floats) -> Floats:
        terms: Floats = np.einsum("jb,ji->jbi", x.T[: len(factors)], factors)
        terms[: len(factors) - self.count] += terms[self.count :]
        return terms[: self.count]

    def errors(self, x: Floats) -> tuple[Floats, Floats]:
        """Return the cores' errors e, and the spreads z that would fit best."""
        e = x @ self.core - self.y_core
        return e, self.y_spread + self.lean * e

    def value(self, x: Floats) -> Floats:
        e, z = self.errors(x)
        misfit = self.candidates(x).max(axis=0, initial=-np.inf if self.count else 0.0) - z
        values: Floats = self.core_weight * np.vecdot(e, e) + np.vecdot(misfit, misfit) + x @ self.price
        return values

    def jacobian(self, shares: Floats) -> Floats:
        """Return the gradients of sum_k shares_ik candidate_ik - z_i, by [point, coordinate, side]."""
        count, used = self.count, len(self.factors)
        gradients = np.empty((self.size, *shares.shape[1:]))
        np.multiply(shares, self.factors[:count, None], out=gradients[:count])
        np.multiply(shares[: used - count], self.factors[count:, None], out=gradients[count:used])
        gradients[used:] = 0.0
        gradients -= self.lean * self.core[:, None]
        return gradients.transpose(1, 0, 2)


def largest_shares(candidates: Floats, t: Floats) -> Floats:
    """Return shares that add up to 1 on each side, and pick its largest candidates."""
    shares: Floats = (candidates == t).astype(float)
    if np.count_nonzero(shares) > t.size:
        shares /= shares.sum(axis=0)
    return shares


def weighted_sum(weights: Floats, values: Floats) -> Floats:
    """Sum over the candidates."""
    total: Floats = np.einsum("kbi,kbi->bi", weights, values)
    return total
