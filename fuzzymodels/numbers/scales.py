"""A fuzzy number's sides are straight on one of these scales."""

from typing import Any

import numpy as np

from fuzzymodels.common.errors import unknown

_NARROW = 1.0  # Over a narrower range, a difference of two integrals would lose digits.


class Scale:
    """This is the linear scale. Any scale maps the values between its `ends` to the whole line, and back."""

    name = "linear"
    ends = (-np.inf, np.inf)

    def forward(self, value: Any) -> Any:
        return value

    def back(self, z: Any) -> Any:
        return z

    def mean(self, low: Any, high: Any) -> Any:
        """Return the mean of back(z) for z from `low` to `high`."""
        return (low + high) / 2

    def mean_square(self, low: Any, high: Any) -> Any:
        """Return the mean of back(z)^2 for z from `low` to `high`."""
        return (low**2 + low * high + high**2) / 3

    def point_of_slope(self, slope: Any) -> Any:
        """Return a z at which `back` has this slope, or NaN. If there is another, it is -z."""
        return np.full(np.shape(slope), np.nan)


class Log(Scale):
    name = "log"
    ends = (0.0, np.inf)

    def forward(self, value: Any) -> Any:
        return np.log(np.maximum(value, 0))

    def back(self, z: Any) -> Any:
        return np.exp(z)

    def mean(self, low: Any, high: Any) -> Any:
        return np.exp(high) * _mean_decay(high - low)

    def mean_square(self, low: Any, high: Any) -> Any:
        return self.mean(2 * low, 2 * high)

    def point_of_slope(self, slope: Any) -> Any:
        return np.log(slope)


class Logit(Scale):
    name = "logit"
    ends = (0.0, 1.0)

    def forward(self, value: Any) -> Any:
        share = np.clip(value, 0, 1)
        return np.log(share) - np.log1p(-share)

    def back(self, z: Any) -> Any:
        return 1 / (1 + np.exp(-z))

    def mean(self, low: Any, high: Any) -> Any:
        """The integral of `back` is log(1 + exp(z))."""
        width = high - low
        narrow = np.log1p(self.back(low) * np.expm1(width))
        wide = np.logaddexp(0, high) - np.logaddexp(0, low)
        return np.where(width > 0, np.where(width < _NARROW, narrow, wide) / width, self.back(low))

    def mean_square(self, low: Any, high: Any) -> Any:
        """The slope of p = back(z) is p - p^2."""
        mean_slope = self.back(high) * self.back(-low) * _mean_decay(high - low)
        return self.mean(low, high) - mean_slope

    def point_of_slope(self, slope: Any) -> Any:
        return 2 * np.arccosh(0.5 / np.sqrt(slope))


SCALES = (Scale(), Log(), Logit())  # A number stores its scale's position here as its code.
SCALE_NAMES = tuple(scale.name for scale in SCALES)
LINEAR = 0


def scale_code(name: str) -> int:
    if name not in SCALE_NAMES:
        raise unknown("scale", name, SCALE_NAMES)
    return SCALE_NAMES.index(name)


def on_scales(codes: Any, method: str, *arguments: Any) -> Any:
    """Apply that method of each number's own scale."""
    result: Any = None
    with np.errstate(all="ignore"):
        if np.ndim(codes) == 0:
            return getattr(SCALES[int(codes)], method)(*arguments)
        for code, scale in enumerate(SCALES):
            if np.any(is_own := codes == code):
                values = getattr(scale, method)(*arguments)
                result = values if result is None else np.where(is_own, values, result)
    return arguments[0] if result is None else result  # An empty column has no scale.


def _mean_decay(width: Any) -> Any:
    """Return the mean of exp(-t) for t from 0 to `width`."""
    return np.where(width > 0, -np.expm1(-width) / width, 1.0)
