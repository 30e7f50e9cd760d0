"""This module does interval arithmetic on ends that are numbers or arrays."""

from typing import Any

import numpy as np

Ends = tuple[Any, Any]


def interval_product(a: Ends, b: Ends) -> Ends:
    return _at_corners(np.multiply, a, b)


def interval_quotient(a: Ends, b: Ends) -> Ends:
    """The divisor must not hold zero."""
    return _at_corners(np.divide, a, b)


def interval_power(base: Ends, exponent: Ends) -> Ends:
    low, high = _at_corners(np.power, base, exponent)
    # An even power is least at zero, not at an end.
    return np.where(holds_zero(base) & (exponent[0] > 0), np.minimum(low, 0), low), high


def holds_zero(ends: Ends) -> Any:
    return (ends[0] <= 0) & (ends[1] >= 0)


def _at_corners(operation: np.ufunc, a: Ends, b: Ends) -> Ends:
    """An operation that is monotone in each operand, while the other is held, has its extremes at the corners."""
    p, q, r, s = (operation(first, second) for first in a for second in b)
    return np.minimum(np.minimum(p, q), np.minimum(r, s)), np.maximum(np.maximum(p, q), np.maximum(r, s))
