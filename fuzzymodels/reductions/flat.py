"""A traced linear problem on all its rows, as a Pyomo model without the data and the `fit_*` expressions."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import pyomo.core as pyo

from fuzzymodels.declaration.model import Declaration
from fuzzymodels.errors import InputError
from fuzzymodels.expressions.symbols import UntraceableError
from fuzzymodels.reductions.paths import traced
from fuzzymodels.reductions.problem import Problem
from fuzzymodels.responses.response import linear_expressions
from fuzzymodels.solvers.compile import component_key
from fuzzymodels.storage import column_of


def flat_model(declaration: Declaration) -> Any:
    """The complete model's variables and constraints, under their names. None if the trace cannot give those."""
    try:
        problem = traced(declaration)
    except (UntraceableError, InputError):  # a model that cannot be fitted may still be written
        return None
    if not _is_plain(problem):
        return None
    m = pyo.ConcreteModel()
    x = _add_variables(m, problem.compiled.variables)
    _add_constraints(m, problem, x)
    _add_objective(m, problem, x)
    return m


def _add_variables(m: Any, originals: list[Any]) -> list[Any]:
    keys = list(map(component_key, originals))
    for name, by_index in _by_name(keys, originals).items():
        m.add_component(name, pyo.Var(*_index_sets(by_index)))
    x = [m.component(name)[index] for name, index in keys]
    for variable, original in zip(x, originals, strict=True):
        variable.domain, variable.bounds = original.domain, original.bounds
        if original.fixed:
            variable.fix(original.value)
    return x


def _add_constraints(m: Any, problem: Problem, x: list[Any]) -> None:
    program, keys = problem.compiled.program, list(map(component_key, problem.compiled.constraints))
    rows = list(map(_limited, linear_expressions(program.matrix, x), program.row_lower, program.row_upper))
    for relation in problem.relations:
        matrix = relation.expression.matrix()
        keys += [(relation.name, relation.index(row)) for row in problem.declaration.sample.positions.tolist()]
        rows += map(_limited, linear_expressions(matrix[:, :-1], x), *relation.bounds(column_of(matrix, -1)))
    for name, by_index in _by_name(keys, rows).items():
        m.add_component(name, pyo.Constraint(*_index_sets(by_index), rule=by_index.get(None, by_index)))


def _add_objective(m: Any, problem: Problem, x: list[Any]) -> None:
    compiled, program = problem.compiled, problem.compiled.program
    cost = np.append(program.cost, program.offset)
    for term in problem.sums:
        total = term.factor * term.expression.total()
        cost[: len(total) - 1] += total[:-1]
        cost[-1] += total[-1]
    cost *= compiled.sense
    objective = linear_expressions(cost[None, :-1], x)[0] + float(cost[-1])
    m.add_component(compiled.objective.name, pyo.Objective(expr=objective, sense=compiled.objective.sense))


def _is_plain(problem: Problem) -> bool:
    """Linear, with no block, and with nothing in the place of an absolute value."""
    compiled = problem.compiled
    if compiled.program.problem_class not in ("LP", "MILP"):
        return False
    components = [*compiled.variables, *compiled.constraints, compiled.objective]
    return (
        all(component.parent_block() is compiled.model for component in components)
        and all(term.kind == "linear" for term in problem.sums)
        and len({(relation.name, relation.key) for relation in problem.relations}) == len(problem.relations)
    )


def _by_name(keys: list[tuple[str, Hashable]], values: list[Any]) -> dict[str, dict[Hashable, Any]]:
    named: dict[str, dict[Hashable, Any]] = {}
    for (name, index), value in zip(keys, values, strict=True):
        named.setdefault(name, {})[index] = value
    return named


def _index_sets(by_index: dict[Hashable, Any]) -> list[Any]:
    return [] if None in by_index else [pyo.Set(initialize=list(by_index), dimen=None)]


def _limited(body: Any, lower: float, upper: float) -> Any:
    lower, upper = float(lower) + 0.0, float(upper) + 0.0  # or a file would have -0.0
    if lower == upper:
        return body == upper
    return body <= upper if lower == -np.inf else body >= lower if upper == np.inf else (lower, body, upper)
