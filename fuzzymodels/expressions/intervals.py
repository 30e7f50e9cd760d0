"""This module does interval arithmetic on ends that may be Pyomo expressions, and with it fuzzy sums of products.

With x+ = max(x, 0) and x- = max(-x, 0), an interval [a, b] times a point x is

    [a x+ - b x-,  b x+ - a x-].

If [a, b] is positive, its product with an interval takes the lower end of this at the interval's lower end, and the
upper end at the upper one. If it is negative, the two change places. Otherwise the product is the hull of a and of b
times the interval. `numbers/intervals.py` has the arithmetic for ends that are numbers.
"""

from collections.abc import Iterable
from functools import partial
from typing import Any

from fuzzymodels.expressions.mixed_integer import MixedInteger
from fuzzymodels.expressions.operations import is_plain
from fuzzymodels.expressions.smooth import Smooth
from fuzzymodels.numbers.arithmetic import TNorm, core_and_spreads
from fuzzymodels.numbers.intervals import Ends
from fuzzymodels.numbers.trapezoid import Trapezoid

Product = tuple[Ends, list[Ends]]  # It has a core, and pairs of spreads of which the largest count.


def is_point(ends: Ends) -> bool:
    low, high = ends
    return low is high or (is_plain(low) and is_plain(high) and low == high)


class Products:
    """This class multiplies intervals and fuzzy numbers, and leaves the maxima to `operations`."""

    def __init__(self, operations: Smooth | MixedInteger) -> None:
        self.operations = operations

    def fuzzy_sum(self, products: Iterable[Product], tnorm: TNorm) -> Trapezoid[Any]:
        """The cores add. The spreads add under the min t-norm, and under T_W the largest remains."""
        cores, spreads = zip(*products, strict=True)
        lows, highs = zip(*cores, strict=True)
        lefts, rights = zip(*(pair for pairs in spreads for pair in pairs), strict=True)
        join = partial(self.operations.apply, "max" if tnorm == "weakest" else "+")
        return Trapezoid(sum(lows), sum(highs), join(*lefts), join(*rights))

    def fuzzy_product(self, b: Trapezoid[Any], x: Any, tnorm: TNorm, sign: int = 0) -> Product:
        """The term x is crisp or fuzzy. `sign` is that of the coefficient b, or 0 if that is unknown."""
        if isinstance(x, Trapezoid):
            return core_and_spreads(b, x, tnorm, partial(self.product, sign=sign))
        core = self._by_sign(x, b.core_low, b.core_high), self._by_sign(x, b.core_high, b.core_low)
        return core, [(self._by_sign(x, b.left, -b.right), self._by_sign(x, b.right, -b.left))]

    def product(self, first: Ends, second: Ends, sign: int = 0) -> Ends:
        """`sign` is that of the first interval, or 0 if that is unknown."""
        if sign:
            a, b = first
            for_low, for_high = second if sign > 0 else second[::-1]
            return self._by_sign(for_low, a, b), self._by_sign(for_high, b, a)
        if is_point(second):
            first, second = second, first
        if is_point(first):
            return self._scaled(first[0], second)
        lows, highs = zip(*(self._scaled(end, second) for end in first), strict=True)
        return self.operations.apply("min", *lows), self.operations.apply("max", *highs)

    def hull(self, first: Any, second: Any) -> Ends:
        return self.operations.apply("min", first, second), self.operations.apply("max", first, second)

    def _scaled(self, x: Any, ends: Ends) -> Ends:
        a, b = ends
        if is_plain(a) and is_plain(b):  # The hull is the same interval, with tighter bounds on its ends.
            return self.hull(self.operations.apply("*", x, a), self.operations.apply("*", x, b))
        return self._by_sign(x, a, b), self._by_sign(x, b, a)

    def _by_sign(self, x: Any, if_positive: Any, if_negative: Any) -> Any:
        """The result is x times the one of two factors that its sign chooses."""
        apply = self.operations.apply
        if is_point((if_positive, if_negative)):
            return apply("*", if_positive, x)
        least, most = self.operations.bounds(x)
        if least >= 0 or most <= 0:
            return apply("*", if_positive if least >= 0 else if_negative, x)
        x_minus = self.operations.positive_part(apply("neg", x))
        x_plus = self.operations.positive_part(x)
        return apply("-", apply("*", if_positive, x_plus), apply("*", if_negative, x_minus))


class Intervals(Products):
    """This class also has the other operations that a formula may do on a fuzzy number's core or support.

    Where the result is undefined for some values of the variables, a constraint excludes those.
    """

    operations: MixedInteger

    def apply(self, name: str, *intervals: Ends) -> Ends:
        at_ends = partial(self.operations.apply, name)
        lows, highs = zip(*intervals, strict=True)
        match name, intervals:
            case _ if all(map(is_point, intervals)):
                value = at_ends(*lows)
                return value, value
            case "neg", [(low, high)]:
                return at_ends(high), at_ends(low)
            case "-", [(a, b), (low, high)]:
                return at_ends(a, high), at_ends(b, low)
            case "*", [first, second]:
                return self.product(first, second)
            case "/", [first, second]:
                return self.product(first, self._reciprocal(second))
            case "**", [base, exponent]:
                return self._power(base, exponent)
        return at_ends(*lows), at_ends(*highs)  # The other operations rise in each operand.

    def _reciprocal(self, ends: Ends) -> Ends:
        low, high = ends
        if not is_point(ends):
            least, last_low = self.operations.bounds(low)
            first_high, most = self.operations.bounds(high)
            if last_low <= 0 <= first_high:
                raise ZeroDivisionError("division by a fuzzy number whose support holds zero")
            if least < 0 < most:
                self.operations.require_nonnegative(low * high)
        return self.operations.apply("/", 1.0, high), self.operations.apply("/", 1.0, low)

    def _power(self, base: Ends, exponent: Ends) -> Ends:
        """The base or the exponent is a point."""
        apply = self.operations.apply
        low, high = base
        if is_point(base):
            self.operations.require_nonnegative(low)
            return self._ordered([apply("**", low, end) for end in exponent], rises_with=low - 1)
        p = exponent[0]
        if not is_plain(p):
            self.operations.require_nonnegative(low)
        elif p < 0:
            return self._reciprocal(self._power(base, (-p, -p)))
        elif p % 2 == 0:  # An even power rises with the size of its base.
            least_size = apply("+", apply("max", 0.0, low), apply("max", 0.0, apply("neg", high)))
            base = least_size, apply("max", apply("neg", low), high)
        return self._ordered([apply("**", end, p) for end in base], rises_with=p)

    def _ordered(self, values: list[Any], rises_with: Any) -> Ends:
        """The second of the two values is the larger where `rises_with` is positive."""
        first, second = values
        least, most = self.operations.bounds(rises_with)
        if least < 0 < most:
            return self.hull(first, second)
        return (first, second) if least >= 0 else (second, first)
