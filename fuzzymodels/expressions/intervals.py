"""Interval arithmetic on ends that may be Pyomo expressions. It gives a fuzzy term's core and support.

With k+ = max(k, 0) and k- = max(-k, 0), a point times an interval is

    k [l, h] = [k+ l - k- h,  k+ h - k- l],

and [a, b] [l, h] is the hull of a [l, h] and b [l, h].
"""

import operator
from typing import Any

from fuzzymodels.expressions.calls import call_in_pyomo
from fuzzymodels.expressions.mixed_integer import MixedInteger
from fuzzymodels.expressions.operations import is_plain
from fuzzymodels.numbers.functions import Ends


def is_point(ends: Ends) -> bool:
    low, high = ends
    return low is high or (is_plain(low) and is_plain(high) and low == high)


class Intervals:
    def __init__(self, pieces: MixedInteger) -> None:
        self.pieces = pieces

    def called(self, function: Any, *intervals: Ends) -> Ends:
        """For the functions of a formula that take a fuzzy number."""
        if all(map(is_point, intervals)):
            value = self._at(function, *(low for low, _ in intervals))
            return value, value
        match function, intervals:
            case operator.neg, [(low, high)]:
                return -high, -low
            case operator.sub, [(a, b), (low, high)]:
                return a - high, b - low
            case operator.mul, [first, second]:
                return self.product(first, second)
            case operator.truediv, [first, second]:
                return self.product(first, self._reciprocal(second))
            case operator.pow, [base, exponent]:
                return self._power(base, exponent)
        lows, highs = zip(*intervals, strict=True)  # the others rise in each argument
        return self._at(function, *lows), self._at(function, *highs)

    def product(self, first: Ends, second: Ends) -> Ends:
        if is_point(second):
            first, second = second, first
        if is_point(first):
            return self._scaled(first[0], second)
        lows, highs = zip(*(self._scaled(end, second) for end in first), strict=True)
        return self.pieces.minimum(*lows), self.pieces.maximum(*highs)

    def hull(self, first: Any, second: Any) -> Ends:
        return self.pieces.minimum(first, second), self.pieces.maximum(first, second)

    def _at(self, function: Any, *values: Any) -> Any:
        return call_in_pyomo(self.pieces.apply, function, *values)

    def _scaled(self, k: Any, ends: Ends) -> Ends:
        def times(factor: Any, end: Any) -> Any:
            return self.pieces.apply("*", factor, end)

        low, high = ends
        if is_point(ends):
            return (times(k, low),) * 2
        if is_plain(low) and is_plain(high):  # the same, with tighter bounds
            return self.hull(times(k, low), times(k, high))
        k_plus, k_minus = self.pieces.maximum(0.0, k), self.pieces.maximum(0.0, -k)
        return times(k_plus, low) - times(k_minus, high), times(k_plus, high) - times(k_minus, low)

    def _reciprocal(self, ends: Ends) -> Ends:
        low, high = ends
        if is_point(ends):
            return self.called(operator.truediv, (1.0, 1.0), ends)
        (least, last_low), (first_high, most) = self.pieces.bounds(low), self.pieces.bounds(high)
        if last_low <= 0 <= first_high:
            raise ZeroDivisionError("division by a fuzzy number whose support holds zero")
        if least < 0 < most:
            self.pieces.require_nonnegative(low * high)
        return self._at(operator.truediv, 1.0, high), self._at(operator.truediv, 1.0, low)

    def _power(self, base: Ends, exponent: Ends) -> Ends:
        """One of the two is a point."""
        (low, high), p = base, exponent[0]
        if is_point(base):
            self.pieces.require_nonnegative(low)
            return self._ordered([self._at(operator.pow, low, end) for end in exponent], rises_with=low - 1)
        if not is_plain(p):
            self.pieces.require_nonnegative(low)
        elif p < 0:
            return self._reciprocal(self._power(base, (-p, -p)))
        elif p % 2 == 0:  # the least and the largest size
            base = self.pieces.maximum(0.0, low) + self.pieces.maximum(0.0, -high), self.pieces.maximum(-low, high)
        return self._ordered([self._at(operator.pow, end, p) for end in base], rises_with=p)

    def _ordered(self, values: list[Any], rises_with: Any) -> Ends:
        """Of two values, the second is the larger where `rises_with` is positive."""
        first, second = values
        least, most = self.pieces.bounds(rises_with)
        if least < 0 < most:
            return self.hull(first, second)
        return (first, second) if least >= 0 else (second, first)
