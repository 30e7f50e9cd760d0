"""Pyomo expressions about one unnamed row, as plain lists that can be saved and evaluated for all rows.

A tree is a number, a leaf such as ["x", 2, "center"], or [operation, tree, ...]. Only the operations
listed here exist, so evaluating a tree from a file runs no code.
"""

import operator
import sys
from collections.abc import Callable
from functools import reduce
from typing import Any

import numpy as np
from pyomo.core import expr

from fuzzymodels.data.linear import Linear

Expr = Any
LEAVES = ("variable", "x", "y", "fit", "weight")
_FUNCTIONS: dict[str, Any] = {
    **{name: getattr(np, name) for name in ("abs", "exp", "log", "log10", "sqrt", "ceil", "floor")},
    **{name + h: getattr(np, name + h) for name in ("sin", "cos", "tan") for h in ("", "h")},
    **{f"a{name}{h}": getattr(np, f"arc{name}{h}") for name in ("sin", "cos", "tan") for h in ("", "h")},
    "max": lambda *values: reduce(np.maximum, values),
    "min": lambda *values: reduce(np.minimum, values),
    "**": np.float_power,
    "<": np.less,
    "<=": np.less_equal,
    "==": np.equal,
    "and": np.logical_and,
}
_OPERATIONS = {
    expr.SumExpression: "+",
    expr.ProductExpression: "*",
    expr.DivisionExpression: "/",
    expr.PowExpression: "**",
    expr.EqualityExpression: "==",
    expr.Expr_ifExpression: "if",
    expr.numeric_expr.MaxExpression: "max",
    expr.numeric_expr.MinExpression: "min",
}


def leaves(tree: Expr) -> list[list[Any]]:
    if not isinstance(tree, list):
        return []
    return [tree] if tree[0] in LEAVES else [leaf for argument in tree[1:] for leaf in leaves(argument)]


def check(tree: Expr, variables: int, inputs: int) -> None:
    """Refuse a response's tree from a file, unless it is made of known operations and leaves."""
    match tree:
        case int() | float():
            pass
        case ["variable", int(position)] if 0 <= position < variables:
            pass
        case ["x", int(column), "center" | "core_low" | "core_high" | "left" | "right"] if 0 <= column < inputs:
            pass
        case [str(name), *arguments] if len(arguments) in _arities(name):
            for argument in arguments:
                check(argument, variables, inputs)
        case _:
            raise ValueError(f"{str(tree)[:50]} is no tree")


def _arities(name: str) -> range:
    if name not in (*_FUNCTIONS, *_OPERATIONS.values()):
        return range(0)
    if name in ("+", "max", "min"):
        return range(1, sys.maxsize)
    count = 3 if name == "if" else 1 if name.isalnum() and name != "and" else 2
    return range(count, count + 1)


def evaluate(tree: Expr, leaf: Callable[..., Any]) -> Any:
    """For all rows at once. `leaf(*entry)` gives a number, an array or a Linear for each leaf."""
    if not isinstance(tree, list):
        return np.float64(tree)
    name = tree[0]
    if name in LEAVES:
        return leaf(*tree)
    return _operated(name, [evaluate(argument, leaf) for argument in tree[1:]])


def _operated(name: str, values: list[Any]) -> Any:
    if name in ("+", "*"):
        return reduce(operator.add if name == "+" else operator.mul, values)
    if name == "/":
        return values[0] * (1 / as_data(values[1])) if isinstance(values[0], Linear) else values[0] / as_data(values[1])
    if name == "abs" and isinstance(values[0], Linear):
        return values[0].absolute()
    if name != "if":
        return 1.0 * _FUNCTIONS[name](*map(as_data, values))
    condition, then, otherwise = as_data(values[0]) != 0, *values[1:]
    if isinstance(then, Linear) or isinstance(otherwise, Linear):
        return then * (1.0 * condition) + otherwise * (1.0 - condition)
    return np.where(condition, then, otherwise)


def as_data(value: Any) -> Any:
    return value.data() if isinstance(value, Linear) else value
