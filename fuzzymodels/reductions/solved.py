"""Read the fit out of a model that was solved elsewhere."""

import numpy as np
import pyomo.core as pyo

from fuzzymodels.declaration.changes import refuse_disagreement
from fuzzymodels.declaration.model import Declaration
from fuzzymodels.errors import InputError
from fuzzymodels.reductions.coordinates import Coordinates
from fuzzymodels.reductions.paths import whole
from fuzzymodels.reductions.report import Fit, describe
from fuzzymodels.solvers.result import Result
from fuzzymodels.solvers.scaling import constraint_sizes

_FEASIBLE = 1e-5  # in units of the fit's errors; other solvers' default tolerances are near 1e-6
_NOISE = 10  # likewise, times our own


def fit_in(declaration: Declaration, model: pyo.Block) -> Fit:
    """The point is checked for feasibility only, so its status is "best found"."""
    sample, response = declaration.sample, declaration.response
    problem = whole(declaration, "it was solved elsewhere", model)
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
    scaled, (origin, basis) = coordinates.scaled_program(), coordinates.substitution
    z = (x - origin) / basis.diagonal()
    allowed = _FEASIBLE * constraint_sizes(scaled) * (1 + np.abs(z).max())
    broken = [compiled.constraints[row] for row in np.flatnonzero(~(scaled.row_violations(z) <= allowed))]
    outside = np.maximum(scaled.lower - z, z - scaled.upper) > _FEASIBLE
    broken += [
        compiled.variables[j]
        for j in np.flatnonzero(outside | (scaled.integer & (np.abs(x - np.round(x)) > _FEASIBLE)))
    ]
    if broken:
        raise InputError(f"The model's values are not feasible: they break {broken[0].name}.")
    objective = compiled.objective_at(x)
    result = Result("best found", "external", compiled.program.problem_class, objective, [], message="solved elsewhere")
    describe(result, problem, x)
    predictor = response.predictor(x, _NOISE * coordinates.noise)
    refuse_disagreement(model, response, predictor.predict(sample.x), every_row=True)
    return Fit(predictor, result, compiled)
