"""Pyomo expressions about one unnamed row, as plain lists that can be saved and evaluated for all rows.

A tree is a number, a leaf such as ["x", 2, "center"], or [operation, tree, ...]. Only the operations
listed here exist, so evaluating a tree from a file runs no code.
"""

import operator
import sys
from collections.abc import Callable
from functools import reduce
from typing import Any, NoReturn

import numpy as np
import pyomo.core as pyo
from pyomo.core import expr
from pyomo.core.expr.numvalue import NumericValue

from fuzzymodels.data.linear import Linear
from fuzzymodels.responses.styles import Style

Tree = Any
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


class UntraceableError(Exception):
    """Something was asked of a symbol that only a real row could answer."""


class Stops:
    """Remembers why a trace stopped, in case the user's code catches the error."""

    reason: str | None = None

    def __call__(self, reason: str) -> NoReturn:
        self.reason = self.reason or reason
        raise UntraceableError(self.reason)

    def check(self) -> None:
        if self.reason:
            raise UntraceableError(self.reason)


class Symbol(NumericValue):  # type: ignore[misc]
    """A number of the data, in any row. Pyomo can compute with it, but nothing can look at it."""

    __slots__ = ("leaf", "stop")

    def __init__(self, leaf: list[Any], stop: Stops) -> None:
        self.leaf, self.stop = leaf, stop

    def is_fixed(self) -> bool:
        return True

    def is_potentially_variable(self) -> bool:
        return False

    def _look(self, *_: Any, **__: Any) -> NoReturn:
        self.stop("it looks at a value of the data")

    # Pyomo prints an expression when it refuses to make it a bool, so printing counts as looking.
    __call__ = __bool__ = __float__ = __int__ = __index__ = __round__ = __hash__ = _look
    __str__ = __repr__ = __format__ = to_string = getname = __mod__ = __floordiv__ = _look

    def __getattr__(self, name: str) -> NoReturn:
        if name.startswith("_"):
            raise AttributeError(name)
        self._look()


def is_plain(value: Any) -> bool:
    """Whether it is Python's or numpy's number, and nothing of Pyomo's."""
    return type(value) in expr.native_types or isinstance(value, np.number)


def tree_of(node: Any, variable: Callable[[Any], Tree]) -> Tree:
    """`variable` gives the tree of each Pyomo variable."""
    if is_plain(node):
        return float(node)
    if isinstance(node, Symbol):
        return node.leaf
    if not hasattr(node, "is_expression_type"):
        raise UntraceableError(f"it holds a {type(node).__name__}, which is no number")
    if not node.is_expression_type():
        return variable(node) if node.is_variable_type() else float(pyo.value(node))
    arguments = [tree_of(argument, variable) for argument in node.args]
    if node.is_named_expression_type():
        return arguments[0]
    if isinstance(node, expr.NegationExpression):
        return ["*", -1.0, *arguments]
    if isinstance(node, expr.InequalityExpression):
        return ["<" if node.strict else "<=", *arguments]
    if isinstance(node, expr.RangedExpression):
        return ["and", *(["<" if strict else "<=", *arguments[k : k + 2]] for k, strict in enumerate(node.strict))]
    name = node.getname() if isinstance(node, expr.UnaryFunctionExpression) else None
    name = name or next((name for kind, name in _OPERATIONS.items() if isinstance(node, kind)), None)
    if name is None:
        raise UntraceableError(f"it uses {node.getname()}(), which numpy cannot evaluate")
    return [name, *arguments]


def leaves(tree: Tree) -> list[list[Any]]:
    if not isinstance(tree, list):
        return []
    return [tree] if tree[0] in LEAVES else [leaf for argument in tree[1:] for leaf in leaves(argument)]


def check(tree: Tree, variables: int, inputs: int) -> None:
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


def evaluate(tree: Tree, leaf: Callable[..., Any]) -> Any:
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


def applied(name: str, *values: Any) -> Any:
    """One operation, on numbers and Pyomo expressions."""
    if all(map(is_plain, values)):
        with np.errstate(all="ignore"):  # the model's compiler names the row of a NaN
            return float(_operated(name, list(map(np.float64, values))))
    if name == "*" and any(is_plain(value) and value == 0 for value in values):
        return 0.0  # solvers give no value to a variable that stands nowhere else
    return _IN_PYOMO[name](*values) if name in _IN_PYOMO else getattr(pyo, name)(*values)


def in_pyomo(tree: Tree, leaf: Callable[..., Any], apply: Callable[..., Any] = applied) -> Any:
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


def as_text(tree: Tree, leaf: Callable[..., str], style: Style, *, inside: bool = False) -> str:
    """`inside` says that the tree is an operand, which needs brackets unless it is a single thing."""
    if not isinstance(tree, list):
        return style.number(tree)
    name, arguments = tree[0], tree[1:]
    if name in LEAVES:
        return leaf(*tree)
    if name.isalnum() and name != "and":
        return style.call(name, [as_text(argument, leaf, style) for argument in arguments])

    def needs_brackets(argument: Tree) -> bool:
        is_condition = isinstance(argument, list) and argument[0] in ("<", "<=", "==", "and")
        return name in ("*", "/", "**") or (is_condition and name != "and")

    if name == "*":  # a coefficient stands before its term, where its sign can join the sum's
        arguments = sorted(arguments, key=lambda each: isinstance(each, list) and each[0] != "variable")
    text = style.operation(name, [as_text(each, leaf, style, inside=needs_brackets(each)) for each in arguments])
    return f"({text})" if inside else text
