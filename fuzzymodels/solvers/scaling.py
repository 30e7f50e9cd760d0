"""Bring variables, rows and the objective to size 1, where the solvers' tolerances mean what they say."""

from dataclasses import replace

import numpy as np

from fuzzymodels.arrays import Floats
from fuzzymodels.solvers.matrices import entries, row_sizes, scaled_columns, scaled_rows, without_noise
from fuzzymodels.solvers.nonlinear import OBJECTIVE
from fuzzymodels.solvers.program import Program


def variable_scales(program: Program, leading: Floats) -> Floats:
    """A typical size for each variable, given those of the leading ones.

    A variable takes the size at which it balances the rest of its rows: the variables whose size is
    known, or failing those the right-hand sides.
    """
    if len(leading) == program.size:
        return leading
    scale = np.append(leading, np.full(program.size - len(leading), np.nan))
    rows, columns, slopes = program.slopes(program.start)
    sides = np.nan_to_num(np.abs([program.row_lower, program.row_upper]), posinf=0).max(axis=0)
    if program.hessian is not None:  # a sum of squares acts as one more row
        curved = np.flatnonzero(program.hessian.diagonal() > 0)
        rows, columns = np.r_[rows, np.full(len(curved), len(sides))], np.r_[columns, curved]
        slopes = np.r_[slopes, np.sqrt(program.hessian.diagonal()[curved])]
        sides = np.append(sides, np.sqrt(abs(program.offset)))
    continuous = ~program.integer[columns]
    rows, columns, slopes = rows[continuous], columns[continuous], np.abs(slopes[continuous])
    for fallback in (0, 0, 0, 1, 0, 0):
        row_size = fallback * sides
        np.fmax.at(row_size, rows, slopes * scale[columns])
        usable = np.isnan(scale[columns]) & (row_size[rows] > 0)
        logs = np.log(row_size[rows[usable]] / slopes[usable])
        votes = np.bincount(columns[usable], minlength=program.size)
        scale[votes > 0] = np.exp(np.bincount(columns[usable], logs, program.size)[votes > 0] / votes[votes > 0])
    span = program.upper - program.lower
    scale = np.where((span > 0) & (span < np.inf), np.fmin(scale, span), np.nan_to_num(scale, nan=1.0))
    scale[program.integer] = 1.0
    scale[: len(leading)] = leading
    return scale


def constraint_sizes(program: Program) -> Floats:
    """The largest slope of each row in the continuous variables; 0 for a constant row."""
    sizes = row_sizes(program.matrix)
    if program.integer.any():  # a big M must not loosen the tolerance of the rest of its row
        continuous = row_sizes(scaled_columns(program.matrix, ~program.integer))
        sizes = np.where(continuous > 0, continuous, sizes)
    if program.nonlinear:
        rows, _, slopes = program.slopes(_probe(program))
        curved = np.isin(np.arange(len(sizes)) + 1, program.nonlinear.jacobian_pattern[0])
        np.maximum.at(sizes, rows[curved[rows]], np.abs(slopes[curved[rows]]))
        sizes[curved & (sizes == 0)] = 1.0
    return sizes


def normalised(program: Program) -> tuple[Program, float, Floats]:
    """The program with objective and rows of size 1, and the sizes that they had."""
    sizes = constraint_sizes(program)
    if not sizes.all():  # a constant row is true or false however small its bound is
        excess = np.maximum(program.row_lower, -program.row_upper)
        sizes = np.where(sizes > 0, sizes, np.where(excess > 0, excess, 1.0))
    slopes = [program.cost] if program.hessian is None else [program.cost, entries(program.hessian)[2]]
    if program.nonlinear:
        in_objective = program.nonlinear.jacobian_pattern[0] == OBJECTIVE
        slopes.append(np.nan_to_num(program.nonlinear.jacobian(_probe(program))[in_objective]))
    size = float(np.abs(np.concatenate(slopes)).max(initial=0)) or 1.0
    scaled = replace(
        program,
        matrix=without_noise(scaled_rows(program.matrix, 1 / sizes), 1e-13),
        row_lower=program.row_lower / sizes,
        row_upper=program.row_upper / sizes,
        cost=without_noise(program.cost / size, 1e-14),
        hessian=None if program.hessian is None else without_noise(program.hessian / size, 1e-15),
        offset=program.offset / size,
        nonlinear=program.nonlinear and program.nonlinear.weighted(1 / size, 1 / sizes),
    )
    return scaled, size, sizes


def _probe(program: Program) -> Floats:
    """A point just off the start, where slopes such as those of x^2 or sqrt(x) at 0 are usable."""
    return np.minimum(program.start + 0.1, program.upper)
