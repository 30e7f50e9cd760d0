"""Kao and Chyu's (2002) two stages: a crisp line, and then one triangular error term that is added to it.

    1. over b:       minimise  sum_i (b.x_i - y_i)^2,  for the centroids of x_i and y_i
    2. over l, r:    minimise  sum_i area between the memberships of y_i and of  b.x_i + (0, l, r)
                     so that no fitted spread is below the least observed one on its side

For the cuts [lo, hi] of the fit and [low, high] of y, that area is the integral over the levels of

    |low - lo| - 2 (lo - high)+    +    |hi - high| - 2 (low - hi)+

The first half holds only l, and the second only r. Each is a difference of convex functions of one variable, whose
global minimum is found by branch and bound.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np
import pyomo.core as pyo
from scipy.optimize import brentq

from fuzzymodels.arrays import Floats
from fuzzymodels.base import Attributes, FuzzyRegressor, Job
from fuzzymodels.data.sample import Inputs, Sample
from fuzzymodels.declaration.model import Declaration, Model, fitted, observed, total
from fuzzymodels.errors import InputError
from fuzzymodels.metrics import area_error, totals
from fuzzymodels.models.least_squares import least_squares_centers
from fuzzymodels.numbers.arithmetic import negative
from fuzzymodels.numbers.construct import crisp
from fuzzymodels.numbers.trapezoid import Trapezoid
from fuzzymodels.reductions.problem import direct_result
from fuzzymodels.reductions.report import Fit
from fuzzymodels.responses.minimum import MinResponse
from fuzzymodels.responses.predictors import Coefficients
from fuzzymodels.responses.response import Key, Prepared
from fuzzymodels.solvers.branching import Tree
from fuzzymodels.solvers.limits import Limits

Gap = tuple[Any, Any]  # a difference of two cuts' ends, at the levels 1 and 0; it is linear between them

_ROUNDED = 1e-10  # as a share of y: the Pyomo model rounds off |v| this near to 0, where it has no derivative
_NOISE = 1e-12  # as a share of y
_NEAR = 1e-2  # as a share of the range searched: where the slope's root is looked for, around the best point


def _gaps(fit: Trapezoid[Any], y: Trapezoid[Any]) -> tuple[Gap, Gap]:
    """low - lo and lo - high. The upper side is the lower side of the negated numbers."""
    (lo, _), (low, high) = fit.support, y.support
    return (y.core_low - fit.core_low, low - lo), (fit.core_low - y.core_high, lo - high)


def _positive_area(gap: Gap, size: Callable[[Any], Any]) -> Any:
    """The integral of gap+ over the levels. `size` is an absolute value that is never quite 0."""
    sizes = size(gap[0]) + size(gap[1])
    return (sizes + gap[0] + gap[1]) ** 2 / (8 * sizes)


def _lower_half(fit: Trapezoid[Any], y: Trapezoid[Any], size: Callable[[Any], Any]) -> tuple[Any, Any]:
    """The integrals of |low - lo| = 2 (low - lo)+ - (low - lo), and of 2 (lo - high)+."""
    below, apart = _gaps(fit, y)
    return 2 * _positive_area(below, size) - sum(below) / 2, 2 * _positive_area(apart, size)


class KaoChyuRegressor(FuzzyRegressor):
    """Crisp slopes by least squares, and the fuzzy intercept with the least area error. Inputs may be fuzzy.

    `constraints=` holds in both stages. `extend=` and `build` have the second, in which the centres are fixed.
    With a hook or in a subclass, Ipopt solves that from the point of the search.
    """

    title = "Kao and Chyu's two-stage regression"

    def response(self, sample: Sample) -> MinResponse:
        """The first stage gives the coefficients of fuzzy inputs their signs."""
        return _unsigned(sample)

    def formulate(self, m: Model) -> None:
        least_left, least_right = min(m.y_left.values()), min(m.y_right.values())
        m.least_left = pyo.Constraint(m.rows, rule=lambda m, i: m.fit_left[i] >= least_left)
        m.least_right = pyo.Constraint(m.rows, rule=lambda m, i: m.fit_right[i] >= least_right)
        for j in list(m.terms)[1:]:
            m.left[j].fix(0)
            m.right[j].fix(0)
        rounded = _ROUNDED * (max(abs(m.y_center[i]) + observed(m, i).area for i in m.rows) or 1.0)

        def area(i: int) -> Any:
            fit, y = fitted(m, i), observed(m, i)
            sides = (fit, y), (negative(fit), negative(y))
            halves = (_lower_half(*side, lambda v: pyo.sqrt(v**2 + rounded**2)) for side in sides)
            return sum(convex - concave for convex, concave in halves)

        m.objective = pyo.Objective(expr=total(m, area))

    def check_parameters(self) -> None:
        super().check_parameters()
        if not self.fit_intercept:
            raise InputError("Kao and Chyu's error term is part of the intercept, so the method needs fit_intercept.")

    def _line(self, job: Job) -> dict[Key, float]:
        sample = job.sample
        x = sample.x.centers.copy()
        for column, numbers in sample.x.fuzzy.items():
            x[:, column] = numbers.centroid
        centroids = replace(sample, x=Inputs(x, {}), y=crisp(sample.y.centroid))
        return least_squares_centers(super()._declaration(job, _unsigned(centroids)), job.dispatcher)

    def _prepared(self, job: Job) -> Prepared:
        sample, response = job.sample, super()._prepared(job)
        if not isinstance(response, MinResponse) or response.shape != "triangular":
            raise InputError("Kao and Chyu's stages need their own response. For another, subclass fm.LinearRegressor.")
        line, signs = self._line(job) if sample.x.fuzzy else {}, np.zeros(len(sample.terms))
        for j in sample.fuzzy_terms:
            signs[j] = -1 if line.get(("center", sample.terms[j]), 0) < 0 else 1
        return MinResponse(sample, "triangular", signs)

    def _stages(self, job: Job, response: Prepared) -> tuple[Declaration, float]:
        """With the line fixed and the error term at its best, and the most by which that can miss the optimum."""
        sample, line = job.sample, self._line(job)
        b = crisp([line.get(("center", term), 0.0) for term in sample.terms])
        fit = Coefficients(sample.terms, [], b, "min").predict(sample.x)
        sides = {"left": (fit, sample.y), "right": (negative(fit), negative(sample.y))}
        found = {side: _best_spread(*pair, sample.row_weights, job.dispatcher.limits) for side, pair in sides.items()}
        start = {(side, sample.terms[0]): spread for side, (spread, _) in found.items()}
        declaration = replace(super()._declaration(job, response), fixed=line, start=start)
        return declaration, sum(excess for _, excess in found.values())

    def _declaration(self, job: Job, response: Prepared) -> Declaration:
        return self._stages(job, response)[0]

    def _solve(self, job: Job) -> tuple[Fit, Attributes]:
        sample, response = job.sample, self._prepared(job)
        if not super()._declaration(job, response).is_unchanged:
            return super()._solve(job)
        declaration, excess = self._stages(job, response)
        optimum = {**declaration.fixed, **declaration.start}
        values = np.array([optimum.get(key, 0.0) for key in response.keys])
        predictor = response.predictor(values, 0 * values)
        area = totals([area_error], sample.y, predictor.predict(sample.x), sample.weights)["area_error"]
        result = direct_result("branch and bound", float(area), excess, job.dispatcher)
        return Fit(predictor, result), self._attributes(response)


def _unsigned(sample: Sample) -> MinResponse:
    return MinResponse(sample, "triangular", np.zeros(len(sample.terms)))


def _best_spread(line: Trapezoid[Any], y: Trapezoid[Any], weights: Floats, limits: Limits) -> tuple[float, float]:
    """The l with the least area on the lower side, and the most by which that area can exceed the optimum."""
    noise = _NOISE * (np.abs(y.support).max() or 1.0)
    least = max(y.left.min() - line.left.min(), 0.0)
    # The fit's area grows by l/2, and can gain no more than twice y's area from overlapping it.
    most = least + 4 * np.average(y.area, weights=weights)

    def size(v: Floats) -> Any:
        return np.maximum(np.abs(v), _NOISE * noise)

    def growth(gap: Gap) -> Any:
        """The slope of `_positive_area` in the gap at level 0."""
        sizes = size(gap[0]) + size(gap[1])
        share = (sizes + gap[0] + gap[1]) / (2 * sizes)  # of the levels, at which the gap is positive
        return np.where(gap[1] > 0, 1 - (1 - share) ** 2, share**2) / 2

    def widened(spread: float) -> Trapezoid[Any]:
        return Trapezoid(line.core_low, line.core_high, line.left + spread, line.right)

    @cache
    def halves(spread: float) -> tuple[float, float]:
        convex, concave = _lower_half(widened(spread), y, size)
        return weights @ convex, weights @ concave

    def slopes(spread: float) -> tuple[float, float]:
        below, apart = _gaps(widened(spread), y)
        return weights @ (2 * growth(below) - 1 / 2), weights @ (-2 * growth(apart))

    def area(spread: float) -> float:
        return halves(spread)[0] - halves(spread)[1]

    def slope(spread: float) -> float:
        return float(np.subtract(*slopes(spread)))

    def visit(ends: tuple[float, float]) -> tuple[float, list[tuple[float, float]]]:
        """A tangent lies below the first half, and a chord above the second."""
        if limits.is_up and tree.best is not None:
            raise limits.error()
        middle = sum(ends) / 2
        for spread in (*ends, middle):
            tree.offer(area(spread), spread)
        tangent = slopes(middle)[0]
        bound = min(halves(middle)[0] + tangent * (end - middle) - halves(end)[1] for end in ends)
        return bound, [(ends[0], middle), (middle, ends[1])] if tree.can_gain(bound) else []

    tree = Tree[tuple[float, float], float](replace(limits, log=False), noise * weights.sum())
    best, excess = tree.search((least, most), visit)
    low, high = np.clip([best - _NEAR * (most - least), best + _NEAR * (most - least)], least, most)
    if slope(low) < 0 < slope(high):  # the area is flat at its minimum, so only its slope gives all the digits
        root = brentq(slope, low, high, xtol=noise)
        best = root if area(root) <= tree.value + tree.noise else best
    return float(best), excess or 0.0
