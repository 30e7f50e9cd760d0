"""Write a problem out as a Pyomo model."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyomo.core as pyo
from pyomo.core.expr import LinearExpression

from fuzzymodels.data.sample import Sample
from fuzzymodels.formulations.algebra import Linear, Problem, Relation, Term
from fuzzymodels.formulations.coefficients import Coefficients
from fuzzymodels.formulations.hooks import Hook, run_hook
from fuzzymodels.numbers.trapezoid import PARTS, Trapezoid


def coefficient_model(
    name: str, coefficients: Coefficients, constraints: Hook, h: float | None = None, *, aliases: bool = False
) -> Any:
    """The part of a model that has no rows: the coefficients, their shape, and the user's constraints."""
    model = pyo.ConcreteModel(name=name)
    coefficients.declare(model)
    if aliases or constraints is not None:
        coefficients.declare_aliases(model)
        if h is not None:
            model.h = pyo.Param(initialize=float(h))
    for component, relation in coefficients.relations().items():
        _add_relation(model, component, relation, coefficients.variables(model))
    run_hook(model, "constraints", constraints)
    return model


def add_data(model: Any, sample: Sample) -> None:
    """`rows`, by position in the user's data, with their labels, weights, inputs and output."""
    rows = sample.positions.tolist()
    model.rows = pyo.Set(initialize=rows)
    columns = {"label": sample.labels[sample.positions], "weight": sample.row_weights}
    columns |= {f"y_{part}": getattr(sample.y, part) for part in ("center", *PARTS)}
    for name, values in columns.items():
        by_row = dict(zip(rows, values.tolist(), strict=True))
        model.add_component(name, pyo.Param(model.rows, initialize=by_row, within=pyo.Any))
    x = np.c_[np.ones((len(sample), int(sample.has_intercept))), sample.x.centers].ravel().tolist()
    keys = ((row, term) for row in rows for term in sample.terms)
    model.x = pyo.Param(model.rows, model.terms, initialize=dict(zip(keys, x, strict=True)), within=pyo.Any)


def add_by_row(model: Any, name: str, expressions: Sequence[Any]) -> None:
    model.add_component(name, pyo.Expression(model.rows, initialize=dict(zip(model.rows, expressions, strict=True))))


@dataclass(frozen=True)
class Formulation:
    """A problem under the min t-norm, with what its model is made from."""

    name: str
    sample: Sample
    coefficients: Coefficients
    fit: Trapezoid[Linear]
    y: Trapezoid[Linear]
    problem: Problem
    constraints: Hook
    h: float | None

    def model_without_rows(self, *, aliases: bool = False) -> Any:
        model = coefficient_model(self.name, self.coefficients, self.constraints, self.h, aliases=aliases)
        for name, relation in self.problem.relations(over_rows=False).items():
            _add_relation(model, name, relation, self.coefficients.variables(model))
        return model

    def model(self, extend: Hook) -> Any:
        """The complete model."""
        model = self.model_without_rows(aliases=True)
        variables = self.coefficients.variables(model)
        add_data(model, self.sample)
        written: dict[bytes, list[Any]] = {}  # triangular and symmetric fits repeat their parts
        for part in ("center", *PARTS):
            linear = getattr(self.fit, part)
            key = (linear.form + 0.0).tobytes()
            written[key] = written.get(key) or _expressions(linear, variables)
            add_by_row(model, f"fit_{part}", written[key])
        for name, relation in self.problem.relations(over_rows=True).items():
            _add_relation(model, name, relation, variables)
        terms = self.problem.terms
        errors = _add_absolute_values(model, [term for term in terms if term.kind == "absolute"], variables)
        objective = errors + sum(_written(model, term, variables) for term in terms if term.kind != "absolute")
        model.objective = pyo.Objective(expr=objective, sense=int(self.problem.sense))
        run_hook(model, "extend", extend)
        return model


def _expressions(linear: Linear, variables: list[Any], *, constants: bool = True) -> list[Any]:
    used = np.flatnonzero(linear.form[:, :-1].any(axis=0))
    matrix, expressions = linear.matrix(), []
    for row, constant in zip(matrix[:, used].tolist(), (matrix[:, -1] * constants).tolist(), strict=True):
        # One zero term keeps an all-zero row an expression, which Pyomo can compare.
        pairs = [(c, variables[j]) for c, j in zip(row, used.tolist(), strict=True) if c] or [(0.0, variables[0])]
        factors, chosen = map(list, zip(*pairs, strict=True))
        expressions.append(LinearExpression(constant=constant, linear_coefs=factors, linear_vars=chosen))
    return expressions


def _add_relation(model: Any, name: str, relation: Relation, variables: list[Any]) -> None:
    linear = relation.expression
    bodies, limits = _expressions(linear, variables, constants=False), (0.0 - linear.matrix()[:, -1]).tolist()
    index: Sequence[Hashable] = linear.labels if linear.table is None else model.rows
    rules = {
        key: body <= limit if relation.sense == "<=" else body >= limit if relation.sense == ">=" else body == limit
        for key, body, limit in zip(index, bodies, limits, strict=True)
    }
    is_total = list(rules) == [None]
    model.add_component(name, pyo.Constraint(expr=rules[None]) if is_total else pyo.Constraint(index, rule=rules))


def _written(model: Any, term: Term, variables: list[Any]) -> Any:
    expressions = _expressions(term.expression, variables)
    if term.kind == "total":
        return term.factor * expressions[0]
    weights = [1.0] * len(expressions) if term.expression.table is None else model.weight.values()
    return sum(term.factor * weight * error**2 for weight, error in zip(weights, expressions, strict=True))


def _add_absolute_values(model: Any, terms: list[Term], variables: list[Any]) -> Any:
    """|e| as over + under, with e = over - under and both non-negative."""
    if not terms:
        return 0
    model.errors = pyo.Set(initialize=range(len(terms)))
    model.over = pyo.Var(model.errors, model.rows, domain=pyo.NonNegativeReals)
    model.under = pyo.Var(model.errors, model.rows, domain=pyo.NonNegativeReals)
    model.error = pyo.Constraint(model.errors, model.rows)
    for k, term in enumerate(terms):
        for i, error in zip(model.rows, _expressions(term.expression, variables), strict=True):
            model.error[k, i] = error == model.over[k, i] - model.under[k, i]
    return sum(terms[k].factor * model.weight[i] * (model.over[k, i] + model.under[k, i]) for k, i in model.over)
