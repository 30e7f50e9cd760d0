"""The relaxation is a convex quadratic that lies below the loss at every feasible point of a box.

Where t is linear, (t - z)^2 is kept as it is. On any other side, for any multiplier u,

    (t - z)^2  >=  2 u (t - z) - u^2  >=  2 u (piece - z) - u^2

where the piece is a linear function below t if u > 0, and the chord T above it if u < 0. The best multipliers are
the residuals at the minimum of the convex function (t - z)+^2 + (z - T)+^2, which a few Newton steps approach.
The quadratic is valid however rough those steps are.
"""

from dataclasses import dataclass

import numpy as np

from fuzzymodels.common.arrays import Bools, Floats
from fuzzymodels.search.proof.box_qp import BoxQP, Steps
from fuzzymodels.search.proof.boxes import Boxes
from fuzzymodels.search.proof.chords import TINY, Chords
from fuzzymodels.search.proof.kinks import Kinks
from fuzzymodels.search.proof.scaled_loss import ScaledLoss, weighted_sum

SMOOTHING = (0.03, 0.005)  # each Newton step's eps, as a share of the side's doubt
LEAST_EPS = 1e-8  # a sharper kink would swamp the rest of the Hessian
DAMPING = 0.1  # the curvature that a step assumes where t < z < T, and there is none
DOUBT_BLAME = 0.5  # the weight of a side's doubt, beside what its chord loses at the point


@dataclass(frozen=True)
class Minorant:
    """For each box, q(x + d) = value + slope . d + d' hessian d, where x is in the box.

    point    near the minimum of the convex function
    blame    how much of the gap between the loss and q comes from the range of each coordinate with factors
    """

    x: Floats
    value: Floats
    slope: Floats
    hessian: Floats
    point: Floats
    blame: Floats


class Relaxation:
    """This is the state of the Newton steps in a batch of boxes: the points x, and what belongs to them."""

    def __init__(self, loss: ScaledLoss, qp: BoxQP, boxes: Boxes) -> None:
        self.loss, self.qp, self.boxes = loss, qp, boxes
        self.chords = Chords(loss, boxes)
        self.x = np.clip(boxes.point, boxes.lower, boxes.upper)
        self.candidates = loss.candidates(self.x)
        self.e, self.z = loss.errors(self.x)
        self.active: Bools | None = None

    def minorant(self) -> Minorant:
        kinks = None
        for smoothing in SMOOTHING:
            kinks = Kinks(self.candidates, self.chords.possible, smoothing * self.chords.doubt + LEAST_EPS, kinks)
            u = self._newton_step(kinks)
        assert kinks is not None
        return self._quadratic(u, kinks.valid_shares())

    def _newton_step(self, kinks: Kinks) -> Floats:
        """Take a step, and return the residuals u that it predicts."""
        loss, chords = self.loss, self.chords
        chords.lower_at(self.candidates)
        t, chord = self.candidates.max(axis=0), chords.at(self.candidates)
        from_below = chords.is_linear | (t + chord > 2 * self.z)  # whichever of t and T is nearer to z
        misfit = np.where(from_below, t, chord) - self.z
        costs = chords.is_linear | (from_below == (misfit > 0))
        u = np.where(costs, misfit, 0.0)
        curvature = np.where(costs, 1.0, DAMPING)

        jacobian = loss.jacobian(np.where(from_below, kinks.shares, chords.shares))
        hessian, used = self._hessian(jacobian, curvature), len(loss.factors)
        hessian[:, :used, :used] += kinks.hessian(loss, np.where(chords.is_linear, 0.0, np.maximum(u, 0.0)))
        d = self._step(hessian, self._gradient(jacobian, u)).d

        change = loss.candidates(d)
        self.candidates += change
        kinks.move(change)
        predicted: Floats = u + curvature * _along(jacobian, d)
        return predicted

    def _quadratic(self, u: Floats, shares: Floats) -> Minorant:
        """Return q for the multipliers u, expanded at its own minimum in the box."""
        loss, chords, point = self.loss, self.chords, self.x
        from_below, chord = chords.is_linear | (u > 0), chords.at(self.candidates)
        blame = self._blame(chord)
        jacobian = loss.jacobian(np.where(from_below, shares, chords.shares))
        misfit = np.where(from_below, weighted_sum(shares, self.candidates), chord) - self.z
        hessian = self._hessian(jacobian, chords.is_linear.astype(float))

        step = self._step(hessian, self._gradient(jacobian, np.where(chords.is_linear, misfit, u)))
        misfit += _along(jacobian, step.d)
        u = np.where(chords.is_linear, misfit, u)
        value = loss.core_weight * np.vecdot(self.e, self.e) + np.vecdot(u, 2 * misfit - u) + self.x @ loss.price
        # No constraint's excess is positive at a feasible point, so adding multiples of them keeps q below the loss.
        value += 2 * np.vecdot(step.multipliers, self.x @ loss.rows.T - loss.ends)
        slope = 2 * (self._gradient(jacobian, u) + step.multipliers @ loss.rows)
        return Minorant(self.x, value, slope, hessian, point, blame)

    def _step(self, hessian: Floats, gradient: Floats) -> Steps:
        step = self.qp.solve(hessian, gradient, self.x, self.boxes, self.active)
        self.x, self.active = self.x + step.d, step.active
        self.e, self.z = self.loss.errors(self.x)
        return step

    def _hessian(self, jacobian: Floats, curvature: Floats) -> Floats:
        """Return half the Hessian, as `_gradient` returns half the gradient."""
        return self.loss.core_hessian + (jacobian * curvature[:, None]) @ jacobian.mT

    def _gradient(self, jacobian: Floats, u: Floats) -> Floats:
        loss = self.loss
        gradient: Floats = loss.core_weight * self.e @ loss.core.T + np.vecdot(jacobian, u[:, None]) + loss.price / 2
        return gradient

    def _blame(self, chord: Floats) -> Floats:
        """Share each side's gap among its possible candidates' terms in proportion to their ranges."""
        loss, chords, t = self.loss, self.chords, self.candidates.max(axis=0)
        gap = np.maximum(self.z - t, 0.0) ** 2 - np.maximum(self.z - chord, 0.0) ** 2
        gap = np.where(chords.is_linear, 0.0, np.maximum(gap, 0.0)) + DOUBT_BLAME * np.abs(t - self.z) * chords.doubt
        per_range = chords.possible * (gap / (weighted_sum(chords.possible, chords.width) + TINY))
        ranges = (self.boxes.upper - self.boxes.lower)[:, : len(loss.factors)]
        blame: Floats = np.vecdot(per_range[loss.owners], np.abs(loss.factors)[:, None]).T * ranges
        return blame


def _along(jacobian: Floats, d: Floats) -> Floats:
    changes: Floats = np.einsum("bji,bj->bi", jacobian, d)
    return changes
