"""A user's Pyomo code runs once on symbols for the data, and its result becomes an Expr."""

from collections.abc import Callable
from functools import cache
from typing import Any, NoReturn

import pyomo.core as pyo
from pyomo.core import expr
from pyomo.core.expr.numvalue import NumericValue

from fuzzymodels.expressions.expr import Expr
from fuzzymodels.expressions.operations import is_plain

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
    """This class stops a trace and remembers why, in case the user's code catches the error."""

    reason: str | None = None

    def __call__(self, reason: str) -> NoReturn:
        self.reason = self.reason or reason
        raise UntraceableError(self.reason)

    def check(self) -> None:
        if self.reason:
            raise UntraceableError(self.reason)


class Symbol(NumericValue):  # type: ignore[misc]
    """A symbol is a number of the data, in any row. Pyomo can compute with it, but nothing can look at it."""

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


def expr_of(node: Any, variable: Callable[[Any], Expr], number: Callable[[float], Expr] = float) -> Expr:
    """A Pyomo expression becomes an Expr. `variable` gives the leaf of each Pyomo variable, `number` of each number."""
    if is_plain(node):
        return number(float(node))
    if isinstance(node, Symbol):
        return node.leaf
    if not hasattr(node, "is_expression_type"):
        raise UntraceableError(f"it holds a {type(node).__name__}, which is no number")
    if not node.is_expression_type():
        return variable(node) if node.is_variable_type() else number(float(pyo.value(node)))
    name = _operation_of(node.__class__)
    if name == "**" and is_plain(node.arg(1)) and node.arg(1) == 2:  # A square is far quicker than any power.
        return [name, expr_of(node.arg(0), variable, number), 2.0]
    arguments = [expr_of(argument, variable, number) for argument in node.args]
    if name is not None:
        return [name, *arguments]
    if node.is_named_expression_type():
        return arguments[0]
    if isinstance(node, expr.NegationExpression):
        return ["*", -1.0, *arguments]
    if isinstance(node, expr.InequalityExpression):
        return ["<" if node.strict else "<=", *arguments]
    if isinstance(node, expr.RangedExpression):
        return ["and", *(["<" if strict else "<=", *arguments[k : k + 2]] for k, strict in enumerate(node.strict))]
    if isinstance(node, expr.UnaryFunctionExpression):
        return [node.getname(), *arguments]
    raise UntraceableError(f"it uses {node.getname()}(), which numpy cannot evaluate")


@cache
def _operation_of(node_type: type) -> str | None:
    return next((name for kind, name in _OPERATIONS.items() if issubclass(node_type, kind)), None)
