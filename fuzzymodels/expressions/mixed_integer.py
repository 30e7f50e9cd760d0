"""This module writes the operations of an Expr exactly, with binaries where the bounds leave a case open."""

import math
from collections import defaultdict
from collections.abc import Callable
from functools import reduce
from typing import Any, NamedTuple

import pyomo.core as pyo

from fuzzymodels.common.errors import InputError
from fuzzymodels.expressions.enclosures import CANCELLED, CONSTANT, Enclosures, Form, Range
from fuzzymodels.expressions.operations import changeable_in, in_pyomo, is_plain

MARGIN = 1e-6  # No solver takes a strict inequality, so its side starts this share of the range away.


class _Split(NamedTuple):
    """A split holds an expression u whose sign a binary decides, and the variable u+ = max(u, 0)."""

    u: Any
    form: Form
    u_plus: Any

    def positive_part(self, form: Form) -> Any:
        """(a u + b u+)+ = (a + b)+ u+ + (-a)+ u- needs no other binary. Any other form gives None."""
        rest = {key: factor for key, factor in form.items() if key != id(self.u_plus)}
        if rest and rest.keys() != self.form.keys():
            return None
        a, *others = [rest.get(key, 0.0) / factor for key, factor in self.form.items()]
        if not all(math.isclose(a, other, rel_tol=CANCELLED) for other in others):
            return None
        b = form.get(id(self.u_plus), 0.0)
        return in_pyomo("*", max(a + b, 0.0), self.u_plus) + in_pyomo("*", max(-a, 0.0), self.u_plus - self.u)


class MixedInteger:
    """The operations add what they need to `block`. `owners` gives the input of each of the user's variables."""

    def __init__(self, block: Any, owners: Any) -> None:
        self.block, self.owners = block, owners
        block.choice = pyo.VarList(domain=pyo.Binary)
        block.value = pyo.VarList()
        block.definition = pyo.ConstraintList()
        self._enclosures = Enclosures(self._keep_bounds)
        self._splits: dict[int, list[_Split]] = defaultdict(list)  # The keys are u+ and the summands of u.
        self._known: dict[tuple[Any, ...], tuple[Any, Any]] = {}

    def apply(self, operation: str, *values: Any) -> Any:
        """The same operation on the same values has one result, and so one set of binaries."""
        return self._once(self._result, operation, *values)

    def positive_part(self, u: Any) -> Any:
        """The result is max(u, 0). The multiples of u share one binary, and so do their maxima."""
        return self._once(self._positive_part, u)

    def _once(self, function: Callable[..., Any], *values: Any) -> Any:
        key = function.__name__, *map(identity, values)
        if key not in self._known:
            self._known[key] = function(*values), values  # The values are kept so that their ids stay theirs.
        return self._known[key][0]

    def _result(self, operation: str, *values: Any) -> Any:
        match operation, values:
            case _ if all(map(is_plain, values)):
                pass
            case "max", _:
                return self._maximum(*values)
            case "min", _:
                return -self._maximum(*(-value for value in values))
            case "abs", [value]:
                return self._size(value)
            case "floor", [value]:
                return self.whole_part(value, MARGIN)
            case "ceil", [value]:
                return -self.whole_part(-value, MARGIN)
            case "<=" | "<", [first, second]:
                return self._is_negative(first - second, or_zero=operation == "<=")
            case ">" | ">=", [first, second]:
                return self.apply("<" if operation == ">" else "<=", second, first)
            case "==", [first, second]:
                return self.apply("and", self.apply("<=", first, second), self.apply("<=", second, first))
            case "and" | "*", _:
                return reduce(self._product, values)
            case "**", [base, exponent] if is_plain(base) and base == 0:
                self.require_nonnegative(exponent)
                return self.apply("<=", exponent, 0.0)  # A solver would take the logarithm of the base.
            case "sinh" | "cosh", [value]:  # SCIP, which solves such models, lacks these and their inverses.
                other = pyo.exp(-value) if operation == "cosh" else -pyo.exp(-value)
                return self.bounded((pyo.exp(value) + other) / 2, *self.bounds(in_pyomo(operation, value)))
            case "asin" | "acos" | "atan" | "asinh" | "acosh" | "atanh", [value]:
                angle = self._variable(*self.bounds(in_pyomo(operation, value)))
                self.require(self.apply(operation.removeprefix("a"), angle) == value)
                return angle
            case "if", [condition, then, otherwise]:
                return self._switch(condition, then, otherwise)
        return in_pyomo(operation, *values)

    def _maximum(self, *values: Any) -> Any:
        candidates: list[Any] = []
        for value in values:
            if not any(self.bounds(other - value)[0] >= 0 for other in candidates):
                candidates = [*(other for other in candidates if self.bounds(value - other)[0] < 0), value]
        if len(candidates) == 1:
            return candidates[0]
        lows, highs = zip(*map(self.bounds, candidates), strict=True)
        if len(candidates) == 2:
            first, second = candidates
            return self.bounded(first + self.positive_part(second - first), max(lows), max(highs))
        choices = [self.binary() for _ in candidates[1:]]
        self.require(sum(choices) <= 1)
        largest = self._variable(max(lows), max(highs))
        for value, is_largest in zip(candidates, [1 - sum(choices), *choices], strict=True):
            reach = max(self.finite_bounds(other - value)[1] for other in candidates if other is not value)
            self.require(largest >= value)
            self.require(largest <= value + reach * (1 - is_largest))
        return largest

    def _positive_part(self, u: Any) -> Any:
        low, high = self.bounds(u)
        if low >= 0 or high <= 0:
            return u if low >= 0 else 0.0
        form = self._enclosures.form(u, defined=True)
        for split in (split for key in form for split in self._splits[key]):
            if (part := split.positive_part(form)) is not None:
                return part
        low, high = self.finite_bounds(u)
        u_plus, is_positive = self._variable(0.0, high), self.binary()
        self.require(u_plus >= u)
        self.require(u_plus <= u - low * (1 - is_positive))
        self.require(u_plus <= high * is_positive)
        for key in {*form, id(u_plus)} - {CONSTANT}:
            self._splits[key].append(_Split(u, form, u_plus))
        return u_plus

    def whole_part(self, value: Any, margin: float) -> Any:
        """The result is the integer k with k <= value <= k + 1 - margin."""
        low, high = (math.floor(end) if math.isfinite(end) else end for end in self.bounds(value))
        if low == high:
            return float(low)
        whole = self._variable(low, high)
        whole.domain = pyo.Integers
        self.require((0, value - whole, 1 - margin))
        return whole

    def bounded(self, value: Any, low: float, high: float) -> Any:
        """The value becomes one variable, with bounds that interval arithmetic might not find."""
        if is_plain(value) or value.is_variable_type():
            return value
        variable = self._variable(low, high)
        self.require(variable == value)
        self._enclosures.define(variable, value)
        return variable

    def binary(self) -> Any:
        return self.block.choice.add()

    def require(self, relation: Any) -> None:
        self.block.definition.add(relation)

    def require_nonnegative(self, value: Any) -> None:
        """The block excludes a negative value, at which `predict` would have no result."""
        low, high = self.bounds(value)
        if high < 0:
            raise InputError("The prediction is undefined within the inputs' bounds.")
        if low < 0:
            self.require(value >= 0)

    def bounds(self, value: Any) -> Range:
        return self._enclosures.of(value)

    def finite_bounds(self, value: Any) -> Range:
        low, high = self.bounds(value)
        if math.isfinite(high - low):
            return low, high
        leaves = changeable_in(value)
        if not all(leaf in self.owners for leaf in leaves):  # The block's own are unbounded only if an input is.
            leaves = list(self.owners)
        unbounded = [leaf for leaf in leaves if not leaf.is_variable_type() or None in leaf.bounds]
        if not unbounded:
            raise InputError("The prediction is unbounded or undefined in part of the inputs' bounds: narrow them.")
        names = ", ".join(f"{leaf.name} (input {self.owners[leaf]!r})" for leaf in unbounded)
        advice = "" if all(leaf.is_variable_type() for leaf in unbounded) else " In place of a Param, fix a Var."
        raise InputError(f"The prediction changes its form with {names}: give a lower and an upper bound.{advice}")

    def _keep_bounds(self, variable: Any) -> None:
        """What is concluded from a bound would be wrong if the user widened that later."""
        if variable in self.owners and variable.bounds != (None, None):
            self.require((variable.lb, variable, variable.ub))

    def _variable(self, low: float, high: float) -> Any:
        variable = self.block.value.add()
        variable.bounds = low, high
        return variable

    def _size(self, value: Any) -> Any:
        low, high = self.bounds(value)
        if low >= 0 or high <= 0:
            return value if low >= 0 else -value
        return self.bounded(2 * self.positive_part(value) - value, 0.0, max(-low, high))

    def _is_negative(self, value: Any, *, or_zero: bool) -> Any:
        low, high = self.bounds(value)
        if high < 0 or (or_zero and high == 0):
            return 1.0
        if low > 0 or (not or_zero and low == 0):
            return 0.0
        low, high = self.finite_bounds(value)
        margin, holds = MARGIN * (high - low), self.binary()
        last_true, first_false = (0.0, margin) if or_zero else (-margin, 0.0)
        self.require(value <= last_true * holds + high * (1 - holds))
        self.require(value >= low * holds + first_false * (1 - holds))
        return holds

    def _product(self, first: Any, second: Any) -> Any:
        """The product is linear if one factor is a sum of binaries' multiples."""
        if is_plain(first) or is_plain(second):
            return in_pyomo("*", first, second)
        for steps, other in ((first, second), (second, first)):
            form = self._enclosures.form(steps)
            multiples = [(factor, self._enclosures.summands[key]) for key, factor in form.items()]
            if all(is_plain(step) or _is_binary(step) for _, step in multiples):
                return sum(factor * self._switch(step, other, 0.0) for factor, step in multiples)
        return first * second

    def _switch(self, condition: Any, then: Any, otherwise: Any) -> Any:
        if is_plain(condition):
            return then if condition else otherwise
        if not _is_binary(condition):
            return self._switch(self.apply("==", condition, 0.0), otherwise, then)
        change = then - otherwise
        if is_plain(change):
            return otherwise + change * condition
        low, high = self.finite_bounds(change)
        taken = self._variable(min(low, 0), max(high, 0))  # It is the change if the condition holds, and otherwise 0.
        self.require(taken >= low * condition)
        self.require(taken <= high * condition)
        self.require(change - taken >= low * (1 - condition))
        self.require(change - taken <= high * (1 - condition))
        if _is_binary(change):
            taken.domain = pyo.Binary
        return otherwise + taken


def identity(value: Any) -> tuple[str, Any]:
    """Equal numbers share this key. A Pyomo expression shares it with no other while it lives."""
    return ("number", value) if is_plain(value) else ("expression", id(value))


def _is_binary(value: Any) -> bool:
    return not is_plain(value) and value.is_variable_type() and bool(value.is_binary())
