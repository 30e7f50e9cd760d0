"""Take Pyomo expressions apart without multiplying them out."""

from collections.abc import Callable, Iterator
from typing import Any

from pyomo.core.expr import (
    DivisionExpression,
    NegationExpression,
    PowExpression,
    ProductExpression,
    SumExpression,
    UnaryFunctionExpression,
    native_types,
    value,
)
from pyomo.core.expr.compare import compare_expressions


def summands(expression: Any, factor: Any = 1) -> Iterator[tuple[Any, Any]]:
    """Yield pairs (k, e), with no variable in k and no sum at the top of e, such that the expression is sum k e."""
    pending = [(factor, expression)]
    while pending:
        factor, node = pending.pop()
        if type(node) in native_types or not node.is_expression_type():
            yield factor, node
        elif node.is_named_expression_type():
            pending.append((factor, node.expr))
        elif isinstance(node, SumExpression):
            pending.extend((factor, term) for term in reversed(node.args))
        elif isinstance(node, NegationExpression):
            pending.append((-factor, node.arg(0)))
        elif isinstance(node, ProductExpression) and is_fixed(node.arg(0)):
            pending.append((factor * node.arg(0), node.arg(1)))
        elif isinstance(node, ProductExpression) and is_fixed(node.arg(1)):
            pending.append((factor * node.arg(1), node.arg(0)))
        elif isinstance(node, DivisionExpression) and is_fixed(node.arg(1)):
            pending.append((factor / node.arg(1), node.arg(0)))
        else:
            yield factor, node


def is_fixed(node: Any) -> bool:
    """Tell whether the node holds no free variable. Unlike Pyomo's function, this never asks for a value."""
    if type(node) in native_types or not node.is_potentially_variable():
        return True
    return not any(leaf.is_variable_type() and not leaf.fixed for leaf in nodes(node, lambda _: False))


def as_square(node: Any) -> tuple[Any, Any] | None:
    """Return (k, e) if the node is k e^2, written as e**2, e * e or k * e * e."""
    if isinstance(node, PowExpression) and is_fixed(node.arg(1)) and value(node.arg(1)) == 2:
        return 1, node.arg(0)
    if not isinstance(node, ProductExpression):
        return None
    first, second = node.args
    if _same(first, second):
        return 1, first
    if isinstance(first, ProductExpression) and is_fixed(first.arg(0)) and _same(first.arg(1), second):
        return first.arg(0), second
    return None


def is_abs(node: Any) -> bool:
    return isinstance(node, UnaryFunctionExpression) and node.getname() == "abs"


def nodes(expression: Any, is_end: Callable[[Any], bool]) -> Iterator[Any]:
    """Yield the expression's nodes and leaves but its plain numbers, without those below a node that `is_end`."""
    pending = [expression]
    while pending:
        node = pending.pop()
        if type(node) in native_types:
            continue
        yield node
        if node.is_expression_type() and not is_end(node):
            pending.extend(node.args)


def _same(first: Any, second: Any) -> bool:
    return first is second or bool(compare_expressions(first, second))
