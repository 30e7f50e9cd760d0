"""Sums and products follow the extension principle, under the min or the weakest t-norm."""

from collections.abc import Callable
from functools import reduce
from typing import Any, Literal

import numpy as np

from fuzzymodels.common.errors import unknown
from fuzzymodels.numbers.functions import RISING, power, quotient, rising
from fuzzymodels.numbers.intervals import Ends, interval_product
from fuzzymodels.numbers.scaled import Scaled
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
    """The result is the trapezoid with the product's exact core and support."""
    core, spreads = core_and_spreads(a, b, tnorm, interval_product)
    lefts, rights = zip(*spreads, strict=True)
    return Trapezoid(*core, reduce(np.maximum, lefts), reduce(np.maximum, rights))


def core_and_spreads(
    a: Trapezoid[Any], b: Trapezoid[Any], tnorm: TNorm, product: Callable[[Ends, Ends], Ends]
) -> tuple[Ends, list[Ends]]:
    """The product a x b has this core, and on each side the largest spread of these pairs (left, right).

    `product` multiplies two intervals. Under T_W the first pair comes from a's spreads, and the second from b's.
    """
    core_low, core_high = product(a.core, b.core)
    if _is_weakest(tnorm):
        supports = [product(a.support, b.core), product(a.core, b.support)]
    else:
        supports = [product(a.support, b.support)]
    return (core_low, core_high), [(core_low - low, high - core_high) for low, high in supports]


def _is_weakest(tnorm: str) -> bool:
    if tnorm not in ("min", "weakest"):
        raise unknown("t-norm", tnorm, ["min", "weakest"])
    return tnorm == "weakest"


class Operators(Scaled):
    """This class gives Python's operators the ordinary arithmetic of the min t-norm. A result has straight sides."""

    def _operand(self, other: object) -> Trapezoid[Any] | None:
        """The result is `other` as a fuzzy number, or None if its own type should handle the operation."""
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
        """The core and the spreads are rounded. `np.round` passes `out`."""
        return self._like(Trapezoid(*(np.round(part, decimals) for part in self.parts)))

    def __round__(self, ndigits: int = 0) -> Any:
        return self.round(ndigits)

    def _function(self, ufunc: np.ufunc) -> Any:
        """The result is numpy's function of this one argument, or None if that has no fuzzy form here."""
        if ufunc in RISING:
            return self._like(rising(ufunc, self))
        if ufunc is np.square:
            return self**2
        return 1 / self if ufunc is np.reciprocal else None

    def __neg__(self) -> Any:
        return self._like(negative(self))
