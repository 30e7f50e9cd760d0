"""QPs that equal the T_W loss near a point, where it is known which candidates can be largest."""

from dataclasses import dataclass, replace

import numpy as np

from fuzzymodels.arrays import Bools, Floats, Ints
from fuzzymodels.numbers.distance import Distance
from fuzzymodels.responses.weakest import Sides
from fuzzymodels.solvers.matrices import padded
from fuzzymodels.solvers.program import Program

_PULL = 1e-9  # towards the point, beside the largest curvature; it keeps in place what the loss does not see
_TIE, _RUNNING = 0.05, 0.1  # how far below the largest a candidate may be, to tie and to be in the running


@dataclass(frozen=True)
class LocalModels:
    """The coefficients' variables are v = origin + basis z.

    An error is a matrix of linear forms, with a column for each side, in (step of the variables, 1).
    """

    distance: Distance
    origin: Floats
    basis: Floats
    unit: float  # of the fitted spreads

    def variables(self, z: Floats) -> Floats:
        return self.origin + self.basis @ z[: len(self.origin)]

    def cores_alone(self, program: Program, parts: list[Sides]) -> Program:
        """`program` plus the part of the loss that no choice of the spreads can lower."""
        z = np.zeros(program.size)
        errors = ((sides, self._core_error(sides, self.origin)) for sides in parts)
        gram = sum(self.distance.rest * (error * sides.weights) @ error.T for sides, error in errors)
        return self._with_gram(program, z, np.asarray(gram), pull=0.0)

    def with_largest_fixed(self, program: Program, z: Floats, parts: list[Sides]) -> Program:
        """`program` plus the loss on `parts`, for as long as the largest candidates at z stay so."""
        v, gram = self.variables(z), np.zeros((len(self.origin) + 1,) * 2)
        for sides in parts:
            gram += self._gram(sides, self._core_error(sides, v), self._spread_error(sides, v))
        return self._with_gram(program, z, gram, _PULL)

    def with_ties(self, program: Program, z: Floats, tied: Sides, running: Bools, others: list[Sides]) -> Program:
        """Where a spread is too wide and two candidates tie, the loss has a convex kink that stops plain steps.

        There the spread becomes a variable t >= each candidate, which the loss presses down onto the largest.
        """
        count, first, size = len(tied), program.size, len(self.origin)
        program = self.with_largest_fixed(program.with_variables(np.zeros(count)), z, others)
        if count == 0:
            return program
        # Forms in (all of the program's variables, 1), with a column for each variable v or each tied side.
        v = np.zeros((program.size + 1, size))
        v[:size], v[-1] = self.basis.T, self.origin
        t = self.unit * np.eye(program.size + 1, count, -first)
        core_error, spread_error = v @ tied.core_slopes(np.zeros((size, count))), t.copy()
        core_error[-1] -= tied.y_core
        spread_error[-1] -= tied.y_spread
        gram = self._gram(tied, core_error, spread_error)
        k, i = np.nonzero(running)
        above = t[:, i] - v[:, tied.on_plus[k]] * tied.plus[k, i] - v[:, tied.on_minus[k]] * tied.minus[k, i]
        program = program.with_rows(above[:-1].T, -above[-1], np.full(len(i), np.inf))
        return _plus_quadratic(program, gram)

    def ties(self, z: Floats, parts: list[Sides], limit: int, *, too_wide_only: bool = False) -> tuple[Ints, Bools]:
        """The sides whose two largest candidates are closest, and which candidates are in the running there."""
        v, gaps, running = self.variables(z), [], []
        for sides in parts:
            candidates = sides.candidates(v)
            second, largest = np.sort(np.vstack([np.zeros(len(sides)), candidates]), axis=0)[-2:]
            gap = (largest - second) / np.where(largest > 0, largest, np.nan)
            _, (_, too_wide) = self.distance.side_squares(sides.core(v) - sides.y_core, largest - sides.y_spread)
            gaps.append(np.where((too_wide > 0) | (not too_wide_only), gap, np.nan))
            running.append(candidates >= (1 - _RUNNING) * largest)
        gap = np.concatenate(gaps)
        close = np.flatnonzero(gap < _TIE)
        close = close[np.argsort(gap[close], kind="stable")[:limit]]
        return close, np.hstack(running)[:, close]

    def _core_error(self, sides: Sides, v: Floats) -> Floats:
        error = sides.core_slopes(np.zeros((len(v) + 1, len(sides))))
        error[-1] = sides.core(v) - sides.y_core
        return error

    def _spread_error(self, sides: Sides, v: Floats) -> Floats:
        candidates = sides.candidates(v)
        largest = candidates.max(axis=0)
        shares = candidates == largest
        if np.count_nonzero(shares) > len(sides):  # equal candidates share their side
            shares = shares / shares.sum(axis=0)
        error = sides.spread_slopes(shares, np.zeros((len(v) + 1, len(sides))))
        error[-1] = largest - sides.y_spread
        return error

    def _gram(self, sides: Sides, core_error: Floats, spread_error: Floats) -> Floats:
        """The loss as a quadratic form."""
        gram, root = np.zeros((len(core_error),) * 2), np.sqrt(sides.weights)
        for factor, error in self.distance.side_squares(core_error * root, spread_error * root):
            gram += factor * (error @ error.T)
        return gram

    def _with_gram(self, program: Program, z: Floats, gram: Floats, pull: float) -> Program:
        """For a quadratic form in (v - v(z), 1)."""
        size = len(self.origin)
        from_z = np.c_[np.eye(size), -z[:size]]
        shift = np.vstack([self.basis @ from_z, np.eye(1, size + 1, size)])
        gram = shift.T @ gram @ shift
        gram += pull * gram.diagonal()[:-1].max() * from_z.T @ from_z
        return replace(_plus_quadratic(program, gram), start=np.append(z, program.start[len(z) :]))


def _plus_quadratic(program: Program, gram: Floats) -> Program:
    """For a quadratic form in (the leading variables, 1)."""
    hessian, cost = padded(2 * gram[:-1, :-1], (program.size, program.size)), program.cost.copy()
    cost[: len(gram) - 1] += 2 * gram[:-1, -1]
    hessian = hessian if program.hessian is None else hessian + program.hessian
    return replace(program, cost=cost, hessian=hessian, offset=program.offset + gram[-1, -1])
