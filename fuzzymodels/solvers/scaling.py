"""Bring variables, rows and the objective to size 1, where the solvers' tolerances mean what they say.

All sizes here are guesses. A bad one costs another solve, since `optimality.py` does not depend on them.
"""

from dataclasses import dataclass, replace

import numpy as np

from fuzzymodels.common.arrays import Floats, Ints
from fuzzymodels.matrices.storage import entries, row_sizes, scaled_columns, scaled_rows, without_noise
from fuzzymodels.solvers.nonlinear import OBJECTIVE
from fuzzymodels.solvers.program import Program

FAR_LIMIT = 1e10  # in units of size 1; a limit further away only harms a solver, so it is left out at first
_NO_DISTANCE = 1e-13  # a distance this small beside its row's terms says nothing of any variable's size
_PASSES = 3  # how many rows a size travels from a variable whose size is known
_PROBE_STEP = 0.1
# After scaling, solvers are spared entries below these.
_MATRIX_NOISE, _COST_NOISE, _HESSIAN_NOISE = 1e-13, 1e-14, 1e-15


def variable_scales(program: Program, origin: Floats, known: Floats | None = None) -> Floats:
    """Return each variable's typical distance from `origin`. `known` has those of the leading variables.

    A variable takes the size at which it balances the rest of its rows: the variables whose size is
    known, or failing those the rows' distances from their limits.
    """
    known = np.empty(0) if known is None else known
    scale = np.append(known, np.full(program.size - len(known), np.nan))
    rows, columns, slopes, distances = _rows_and_squares(program, origin)

    def balance(sizes: Floats) -> None:
        usable = np.isnan(scale[columns]) & (sizes[rows] > 0)
        voters, votes = _lower_quartiles(columns[usable], sizes[rows[usable]] / slopes[usable])
        scale[voters] = votes

    def pass_on() -> None:
        for _ in range(_PASSES):
            sizes = np.zeros(len(distances))
            np.fmax.at(sizes, rows, slopes * scale[columns])
            balance(sizes)

    pass_on()
    balance(distances)
    pass_on()
    # A bound may be as loose as 1e30, so it can only make a size smaller.
    width = np.where(program.upper > program.lower, program.upper - program.lower, np.inf)
    scale = np.minimum(np.nan_to_num(scale, nan=1.0), width)
    scale[program.integer] = 1.0
    scale[: len(known)] = known
    return scale


def _rows_and_squares(program: Program, origin: Floats) -> tuple[Ints, Ints, Floats, Floats]:
    """Return each continuous slope's row, column and size, and each row's distance from its limit.

    A square counts as a row whose limit is 0.
    """
    rows, columns, slopes = program.slopes(program.start)
    activity = np.nan_to_num(program.activity(origin), posinf=0, neginf=0)
    distances = np.minimum(np.abs(activity - program.row_lower), np.abs(program.row_upper - activity))
    distances = np.nan_to_num(distances, posinf=0)
    if program.squares:
        more_rows, more_columns, more_slopes = entries(program.squares.matrix)
        rows = np.append(rows, len(distances) + more_rows)
        columns, slopes = np.append(columns, more_columns), np.append(slopes, more_slopes)
        distances = np.append(distances, np.abs(program.squares.residuals(origin)))
    if program.hessian is not None:  # each variable's Newton step is a distance too
        curved = np.flatnonzero(program.hessian.diagonal() > 0)
        rows = np.append(rows, len(distances) + np.arange(len(curved)))
        columns, slopes = np.append(columns, curved), np.append(slopes, program.hessian.diagonal()[curved])
        distances = np.append(distances, np.abs(program.cost + program.hessian @ origin)[curved])
    slopes = np.abs(slopes)
    terms = np.bincount(rows, slopes * (np.abs(origin) + program.level)[columns], len(distances))
    continuous = ~program.integer[columns]
    distances = np.where(distances > _NO_DISTANCE * terms, distances, 0.0)
    return rows[continuous], columns[continuous], slopes[continuous], distances


def _lower_quartiles(groups: Ints, values: Floats) -> tuple[Ints, Floats]:
    """Return each group and its lower quartile, since tiny coefficients and loose limits give huge values."""
    order = np.lexsort((values, groups))
    names, first, counts = np.unique(groups[order], return_index=True, return_counts=True)
    return names, values[order][first + counts // 4]


def constraint_sizes(program: Program) -> Floats:
    """Return the largest slope of each row in the continuous variables, which is 0 for a constant row."""
    sizes = row_sizes(program.matrix)
    if program.integer.any():  # a big M must not loosen the tolerance of the rest of its row
        continuous = row_sizes(scaled_columns(program.matrix, ~program.integer))
        sizes = np.where(continuous > 0, continuous, sizes)
    if program.nonlinear:
        rows, _, slopes = program.slopes(probe(program))
        curved = program.curved_rows()
        np.maximum.at(sizes, rows[curved[rows]], np.abs(slopes[curved[rows]]))
        sizes[curved & (sizes == 0)] = 1.0
    return sizes


@dataclass(frozen=True)
class Normalised:
    """This is a program whose objective and rows have size 1, and the sizes that they had."""

    program: Program
    objective_size: float
    row_sizes: Floats


def normalised(program: Program, objective_size: float | None = None) -> Normalised:
    """Normalise a program whose variables have a size of about 1."""
    program = program.expanded()
    sizes = constraint_sizes(program)
    if not sizes.all():  # a constant row is true or false however small its bound is
        excess = np.maximum(program.row_lower, -program.row_upper)
        sizes = np.where(sizes > 0, sizes, np.where(excess > 0, excess, 1.0))
    size = objective_size or _objective_size(program)
    scaled = replace(
        program,
        matrix=without_noise(scaled_rows(program.matrix, 1 / sizes), _MATRIX_NOISE),
        row_lower=_near(program.row_lower / sizes),
        row_upper=-_near(-program.row_upper / sizes),
        lower=_near(program.lower),
        upper=-_near(-program.upper),
        cost=without_noise(program.cost / size, _COST_NOISE),
        hessian=None if program.hessian is None else without_noise(program.hessian / size, _HESSIAN_NOISE),
        offset=program.offset / size,
        nonlinear=program.nonlinear and program.nonlinear.weighted(1 / size, 1 / sizes),
    )
    return Normalised(scaled, size, sizes)


def _near(lower: Floats) -> Floats:
    return np.where(lower < -FAR_LIMIT, -np.inf, lower)


def _objective_size(program: Program) -> float:
    """Return the objective's largest slope or curvature."""
    size = np.abs(program.cost).max(initial=0)
    if program.hessian is not None:
        size = max(size, program.hessian.diagonal().max())
    if program.nonlinear:
        in_objective = program.nonlinear.jacobian_pattern[0] == OBJECTIVE
        slopes = program.nonlinear.jacobian(probe(program))[in_objective]
        size = max(size, np.abs(slopes[np.isfinite(slopes)]).max(initial=0))
    return float(size) or 1.0


def probe(program: Program) -> Floats:
    """Return a point just off the start, where slopes such as those of x^2 or sqrt(x) at 0 are usable."""
    return np.minimum(program.start + _PROBE_STEP, program.upper)
