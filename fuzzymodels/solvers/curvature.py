"""Tell a minimum of a nonlinear program from a maximum or a saddle, which pass the same first-order test.

Every row and bound is a wall. A wall with a multiplier is held. One that only touches the point may be left, but
not crossed. At a minimum, the Lagrangian curves down along no direction that these walls allow.

A curvature of 0 decides nothing, as x^3 and x^4 show. So the objective itself is tried along the flattest directions.
"""

from collections.abc import Iterator
from itertools import chain, combinations

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

from fuzzymodels.common.arrays import Floats
from fuzzymodels.matrices.spans import null_space
from fuzzymodels.matrices.storage import Matrix, dense, entries, from_entries, row_sizes, scaled_rows, stored
from fuzzymodels.solvers.limits import EXACT_GAP, Limits
from fuzzymodels.solvers.program import Program, Solution
from fuzzymodels.solvers.scaling import normalised

_TOUCHING = 1e-5  # a wall's distance
_PRESSED = 1e-5  # a multiplier's share of the terms of some variable's stationarity
_FLAT, _DOWNWARD = 1e-3, -1e-5  # curvatures, as shares of the largest or of the objective's size
_PARALLEL = 1e-7  # a direction that approaches a wall more slowly does not cross it
_INSIDE = 1e-11  # how far a trial point may be beyond a wall, for each unit of its size
_NOISE = 1e-9  # a change of the objective, as a share of its size
_STEPS = (1e-3, 1e-2, 1e-1, 1.0, 10.0)
_FLATTEST, _MIXTURES = 4, 3  # how many axes are tried, and how many random mixtures of the flat ones
_CORRECTIONS = 8  # Newton steps back onto the walls
_RIDGE = 1e-12  # makes such a step unique where walls are dependent
_PIVOT = 1e-3  # the least share of its column that a diagonal pivot needs
_MOST_TOUCHING = 8  # walls whose subsets are all examined
_MOST_AXES = 2000  # directions for which a dense matrix of curvatures is affordable


class Surroundings:
    """These are the walls and the curvature at a stationary point, in variables that have a size of about 1."""

    def __init__(self, program: Program, found: Solution, limits: Limits) -> None:
        assert found.row_duals is not None and found.bound_duals is not None
        self.program, self.x, self.limits = program, found.x, limits
        self.value, self.size = program.objective(found.x), normalised(program).objective_size
        self.noise = EXACT_GAP / 10 * abs(self.value) + _NOISE * self.size
        self.hessian = _lagrangian_hessian(program, found.x, found.row_duals)
        self.multipliers = np.append(found.row_duals, found.bound_duals)

        slopes, heights = self._slopes(found.x), self._heights(found.x)
        self.units = np.where(row_sizes(slopes) > 0, row_sizes(slopes), 1.0)
        lower, upper = np.append(program.row_lower, program.lower), np.append(program.row_upper, program.upper)
        terms = np.abs(self.multipliers) @ abs(slopes) + abs(self.hessian).sum(axis=0) + _NOISE * self.size
        shares = np.abs(self.multipliers) * (abs(slopes) @ (1 / terms))
        at_lower, at_upper = (distance <= _TOUCHING * self.units for distance in (heights - lower, upper - heights))
        self.is_held = (shares > _PRESSED) | (lower == upper)
        # A trial point must gain nothing from the solver's own tolerance, so the walls move to where the point is.
        self.lower = np.where(self.is_held, heights, np.minimum(lower, heights))
        self.upper = np.where(self.is_held, heights, np.maximum(upper, heights))

        normals = scaled_rows(slopes, np.where(at_upper, -1.0, 1.0) / self.units)
        self.free = null_space(stored(normals[self.is_held]), _PARALLEL)
        self.touching = normals[(at_lower | at_upper) & ~self.is_held]

    def examined(self) -> tuple[bool, Floats | None]:
        """Return whether the point is a minimum, and a better feasible point if one was found."""
        reduced = self.free.T @ self.hessian @ self.free
        if reduced.shape[0] == 0:
            return True, None
        if reduced.shape[0] > _MOST_AXES:
            return _is_positive_definite(reduced), None
        reduced = dense(reduced)
        curvatures, axes = np.linalg.eigh(reduced)
        scale = max(np.abs(curvatures).max(), self.size)
        is_flat = curvatures < _FLAT * scale
        steep = self.free @ (axes[:, ~is_flat] / np.sqrt(curvatures[~is_flat]))
        for direction in _trial_directions(axes, curvatures / scale):
            if (better := self._descent(self.free @ direction, steep)) is not None:
                return False, better
        if self.limits.is_up:
            return False, None
        if curvatures[0] >= _DOWNWARD * scale:
            return True, None
        return self._examined_by_faces(reduced / scale, steep)

    def _examined_by_faces(self, reduced: Floats, steep: Floats) -> tuple[bool, Floats | None]:
        """The least curvature within the touching walls lies along an axis of the space that some of them leave."""
        walls = dense(self.touching @ self.free)
        walls = walls[row_sizes(walls) > _PARALLEL]
        walls = np.unique(np.round(scaled_rows(walls, 1 / row_sizes(walls)), 12), axis=0)
        is_minimum = len(walls) <= _MOST_TOUCHING
        counts = range(len(walls) + 1) if is_minimum else [0]
        for chosen in chain.from_iterable(combinations(range(len(walls)), count) for count in counts):
            face = null_space(walls[list(chosen)], _PARALLEL)
            curvatures, axes = np.linalg.eigh(face.T @ reduced @ face)
            downward = (face @ axes[:, curvatures < _DOWNWARD]).T
            for direction in chain(downward, -downward):
                if (walls @ direction >= -_PARALLEL).all():
                    is_minimum = False
                    if (better := self._descent(self.free @ direction, steep)) is not None:
                        return False, better
            if self.limits.is_up:
                return False, None
        return is_minimum, None

    def _descent(self, direction: Floats, steep: Floats) -> Floats | None:
        """Return the best point of ever longer steps, up to where the objective rises. None if none gains."""
        direction = direction / np.abs(direction).max()
        best, least = None, self.value
        for step in _STEPS:
            point = None if self.limits.is_up else self._within_walls(self.x + step * direction)
            if point is not None and self.program.objective(point) > least + self.noise:
                point = self._within_walls(self._on_valley_floor(point, steep))
            if point is None or not (value := self.program.objective(point)) <= least + self.noise:
                break
            if value < least - self.noise:
                best, least = point, value
        return best

    def _on_valley_floor(self, point: Floats, steep: Floats) -> Floats:
        """A straight step climbs the side of a valley that bends. Newton's step along the steep axes undoes that."""
        gradient = self.program.gradient(point) - self.multipliers @ self._slopes(point)
        newton_step: Floats = steep @ (gradient @ steep)
        # A step that leads straight back shows that there is no such valley.
        return point if np.abs(newton_step).max() > np.abs(point - self.x).max() / 2 else point - newton_step

    def _within_walls(self, point: Floats) -> Floats | None:
        """Return a point nearby that is on the held walls and crosses no other. None if Newton's steps find none."""
        is_met = self.is_held
        for _ in range(_CORRECTIONS):
            point = np.clip(point, self.program.lower, self.program.upper)
            heights = self._heights(point)
            misses = (heights - np.clip(heights, self.lower, self.upper)) / self.units
            if not np.isfinite(misses).all():
                break
            if np.abs(misses).max() <= _INSIDE * (1 + np.abs(point).max()):
                return point
            is_met = is_met | (heights <= self.lower) | (heights >= self.upper)
            normals = scaled_rows(self._slopes(point), 1 / self.units)[is_met]
            try:
                point = point - _shortest_step(normals, misses[is_met])
            except RuntimeError:  # the system is singular despite the ridge
                break
        return None

    def _heights(self, point: Floats) -> Floats:
        return np.append(self.program.activity(point), point)

    def _slopes(self, point: Floats) -> Matrix:
        rows, columns, slopes = self.program.slopes(point)
        count, own = len(self.program.row_lower), np.arange(len(point))
        shape = count + len(point), len(point)
        places = np.append(rows, count + own), np.append(columns, own)
        return sparse.csr_array((np.append(slopes, np.ones(len(own))), places), shape=shape)


def _shortest_step(normals: Matrix, distances: Floats) -> Floats:
    """Return the shortest step that covers these distances along the normals."""
    count, size = normals.shape
    rows, columns, slopes = entries(normals)
    own, weights = np.arange(size + count), np.append(np.ones(size), np.full(count, -_RIDGE))
    places = np.concatenate([own, size + rows, columns]), np.concatenate([own, columns, size + rows])
    system = sparse.csc_array((np.concatenate([weights, slopes, slopes]), places))
    step: Floats = splu(system, "MMD_AT_PLUS_A", diag_pivot_thresh=_PIVOT).solve(np.append(np.zeros(size), distances))
    return step[:size]


def _trial_directions(axes: Floats, curvatures: Floats) -> Iterator[Floats]:
    """Mixtures come first. They leave many saddles at once, and find a fall that no axis has, as that of x y z."""
    random, mixtures = np.random.default_rng(0), []
    for chosen in (axes[:, curvatures < _DOWNWARD], axes[:, curvatures < _FLAT]):
        if chosen.shape[1] > 1:
            mixtures += [chosen @ random.normal(size=chosen.shape[1]) for _ in range(_MIXTURES)]
            mixtures.append(chosen @ (chosen.sum(axis=0) + random.uniform(0, _FLAT, chosen.shape[1])))
    for direction in chain(mixtures, axes.T[:_FLATTEST]):
        yield direction
        yield -direction


def _lagrangian_hessian(program: Program, x: Floats, row_duals: Floats) -> Matrix:
    assert program.nonlinear
    rows, columns = program.nonlinear.hessian_pattern
    values = np.nan_to_num(program.nonlinear.hessian(x, np.append(1.0, -row_duals)), posinf=0, neginf=0)
    half = from_entries(rows, columns, np.where(rows == columns, values / 2, values), (len(x), len(x)))
    convex = program.expanded().hessian
    return stored(half + half.T if convex is None else half + half.T + convex)


def _is_positive_definite(matrix: Matrix) -> bool:
    """Tell whether elimination along the diagonal meets only pivots that are clearly positive."""
    try:
        factors = splu(sparse.csc_array(matrix), "MMD_AT_PLUS_A", diag_pivot_thresh=0, options={"SymmetricMode": True})
    except RuntimeError:  # it is singular
        return False
    pivots = factors.U.diagonal()
    return bool((factors.perm_r == factors.perm_c).all() and pivots.min() > -_DOWNWARD * np.abs(pivots).max())
