"""These QPs equal the T_W loss near a point, where it is known which candidates can be largest."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from fuzzymodels.common.arrays import Bools, Floats, Ints
from fuzzymodels.matrices.storage import padded
from fuzzymodels.numbers.distance import Distance
from fuzzymodels.responses.weakest import Sides, two_largest
from fuzzymodels.solvers.program import Program

_PULL = 1e-9  # towards the point, beside the largest curvature; it keeps in place what the loss does not see
_TIE, _RUNNING = 0.05, 0.1  # how far below the largest a candidate may be, to tie and to be in the running


@dataclass(frozen=True)
class LocalModels:
    """The coefficients' variables are v = origin + basis z.

    A gram is the matrix of a quadratic form in (the variables or their step, 1).
    """

    distance: Distance
    origin: Floats
    basis: Floats
    unit: float  # of the fitted spreads

    def variables(self, z: Floats) -> Floats:
        return self.origin + z[..., : len(self.origin)] @ self.basis.T

    def cores_alone(self, program: Program, parts: list[Sides]) -> Program:
        """Return `program` plus the part of the loss that no choice of the spreads can lower."""
        gram = np.zeros((len(self.origin) + 1,) * 2)
        for sides in parts:
            cores = slice(2 * sides.terms)
            error = sides.core(self.origin) - sides.y_core
            gram[cores, cores] += sides.core_gram
            gram[cores, -1] += sides.core_matrix().T @ (sides.weights * error)
            gram[-1, -1] += sides.weights @ error**2
        gram[-1] = gram[:, -1]
        return self.around(program, np.zeros(program.size), self._in_z(self.distance.rest * gram), pull=0.0)

    def grams(self, z: Floats, parts: list[Sides]) -> Floats:
        """Return the loss on `parts` after a step from each row of z, for as long as the largest candidates stay so."""
        v = self.variables(z)
        return self._in_z(np.asarray(sum(self._grams(sides, v) for sides in parts)))

    def with_largest_fixed(self, program: Program, z: Floats, parts: list[Sides]) -> Program:
        """Return `program` plus the loss that `grams` gives for one point."""
        return self.around(program, z, self.grams(z[None], parts)[0])

    def around(self, program: Program, z: Floats, gram: Floats, pull: float = _PULL) -> Program:
        """Return `program` plus a quadratic in the step from z."""
        size = len(self.origin)
        shift = np.eye(size + 1)
        shift[:size, size] = -z[:size]
        pulled = gram + np.diag(np.append(np.full(size, pull * gram.diagonal()[:size].max()), 0.0))
        return replace(_plus_quadratic(program, shift.T @ pulled @ shift), start=np.append(z, program.start[len(z) :]))

    def with_ties(self, program: Program, z: Floats, tied: Sides, running: Bools, others: list[Sides]) -> Program:
        """Where a spread is too wide and two candidates tie, the loss has a convex kink that stops plain steps.

        There the spread becomes a variable t >= each candidate, which the loss presses down onto the largest.
        """
        count, first, size = len(tied), program.size, len(self.origin)
        program = self.with_largest_fixed(program.with_variables(np.zeros(count)), z, others)
        if count == 0:
            return program
        # These are forms in (all of the program's variables, 1), with a column for each variable v or each tied side.
        v = np.zeros((program.size + 1, size))
        v[:size], v[-1] = self.basis.T, self.origin
        t = self.unit * np.eye(program.size + 1, count, -first)
        core_error, spread_error = v @ tied.core_slopes(np.zeros((size, count))), t.copy()
        core_error[-1] -= tied.y_core
        spread_error[-1] -= tied.y_spread
        squares = self.distance.side_squares(core_error, spread_error)
        gram = np.asarray(sum(factor * (error * tied.weights) @ error.T for factor, error in squares))
        k, i = np.nonzero(running)
        above = t[:, i] - v[:, tied.on[k, 0]] * tied.plus[k, i] - v[:, tied.on[k, 1]] * tied.minus[k, i]
        program = program.with_rows(above[:-1].T, -above[-1], np.full(len(i), np.inf))
        return _plus_quadratic(program, gram)

    def ties(
        self, z: Floats, parts: list[Sides], limit: int, *, within: float = _TIE, too_wide_only: bool = False
    ) -> tuple[Ints, Bools]:
        """Return the sides whose two largest candidates are closest, and the candidates in the running there."""
        v = self.variables(z)
        gaps, running = [], []
        for sides in parts:
            candidates = sides.candidates(v)
            largest, second = two_largest([np.zeros(len(sides)), *candidates])
            gap = (largest - second) / np.where(largest > 0, largest, np.nan)
            _, (_, too_wide) = self.distance.side_squares(sides.core(v) - sides.y_core, largest - sides.y_spread)
            gaps.append(np.where(too_wide > 0, gap, np.nan) if too_wide_only else gap)
            running.append(candidates >= (1 - _RUNNING) * largest)
        gap = np.concatenate(gaps)
        close = np.flatnonzero(gap < within)
        close = close[np.argsort(gap[close], kind="stable")[:limit]]
        return close, np.hstack(running)[:, close]

    def _grams(self, sides: Sides, v: Floats) -> Floats:
        """Return the grams in steps of v.

        A side costs core e^2 - cross e d + spread d^2, for errors e and d of its core and spread.
        """
        points, size = v.shape
        distance, weights = self.distance, sides.weights
        candidates = sides.candidates(v)
        largest = candidates.max(axis=0)
        e, d = sides.core(v) - sides.y_core, largest - sides.y_spread
        by_e = weights * (distance.core * e - distance.cross / 2 * d)  # half of the cost's derivative
        by_d = weights * (distance.spread * d - distance.cross / 2 * e)
        cores, e_slopes = slice(2 * sides.terms), sides.core_matrix()

        # d has slopes only in the two variables of the largest candidate. Equal candidates share their side.
        k, cell = np.divmod(np.flatnonzero(candidates == largest), largest.size)
        point, side = np.divmod(cell, len(sides))
        shares = 1 / np.bincount(cell)[cell] if len(cell) > largest.size else 1.0
        d_slopes = sides.plus[k, side], sides.minus[k, side]
        group, groups = k * points + point, len(candidates) * points  # one for each candidate at each point
        starts = np.searchsorted(group, np.arange(groups + 1))

        def summed(values: Floats) -> Floats:
            return np.bincount(group, values, groups).reshape(-1, points).T

        mixed = np.zeros((points, size + 1, size + 1))  # the terms that stand on both sides of the diagonal
        grams = np.zeros(mixed.shape)
        for columns, slopes in zip(sides.on.T, d_slopes, strict=True):
            weighted = shares * weights[side] * slopes
            with_e = sparse.csr_array((weighted, side, starts), shape=(groups, len(sides))) @ e_slopes
            mixed[:, columns, cores] = -distance.cross / 2 * with_e.reshape(len(columns), points, -1).swapaxes(0, 1)
            mixed[:, columns, size] = summed(shares * slopes * by_d.take(cell))
            for other_columns, other_slopes in zip(sides.on.T, d_slopes, strict=True):
                grams[:, columns, other_columns] = distance.spread * summed(weighted * other_slopes)
        mixed[:, size, cores] = by_e @ e_slopes
        grams[:, cores, cores] += distance.core * sides.core_gram
        grams[:, size, size] = np.vecdot(e, by_e) + np.vecdot(d, by_d)
        return grams + mixed + mixed.swapaxes(1, 2)

    def _in_z(self, grams: Floats) -> Floats:
        """Convert grams from steps of v to steps of z."""
        lift = np.eye(len(self.origin) + 1)
        lift[:-1, :-1] = self.basis
        return lift.T @ grams @ lift


def _plus_quadratic(program: Program, gram: Floats) -> Program:
    """Add a quadratic form in (the leading variables, 1) to the objective."""
    hessian, cost = padded(2 * gram[:-1, :-1], (program.size, program.size)), program.cost.copy()
    cost[: len(gram) - 1] += 2 * gram[:-1, -1]
    hessian = hessian if program.hessian is None else hessian + program.hessian
    return replace(program, cost=cost, hessian=hessian, offset=program.offset + gram[-1, -1])
