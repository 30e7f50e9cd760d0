"""This module gives the operations of an Expr their plain meaning in Pyomo."""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
import pyomo.core as pyo
from pyomo.core import expr

from fuzzymodels.expressions.expr import ARITHMETIC, COMPARISONS, on_arrays

_IN_PYOMO: dict[str, Callable[..., Any]] = {
    **ARITHMETIC,
    **COMPARISONS,
    "+": lambda *values: pyo.quicksum(values),
    "*": operator.mul,
    "abs": abs,
    "expm1": lambda value: pyo.exp(value) - 1,
    "log1p": lambda value: pyo.log(1 + value),
    "log2": lambda value: pyo.log(value) / math.log(2),
    "and": lambda first, second: pyo.Expr_if(first, second, 0),
    "if": pyo.Expr_if,
    "max": lambda *values: expr.numeric_expr.MaxExpression(values),
    "min": lambda *values: expr.numeric_expr.MinExpression(values),
}


def is_plain(value: Any) -> bool:
    """A plain value is Python's or numpy's number, and nothing of Pyomo's."""
    return type(value) in expr.native_types or isinstance(value, np.number)


def changeable_in(value: Any) -> list[Any]:
    """What may change in a Pyomo expression is its variables and its mutable parameters."""
    if is_plain(value):
        return []
    if value.is_variable_type():
        return [value]
    return [*expr.identify_variables(value), *expr.identify_mutable_parameters(value)]


def in_pyomo(name: str, *values: Any) -> Any:
    """The operation takes numbers and Pyomo expressions, and its result is what a user would have written."""
    if all(map(is_plain, values)):
        with np.errstate(all="ignore"):  # The model's compiler names the row of a NaN.
            return float(on_arrays(name, *values))
    if name == "*" and any(is_plain(value) and value == 0 for value in values):
        return 0.0  # A solver gives no value to a variable that stands nowhere else.
    return _IN_PYOMO[name](*values) if name in _IN_PYOMO else getattr(pyo, name)(*values)
