"""Write abs() in linear terms, wherever a larger absolute value is worse.

    |e| = over + under,      e = over - under,      over, under >= 0

That allows over + under > |e|. It is exact in a minimised objective and on the small side of an inequality,
where nothing is gained by that.
"""

from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from typing import Any

import pyomo.core as pyo
from pyomo.common.modeling import unique_component_name
from pyomo.core.expr import LinearExpression, MonomialTermExpression, native_types
from pyomo.repn import generate_standard_repn

from fuzzymodels.common.errors import InputError
from fuzzymodels.solvers.expressions import as_square, is_abs, is_fixed, summands

BLOCK = "absolute"
_WITHOUT_ABS = (LinearExpression, MonomialTermExpression)


class AbsoluteValues:
    """The variables and constraints that stand for a model's absolute values, in a block of their own."""

    def __init__(self) -> None:
        self.block: Any = None
        self._known: dict[Hashable, Any] = {}

    def linearised(self, owner: Any, expression: Any, direction: int) -> Any:
        """The expression without abs(). `direction` is 1 if less is better, -1 if more is, and 0 for neither."""
        if not has_abs(expression):
            return expression
        terms = []
        for factor, term in summands(expression):
            factor, square = pyo.value(factor), as_square(term)
            if square and is_abs(square[1]):  # |e|^2 = e^2
                term = square[0] * square[1].arg(0) ** 2
            if factor and is_abs(term) and not is_fixed(term):
                term = self._size(owner, term.arg(0), is_convex=factor * direction > 0)
            elif factor and has_abs(term):
                raise _not_convex(owner)
            terms.append(factor * term)
        return pyo.quicksum(terms)

    def _size(self, owner: Any, argument: Any, *, is_convex: bool) -> Any:
        form = generate_standard_repn(argument, quadratic=False)
        if not form.is_linear() and has_abs(argument):
            raise _not_convex(owner)
        if sign := _known_sign(form):
            return sign * argument
        if not is_convex:
            raise _not_convex(owner)
        key = (form.constant, form.linear_coefs, *map(id, form.linear_vars)) if form.is_linear() else object()
        if key not in self._known:
            self._known[key] = self._split(argument, form)
        return self._known[key]

    def _split(self, argument: Any, form: Any) -> Any:
        if self.block is None:
            self.block = pyo.Block(concrete=True)
            self.block.over = pyo.VarList(domain=pyo.NonNegativeReals)
            self.block.under = pyo.VarList(domain=pyo.NonNegativeReals)
            self.block.split = pyo.ConstraintList()
        over, under = self.block.over.add(), self.block.under.add()
        self.block.split.add(argument - over + under == 0)
        if all(variable.value is not None for variable in (*form.linear_vars, *form.nonlinear_vars)):
            start = pyo.value(argument, exception=False)
            if isinstance(start, int | float):
                over.value, under.value = max(start, 0), max(-start, 0)
        return over + under


def has_abs(expression: Any) -> bool:
    """Every row of a complete model is asked, so this is a loop of its own."""
    pending = [expression]
    for node in pending:
        if type(node) in _WITHOUT_ABS or type(node) in native_types or not node.is_expression_type():
            continue
        if is_abs(node) and not is_fixed(node):
            return True
        pending += node.args
    return False


def direction_of(lower: float | None, upper: float | None) -> int:
    """For the body of a constraint with these bounds."""
    return int(upper is not None) - int(lower is not None)


def linearise(model: Any) -> list[tuple[Any, Any]]:
    """Rewrite the model in place, so that any solver can take it. Returns what was replaced, and where."""
    values, changes = AbsoluteValues(), []
    for objective in model.component_data_objects(pyo.Objective, active=True):
        if has_abs(objective.expr):
            changes.append((objective, values.linearised(objective, objective.expr, int(objective.sense))))
    for constraint in model.component_data_objects(pyo.Constraint, active=True):
        if has_abs(constraint.expr):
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
def without_abs(model: Any) -> Iterator[None]:
    """`linearise`, for a while."""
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
    """1 or -1 if the variables' bounds keep each term of a linear expression on that side of zero."""
    for sign in (1, -1) if form.is_linear() else ():
        ends = (v.lb if sign * c > 0 else v.ub for c, v in zip(form.linear_coefs, form.linear_vars, strict=True))
        if sign * form.constant >= 0 and all(
            end is not None and sign * c * end >= 0 for c, end in zip(form.linear_coefs, ends, strict=True)
        ):
            return sign
    return 0


def _not_convex(owner: Any) -> InputError:
    return InputError(
        f"{owner.name} has an abs() that is not convex where it stands. Add abs() terms to a minimised objective "
        "or to the small side of an inequality. Anywhere else, choose the sign with a binary variable."
    )
