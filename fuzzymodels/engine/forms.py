"""Put the data into a trace: each tree becomes a linear form over the sample's table, or else a batch."""

from dataclasses import replace
from typing import Any

import numpy as np
import pyomo.core as pyo

from fuzzymodels.common.errors import InputError
from fuzzymodels.data.linear import Linear, NotLinearError
from fuzzymodels.declaration.model import Declaration
from fuzzymodels.engine.curves import Curve
from fuzzymodels.engine.pieces import as_absolute_values, has_kink, pieces
from fuzzymodels.engine.problem import TRACED, CurvedRelation, Problem, Relation, Sum
from fuzzymodels.engine.symbolic import placeholder
from fuzzymodels.engine.trace import Kind, Trace, TracedRule, TracedTotal
from fuzzymodels.expressions.expr import Expr, as_data, evaluate
from fuzzymodels.expressions.symbols import UntraceableError
from fuzzymodels.matrices.storage import column_of, row_sizes
from fuzzymodels.numbers.trapezoid import Trapezoid
from fuzzymodels.responses.response import linear_expressions
from fuzzymodels.responses.user_response import UserResponse
from fuzzymodels.solvers.batches import Batch
from fuzzymodels.solvers.compile import Compiled
from fuzzymodels.solvers.limits import Limits

_Part = tuple[Kind, Any, Linear]  # The second is a factor: one number, or one for each row.


def with_data(trace: Trace, declaration: Declaration, limits: Limits, *, may_curve: bool = False) -> Problem:
    """Raise UntraceableError where a kink is not convex, and without `may_curve` wherever the rows are not linear."""
    forms = _Forms(trace, declaration, limits, may_curve)
    try:
        with np.errstate(all="ignore"):
            for rule in trace.rules:
                forms.add_rule(rule)
            by_total = [forms.sums(total) for total in trace.totals]
    except NotLinearError:
        raise UntraceableError("a rule for a row is not linear, a square or an absolute value") from None
    bounded: list[tuple[Sum, Any]] = []
    for total, sums in zip(trace.totals, by_total, strict=True):
        if total.expression is not None:
            total.expression.set_value(sum(_written_out(term, trace.variables, bounded) for term in sums))
    try:
        compiled = trace.compiled or Compiled(trace.model, trace.variables)
    except InputError:
        if not forms.has_maximum:
            raise
        raise UntraceableError("a total of maxima is not convex where it stands") from None
    costs = [
        Sum(term.kind, compiled.sense * total.cost * term.factor, term.expression)
        for total, sums in zip(trace.totals, by_total, strict=True)
        for term in sums
        if total.cost
    ]
    if any(term.kind != "linear" and term.factor < 0 for term in costs):
        raise UntraceableError("its objective is not convex")
    columns = compiled.columns(variable for _, variable in bounded)
    limited = [Sum("abs", 1.0, term.expression, column) for (term, _), column in zip(bounded, columns, strict=True)]
    problem = Problem(declaration, compiled, TRACED, "", forms.relations, costs + limited, frozenset(columns), trace)
    return replace(problem, curved_relations=forms.curved_relations, curved_sums=forms.curved_sums)


def _written_out(term: Sum, variables: list[Any], bounded: list[tuple[Sum, Any]]) -> Any:
    """Return a sum over the rows as a small Pyomo expression. For absolute values, a variable bounds it from above."""
    if term.kind == "abs":
        bounded.append((term, placeholder()))
        return term.factor * abs(bounded[-1][1])  # so that a use that is not convex is refused
    rows = term.expression.total()[None, :] if term.kind == "linear" else term.expression.factor()
    slopes, constants = rows[:, :-1], column_of(rows, -1).tolist()
    # Pyomo would ask a variable for its value in the square of 0 times that variable.
    is_constant = (row_sizes(slopes) == 0) & (term.kind == "square")
    parts = zip(linear_expressions(slopes, variables), constants, is_constant, strict=True)
    bodies = [constant if is_alone else body + constant for body, constant, is_alone in parts]
    return term.factor * pyo.quicksum(body if term.kind == "linear" else body**2 for body in bodies)


class _Forms:
    def __init__(self, trace: Trace, declaration: Declaration, limits: Limits, may_curve: bool) -> None:
        self.limits, self.may_curve = limits, may_curve
        self.relations: list[Relation] = []
        self.curved_relations: list[CurvedRelation] = []
        self.curved_sums: list[Batch] = []
        self.has_maximum = False
        self.sample, self.table, self.size = declaration.sample, declaration.sample.table, len(trace.variables)
        self.output: Any = declaration.response.output_in_time(limits.check)
        self.has_valid_spreads = not declaration.response.checked_parts and declaration.response.fingerprint is not None
        self.trees: Trapezoid[Expr] | None = None
        if self.output is None:
            if not (may_curve and isinstance(declaration.response, UserResponse)):
                raise UntraceableError("its response is not linear")
            self.trees = declaration.response.trees
        self.zero = Linear.of_data(np.zeros(self.table.width), self.table, self.size)

    def leaf(self, kind: str, *what: Any) -> Any:
        self.limits.check()
        if kind == "fit":
            return getattr(self.output, what[0]).widened(self.size)
        if kind == "variable":
            return Linear.of_variable(what[0], self.table, self.size)
        if kind == "weight":
            return self.sample.row_weights
        selector = getattr(self.table.y, what[0]) if kind == "y" else self.table.input(*what)
        return Linear.of_data(selector, self.table, self.size)

    def linear(self, tree: Expr) -> Linear:
        value = evaluate(tree, self.leaf)
        return value if isinstance(value, Linear) else self.zero + value

    def data(self, tree: Expr) -> Any:
        return as_data(evaluate(tree, self.leaf))

    def with_response(self, tree: Expr) -> Expr:
        """Write a response that is not linear into the tree, in the place of each `fit` leaf."""
        if self.trees is None or not isinstance(tree, list):
            return tree
        if tree[0] != "fit":
            return [tree[0], *map(self.with_response, tree[1:])]
        if tree[1] != "center":
            return getattr(self.trees, tree[1])
        low, high = self.trees.core_low, self.trees.core_high
        return low if low == high else ["*", 0.5, ["+", low, high]]

    def curve(self, tree: Expr) -> Batch:
        if not self.may_curve:
            raise NotLinearError
        return Curve(len(self.sample), self.data, self.linear).batch(tree)

    def add_rule(self, rule: TracedRule) -> None:
        """A rule becomes one relation for each piece, as |a| + b <= 0 becomes a + b <= 0 and -a + b <= 0."""
        side, source = {"<=": 1, ">=": -1, "==": 0}[rule.sense], rule.source
        place = rule.sense, source.name, source.axis, source.key, rule.can_drop
        for piece in pieces(self.with_response(["+", 0.0, *(term.tree for term in rule.terms)]), side, self.data):
            try:
                self.relations.append(Relation(*place, _checked(self.linear(piece))))
            except NotLinearError:
                self.curved_relations.append(CurvedRelation(*place, self.curve(piece)))

    def sums(self, total: TracedTotal) -> list[Sum]:
        """Return the sums of linear forms. What is not linear joins `curved_sums`, if only the objective has it."""
        parts: list[_Part] = []
        curved = []
        for term in total.terms:
            term = replace(term, argument=self.with_response(term.argument))
            if term.kind == "linear" and has_kink(term.argument):
                kinked = [summand for summand in term.argument[1:] if has_kink(summand)]
                parts += [part for summand in kinked for part in self._parts_of_kink(summand)]
                term = replace(term, argument=["+", 0.0, *(s for s in term.argument[1:] if s not in kinked)])
            try:
                parts.append((term.kind, self.data(term.factor), self.linear(term.argument)))
            except NotLinearError:
                curved.append(term.tree)
        if curved and total.expression is not None:
            raise NotLinearError
        if curved and total.cost:
            self.curved_sums.append(self.curve(["*", ["*", total.cost, ["weight"]], ["+", *curved]]))
        return self._summed(parts)

    def _parts_of_kink(self, tree: Expr) -> list[_Part]:
        """A maximum of a few lines is a line plus absolute values, whose rows can be summed."""
        self.has_maximum = True
        try:
            side, found = 1, pieces(tree, 1, self.data)
        except NotLinearError:
            side, found = -1, pieces(tree, -1, self.data)
        line, sizes = as_absolute_values([self.linear(piece) * side for piece in found])
        parts: list[_Part] = [("linear", side, line)]
        return parts + [("abs", side, size) for size in sizes]

    def _summed(self, parts: list[_Part]) -> list[Sum]:
        sums: list[Sum] = []
        for kind, factor, expression in parts:
            if np.ndim(factor):  # one for each row, which moves inside
                if factor.min() < 0 < factor.max():
                    raise NotLinearError
                inside = np.sqrt(np.abs(factor)) if kind == "square" else np.abs(factor)
                expression, factor = expression * inside, np.sign(factor.sum())
            if kind == "abs" and self._is_spread(expression):  # never negative, so its own absolute value
                kind = "linear"
            same = next(
                (known for known in sums if known.kind == kind == "abs" and known.expression.is_same(expression)), None
            )
            if same:
                sums.remove(same)
                factor += same.factor
            if not np.isfinite(factor):
                raise NotLinearError
            if factor and not expression.is_zero:
                sums.append(Sum(kind, float(factor), _checked(expression)))
        return sums

    def _is_spread(self, expression: Linear) -> bool:
        return self.has_valid_spreads and any(expression.is_same(self.leaf("fit", part)) for part in ("left", "right"))


def _checked(expression: Linear) -> Linear:
    if not expression.is_finite:
        raise UntraceableError("a rule is undefined in some row")
    return expression.tabulated()
