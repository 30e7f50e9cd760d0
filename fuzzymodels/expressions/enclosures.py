"""This module bounds Pyomo expressions. Equal summands cancel first, and Pyomo's interval rules do the rest."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from pyomo.common.errors import PyomoException
from pyomo.contrib.fbbt import interval
from pyomo.core import expr

from fuzzymodels.common.errors import InputError
from fuzzymodels.expressions.operations import in_pyomo, is_plain

Range = tuple[float, float]
Form = dict[int, float]  # A form is a sum. It has the factor of each summand, by the summand's id.
CONSTANT = 0  # This is the key of a form's constant.
CANCELLED = 1e-12  # Two factors cancel if at most this share of their size is left.
_ANY = -math.inf, math.inf
_RULES: dict[str, Callable[..., Range]] = {
    "prod": interval.mul,
    "mon": interval.mul,
    "div": partial(interval.div, feasibility_tol=0),
    "pow": partial(interval.power, feasibility_tol=0),
    "abs": interval.interval_abs,
    "sin": interval.sin,
    "cos": interval.cos,
    "tan": interval.tan,
    "cosh": lambda low, high: _of_monotone("cosh", *interval.interval_abs(low, high)),
}
_MONOTONE_ON: dict[str, Range] = {
    **dict.fromkeys(("exp", "sinh", "tanh", "atan", "asinh", "ceil", "floor"), _ANY),
    **dict.fromkeys(("log", "log10", "sqrt", "cosh"), (0.0, math.inf)),
    **dict.fromkeys(("asin", "acos", "atanh"), (-1.0, 1.0)),
    "acosh": (1.0, math.inf),
}


class Enclosures:
    """This class finds bounds, and calls `relies_on` once for each variable whose own bounds it reads.

    A fixed variable counts with its bounds and a mutable parameter with none, since the user may change either.
    """

    def __init__(self, relies_on: Callable[[Any], None]) -> None:
        self._relies_on = relies_on
        self.summands: dict[int, Any] = {CONSTANT: 1.0}
        self._ranges: dict[int, Range] = {CONSTANT: (1.0, 1.0)}
        self._definitions: dict[int, Any] = {}

    def define(self, variable: Any, value: Any) -> None:
        """The caller has a constraint that makes the two equal, so the bounds of either hold for both."""
        self._definitions[id(variable)] = value

    def of(self, value: Any) -> Range:
        if is_plain(value):
            return value, value
        form = self.form(value)
        low, high = self._of_form(form)
        if self._definitions.keys().isdisjoint(form):
            return low, high
        other_low, other_high = self._of_form(self.form(value, defined=True))
        return max(low, other_low), min(high, other_high)

    def form(self, value: Any, *, defined: bool = False) -> Form:
        """The form is the value as a sum. With `defined`, a variable that has a definition is replaced by that."""
        form: Form = {}
        pending = [(1.0, value)]
        while pending:
            factor, node = pending.pop()
            if is_plain(node):
                _add(form, CONSTANT, factor * node)
            elif defined and id(node) in self._definitions:
                pending.append((factor, self._definitions[id(node)]))
            elif multiples := _multiples(node):
                pending += [(factor * multiple, part) for multiple, part in multiples]
            else:
                self.summands[id(node)] = node  # Keeping the node also keeps its id from being used again.
                _add(form, id(node), factor)
        return form

    def _of_form(self, form: Form) -> Range:
        low = high = 0.0
        for key, factor in form.items():
            if key not in self._ranges:
                self._ranges[key] = self._of_summand(self.summands[key])
            least, most = sorted(factor * end for end in self._ranges[key])
            low, high = low + least, high + most
        return low, high

    def _of_summand(self, node: Any) -> Range:
        if node.is_variable_type():
            self._relies_on(node)
            low, high = node.bounds
            return -math.inf if low is None else low, math.inf if high is None else high
        if not node.is_expression_type():
            return (node(), node()) if node.is_constant() else _ANY
        if isinstance(node, expr.Expr_ifExpression):
            lows, highs = zip(*map(self.of, node.args[1:]), strict=True)
            return min(lows), max(highs)
        name = node.getname()
        if name not in _RULES and name not in _MONOTONE_ON:
            return _ANY
        rule = _RULES.get(name, partial(_of_monotone, name))
        ends = [end for argument in node.args for end in self.of(argument)]
        try:
            return rule(*ends)
        except OverflowError:
            return _ANY
        except (PyomoException, ValueError):
            raise InputError(f"The prediction is undefined within the inputs' bounds, since {node} is.") from None


def _multiples(node: Any) -> list[tuple[float, Any]]:
    """The result is the node as a sum of multiples of other nodes, and is empty if the node is no such sum."""
    if not node.is_expression_type():
        return []
    if isinstance(node, expr.SumExpression) or node.is_named_expression_type():
        return [(1.0, argument) for argument in node.args]
    match node, node.args:
        case expr.NegationExpression(), [value]:
            return [(-1.0, value)]
        case expr.ProductExpression(), [first, second] if is_plain(first) or is_plain(second):
            return [(first, second) if is_plain(first) else (second, first)]
        case expr.DivisionExpression(), [value, divisor] if is_plain(divisor):
            return [(1 / divisor, value)]
    return []


def _add(form: Form, key: int, factor: float) -> None:
    total = form.pop(key, 0.0) + factor
    if abs(total) > CANCELLED * abs(factor):
        form[key] = total


def _of_monotone(function: str, low: float, high: float) -> Range:
    first, last = _MONOTONE_ON[function]
    if high < first or low > last:
        raise ValueError
    least, most = sorted(in_pyomo(function, end) for end in np.clip([low, high], first, last))
    return least, most
