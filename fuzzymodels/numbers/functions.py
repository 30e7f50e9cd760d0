"""Monotone functions, powers and quotients of fuzzy numbers are exact in their core and their support."""

from collections.abc import Callable
from itertools import pairwise
from typing import Any

import numpy as np

from fuzzymodels.common.errors import InputError
from fuzzymodels.numbers.intervals import Ends, holds_zero, interval_power, interval_quotient
from fuzzymodels.numbers.trapezoid import Trapezoid

# These functions of numpy rise wherever they are defined.
RISING = frozenset(
    {np.exp, np.exp2, np.expm1, np.log, np.log2, np.log10, np.log1p, np.sqrt, np.cbrt}
    | {np.sinh, np.tanh, np.arcsin, np.arctan, np.arcsinh, np.arctanh}
)
STEPS = 4  # A function of a fuzzy number must be monotone at this many steps from each vertex to the next.


def along_support(a: Trapezoid[Any]) -> list[Any]:
    """The points rise, and every `STEPS`th is a vertex."""
    steps = (np.linspace(low, high, STEPS, endpoint=False) for low, high in pairwise(a.vertices))
    return [*(point for points in steps for point in points), a.support[1]]


def rising(function: np.ufunc, a: Trapezoid[Any]) -> Trapezoid[Any]:
    return _image(function.__name__, lambda ends: (function(ends[0]), function(ends[1])), a)


def power(a: Trapezoid[Any], b: Trapezoid[Any]) -> Trapezoid[Any]:
    if np.any((b.area > 0) & (a.support[0] < 0)):
        raise InputError("A fuzzy exponent needs a base that is never negative.")
    if np.any((b.support[0] < 0) & holds_zero(a.support)):
        raise ZeroDivisionError("a negative power of a fuzzy number whose support holds zero")
    return _image("The power", interval_power, a, b)


def quotient(a: Trapezoid[Any], b: Trapezoid[Any]) -> Trapezoid[Any]:
    if np.any(holds_zero(b.support)):
        raise ZeroDivisionError("division by zero, or by a fuzzy number whose support holds zero")
    return _image("The quotient", interval_quotient, a, b)


def _image(name: str, on_intervals: Callable[..., Ends], *numbers: Trapezoid[Any]) -> Trapezoid[Any]:
    """The trapezoid stands on the images of the cores and of the supports. A missing operand gives a missing number."""
    with np.errstate(all="ignore"):
        core_low, core_high = on_intervals(*(number.core for number in numbers))
        low, high = on_intervals(*(number.support for number in numbers))
    is_missing = np.isnan(sum(number.area for number in numbers))
    is_undefined = ~(np.isfinite(low) & np.isfinite(high) | is_missing)
    if np.any(is_undefined):
        row = int(np.argmax(is_undefined))
        first, last = (np.broadcast_to(end, np.shape(is_undefined)).flat[row] for end in numbers[0].support)
        where = f" at position {row}" if np.ndim(is_undefined) else ""
        raise InputError(f"{name} has no finite value on part of the support [{first:g}, {last:g}]{where}.")
    parts = core_low, np.maximum(core_low, core_high), np.maximum(core_low - low, 0), np.maximum(high - core_high, 0)
    return Trapezoid(*(np.where(is_missing, np.nan, part) for part in parts))
