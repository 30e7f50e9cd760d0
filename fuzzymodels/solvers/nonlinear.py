"""The nonlinear terms of a program, with exact first and second derivatives."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from pyomo.core import exp, log, quicksum, sqrt, value
from pyomo.core.expr import (
    ExpressionReplacementVisitor,
    UnaryFunctionExpression,
    identify_variables,
    replace_expressions,
)
from pyomo.core.expr.calculus.diff_with_pyomo import DifferentiationException, reverse_sd
from scipy import sparse

from fuzzymodels.common.arrays import Bools, Floats, Ints
from fuzzymodels.common.errors import InputError
from fuzzymodels.matrices.storage import entries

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
        except (DifferentiationException, ArithmeticError, LookupError, TypeError, ValueError) as error:
            raise InputError(f"Cannot differentiate {self.expression}: {error}") from None
        return [slopes.get(variable, 0) if slopes else 0 for variable in self.variables]


@dataclass(frozen=True)
class Products:
    """Terms `weight[t] * p[t] * q[t]` of the functions `function[t]`, where p and q are linear.

    p = first @ [x, 1] and q = second @ [x, 1]. They are not multiplied out, so squares keep their digits.
    """

    function: Ints
    weight: Floats
    first: Any
    second: Any

    def take(self, chosen: Any) -> "Products":
        return Products(self.function[chosen], self.weight[chosen], self.first[chosen], self.second[chosen])

    def factors(self, x: Floats) -> tuple[Floats, Floats]:
        point = np.append(x, 1.0)
        return self.first @ point, self.second @ point

    @cached_property
    def _entries(self) -> tuple[Any, Any]:
        return self.first[:, :-1].tocoo(), self.second[:, :-1].tocoo()

    @property
    def jacobian_pattern(self) -> tuple[Ints, Ints]:
        first, second = self._entries
        return self.function[np.r_[first.row, second.row]], np.r_[first.col, second.col]

    def jacobian(self, x: Floats) -> Floats:
        (first, second), (p, q) = self._entries, self.factors(x)
        return np.concatenate([first.data * (self.weight * q)[first.row], second.data * (self.weight * p)[second.row]])

    @cached_property
    def hessian(self) -> tuple[Ints, Ints, Ints, Floats]:
        """Function, row, column and value of each second derivative in the lower triangle."""
        first, size = self._entries[0], self.first.shape[1] - 1
        # One row for each pair of a function and a variable of p.
        pairs, pair_of = np.unique(self.function[first.row] * size + first.col, return_inverse=True)
        slopes = sparse.csr_array(
            (first.data * self.weight[first.row], (pair_of, first.row)), (len(pairs), len(self.weight))
        )
        product = (slopes @ self.second[:, :-1]).tocoo()
        functions, own = np.divmod(pairs[product.row], size)
        values = product.data * (1 + (own == product.col))
        return functions, np.maximum(own, product.col), np.minimum(own, product.col), values


@dataclass(frozen=True)
class Nonlinear:
    """Products of linear expressions, evaluated with numpy, and other smooth terms, evaluated by Pyomo.

    The terms stay in the model's variables `origin + scale * x`; `factor` multiplies each function.
    """

    variables: list[Any]
    products: Products
    smooth: list[Smooth]
    factor: Floats
    origin: Floats
    scale: Floats

    def rescaled(self, origin: Floats, scale: Floats) -> "Nonlinear":
        size = len(self.origin)
        return replace(self, origin=self.origin + self.scale * origin[:size], scale=self.scale * scale[:size])

    def weighted(self, objective: float, rows: Floats) -> "Nonlinear":
        return replace(self, factor=self.factor * np.append(objective, rows)[: len(self.factor)])

    def only(self, functions: Bools) -> "Nonlinear | None":
        """The terms of the chosen functions; None if there are none."""
        products = self.products.take(functions[self.products.function])
        smooth = [term for term in self.smooth if functions[term.function]]
        return replace(self, products=products, smooth=smooth) if smooth or len(products.function) else None

    def values(self, x: Floats, functions: int) -> Floats:
        p, q = self.products.factors(self._load(x))
        totals = np.zeros(functions)
        np.add.at(totals, self.products.function, self.products.weight * p * q)
        for term in self.smooth:
            totals[term.function] += _number(term.expression)
        totals[: len(self.factor)] *= self.factor
        return totals

    @cached_property
    def jacobian_pattern(self) -> tuple[Ints, Ints]:
        """Function and variable of each first derivative; repeated pairs add up."""
        smooth = [(term.function, column) for term in self.smooth for column in term.columns]
        functions, columns = np.hstack([self.products.jacobian_pattern, np.array(smooth, np.intp).reshape(-1, 2).T])
        return functions, columns

    def jacobian(self, x: Floats) -> Floats:
        functions, columns = self.jacobian_pattern
        products = self.products.jacobian(self._load(x))
        smooth = [_number(slope) for term in self.smooth for slope in term.gradient]
        slopes: Floats = np.append(products, smooth) * self.factor[functions] * self.scale[columns]
        return slopes

    @cached_property
    def hessian_pattern(self) -> tuple[Ints, Ints, Ints]:
        """Function, row and column of each second derivative in the lower triangle."""
        smooth = [(term.function, row, column) for term in self.smooth for row, column, _ in term.hessian]
        functions, rows, columns = np.hstack([self.products.hessian[:3], np.array(smooth, np.intp).reshape(-1, 3).T])
        return functions, rows, columns

    def hessian(self, x: Floats, multipliers: Floats) -> Floats:
        self._load(x)
        functions, rows, columns = self.hessian_pattern
        smooth = [_number(entry) for term in self.smooth for _, _, entry in term.hessian]
        weights = multipliers[functions] * self.factor[functions] * self.scale[rows] * self.scale[columns]
        return np.where(weights == 0, 0.0, np.append(self.products.hessian[3], smooth)) * weights

    def expressions(self, x: list[Any]) -> dict[int, Any]:
        """Each function's terms as a Pyomo expression in the variables `x`."""
        point = [o + s * v for o, s, v in zip(self.origin.tolist(), self.scale.tolist(), x, strict=False)]
        totals: dict[int, Any] = {}
        first, second = (combinations(m, [*point, 1]) for m in (self.products.first, self.products.second))
        weights = self.products.weight.tolist()
        for function, weight, p, q in zip(self.products.function.tolist(), weights, first, second, strict=True):
            totals[function] = totals.get(function, 0) + weight * p * q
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


def combinations(matrix: Any, expressions: list[Any]) -> list[Any]:
    """matrix @ expressions, in Pyomo. A row of zeros gives the number 0."""
    terms: list[list[Any]] = [[] for _ in range(matrix.shape[0])]
    for row, column, coefficient in zip(*(part.tolist() for part in entries(matrix)), strict=True):
        terms[row].append(coefficient * expressions[column])
    return [quicksum(row) for row in terms]


def _number(expression: Any) -> float:
    """NaN outside the expression's domain, which makes Ipopt shorten its step."""
    try:
        return float(value(expression, exception=False))
    except (ArithmeticError, TypeError, ValueError):
        return np.nan
