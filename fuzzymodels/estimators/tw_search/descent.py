"""Local minimisation of the exact T_W loss, for one pattern of signs."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fuzzymodels.arrays import Bools, Floats, Ints, blocks
from fuzzymodels.estimators.coordinates import Coordinates
from fuzzymodels.formulations.weakest import Sides
from fuzzymodels.numbers.distance import Distance
from fuzzymodels.solvers.dispatch import Dispatcher
from fuzzymodels.solvers.matrices import padded
from fuzzymodels.solvers.program import Program

SEARCH = "search"
ROUGH, FINE = 1e-4, 1e-7  # shares of the loss below which a gain ends a descent


@dataclass(frozen=True)
class Point:
    z: Floats
    loss: float


@dataclass
class Descent:
    """Two kinds of move, repeated until neither helps. Points are in the scaled variables of `program`,
    which holds the constraints on the coefficients.

    A step fixes each side's largest candidate, which makes the loss a quadratic, solves that QP and
    backtracks on the exact loss. A spread that is largest nowhere has no gradient, so a sweep minimises the
    loss exactly along each spread in turn.
    """

    sides: Sides
    distance: Distance
    coordinates: Coordinates
    program: Program
    dispatcher: Dispatcher
    names: list[tuple[str, Hashable]]  # of the program's variables

    def __post_init__(self) -> None:
        sides, coordinates = self.sides, self.coordinates
        self.size, self.basis = len(coordinates.origin), coordinates.lift[:-1, :-1]
        self.blocks = [sides.take(rows) for rows in blocks(len(sides), 4096)]
        self._optima: dict[bytes, Point] = {}
        self.zero = 1e-22 * coordinates.unit**2 * float(sides.weights.sum())

    def variables(self, z: Floats) -> Floats:
        return self.coordinates.origin + self.basis @ z[: self.size]

    def point(self, z: Floats) -> Point:
        v = self.variables(z)
        return Point(z, sum(block.exact_loss(self.distance, v) for block in self.blocks))

    def run(self, point: Point, tolerance: float, *, through_ties: bool = False) -> Point:
        """From a feasible point, until a round gains less than `tolerance` of the loss."""
        for _ in range(30):
            for _ in range(50):
                before, point = point.loss, self.step(point, through_ties=through_ties)
                if point.loss >= before * (1 - tolerance) - self.zero:
                    break
            before, point = point.loss, self.sweep(point)
            if point.loss >= before * (1 - tolerance) - self.zero:
                break
        return point

    def enter(self, z: Floats) -> Point:
        """A feasible point: the optimum for the candidates that are largest at z, which may be infeasible."""
        return self.point(self._solve(self.model(self.program, z, self.blocks)))

    def core_bound(self) -> Point:
        """The best cores, and their part of the loss: a lower bound for these signs."""
        program = self.model(self.program, np.zeros(self.program.size), self.blocks, spreads=False)
        z = self._solve(program)
        return Point(z, program.objective(z))

    def step(self, point: Point, *, through_ties: bool = False) -> Point:
        if through_ties:
            return self.towards(point, self._solve(self._model_with_ties(point.z)))
        # The QP depends on the point only through the largest candidates, which many descents share.
        key = self.sides.candidates(self.variables(point.z)).argmax(axis=0).astype(np.int16).tobytes()
        known = self._optima.get(key)
        if known is None or known.loss > point.loss * (1 + 1e-9):
            known = self._optima[key] = self.enter(point.z)
        return known if known.loss <= point.loss else self.towards(point, known.z)

    def settled(self, point: Point) -> Point:
        """The point moved exactly onto its constraints, which the search's QPs meet only to a tolerance."""
        if not self.program.is_convex:
            return point
        nearest = self.program.with_objective(-point.z, np.eye(self.program.size))
        point = self.point(self._solve(nearest, exact=True))
        return self.towards(point, self._solve(self.model(self.program, point.z, self.blocks), exact=True))

    def towards(self, point: Point, target: Floats) -> Point:
        """The first point that gains, going from the target back towards `point`."""
        direction = target[: len(point.z)] - point.z
        for length in (1.0, 0.5, 0.2, 0.05, 0.01):
            trial = self.point(point.z + length * direction)
            if trial.loss < point.loss and self.is_allowed(trial.z):
                return trial
        return point

    def model(self, program: Program, z: Floats, parts: list[Sides], *, spreads: bool = True) -> Program:
        """`program` plus the quadratic that is the loss on `parts` while the largest candidates at z stay so."""
        v, gram = self.variables(z), np.zeros((self.size + 1, self.size + 1))
        for sides in parts:
            gram += self._gram(sides, v, spreads)
        shift = np.eye(self.size + 1)
        shift[:-1, :-1], shift[:-1, -1] = self.basis, -self.basis @ z[: self.size]
        gram = shift.T @ gram @ shift
        # A faint pull to z keeps in place what the loss does not depend on.
        pull = np.c_[np.eye(self.size), -z[: self.size]]
        gram += 1e-9 * spreads * gram.diagonal()[:-1].max() * pull.T @ pull
        program = program.expanded()
        hessian = padded(2 * gram[:-1, :-1], (program.size, program.size))
        return replace(
            program,
            cost=program.cost + np.append(2 * gram[:-1, -1], np.zeros(program.size - self.size)),
            hessian=hessian if program.hessian is None else hessian + program.hessian,
            offset=program.offset + gram[-1, -1],
            start=np.append(z, program.start[len(z) :]),
        )

    def _gram(self, sides: Sides, v: Floats, spreads: bool) -> Floats:
        """The loss as a quadratic form in (change of v, 1): the two squares of `Distance.side_squares`."""
        terms, root, distance = sides.terms, np.sqrt(sides.weights), self.distance
        in_core, gram = np.append(np.arange(2 * terms), self.size), np.zeros((self.size + 1, self.size + 1))
        a, b = sides.a * root, sides.b * root
        core = np.vstack([a[:terms], -b[:terms], root * (sides.core(v) - sides.y_core)])
        gram[np.ix_(in_core, in_core)] = distance.rest * (core @ core.T)
        if not spreads:
            return gram
        candidates = sides.candidates(v)
        largest = candidates.max(axis=0)
        share = candidates == largest
        if np.count_nonzero(share) > len(sides):
            share = share / share.sum(axis=0)
        spread = np.zeros((self.size + 1, len(sides)))
        spread[sides.first], spread[sides.second], spread[-1] = a * share, b * share, root * (largest - sides.y_spread)
        core *= distance.lean
        spread[: 2 * terms] -= core[:-1]
        spread[-1] -= core[-1]
        return gram + distance.spread * (spread @ spread.T)

    def ties(self, z: Floats, limit: int, *, too_wide_only: bool = False) -> tuple[Ints, Bools]:
        """The sides whose two largest candidates are closest, and which candidates are in the running there."""
        v, gaps = self.variables(z), []
        if len(self.sides.first) < 2:
            return np.empty(0, dtype=np.intp), np.empty((1, 0), dtype=bool)
        for sides in self.blocks:
            second, first = np.sort(sides.candidates(v), axis=0)[-2:]
            gap = (first - second) / np.where(first > 0, first, np.nan)
            too_wide = sides.squares(self.distance, sides.core(v), first)[1][1] > 0
            gaps.append(np.where(too_wide | (not too_wide_only), gap, np.nan))
        gap = np.concatenate(gaps)
        close = np.flatnonzero(gap < 0.05)
        close = close[np.argsort(gap[close], kind="stable")[:limit]]
        candidates = self.sides.take(close).candidates(v)
        return close, candidates >= 0.9 * candidates.max(axis=0)

    def without(self, sides: Ints) -> list[Sides]:
        weights = self.sides.weights.copy()
        weights[sides] = 0.0
        return [replace(self.sides, weights=weights).take(rows) for rows in blocks(len(weights), 4096)]

    def _model_with_ties(self, z: Floats) -> Program:
        """Where a spread is too wide and two candidates tie, the loss has a convex kink that stops plain steps.
        There the spread becomes a variable t >= each candidate, which the loss presses down onto the largest."""
        close, running = self.ties(z, 10 + self.size, too_wide_only=True)
        tied, count, first, unit = (self.sides.take(close), len(close), self.program.size, self.coordinates.unit)
        program = self.model(self.program.with_variables(np.zeros(count)), z, self.without(close))
        if count == 0:
            return program
        # Forms over (all variables, 1): row j is coefficient variable j, or the spread of tied side j.
        v, t = np.zeros((self.size, program.size + 1)), unit * np.eye(count, program.size + 1, first)
        v[:, : self.size], v[:, -1] = self.basis, self.coordinates.origin
        core = tied.a[: tied.terms].T @ v[: tied.terms] - tied.b[: tied.terms].T @ v[tied.terms : 2 * tied.terms]
        one = np.eye(1, program.size + 1, program.size)
        errors = self.distance.side_squares(core - tied.y_core[:, None] * one, t - tied.y_spread[:, None] * one)
        gram: Any = sum(factor * (error.T * tied.weights) @ error for factor, error in errors)
        k, i = np.nonzero(running)
        rows = t[i] - tied.a[k, i, None] * v[tied.first[k]] - tied.b[k, i, None] * v[tied.second[k]]
        program = program.with_rows(rows[:, :-1], -rows[:, -1], np.full(len(rows), np.inf))
        return replace(program, cost=program.cost + 2 * gram[:-1, -1], hessian=program.hessian + 2 * gram[:-1, :-1])

    def sweep(self, point: Point) -> Point:
        sides, z, v = self.sides, point.z.copy(), self.variables(point.z)
        candidates = sides.candidates(v)
        ideal = sides.y_spread + self.distance.lean * (sides.core(v) - sides.y_core)
        for k in range(sides.terms):
            candidates[k] = 0.0
            others = candidates.max(axis=0)
            for column, factors in ((sides.first[k], sides.a[k]), (sides.second[k], sides.b[k])):
                low, high = self.room(z, column)
                on = (
                    np.flatnonzero(factors * high > others * (factors > 0))
                    if high < np.inf
                    else np.flatnonzero(factors)
                )
                if low < high and len(on):
                    best = _best_multiple(factors[on], others[on], ideal[on], sides.weights[on], low, high)
                    trial = z.copy()
                    trial[column] += (best - v[column]) / self.basis[column, column]
                    if self.is_allowed(trial):
                        z, v[column] = trial, best
            candidates[k] = sides.candidate(k, v)
        swept = self.point(z)
        return swept if swept.loss < point.loss else point

    def room(self, z: Floats, column: int) -> tuple[float, float]:
        """The values that the linear constraints allow one spread while everything else stays."""
        program = self.program
        slopes = program.matrix @ np.eye(1, program.size, column)[0]
        rows, activity = np.flatnonzero(slopes), program.activity(z)
        ends = np.sort(
            [(program.row_lower - activity)[rows], (program.row_upper - activity)[rows]] / slopes[rows], axis=0
        )
        low = min(ends[0].max(initial=program.lower[column] - z[column]), 0.0)
        high = max(ends[1].min(initial=program.upper[column] - z[column]), 0.0)
        scale, origin = self.basis[column, column], self.coordinates.origin[column]
        return origin + scale * (z[column] + low), origin + scale * (z[column] + high)

    def is_allowed(self, z: Floats) -> bool:
        """Moves between feasible points, or within `room`, can only break a hook that is not linear."""
        program = self.program
        if program.is_convex:
            return True
        return program.violation(z) < 1e-7 and bool((z[program.integer] == np.round(z[program.integer])).all())

    def _solve(self, program: Program, exact: bool = False) -> Floats:
        return self.dispatcher.solve(program, SEARCH, exact=exact).x


def _best_multiple(factors: Floats, others: Floats, ideal: Floats, weights: Floats, low: float, high: float) -> float:
    """The s in [low, high] that minimises sum weights (max(s factors, others) - ideal)^2.

    A side joins in once s passes others / factors, so the sum is a quadratic between those points.
    """
    joins = others / factors
    order = np.argsort(joins)
    joins, weighted = joins[order], weights * factors
    square, linear = np.cumsum((weighted * factors)[order]), np.cumsum((weighted * ideal)[order])
    constant = np.cumsum((weights * others * (2 * ideal - others))[order])
    starts, ends = np.maximum(joins, low), np.minimum(np.append(joins[1:], np.inf), high)
    best = np.minimum(np.maximum(linear / square, starts), ends)
    change = np.where(starts <= ends, (square * best - 2 * linear) * best + constant, np.inf)
    piece = change.argmin()
    return low if low < joins[0] and change[piece] >= 0 else float(best[piece])
