"""Choose the coordinates in which a problem is first solved, from the data and from the whole objective."""

import numpy as np

from fuzzymodels.common.arrays import Floats
from fuzzymodels.engine.coordinates import Coordinates
from fuzzymodels.engine.curved_rows import CurvedRows
from fuzzymodels.engine.problem import TRACED, Problem, Relation, Sum
from fuzzymodels.matrices.storage import outer_like, padded, stored, unit_vector
from fuzzymodels.solvers.program import Program


def first_coordinates(problem: Problem, program: Program, declared: Program) -> Coordinates:
    """`program` has what the problem says apart from the rows, and `declared` adds the objective's sums to that.

    Least squares on the data gives the origin, unless a penalty makes that worse than 0. On nearly dependent columns,
    such as a kernel's, it would lie so far out that no digits were left for the answer.
    """
    declaration, own_terms = problem.declaration, program.linear_part()
    may_mix = problem.path == TRACED and declaration.is_pure and declaration.is_reduced
    coordinates = Coordinates.of(declaration.response, program, _probe(problem, program), mix=may_mix)
    if not (own_terms.is_quadratic or own_terms.cost.any()):
        return coordinates if declaration.is_reduced else coordinates.at_zero()

    fitted, zeros = _point(coordinates), np.zeros(program.size)
    penalty = _own_value(problem, own_terms, fitted) - _own_value(problem, own_terms, zeros)
    at_fit, at_zero = (_own_value(problem, own_terms, x) + _sums(problem, x) for x in (fitted, zeros))
    if not declaration.is_reduced or (penalty > 0 and at_fit > at_zero):
        return coordinates.at_zero().within_means(declared.linear_part(), abs(at_zero))
    if penalty > 0:  # mixing knows only the data's columns
        coordinates = coordinates.unmixed()
    if_exact = abs(at_zero) * coordinates.unit / (coordinates.level or 1.0)  # an exact fit's objective is no measure
    return coordinates.within_means(declared.linear_part(), max(abs(at_fit), if_exact))


def _point(coordinates: Coordinates) -> Floats:
    """Return the origin, with 0 for the variables that are not the response's."""
    return np.append(coordinates.origin, np.zeros(coordinates.program.size - len(coordinates.origin)))


def _own_value(problem: Problem, program: Program, x: Floats) -> float:
    """Return the objective without its traced sums. The rows that stand for abs() give those terms their values."""
    is_split = ~np.array(list(map(problem.compiled.is_own, problem.compiled.constraints)), dtype=bool)
    absolute_values = np.maximum(program.row_violations(x)[is_split], 0.0)
    return program.objective(x) + float(program.row_prices()[is_split] @ absolute_values)


def _sums(problem: Problem, x: Floats) -> float:
    return sum(term.value(x) for term in problem.sums if term.limit is None)


def _probe(problem: Problem, program: Program) -> Program:
    """Add a few rows of the data, which show the size of the variables that are not the response's."""
    response = problem.declaration.response
    if program.size == len(response.keys) and response.output is not None:
        return program
    rows = problem.declaration.sample.table.extreme_rows
    if problem.curved_relations:
        program = CurvedRows(problem.curved_relations, program, rows).added_to(program)
    owners: list[Relation | Sum] = [*problem.relations, *problem.sums]
    for owner in owners:
        matrix = padded(stored(owner.expression.matrix(rows)[:, :-1]), (len(rows), program.size))
        if (limit := getattr(owner, "limit", None)) is not None:
            in_limit = outer_like(matrix, np.ones(len(rows)), unit_vector(limit, program.size))
            matrix = abs(matrix) * owner.expression.table.sums[0] - in_limit
        program = program.with_rows(matrix, np.full(len(rows), -np.inf), np.zeros(len(rows)))
    return program
