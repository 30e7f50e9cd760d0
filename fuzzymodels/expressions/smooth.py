"""This module writes the operations of an Expr for a nonlinear solver, which takes no maximum but takes `Expr_if`."""

import math
from functools import reduce
from typing import Any

import pyomo.core as pyo

from fuzzymodels.common.errors import InputError
from fuzzymodels.expressions.enclosures import Enclosures, Range
from fuzzymodels.expressions.expr import COMPARISONS
from fuzzymodels.expressions.operations import in_pyomo, is_plain

KINKS = ("abs", "max", "min")


class Smooth:
    """A kink vanishes where the variables' bounds keep its operands on one side, and is an `Expr_if` elsewhere."""

    def __init__(self) -> None:
        self._enclosures = Enclosures(relies_on=lambda _: None)

    def apply(self, name: str, *values: Any) -> Any:
        match name, values:
            case _ if all(map(is_plain, values)):
                pass
            case "abs", [value]:
                return self._larger(value, -value)
            case "max", _:
                return reduce(self._larger, values)
            case "min", _:
                return -reduce(self._larger, [-value for value in values])
            case _ if name in COMPARISONS:
                return pyo.Expr_if(in_pyomo(name, *values), 1, 0)
            case "**", [base, exponent] if is_plain(base) and base == 0 and pyo.value(exponent) > 0:
                return 0.0  # The slope of 0 ** p has log(0) in it, which stops a solver.
        return in_pyomo(name, *values)

    def positive_part(self, value: Any) -> Any:
        return self._larger(value, 0.0)

    def bounds(self, value: Any) -> Range:
        try:
            return self._enclosures.of(value)
        except InputError:  # The solver reports an undefined term, if it ever reaches one.
            return -math.inf, math.inf

    def _larger(self, first: Any, second: Any) -> Any:
        least, most = self.bounds(first - second)
        if least >= 0:
            return first
        if most <= 0:
            return second
        return pyo.Expr_if(first >= second, first, second)
