"""The nonlinear terms of a program, with exact first and second derivatives."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from pyomo.core import exp, log, sqrt, value
from pyomo.core.expr import (
    ExpressionReplacementVisitor,
    UnaryFunctionExpression,
    identify_variables,
    replace_expressions,
)
from pyomo.core.expr.calculus.diff_with_pyomo import DifferentiationException, reverse_sd

from fuzzymodels.arrays import Floats, Ints
from fuzzymodels.errors import InputError

OBJECTIVE = 0  # function 0 is the objective, and function i + 1 is constraint row i

# Pyomo cannot differentiate the hyperbolic functions, but it can their definitions.
_HYPERBOLIC: dict[str, Callable[[Any], Any]] = {
    "sinh": lambda x: (exp(x) - exp(-x)) / 2,
    "cosh": lambda x: (exp(x) + exp(-x)) / 2,
    "tanh": lambda x: 1 - 2 / (exp(2 * x) + 1),
    "asinh": lambda x: log(x + sqrt(x**2 + 1)),
    "acosh": lambda x: log(x + sqrt(x**2 - 1)),
    "atanh": lambda x: log((1 + x) / (1 - x)) / 2,
}


class _WithoutHyperbolic(ExpressionReplacementVisitor):  # type: ignore[misc]
    def exitNode(self, node: Any, data: Any) -> Any:
        node = super().exitNode(node, data)
        is_hyperbolic = isinstance(node, UnaryFunctionExpression) and node.getname() in _HYPERBOLIC
        return _HYPERBOLIC[node.getname()](node.arg(0)) if is_hyperbolic else node


class Smooth:
    """One Pyomo expression, differentiated symbolically when a derivative is first needed."""

    def __init__(self, function: int, expression: Any, columns: list[int]) -> None:
        self.function, self.expression, self.columns = function, expression, columns
        self.variables = list(identify_variables(expression, include_fixed=False))

    @cached_property
    def gradient(self) -> list[Any]:
        return self._derivatives(_WithoutHyperbolic().walk_expression(self.expression))

    @cached_property
    def hessian(self) -> list[tuple[int, int, Any]]:
        return [
            (first, second, entry)
            for first, slope in zip(self.columns, self.gradient, strict=True)
            for second, entry in zip(self.columns, self._derivatives(slope), strict=True)
            if first >= second and not (isinstance(entry, int | float) and entry == 0)
        ]

    def _derivatives(self, expression: Any) -> list[Any]:
        try:
            slopes = {} if isinstance(expression, int | float) else reverse_sd(expression)
        except DifferentiationException as error:
            raise InputError(f"Cannot differentiate {self.expression}: {error}") from None
        return [slopes.get(variable, 0) if slopes else 0 for variable in self.variables]


@dataclass(frozen=True)
class Nonlinear:
    """Products of two variables, evaluated with numpy, and other smooth terms, evaluated by Pyomo.

    The terms stay in the model's variables `origin + scale * x`; `factor` multiplies each function.
    """

    variables: list[Any]
    function: Ints
    first: Ints
    second: Ints
    coefficient: Floats
    smooth: list[Smooth]
    factor: Floats
    origin: Floats
    scale: Floats

    def rescaled(self, origin: Floats, scale: Floats) -> "Nonlinear":
        size = len(self.origin)
        return replace(self, origin=self.origin + self.scale * origin[:size], scale=self.scale * scale[:size])

    def weighted(self, objective: float, rows: Floats) -> "Nonlinear":
        return replace(self, factor=self.factor * np.append(objective, rows)[: len(self.factor)])

    def values(self, x: Floats, functions: int) -> Floats:
        point = self._load(x)
        totals = np.zeros(functions)
        np.add.at(totals, self.function, self.coefficient * point[self.first] * point[self.second])
        for term in self.smooth:
            totals[term.function] += _number(term.expression)
        totals[: len(self.factor)] *= self.factor
        return totals

    @cached_property
    def jacobian_pattern(self) -> tuple[Ints, Ints]:
        """Function and variable of each first derivative; repeated pairs add up."""
        functions = np.array([term.function for term in self.smooth for _ in term.columns], dtype=np.intp)
        columns = np.array([column for term in self.smooth for column in term.columns], dtype=np.intp)
        return np.r_[self.function, self.function, functions], np.r_[self.first, self.second, columns]

    def jacobian(self, x: Floats) -> Floats:
        point = self._load(x)
        functions, columns = self.jacobian_pattern
        smooth = [_number(slope) for term in self.smooth for slope in term.gradient]
        slopes: Floats = np.r_[self.coefficient * point[self.second], self.coefficient * point[self.first], smooth]
        return slopes * self.factor[functions] * self.scale[columns]

    @cached_property
    def hessian_pattern(self) -> tuple[Ints, Ints, Ints]:
        """Function, row and column of each second derivative in the lower triangle."""
        smooth = [(term.function, row, column) for term in self.smooth for row, column, _ in term.hessian]
        products = [self.function, np.maximum(self.first, self.second), np.minimum(self.first, self.second)]
        functions, rows, columns = np.hstack([products, np.array(smooth, dtype=np.intp).reshape(-1, 3).T])
        return functions, rows, columns

    def hessian(self, x: Floats, multipliers: Floats) -> Floats:
        self._load(x)
        functions, rows, columns = self.hessian_pattern
        smooth = [_number(entry) for term in self.smooth for _, _, entry in term.hessian]
        curvature: Floats = np.concatenate([self.coefficient * (1 + (self.first == self.second)), smooth])
        return curvature * multipliers[functions] * self.factor[functions] * self.scale[rows] * self.scale[columns]

    def expressions(self, x: list[Any]) -> dict[int, Any]:
        """Each function's terms as a Pyomo expression in the variables `x`."""
        point = [o + s * v for o, s, v in zip(self.origin.tolist(), self.scale.tolist(), x, strict=False)]
        totals: dict[int, Any] = {}
        for function, i, j, c in zip(self.function, self.first, self.second, self.coefficient, strict=True):
            totals[function] = totals.get(function, 0) + float(c) * point[i] * point[j]
        substitutes = {id(variable): new for variable, new in zip(self.variables, point, strict=True)}
        for term in self.smooth:
            totals[term.function] = totals.get(term.function, 0) + replace_expressions(term.expression, substitutes)
        return {function: float(self.factor[function]) * total for function, total in totals.items()}

    def _load(self, x: Floats) -> Floats:
        point = self.origin + self.scale * x[: len(self.origin)]
        for term in self.smooth:
            for variable, column in zip(term.variables, term.columns, strict=True):
                variable.set_value(float(point[column]), skip_validation=True)
        return point


def _number(expression: Any) -> float:
    """NaN outside the expression's domain, which makes Ipopt shorten its step."""
    try:
        return float(value(expression, exception=False))
    except (ArithmeticError, TypeError, ValueError):
        return np.nan
