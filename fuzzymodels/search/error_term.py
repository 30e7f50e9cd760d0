"""Find the area between two membership functions, and the added spread that makes its sum over the rows least.

For the cuts [lo, hi] of the fit and [low, high] of y, that area is the integral over the levels of

    |low - lo| - 2 (lo - high)+    +    |hi - high| - 2 (low - hi)+

The first half holds only the left spread, and the second only the right. Each is a difference of convex functions of
one variable, whose global minimum is found by branch and bound. The upper side is the lower one, negated.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np
from scipy.optimize import brentq

from fuzzymodels.common.arrays import Floats
from fuzzymodels.numbers.arithmetic import negative
from fuzzymodels.numbers.trapezoid import Trapezoid
from fuzzymodels.solvers.branching import BranchAndBound
from fuzzymodels.solvers.limits import Limits

Gap = tuple[Any, Any]  # a difference of two cuts' ends, at the levels 1 and 0; it is linear between them
Size = Callable[[Any], Any]  # an absolute value that is never quite 0

_NOISE = 1e-12  # as a share of y
_FLAT = 1e-12  # a slope that is gentler than this share of the total weight is none
_SAME_SPREAD = 10  # in units of that noise
_NEAR = 1e-2  # as a share of the range searched: where the slope's root is looked for, around the best point


def area_between(fit: Trapezoid[Any], y: Trapezoid[Any], size: Size) -> Any:
    """Return the area between the memberships, for numbers or for Pyomo's expressions."""
    halves = _lower_half(fit, y, size), _lower_half(negative(fit), negative(y), size)
    return sum(convex - concave for convex, concave in halves)


@dataclass(frozen=True)
class ErrorTerm:
    """These spreads are added to a line. Their total `area` exceeds the least by at most `excess`."""

    left: float
    right: float
    area: float
    excess: float
    rounding: float


def best_error_term(line: Trapezoid[Any], y: Trapezoid[Any], weights: Floats, limits: Limits) -> ErrorTerm:
    """No fitted spread stays below the least observed one on its side. Of equally good spreads, this has the least."""
    lower, upper = _best_spread(line, y, weights, limits), _best_spread(negative(line), negative(y), weights, limits)
    area, excess, rounding = np.add(lower[1:], upper[1:]).tolist()
    return ErrorTerm(lower[0], upper[0], area, excess, rounding)


def _gaps(fit: Trapezoid[Any], y: Trapezoid[Any]) -> tuple[Gap, Gap]:
    """Return low - lo and lo - high."""
    (lo, _), (low, high) = fit.support, y.support
    return (y.core_low - fit.core_low, low - lo), (fit.core_low - y.core_high, lo - high)


def _positive_area(gap: Gap, size: Size) -> Any:
    """Return the integral of gap+ over the levels."""
    sizes = size(gap[0]) + size(gap[1])
    return (sizes + gap[0] + gap[1]) ** 2 / (8 * sizes)


def _lower_half(fit: Trapezoid[Any], y: Trapezoid[Any], size: Size) -> tuple[Any, Any]:
    """Return the integrals of |low - lo| = 2 (low - lo)+ - (low - lo), and of 2 (lo - high)+."""
    below, apart = _gaps(fit, y)
    return 2 * _positive_area(below, size) - sum(below) / 2, 2 * _positive_area(apart, size)


def _best_spread(line: Trapezoid[Any], y: Trapezoid[Any], weights: Floats, limits: Limits) -> tuple[float, ...]:
    """Return the l with the least area on the lower side, that area, its excess and its rounding."""
    noise = _NOISE * (np.abs(y.support).max() or 1.0)
    least = max(y.left.min() - line.left.min(), 0.0)
    # The fit's area grows by l/2, and can gain no more than twice y's area from overlapping it.
    most = least + 4 * np.average(y.area, weights=weights)

    def size(v: Floats) -> Any:
        return np.maximum(np.abs(v), _NOISE * noise)

    def growth(gap: Gap) -> Any:
        """Return the slope of `_positive_area` in the gap at level 0."""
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

    tree = BranchAndBound[tuple[float, float], float](replace(limits, log=False), noise * weights.sum())
    best, excess = tree.search((least, most), visit)

    def descent(spread: float) -> float:
        return slope(spread) + _FLAT * weights.sum()

    # The area is level at its minimum, perhaps over a whole range, so only its slope shows where it stops falling.
    step = _NEAR * (most - least)
    low, high = max(best - step, least), min(best + step, most)
    while low > least and descent(low) >= 0 and area(low) <= tree.value + tree.noise:
        low = max(low - step, least)
    if descent(low) >= 0:
        first = low
    else:
        first = next((brentq(descent, low, end, xtol=noise) for end in (best, high) if descent(end) >= 0), best)
    first = least if first - least <= _SAME_SPREAD * noise else first
    best = first if area(first) <= tree.value + tree.noise else best
    return float(best), area(best), excess or 0.0, tree.noise
