"""Least squares under the weakest t-norm T_W (Sun and Lu 2017), for one pattern of signs.

Under T_W, cores add and each spread is the maximum of the terms' spreads. With x+ = max(x, 0) and
x- = max(-x, 0), let u_j and w_j be the ends of input j's core and support that make the product lowest:
the lower ends if B_j is positive, and the upper ends if it is negative. The lower side of the fit is

    core_low = sum_j (B_j.core_low u_j+ - B_j.core_high u_j-)
    left     = max_j max(B_j.left u_j+ + B_j.right u_j-,                                  from B_j's spreads
                         B_j.core_low (u_j+ - w_j+) - B_j.core_high (u_j- - w_j-))        from the input's

The upper side is the lower side for -x and -y, so one formula serves both.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pyomo.core as pyo

from fuzzymodels.arrays import Bools, Floats, Ints
from fuzzymodels.data.sample import Sample
from fuzzymodels.formulations.coefficients import Coefficients
from fuzzymodels.formulations.model import add_by_row, add_data
from fuzzymodels.numbers.arithmetic import negative
from fuzzymodels.numbers.distance import Distance
from fuzzymodels.numbers.trapezoid import Trapezoid

SIDES = ("left", "right")


@dataclass(frozen=True)
class Sides:
    """The lower sides of all rows, then their upper sides.

    On side i, candidate k for the spread is `v[first[k]] * a[k, i] + v[second[k]] * b[k, i]`, for the
    coefficient variables v. The first candidates, one for each term, come from the coefficients' spreads.
    """

    terms: int
    first: Ints
    second: Ints
    a: Floats
    b: Floats
    y_core: Floats
    y_spread: Floats
    weights: Floats

    @classmethod
    def of(cls, sample: Sample, coefficients: Coefficients) -> "Sides":
        count, terms, fuzzy, columns = (len(sample), len(sample.terms), sample.fuzzy_terms, coefficients.columns)
        a, b = np.empty((2, terms + len(fuzzy), 2, count))
        for term in range(terms):
            column = term - sample.has_intercept
            given = Trapezoid(1.0, 1.0, 0.0, 0.0) if column < 0 else sample.x.column(column)
            for side, x in enumerate((given, negative(given))):
                is_positive = coefficients.signs[term] >= 0
                u, w = (x.core_low, x.core_low - x.left) if is_positive else (x.core_high, x.core_high + x.right)
                a[term, side], b[term, side] = np.maximum(u, 0), np.maximum(-u, 0)
                if term in fuzzy:
                    a[terms + fuzzy.index(term), side] = a[term, side] - np.maximum(w, 0)
                    b[terms + fuzzy.index(term), side] = np.maximum(-w, 0) - b[term, side]
        first, second = (np.r_[columns.left, columns.core_low[fuzzy]], np.r_[columns.right, columns.core_high[fuzzy]])
        y, weights = sample.y, np.tile(sample.row_weights, 2)
        observed = np.r_[y.core_low, -y.core_high], np.r_[y.left, y.right]
        return cls(terms, first, second, a.reshape(len(a), -1), b.reshape(len(b), -1), *observed, weights)

    def __len__(self) -> int:
        return len(self.weights)

    def take(self, sides: Any) -> "Sides":
        by_side = (self.a[:, sides], self.b[:, sides], self.y_core[sides], self.y_spread[sides], self.weights[sides])
        return Sides(self.terms, self.first, self.second, *by_side)

    def core(self, v: Any) -> Any:
        """`v` may hold numbers or Pyomo variables, here and below."""
        return v[: self.terms] @ self.a[: self.terms] - v[self.terms : 2 * self.terms] @ self.b[: self.terms]

    def candidates(self, v: Any) -> Any:
        return v[self.first, None] * self.a + v[self.second, None] * self.b

    def candidate(self, k: int, v: Floats) -> Floats:
        """Row k of `candidates`."""
        values: Floats = v[self.first[k]] * self.a[k] + v[self.second[k]] * self.b[k]
        return values

    def exact_loss(self, distance: Distance, v: Floats) -> float:
        return float(self.loss(distance, self.core(v), self.candidates(v).max(axis=0)))

    def squares(self, distance: Distance, core: Any, spread: Any) -> list[tuple[float, Any]]:
        return distance.side_squares(core - self.y_core, spread - self.y_spread)

    def loss(self, distance: Distance, core: Any, spread: Any) -> Any:
        return sum(factor * (self.weights @ (error * error)) for factor, error in self.squares(distance, core, spread))


def add_maximum(m: Any, sides: Sides, keys: list[Any], spreads: list[Any], v: Any, possible: Bools) -> None:
    """Make each side's variable in `spreads` the exact maximum of its possible candidates:

        spread_i >= candidate_ik,     spread_i <= sum_k selector_ik candidate_ik,     sum_k selector_ik = 1

    With continuous selectors this is a smooth NLP; with binary ones a global solver can certify it. The
    first inequality alone would let a spread float up to its observation.
    """
    candidates = sides.candidates(v)
    m.candidates = pyo.Set(initialize=[(*keys[i], int(k)) for i, k in np.argwhere(possible.T)], dimen=3)
    m.selector = pyo.Var(m.candidates, bounds=(0, 1))
    m.at_least, m.at_most, m.one_candidate = (pyo.Constraint(pyo.Any) for _ in range(3))
    for i, (key, spread) in enumerate(zip(keys, spreads, strict=True)):
        own = np.flatnonzero(possible[:, i]).tolist()
        for k in own:
            m.at_least[(*key, k)] = spread >= candidates[k, i]
        m.at_most[key] = spread <= sum(m.selector[key, k] * candidates[k, i] for k in own)
        m.one_candidate[key] = sum(m.selector[key, k] for k in own) == 1


def start_maximum(m: Any, sides: Sides, keys: list[Any], spreads: list[Any], start: Floats) -> None:
    """Give the variables of `add_maximum` the values that belong to the coefficient values `start`."""
    for key, spread, values in zip(keys, spreads, sides.candidates(start).T.tolist(), strict=True):
        own = [k for k in range(len(values)) if (*key, k) in m.selector]
        largest = max(own, key=values.__getitem__)
        spread.set_value(values[largest], skip_validation=True)
        for k in own:
            m.selector[key, k].set_value(int(k == largest), skip_validation=True)


def complete(m: Any, sample: Sample, coefficients: Coefficients, distance: Distance) -> None:
    """Add all rows and the objective, sum_i d(y_i, fit_i)^2, to a model of the coefficients."""
    sides, v = Sides.of(sample, coefficients), objects(coefficients.variables(m))
    add_data(m, sample)
    core = sides.core(v)
    low, high = core[: len(sample)], -core[len(sample) :]
    for name, expressions in {"core_low": low, "core_high": high, "center": (low + high) / 2}.items():
        add_by_row(m, f"fit_{name}", expressions)
    m.fit_left, m.fit_right = pyo.Var(m.rows), pyo.Var(m.rows)
    keys, spreads = _all_sides(m)
    possible = (sides.a != 0) | (sides.b != 0)
    possible[0] = True
    add_maximum(m, sides, keys, spreads, v, possible)
    m.loss = pyo.Expression(expr=sides.loss(distance, core, objects(spreads)))
    m.objective = pyo.Objective(expr=m.loss)


def start_at(m: Any, sample: Sample, coefficients: Coefficients, start: Floats) -> None:
    """Start a complete model at the coefficient values `start`."""
    for variable, value in zip(coefficients.variables(m), start.tolist(), strict=True):
        if not variable.fixed:
            variable.set_value(value, skip_validation=True)
    start_maximum(m, Sides.of(sample, coefficients), *_all_sides(m), start)


def _all_sides(m: Any) -> tuple[list[Any], list[Any]]:
    return [(side, row) for side in SIDES for row in m.rows], [*m.fit_left.values(), *m.fit_right.values()]


def objects(items: list[Any]) -> Any:
    return np.fromiter(items, dtype=object, count=len(items))
