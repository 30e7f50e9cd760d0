"""This module writes abs(), maxima and minima without their kinks.

    |e|        = over + under,      e = over - under,      over, under >= 0
    max(a, b)  = largest,           largest >= a,          largest >= b

Both allow too large a value. That is exact in a minimised objective and on the small side of an inequality, where
nothing is gained by it. Anywhere else, binaries choose the largest operand of a maximum, and abs() is refused.
"""

from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any

import numpy as np
import pyomo.core as pyo
from pyomo.common.collections import ComponentMap
from pyomo.common.modeling import unique_component_name
from pyomo.core.expr import LinearExpression, MonomialTermExpression, native_types
from pyomo.core.expr.numeric_expr import MaxExpression, MinExpression
from pyomo.repn import generate_standard_repn

from fuzzymodels.common.errors import InputError
from fuzzymodels.expressions.enclosures import Range
from fuzzymodels.expressions.mixed_integer import MixedInteger
from fuzzymodels.expressions.operations import changeable_in
from fuzzymodels.solvers.expressions import as_square, is_abs, is_fixed, nodes, summands

BLOCK = "absolute"
_LINEAR = (LinearExpression, MonomialTermExpression)
_EXTREMES = (MaxExpression, MinExpression)


class _UnboundedOperandError(Exception):
    """A binary cannot switch an operand that has no bounds."""


class _Binaries(MixedInteger):
    def finite_bounds(self, value: Any) -> Range:
        low, high = self.bounds(value)
        if not np.isfinite(high - low):
            raise _UnboundedOperandError
        return low, high


class Kinks:
    """The variables and constraints that stand for a model's kinks are kept in a block of their own."""

    def __init__(self) -> None:
        self.block: Any = None
        self._known: dict[Hashable, Any] = {}
        self._chosen = ComponentMap()  # It has what binaries have made of each kink.

    @property
    def constraints(self) -> list[Any]:
        return [] if self.block is None else list(self.block.component_data_objects(pyo.Constraint))

    def linearised(self, owner: Any, expression: Any, direction: int) -> Any:
        """Return the expression without kinks. `direction` is 1 if less is better, -1 if more is, and 0 for neither."""
        if not has_kink(expression):
            return expression
        terms = []
        for factor, term in summands(expression):
            factor = pyo.value(factor)
            if factor:
                terms.append(factor * self._term(owner, term, int(np.sign(factor)) * direction))
        return pyo.quicksum(terms)

    def _term(self, owner: Any, term: Any, direction: int) -> Any:
        if not has_kink(term):
            return term
        if is_fixed(term):
            return pyo.value(term)
        if square := as_square(term):
            weight, base = pyo.value(square[0]), square[1]
            if is_abs(base):  # |e|^2 = e^2
                return self._term(owner, weight * base.arg(0) ** 2, direction)
            if weight * direction > 0 and _is_one_sided(base):
                return weight * self._largest(owner, base) ** 2
        if _is_extreme(term) and _side(term) == direction:
            return direction * self._largest(owner, term)
        if _has_extreme(term):
            return self._with_binaries(owner, term)
        if is_abs(term):
            return self._size(owner, term.arg(0), is_convex=direction > 0)
        raise _not_convex(owner)

    def _largest(self, owner: Any, extreme: Any) -> Any:
        """Return a variable that is at least a maximum, or at least the negative of a minimum."""
        operands = [self.linearised(owner, _side(extreme) * operand, 1) for operand in extreme.args]
        largest = self._own_block().largest.add()
        for operand in operands:
            self.block.above.add(largest - operand >= 0)
        starts = [_start(operand) for operand in operands]
        largest.value = max((start for start in starts if start is not None), default=None)
        return largest

    def _with_binaries(self, owner: Any, term: Any) -> Any:
        try:
            return self._exact(term)
        except _UnboundedOperandError:
            extremes = (node for node in nodes(term, _is_extreme) if _is_extreme(node))
            leaves = (leaf for node in extremes for leaf in changeable_in(node) if not is_fixed(leaf))
            names = ", ".join(dict.fromkeys(leaf.name for leaf in leaves if None in leaf.bounds))
            remedy = f"give {names} a lower and an upper bound" if names else "narrow its variables' bounds"
            raise InputError(
                f"{owner.name} has a maximum or minimum that is not convex where it stands. Binaries can choose "
                f"among its operands only if those are bounded: {remedy}."
            ) from None

    def _exact(self, node: Any) -> Any:
        if is_fixed(node):
            return pyo.value(node)
        if not node.is_expression_type():
            return node
        if node.is_named_expression_type():
            return self._exact(node.expr)
        if not (_is_extreme(node) or is_abs(node)):
            return node.create_node_with_local_data(tuple(map(self._exact, node.args)))
        if node not in self._chosen:
            self._chosen[node] = self._binaries.apply(node.getname(), *map(self._exact, node.args))
        return self._chosen[node]

    @cached_property
    def _binaries(self) -> _Binaries:
        return _Binaries(self._own_block(), ComponentMap())

    def _own_block(self) -> Any:
        if self.block is None:
            self.block = pyo.Block(concrete=True)
            self.block.over = pyo.VarList(domain=pyo.NonNegativeReals)
            self.block.under = pyo.VarList(domain=pyo.NonNegativeReals)
            self.block.split = pyo.ConstraintList()
            self.block.largest = pyo.VarList()
            self.block.above = pyo.ConstraintList()
        return self.block

    def _size(self, owner: Any, argument: Any, *, is_convex: bool) -> Any:
        if has_kink(argument):
            raise _not_convex(owner)
        form = generate_standard_repn(argument, quadratic=False)
        if sign := _known_sign(form):
            return sign * argument
        if not is_convex:
            raise _not_convex(owner)
        key = (form.constant, form.linear_coefs, *map(id, form.linear_vars)) if form.is_linear() else object()
        if key not in self._known:
            self._known[key] = self._split(argument)
        return self._known[key]

    def _split(self, argument: Any) -> Any:
        over, under = self._own_block().over.add(), self.block.under.add()
        self.block.split.add(argument - over + under == 0)
        if (start := _start(argument)) is not None:
            over.value, under.value = max(start, 0), max(-start, 0)
        return over + under


def has_kink(expression: Any) -> bool:
    """Every row of a complete model is asked, so this is a loop of its own."""
    pending = [expression]
    for node in pending:
        if type(node) in _LINEAR or type(node) in native_types or not node.is_expression_type():
            continue
        if type(node) in _EXTREMES or (is_abs(node) and not is_fixed(node)):
            return True
        pending += node.args
    return False


def _is_extreme(node: Any) -> bool:
    return type(node) in _EXTREMES


def _has_extreme(expression: Any) -> bool:
    return any(map(_is_extreme, nodes(expression, _is_extreme)))


def _side(extreme: Any) -> int:
    return 1 if isinstance(extreme, MaxExpression) else -1


def _is_one_sided(node: Any) -> bool:
    """Tell whether this is a maximum that is never negative, or a minimum that is never positive."""
    return _is_extreme(node) and any(is_fixed(each) and _side(node) * pyo.value(each) >= 0 for each in node.args)


def _start(expression: Any) -> float | None:
    """Return the expression's value, if its variables have values at which it is defined."""
    value = pyo.value(expression, exception=False)
    return value if isinstance(value, int | float) else None


def direction_of(lower: float | None, upper: float | None) -> int:
    """Return the direction in which the body of a constraint with these bounds is better off."""
    return int(upper is not None) - int(lower is not None)


def linearise(model: Any) -> list[tuple[Any, Any]]:
    """Rewrite the model in place, so that any solver can take it. Return what was replaced, and where."""
    values, changes = Kinks(), []
    for objective in model.component_data_objects(pyo.Objective, active=True):
        if has_kink(objective.expr):
            changes.append((objective, values.linearised(objective, objective.expr, int(objective.sense))))
    for constraint in model.component_data_objects(pyo.Constraint, active=True):
        if has_kink(constraint.expr):
            lower, body, upper = constraint.to_bounded_expression()
            changes.append(
                (constraint, (lower, values.linearised(constraint, body, direction_of(lower, upper)), upper))
            )
    replaced = [(owner, owner.expr) for owner, _ in changes]
    for owner, expression in changes:
        owner.set_value(expression)
    if values.block is not None:
        model.add_component(unique_component_name(model, BLOCK), values.block)
        replaced.append((values.block, None))
    return replaced


@contextmanager
def without_kinks(model: Any) -> Iterator[None]:
    """The model is linearised within the context, and is as before afterwards."""
    replaced = linearise(model)
    try:
        yield
    finally:
        for owner, expression in replaced:
            if expression is None:
                model.del_component(owner)
            else:
                owner.set_value(expression)


def _known_sign(form: Any) -> int:
    """Return 1 or -1 if the bounds keep each term of a linear expression on that side of zero, and otherwise 0."""
    if not form.is_linear():
        return 0
    for sign in (1, -1):
        ends = (v.lb if sign * c > 0 else v.ub for c, v in zip(form.linear_coefs, form.linear_vars, strict=True))
        if sign * form.constant >= 0 and all(
            end is not None and sign * c * end >= 0 for c, end in zip(form.linear_coefs, ends, strict=True)
        ):
            return sign
    return 0


def _not_convex(owner: Any) -> InputError:
    return InputError(
        f"{owner.name} has an abs() that is not convex where it stands. Add abs() terms to a minimised objective "
        "or to the small side of an inequality. Anywhere else, write fm.maximum(e, -e), which uses a binary."
    )
