"""This module has the class of a single fuzzy number."""

import math
from numbers import Real
from typing import Any

import numpy as np

from fuzzymodels.common.errors import InputError
from fuzzymodels.numbers.arithmetic import Operators
from fuzzymodels.numbers.scaled import Scaled
from fuzzymodels.numbers.scales import LINEAR
from fuzzymodels.numbers.trapezoid import Trapezoid


class FuzzyNumber(Operators):
    """A fuzzy number is an immutable trapezoid. Triangles, intervals and crisp values are special cases.

    With the code of a `scale`, the parts are those on that scale; see `fm.on_scale`.
    It has no `__float__`, so tools that expect crisp data fail instead of dropping the spreads.
    """

    def __init__(self, core_low: float, core_high: float, left: float, right: float, scale: float = LINEAR) -> None:
        parts = [float(part) + 0.0 for part in (core_low, core_high, left, right)]  # Adding 0.0 turns -0.0 into 0.0.
        if not all(map(math.isfinite, parts)) or parts[0] > parts[1] or min(parts[2:]) < 0:
            raise InputError(f"A fuzzy number needs a finite, ordered core and spreads >= 0, not {parts}.")
        super().__init__(*(parts if scale == LINEAR else [*parts, int(scale)]))

    def _operand(self, other: object) -> Scaled | None:
        if isinstance(other, Real):
            return Scaled(float(other), float(other), 0.0, 0.0)
        return other if isinstance(other, FuzzyNumber) else None

    def _like(self, result: Trapezoid[Any]) -> "FuzzyNumber":
        return FuzzyNumber(*result.parts)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        if method == "__call__" and not options and (result := self._function(ufunc)) is not None:
            return result
        # As a plain object, for which numpy calls the operators.
        plain = [np.array(each, dtype=object) if isinstance(each, FuzzyNumber) else each for each in inputs]
        return getattr(ufunc, method)(*plain, **options)

    def __eq__(self, other: object) -> bool:
        operand = self._operand(other)
        return NotImplemented if operand is None else self.stored == operand.stored

    def __hash__(self) -> int:
        return hash(self.stored if self.area else self.core_low)

    def __format__(self, spec: str) -> str:
        """A number reads `3`, `[2, 4]`, `3 ± 1`, `3 -1/+2` or `[2, 4] -1/+2`, and then any scale in brackets."""
        low, high, left, right = (format(part, spec or ".6g") for part in self.parts)
        core = low if low == high else f"[{low}, {high}]"
        if self.left == self.right == 0:
            return core
        text = f"{core} ± {left}" if left == right else f"{core} -{left}/+{right}"
        return f"{text} ({self.scale})" if self.has_scale else text

    def __str__(self) -> str:
        return format(self)

    def __repr__(self) -> str:
        return f"FuzzyNumber({self})"
