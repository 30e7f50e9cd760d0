"""Put the data into a trace: each tree becomes a linear form over the sample's table."""

from collections.abc import Iterator
from itertools import product
from typing import Any

import numpy as np
import pyomo.core as pyo

from fuzzymodels.data.linear import Linear, NotLinearError
from fuzzymodels.declaration.model import Declaration
from fuzzymodels.engine.problem import TRACED, Problem, Relation, Sum
from fuzzymodels.engine.symbolic import placeholder
from fuzzymodels.engine.trace import Term, Trace, TracedRule
from fuzzymodels.expressions.expr import Expr, as_data, evaluate
from fuzzymodels.expressions.symbols import UntraceableError
from fuzzymodels.matrices.storage import column_of, row_sizes
from fuzzymodels.responses.response import linear_expressions
from fuzzymodels.solvers.compile import Compiled
from fuzzymodels.solvers.limits import Limits

_MOST_ABS = 4  # in one constraint, which becomes one for each choice of their signs


def with_data(trace: Trace, declaration: Declaration, limits: Limits) -> Problem:
    """This raises UntraceableError where the rows are not linear, or their sums not convex."""
    forms = _Forms(trace, declaration, limits)
    try:
        with np.errstate(all="ignore"):
            relations = [relation for rule in trace.rules for relation in forms.relations(rule)]
            by_total = [forms.sums(total.terms) for total in trace.totals]
    except NotLinearError:
        raise UntraceableError("a rule for a row is not linear, a square or an absolute value") from None
    bounded: list[tuple[Sum, Any]] = []
    for total, sums in zip(trace.totals, by_total, strict=True):
        if total.expression is not None:
            total.expression.set_value(sum(_written_out(term, trace.variables, bounded) for term in sums))
    compiled = trace.compiled or Compiled(trace.model, trace.variables)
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
    return Problem(declaration, compiled, TRACED, "", relations, costs + limited, frozenset(columns), trace)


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
    def __init__(self, trace: Trace, declaration: Declaration, limits: Limits) -> None:
        self.limits = limits
        self.sample, self.table, self.size = declaration.sample, declaration.sample.table, len(trace.variables)
        self.output: Any = declaration.response.output_in_time(limits.check)
        self.has_valid_spreads = not declaration.response.checked_parts and declaration.response.fingerprint is not None
        if self.output is None:
            raise UntraceableError("its response is not linear")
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

    def relations(self, rule: TracedRule) -> Iterator[Relation]:
        """The rule |a| + b <= 0 becomes a + b <= 0 and -a + b <= 0."""
        direction = {"<=": 1, ">=": -1, "==": 0}[rule.sense]
        rest, sizes = self.zero, list[Linear]()
        for term in rule.terms:
            if term.kind == "linear":
                rest = self.linear(term.argument)
                continue
            factor = as_data(evaluate(term.factor, self.leaf))
            if term.kind == "square" or direction == 0 or np.any(factor * direction < 0) or len(sizes) == _MOST_ABS:
                raise NotLinearError
            sizes.append(self.linear(term.argument) * factor)
        source = rule.source
        for signs in product((1, -1), repeat=len(sizes)):
            expression = sum((size * sign for size, sign in zip(sizes, signs, strict=True)), rest)
            yield Relation(_checked(expression), rule.sense, source.name, source.axis, source.key, rule.can_drop)

    def sums(self, terms: list[Term]) -> list[Sum]:
        sums: list[Sum] = []
        for term in terms:
            kind, expression = term.kind, self.linear(term.argument)
            factor = as_data(evaluate(term.factor, self.leaf))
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
