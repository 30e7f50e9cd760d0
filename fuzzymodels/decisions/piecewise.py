"""Maxima, conditions and switches of Pyomo expressions, exact, with binaries where bounds do not settle them."""

import math
from functools import reduce
from typing import Any

import pyomo.core as pyo
from pyomo.common.collections import ComponentSet
from pyomo.common.errors import PyomoException
from pyomo.contrib.fbbt.fbbt import compute_bounds_on_expr
from pyomo.core.expr import identify_mutable_parameters, identify_variables, native_types
from pyomo.repn import generate_standard_repn

from fuzzymodels.errors import InputError
from fuzzymodels.responses.trees import in_pyomo

MARGIN = 1e-6  # no solver takes a strict inequality, so its side starts this share of the range away
_ANY = -math.inf, math.inf


def is_number(value: Any) -> bool:
    return type(value) in native_types or isinstance(value, float)


class Piecewise:
    """Adds what it needs to `block`. `names` says which input each of the user's variables belongs to."""

    def __init__(self, block: Any, names: Any) -> None:
        self.block, self.names = block, names
        block.choice = pyo.VarList(domain=pyo.Binary)
        block.value = pyo.VarList()
        block.definition = pyo.ConstraintList()
        self._held = ComponentSet()

    def apply(self, operation: str, *values: Any) -> Any:
        """An operation of a response's tree."""
        match operation, values:
            case _ if all(map(is_number, values)):
                pass
            case "max", _:
                return self.maximum(*values)
            case "min", _:
                return -self.maximum(*(-value for value in values))
            case "abs", [value]:
                return self.maximum(value, -value)
            case "<=" | "<", [first, second]:
                return self._is_negative(first - second, or_zero=operation == "<=")
            case "==", [first, second]:
                return self.apply("and", self.apply("<=", first, second), self.apply("<=", second, first))
            case "and" | "*", _:
                return reduce(self._product, values)
            case "if", [condition, then, otherwise]:
                return self._switch(condition, then, otherwise)
        return in_pyomo([operation, *(["x", k] for k in range(len(values)))], lambda _, k: values[k])

    def maximum(self, *values: Any) -> Any:
        candidates: list[Any] = []
        for value in values:
            if not any(self.bounds(other - value)[0] >= 0 for other in candidates):
                candidates = [*(other for other in candidates if self.bounds(value - other)[0] < 0), value]
        if len(candidates) == 1:
            return candidates[0]
        choices = [self.block.choice.add() for _ in candidates[1:]]
        if len(choices) > 1:
            self.require(sum(choices) <= 1)
        lows, highs = zip(*map(self.finite_bounds, candidates), strict=True)
        largest = self._variable(max(lows), max(highs))
        for value, is_largest in zip(candidates, [1 - sum(choices), *choices], strict=True):
            reach = max(self.finite_bounds(other - value)[1] for other in candidates if other is not value)
            self.require(largest >= value)
            self.require(largest <= value + reach * (1 - is_largest))
        return largest

    def require(self, relation: Any) -> None:
        self.block.definition.add(relation)

    def bounds(self, value: Any) -> tuple[float, float]:
        if is_number(value):
            return value, value
        if list(identify_mutable_parameters(value)):
            return _ANY
        for variable in identify_variables(value):
            self._hold(variable)
        try:
            low, high = compute_bounds_on_expr(generate_standard_repn(value, quadratic=False).to_expression())
        except PyomoException as error:
            raise InputError(f"The prediction is undefined within the inputs' bounds: {error}") from None
        return -math.inf if low is None else low, math.inf if high is None else high

    def finite_bounds(self, value: Any) -> tuple[float, float]:
        low, high = self.bounds(value)
        if math.isfinite(high - low):
            return low, high
        leaves = [*identify_variables(value), *identify_mutable_parameters(value)]
        unbounded = [leaf for leaf in leaves if not leaf.is_variable_type() or None in leaf.bounds]
        if not unbounded:
            raise InputError("The prediction has no finite bounds within those of the inputs: narrow them.")
        names = ", ".join(f"{leaf.name} (input {self.names[leaf]!r})" for leaf in unbounded)
        advice = "" if all(leaf.is_variable_type() for leaf in unbounded) else " In place of a Param, fix a Var."
        raise InputError(f"The prediction changes its form with {names}: give a lower and an upper bound.{advice}")

    def _hold(self, variable: Any) -> None:
        """What is concluded from a bound would be wrong if the user widened that later."""
        if variable in self.names and variable not in self._held and variable.bounds != (None, None):
            self._held.add(variable)
            self.require((variable.lb, variable, variable.ub))

    def _variable(self, low: float, high: float) -> Any:
        variable = self.block.value.add()
        variable.bounds = low, high
        return variable

    def _is_negative(self, value: Any, *, or_zero: bool) -> Any:
        low, high = self.bounds(value)
        if high < 0 or (or_zero and high == 0):
            return 1.0
        if low > 0 or (not or_zero and low == 0):
            return 0.0
        low, high = self.finite_bounds(value)
        margin, holds = MARGIN * (high - low), self.block.choice.add()
        last_true, first_false = (0.0, margin) if or_zero else (-margin, 0.0)
        self.require(value <= last_true * holds + high * (1 - holds))
        self.require(value >= low * holds + first_false * (1 - holds))
        return holds

    def _product(self, first: Any, second: Any) -> Any:
        if _is_binary(second):
            first, second = second, first
        if is_number(second) or not _is_binary(first):
            return in_pyomo(["*", ["x", 0], ["x", 1]], lambda _, k: (first, second)[k])
        return self._switch(first, second, 0.0)

    def _switch(self, condition: Any, then: Any, otherwise: Any) -> Any:
        if is_number(condition):
            return then if condition else otherwise
        if not _is_binary(condition):
            return self._switch(self.apply("==", condition, 0.0), otherwise, then)
        change = then - otherwise
        if is_number(change):
            return otherwise + change * condition
        low, high = self.finite_bounds(change)
        taken = self._variable(min(low, 0), max(high, 0))  # the change if the condition holds, and otherwise 0
        self.require(taken >= low * condition)
        self.require(taken <= high * condition)
        self.require(change - taken >= low * (1 - condition))
        self.require(change - taken <= high * (1 - condition))
        if _is_binary(change):
            taken.domain = pyo.Binary
        return taken if is_number(otherwise) and otherwise == 0 else otherwise + taken


def _is_binary(value: Any) -> bool:
    return not is_number(value) and value.is_variable_type() and bool(value.is_binary())
