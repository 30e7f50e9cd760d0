"""Each squared distance between fuzzy numbers is a quadratic form with three constants."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from fuzzymodels.common.errors import InputError, unknown
from fuzzymodels.numbers.operations import operands
from fuzzymodels.numbers.scaled import as_scaled, has_scale
from fuzzymodels.numbers.scales import LINEAR
from fuzzymodels.numbers.trapezoid import Trapezoid

# Gauss and Legendre's rule has nine digits with these nodes, and two more for each unit of spread on a scale.
_LEAST_NODES, _MOST_NODES = 8, 200


@dataclass(frozen=True)
class Distance:
    """With d the part-by-part difference of two numbers, the squared distance is

        core (d.core_low^2 + d.core_high^2) + spread (d.left^2 + d.right^2)
            + cross (d.core_high d.right - d.core_low d.left)

    The constants are Delta_1, Delta_2 and Delta_3 in theorem 1 of Sun and Lu (2017).
    """

    core: float
    spread: float
    cross: float

    def __post_init__(self) -> None:
        if not (self.spread > 0 and self.rest > 0):
            raise InputError(f"{self} is no distance: it needs spread > 0 and 4 core spread > cross^2.")

    @classmethod
    def xu_li(cls, weight: Callable[[float], float], side: Callable[[float], float]) -> "Distance":
        """Xu and Li's distance follows from a weight f(level), and side(level), the inverse of the side's shape."""
        from scipy.integrate import quad

        def moment(power: int) -> float:
            return float(quad(lambda level: weight(level) * side(level) ** power, 0, 1)[0])

        return cls(moment(0), moment(2), 2 * moment(1))

    @property
    def lean(self) -> float:
        """This spread error best offsets a unit error of the core."""
        return self.cross / (2 * self.spread)

    @property
    def rest(self) -> float:
        """A unit error of the core costs this much after the offset by `lean`."""
        return self.core - self.spread * self.lean**2

    def as_squares(self, a: Trapezoid[Any], b: Trapezoid[Any]) -> list[tuple[float, Any]]:
        """The squared distance is the sum of k e^2 over these pairs (k, e)."""
        lower = self.side_squares(a.core_low - b.core_low, a.left - b.left)
        return lower + self.side_squares(b.core_high - a.core_high, a.right - b.right)

    def side_squares(self, core_error: Any, spread_error: Any) -> list[tuple[float, Any]]:
        """This is `as_squares` for the lower side. The upper side is the lower side of the negated numbers."""
        return [(self.rest, core_error), (self.spread, spread_error - self.lean * core_error)]

    def squared(self, a: Trapezoid[Any], b: Trapezoid[Any]) -> Any:
        return sum(factor * error**2 for factor, error in self.as_squares(a, b))


DISTANCES = {
    "xu-li": Distance(1 / 2, 1 / 12, 1 / 3),  # The weight is f(level) = level, and the sides are straight.
    "diamond": Distance(3 / 2, 1, 2),  # It counts both ends of the support, and the mean over both ends of the core.
}


def as_distance(distance: "str | Distance") -> Distance:
    if isinstance(distance, Distance):
        return distance
    name = str(distance).lower().replace("_", "-")
    if name not in DISTANCES:
        raise unknown("distance", distance, DISTANCES)
    return DISTANCES[name]


def squared_distance(a: Any, b: Any, distance: "str | Distance" = "xu-li") -> Any:
    """The operands are fuzzy scalars or columns, and `distance` is "xu-li", "diamond" or a `Distance`.

    Xu and Li's follows curved sides through every level. The others compare the cores and the supports.
    """
    if as_distance(distance) == DISTANCES["xu-li"]:
        return xu_li_squared(*operands(a, b))
    return as_distance(distance).squared(*operands(a, b))


def xu_li_squared(a: Trapezoid[Any], b: Trapezoid[Any]) -> Any:
    """Return the integral over h of h times the squared differences of the cuts' ends."""
    if not (has_scale(a) or has_scale(b)):
        return DISTANCES["xu-li"].squared(a, b)
    total = 0.0
    for h, weight in _rule(min(_LEAST_NODES + 2 * math.ceil(max(map(_widest_curve, (a, b)))), _MOST_NODES)):
        (a_low, a_high), (b_low, b_high) = a.cut(h), b.cut(h)
        total += weight * h * ((a_low - b_low) ** 2 + (a_high - b_high) ** 2)
    return total


def _widest_curve(number: Trapezoid[Any]) -> float:
    scaled = as_scaled(number)
    spreads = np.maximum(scaled.straight.left, scaled.straight.right)
    return float(np.max(np.where(scaled.codes == LINEAR, 0.0, spreads), initial=0.0))


@cache
def _rule(nodes: int) -> list[tuple[float, float]]:
    """Return the levels from 0 to 1, each with its weight."""
    points, weights = np.polynomial.legendre.leggauss(nodes)
    return list(zip((points + 1) / 2, weights / 2, strict=True))
