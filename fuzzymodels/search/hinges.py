"""Mehrotra's interior-point method solves a QP of hinge losses on a few lines that share one design.

For the lines B and the design X, each kind of row k and each row i have g_ki = (mixing B X')_ki - limit_ki.

    minimise    |slopes of B|^2 / 2  +  sum_i price_i sum_k max(g_ki, 0),     over the first `soft` kinds
    subject to  g_ki <= 0,                                                     for the other kinds

So g + slack - excess = 0, with a multiplier z, which for a soft row leaves `room` = price - z. A step takes one
weighted X'X for each pair of lines that a kind joins, where a general solver would factor a far larger matrix.
"""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import LinAlgError, cho_factor, cho_solve

from fuzzymodels.common.arrays import Floats
from fuzzymodels.solvers.limits import Limits

_MOST_STEPS = 80
_GAP = 1e-11  # the share of the objective at which it stops
_TO_THE_BORDER = 0.995  # the share of the longest possible step that is taken


@dataclass(frozen=True)
class Hinges:
    """This is the QP. `is_slope` is 1 for a column whose coefficients are in the norm, and `start` has first lines."""

    design: Floats
    is_slope: Floats
    mixing: Floats
    limit: Floats
    soft: int
    prices: Floats
    start: Floats

    def rows(self, lines: Floats) -> Floats:
        return self.mixing @ (lines @ self.design.T)


class _Point(NamedTuple):
    lines: Floats
    slack: Floats
    z: Floats
    excess: Floats
    room: Floats

    @property
    def gap(self) -> float:
        return float((self.slack * self.z).sum() + (self.excess * self.room).sum())

    def moved(self, step: "_Point", share: float) -> "_Point":
        """Take the step, but go at most this share of the way to the border."""
        shrinkage = max((-change / value).max() for value, change in zip(self[1:], step[1:], strict=True))
        length = share / max(shrinkage, share)
        return _Point(*(value + length * change for value, change in zip(self, step, strict=True)))


def least_hinges(qp: Hinges, limits: Limits) -> tuple[Floats, Floats]:
    """Return the lines and the multipliers z. Nothing is promised of them, so the caller measures their gap."""
    size = np.abs(qp.rows(qp.start) - qp.limit).mean() or 1.0
    slack, z = np.full(qp.limit.shape, size), np.tile(qp.prices / 2, (len(qp.limit), 1))
    point = _Point(qp.start, slack, z, slack[: qp.soft], z[: qp.soft])
    least_gap = _GAP**2 * point.gap  # for an exact fit, whose objective is 0
    with suppress(LinAlgError):  # near the optimum, rounding may make the matrix singular
        for _ in range(_MOST_STEPS):
            limits.check()
            objective = np.square(point.lines * qp.is_slope).sum() / 2 + (point.excess @ qp.prices).sum()
            if point.gap <= _GAP * objective + least_gap:
                break
            point = _next(qp, point)
    return point.lines, point.z


def _next(qp: Hinges, point: _Point) -> _Point:
    lines, slack, z, excess, room = point
    soft = slice(qp.soft)
    softness = slack / z
    softness[soft] += excess / room
    factor = _factored(qp, 1 / softness)
    g = qp.rows(lines) - qp.limit

    def step(slack_times_z: Any, excess_times_room: Any) -> _Point:
        """Return Newton's step towards these values of the two products."""
        residual = g + slack_times_z / z
        residual[soft] -= excess_times_room / room
        gradient = lines * qp.is_slope + qp.mixing.T @ (z + residual / softness) @ qp.design
        d_lines = -cho_solve(factor, gradient.ravel(), check_finite=False).reshape(lines.shape)
        d_z = (qp.rows(d_lines) + residual) / softness
        d_slack = (slack_times_z - slack * d_z) / z - slack
        d_excess = (excess_times_room + excess * d_z[soft]) / room - excess
        return _Point(d_lines, d_slack, d_z, d_excess, -d_z[soft])

    guess = step(0.0, 0.0)
    target = (point.moved(guess, 1.0).gap / point.gap) ** 3 * point.gap / (slack.size + excess.size)
    corrected = step(target - guess.slack * guess.z, target - guess.excess * guess.room)
    return point.moved(corrected, _TO_THE_BORDER)


def _factored(qp: Hinges, stiffness: Floats) -> Any:
    """Return the Cholesky factor of Newton's matrix in the lines. Only its upper triangle is filled."""
    count, width = qp.start.shape
    matrix = np.zeros((count, width, count, width))
    for first, second in zip(*np.triu_indices(count), strict=True):
        weights = (qp.mixing[:, first] * qp.mixing[:, second]) @ stiffness
        if weights.any():
            matrix[first, :, second] = (qp.design.T * weights) @ qp.design
    square = matrix.reshape(count * width, -1)
    square[np.diag_indices_from(square)] += np.tile(qp.is_slope, count)
    return cho_factor(square, overwrite_a=True, check_finite=False)
