"""Local minimisation of the exact T_W loss, for one pattern of signs.

Two kinds of move are repeated until neither helps.

    A step fixes each side's largest candidate, which makes the loss a quadratic. It solves that QP, and
    backtracks on the exact loss.

    A sweep minimises the exact loss along each spread in turn, since one that is largest nowhere has no
    gradient.
"""

from collections.abc import Hashable
from dataclasses import dataclass, replace

import numpy as np

from fuzzymodels.arrays import Floats, Ints, blocks
from fuzzymodels.data.sample import Sample
from fuzzymodels.errors import LimitError, SolveError
from fuzzymodels.numbers.distance import Distance
from fuzzymodels.reductions.coordinates import Coordinates
from fuzzymodels.responses.predictors import Coefficients
from fuzzymodels.responses.weakest import Sides, WeakestResponse
from fuzzymodels.search.tw.quadratics import LocalModels
from fuzzymodels.search.tw.spreads import best_spread
from fuzzymodels.solvers.dispatch import Dispatcher
from fuzzymodels.solvers.matrices import dense
from fuzzymodels.solvers.program import Program

SEARCH = "search"
ROUGH, FINE = 1e-4, 1e-7  # shares of the loss below which a gain ends a descent
_ROUNDS, _STEPS = 30, 50
_BACKTRACKING = (1.0, 0.5, 0.2, 0.05, 0.01)
_BLOCK = 4096  # sides, whose temporaries stay in the CPU's cache
_ZERO_ERROR = 1e-11  # in units
_SAME_LOSS = 1e-9
_FEASIBLE = 1e-7


@dataclass(frozen=True)
class Point:
    z: Floats
    loss: float


@dataclass
class Descent:
    """`program` holds the constraints on the coefficients, in the scaled variables z. v is in the user's units."""

    response: WeakestResponse
    distance: Distance
    coordinates: Coordinates
    program: Program
    dispatcher: Dispatcher
    names: list[tuple[str, Hashable]]  # of the program's variables

    def __post_init__(self) -> None:
        self.sides, self.size = self.response.sides, len(self.response.keys)
        self.basis = self.coordinates.lift(self.size)[:-1, :-1]
        self.blocks = in_blocks(self.sides)
        self.models = LocalModels(self.distance, self.coordinates.origin, self.basis, self.coordinates.unit)
        self.zero = (_ZERO_ERROR * self.coordinates.unit) ** 2 * float(self.sides.weights.sum())
        self._optima: dict[bytes, Point] = {}

    def on_rows(self, sample: Sample) -> "Descent":
        return replace(self, response=self.response.on_rows(sample))

    def overtime(self) -> "Descent":
        return replace(self, dispatcher=self.dispatcher.overtime())

    def variables(self, z: Floats) -> Floats:
        return self.models.variables(z)

    def predictor(self, z: Floats) -> Coefficients:
        return self.response.predictor(self.coordinates.variables(z), self.coordinates.noise)

    def point(self, z: Floats) -> Point:
        v = self.variables(z)
        return Point(z, sum(block.loss(self.distance, v) for block in self.blocks))

    def run(self, point: Point, tolerance: float, *, through_ties: bool = False) -> Point:
        """From a feasible point, until a round gains less than `tolerance` of the loss, or time is up."""

        def has_gained(before: Point, after: Point) -> bool:
            return after.loss < before.loss * (1 - tolerance) - self.zero

        for _ in range(_ROUNDS):
            for _ in range(_STEPS):
                try:
                    before, point = point, self.step(point, through_ties=through_ties)
                except LimitError:
                    return point
                except SolveError:  # the point is feasible, so that is the solver's failure; a sweep may still gain
                    break
                if not has_gained(before, point):
                    break
            before, point = point, self.sweep(point)
            if not has_gained(before, point):
                break
        return point

    def enter(self, z: Floats) -> Point:
        """A feasible point: the optimum for the candidates that are largest at z, which may be infeasible."""
        return self.point(self._solve(self.models.with_largest_fixed(self.program, z, self.blocks)))

    def core_bound(self) -> Point:
        """The best cores, and their part of the loss: a lower bound for these signs."""
        program = self.models.cores_alone(self.program, self.blocks)
        z = self._solve(program)
        return Point(z, program.objective(z))

    def step(self, point: Point, *, through_ties: bool = False) -> Point:
        if through_ties:
            return self.towards(point, self._solve(_with_integers_of(point, self._with_ties(point.z))))
        # The QP depends on the point only through the largest candidates, which many descents share.
        key = self.sides.candidates(self.variables(point.z)).argmax(axis=0).astype(np.int16).tobytes()
        key += point.z[self.program.integer].tobytes()
        known = self._optima.get(key)
        if known is None or known.loss > point.loss * (1 + _SAME_LOSS):
            program = self.models.with_largest_fixed(self.program, point.z, self.blocks)
            known = self._optima[key] = self.point(self._solve(_with_integers_of(point, program)))
        return known if known.loss <= point.loss else self.towards(point, known.z)

    def towards(self, point: Point, target: Floats) -> Point:
        """The first point that gains, going from the target back towards `point`."""
        direction = target[: len(point.z)] - point.z
        for length in _BACKTRACKING:
            trial = self.point(point.z + length * direction)
            if trial.loss < point.loss and self.is_allowed(trial.z):
                return trial
        return point

    def settled(self, point: Point) -> Point:
        """The point moved exactly onto its constraints, which the search's QPs meet only to a tolerance."""
        if not self.program.is_convex:
            return point
        nearest = self.program.with_objective(-point.z, np.eye(self.program.size))
        point = self.point(self._solve(nearest, exact=True))
        try:
            target = self._solve(self._with_ties(point.z), exact=True)
        except SolveError:
            return point
        return self.towards(point, target)

    def _with_ties(self, z: Floats) -> Program:
        tied, running = self.models.ties(z, self.blocks, 10 + self.size, too_wide_only=True)
        return self.models.with_ties(self.program, z, self.sides.take(tied), running, self.without(tied))

    def without(self, sides: Ints) -> list[Sides]:
        weights = self.sides.weights.copy()
        weights[sides] = 0.0
        return in_blocks(replace(self.sides, weights=weights))

    def sweep(self, point: Point) -> Point:
        sides, z, v = self.sides, point.z.copy(), self.variables(point.z)
        candidates = sides.candidates(v)
        # With its core as it is, this is the spread that each side would like best.
        ideal = sides.y_spread + self.distance.lean * (sides.core(v) - sides.y_core)
        for j in range(sides.terms):
            candidates[j] = 0.0
            others = candidates.max(axis=0)
            for column, factors in ((sides.on_plus[j], sides.plus[j]), (sides.on_minus[j], sides.minus[j])):
                best = best_spread(factors, others, ideal, sides.weights, *self.room(z, column))
                if best is not None and self.is_allowed(trial := self.with_spread(z, column, best)):
                    z, v[column] = trial, best
            candidates[j] = sides.candidates(v, j)
        swept = self.point(z)
        return swept if swept.loss < point.loss else point

    def with_spread(self, z: Floats, column: int, value: float) -> Floats:
        moved = z.copy()
        moved[column] = (value - self.coordinates.origin[column]) / self.basis[column, column]
        return moved

    def room(self, z: Floats, column: int) -> tuple[float, float]:
        """The values that the linear constraints allow one spread while everything else stays."""
        program = self.program
        slopes, activity = dense(program.matrix[:, column : column + 1]).ravel(), program.activity(z)
        rows = np.flatnonzero(slopes)
        to_lower = (program.row_lower - activity)[rows] / slopes[rows]
        to_upper = (program.row_upper - activity)[rows] / slopes[rows]
        down = np.minimum(to_lower, to_upper).max(initial=program.lower[column] - z[column])
        up = np.maximum(to_lower, to_upper).min(initial=program.upper[column] - z[column])
        scale, origin = self.basis[column, column], self.coordinates.origin[column]
        return origin + scale * (z[column] + min(down, 0.0)), origin + scale * (z[column] + max(up, 0.0))

    def is_allowed(self, z: Floats) -> bool:
        """Moves between feasible points, or within `room`, can only break a hook that is not linear."""
        program = self.program
        if program.is_convex:
            return True
        whole = z[program.integer]
        return program.violation(z) < _FEASIBLE and bool((whole == np.round(whole)).all())

    def _solve(self, program: Program, exact: bool = False) -> Floats:
        return self.dispatcher.solve(program, SEARCH, exact=exact).x


def _with_integers_of(point: Point, program: Program) -> Program:
    """Only `enter` chooses the integers. Branching in every step would cost a hundred times as much."""
    if not program.integer.any():
        return program
    return program.with_fixed(program.integer, np.append(point.z, program.start[len(point.z) :]))


def in_blocks(sides: Sides) -> list[Sides]:
    return [sides.take(rows) for rows in blocks(len(sides), _BLOCK)]
