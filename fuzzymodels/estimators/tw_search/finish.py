"""From the search's best point to the reported T_W fit."""

from collections.abc import Hashable
from dataclasses import replace
from typing import Any

import numpy as np
import pyomo.core as pyo

from fuzzymodels.arrays import Floats
from fuzzymodels.estimators.coordinates import Coordinates
from fuzzymodels.estimators.driver import compiled_model
from fuzzymodels.estimators.tw_search.descent import Descent, Point
from fuzzymodels.formulations.weakest import SIDES, add_maximum, objects, start_maximum
from fuzzymodels.solvers.dispatch import Dispatcher
from fuzzymodels.solvers.program import Program

Ranges = dict[tuple[Hashable, str], tuple[float, float]]


def finish(descent: Descent, point: Point, model: Any, dispatcher: Dispatcher) -> Point:
    """Solve the exact NLP from the point, on a model of the coefficients.

    Only the sides near a tie need variables of their own. On the others the loss is a quadratic.
    """
    coefficients, coordinates = descent.coordinates.coefficients, descent.coordinates
    close, running = descent.ties(point.z, 8 + descent.size // 2)
    if len(close) == 0:  # keep one side, so that the class of the model does not depend on the data
        close, running = np.zeros(1, dtype=np.intp), np.ones((len(descent.sides.first), 1), dtype=bool)
    tied, variables = descent.sides.take(close), coordinates.variables(point.z)
    v = objects(coefficients.variables(model))
    known = compiled_model(model, list(v), is_complete=False)
    known.load(variables)
    keys = [(SIDES[side], row) for side, row in (divmod(i, len(descent.sides) // 2) for i in close.tolist())]
    model.tied_spread = pyo.Var(keys)
    spreads = [model.tied_spread[key] for key in keys]
    add_maximum(model, tied, keys, spreads, v, running)
    start_maximum(model, tied, keys, spreads, variables)
    model.objective = pyo.Objective(expr=tied.loss(descent.distance, tied.core(v), objects(spreads)))
    program = compiled_model(model, known.variables, is_complete=True).program

    around = started_at(descent, point, program)
    local = replace(descent, coordinates=around, program=around.scaled_program())
    start = local.program.start
    found = dispatcher.solve(local.model(local.program, start, descent.without(close)), warm=True, exact=False).x
    return descent.towards(point, coordinates.inverse(around.variables(found)[: len(variables)]))


def started_at(descent: Descent, point: Point, program: Program) -> Coordinates:
    """Coordinates for a nonlinear program that starts at the point, in units of the errors there."""
    coordinates, error = descent.coordinates, np.sqrt(point.loss / descent.sides.weights.sum())
    origin, unit = program.start[: descent.size], max(error, 1e-2 * coordinates.unit)
    return replace(coordinates, program=program, origin=origin, unit=unit, shape=np.diag(1 / coordinates.sizes))


def smallest_spreads(descent: Descent, z: Floats) -> tuple[Floats, Ranges]:
    """Lower each spread that is largest on no side as far as allowed, and give its range of equal fits."""
    sides, z, v = descent.sides, z.copy(), descent.variables(z)
    candidates, noise = sides.candidates(v), 1e-7 * descent.coordinates.unit
    fitted, idle = candidates.max(axis=0), []
    for k in reversed(range(sides.terms)):  # of two spreads that could serve, the earlier term keeps its own
        candidates[k] = 0.0
        others = candidates.max(axis=0)
        for side, column, factors in zip(
            SIDES, (sides.first[k], sides.second[k]), (sides.a[k], sides.b[k]), strict=True
        ):
            if (factors * v[column] <= others + noise).all():
                lowered = z.copy()
                lowered[column] += (descent.room(z, column)[0] - v[column]) / descent.basis[column, column]
                z = lowered if descent.is_allowed(lowered) else z
                idle.append((k, side, column, factors))
        v = descent.variables(z)
        candidates[k] = sides.candidate(k, v)
    ranges, terms = {}, descent.coordinates.coefficients.terms
    for k, side, column, factors in sorted(idle, key=lambda item: item[:2]):
        high = (fitted[factors > 0] / factors[factors > 0]).min(initial=descent.room(z, column)[1])
        if high - v[column] > 10 * noise / descent.coordinates.sizes[column]:
            ranges[terms[k], side] = max(float(v[column]), 0.0), float(high)
    return z, ranges
