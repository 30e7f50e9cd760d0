"""Choose a declaration's path: traced where that says the same as the complete model, and whole otherwise."""

from contextlib import suppress
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np
import pyomo.core as pyo

from fuzzymodels.common.arrays import Floats
from fuzzymodels.common.errors import FuzzyModelsError, InputError
from fuzzymodels.declaration.changes import refuse_edits, refuse_shifts
from fuzzymodels.declaration.model import Declaration
from fuzzymodels.engine.forms import with_data
from fuzzymodels.engine.problem import DIRECT, WHOLE, Problem
from fuzzymodels.engine.trace import trace
from fuzzymodels.expressions.symbols import UntraceableError
from fuzzymodels.solvers.compile import Compiled, component_key, within_bounds
from fuzzymodels.solvers.limits import Limits

_SPACED_ROWS, _EXTREME_ROWS = 6, 6  # on which a user's trace is checked
_SMALL_STEP = 0.1
_AGREEMENT = 1e-9
MOST_WRITTEN_ROWS = 20_000  # beyond these, even the plainest route solves a working set


def problem_of(declaration: Declaration, limits: Limits, *, may_curve: bool = False) -> Problem:
    try:
        return traced(declaration, limits, may_curve=may_curve)
    except UntraceableError as stop:
        return whole(declaration, str(stop))


def problem_to_read(declaration: Declaration, limits: Limits, path: str = DIRECT) -> Problem:
    """Return the problem for an answer that is known already. Its rules need not be linear to be evaluated."""
    if replace(declaration, constraints=None).is_pure:
        with suppress(UntraceableError):
            found = trace(declaration)
            if found.compiled is not None:
                return Problem(declaration, found.compiled, path, trace=found)
    return replace(problem_of(declaration, limits.without_time_limit()), path=path, reason="")


def traced(declaration: Declaration, limits: Limits, *, may_curve: bool = False) -> Problem:
    """This raises UntraceableError, with the reason."""
    if declaration.override is not None:
        raise UntraceableError("build() is overridden")
    if declaration.extend is not None:
        raise UntraceableError("extend= works on the complete model")
    if not declaration.is_reduced and len(declaration.sample) <= MOST_WRITTEN_ROWS:
        raise UntraceableError("the answer of the traced model failed the last check")
    problem = with_data(trace(declaration), declaration, limits, may_curve=may_curve)
    if problem.compiled.special_sets or problem.compiled.suffixes:
        raise UntraceableError("it has SOS constraints or suffixes")
    if problem.is_curved:
        _check_curves(problem)
    if declaration.fingerprint is None:
        _check_on_real_rows(declaration, limits, is_curved=problem.is_curved)
    return problem


def _check_curves(problem: Problem) -> None:
    """Pyomo drops a variable from a row where its factor is 0. A template cannot, so sqrt(0 * v) has no slope there."""
    program = problem.program
    if program.integer.any():
        raise UntraceableError("it has integers, and rows that are not linear")
    x = np.clip(program.start + _small_steps(problem.declaration, program.size), program.lower, program.upper)
    for batch in [*problem.curved_sums, *(relation.batch for relation in problem.curved_relations)]:
        if not (np.isfinite(batch.values(x)).all() and np.isfinite(batch.jacobian(x)).all()):
            raise UntraceableError("a rule or its slope is undefined in some row, near the start")


def _small_steps(declaration: Declaration, count: int) -> Floats:
    """Return arbitrary steps of the variables, whose products with the data make no exponential overflow."""
    largest = float(abs(declaration.sample.table.columns).max())
    return _SMALL_STEP / largest * np.random.default_rng(0).uniform(0.5, 1.5, count)


def whole(declaration: Declaration, reason: str, model: Any = None) -> Problem:
    """`model` is the declaration's complete model, if it is built already."""
    model = declaration.pyomo() if model is None else model
    refuse_edits(model)
    try:
        variables = declaration.response.variables(model)
    except (AttributeError, KeyError, TypeError):
        names = ", ".join(dict.fromkeys(name for name, _ in declaration.response.keys))
        raise InputError(f"The model must be a Pyomo model with the variables {names}, for every term.") from None
    compiled = Compiled(model, variables)
    if compiled.objective is None:
        raise InputError("The model has no active objective.")
    refuse_shifts(compiled, declaration.response)
    return Problem(declaration, compiled, WHOLE, reason)


def _check_on_real_rows(declaration: Declaration, limits: Limits, *, is_curved: bool) -> None:
    """On a few rows and at an arbitrary point, the trace must give the values of the complete model."""
    sample = declaration.sample
    spaced = np.linspace(0, len(sample) - 1, _SPACED_ROWS).astype(np.intp)
    few = declaration.on_rows(sample.take(np.union1d(spaced, sample.table.extreme_rows[:_EXTREME_ROWS])))
    problem = with_data(trace(few), few, limits, may_curve=is_curved)
    try:
        model = few.pyomo()
    except FuzzyModelsError:
        raise UntraceableError("it needs all rows") from None
    real = whole(few, "", model).compiled
    own = [variable for variable in real.variables if real.is_own(variable)]
    if is_curved:  # Far from its start, a curve may be undefined.
        numbers = np.array([v.value or 0.0 for v in own]) + _small_steps(declaration, len(own))
    else:
        numbers = np.random.default_rng(0).uniform(0.5, 1.5, len(own))
    pairs = zip(own, numbers.tolist(), strict=True)
    point = {component_key(v): v.value if v.fixed else within_bounds(v, number) for v, number in pairs}
    for variable in own:
        variable.set_value(point[component_key(variable)], skip_validation=True)
    expected = {component_key(c): _violation(c) for c in real.constraints if real.is_own(c)}
    expected["", None] = pyo.value(real.objective, exception=False)
    found = _traced_values(problem, point)
    values, reference = (np.array([side.get(key) for key in expected], dtype=float) for side in (found, expected))
    floor = _AGREEMENT * np.abs(sample.y.center).max()
    if found.keys() != expected.keys() or not np.allclose(values, reference, _AGREEMENT, floor, equal_nan=True):
        raise UntraceableError("its rules say something else on real rows than on a symbolic one")


def _traced_values(problem: Problem, point: dict[Any, float]) -> dict[Any, Any]:
    compiled = problem.compiled
    x: Floats = np.array([point.get(component_key(variable), 1.0) for variable in compiled.variables])
    for term in problem.sums:
        if term.limit is not None:
            x[term.limit] = term.value(x)
    compiled.load(x)
    found: dict[Any, Any] = {component_key(c): _violation(c) for c in compiled.constraints if compiled.is_own(c)}
    rest = pyo.value(compiled.objective, exception=False)
    sums = compiled.sense * sum(term.value(x) for term in problem.sums if term.limit is None)
    sums += sum(batch.values(x).sum() for batch in problem.curved_sums)
    found["", None] = rest + sums if isinstance(rest, int | float) else None
    positions = problem.declaration.sample.positions.tolist()
    linear = [(relation, relation.expression.values(x)) for relation in problem.relations]
    curved = [(relation, relation.batch.values(x)) for relation in problem.curved_relations]
    for relation, values in chain(linear, curved):
        for position, value in zip(positions, relation.excess(values).tolist(), strict=True):
            key = relation.name, relation.index(position)
            found[key] = max(found.get(key, value), value)
    return found


def _violation(constraint: Any) -> float | None:
    body = pyo.value(constraint.body, exception=False)
    if not isinstance(body, int | float):
        return None
    lower, upper = (
        -np.inf if constraint.lb is None else constraint.lb,
        np.inf if constraint.ub is None else constraint.ub,
    )
    return max(lower - body, body - upper)
