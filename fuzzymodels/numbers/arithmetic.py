"""Sums and products by the extension principle, under the min and the weakest t-norm."""

from collections.abc import Callable
from functools import reduce
from typing import Any, Literal

import numpy as np

from fuzzymodels.errors import unknown
from fuzzymodels.numbers.functions import RISING, Ends, power, quotient, rising
from fuzzymodels.numbers.trapezoid import Trapezoid

TNorm = Literal["min", "weakest"]


def negative(a: Trapezoid[Any]) -> Trapezoid[Any]:
    return Trapezoid(-a.core_high, -a.core_low, a.right, a.left)


def plus(a: Trapezoid[Any], b: Trapezoid[Any], tnorm: TNorm = "min") -> Trapezoid[Any]:
    """Cores add. Spreads add under min; under the weakest t-norm the larger one remains."""
    join = np.maximum if _is_weakest(tnorm) else np.add
    return Trapezoid(a.core_low + b.core_low, a.core_high + b.core_high, join(a.left, b.left), join(a.right, b.right))


def minus(a: Trapezoid[Any], b: Trapezoid[Any], tnorm: TNorm = "min") -> Trapezoid[Any]:
    return plus(a, negative(b), tnorm)


def times(a: Trapezoid[Any], b: Trapezoid[Any], tnorm: TNorm = "min") -> Trapezoid[Any]:
    """The trapezoid with the product's exact core and support."""
    (core_low, core_high), *supports = (interval_product(*pair) for pair in multiplied_cuts(a, b, tnorm))
    lows, highs = zip(*supports, strict=True)
    low, high = reduce(np.minimum, lows), reduce(np.maximum, highs)
    return Trapezoid(core_low, core_high, core_low - low, high - core_high)


def multiplied_cuts(a: Trapezoid[Any], b: Trapezoid[Any], tnorm: TNorm) -> list[tuple[Ends, Ends]]:
    """The pairs of intervals in a x b. The first one's product is the core, and the others' hull is the support."""
    core_a, core_b = (a.core_low, a.core_high), (b.core_low, b.core_high)
    if _is_weakest(tnorm):
        return [(core_a, core_b), (a.support, core_b), (core_a, b.support)]
    return [(core_a, core_b), (a.support, b.support)]


def interval_product(a: Ends, b: Ends) -> Ends:
    p, q, r, s = a[0] * b[0], a[0] * b[1], a[1] * b[0], a[1] * b[1]
    return np.minimum(np.minimum(p, q), np.minimum(r, s)), np.maximum(np.maximum(p, q), np.maximum(r, s))


def _is_weakest(tnorm: str) -> bool:
    if tnorm not in ("min", "weakest"):
        raise unknown("t-norm", tnorm, ["min", "weakest"])
    return tnorm == "weakest"


class Operators(Trapezoid[Any]):
    """Python's operators, with ordinary (min t-norm) arithmetic."""

    def _operand(self, other: object) -> Trapezoid[Any] | None:
        """`other` as a fuzzy number, or None if its own type should handle the operation."""
        raise NotImplementedError

    def _like(self, result: Trapezoid[Any]) -> Any:
        raise NotImplementedError

    def _combined(self, operation: Callable[..., Trapezoid[Any]], other: object, *, reflected: bool = False) -> Any:
        operand = self._operand(other)
        if operand is None:
            return NotImplemented
        return self._like(operation(operand, self) if reflected else operation(self, operand))

    def __add__(self, other: object) -> Any:
        return self._combined(plus, other)

    def __sub__(self, other: object) -> Any:
        return self._combined(minus, other)

    def __rsub__(self, other: object) -> Any:
        return self._combined(minus, other, reflected=True)

    def __mul__(self, other: object) -> Any:
        return self._combined(times, other)

    __radd__ = __add__
    __rmul__ = __mul__

    def __truediv__(self, other: object) -> Any:
        return self._combined(quotient, other)

    def __rtruediv__(self, other: object) -> Any:
        return self._combined(quotient, other, reflected=True)

    def __pow__(self, other: object) -> Any:
        return self._combined(power, other)

    def __rpow__(self, other: object) -> Any:
        return self._combined(power, other, reflected=True)

    def round(self, decimals: int = 0, out: None = None) -> Any:
        """With the core and the spreads rounded. `np.round` passes `out`."""
        return self._like(Trapezoid(*(np.round(part, decimals) for part in self.parts)))

    def __round__(self, ndigits: int = 0) -> Any:
        return self.round(ndigits)

    def _function(self, ufunc: np.ufunc) -> Any:
        """numpy's function of this one argument, or None if it has no fuzzy form here."""
        if ufunc in RISING:
            return self._like(rising(ufunc, self))
        if ufunc is np.square:
            return self**2
        return 1 / self if ufunc is np.reciprocal else None

    def __neg__(self) -> Any:
        return self._like(negative(self))
