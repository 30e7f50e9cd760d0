"""These constructors check their arguments. Each gives a FuzzyNumber for scalars and a FuzzyArray for columns."""

from typing import Any

import numpy as np
import pandas as pd

from fuzzymodels.common.arrays import Bools, Floats
from fuzzymodels.common.errors import InputError
from fuzzymodels.numbers.array import FuzzyArray
from fuzzymodels.numbers.scalar import FuzzyNumber
from fuzzymodels.numbers.scaled import Scaled, without_idle_scales
from fuzzymodels.numbers.scales import SCALES, on_scales, scale_code
from fuzzymodels.numbers.trapezoid import Trapezoid


def crisp(value: Any) -> Any:
    """A crisp number has no fuzziness."""
    (values,) = _Arguments(value=value).values
    return assemble(Trapezoid(values, values, 0.0, 0.0))


def triangular(center: Any, left: Any, right: Any = None) -> Any:
    """A triangle is given by its centre and its spreads, not its end points. Without `right` it is symmetric."""
    given = _Arguments(center=center, left=left, right=left if right is None else right)
    given.require_spreads("left", "right")
    return assemble(Trapezoid(given.values[0], *given.values))


def trapezoidal(core_low: Any, core_high: Any, left: Any, right: Any) -> Any:
    """A trapezoid is given by its core and its spreads."""
    given = _Arguments(core_low=core_low, core_high=core_high, left=left, right=right)
    given.require_order("core_low", "core_high")
    given.require_spreads("left", "right")
    return assemble(Trapezoid(*given.values))


def interval(low: Any, high: Any) -> Any:
    """An interval has full membership from `low` to `high`, and none outside."""
    given = _Arguments(low=low, high=high)
    given.require_order("low", "high")
    return assemble(Trapezoid(given.values[0], given.values[1], 0.0, 0.0))


def from_vertices(a: Any, b: Any, c: Any, d: Any) -> Any:
    """The trapezoid has the support [a, d] and the core [b, c]."""
    given = _Arguments(a=a, b=b, c=c, d=d)
    given.require_order("a", "b", "c", "d")
    a, b, c, d = given.values
    return assemble(Trapezoid(b, c, b - a, d - c))


def on_scale(number: Any, scale: str) -> Any:
    """Return the number with the same core and support whose sides are straight on the scale "log" or "logit"."""
    given = number if isinstance(number, FuzzyNumber) else as_fuzzy(number)
    return from_scale(to_scale(given, scale), scale_code(scale))


def to_scale(number: Trapezoid[Any], scale: str, h: float = 0.0, rows: Any = None, name: str = "The number") -> Any:
    """Return the trapezoid whose core and h-cut are the number's, mapped to the scale. `rows` labels a column's."""
    code = scale_code(scale)
    (low, high), (least, most) = number.support, SCALES[code].ends
    if np.any(is_outside := (low <= least) | (high >= most)):
        row = int(np.argmax(is_outside))
        where = f" in row {row if rows is None else rows[row]}" if np.ndim(low) else ""
        first, last = np.ravel(low)[row], np.ravel(high)[row]
        extent = f"is {first:g}" if first == last else f"reaches from {first:g} to {last:g}"
        raise InputError(
            f"{name} {extent}{where}, but the {scale} scale takes only values strictly between {least:g} and {most:g}."
        )
    low, high, core_low, core_high = (on_scales(code, "forward", end) for end in (*number.cut(h), *number.core))
    left, right = np.maximum([core_low - low, high - core_high], 0) / (1 - h)
    return assemble(Trapezoid(core_low, core_high, left, right))


def from_scale(straight: Trapezoid[Any], codes: Any) -> Any:
    """Return the numbers that are these trapezoids on the scales with these codes."""
    number = Scaled(*straight.parts, codes)
    if np.any(is_infinite := np.isinf(number.support[1])):
        raise InputError(f"The number at position {np.argmax(is_infinite)} is too large to map back from its scale.")
    stored = without_idle_scales(number)
    return FuzzyNumber(*stored) if stored.ndim == 1 else FuzzyArray(stored)


def assemble(number: Trapezoid[Any]) -> Any:
    """Valid parts become a FuzzyNumber or a FuzzyArray. A row with any part missing is missing."""
    parts = np.array(np.broadcast_arrays(*number.parts), dtype=float)
    if parts.ndim == 1:
        return FuzzyNumber(*parts)
    parts[:, np.isnan(parts).any(axis=0)] = np.nan
    return FuzzyArray(parts)


def as_fuzzy(values: Any, name: str = "The data") -> FuzzyArray:
    """Any column of crisp or fuzzy numbers becomes a FuzzyArray."""
    try:
        return FuzzyArray._from_sequence(values)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be one column of crisp or fuzzy numbers: {error}.") from None


class _Arguments:
    """This class holds a constructor's arguments as float arrays of one shape. Its errors name column and row."""

    def __init__(self, **arguments: Any) -> None:
        series = {key: value for key, value in arguments.items() if isinstance(value, pd.Series)}
        indexes = [value.index for value in series.values()]
        if any(not index.equals(indexes[0]) for index in indexes[1:]):
            raise InputError(f"{' and '.join(series)} have different indexes; align them first.")
        self.index = indexes[0] if indexes else None
        self.titles = {key: key for key in arguments}
        self.titles.update({key: f"{key} (column {s.name!r})" for key, s in series.items() if s.name})
        try:
            self.values = np.broadcast_arrays(*(np.asarray(v, dtype=float) for v in arguments.values()))
        except (TypeError, ValueError) as error:
            raise InputError(f"{', '.join(arguments)} must be crisp and equally long: {error}") from None
        if self.values[0].ndim > 1:
            raise InputError(f"Expected scalars or columns, not an array of shape {self.values[0].shape}.")
        self.named: dict[str, Floats] = dict(zip(arguments, self.values, strict=True))
        for key, values in self.named.items():
            self._refuse(np.isinf(values), key, "is infinite")

    def require_spreads(self, *keys: str) -> None:
        for key in keys:
            self._refuse(self.named[key] < 0, key, "is a negative spread")

    def require_order(self, *keys: str) -> None:
        for position, key in enumerate(keys[1:]):
            before = keys[position]
            self._refuse(self.named[key] < self.named[before], key, f"is below {self.titles[before]}")

    def _refuse(self, wrong: Bools, key: str, reason: str) -> None:
        if wrong.any():
            row = int(wrong.argmax())
            where = f" in row {row if self.index is None else self.index[row]}" if wrong.ndim else ""
            raise InputError(f"{self.titles[key]} = {self.named[key].flat[row]:g}{where} {reason}.")
