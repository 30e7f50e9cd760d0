"""This module takes dual simplex steps on many small LPs at once. A call of a solver costs a hundred such steps.

    minimise  c.z    subject to some of the constraints  G z >= b

A basis is as many constraints as there are variables, with multipliers y >= 0 such that y G = c. So y.b is a
lower bound for every LP that has those constraints, and each step raises it. A basis comes with the inverse of
its rows of G, and the first axis of every array runs over the LPs.
"""

from dataclasses import dataclass

import numpy as np

from fuzzymodels.common.arrays import Floats, Ints
from fuzzymodels.engine.ties import FAR
from fuzzymodels.solvers.inequalities import Inequalities
from fuzzymodels.solvers.program import Program

# These tolerances are for rows and a cost whose largest entries are 1.
_PIVOT = 1e-9  # a smaller pivot counts as zero
_JITTER = 1e-13  # decides at random between equal ratios, so that the steps do not cycle
_DRIFT = 1e-12  # an inverse with a larger error is computed anew
_NO_MULTIPLIER = 1e-11
_NEGATIVE = 1e-9  # a multiplier this far below zero is no longer rounding


class BreakdownError(Exception):
    """Rounding, or an optimum too far away, would make the bounds invalid."""


@dataclass(frozen=True)
class Steps:
    """These are the bases after a step, and their bounds. `pivots` writes the entering constraint in the old basis."""

    bases: Ints
    bounds: Floats
    pivots: Floats
    leaving: Ints

    def inverses(self, which: Ints, before: Floats) -> Floats:
        """Return the inverses after some of the steps, given those before them."""
        pivots, leaving, each = self.pivots[which], self.leaving[which], np.arange(len(which))
        column = before[each, :, leaving] / pivots[each, leaving, None]
        after = before - column[:, :, None] * pivots[:, None, :]
        after[each, :, leaving] = column
        return after


class DualSimplex:
    """G has the program's finite sides and bounds, and last an anchor for each variable.

    An anchor is no constraint. It holds a variable that has no bound on its cheaper side, at 0 if it has no cost
    and otherwise far out, until a step replaces it. `source` has each constraint's row in the program, or -1.
    """

    def __init__(self, program: Program) -> None:
        self.unit = float(np.abs(program.cost).max()) or 1.0
        self.c = program.cost / self.unit
        self.offset = program.offset
        limits = Inequalities.of(program)
        variables = limits.sources - len(program.row_lower)  # negative for a row
        self.source = np.where(variables < 0, limits.sources, -1)
        anchors = np.diag(np.where(self.c < 0, -1.0, 1.0))
        G = np.concatenate([-limits.rows, anchors])
        b = np.append(-limits.ends, np.where(self.c == 0, 0.0, -FAR))
        sizes = np.abs(G).max(axis=1)
        sizes[sizes == 0] = 1.0
        self.G, self.b = G / sizes[:, None], b / sizes

        # The first basis has each variable's bound on its cheaper side, or else its anchor.
        bounds = np.flatnonzero(variables >= 0)
        cheaper = bounds[limits.signs[bounds] * self.c[variables[bounds]] < 0]
        self.first_basis = len(self.source) + np.arange(program.size)
        self.first_basis[variables[cheaper]] = cheaper
        self._random = np.random.default_rng(0)
        self._probe = self._random.uniform(0.5, 1.0, program.size)

    def vertices(self, bases: Ints, inverses: Floats) -> tuple[Floats, Floats]:
        """Return each basis's z and y. Inverses in which rounding has built up are mended in place."""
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
        """Return each basis's lower bound. There is none while an anchor has a multiplier."""
        is_anchor = bases >= len(self.source)
        bounds = self.offset + self.unit * np.vecdot(y, np.where(is_anchor, 0.0, self.b[bases]))
        return np.where((is_anchor & (y > _NO_MULTIPLIER)).any(axis=1), -np.inf, bounds)

    def steps(self, bases: Ints, inverses: Floats, y: Floats, entering: Ints) -> Steps:
        """A broken constraint enters each basis. Where none can leave, the LP is infeasible and its bound infinite."""
        pivots = (self.G[entering, None] @ inverses)[:, 0]
        is_anchor = bases >= len(self.source)
        room = np.where(is_anchor & (y <= _NO_MULTIPLIER), np.abs(pivots), pivots)  # it can leave either way
        jittered = y + _JITTER * self._random.random(y.shape[1])
        leaving = np.where(room > _PIVOT, jittered / np.maximum(room, _PIVOT), np.inf).argmin(axis=1)
        place = np.arange(len(bases)), leaving
        is_stuck = room[place] <= _PIVOT
        if (is_anchor[is_stuck] & (pivots[is_stuck] < -_PIVOT)).any():  # it may be feasible beyond the anchor
            raise BreakdownError
        length = y[place] / np.maximum(room[place], _PIVOT)
        bases, y = bases.copy(), np.maximum(y - length[:, None] * pivots, 0.0)
        bases[place], y[place] = entering, length
        return Steps(bases, np.where(is_stuck, np.inf, self.bounds(bases, y)), pivots, leaving)


def _times(matrices: Floats, vectors: Floats) -> Floats:
    return (matrices @ vectors[:, :, None])[:, :, 0]
