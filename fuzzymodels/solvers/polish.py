"""Move a solver's answer to a small LP or convex QP onto the exact optimum.

An interior-point answer stops short of its bounds, and HiGHS regularises a QP. Both leave errors near 1e-7,
and larger ones in degenerate problems: enough to make solvers disagree and to hide which rows bind.
"""

import numpy as np
from scipy.linalg import lstsq
from scipy.optimize import nnls

from fuzzymodels.arrays import Floats, Ints
from fuzzymodels.solvers.matrices import null_space
from fuzzymodels.solvers.program import Program, Solution


def polish(program: Program, x: Floats) -> Solution | None:
    """A point that meets the optimality conditions to rounding, with its duals; None if none is near."""
    both = np.concatenate([program.matrix, np.eye(program.size)])
    limits = np.concatenate([program.row_lower, program.lower, -program.row_upper, -program.upper])
    finite = np.flatnonzero(np.isfinite(limits))
    owner, sign = finite % len(both), np.where(finite < len(both), 1.0, -1.0)
    walls = _Walls(program, both[owner] * sign[:, None], limits[finite])
    x, settled = walls.inside(walls.land(x, walls.pressed(x, 1e-6)[0], within=1e-4)), program.hessian is None
    for _ in range(20 + 2 * program.size):
        reach = 1 + np.abs(x).max()
        held, multipliers = walls.pressed(x, 1e-10 + 1e-13 * reach)
        descent = walls.normals[held].T @ multipliers - program.gradient(x)
        if np.abs(descent).max() < 1e-13 * (reach + multipliers.max(initial=0)) + 1e-12:
            if settled:
                break
            settled = True  # one more Newton step: where the curvature is slight, so is the gradient
        moved = walls.descend(x, list(held))
        if moved is None:
            return None
        if moved is x and np.abs(descent).max() < 1e-10 * reach:
            break
        x = moved
    else:
        return None
    landed = walls.land(x, np.union1d(held, np.flatnonzero(walls.slack(x) < 0)), within=1e-4)
    duals, noise = np.zeros(len(both)), 1e-12 + 1e-9 * (np.abs(program.cost) + np.abs(walls.hessian) @ np.abs(x)).max()
    np.add.at(duals, owner[held], sign[held] * multipliers * (multipliers > noise))
    x = landed if program.violation(landed) < max(program.violation(x), 1e-12 * reach) else x
    return Solution(x, duals[: len(program.row_lower)], duals[len(program.row_lower) :])


def _nonnegative_fit(columns: Floats, target: Floats) -> Floats:
    weights: Floats = nnls(columns, target, maxiter=30 * sum(columns.shape))[0] if columns.size else np.zeros(0)
    return weights


class _Walls:
    """All of a program's rows and bounds as normals x >= limits."""

    def __init__(self, program: Program, normals: Floats, limits: Floats) -> None:
        self.program, self.normals, self.limits = program, normals, limits
        self.hessian = np.zeros((program.size,) * 2) if program.hessian is None else program.hessian

    def slack(self, x: Floats) -> Floats:
        return self.normals @ x - self.limits

    def inside(self, x: Floats) -> Floats:
        """The nearest point that breaks no wall, by Lawson and Hanson's least distance method."""
        slack = self.slack(x) + 1e-13 * (1 + np.abs(x).max())
        worst = -slack.min(initial=0)
        if worst == 0:
            return x
        near = slack < 1e4 * worst
        columns, target = (np.vstack([self.normals[near].T, -slack[near] / worst]), np.eye(1, len(x) + 1, len(x))[0])
        rest = columns @ _nonnegative_fit(columns, target) - target
        return x - worst * rest[:-1] / rest[-1] if rest[-1] < -1e-9 else x

    def pressed(self, x: Floats, distance: float) -> tuple[Ints, Floats]:
        """The walls within `distance` that the objective pushes against, and how hard: their multipliers."""
        near = np.flatnonzero(self.slack(x) < distance)
        multipliers = _nonnegative_fit(self.normals[near].T, self.program.gradient(x))
        return near[multipliers > 0], multipliers[multipliers > 0]

    def land(self, x: Floats, held: Ints, within: float) -> Floats:
        """The nearest point exactly on the held walls, if it is close."""
        if len(held) == 0:
            return x
        step: Floats = lstsq(self.normals[held], self.slack(x)[held], 1e-9, check_finite=False, lapack_driver="gelsy")[
            0
        ]
        return x - step if np.abs(step).max() < within else x

    def descend(self, x: Floats, held: list[int]) -> Floats | None:
        """Along the held walls: a gradient step, then Newton steps that hold each wall in the way."""
        free = null_space(self.normals[held])
        for turn in range(len(x) + 2):
            downhill = -free.T @ self.program.gradient(x)
            if turn > 0:
                bends, axes = np.linalg.eigh(free.T @ self.hessian @ free)
                downhill = axes.T @ downhill
                downhill[np.abs(downhill) < 1e-14 * (1 + np.abs(x).max())] = 0  # a flat axis would magnify rounding
                downhill = axes @ (downhill / np.maximum(bends, 1e-13))
            direction = free @ downhill
            direction = direction / (np.abs(direction).max(initial=0) or 1.0)
            slope, curvature = self.program.gradient(x) @ direction, direction @ self.hessian @ direction
            blocked = False
            if slope < -1e-14 * (1 + np.abs(x).max()):
                step = -slope / curvature if curvature > 0 else np.inf
                closing = self.normals @ direction
                closing[held] = 0
                ahead = np.flatnonzero(closing < -1e-12)
                room = np.maximum(self.slack(x)[ahead], 0) / -closing[ahead]
                wall = room.min(initial=np.inf)
                if min(step, wall) < (1e10 if slope < -1e-11 else 100.0):  # a slope of rounding leads nowhere
                    x = x + min(step, wall) * direction
                    if blocked := wall < step:
                        met = ahead[room <= wall + 1e-13].tolist()
                        held, free = held + met, free @ null_space(self.normals[met] @ free, 1e-12)
                elif slope < -1e-11:
                    return None
            if turn > 0 and not blocked:
                break
        return x
