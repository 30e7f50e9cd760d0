"""This module makes changes of variables that make a program easy to solve, each with its way back.

Scaling cannot help with nearly dependent columns, such as the powers of a year. A long step along their
difference changes every row so little that a solver, and a test column by column, takes it for no slope at
all. So a frame also mixes such columns into independent ones.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from fuzzymodels.common.arrays import Bools, Floats, Ints
from fuzzymodels.matrices.spans import Span
from fuzzymodels.matrices.storage import (
    RANK_TOLERANCE,
    WIDE,
    Matrix,
    column_lengths,
    counts_by_column,
    dense,
    diagonal,
    entries,
    from_entries,
    is_dense,
    is_mostly_zero,
    row_sizes,
    scaled_columns,
    scaled_rows,
    side_by_side,
    stacked,
    unit_rows,
)
from fuzzymodels.solvers.program import Program, Solution, Source

_NEARLY_DEPENDENT = 1e-3  # the distance of a column of length 1 from the span of the others
_FREE_ROOM = 1e3  # a variable this far from its bounds may be mixed with others
_NEAR_ORIGIN = 10  # within this distance, the same limits are near as at the origin
_LONG_ROW = 200  # non-zeros
_OUT_OF_REACH = 1e5  # a row this far away counts for nothing, or a direction that only it sees would be stretched


class Mixing(NamedTuple):
    """A step of z moves the variables by `steps @ z`, in their units. The `free` ones lose their bounds."""

    free: Ints
    changed: Ints
    steps: Matrix


@dataclass(frozen=True)
class Frame:
    """Here x = origin + basis z, and `program` is in z. The bounds of the variables in `unbound` are its last rows."""

    outer: Program
    program: Program
    origin: Floats
    basis: Matrix | None  # None if nothing changes
    scale: Floats
    unbound: Ints
    mixes: bool = False

    @classmethod
    def unchanged(cls, program: Program) -> "Frame":
        return cls(program, program, np.zeros(program.size), None, np.ones(program.size), np.empty(0, np.intp))

    @classmethod
    def around(cls, program: Program, point: Floats, scale: Floats, *, mix: bool = True) -> "Frame":
        """Return a frame with its origin at the point, the given units, and independent columns."""
        origin = np.where(program.integer, 0.0, point)
        level = (program.level + np.abs(origin)) / scale
        mixing = _mixing(program, point, scale) if mix else None
        if mixing is None:
            basis = diagonal(scale)
            return cls(program, program.substituted(origin, basis, level), origin, basis, scale, np.empty(0, np.intp))
        free, changed, steps = mixing
        is_free, basis = np.isin(np.arange(program.size), free), scaled_rows(steps, scale)
        level[changed] = level[changed].max()
        bounded = free[np.isfinite(program.lower[free]) | np.isfinite(program.upper[free])]
        moved = program.with_rows(unit_rows(bounded, program.size), program.lower[bounded], program.upper[bounded])
        moved = replace(
            moved,
            lower=np.where(is_free, -np.inf, program.lower),
            upper=np.where(is_free, np.inf, program.upper),
            start=np.where(program.integer, program.start, point),
        )
        return cls(program, moved.substituted(origin, basis, level), origin, basis, scale, bounded, mixes=True)

    @classmethod
    def first(cls, program: Program) -> "Frame":
        """A program that has been scaled already stays unchanged, unless its columns need mixing."""
        if program.is_conditioned:
            return cls.unchanged(program)
        point, ones = np.clip(0.0, program.lower, program.upper), np.ones(program.size)
        return cls.unchanged(program) if _mixing(program, point, ones) is None else cls.around(program, point, ones)

    def point(self, z: Floats) -> Floats:
        if self.basis is None:
            return z
        x = self.origin + self.basis @ z
        x = np.where(z == self.program.lower, self.outer.lower, np.where(z == self.program.upper, self.outer.upper, x))
        return np.clip(x, self.outer.lower, self.outer.upper)

    def suits(self, z: Floats) -> bool:
        """Tell whether the columns are still independent at z, where other limits may be near than at the origin."""
        if np.abs(z).max() < _NEAR_ORIGIN:
            return True
        if not _is_far_from_bounds(self.outer, self.point(z), self.scale)[self.unbound].all():
            return False
        return _mixing(self.program, z, np.ones(len(z))) is None

    def restored(self, found: Solution) -> Solution:
        """Return a solution of `program` as one of the outer program."""
        if self.basis is None:
            return found
        x, count = self.point(found.x), len(self.outer.row_lower)
        if found.row_duals is None or found.bound_duals is None:
            return replace(found, x=x)
        duals = found.row_duals[:count]
        bound_duals = found.bound_duals / np.where(self.basis.diagonal() > 0, self.basis.diagonal(), 1.0)
        bound_duals[self.unbound] = found.row_duals[count:]
        source = Source(self.program, found, self.basis) if self.mixes else None
        if found.source:
            source = replace(found.source, basis=self.basis @ found.source.basis)
        return replace(found, x=x, row_duals=duals, bound_duals=bound_duals, source=source)


def _mixing(program: Program, point: Floats, scale: Floats) -> Mixing | None:
    """Return none if no column is nearly dependent.

    Free columns become independent. A variable near a bound keeps that bound, so its column only loses its part
    in the span of the free ones.
    """
    if program.nonlinear or program.is_conditioned:
        return None
    movable = ~program.integer & (program.lower < program.upper)
    if program.hessian is not None:  # its small curvatures are lost already
        movable &= program.hessian.diagonal() == 0
    is_free = movable & _is_far_from_bounds(program, point, scale)
    if not is_free.any():
        return None
    effects = _effects(program, point, scale)
    lengths = column_lengths(effects)
    movable &= lengths > 0
    if not is_dense(effects):  # a slack variable of one row would only fill the matrix
        movable &= is_free | (counts_by_column(effects) > 1)
    free, held = np.flatnonzero(movable & is_free), np.flatnonzero(movable & ~is_free)
    if len(free) == 0:
        return None
    columns = scaled_columns(effects, 1 / np.where(lengths > 0, lengths, 1.0))
    if program.size < WIDE or not is_mostly_zero(columns[:, movable]):
        found = _dense_mixing(dense(columns[:, free]), dense(columns[:, held]))
    else:
        found = _sparse_mixing(csr_array(columns[:, free]), csr_array(columns[:, held]))
    if found is None:
        return None
    # Every new column gets the length of the longest old one.
    block, close, distances = found
    changed, length = np.append(free, held[close]), lengths[free].max()
    own = np.ones(program.size)
    own[free], own[held[close]] = 0.0, length / (lengths[held[close]] * distances)
    rows, places, values = entries(scaled_rows(block, length / lengths[free]))
    return Mixing(free, changed, diagonal(own) + from_entries(free[rows], changed[places], values, (len(own),) * 2))


def _dense_mixing(free: Floats, held: Floats) -> tuple[Matrix, Ints, Floats] | None:
    """For columns of length 1, return the free ones' shares in each new column, the held ones that change, and how far
    those lie from the free ones' span."""
    left, singular, axes = np.linalg.svd(free, full_matrices=len(free) < free.shape[1])
    rank = np.count_nonzero(singular > RANK_TOLERANCE)
    left, singular = left[:, :rank], singular[:rank]
    inside = left.T @ held
    outside = column_lengths(held - left @ inside)
    close = np.flatnonzero((outside < _NEARLY_DEPENDENT) & (outside > RANK_TOLERANCE / singular[-1]))
    if singular[-1] > _NEARLY_DEPENDENT and not len(close):
        return None
    orthogonal = axes.T / np.append(singular, np.ones(len(axes) - rank))  # what changes nothing is not stretched
    return np.hstack([orthogonal, -orthogonal[:, :rank] @ inside[:, close] / outside[close]]), close, outside[close]


def _sparse_mixing(free: Matrix, held: Matrix) -> tuple[Matrix, Ints, Floats] | None:
    """This does the same, but only columns that lean on others change, so that the matrix stays sparse."""
    # One factor of all columns settles most cases, but a row that sums many held ones would fill it.
    has_long_row = counts_by_column(held.T).max() > _LONG_ROW
    if not has_long_row and Span(side_by_side([free, held])).distances.min() > _NEARLY_DEPENDENT:
        return None
    span = Span(free)
    nearest = span.distances.min()
    close, slopes, outside = span.nearby(held, RANK_TOLERANCE / nearest, _NEARLY_DEPENDENT)
    if nearest > _NEARLY_DEPENDENT and not len(close):
        return None
    idle = scaled_columns(span.null, 1 / row_sizes(span.null.T))
    own = side_by_side([span.basis, idle])[:, np.argsort(np.append(span.owners, span.dependent))]
    return side_by_side([own, scaled_columns(span.basis @ slopes, -1 / outside)]), close, outside


def _is_far_from_bounds(program: Program, point: Floats, scale: Floats) -> Bools:
    room: Floats = np.minimum(point - program.lower, program.upper - point)
    return room > _FREE_ROOM * scale


def _effects(program: Program, point: Floats, scale: Floats) -> Matrix:
    """Return what a unit of each variable does to the rows and the squares.

    A row counts for less far from its limit.
    """
    matrix = scaled_columns(program.matrix, scale)
    distances, sizes = np.abs(program.row_violations(point)), row_sizes(matrix)
    weights = (distances < _OUT_OF_REACH * sizes) / np.maximum(sizes + distances, np.finfo(float).tiny)
    parts = [scaled_rows(matrix, weights)]
    if program.squares:
        factor = scaled_columns(program.squares.matrix, scale)
        parts.append(factor / (row_sizes(factor).max(initial=0) or 1.0))
    return stacked(parts)
