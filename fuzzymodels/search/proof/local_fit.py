"""This module turns the rough points of boxes into exactly feasible points of low loss.

Fixing each side's largest candidate makes the loss a sum of squares. Under linear constraints, that is Lawson and
Hanson's least distance problem, whose dual is a non-negative least squares.
"""

from dataclasses import dataclass

import numpy as np
from scipy import linalg

from fuzzymodels.common.arrays import Floats, blocks
from fuzzymodels.matrices.least_distance import least_distance, least_squares_step
from fuzzymodels.search.proof.scaled_loss import ScaledLoss, largest_shares
from fuzzymodels.solvers.optimality import SUM_ERROR

ROUNDS = 12
BLOCK_SIDES = 4096  # in one factorisation, which Ctrl-C cannot interrupt
LEAST_GAIN = 1e-6  # the share of the loss below which a gain ends the descent
STEP_LENGTHS = np.array([1.0, 0.5, 0.25, 0.1, 0.03, 0.01])
ANCHOR = 1e-4  # the weight of the residuals that keep in place what the loss does not depend on


@dataclass(frozen=True)
class LocalFit:
    """This is a feasible point, with its loss and the multipliers of the constraints there."""

    x: Floats
    value: float
    multipliers: Floats


def local_fit(loss: ScaledLoss, start: Floats) -> LocalFit | None:
    """Descend from the feasible point nearest to `start`. Return None if no such point was found."""
    x = _nearest_feasible(loss, start)
    if x is None:
        return None
    value, multipliers = float(loss.value(x[None])[0]), np.zeros(len(loss.ends))
    for _ in range(ROUNDS):
        step = _step(loss, x)
        if step is None:
            break
        trials, multipliers = x + STEP_LENGTHS[:, None] * step[0], step[1]
        values, before = loss.value(trials), value
        if values.min() < value:
            x, value = trials[values.argmin()], float(values.min())
        if value >= before * (1 - LEAST_GAIN):
            break
    x = _nearest_feasible(loss, x)
    return None if x is None else LocalFit(x, float(loss.value(x[None])[0]), multipliers)


def _slack(loss: ScaledLoss, x: Floats) -> Floats:
    """The slack allows for rounding, without which an equation would be two conflicting inequalities."""
    return loss.ends - loss.rows @ x + _rounding(loss, x)


def _rounding(loss: ScaledLoss, x: Floats) -> Floats:
    terms: Floats = np.abs(loss.rows) @ np.abs(x)
    return SUM_ERROR * (1 + terms)


def _nearest_feasible(loss: ScaledLoss, x: Floats) -> Floats | None:
    for _ in range(3):  # each projection removes the rounding of the one before
        slack = _slack(loss, x)
        if (slack >= -_rounding(loss, x)).all():
            return x
        found = least_distance(loss.rows, slack)
        if found is None:
            return None
        x = x + found[0]
    return None


def _step(loss: ScaledLoss, x: Floats) -> tuple[Floats, Floats] | None:
    """Return the step to the optimum for the candidates that are largest at x, and its multipliers."""
    candidates = loss.candidates(x[None])
    e, z = loss.errors(x[None])
    t = candidates.max(axis=0)
    root = np.sqrt(loss.core_weight)
    jacobian = loss.jacobian(largest_shares(candidates, t))[0]
    factor = ANCHOR * np.eye(loss.size, loss.size + 1)
    for sides in blocks(loss.sides, BLOCK_SIDES):
        cores = root * np.concatenate([loss.core[:, sides], e[:, sides]])
        spreads = np.concatenate([jacobian[:, sides], t[:, sides] - z[:, sides]])
        factor = np.linalg.qr(np.concatenate([cores.T, spreads.T, factor]), mode="r")
    inverse = linalg.solve_triangular(factor[:-1, :-1], np.eye(loss.size))
    return least_squares_step(inverse, factor[:-1, -1], loss.rows, _slack(loss, x))
