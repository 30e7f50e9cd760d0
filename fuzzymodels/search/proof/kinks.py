"""This module takes Newton's method through the kinks of t = max_k candidate_k.

Any shares s_k >= 0 that add up to 1 give a linear function below t, sum_k s_k candidate_k. A step that takes the
largest candidate alone jumps from one side of a kink to the other. So, as in an interior point method, the shares
are variables that follow

    s_k g_k = eps,        g_k = t - candidate_k + eps

Linearised, with stiffness D_k = s_k / g_k and p = D / sum D, a change c of the candidates moves the shares by

    D_k (c_k - p . c)

On a side whose residual u is positive, that adds u (diag D - D p') to the Hessian in the candidates.
"""

import numpy as np

from fuzzymodels.common.arrays import Floats
from fuzzymodels.search.proof.scaled_loss import ScaledLoss, weighted_sum

KEPT_SHARE = 0.1  # a step leaves at least this much of a share's stiffness, so that it can return


class Kinks:
    """`shares` belongs to the point at which the next step starts, and may be negative."""

    def __init__(self, candidates: Floats, possible: Floats, eps: Floats, earlier: "Kinks | None") -> None:
        closeness = possible / (candidates.max(axis=0) - candidates + eps)
        central = eps * closeness
        total = central.sum(axis=0)
        self.estimate: Floats = central / total if earlier is None else earlier.next_estimate()
        self.stiffness = self.estimate * closeness
        self.total_stiffness = self.stiffness.sum(axis=0)
        self.p = self.stiffness / self.total_stiffness
        self.shares = central - self.p * (total - 1)

    def hessian(self, loss: ScaledLoss, u: Floats) -> Floats:
        """Return what the kinks add to the Hessian in the coordinates that have factors, for u >= 0."""
        factors, count, used = loss.factors, loss.count, len(loss.factors)
        mean = ((self.p * np.sqrt(u * self.total_stiffness))[loss.owners] * factors[:, None]).transpose(1, 0, 2)
        hessian: Floats = -(mean @ mean.mT)
        weights = self.stiffness * u
        each, second = np.arange(used), np.arange(count, used)
        hessian[:, each, each] += np.vecdot(weights[loss.owners], factors[:, None] ** 2).T
        mixed = np.vecdot(weights[: used - count], (factors[: used - count] * factors[count:])[:, None]).T
        hessian[:, second, second - count] += mixed
        hessian[:, second - count, second] += mixed
        return hessian

    def move(self, change: Floats) -> None:
        self.shares += self.stiffness * (change - weighted_sum(self.p, change))

    def next_estimate(self) -> Floats:
        return _normalised(np.maximum(self.shares, KEPT_SHARE * self.estimate))

    def valid_shares(self) -> Floats:
        return _normalised(np.maximum(self.shares, 0.0))


def _normalised(shares: Floats) -> Floats:
    shares /= shares.sum(axis=0)
    return shares
