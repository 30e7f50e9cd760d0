"""Steps of the dual simplex method on many small LPs at once. A call of a solver costs a hundred such steps.

    minimise  c.z    subject to some of the constraints  G z >= b

A basis is as many constraints as there are variables, with multipliers y >= 0 such that y G = c. So y.b is a
lower bound for every LP that has those constraints, and each step raises it. A basis comes with the inverse of
its rows of G, and the first axis of every array runs over the LPs.
"""

from dataclasses import dataclass

import numpy as np

from fuzzymodels.arrays import Floats, Ints
from fuzzymodels.reductions.ties import FAR
from fuzzymodels.solvers.matrices import dense
from fuzzymodels.solvers.program import Program

# For rows and a cost whose largest entries are 1:
_PIVOT = 1e-9
_JITTER = 1e-13  # decides at random between equal ratios, so that the steps do not cycle
_DRIFT = 1e-12  # an inverse with a larger error is computed anew
_NEGATIVE = 1e-9  # a multiplier this far below zero is no longer rounding


class BreakdownError(Exception):
    """Rounding has spoilt the search, whose bounds would not be valid."""


@dataclass(frozen=True)
class Steps:
    """The bases after a step, and their bounds. `pivots` is the entering constraint in terms of the old basis."""

    bases: Ints
    bounds: Floats
    pivots: Floats
    leaving: Ints

    def inverses(self, which: Ints, before: Floats) -> Floats:
        """For some of the steps, from the inverses before them."""
        pivots, leaving, each = self.pivots[which], self.leaving[which], np.arange(len(which))
        column = before[each, :, leaving] / pivots[each, leaving, None]
        after = before - column[:, :, None] * pivots[:, None, :]
        after[each, :, leaving] = column
        return after


class DualSimplex:
    """G has the program's finite sides, then its bounds, and last an anchor z_j = 0 for each variable.

    An anchor is no constraint. It stands in the first basis for a variable without cost, until a step replaces it.
    `source` has each constraint's row in the program, or -1 for a bound.
    """

    def __init__(self, program: Program) -> None:
        matrix, unit, size = dense(program.matrix), np.eye(program.size), program.size
        below, above = np.flatnonzero(program.row_lower > -np.inf), np.flatnonzero(program.row_upper < np.inf)
        lower, upper = (np.clip(end, program.lower, program.upper) for end in (-FAR, FAR))
        G = np.concatenate([matrix[below], -matrix[above], unit, -unit, unit])
        b = np.concatenate([program.row_lower[below], -program.row_upper[above], lower, -upper, np.zeros(size)])
        sizes = np.abs(G).max(axis=1)
        sizes[sizes == 0] = 1.0
        self.G, self.b = G / sizes[:, None], b / sizes
        self.source = np.concatenate([below, above, np.full(2 * size, -1)])
        self.unit, self.offset = float(np.abs(program.cost).max()) or 1.0, program.offset
        self.c = program.cost / self.unit
        side = np.select([self.c > 0, self.c < 0], [0, 1], 2)
        self.first_basis = len(below) + len(above) + size * side + np.arange(size)
        self._random = np.random.default_rng(0)
        self._probe = self._random.uniform(0.5, 1.0, size)

    def vertices(self, bases: Ints, inverses: Floats) -> tuple[Floats, Floats]:
        """Each basis's z and y. Inverses in which rounding has built up are mended in place."""
        errors = _times(inverses, (self.G @ self._probe)[bases]) - self._probe
        drifted = np.flatnonzero(~(np.abs(errors).max(axis=1) <= _DRIFT))
        try:
            inverses[drifted] = np.linalg.inv(self.G[bases[drifted]])
        except np.linalg.LinAlgError:
            raise BreakdownError from None
        y = self.c @ inverses
        if not y.min() > -_NEGATIVE:
            raise BreakdownError
        return _times(inverses, self.b[bases]), np.maximum(y, 0.0)

    def bounds(self, bases: Ints, y: Floats) -> Floats:
        return np.asarray(self.offset + self.unit * np.vecdot(y, self.b[bases]))

    def steps(self, bases: Ints, inverses: Floats, y: Floats, entering: Ints) -> Steps:
        """A broken constraint enters each basis. Where none can leave, the LP is infeasible and its bound infinite."""
        pivots = (self.G[entering, None] @ inverses)[:, 0]
        room = np.where(bases < len(self.source), pivots, np.abs(pivots))  # an anchor can leave either way
        jittered = y + _JITTER * self._random.random(y.shape[1])
        leaving = np.where(room > _PIVOT, jittered / np.maximum(room, _PIVOT), np.inf).argmin(axis=1)
        place = np.arange(len(bases)), leaving
        length = y[place] / np.maximum(room[place], _PIVOT)
        bases, y = bases.copy(), np.maximum(y - length[:, None] * pivots, 0.0)
        bases[place], y[place] = entering, length
        return Steps(bases, np.where(room[place] > _PIVOT, self.bounds(bases, y), np.inf), pivots, leaving)


def _times(matrices: Floats, vectors: Floats) -> Floats:
    return (matrices @ vectors[:, :, None])[:, :, 0]
