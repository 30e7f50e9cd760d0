"""Changes of variables that make a program easy to solve, each with its way back.

Scaling cannot help with nearly dependent columns, such as the powers of a year. A long step along their
difference changes every row so little that a solver, and a test column by column, takes it for no slope at
all. So a frame also mixes such columns into independent ones.
"""

from dataclasses import dataclass, replace

import numpy as np

from fuzzymodels.arrays import Bools, Floats, Ints
from fuzzymodels.solvers.matrices import (
    DENSE_COLUMNS,
    RANK_TOLERANCE,
    Matrix,
    dense,
    diagonal,
    from_entries,
    is_dense,
    row_sizes,
    scaled_columns,
    unit_rows,
)
from fuzzymodels.solvers.program import Program, Solution, Source

_NEARLY_DEPENDENT = 1e-3  # the distance of a column of length 1 from the span of the others
_FREE_ROOM = 1e3  # a variable this far from its bounds may be mixed with others
_NEAR_ORIGIN = 10  # within this distance, the same limits are near as at the origin
_OUT_OF_REACH = 1e5  # a row this far away counts for nothing, or a direction that only it sees would be stretched
_SHARED_ROWS = 5  # in a sparse program, mixing a column with fewer entries would only fill the matrix


@dataclass(frozen=True)
class Frame:
    """x = origin + basis z, and `program` in z. The bounds of the variables in `unbound` are its last rows."""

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
        """With its origin at the point, the given units, and independent columns."""
        origin = np.where(program.integer, 0.0, point)
        level = (program.level + np.abs(origin)) / scale
        mixing = _mixing(program, point, scale) if mix else None
        if mixing is None:
            basis = diagonal(scale)
            return cls(program, program.substituted(origin, basis, level), origin, basis, scale, np.empty(0, np.intp))
        free, changed, block = mixing
        is_free = np.isin(np.arange(program.size), free)
        rows, columns = np.repeat(free, len(changed)), np.tile(changed, len(free))
        own = np.where(is_free, 0.0, scale)
        own[changed[len(free) :]] *= block[len(free)][len(free) :]
        values = (scale[free, None] * block[: len(free)]).ravel()
        basis = diagonal(own) + from_entries(rows, columns, values, (program.size, program.size))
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
        """For a program that has been scaled already: unchanged, unless its columns need mixing."""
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
        """Whether the columns are still independent at z, where other limits may be near than at the origin."""
        if np.abs(z).max() < _NEAR_ORIGIN:
            return True
        if not _is_far_from_bounds(self.outer, self.point(z), self.scale)[self.unbound].all():
            return False
        return _mixing(self.program, z, np.ones(len(z))) is None

    def restored(self, found: Solution) -> Solution:
        """A solution of `program` as one of the outer program."""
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


def _mixing(program: Program, point: Floats, scale: Floats) -> tuple[Ints, Ints, Floats] | None:
    """The free variables, the columns that change, and how; None if no column is nearly dependent.

    The free columns become orthogonal. A variable near a bound keeps that bound, so its column only loses
    its part in the span of the free ones. The matrix has a row for each free variable, and a last row with
    the stretch of each changed column's own variable.
    """
    if program.nonlinear or program.is_conditioned:
        return None
    movable = ~program.integer & (program.lower < program.upper)
    if program.hessian is not None:  # its small curvatures are lost already
        movable &= program.hessian.diagonal() == 0
    is_free = movable & _is_far_from_bounds(program, point, scale)
    if not is_free.any():
        return None
    chosen, effects = _effects(program, point, scale, movable)
    lengths = np.sqrt(np.square(effects).sum(axis=0))
    free, held = np.flatnonzero(is_free[chosen] & (lengths > 0)), np.flatnonzero(~is_free[chosen] & (lengths > 0))
    if len(free) == 0:
        return None
    columns = effects[:, free] / lengths[free]
    left, singular, axes = np.linalg.svd(columns, full_matrices=len(columns) < len(free))
    rank = np.count_nonzero(singular > RANK_TOLERANCE)
    left, singular = left[:, :rank], singular[:rank]
    others = effects[:, held] / lengths[held]
    inside = left.T @ others
    outside = np.sqrt(np.square(others - left @ inside).sum(axis=0))
    is_close = (outside < _NEARLY_DEPENDENT) & (outside > RANK_TOLERANCE / singular[-1])
    if singular[-1] > _NEARLY_DEPENDENT and not is_close.any():
        return None
    # Every new column gets the length of the longest old one. A direction that changes nothing is not stretched.
    length = lengths[free].max()
    stretches = 1 / np.append(singular, np.ones(len(free) - rank))
    orthogonal = length * axes.T * stretches / lengths[free, None]
    own = length / (lengths[held] * np.where(is_close, outside, 1.0))[is_close]
    projected = -orthogonal[:, :rank] @ inside[:, is_close] / outside[is_close]
    block = np.vstack([np.hstack([orthogonal, projected]), np.append(np.zeros(len(free)), own)])
    return chosen[free], chosen[np.append(free, held[is_close])], block


def _is_far_from_bounds(program: Program, point: Floats, scale: Floats) -> Bools:
    room: Floats = np.minimum(point - program.lower, program.upper - point)
    return room > _FREE_ROOM * scale


def _effects(program: Program, point: Floats, scale: Floats, movable: Bools) -> tuple[Ints, Floats]:
    """The columns worth mixing, and what a unit of each does to the squares and the rows.

    A row counts for less the further it is from its limit.
    """
    matrix = scaled_columns(program.matrix, scale)
    distances = np.abs(program.row_violations(point))
    sizes = row_sizes(matrix)
    parts = [(matrix, (distances < _OUT_OF_REACH * sizes) / np.maximum(sizes + distances, np.finfo(float).tiny))]
    if program.squares:
        factor = scaled_columns(program.squares.matrix, scale)
        parts.append((factor, np.full(factor.shape[0], 1 / (row_sizes(factor).max() or 1.0))))
    chosen = np.flatnonzero(movable)
    if not is_dense(matrix):
        counts = sum((part != 0).sum(axis=0) for part, _ in parts) * movable
        chosen = np.argsort(-counts, kind="stable")[: min(np.count_nonzero(counts >= _SHARED_ROWS), DENSE_COLUMNS)]
    return chosen, np.concatenate([dense(part[:, chosen]) * weights[:, None] for part, weights in parts])
