"""Two criteria's terms depend on where sides cross, which for curved sides takes a search for roots."""

from collections.abc import Callable
from functools import cached_property, partial
from typing import Any

import numpy as np

from fuzzymodels.common.arrays import Bools, Floats
from fuzzymodels.numbers.scaled import Scaled
from fuzzymodels.numbers.scales import LINEAR, on_scales

_HALVINGS = 20  # A chord then finds the level to about twelve digits.
_SOLVED_TO = 1e-8  # This share of a prediction's area on its scale is rounding.
_ZERO_LENGTH = 1e-12  # A length below this on the log or the logit scale is zero.
_PIECES = 32  # Sides on two different curved scales are compared in this many pieces.
_SIGNS = (-1, 1)  # These point outward, from the lower side and from the upper.


class Block(Scaled):
    """These rows of a column do not change, so they map their parts back only once."""

    def __init__(self, *stored: Any) -> None:
        super().__init__(*stored)
        if self.has_scale and np.ptp(self.codes) == 0:
            super().__init__(*self.straight.parts, int(self.codes[0]))
        self._own_parts = super().parts

    @property
    def parts(self) -> tuple[Any, Any, Any, Any]:
        return self._own_parts

    @cached_property
    def area(self) -> Any:
        return super().area


class CurvedSides:
    """These are observations and predictions of which some have a scale. An array of levels has a column a row."""

    def __init__(self, y: Scaled, fit: Scaled, zero: float) -> None:
        """Lengths below `zero` are rounding on the linear scale. On another, small and large rows count alike."""
        self.y, self.fit = y, fit
        slack = np.where(fit.codes == LINEAR, zero, _ZERO_LENGTH + _SOLVED_TO * fit.straight.area)
        low, high, *others = fit.stored
        self._widened = Scaled(low - slack, high + slack, *others)

    def holds(self, levels: Any) -> Any:
        """Tell whether the predicted cut contains the observed cut."""
        lower, upper = (_reach(self.y, side, levels) <= _reach(self._widened, side, levels) for side in (0, 1))
        return lower & upper

    def membership(self) -> Floats:
        """Return the highest level at which that is so."""
        highest: Floats = np.where(self.holds(self._crossings), self._crossings, 0.0).max(axis=0)
        return highest

    def overlap(self) -> Floats:
        """Return the area under both membership functions. Between crossings, each end belongs to one number."""
        ends = np.outer([0.0, 1.0], np.ones(self._crossings.shape[1]))
        meeting = _roots(self._common_width, ends)
        levels = np.sort(np.vstack([self._crossings, meeting]), axis=0)
        (y_low, y_high), (low, high) = (each.mean_cut(levels[:-1], levels[1:]) for each in (self.y, self.fit))
        widths = np.maximum(np.minimum(y_high, high) - np.maximum(y_low, low), 0)
        area: Floats = (widths * np.diff(levels, axis=0)).sum(axis=0)
        return area

    @cached_property
    def _crossings(self) -> Floats:
        """These levels include 0, 1 and every level at which the two lower or the two upper sides cross."""
        roots = [_roots(partial(self._outside, side), self._turns(side)) for side in (0, 1)]
        ends = np.outer([0.0, 1.0], np.ones(roots[0].shape[1]))
        return np.vstack([ends, *roots])

    def _turns(self, side: int) -> Floats:
        """Return rising levels between which the sides cross at most once: those where they are parallel."""
        is_mixed = np.any((self.y.codes * self.fit.codes > 0) & (self.y.codes != self.fit.codes))
        levels = list(np.linspace(0, 1, _PIECES + 1 if is_mixed else 2))
        for number, other in ((self.y, self.fit), (self.fit, self.y)):
            if number.has_scale:
                core, spread = number.straight.core[side], number.straight.parts[2 + side]
                with np.errstate(all="ignore"):
                    z = on_scales(number.codes, "point_of_slope", other.parts[2 + side] / spread)
                    levels += [1 - _SIGNS[side] * (point - core) / spread for point in (z, -z)]
        turns: Floats = np.sort(np.clip(np.nan_to_num(np.broadcast_arrays(*levels)), 0, 1), axis=0)
        return turns

    def _outside(self, side: int, levels: Floats, rows: Any = slice(None)) -> Any:
        """Return how far the observed cut reaches beyond the predicted one."""
        return _reach(self.y, side, levels, rows) - _reach(self.fit, side, levels, rows)

    def _common_width(self, levels: Floats, rows: Any = slice(None)) -> Any:
        return sum(np.minimum(*(_reach(each, side, levels, rows) for each in (self.y, self.fit))) for side in (0, 1))


def _reach(number: Scaled, side: int, levels: Floats, rows: Any = slice(None)) -> Any:
    """Return the cut's upper end, or its lower end negated."""
    core, spread = number.stored[side][rows], number.stored[2 + side][rows]
    z = core + _SIGNS[side] * (1 - levels) * spread
    return _SIGNS[side] * on_scales(number.codes[rows] if np.ndim(number.codes) else number.codes, "back", z)


def _roots(function: Callable[..., Any], levels: Floats) -> Floats:
    """Return a root between each two neighbouring levels where the function changes its sign, and 0 elsewhere."""
    is_above: Bools = function(levels) > 0
    pieces, rows = np.nonzero(is_above[:-1] != is_above[1:])
    low, high = levels[pieces, rows], levels[pieces + 1, rows]
    starts_above = is_above[pieces, rows]
    for _ in range(_HALVINGS):
        middle = (low + high) / 2
        is_before = (function(middle, rows) > 0) == starts_above
        low = np.where(is_before, middle, low)
        high = np.where(is_before, high, middle)
    roots = np.zeros_like(levels[1:])
    at_low, at_high = function(low, rows), function(high, rows)
    share = np.divide(at_low, at_low - at_high, out=np.zeros(len(rows)), where=at_low != at_high)
    roots[pieces, rows] = low + np.clip(share, 0, 1) * (high - low)
    found: Floats = roots[roots.any(axis=1)]
    return found
