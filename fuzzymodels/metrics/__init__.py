"""Each criterion of fit is called as `f(y_true, y_pred)` for the total, or as `f.rows(...)` for every row."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np

from fuzzymodels.common.arrays import Floats, blocks
from fuzzymodels.common.checks import check_aligned, check_finite, checked_weights, row_labels
from fuzzymodels.common.errors import InputError
from fuzzymodels.metrics.curved import Block, CurvedSides
from fuzzymodels.numbers.array import FuzzyArray
from fuzzymodels.numbers.construct import as_fuzzy
from fuzzymodels.numbers.distance import DISTANCES, xu_li_squared
from fuzzymodels.numbers.scaled import Scaled
from fuzzymodels.numbers.trapezoid import Trapezoid

# Lengths below these are rounding. Left alone, they would decide memberships of the form 0/0.
_ZERO_SHARE = 1e-12  # as a share of y, or of 1 for a ratio
_SOLVED_TO = 1e-8  # as a share of the fit's mean area
_LEAST_LENGTH = 1e-150  # Its square is still a float.


class Total(float):
    """This is a criterion's value over all rows. `left_out` counts the rows where it is undefined."""

    left_out: int = 0

    @classmethod
    def of(cls, value: float, left_out: int) -> "Total":
        total = cls(value)
        total.left_out = left_out
        return total

    def __repr__(self) -> str:
        return float.__repr__(self) + (f" (rows left out: {self.left_out})" if self.left_out else "")

    __str__ = float.__repr__


class Pairs:
    """This is a block of observations and predictions, with the quantities that several criteria share."""

    def __init__(self, y: Scaled, fit: Scaled, mean: Trapezoid[Any], zero: float) -> None:
        self.y, self.fit, self.mean, self.zero = y, fit, mean, zero
        self.curved = CurvedSides(y, fit, zero) if y.has_scale or fit.has_scale else None

    @cached_property
    def error(self) -> Any:
        return self.y.center - self.fit.center

    @cached_property
    def width(self) -> Any:
        return self.fit.core_high - self.fit.core_low + self.fit.left + self.fit.right

    @cached_property
    def sides(self) -> list[tuple[Any, Any]]:
        """Each side has how far y's core lies outside the predicted core, and the spread that is left to cover it."""
        y, fit = self.y, self.fit
        return [(fit.core_low - y.core_low, fit.left - y.left), (y.core_high - fit.core_high, fit.right - y.right)]

    @cached_property
    def membership(self) -> Any:
        """This is the highest level at which the predicted cut contains the observed cut."""
        if self.curved:
            level = self.curved.membership()
            return np.where(level > _ZERO_SHARE, level, 0.0)
        depth: Any = 0.0
        for outside, room in self.sides:
            depth = np.maximum(depth, np.where(outside > self.zero, outside, 0.0) / np.maximum(room, self.zero))
        for outside, room in self.sides:
            if room.min() < 0:  # An observation that is wider than its prediction can stick out at lower levels.
                depth = np.where(depth * room < outside - self.zero, 1.0, depth)
        return np.where(depth < 1 - _ZERO_SHARE, 1 - depth, 0.0)

    @cached_property
    def overlap(self) -> Any:
        """The area under both membership functions is the integral over h of the cuts' common width."""
        if self.curved:
            return self.curved.overlap()
        (left_gap, left_room), (right_gap, right_room) = self.sides
        width = self.y.core_high - self.y.core_low
        growth = self.y.left + self.y.right

        def common(depth: Any) -> Any:
            lost = np.maximum(left_gap - depth * left_room, 0) + np.maximum(right_gap - depth * right_room, 0)
            return width + depth * growth - lost

        # The common width is linear in 1 - h except where two left sides or two right sides cross.
        first, second = (np.clip(gap / np.where(room == 0, 1.0, room), 0, 1) for gap, room in self.sides)
        depths = [0.0, np.minimum(first, second), np.maximum(first, second), 1.0]
        widths = [common(depth) for depth in depths]
        area = 0.0
        for start in range(3):
            a, b = widths[start], widths[start + 1]
            positive = np.maximum(a, 0) + np.maximum(b, 0)
            share = positive / np.maximum(np.abs(a) + np.abs(b), np.finfo(float).tiny)
            area = area + (depths[start + 1] - depths[start]) * share * positive / 2
        return area

    @cached_property
    def area_error(self) -> Any:
        """This is the area between the two membership functions."""
        return np.maximum(self.y.area + self.fit.area - 2 * self.overlap, 0)

    def end_error(self, side: int) -> Any:
        """Return the distance between the supports' lower ends (side 0) or upper ends (side 1)."""
        outside, room = self.sides[side]
        return np.abs(outside - room)

    def over(self, top: Any, bottom: Any, zero: float | None = None) -> Any:
        """Return top / bottom, and NaN where the denominator is zero."""
        if zero is None:
            zero = 0.0 if self.fit.has_scale else self.zero  # A row may be far smaller than the others on its scale.
        return top / np.where(bottom > zero, bottom, np.nan)


@dataclass(frozen=True)
class Criterion:
    """A criterion totals its rows' terms as a sum, a mean, a root mean square, or 1 - sum(term) / sum(baseline)."""

    name: str
    greater_is_better: bool
    term: Callable[[Pairs], Any]
    total: Literal["sum", "mean", "rms"] = "sum"
    baseline: Callable[[Pairs], Any] | None = None

    def __call__(self, y_true: Any, y_pred: Any, sample_weight: Any = None) -> Total:
        y, fit = checked_pair(y_true, y_pred)
        return totals([self], y, fit, checked_weights(sample_weight, row_labels(y_true, len(y))))[self.name]

    def rows(self, y_true: Any, y_pred: Any) -> Floats:
        """Return each row's term, which is NaN where it is undefined."""
        pairs = _pairs(*checked_pair(y_true, y_pred), None)
        return np.concatenate([self.term(block) for _, block in pairs], dtype=float)

    @property
    def __name__(self) -> str:  # scikit-learn prints a scorer by its function's name.
        return self.name

    def __reduce__(self) -> tuple[Any, ...]:
        return _by_name, (self.name,)

    def __repr__(self) -> str:
        return f"<criterion {self.name}>"


def checked_pair(y_true: Any, y_pred: Any) -> tuple[FuzzyArray, FuzzyArray]:
    y, fit = as_fuzzy(y_true, "y_true"), as_fuzzy(y_pred, "y_pred")
    if len(y) != len(fit) or len(y) == 0:
        raise InputError(f"Expected as many predictions as observations, not {len(fit)} and {len(y)}.")
    check_aligned(y_true=y_true, y_pred=y_pred)
    for name, column, given in (("y_true", y, y_true), ("y_pred", fit, y_pred)):
        for part in column.parts:
            check_finite(part, [name], row_labels(given, len(y)))
    return y, fit


def totals(criteria: Iterable[Criterion], y: FuzzyArray, fit: FuzzyArray, weights: Floats | None) -> dict[str, Total]:
    """Return several criteria from one pass over checked data."""
    if weights is not None and not weights.all():
        y, fit, weights = y[weights > 0], fit[weights > 0], weights[weights > 0]
    sums = {criterion: np.zeros(3) for criterion in criteria}
    for rows, pairs in _pairs(y, fit, weights):
        weight = np.ones(rows.stop - rows.start) if weights is None else weights[rows]
        for criterion, running in sums.items():
            term = criterion.term(pairs)
            counted = weight
            left_out = 0
            term = term**2 if criterion.total == "rms" else term
            if np.isnan(top := weight @ term):
                defined = ~np.isnan(term)
                counted = np.where(defined, weight, 0.0)
                left_out = len(term) - int(defined.sum())
                top = weight[defined] @ term[defined]
            running += (top, weight @ criterion.baseline(pairs) if criterion.baseline else counted.sum(), left_out)
    results = {}
    for criterion, (top, bottom, undefined) in sums.items():
        if criterion.baseline:
            noise = len(y) * pairs.zero**2 * (1 if weights is None else weights.mean())
            value = 1 - top / bottom if bottom > noise else float(top <= noise)
        elif not bottom:
            value = np.nan
        elif criterion.total == "sum":
            value = top
        else:
            value = np.sqrt(top / bottom) if criterion.total == "rms" else top / bottom
        results[criterion.name] = Total.of(value, int(undefined))
    return results


def _pairs(y: FuzzyArray, fit: FuzzyArray, weights: Floats | None) -> Iterable[tuple[slice, Pairs]]:
    share = np.full(len(y), 1 / len(y)) if weights is None else weights / weights.sum()
    mean, mean_fit = (Trapezoid(*(part @ share for part in column.parts)) for column in (y, fit))
    size = max(y.core_high.max(), -y.core_low.min())
    zero = max(_ZERO_SHARE * size + _SOLVED_TO * mean_fit.area, _LEAST_LENGTH)
    for rows in blocks(len(y)):
        observed, predicted = (Block(*column.stored[:, rows]) for column in (y, fit))
        yield rows, Pairs(observed, predicted, mean, zero)


def _by_name(name: str) -> Criterion:
    return CRITERIA[name]


def _distances_to_ends(p: Pairs) -> Any:
    low, high = p.fit.support
    center = p.y.center
    return (center - low) ** 2 + (center - high) ** 2


def _covered(p: Pairs) -> Any:
    if p.curved:
        return p.curved.holds(0.0)
    return np.all([outside <= room + p.zero for outside, room in p.sides], axis=0)


def _spread_errors(p: Pairs) -> Any:
    (_, left), (_, right) = p.sides
    shares = p.over(np.abs(left), p.y.left, 0) + p.over(np.abs(right), p.y.right, 0)
    return np.where(shares <= _ZERO_SHARE, 0.0, shares)


def _xu_li(p: Pairs) -> Any:
    return xu_li_squared(p.y, p.fit)


total_uncertainty = Criterion("TU", False, lambda p: p.width)
mean_membership = Criterion("MDM", True, lambda p: p.membership, "mean")
confidence_index = Criterion("IC", True, lambda p: 2 * p.error**2, baseline=_distances_to_ends)
credibility = Criterion("credibility", True, lambda p: p.over(p.membership, p.fit.area))
coverage = Criterion("coverage", True, _covered, "mean")
error_index = Criterion("error_index", False, lambda p: p.over(p.area_error, p.y.area, 0))
similarity = Criterion("similarity", True, lambda p: p.over(p.overlap, p.y.area + p.fit.area - p.overlap))
distance_criterion = Criterion("distance_criterion", False, _spread_errors)
xu_li_error = Criterion("xu_li_error", False, _xu_li, "mean")
diamond_error = Criterion("diamond_error", False, lambda p: DISTANCES["diamond"].squared(p.y, p.fit), "mean")
r2 = Criterion("r2", True, _xu_li, baseline=lambda p: xu_li_squared(p.y, p.mean))
area_error = Criterion("area_error", False, lambda p: p.area_error)
rmse_low = Criterion("rmse_low", False, lambda p: p.end_error(0), "rms")
rmse_high = Criterion("rmse_high", False, lambda p: p.end_error(1), "rms")

CRITERIA = {value.name: value for value in list(globals().values()) if isinstance(value, Criterion)}


def evaluate(y_true: Any, y_pred: Any, sample_weight: Any = None) -> dict[str, Total]:
    """Return every criterion, by name."""
    y, fit = checked_pair(y_true, y_pred)
    return totals(CRITERIA.values(), y, fit, checked_weights(sample_weight, row_labels(y_true, len(y))))
