"""T_W fits whose complete model the user has changed."""

from dataclasses import replace
from typing import Any

import numpy as np
import pyomo.core as pyo
from pyomo.core.expr import identify_variables

from fuzzymodels.estimators.driver import Fit, compiled_model
from fuzzymodels.estimators.tw_descent import Descent, Point
from fuzzymodels.estimators.tw_finish import started_at
from fuzzymodels.formulations.sample import Sample
from fuzzymodels.formulations.weakest import start_at
from fuzzymodels.solvers.api import by_component
from fuzzymodels.solvers.compile import component_key
from fuzzymodels.solvers.dispatch import Dispatcher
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


def solve_complete(model: Any, sample: Sample, descent: Descent, point: Point, dispatcher: Dispatcher) -> Fit:
    """Solve the model from the search's point.

    With no NLP solver, that point stands if it is feasible and the objective is still the search's.
    """
    coefficients = descent.coordinates.coefficients
    size, found = coefficients.size, descent.coordinates.variables(point.z)
    compiled = compiled_model(model, coefficients.variables(model), is_complete=True)
    searched = dict(zip(descent.names, found.tolist(), strict=True))
    for variable in compiled.variables[size:]:
        variable.set_value(searched.get(component_key(variable), variable.value), skip_validation=True)
    start_at(model, sample, coefficients, found[:size])
    program = replace(compiled.program, start=compiled.values())
    around = started_at(descent.coordinates, program)
    scaled = around.scaled_program()
    z, is_feasible = scaled.start, normalised(scaled)[0].violation(scaled.start) < 1e-6
    is_own_objective = getattr(compiled.objective, "expr", None) is model.loss and compiled.sense > 0
    if is_feasible and is_own_objective and not program.integer.any() and not dispatcher.can_solve("NLP"):
        stages = list(dispatcher.stages.values())
        result = Result("best found", stages[0].solver, stages[0].problem_class, np.nan, stages)
    else:
        solved = dispatcher.solve(scaled, warm=True).x
        result = dispatcher.result(program.problem_class, np.nan)
        if not is_feasible or result.status == "optimal" or scaled.objective(solved) < scaled.objective(z):
            z = solved
    variables = around.variables(z)
    result.objective = compiled.objective_at(variables)
    added = by_component(zip(compiled.variables[size:], variables[size:], strict=True))
    result.variables = {name: values for name, values in added.items() if name not in _OWN_VARIABLES}
    return Fit(around.fuzzy(variables), result)
