"""Choose the coordinates in which a problem is first solved, from the data and from the whole objective."""

import numpy as np

from fuzzymodels.common.arrays import Floats
from fuzzymodels.engine.coordinates import Coordinates
from fuzzymodels.engine.problem import TRACED, Problem, Relation, Sum
from fuzzymodels.matrices.storage import outer_like, padded, stored, unit_vector
from fuzzymodels.solvers.program import Program


def first_coordinates(problem: Problem, program: Program, declared: Program) -> Coordinates:
    """`program` has what the problem says apart from the rows, and `declared` adds the objective's sums to that.

    Least squares on the data gives the origin, unless a penalty makes that worse than 0. On nearly dependent columns,
    such as a kernel's, it would lie so far out that no digits were left for the answer.
    """
    declaration, probe, convex_part = problem.declaration, _probe(problem, program), program.linear_part()
    may_mix = problem.path == TRACED and declaration.is_pure and declaration.is_reduced
    coordinates = Coordinates.of(declaration.response, program, probe, mix=may_mix)
    has_own_terms = convex_part.is_quadratic or convex_part.cost.any()
    penalty = _penalty(problem, convex_part, _point(coordinates)) if has_own_terms else 0.0
    if not declaration.is_reduced or (penalty > 0 and penalty > _gain(problem, _point(coordinates))):
        coordinates = coordinates.at_zero()
    elif penalty > 0:  # mixing knows only the data's columns
        coordinates = coordinates.unmixed()
    if not has_own_terms:
        return coordinates
    absolute = (term for term in problem.sums if term.kind == "abs" and term.limit is None)
    return coordinates.within_means(declared.linear_part(), sum(term.value(_point(coordinates)) for term in absolute))


def _point(coordinates: Coordinates) -> Floats:
    """Return the origin, with 0 for the variables that are not the response's."""
    return np.append(coordinates.origin, np.zeros(coordinates.program.size - len(coordinates.origin)))


def _penalty(problem: Problem, program: Program, x: Floats) -> float:
    """Return by how much the objective, without its traced sums, is worse at x than at 0."""
    is_split = ~np.array(list(map(problem.compiled.is_own, problem.compiled.constraints)), dtype=bool)
    prices = program.row_prices()[is_split]

    def value(point: Floats) -> float:
        absolute_values = np.maximum(program.row_violations(point)[is_split], 0.0)
        return program.objective(point) + float(prices @ absolute_values)

    return value(x) - value(0 * x)


def _gain(problem: Problem, x: Floats) -> float:
    """Return by how much the objective's traced sums are better at x than at 0."""
    return sum(term.value(0 * x) - term.value(x) for term in problem.sums if term.limit is None)


def _probe(problem: Problem, program: Program) -> Program:
    """Add a few rows of the data, which show the size of the variables that are not the response's."""
    if program.size == len(problem.declaration.response.keys):
        return program
    rows = problem.declaration.sample.table.extreme_rows
    owners: list[Relation | Sum] = [*problem.relations, *problem.sums]
    for owner in owners:
        matrix = padded(stored(owner.expression.matrix(rows)[:, :-1]), (len(rows), program.size))
        if (limit := getattr(owner, "limit", None)) is not None:
            in_limit = outer_like(matrix, np.ones(len(rows)), unit_vector(limit, program.size))
            matrix = abs(matrix) * owner.expression.table.sums[0] - in_limit
        program = program.with_rows(matrix, np.full(len(rows), -np.inf), np.zeros(len(rows)))
    return program
