"""An Expr states a formula's term, a response or a traced rule for one unnamed row, as plain lists.

It is a number, a leaf such as ["x", 2, "center"], or [operation, operand, ...]. Only the operations listed here
exist, so an Expr can be saved, and evaluating one from a file runs no code. `evaluate` is the one way to compute
with it, and takes the meaning of the operations as a parameter:

    on_arrays             numpy arrays, fuzzy arrays and linear forms, for all rows at once
    in_pyomo              Pyomo expressions, as they are written
    Smooth.apply          Pyomo expressions that a nonlinear solver takes
    MixedInteger.apply    Pyomo expressions in which binaries decide the maxima and the conditions
    Intervals.apply       intervals whose ends are Pyomo expressions
"""

import operator
from collections.abc import Callable
from functools import reduce
from typing import Any

import numpy as np

Expr = Any
Apply = Callable[..., Any]  # It takes an operation's name, and then the values of the operands.
# The last three leaves are a formula's.
LEAVES = ("variable", "data", "x", "y", "fit", "weight", "name", "level", "transform")
UFUNCS: dict[str, Any] = {
    **{name: getattr(np, name) for name in ("abs", "exp", "expm1", "log", "log1p", "log2", "log10", "sqrt")},
    **{name: getattr(np, name) for name in ("ceil", "floor", "sin", "cos", "tan", "sinh", "cosh", "tanh")},
    **{f"a{name}": getattr(np, f"arc{name}") for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh")},
}
ARITHMETIC: dict[str, Any] = {"neg": operator.neg, "-": operator.sub, "/": operator.truediv, "**": operator.pow}
COMPARISONS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge, "==": operator.eq}
_CONDITIONS: dict[str, Any] = {**COMPARISONS, "and": np.logical_and}
_ON_DATA: dict[str, Any] = {
    **UFUNCS,
    **ARITHMETIC,
    "max": lambda *values: reduce(np.maximum, values),
    "min": lambda *values: reduce(np.minimum, values),
}


def evaluate(expr: Expr, leaf: Callable[..., Any], apply: Apply | None = None) -> Any:
    """`leaf(*entry)` gives the value of each leaf, and `apply`, by default `on_arrays`, does the operations."""
    if not isinstance(expr, list):
        return expr
    name = expr[0]
    if name in LEAVES:
        return leaf(*expr)
    first = evaluate(expr[1], leaf, apply)
    if name == "if" and isinstance(first, int | float):  # The other branch may be undefined here.
        return evaluate(expr[2] if first else expr[3], leaf, apply)
    return (apply or on_arrays)(name, first, *[evaluate(operand, leaf, apply) for operand in expr[2:]])


def on_arrays(name: str, *operands: Any) -> Any:
    """numpy does the operation. A condition gives 1 or 0, and an undefined result is NaN or infinite."""
    values: list[Any] = [np.float64(value) if isinstance(value, int | float) else value for value in operands]
    match name, values:
        case "+", _:
            return reduce(operator.add, values)
        case "*", _:
            return reduce(operator.mul, values)
        case "/", [value, divisor] if _is_linear(value):
            return value * (1 / as_data(divisor))
        case "abs", [value] if _is_linear(value):
            return value.absolute()
        case "if", [condition, then, otherwise]:
            holds = as_data(condition) != 0
            if _is_linear(then) or _is_linear(otherwise):
                return then * (1.0 * holds) + otherwise * (1.0 - holds)
            return np.where(holds, then, otherwise)
    if name in _CONDITIONS:
        return 1.0 * _CONDITIONS[name](*map(as_data, values))
    return _ON_DATA[name](*map(as_data, values))


def as_data(value: Any) -> Any:
    """A linear form becomes the numbers that it stands for, or raises NotLinearError if it holds a variable."""
    return value.data() if _is_linear(value) else value


def _is_linear(value: Any) -> bool:
    """A linear form is a `data.linear.Linear`, which this layer cannot import."""
    return hasattr(type(value), "is_data")


def leaves(expr: Expr) -> list[list[Any]]:
    if not isinstance(expr, list):
        return []
    if expr[0] in LEAVES:
        return [expr]
    return [leaf for operand in expr[1:] for leaf in leaves(operand)]


def check(expr: Expr, variables: int, inputs: int) -> None:
    """An Expr from a file is refused unless it is made of the operations and the leaves that a response has."""
    match expr:
        case int() | float():
            pass
        case ["variable", int(position)] if 0 <= position < variables:
            pass
        case ["x", int(column), "center" | "core_low" | "core_high" | "left" | "right"] if 0 <= column < inputs:
            pass
        case [str(name), *operands] if _takes(name, len(operands)):
            for operand in operands:
                check(operand, variables, inputs)
        case _:
            raise ValueError(f"{str(expr)[:50]} is no tree")


def _takes(name: str, count: int) -> bool:
    """The result says whether a response has this operation with this many operands."""
    if name in ("+", "max", "min"):
        return count >= 1
    if name in ("*", "/", "**", "<", "<=", "==", "and"):
        return count == 2
    if name == "if":
        return count == 3
    return name in UFUNCS and count == 1
