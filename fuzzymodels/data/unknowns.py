"""This module checks the ranges of a formula's crisp parameters, and chooses points in them."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from fuzzymodels.common.arrays import Floats
from fuzzymodels.common.checks import LARGEST
from fuzzymodels.common.errors import InputError

Parameters = Mapping[str, tuple[float, float] | float] | None
_FINE_POINTS = 256  # of a scan, for each parameter
_EVEN_SHARE = 0.01  # of a range that holds zero; within this distance of zero its points are evenly spaced


@dataclass(frozen=True)
class Unknowns:
    """Each parameter has a range. One whose ends are equal is fixed, and the others are free."""

    ranges: dict[str, tuple[float, float]]

    @classmethod
    def of(cls, parameters: Parameters) -> "Unknowns":
        if not isinstance(parameters, Mapping | None):
            raise InputError(f"parameters must be a dict of ranges, such as {{'k': (0, 5)}}, not {parameters!r}.")
        return cls({name: _checked_range(name, given) for name, given in (parameters or {}).items()})

    @property
    def free(self) -> dict[str, tuple[float, float]]:
        return {name: (low, high) for name, (low, high) in self.ranges.items() if low < high}

    def scan(self, points_for_each: int = _FINE_POINTS) -> Iterator[Floats]:
        """Yield points that fill the unit cube evenly: its middle first, and its two far corners last."""
        size = len(self.free)
        yield np.full(size, 0.5)
        if size:
            from scipy.stats import qmc  # this is slow to import

            points = qmc.Sobol(size, scramble=False).random_base2(int(np.ceil(np.log2(points_for_each * size))))
            yield from (*points[2:], np.zeros(size), np.ones(size))

    def at(self, point: Floats) -> dict[str, float]:
        """Return all values, for a point of the unit cube that has an axis for each free parameter."""
        shares = dict(zip(self.free, point.tolist(), strict=True))
        return {name: _between(low, high, shares.get(name, 0.0)) for name, (low, high) in self.ranges.items()}


def _between(low: float, high: float, share: float) -> float:
    """The scale is nearly logarithmic, so that a rate of 0.01 is as easily found in (0.001, 100) as one of 10."""
    if share in (0, 1):
        return high if share else low
    unit = max(low, -high) if low > 0 or high < 0 else _EVEN_SHARE * (high - low)
    first, last = np.arcsinh(low / unit), np.arcsinh(high / unit)
    return min(max(float(unit * np.sinh(first + share * (last - first))), low), high)


def _checked_range(name: Any, given: Any) -> tuple[float, float]:
    ends = list(given) if isinstance(given, tuple | list) or np.ndim(given) == 1 else [given, given]
    are_numbers = all(isinstance(end, Real) and not isinstance(end, bool) and abs(float(end)) < LARGEST for end in ends)
    if not (isinstance(name, str) and len(ends) == 2 and are_numbers and ends[0] <= ends[1]):
        raise InputError(f"The parameter {name!r} needs a finite range (low, high) or one number, not {given!r}.")
    return float(ends[0]), float(ends[1])
