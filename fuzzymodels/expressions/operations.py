"""These are the operations of an expression in Pyomo."""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
import pyomo.core as pyo
from pyomo.core import expr
from pyomo.core.expr import identify_mutable_parameters, identify_variables

from fuzzymodels.expressions.expr import LEAVES, Expr, _operated


def is_plain(value: Any) -> bool:
    """Whether it is Python's or numpy's number, and nothing of Pyomo's."""
    return type(value) in expr.native_types or isinstance(value, np.number)


def leaves_of(expression: Any) -> list[Any]:
    """What may change in it: its variables and its mutable parameters."""
    if expression.is_variable_type():
        return [expression]
    return [*identify_variables(expression), *identify_mutable_parameters(expression)]


def applied(name: str, *values: Any) -> Any:
    """One operation, on numbers and Pyomo expressions."""
    if all(map(is_plain, values)):
        with np.errstate(all="ignore"):  # the model's compiler names the row of a NaN
            return float(_operated(name, list(map(np.float64, values))))
    if name == "*" and any(is_plain(value) and value == 0 for value in values):
        return 0.0  # solvers give no value to a variable that stands nowhere else
    return _IN_PYOMO[name](*values) if name in _IN_PYOMO else getattr(pyo, name)(*values)


def in_pyomo(tree: Expr, leaf: Callable[..., Any], apply: Callable[..., Any] = applied) -> Any:
    """For one row. `leaf(*entry)` gives a number or a Pyomo expression for each leaf, and `apply` joins them."""
    if not isinstance(tree, list):
        return tree
    name = tree[0]
    if name in LEAVES:
        return leaf(*tree)
    first = in_pyomo(tree[1], leaf, apply)
    if name == "if" and is_plain(first):
        return in_pyomo(tree[2 if first else 3], leaf, apply)
    return apply(name, first, *(in_pyomo(argument, leaf, apply) for argument in tree[2:]))


_IN_PYOMO: dict[str, Callable[..., Any]] = {
    "+": lambda *values: pyo.quicksum(values),
    "*": operator.mul,
    "/": operator.truediv,
    "**": operator.pow,
    "<": operator.lt,
    "<=": operator.le,
    "==": operator.eq,
    "abs": abs,
    "and": lambda first, second: pyo.Expr_if(first, second, 0),
    "if": pyo.Expr_if,
    "max": lambda *values: expr.numeric_expr.MaxExpression(values),
    "min": lambda *values: expr.numeric_expr.MinExpression(values),
}
