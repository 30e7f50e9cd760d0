"""A descent minimises the exact T_W loss locally, for one pattern of signs.

Two kinds of move are repeated until neither helps.

    A step fixes each side's largest candidate, which makes the loss a quadratic. It solves that QP, and
    backtracks on the exact loss.

    A sweep minimises the exact loss along each spread in turn, since one that is largest nowhere has no
    gradient.

Several points, the rows of an array, descend together: with few sides, a numpy call costs more than its arithmetic.
"""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace

import numpy as np

from fuzzymodels.common.arrays import Bools, Floats, Ints, blocks
from fuzzymodels.common.errors import SolveError
from fuzzymodels.data.sample import Sample
from fuzzymodels.engine.coordinates import SNAPPED, Coordinates
from fuzzymodels.matrices.storage import dense, is_dense
from fuzzymodels.numbers.distance import Distance
from fuzzymodels.responses.predictors import Coefficients
from fuzzymodels.responses.weakest import Sides, WeakestResponse
from fuzzymodels.search.tw.quadratics import LocalModels
from fuzzymodels.search.tw.small_qps import SmallQPs
from fuzzymodels.search.tw.spreads import best_spreads
from fuzzymodels.solvers.dispatch import Solvers
from fuzzymodels.solvers.program import Program

SEARCH = "search"
ROUGH, FINE = 1e-4, 1e-7  # shares of the loss below which a gain ends a descent
_ROUNDS, _STEPS = 30, 50
_BACKTRACKING = (1.0, 0.5, 0.2, 0.05, 0.01)
_BLOCK = 4096  # sides, whose temporaries stay in the CPU's cache
_ZERO_ERROR = 1e-11  # in units
_SAME_LOSS = 1e-9  # a step that changes the loss by a smaller share began at its QP's optimum
_MOVE_VIOLATION = 1e-7  # the most by which a move may break a hook that is not linear
Targets = Callable[[Floats], Floats]  # where each point heads in a step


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
    solvers: Solvers
    names: list[tuple[str, Hashable]]  # of the program's variables

    def __post_init__(self) -> None:
        self.sides, self.size = self.response.sides, len(self.response.keys)
        self.basis = self.coordinates.lift(self.size)[:-1, :-1]
        self.blocks = in_blocks(self.sides)
        self.models = LocalModels(self.distance, self.coordinates.origin, self.basis, self.coordinates.unit)
        self.zero = (_ZERO_ERROR * self.coordinates.unit) ** 2 * float(self.sides.weights.sum())
        is_small = self.program.is_convex and is_dense(self.program.matrix)
        self.small_qps = SmallQPs(self.program) if is_small else None

    @property
    def reporting_noise(self) -> float:
        """The loss may change by this much when the estimates lose their noise."""
        return (SNAPPED * self.coordinates.unit) ** 2 * float(self.sides.weights.sum())

    def on_rows(self, sample: Sample) -> "Descent":
        return replace(self, response=self.response.on_rows(sample))

    def without_time_limit(self) -> "Descent":
        return replace(self, solvers=self.solvers.without_time_limit())

    def variables(self, z: Floats) -> Floats:
        return self.models.variables(z)

    def predictor(self, z: Floats) -> Coefficients:
        return self.response.predictor(self.coordinates.variables(z), self.coordinates.noise)

    def losses(self, z: Floats) -> Floats:
        v = self.variables(z)
        return np.asarray(sum(block.losses(self.distance, v) for block in self.blocks))

    def point(self, z: Floats) -> Point:
        return Point(z, float(self.losses(z)))

    def run(self, point: Point, tolerance: float, *, through_ties: bool = False) -> Point:
        """Descend from a feasible point, with every QP on the solver."""

        def targets(z: Floats) -> Floats:
            program = self._with_ties(z[0]) if through_ties else self._with_largest_fixed(z[0])
            return self._target(z[0], program)[None]

        return self._descend(point.z[None].copy(), np.array([point.loss]), tolerance, targets)[0]

    def run_from(self, starts: Floats, tolerance: float) -> list[Point]:
        """Descend from points that may be infeasible. Leave out those that stay so, and raise if all do."""
        z, is_found = self._quick_optima(starts)
        failures = []
        for i in np.flatnonzero(~is_found):
            try:
                z[i], is_found[i] = self._solve(self._with_largest_fixed(starts[i])), True
            except SolveError as error:
                failures.append(error)
        if not is_found.any():
            raise failures[0]
        return self._descend(z[is_found], self.losses(z[is_found]), tolerance, self._quick_targets)

    def _descend(self, z: Floats, losses: Floats, tolerance: float, targets: Targets) -> list[Point]:
        """Each point goes on until a round gains less than `tolerance` of its loss, or time is up."""

        def move(which: Ints, method: Callable[[Floats, Floats], tuple[Floats, Floats]]) -> Ints:
            """Move these points, and return those that have gained."""
            if len(which) == 0 or self.solvers.limits.is_up:
                return which[:0]
            before = losses[which]
            z[which], losses[which] = method(z[which], before)
            return which[losses[which] < before * (1 - tolerance) - self.zero]

        going = np.arange(len(z))
        for _ in range(_ROUNDS):
            stepping = going
            for _ in range(_STEPS):
                stepping = move(stepping, lambda z, losses: self._backtracked(z, losses, targets(z)))
                if len(stepping) == 0:
                    break
            going = move(going, self._swept)
            if len(going) == 0:
                break
        return list(map(Point, z, losses.tolist()))

    def core_bound(self) -> Point:
        """Return the best cores, and their part of the loss: a lower bound for these signs."""
        program = self.models.cores_alone(self.program, self.blocks)
        z = self._solve(program)
        return Point(z, program.objective(z))

    def _with_largest_fixed(self, z: Floats) -> Program:
        return self.models.with_largest_fixed(self.program, z, self.blocks)

    def _quick_optima(self, z: Floats) -> tuple[Floats, Bools]:
        """Solve each point's QP without a solver, and tell which of the optima were found."""
        if self.small_qps is None:
            return z.copy(), np.zeros(len(z), dtype=bool)
        return self.small_qps.optima(z, self.models.grams(z, self.blocks))

    def _quick_targets(self, z: Floats) -> Floats:
        targets, is_found = self._quick_optima(z)
        for i in np.flatnonzero(~is_found):
            targets[i] = self._target(z[i], self._with_largest_fixed(z[i]))
        return targets

    def _target(self, z: Floats, program: Program) -> Floats:
        """Return the optimum with the integers of z. Branching in every step would cost a hundred times as much."""
        if program.integer.any():
            program = program.with_fixed(program.integer, np.append(z, program.start[len(z) :]))
        try:
            return self._solve(program)[: len(z)]
        except SolveError:  # z is feasible, so that is the solver's failure; a sweep may still gain
            return z

    def towards(self, point: Point, target: Floats) -> Point:
        z, losses = self._backtracked(point.z[None], np.array([point.loss]), target[None, : len(point.z)])
        return Point(z[0], float(losses[0]))

    def _backtracked(self, z: Floats, losses: Floats, targets: Floats) -> tuple[Floats, Floats]:
        """Return the first point that gains, going from each target back towards its z."""
        directions = targets - z
        z, losses = z.copy(), losses.copy()
        waiting = np.arange(len(z))
        for length in _BACKTRACKING:
            trials = z[waiting] + length * directions[waiting]
            found, before = self.losses(trials), losses[waiting]
            is_at_optimum = np.abs(found - before) <= _SAME_LOSS * before
            gains = self._allowed(trials, found < before)
            z[waiting[gains]], losses[waiting[gains]] = trials[gains], found[gains]
            waiting = waiting[~(gains | is_at_optimum)]
            if len(waiting) == 0:
                break
        return z, losses

    def polished(self, point: Point) -> Point:
        """Move the point exactly onto its constraints, which the search's QPs meet only to a tolerance."""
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
        """Return the blocks, with no weight on these sides. The other blocks keep what they have cached."""
        weights = self.sides.weights.copy()
        weights[sides] = 0.0
        changed = zip(self.blocks, in_blocks(replace(self.sides, weights=weights)), strict=True)
        return [block if np.array_equal(block.weights, new.weights) else new for block, new in changed]

    def _swept(self, start: Floats, losses: Floats) -> tuple[Floats, Floats]:
        sides = self.sides
        z, v = start.copy(), self.variables(start)
        # With its core as it is, this is the spread that each side would like best.
        ideal = sides.y_spread + self.distance.lean * (sides.core(v) - sides.y_core)
        # Row k becomes the largest of the candidates from k on. `earlier` is that of those already swept.
        later, earlier = sides.candidates(v), np.zeros(ideal.shape)
        for k in reversed(range(len(later) - 1)):
            np.maximum(later[k], later[k + 1], out=later[k])
        for j in range(sides.terms):
            others = np.maximum(earlier, later[j + 1]) if j + 1 < len(later) else earlier
            for column, factors in zip(sides.on[j], sides.factors[j], strict=True):
                best = best_spreads(factors, others, ideal, sides.weights, *self.room(z, column))
                trials = self.with_spread(z, column, best)
                moves = self._allowed(trials, ~np.isnan(best))
                z[moves], v[moves, column] = trials[moves], best[moves]
            earlier = np.maximum(earlier, sides.candidate(v, j))
        found = self.losses(z)
        return np.where((found < losses)[:, None], z, start), np.minimum(found, losses)

    def with_spread(self, z: Floats, column: int, value: Floats) -> Floats:
        moved = z.copy()
        moved[..., column] = (value - self.coordinates.origin[column]) / self.basis[column, column]
        return moved

    def room(self, z: Floats, column: int) -> tuple[Floats, Floats]:
        """Return the range that the linear constraints allow one spread while everything else stays."""
        program, now = self.program, z[..., column]
        slopes = dense(program.matrix[:, column : column + 1]).ravel()
        rows = np.flatnonzero(slopes)
        activity = np.apply_along_axis(program.activity, -1, z) if program.nonlinear else (program.matrix @ z.T).T
        to_lower = (program.row_lower - activity)[..., rows] / slopes[rows]
        to_upper = (program.row_upper - activity)[..., rows] / slopes[rows]
        down = np.maximum(np.minimum(to_lower, to_upper).max(axis=-1, initial=-np.inf), program.lower[column] - now)
        up = np.minimum(np.maximum(to_lower, to_upper).min(axis=-1, initial=np.inf), program.upper[column] - now)
        scale, origin = self.basis[column, column], self.coordinates.origin[column]
        return origin + scale * (now + np.minimum(down, 0.0)), origin + scale * (now + np.maximum(up, 0.0))

    def _allowed(self, z: Floats, wanted: Bools) -> Bools:
        """Tell which of the wanted points are allowed."""
        if self.program.is_convex:
            return wanted
        return np.array([is_wanted and self.is_allowed(point) for point, is_wanted in zip(z, wanted, strict=True)])

    def is_allowed(self, z: Floats) -> bool:
        """Moves between feasible points, or within `room`, can only break a hook that is not linear."""
        program = self.program
        if program.is_convex:
            return True
        whole = z[program.integer]
        return program.violation(z) < _MOVE_VIOLATION and bool((whole == np.round(whole)).all())

    def _solve(self, program: Program, exact: bool = False) -> Floats:
        return self.solvers.solve(program, SEARCH, exact=exact).x


def in_blocks(sides: Sides) -> list[Sides]:
    return [sides.take(rows) for rows in blocks(len(sides), _BLOCK)]
