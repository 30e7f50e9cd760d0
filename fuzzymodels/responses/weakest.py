"""This response has fuzzy coefficients under the weakest t-norm T_W (Sun and Lu 2017), for one pattern of signs.

Under T_W, cores add and each spread is the largest of the terms' spreads. Let u_j and w_j be the ends of
input j's core and support that make the product lowest: the lower ends if B_j is positive, and the upper
ends if it is negative. With u+ = max(u, 0) and u- = max(-u, 0), the lower side of the fit is

    core   = sum_j  B_j.core_low u_j+  -  B_j.core_high u_j-
    spread = the largest of the candidates
                    B_j.left u_j+  +  B_j.right u_j-                                from B_j's spreads
                    B_j.core_low (u_j+ - w_j+)  -  B_j.core_high (u_j- - w_j-)      from x_j's, if it is fuzzy

The upper side is the lower side for -x and -y, so one formula serves both.
"""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pyomo.core as pyo

from fuzzymodels.common.arrays import Floats, Ints
from fuzzymodels.data.sample import Sample
from fuzzymodels.numbers.distance import Distance
from fuzzymodels.numbers.trapezoid import Trapezoid
from fuzzymodels.responses.coefficients import FuzzyCoefficients, Shape
from fuzzymodels.responses.rays import NEGATIVE, POSITIVE, slopes
from fuzzymodels.responses.response import add_by_row, linear_expressions

SIDES = ("left", "right")
_SAME_SPREAD = 1e-7  # as a share of the largest


@dataclass(frozen=True)
class Sides:
    """The lower sides of all rows come first, then their upper sides. The vector v holds the coefficients' variables.

    Each candidate has two terms, as above. `factors[k]` has their factors on every side, and `on[k]` their
    variables. For k = j below the number of terms, those factors are u_j+ and u_j-. The candidates from the
    inputs' spreads follow.

    Where v has a row for each of several points, a result has an axis for the points before that for the sides.
    """

    columns: Trapezoid[Ints]  # of the coefficients' parts in v
    on: Ints
    factors: Floats
    y_core: Floats
    y_spread: Floats
    weights: Floats

    def __len__(self) -> int:
        return len(self.weights)

    @property
    def terms(self) -> int:
        return len(self.columns.left)

    @property
    def plus(self) -> Floats:
        return self.factors[:, 0]

    @property
    def minus(self) -> Floats:
        return self.factors[:, 1]

    def take(self, sides: Any) -> "Sides":
        by_side = {name: getattr(self, name)[..., sides] for name in ("factors", "y_core", "y_spread", "weights")}
        return replace(self, **by_side)

    def core(self, v: Floats) -> Floats:
        u_plus, u_minus = self.plus[: self.terms], self.minus[: self.terms]
        return v[..., self.columns.core_low] @ u_plus - v[..., self.columns.core_high] @ u_minus

    def candidates(self, v: Floats) -> Floats:
        """The first axis is for the candidates."""
        values: Floats = np.atleast_2d(v)[:, self.on].swapaxes(0, 1) @ self.factors
        return values if v.ndim > 1 else values[:, 0]

    def candidate(self, v: Floats, k: int) -> Floats:
        values: Floats = v[..., self.on[k]] @ self.factors[k]
        return values

    def losses(self, distance: Distance, v: Floats) -> Floats:
        core_error, spread_error = self.core(v) - self.y_core, self.candidates(v).max(axis=0) - self.y_spread
        return np.asarray(sum(k * ((e * e) @ self.weights) for k, e in distance.side_squares(core_error, spread_error)))

    def loss(self, distance: Distance, v: Floats) -> float:
        return float(self.losses(distance, v))

    def core_matrix(self) -> Floats:
        """Return the core's derivatives in the cores' variables, which come first in v, with a row for each side."""
        return self.core_slopes(np.empty((len(self), 2 * self.terms)).T).T

    @cached_property
    def core_gram(self) -> Floats:
        rooted = self.core_slopes(np.empty((2 * self.terms, len(self)))) * np.sqrt(self.weights)
        return rooted @ rooted.T

    def core_slopes(self, out: Floats) -> Floats:
        """Put the core's derivatives in v into the zeros of `out`, which has a column for each side."""
        out[self.columns.core_low] = self.plus[: self.terms]
        out[self.columns.core_high] = -self.minus[: self.terms]
        return out


class WeakestResponse(FuzzyCoefficients):
    """Its `fit_left` and `fit_right` are variables, which `formulate` must tie to the largest `candidate`."""

    tnorm = "weakest"

    def __init__(self, sample: Sample, signs: Floats, shape: Shape = "trapezoidal") -> None:
        super().__init__(sample, shape, signs)

    def with_signs(self, signs: Floats) -> "WeakestResponse":
        return type(self)(self.sample, signs, self.shape)

    @cached_property
    def sides(self) -> Sides:
        sample, columns, fuzzy = self.sample, self.columns, self.sample.fuzzy_terms
        terms = len(self.terms)
        factors = np.empty((terms + len(fuzzy), 2, 2, len(sample)))
        for j in range(terms):
            column = j - sample.has_intercept
            x = Trapezoid(*np.array([[1.0], [1.0], [0.0], [0.0]])) if column < 0 else sample.x.column(column)
            rays = POSITIVE if self.signs[j] >= 0 else NEGATIVE
            u_plus, u_minus = _facing(rays, (x.core_low, x.core_high))
            factors[j] = u_plus, u_minus
            if j in fuzzy:
                w_plus, w_minus = _facing(rays, x.support)
                factors[terms + fuzzy.index(j)] = u_plus - w_plus, w_minus - u_minus
        y = sample.y
        return Sides(
            columns,
            on=np.column_stack(
                [np.r_[columns.left, columns.core_low[fuzzy]], np.r_[columns.right, columns.core_high[fuzzy]]]
            ),
            factors=factors.reshape(len(factors), 2, -1),
            y_core=np.r_[y.core_low, -y.core_high],
            y_spread=np.r_[y.left, y.right],
            weights=np.tile(sample.row_weights, 2),
        )

    def add_rows(self, m: Any) -> None:
        sides, v, rows = self.sides, self.variables(m), len(self.sample)
        cores = sides.core(np.eye(len(v))).T
        low, high = cores[:rows], -cores[rows:]
        for part, matrix in {"core_low": low, "core_high": high, "center": (low + high) / 2}.items():
            add_by_row(m, f"fit_{part}", linear_expressions(matrix, v))
        m.fit_left, m.fit_right = pyo.Var(m.rows), pyo.Var(m.rows)
        m.sides = pyo.Set(initialize=SIDES)
        names = [(side, row) for side in SIDES for row in m.rows]
        is_possible = (sides.plus != 0) | (sides.minus != 0)
        is_possible[0] = True
        candidates = {
            (*names[i], k): float(sides.plus[k, i]) * v[sides.on[k, 0]] + float(sides.minus[k, i]) * v[sides.on[k, 1]]
            for i, k in np.argwhere(is_possible.T).tolist()
        }
        m.candidates = pyo.Set(initialize=list(candidates), dimen=3)
        m.candidate = pyo.Expression(m.candidates, initialize=candidates)
        own = {name: np.flatnonzero(possible).tolist() for name, possible in zip(names, is_possible.T, strict=True)}
        m.candidates_of = pyo.Set(m.sides, m.rows, initialize=own)

    def start_rows(self, m: Any) -> None:
        """Each fitted spread starts at its largest candidate, and the selectors point at that one."""
        v = np.array([variable.value for variable in self.variables(m)], dtype=float)
        names = ((side, i) for side in SIDES for i in self.sample.positions.tolist())
        for (side, i), values in zip(names, self.sides.candidates(v).T.tolist(), strict=True):
            largest = max(m.candidates_of[side, i], key=values.__getitem__)
            m.component(f"fit_{side}")[i].set_value(values[largest], skip_validation=True)
            for k in m.candidates_of[side, i] if hasattr(m, "selector") else ():
                m.selector[side, i, k].set_value(int(k == largest), skip_validation=True)


class WeakestBandResponse(WeakestResponse):
    """Its coefficients are symmetric, so each candidate is a factor f times the size z of one variable.

    Half the summed widths are then at least z sum_i weight_i f_i / 2, over all sides. So in a band where they are W,
    no spread exceeds W times `m.reach[side, i]`, which is the largest of that side's 2 f / sum_i weight_i f_i.
    In the rows `m.mirrored`, both sides have the same candidates.
    """

    def add_rows(self, m: Any) -> None:
        super().add_rows(m)
        factors = np.abs(self.sides.plus + self.sides.minus)
        totals = (factors @ self.sides.weights)[:, None]
        reach = np.divide(2 * factors, totals, out=np.zeros_like(factors), where=totals > 0).max(axis=0)
        m.reach = pyo.Param(m.sides, m.rows, initialize=dict(zip(m.sides * m.rows, reach.tolist(), strict=True)))
        is_mirrored = np.equal(*np.split(factors, 2, axis=1)).all(axis=0)
        m.mirrored = pyo.Set(initialize=self.sample.positions[is_mirrored].tolist())

    def unidentified(self, values: Floats) -> dict[tuple[Hashable, str], tuple[float, float]]:
        """Return the range of each spread that sets no row's own, over which the fit stays the same."""
        candidates, ranges = self.sides.candidates(values), {}
        spreads = candidates.max(axis=0)
        for j, term in enumerate(self.terms):
            others = np.delete(candidates, j, axis=0).max(axis=0, initial=0.0)
            if (spreads - others).max() <= _SAME_SPREAD * spreads.max():
                factors = self.sides.plus[j] + self.sides.minus[j]
                highest = np.min(spreads[factors > 0] / factors[factors > 0], initial=np.inf)
                if self.signs[j]:
                    highest = min(highest, abs(values[self.columns.core_low[j]]))
                if highest > 0:
                    ranges[term, "spread"] = 0.0, float(highest)
        return ranges


def two_largest(candidates: Floats | list[Floats]) -> tuple[Floats, Floats]:
    """Return the two largest along the first axis, which is too short to be worth sorting."""
    largest, second = candidates[0], np.full_like(candidates[0], -np.inf)
    for candidate in candidates[1:]:
        largest, second = np.maximum(largest, candidate), np.maximum(second, np.minimum(largest, candidate))
    return largest, second


def _facing(rays: Any, x: tuple[Floats, Floats]) -> tuple[Floats, Floats]:
    """Return u+ and u- for the lower and the upper side: the slopes of the product's ends in the coefficient's."""
    lower, upper = slopes(rays, x)
    return np.array([lower[0], -upper[0]]), np.array([-lower[1], upper[1]])
