"""A fuzzy number has four parts, and all else follows from them."""

from typing import Any, Generic, TypeVar

import numpy as np

from fuzzymodels.common.errors import InputError

PARTS = ("core_low", "core_high", "left", "right")
Part = TypeVar("Part", bound=Any)


class Trapezoid(Generic[Part]):
    """A trapezoid has a core and two spreads. The parts may be floats, arrays or a model's expressions."""

    def __init__(self, core_low: Part, core_high: Part, left: Part, right: Part) -> None:
        self._parts: Any = (core_low, core_high, left, right)

    @property
    def parts(self) -> tuple[Part, Part, Part, Part]:
        return self._parts[0], self._parts[1], self._parts[2], self._parts[3]

    @property
    def core_low(self) -> Part:
        return self.parts[0]

    @property
    def core_high(self) -> Part:
        return self.parts[1]

    @property
    def left(self) -> Part:
        return self.parts[2]

    @property
    def right(self) -> Part:
        return self.parts[3]

    @property
    def center(self) -> Part:
        """The centre is the middle of the core."""
        center: Part = (self.core_low + self.core_high) / 2
        return center

    @property
    def spread(self) -> Part:
        """The spread is the mean of the left and the right one."""
        spread: Part = (self.left + self.right) / 2
        return spread

    @property
    def area(self) -> Part:
        """The area lies under the membership function. For a triangle it equals the mean spread."""
        area: Part = self.core_high - self.core_low + self.spread
        return area

    @property
    def core(self) -> tuple[Part, Part]:
        return self.core_low, self.core_high

    @property
    def support(self) -> tuple[Part, Part]:
        return self.core_low - self.left, self.core_high + self.right

    @property
    def vertices(self) -> tuple[Part, Part, Part, Part]:
        """The vertices are in rising order."""
        low, high = self.support
        return low, self.core_low, self.core_high, high

    def cut(self, h: float) -> tuple[Part, Part]:
        """The cut is the interval where membership is at least h."""
        if not 0 <= h <= 1:
            raise InputError(f"A cut needs a level h between 0 and 1, not {h!r}.")
        return self.core_low - (1 - h) * self.left, self.core_high + (1 - h) * self.right

    @property
    def centroid(self) -> Any:
        """The centroid is the centre of gravity of the membership function."""
        width, area = self.core_high - self.core_low, self.area
        moment = width**2 / 2 - self.left**2 / 6 + self.right * (width + self.right / 3) / 2
        return self.core_low + moment / np.where(area > 0, area, 1.0)

    def membership(self, value: Any) -> Any:
        """The crisp `value` belongs to the number to this degree, from 0 to 1."""
        value = np.asarray(value, dtype=float)
        below, above = self.core_low - value, value - self.core_high
        with np.errstate(divide="ignore", invalid="ignore"):
            fall = np.where(below > 0, below / self.left, above / self.right)
        return np.where(np.maximum(below, above) <= 0, 1.0, np.clip(1 - fall, 0, 1))[()]

    def possibility(self, *, at_most: Any = None, at_least: Any = None) -> Any:
        """The possibility of Y <= `at_most` or Y >= `at_least` is the highest membership of a value that meets it."""
        if _is_upper_limit(at_most, at_least):
            return self.membership(np.minimum(at_most, self.core_low))
        return self.membership(np.maximum(at_least, self.core_high))

    def necessity(self, *, at_most: Any = None, at_least: Any = None) -> Any:
        """The necessity is 1 less the possibility of the opposite (Dubois and Prade 1983)."""
        if _is_upper_limit(at_most, at_least):
            room, spread = np.subtract(at_most, self.core_high), self.right
        else:
            room, spread = np.subtract(self.core_low, at_least), self.left
        with np.errstate(divide="ignore", invalid="ignore"):
            return np.where(room >= spread, 1.0, np.maximum(room / spread, 0))[()]


class FromCuts(Trapezoid[Any]):
    """This trapezoid keeps its support's ends as they were given, since Pyomo does not simplify c - (c - low)."""

    def __init__(self, core: tuple[Any, Any], support: tuple[Any, Any]) -> None:
        super().__init__(*core, core[0] - support[0], support[1] - core[1])
        self._support = support

    @property
    def support(self) -> tuple[Any, Any]:
        return self._support


def part_of(number: Any, part: str) -> Any:
    """Anything that is not a Trapezoid counts as a crisp number."""
    if isinstance(number, Trapezoid):
        return getattr(number, part)
    return 0.0 if part in ("left", "right") else number


def _is_upper_limit(at_most: Any, at_least: Any) -> bool:
    if (at_most is None) == (at_least is None):
        raise InputError("Give either at_most= or at_least=.")
    return at_least is None
