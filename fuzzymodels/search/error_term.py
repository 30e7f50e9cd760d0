"""The area between two membership functions, and the added spread that makes its sum over the rows least.

For the cuts [lo, hi] of the fit and [low, high] of y, that area is the integral over the levels of

    |low - lo| - 2 (lo - high)+    +    |hi - high| - 2 (low - hi)+

The first half holds only the left spread, and the second only the right. Each is a difference of convex functions of
one variable, whose global minimum is found by branch and bound. The upper side is the lower one, negated.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np
from scipy.optimize import brentq

from fuzzymodels.arrays import Floats
from fuzzymodels.numbers.arithmetic import negative
from fuzzymodels.numbers.trapezoid import Trapezoid
from fuzzymodels.solvers.branching import Tree
from fuzzymodels.solvers.limits import Limits

Gap = tuple[Any, Any]  # a difference of two cuts' ends, at the levels 1 and 0; it is linear between them
Size = Callable[[Any], Any]  # an absolute value that is never quite 0

_NOISE = 1e-12  # as a share of y
_NEAR = 1e-2  # as a share of the range searched: where the slope's root is looked for, around the best point


def area_between(fit: Trapezoid[Any], y: Trapezoid[Any], size: Size) -> Any:
    """For numbers or for Pyomo's expressions."""
    halves = _lower_half(fit, y, size), _lower_half(negative(fit), negative(y), size)
    return sum(convex - concave for convex, concave in halves)


def best_error_term(
    line: Trapezoid[Any], y: Trapezoid[Any], weights: Floats, limits: Limits
) -> tuple[float, float, float]:
    """The left and the right spread to add, and the most by which their area can exceed the optimum.

    No fitted spread stays below the least observed one on its side.
    """
    left, left_excess = _best_spread(line, y, weights, limits)
    right, right_excess = _best_spread(negative(line), negative(y), weights, limits)
    return left, right, left_excess + right_excess


def _gaps(fit: Trapezoid[Any], y: Trapezoid[Any]) -> tuple[Gap, Gap]:
    """low - lo and lo - high."""
    (lo, _), (low, high) = fit.support, y.support
    return (y.core_low - fit.core_low, low - lo), (fit.core_low - y.core_high, lo - high)


def _positive_area(gap: Gap, size: Size) -> Any:
    """The integral of gap+ over the levels."""
    sizes = size(gap[0]) + size(gap[1])
    return (sizes + gap[0] + gap[1]) ** 2 / (8 * sizes)


def _lower_half(fit: Trapezoid[Any], y: Trapezoid[Any], size: Size) -> tuple[Any, Any]:
    """The integrals of |low - lo| = 2 (low - lo)+ - (low - lo), and of 2 (lo - high)+."""
    below, apart = _gaps(fit, y)
    return 2 * _positive_area(below, size) - sum(below) / 2, 2 * _positive_area(apart, size)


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
