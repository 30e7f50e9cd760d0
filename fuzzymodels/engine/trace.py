"""Run `formulate` on a symbolic row, and keep what it says of the rows as trees. No data is read here."""

import threading
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pyomo.core as pyo
from pyomo.core.expr import EqualityExpression, InequalityExpression, RangedExpression, is_potentially_variable

from fuzzymodels.common.arrays import Floats
from fuzzymodels.declaration.model import VALIDITY, Declaration
from fuzzymodels.engine.symbolic import Recording, RowRule, SymbolicModel
from fuzzymodels.expressions.expr import Expr
from fuzzymodels.expressions.symbols import UntraceableError, expr_of
from fuzzymodels.solvers.compile import Compiled
from fuzzymodels.solvers.expressions import as_square, is_abs, is_fixed, nodes, summands

Kind = Literal["linear", "square", "abs"]
Sense = Literal["<=", ">=", "=="]
_KEPT_TRACES = 256
_traces: dict[Hashable, "Trace"] = {}
_lock = threading.Lock()


@dataclass(frozen=True)
class Term:
    """This is factor * argument, factor * argument^2 or factor * |argument|. The factor holds data alone."""

    kind: Kind
    factor: Expr
    argument: Expr

    @property
    def tree(self) -> Expr:
        if self.kind == "linear":
            return self.argument
        return ["*", self.factor, ["**", self.argument, 2.0] if self.kind == "square" else ["abs", self.argument]]


@dataclass(frozen=True)
class TracedRule:
    """In every row, the sum of the terms is <= 0, >= 0 or == 0."""

    source: RowRule
    sense: Sense
    terms: list[Term]

    @property
    def can_drop(self) -> bool:
        """Tell whether a row that is left out as an outlier is exempt from it."""
        return self.sense != "==" and self.source.name not in VALIDITY.values()

    def excess(self, values: Floats) -> Floats:
        return excess(self.sense, values)


@dataclass(frozen=True)
class TracedTotal:
    """`cost` is its factor in the objective. If it stands anywhere else, `expression` must be written out."""

    terms: list[Term]
    cost: float
    expression: Any | None


@dataclass(frozen=True)
class Trace:
    """`model` is all but the rows. `variables` are the response's, then the others that the rows use."""

    model: Any
    variables: list[Any]
    rules: list[TracedRule]
    totals: list[TracedTotal]
    compiled: Compiled | None  # None if that needs the data


def excess(sense: Sense, values: Floats) -> Floats:
    """Return how far the values are from being <= 0, >= 0 or == 0; negative where there is slack."""
    return values if sense == "<=" else -values if sense == ">=" else np.abs(values)


def trace(declaration: Declaration) -> Trace:
    """This raises UntraceableError with the reason.

    The trace of a pure `formulate` is kept.
    """
    key = _key(declaration)
    if found := _traces.get(key):
        return found
    found = _traced(declaration)
    if key is not None and found.compiled is not None:
        with _lock:
            if len(_traces) >= _KEPT_TRACES:
                del _traces[next(iter(_traces))]
            _traces[key] = found
    return found


def _key(declaration: Declaration) -> Hashable:
    """Return none for a trace that holds anything of one fit's own: a user's code, or values from the data."""
    fingerprints = declaration.fingerprint, declaration.response.fingerprint
    if None in fingerprints or declaration.constraints or declaration.fixed or declaration.start or declaration.easing:
        return None
    return fingerprints, declaration.h, tuple(declaration.constants.items()), tuple(declaration.sample.fuzzy_terms)


def _traced(declaration: Declaration) -> Trace:
    m = declaration.without_rows(SymbolicModel(name=declaration.title))
    record = None
    try:
        with m.recording(declaration.response, is_trusted=declaration.fingerprint is not None) as record:
            declaration.add_problem(m)
        declaration.ease(m)
        return _read(m, record, declaration.response.variables(m))
    except Exception as error:  # if the error is the user's, the complete model raises it again
        reason = str(error) if isinstance(error, UntraceableError) else f"it raises {type(error).__name__} on symbols"
        raise UntraceableError((record and record.stop.reason) or reason) from None


def _read(m: Any, record: Recording, variables: list[Any]) -> Trace:
    leaves = {id(variable): ["variable", column] for column, variable in enumerate(variables)}
    leaves |= {id(variable): ["fit", part] for part, variable in record.fit.items()}
    placeholders = {id(total.expr): total.expr for total, _ in record.totals}
    if any(v.fixed or v.bounds != (None, None) or not v.is_continuous() for v in record.fit.values()):
        raise UntraceableError("it treats a fit_* component as a variable")

    def leaf(variable: Any) -> Expr:
        if variable.fixed:
            return float(variable.value)
        if id(variable) in placeholders:
            raise UntraceableError("a rule for a row uses a total")
        if id(variable) not in leaves:
            leaves[id(variable)] = ["variable", len(variables)]
            variables.append(variable)
        return leaves[id(variable)]

    rules = [
        TracedRule(rule, sense, _terms(body, leaf)) for rule in record.rules for sense, body in _bodies(rule.relation)
    ]
    terms = [_terms(summand, leaf) for _, summand in record.totals]
    costs, elsewhere = _take_out_costs(m, placeholders, {id(variable) for variable in record.fit.values()})
    totals = [
        TracedTotal(own, costs.get(id(total.expr), 0.0), total if id(total.expr) in elsewhere else None)
        for (total, _), own in zip(record.totals, terms, strict=True)
    ]
    return Trace(m, variables, rules, totals, None if elsewhere else Compiled(m, variables))


def _bodies(relation: Any) -> Iterator[tuple[Sense, Any]]:
    """Return body minus bound, with the sides that Pyomo would give them, so that the duals agree."""
    if isinstance(relation, RangedExpression) and not any(relation.strict):
        relation = relation.args
    if isinstance(relation, tuple) and len(relation) == 3:
        lower, body, upper = relation
        if is_potentially_variable(lower) or is_potentially_variable(upper):
            raise UntraceableError("a ranged constraint has a variable bound")
        if lower is not None:
            yield ">=", body - lower
        if upper is not None:
            yield "<=", body - upper
        return
    is_equality = isinstance(relation, EqualityExpression)
    if not (is_equality or (isinstance(relation, InequalityExpression) and not relation.strict)):
        raise UntraceableError("a rule for a row returns no comparison")
    first, second = relation.args
    if is_potentially_variable(first):
        yield "==" if is_equality else "<=", first - second
    else:
        yield "==" if is_equality else ">=", second - first


def _terms(expression: Any, leaf: Callable[[Any], Expr]) -> list[Term]:
    terms, linear = [], []
    for factor, node in summands(expression):
        square = None if is_fixed(node) else as_square(node)
        if square:
            base = square[1].arg(0) if is_abs(square[1]) else square[1]
            terms.append(Term("square", expr_of(factor * square[0], leaf), expr_of(base, leaf)))
        elif is_abs(node) and not is_fixed(node):
            terms.append(Term("abs", expr_of(factor, leaf), expr_of(node.arg(0), leaf)))
        else:
            linear.append(expr_of(factor * node, leaf))
    return [Term("linear", 1.0, ["+", *linear]), *terms] if linear else terms


def _take_out_costs(m: Any, placeholders: dict[int, Any], fitted: set[int]) -> tuple[dict[int, float], set[int]]:
    """Remove the totals that are plain terms of the objective. Returns their factors, and the totals that remain."""

    def used(expression: Any) -> set[int]:
        found = {id(node) for node in nodes(expression, lambda _: False)}
        if found & fitted:
            raise UntraceableError("it uses one row's fit outside that row's rule")
        return found & set(placeholders)

    objectives = list(m.component_data_objects(pyo.Objective, active=True))
    if len(objectives) != 1:
        raise UntraceableError("it has not exactly one objective")
    costs, rest = dict[int, float](), []
    for factor, node in summands(objectives[0].expr):
        if id(node) in placeholders:
            costs[id(node)] = costs.get(id(node), 0.0) + pyo.value(factor)
        else:
            rest.append(factor * node)
    objectives[0].set_value(pyo.quicksum(rest))
    owners = [*objectives, *m.component_data_objects(pyo.Constraint, active=True)]
    return costs, set().union(*(used(owner.expr) for owner in owners)) if len(owners) > 1 or rest else set()
