"""T_W fits whose complete model the user has changed."""

from dataclasses import replace
from typing import Any

import numpy as np
import pyomo.core as pyo
from pyomo.core.expr import identify_variables

from fuzzymodels.arrays import Floats
from fuzzymodels.data.sample import Sample
from fuzzymodels.errors import SolveError
from fuzzymodels.estimators.coordinates import Coordinates
from fuzzymodels.estimators.driver import Fit, compiled_model
from fuzzymodels.estimators.tw_search.descent import Descent, Point
from fuzzymodels.estimators.tw_search.finish import Ranges, smallest_spreads, started_at
from fuzzymodels.formulations.weakest import start_at
from fuzzymodels.solvers.api import by_component
from fuzzymodels.solvers.compile import component_key
from fuzzymodels.solvers.dispatch import Dispatcher
from fuzzymodels.solvers.program import Program
from fuzzymodels.solvers.result import Result
from fuzzymodels.solvers.scaling import normalised

_OWN_VARIABLES = ("fit_left", "fit_right", "selector")


def constraints_for_search(model: Any) -> Any:
    """Strip a complete model to the constraints that the search can keep, so that it starts near them.

    A fitted spread that the user constrains stays, as a variable above all its candidates. That is exact
    for an upper limit on the spread, and a relaxation for a lower limit.
    """
    for component in (*model.component_objects(pyo.Objective), model.at_most, model.one_candidate):
        component.deactivate()
    others = (
        c
        for c in model.component_data_objects(pyo.Constraint, active=True)
        if c.parent_component() is not model.at_least
    )
    used = {id(variable) for constraint in others for variable in identify_variables(constraint.expr)}
    for (side, row, _), constraint in model.at_least.items():
        spread = model.component(f"fit_{side}")[row]
        if id(spread) not in used and not spread.fixed and spread.ub is None:
            constraint.deactivate()
    return model


def solve_complete(
    model: Any, sample: Sample, descent: Descent, point: Point, dispatcher: Dispatcher
) -> tuple[Fit, Ranges]:
    """Solve the model from the search's point.

    With no NLP solver, that point stands if it is feasible and the objective is still the search's.
    """
    coefficients, size = descent.coordinates.coefficients, descent.size
    compiled = compiled_model(model, coefficients.variables(model), is_complete=True)
    searched = dict(zip(descent.names, descent.coordinates.variables(point.z).tolist(), strict=True))
    for variable in compiled.variables:
        variable.set_value(searched.get(component_key(variable), variable.value), skip_validation=True)
    found = compiled.values()[:size]

    def started(values: Floats) -> tuple[Coordinates, Program]:
        start_at(model, sample, coefficients, values)
        around = started_at(descent, point, replace(compiled.program, start=compiled.values()))
        return around, around.scaled_program()

    around, program = started(found)
    is_feasible = normalised(program).program.violation(program.start) < 1e-6
    points = [around.variables(program.start)] if is_feasible else []
    is_own_objective = getattr(compiled.objective, "expr", None) is model.loss and compiled.sense > 0
    if is_feasible and is_own_objective and not program.integer.any() and not dispatcher.can_solve("NLP"):
        stages = list(dispatcher.stages.values())
        result = Result("best found", stages[0].solver, stages[0].problem_class, np.nan, stages)
    else:
        is_global = dispatcher.choose(program.problem_class).spec.is_global
        failures = []
        for values in [found] if is_feasible or is_global else _wider_starts(sample, descent, found):
            around, program = started(values)
            try:
                solution = dispatcher.solve(program, warm=True, exact=is_global)
                points.append(around.variables(solution.x))
            except SolveError as error:
                failures.append(error)
        if len(points) == is_feasible:
            raise failures[0]
        result = dispatcher.result(program.problem_class, program.objective(solution.x), solution)
    variables = min(points, key=lambda x: compiled.sense * compiled.objective_at(x))
    ranges = Ranges()
    if is_own_objective:  # under another objective, a spread that changes no prediction may still matter
        column_of = {component_key(variable): column for column, variable in enumerate(compiled.variables)}
        z, ranges = smallest_spreads(
            descent, descent.coordinates.inverse(variables[[column_of[n] for n in descent.names]])
        )
        variables[:size] = descent.coordinates.variables(z)[:size]
    result.objective = compiled.objective_at(variables)
    added = by_component(zip(compiled.variables[size:], variables[size:], strict=True))
    result.variables = {name: values for name, values in added.items() if name not in _OWN_VARIABLES}
    return Fit(around.fuzzy(variables), result), ranges


def _wider_starts(sample: Sample, descent: Descent, found: Floats) -> list[Floats]:
    """The search ignores lower limits on spreads, and a local solver does badly from outside them.
    Wider spreads are likely to be inside."""
    coordinates = descent.coordinates
    is_spread, has_sign = coordinates.coefficients.is_spread, np.tile(coordinates.coefficients.signs != 0, 4)
    widest = max(sample.y.left.max(), sample.y.right.max()) / coordinates.sizes * (is_spread & ~has_sign)
    return [found, np.where(is_spread, 1.5 * found, found), *(found + share * widest for share in (0.5, 1.0))]
