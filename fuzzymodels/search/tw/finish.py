"""These steps lead from the search's best point to the reported T_W fit."""

from collections.abc import Hashable
from dataclasses import replace
from typing import Any

import numpy as np

from fuzzymodels.common.arrays import Floats
from fuzzymodels.declaration.model import Declaration
from fuzzymodels.engine.coordinates import Coordinates
from fuzzymodels.responses.weakest import SIDES, WeakestResponse
from fuzzymodels.search.tw.descent import Descent, Point
from fuzzymodels.solvers.compile import Compiled, component_key
from fuzzymodels.solvers.dispatch import Solvers
from fuzzymodels.solvers.program import Program

Unidentified = dict[tuple[Hashable, str], tuple[float, float]]
_RUNNING = 0.9  # a smaller share of the largest candidate cannot overtake it in the final NLP
_TIE = 1e-3  # the search has brought the candidates that tie at the optimum closer than this
_LEAST_UNIT = 1e-2  # as a share of the search's
_SAME_SPREAD = 1e-7  # in units; a candidate that exceeds the others by less is not the largest


def finish(descent: Descent, point: Point, declaration: Declaration, solvers: Solvers) -> Point:
    """Solve the declared NLP from the point.

    Only the rows near a tie are written out. On the others the loss is a quadratic.
    """
    sample, variables = descent.response.sample, descent.coordinates.variables(point.z)
    tied = descent.models.ties(point.z, descent.blocks, 4 + descent.size // 4, within=_TIE)[0]
    rows = np.unique(tied % len(sample)) if len(tied) else np.zeros(1, np.intp)  # one row keeps the model an NLP
    response = descent.response.on_rows(sample.take(rows))
    model = replace(declaration, response=response).pyomo()
    start_at(model, response, variables[: descent.size])
    for side, i, k in model.candidates:
        if model.candidate[side, i, k]() < _RUNNING * model.component(f"fit_{side}")[i].value:
            model.selector[side, i, k].fix(0)
            model.at_least[side, i, k].deactivate()
    compiled = Compiled(model, response.variables(model))
    load_named(compiled, descent, variables)

    around = started_at(descent, point, replace(compiled.program, start=compiled.values()))
    local = replace(descent, coordinates=around, program=around.scaled_program())
    others = descent.without(np.append(rows, len(sample) + rows))
    program = local.models.with_largest_fixed(local.program, local.program.start, others)
    found = around.variables(solvers.solve(program, warm=True, exact=False).x)
    return descent.towards(point, in_search_variables(compiled, descent, found))


def start_at(m: Any, response: WeakestResponse, v: Floats) -> None:
    """Start a complete model at the coefficients v, with the spreads and selectors that belong to them."""
    for variable, value in zip(response.variables(m), v.tolist(), strict=True):
        if not variable.fixed:
            variable.set_value(value, skip_validation=True)
    response.start_rows(m)


def load_named(compiled: Compiled, descent: Descent, variables: Floats) -> None:
    """Give the search's values to the variables of the same names."""
    searched = dict(zip(descent.names, variables.tolist(), strict=True))
    for variable in compiled.variables:
        variable.set_value(searched.get(component_key(variable), variable.value), skip_validation=True)


def in_search_variables(compiled: Compiled, descent: Descent, x: Floats) -> Floats:
    column_of = {component_key(variable): column for column, variable in enumerate(compiled.variables)}
    return descent.coordinates.inverse(x[[column_of[name] for name in descent.names]])


def started_at(descent: Descent, point: Point, program: Program) -> Coordinates:
    """Return coordinates for a nonlinear program that starts at the point, in units of the errors there."""
    coordinates = descent.coordinates
    error = np.sqrt(point.loss / descent.sides.weights.sum())
    origin = program.start[: descent.size]
    unit = max(error, _LEAST_UNIT * coordinates.unit)
    return replace(
        coordinates, program=program, probe=program, origin=origin, unit=unit, shape=np.diag(1 / coordinates.sizes)
    )


def smallest_spreads(descent: Descent, z: Floats) -> tuple[Floats, Unidentified]:
    """Lower each spread that is largest on no side as far as allowed, and give its range of equal fits."""
    sides, v = descent.sides, descent.variables(z)
    candidates = sides.candidates(v)
    noise = _SAME_SPREAD * descent.coordinates.unit
    fitted = candidates.max(axis=0)
    idle = []
    for j in reversed(range(sides.terms)):  # of two spreads that could serve, the earlier term keeps its own
        candidates[j] = 0.0
        others = candidates.max(axis=0)
        for side, column, factors in zip(SIDES, sides.on[j], sides.factors[j], strict=True):
            if (factors * v[column] <= others + noise).all():
                lowered = descent.with_spread(z, column, descent.room(z, column)[0])
                z = lowered if descent.is_allowed(lowered) else z
                idle.append((j, side, column, factors))
        v = descent.variables(z)
        candidates[j] = sides.candidate(v, j)
    ranges = {}
    for j, side, column, factors in sorted(idle, key=lambda item: item[:2]):
        high = (fitted[factors > 0] / factors[factors > 0]).min(initial=float(descent.room(z, column)[1]))
        if high - v[column] > 10 * noise / descent.coordinates.sizes[column]:
            ranges[descent.response.terms[j], side] = max(float(v[column]), 0.0), float(high)
    return z, ranges
