"""Read the fit out of a model that was solved elsewhere."""

from dataclasses import replace

import numpy as np
import pyomo.core as pyo

from fuzzymodels.common.errors import InputError
from fuzzymodels.declaration.changes import refuse_disagreement
from fuzzymodels.declaration.model import Declaration, droppable_constraints
from fuzzymodels.engine.coordinates import Coordinates
from fuzzymodels.engine.fit import Fit
from fuzzymodels.engine.paths import whole
from fuzzymodels.engine.problem import Problem
from fuzzymodels.responses.coefficients import FuzzyCoefficients
from fuzzymodels.responses.predictors import Predictor
from fuzzymodels.solvers.last_check import Claim, broken_constraint

_LOOSER = 10  # times our own tolerances, since other solvers' defaults are near 1e-6


def fit_in(declaration: Declaration, model: pyo.Block) -> Fit:
    """The point is checked for feasibility only, so its status is "best found"."""
    sample, response = declaration.sample, declaration.response
    if isinstance(response, FuzzyCoefficients):  # any signs will do, since only the coefficients are read
        response = response.with_signs(0 * response.signs)
    problem = whole(replace(declaration, response=response), "it was solved elsewhere", model)
    compiled = problem.compiled
    observed = getattr(model, "y_center", None)
    if observed is not None and [pyo.value(y) for y in observed.values()] != sample.y.center.tolist():
        raise InputError("The model was built for another y, or for other rows.")
    used = {*compiled.program.slopes(compiled.values())[1].tolist(), *np.flatnonzero(compiled.program.cost).tolist()}
    for column, variable in enumerate(compiled.variables):
        if variable.value is None and column in used and compiled.is_own(variable):
            raise InputError(f"{variable.name} has no value: solve the model, and load its solution, first.")
    x = compiled.values()
    coordinates = Coordinates.of(response, compiled.program, mix=False)
    predictor = response.predictor(x, _LOOSER * coordinates.noise)
    claim = Claim("external", compiled.program.problem_class, compiled.objective_at(x), message="solved elsewhere")
    broken, _ = broken_constraint(compiled, x, units := _LOOSER * (coordinates.units + np.abs(x)))
    if broken:
        raise InputError(f"The model's values are not feasible: {broken}.")
    fit = Fit(_as_solved(problem, predictor), predictor, problem, x, units, claim)
    refuse_disagreement(model, response, fit.fitted, every_row=True)
    return fit


def _as_solved(problem: Problem, predictor: Predictor) -> Declaration:
    """Return the declaration with the signs that the coefficients have, and the rows that the model leaves out."""
    declaration, response = problem.declaration, problem.declaration.response
    if isinstance(response, FuzzyCoefficients):
        low, high = predictor.coefficients().support
        is_fuzzy = np.isin(np.arange(len(low)), response.sample.fuzzy_terms)
        signs = 1.0 * is_fuzzy * np.where(low >= 0, 1.0, np.where(high <= 0, -1.0, 0.0))
        declaration = replace(declaration, response=response.with_signs(signs))
    inactive = {position for position, row in droppable_constraints(problem.compiled.model) if not row.active}
    return declaration.exempting(declaration.sample.positions.get_indexer(list(inactive)).tolist())
