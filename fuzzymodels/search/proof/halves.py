"""The lower and the upper sides form two problems, each in half as many dimensions.

With inputs of one sign the halves share no variable. Only some constraints A x <= b link them, such as
core_low <= core_high. For any prices p >= 0 of those, a feasible point has

    loss(x)  >=  (lower sides' loss + p A_1 x_1) + (upper sides' loss + p A_2 x_2) - p b
"""

import numpy as np

from fuzzymodels.common.arrays import Floats
from fuzzymodels.search.proof.box_tree import BoxTree
from fuzzymodels.search.proof.boxes import Boxes
from fuzzymodels.search.proof.effort import Effort
from fuzzymodels.search.proof.first_box import Region
from fuzzymodels.search.proof.frame import Frame, Part
from fuzzymodels.search.proof.local_fit import LocalFit

MOST_BOXES = 150  # of one half that are paired; more are merged first


class Halves:
    """The prices are the multipliers of a local fit, and `constant` is -p b."""

    def __init__(self, frame: Frame, region: Region, fit: LocalFit | None) -> None:
        whole = frame.whole
        is_link = np.all([whole.rows[:, members].any(axis=1) for _, members in frame.groups], axis=0)
        prices = np.where(is_link, 0.0 if fit is None else fit.multipliers, 0.0)
        prices[whole.rows[:, region.unbounded].any(axis=1)] = 0.0
        self.constant = -float(prices @ whole.ends)
        self.parts: list[Part] = []
        for sides, members in frame.groups:
            own = ~region.rows[:, ~members].any(axis=1)
            self.parts.append(frame.part(sides, members, region.rows[own], region.ends[own], prices @ whole.rows))

    def trees(self, first: Boxes, effort: Effort) -> list[BoxTree]:
        return [BoxTree(part.loss, first.restricted(part.columns), effort) for part in self.parts]

    def joined(self, halves: list[Floats]) -> Floats:
        """Join the halves' points into points of the whole."""
        order = np.argsort(np.concatenate([part.columns for part in self.parts]))
        return np.concatenate(halves, axis=1)[:, order]

    def pairs(self, enclosures: list[Boxes], cutoff: float) -> Boxes:
        """Pair each box of one half with each of the other, if their bounds add up to less than the cutoff."""
        one, two = (boxes.merged(MOST_BOXES) for boxes in enclosures)
        bounds = one.bound[:, None] + two.bound + self.constant
        i, j = np.nonzero(bounds < cutoff)
        one, two = one.take(i), two.take(j)
        lower, upper = self.joined([one.lower, two.lower]), self.joined([one.upper, two.upper])
        return Boxes(lower, upper, self.joined([one.point, two.point]), bounds[i, j])
