"""Move a solver's answer to a small LP or convex QP onto the exact optimum, by an active-set method.

An interior-point answer stops short of its bounds, and HiGHS regularises a QP. Both leave errors near 1e-7,
and larger ones in degenerate problems: enough to make solvers disagree and to hide which rows bind.

Every row and bound is a wall, `normal . x >= limit`. At the optimum the gradient is a non-negative
combination of the normals of the walls that x touches. Until it is, x slides downhill along those walls.
The program has been scaled to size 1, so the tolerances here are plain numbers.
"""

import numpy as np
from scipy.linalg import lstsq

from fuzzymodels.common.arrays import Floats, Ints
from fuzzymodels.matrices.least_distance import least_distance, nonnegative_fit
from fuzzymodels.matrices.spans import null_space
from fuzzymodels.solvers.active_set import SLACK_NOISE
from fuzzymodels.solvers.inequalities import Inequalities
from fuzzymodels.solvers.limits import Limits
from fuzzymodels.solvers.program import Program, Solution

POLISH_REACH = 1e-3  # the polish can go on from a point that breaks the constraints by this much
_SOLVER_GAP = 1e-6  # a solver may stop this far from a wall that it means to touch
_TOUCHING = 1e-10  # the same for our own steps
_LONGEST_LANDING = 1e-4  # a longer way onto the walls means that they are not the right ones
_LEAST_SLOPE = 1e-14  # along a direction, for each unit of x's size
_STATIONARY = 1e-12  # a smaller unbalanced gradient ends the polish
_STUCK = 1e-10  # so does this one, if no step gains
_REAL_SLOPE = 1e-11  # a gentler slope may be rounding, and is followed for a short way only
_SHORT_WAY, _ENDLESS = 100.0, 1e10
_FLAT = 1e-13  # the least curvature that a Newton step divides by
_PARALLEL = 1e-12  # a direction that approaches a wall more slowly never meets it
_DEPENDENT = 1e-9  # normals that come this close to dependence count as dependent
_NEIGHBOURHOOD = 1e4  # a way back inside can only meet walls within this many times the worst violation
_LONGEST_RETURN = 3e4  # a way back of more times the worst violation shows that the walls conflict


def polish(program: Program, x: Floats, limits: Limits) -> Solution | None:
    """Return a point that is optimal to rounding, with its duals, or None if none is near or time is up."""
    if limits.is_up:
        return None
    walls = _Walls(program)
    x = walls.inside(walls.landed(x, walls.pressed(x, _SOLVER_GAP)[0]))
    # Where the curvature is slight, so is the gradient. A QP therefore takes one more Newton step.
    needs_last_step = program.hessian is not None
    for _ in range(20 + 2 * program.size):
        size = _size(x)
        held, multipliers = walls.pressed(x, _TOUCHING + SLACK_NOISE * size)
        unbalanced = np.abs(program.gradient(x) - multipliers @ walls.normals[held]).max()
        if unbalanced < _STATIONARY + SLACK_NOISE * (size + multipliers.max(initial=0)):
            if not needs_last_step:
                break
            needs_last_step = False
        moved = walls.slid(x, held.tolist(), limits)
        if moved is None:
            return None
        if moved is x and unbalanced < _STUCK * size:
            break
        x = moved
    else:
        return None
    landed = walls.landed(x, np.union1d(held, np.flatnonzero(walls.slack(x) < 0)))
    if program.violation(landed) < max(program.violation(x), 10 * SLACK_NOISE * size):
        x = landed
    return Solution(x, walls.row_duals(held, multipliers))


class _Walls:
    """The walls are all of a program's rows and bounds, as `normals @ x >= limits`."""

    def __init__(self, program: Program) -> None:
        self.program = program
        self.hessian = np.zeros((program.size,) * 2) if program.hessian is None else program.hessian
        self._inequalities = Inequalities.of(program)
        self.normals, self.limits = -self._inequalities.rows, -self._inequalities.ends

    def slack(self, x: Floats) -> Floats:
        slack: Floats = self.normals @ x - self.limits
        return slack

    def row_duals(self, held: Ints, multipliers: Floats) -> Floats:
        count = len(self.program.row_lower)
        sources, signs = self._inequalities.sources[held], self._inequalities.signs[held]
        return np.bincount(sources, -signs * multipliers, count)[:count].astype(float)

    def pressed(self, x: Floats, distance: float) -> tuple[Ints, Floats]:
        """Return the walls within `distance` that the objective pushes against, and their multipliers."""
        near = np.flatnonzero(self.slack(x) < distance)
        multipliers = nonnegative_fit(self.normals[near].T, self.program.gradient(x))
        if multipliers is None:  # without them, the polish slides on or gives up
            multipliers = np.zeros(len(near))
        return near[multipliers > 0], multipliers[multipliers > 0]

    def landed(self, x: Floats, held: Ints) -> Floats:
        """Return the nearest point exactly on the held walls, if it is close."""
        if len(held) == 0:
            return x
        step: Floats
        step, *_ = lstsq(self.normals[held], self.slack(x)[held], _DEPENDENT, check_finite=False, lapack_driver="gelsy")
        return x - step if np.abs(step).max() < _LONGEST_LANDING else x

    def inside(self, x: Floats) -> Floats:
        """Return the nearest point that breaks no wall, or x if none is close."""
        slack = self.slack(x) + SLACK_NOISE * _size(x)
        worst = -slack.min(initial=0)
        if worst == 0:
            return x
        near = slack < _NEIGHBOURHOOD * worst
        found = least_distance(-self.normals[near], slack[near])
        if found is None:
            return x
        step, _ = found
        return x + step if np.linalg.norm(step) < _LONGEST_RETURN * worst else x

    def slid(self, x: Floats, held: list[int], limits: Limits) -> Floats | None:
        """Take a gradient step along the held walls, and then Newton steps that hold each wall in the way.

        The result is None if the objective falls without end, or time is up.
        """
        free = null_space(self.normals[held], _DEPENDENT)
        for turn in range(len(x) + 2):
            if limits.is_up:
                return None
            direction = self._downhill(x, free, newton=turn > 0)
            slope = float(self.program.gradient(x) @ direction)
            met: list[int] = []
            if slope < -_LEAST_SLOPE * _size(x):
                length, blocking = self._step(x, direction, slope, held)
                is_real = slope < -_REAL_SLOPE
                if length < (_ENDLESS if is_real else _SHORT_WAY):
                    x, met = x + length * direction, blocking
                elif is_real:
                    return None
            if met:
                held = held + met
                free = free @ null_space(self.normals[met] @ free, _PARALLEL)
            elif turn > 0:
                break
        return x

    def _downhill(self, x: Floats, free: Floats, *, newton: bool) -> Floats:
        """Return a direction of size 1 in the span of the columns of `free`."""
        descent = -free.T @ self.program.gradient(x)
        if newton:
            curvatures, axes = np.linalg.eigh(free.T @ self.hessian @ free)
            along_axes = axes.T @ descent
            along_axes[np.abs(along_axes) < _LEAST_SLOPE * _size(x)] = 0  # a flat axis would magnify rounding
            descent = axes @ (along_axes / np.maximum(curvatures, _FLAT))
        direction: Floats = free @ descent
        return direction / (np.abs(direction).max(initial=0) or 1.0)

    def _step(self, x: Floats, direction: Floats, slope: float, held: list[int]) -> tuple[float, list[int]]:
        """Return how far to go, and the walls that end the step before the objective's minimum does."""
        curvature = direction @ self.hessian @ direction
        to_minimum = -slope / curvature if curvature > 0 else np.inf
        approach = -self.normals @ direction
        approach[held] = 0
        ahead = np.flatnonzero(approach > _PARALLEL)
        to_walls = np.maximum(self.slack(x)[ahead], 0) / approach[ahead]
        to_first = to_walls.min(initial=np.inf)
        if to_minimum <= to_first:
            return float(to_minimum), []
        return float(to_first), ahead[to_walls <= to_first + SLACK_NOISE].tolist()


def _size(x: Floats) -> float:
    return float(1 + np.abs(x).max())
