"""The image of a trapezoid under exp or the logistic function has curved sides."""

from typing import Any

import numpy as np

from fuzzymodels.numbers.scales import LINEAR, SCALE_NAMES, on_scales
from fuzzymodels.numbers.trapezoid import PARTS, Trapezoid


class Scaled(Trapezoid[Any]):
    """This number may be a trapezoid on another scale than the linear one, and is then exact at every level.

    It stores that trapezoid's four parts, and as a fifth the scale's code. Without a fifth it is a plain trapezoid.
    Either way, `parts` are the core and the spreads in the number's own units.
    """

    def __init__(self, *stored: Any) -> None:
        self._parts = stored

    @property
    def stored(self) -> Any:
        return self._parts

    @property
    def has_scale(self) -> bool:
        return len(self._parts) > len(PARTS)

    @property
    def codes(self) -> Any:
        return self._parts[-1] if self.has_scale else LINEAR

    @property
    def scale(self) -> Any:
        """The sides are straight on this scale: "linear", "log" or "logit". A column has a name for each row."""
        codes = np.broadcast_to(self.codes, np.shape(self._parts[0]))
        return np.array(SCALE_NAMES, dtype=object)[codes.astype(np.intp)]

    @property
    def straight(self) -> Trapezoid[Any]:
        """This is the trapezoid on the number's scale."""
        return Trapezoid(*self._parts[: len(PARTS)])

    def back(self, z: Any) -> Any:
        """Return the value that stands at z on the number's scale."""
        return on_scales(self.codes, "back", z) if self.has_scale else z

    def forward(self, value: Any) -> Any:
        """Return where the value stands on the number's scale."""
        return on_scales(self.codes, "forward", np.asarray(value, dtype=float)) if self.has_scale else value

    @property
    def parts(self) -> tuple[Any, Any, Any, Any]:
        if not self.has_scale:
            return super().parts
        low, core_low, core_high, high = map(self.back, self.straight.vertices)
        return core_low, core_high, core_low - low, high - core_high

    @property
    def core_low(self) -> Any:
        return self.back(self._parts[0])

    @property
    def core_high(self) -> Any:
        return self.back(self._parts[1])

    @property
    def support(self) -> tuple[Any, Any]:
        low, high = self.straight.support
        return self.back(low), self.back(high)

    def cut(self, h: float) -> tuple[Any, Any]:
        """The cut is the interval where membership is at least h."""
        low, high = self.straight.cut(h)
        return self.back(low), self.back(high)

    def mean_cut(self, lowest: Any = 0.0, highest: Any = 1.0, method: str = "mean") -> tuple[Any, Any]:
        """Return the mean, or the "mean_square", of each end of the cuts from the level `lowest` to `highest`."""
        low, high, left, right = self.straight.parts
        outer, inner = 1 - lowest, 1 - highest
        return (
            on_scales(self.codes, method, low - outer * left, low - inner * left),
            on_scales(self.codes, method, high + inner * right, high + outer * right),
        )

    @property
    def area(self) -> Any:
        """The area lies under the membership function."""
        if not self.has_scale:
            return super().area
        low, high = self.mean_cut()
        return np.maximum(high - low, 0)

    @property
    def centroid(self) -> Any:
        """The centroid is the centre of gravity of the membership function."""
        if not self.has_scale:
            return super().centroid
        low_square, high_square = self.mean_cut(method="mean_square")
        area = self.area
        centroid = (high_square - low_square) / (2 * np.where(area > 0, area, 1.0))
        return np.clip(centroid, *self.support)  # Rounding rules the quotient of a number that is nearly crisp.

    def membership(self, value: Any) -> Any:
        """The crisp `value` belongs to the number to this degree, from 0 to 1."""
        degree = self.straight.membership(self.forward(value))
        if not self.has_scale:
            return degree
        low, high = self.core  # The way to the scale and back may round the core's own ends out of it.
        return np.where((low <= value) & (value <= high), 1.0, degree)[()]

    def necessity(self, *, at_most: Any = None, at_least: Any = None) -> Any:
        """The necessity is 1 less the possibility of the opposite (Dubois and Prade 1983)."""
        limits = {"at_most": at_most, "at_least": at_least}
        given = {name: self.forward(limit) for name, limit in limits.items() if limit is not None}
        return self.straight.necessity(**given)


def has_scale(number: Trapezoid[Any]) -> bool:
    return isinstance(number, Scaled) and number.has_scale


def as_scaled(number: Trapezoid[Any]) -> Scaled:
    return number if isinstance(number, Scaled) else Scaled(*number.parts)


def without_idle_scales(number: Scaled) -> Any:
    """Return what to store. A number without spreads has no sides to bend, so it is stored on the linear scale."""
    stored = np.array(np.broadcast_arrays(*number.stored), dtype=float)
    if not number.has_scale:
        return stored
    is_idle = ~(stored[2] + stored[3] > 0)
    stored[:2] = np.where(is_idle, number.core, stored[:2])
    stored[-1] = np.where(is_idle, LINEAR, stored[-1])
    return stored if stored[-1].any() else stored[:-1]
