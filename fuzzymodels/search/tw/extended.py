"""This module fits T_W where the user has changed the complete model."""

from dataclasses import replace
from typing import Any

import numpy as np
import pyomo.core as pyo
from pyomo.core.expr import identify_variables

from fuzzymodels.common.arrays import Floats
from fuzzymodels.common.errors import InputError, SolveError
from fuzzymodels.declaration.changes import refuse_disagreement, refuse_edits
from fuzzymodels.declaration.model import Declaration
from fuzzymodels.engine.coordinates import Coordinates
from fuzzymodels.engine.fit import Fit
from fuzzymodels.engine.paths import whole
from fuzzymodels.responses.weakest import WeakestResponse
from fuzzymodels.search.tw.descent import Descent, Point
from fuzzymodels.search.tw.finish import (
    Unidentified,
    in_search_variables,
    load_named,
    smallest_spreads,
    start_at,
    started_at,
)
from fuzzymodels.solvers.compile import Compiled, component_key
from fuzzymodels.solvers.dispatch import Solvers
from fuzzymodels.solvers.last_check import Claim
from fuzzymodels.solvers.program import Program, Solution
from fuzzymodels.solvers.scaling import normalised

_OWN_VARIABLES = ("fit_left", "fit_right", "selector")
_MAX_SPREAD = ("at_least", "at_most", "one_candidate")
_START_VIOLATION = 1e-6  # the search's point stands if it breaks the complete model by less
_WARM_TOLERANCES = 10  # times the usual ones: the max-spread constraints leave a local solver no interior


def kept_constraints(declaration: Declaration, *, is_standard: bool) -> Compiled:
    """Compile the constraints that the search keeps: those on the coefficients, and those on the rows where it can."""
    model = declaration.without_rows() if is_standard else _constraints_for_search(declaration.pyomo())
    compiled = Compiled(model, declaration.response.variables(model))
    if compiled.objective is not None:
        raise InputError("constraints= cannot add an objective; use extend= for that.")
    if compiled.special_sets:
        raise InputError("The T_W search cannot keep SOS constraints: use binary variables instead.")
    return compiled


def _constraints_for_search(model: Any) -> Any:
    """Strip a complete model to the constraints that the search can keep, so that it starts near them.

    A fitted spread that the user constrains stays, as a variable above all its candidates. That is exact
    for an upper limit on the spread, and a relaxation for a lower limit.
    """
    refuse_edits(model)
    if missing := [name for name in _MAX_SPREAD if not hasattr(model, name)]:
        raise InputError(f"A T_W model needs {missing[0]}, which ties each spread to its largest candidate.")
    vars(model).pop("as_declared", None)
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
    declaration: Declaration, descent: Descent, point: Point, solvers: Solvers
) -> tuple[Fit, Unidentified]:
    """Solve the model from the search's point. That point stands if it is feasible and nothing better is found."""
    problem = whole(declaration, "the T_W model was changed")
    size = descent.size
    compiled, model, response = problem.compiled, problem.compiled.model, declaration.response
    assert isinstance(response, WeakestResponse)
    load_named(compiled, descent, descent.coordinates.variables(point.z))
    found = compiled.values()[:size]

    def started(values: Floats) -> tuple[Coordinates, Program]:
        start_at(model, response, values)
        around = started_at(descent, point, replace(compiled.program, start=compiled.values()))
        return around, around.scaled_program()

    around, program = started(found)
    is_feasible = normalised(program).program.violation(program.start) < _START_VIOLATION
    is_own_objective = getattr(compiled.objective, "expr", None) is getattr(model, "loss", 0) and compiled.sense > 0
    points = [around.variables(program.start)] if is_feasible else []
    solutions: list[tuple[Program, Solution]] = []
    failures: list[SolveError] = []
    can_stand_alone = is_feasible and is_own_objective and not program.integer.any()
    if not can_stand_alone or solvers.can_solve("NLP"):
        is_global = solvers.choose(program.problem_class).spec.is_global
        starts = [found] if is_feasible or is_global else _wider_starts(descent, found)
        for values in starts:
            around, program = started(values)
            try:
                solutions.append((program, solvers.solve(program, warm=True)))
                points.append(around.variables(solutions[-1][1].x))
            except SolveError as error:
                failures.append(error)
        if not points or (not solutions and not is_own_objective and not solvers.limits.is_up):
            raise failures[0]
    x = min(points, key=lambda x: compiled.sense * compiled.objective_at(x))
    objective = compiled.objective_at(x)
    ranges = Unidentified()
    if is_own_objective:  # under another objective, a spread that changes no prediction may still matter
        z, ranges = smallest_spreads(descent, in_search_variables(compiled, descent, x))
        x[:size] = descent.coordinates.variables(z)[:size]
    if solutions:
        program, solution = min(solutions, key=lambda pair: pair[0].objective(pair[1].x))
        claim = solvers.claim(program.problem_class, objective, solution)
    else:
        stage = next(iter(solvers.stages.values()))
        claim = Claim(stage.solver, stage.problem_class, objective)
    own = (column for column, variable in enumerate(compiled.variables) if component_key(variable)[0] in _OWN_VARIABLES)
    problem = replace(problem, helpers=frozenset(own))
    predictor = response.predictor(x, descent.coordinates.noise)
    claim = replace(claim, rounding=descent.reporting_noise)
    fit = Fit(declaration, predictor, problem, x, _WARM_TOLERANCES * around.units, claim)
    compiled.load(x)
    refuse_disagreement(model, response, fit.fitted)
    return fit, ranges


def _wider_starts(descent: Descent, found: Floats) -> list[Floats]:
    """The search ignores lower limits on spreads, and a local solver does badly from outside them.

    Wider spreads are likely to be inside.
    """
    response, is_spread = descent.response, descent.coordinates.layout.is_spread
    y = response.sample.y
    has_sign = response.signs[response.term_of] != 0
    widest = np.where(is_spread & ~has_sign, max(y.left.max(), y.right.max()) / descent.coordinates.sizes, 0.0)
    return [found, np.where(is_spread, 1.5 * found, found), *(found + share * widest for share in (0.5, 1.0))]
