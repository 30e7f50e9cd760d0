"""Chords are linear functions that lie above each side's fitted spread t = max_k candidate_k, over a box.

Let candidate k range from lo_k to hi_k, and stand at position_k = (candidate_k - lo_k) / (hi_k - lo_k). Then

    t  <=  T  =  L + sum_k position_k (hi_k - L)+        for any level L >= max_k lo_k

The least of these chords is the concave envelope of t. No level above the second largest hi_k gives a lower one.
"""

import numpy as np

from fuzzymodels.common.arrays import Bools, Floats
from fuzzymodels.responses.weakest import two_largest
from fuzzymodels.search.proof.boxes import Boxes
from fuzzymodels.search.proof.scaled_loss import ScaledLoss, weighted_sum

LEVEL_RATE = 0.4  # how far L moves along a unit slope, as a share of its range
TINY = 1e-200  # added to a divisor that may be zero


class Chords:
    """These arrays have an entry for each box and side:

    possible    whether a candidate can be the largest
    is_linear   whether only one can, so that t is linear
    doubt       the range of the useful levels, which is 0 where t is linear
    shares      dT / d candidate_k
    """

    def __init__(self, loss: ScaledLoss, boxes: Boxes) -> None:
        self.lo, self.width = loss.candidate_ranges(boxes.lower, boxes.upper)
        self.hi = self.lo + self.width
        self.width += TINY
        self.floor = self.lo.max(axis=0)
        second = two_largest(self.hi)[1]
        self.possible: Floats = (self.hi >= self.floor).astype(float)
        self.is_linear: Bools = second < self.floor
        self.doubt: Floats = np.maximum(second - self.floor, 0.0)
        self.level: Floats = self.floor + self.doubt / 2
        self.shares = np.zeros_like(self.lo)

    def lower_at(self, candidates: Floats) -> None:
        """Move L downhill, by dT/dL = 1 - sum of the positions with hi_k > L.

        A short move settles where two chords tie. Jumping to the lowest chord would alternate between them.
        """
        slope = 1 - weighted_sum((self.hi > self.level) / self.width, candidates - self.lo)
        self.level = np.clip(self.level - LEVEL_RATE * slope * self.doubt, self.floor, self.floor + self.doubt)
        self.shares = np.maximum(self.hi - self.level, 0.0) / self.width

    def at(self, candidates: Floats) -> Floats:
        """Return the chord T at these values of the candidates."""
        return self.level + weighted_sum(self.shares, candidates - self.lo)
