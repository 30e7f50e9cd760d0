"""This branch and bound takes the boxes with the lowest bounds first, a batch at a time."""

import heapq
from itertools import count

import numpy as np

from fuzzymodels.common.arrays import Floats
from fuzzymodels.search.proof.box_qp import BoxQP
from fuzzymodels.search.proof.boxes import Boxes
from fuzzymodels.search.proof.effort import Effort
from fuzzymodels.search.proof.relaxation import Relaxation
from fuzzymodels.search.proof.scaled_loss import ScaledLoss
from fuzzymodels.search.proof.shrinking import box_bounds, shrunk

BATCH_CELLS = 60_000  # boxes x sides x coordinates; more would leave the CPU's cache
BATCH_BOXES = 256
POINT_VIOLATION = 1e-6  # the excess over a constraint at which a box's point still counts
NARROWEST = 1e-13  # a range narrower than this share of its ends is not split
TOWARDS_POINT = 0.5  # where a range is cut, between its middle and the box's point


class BoxTree:
    """`bound` is valid after every step, whatever cutoffs were given.

    best, best_point    the least loss at a nearly feasible point so far
    """

    def __init__(self, loss: ScaledLoss, boxes: Boxes, effort: Effort) -> None:
        self.loss, self.effort = loss, effort
        self.best, self.best_point = np.inf, boxes.point[0]
        self._finished: list[Floats] = []
        self._qp = BoxQP(loss.rows, loss.ends)
        self._batch = int(np.clip(BATCH_CELLS // (loss.sides * loss.size), 1, BATCH_BOXES))
        self._open: list[tuple[float, int, Floats]] = []
        self._serial = count()
        self._floor = np.inf  # the bound on all that is no longer open
        self._push(boxes)
        self._note(boxes.point[:1])

    @property
    def is_open(self) -> bool:
        return bool(self._open)

    @property
    def bound(self) -> float:
        return min(self._open[0][0], self._floor) if self._open else self._floor

    @property
    def gap(self) -> float:
        return self.best - self.bound

    @property
    def finished(self) -> Boxes:
        """Return the boxes that were neither dismissed nor worth splitting."""
        return self._unpacked(self._finished)

    def step(self, cutoff: float, resolution: float = 0.0) -> None:
        """Dismiss what is not below `cutoff`, and finish a box whose bound is within `resolution` of its point."""
        self._floor = min(self._floor, cutoff)
        boxes = self._pop(cutoff)
        if len(boxes) == 0:
            return
        self.effort.count_boxes(len(boxes), self.loss.sides, self.loss.size)
        q = Relaxation(self.loss, self._qp, boxes).minorant()
        values = self._note(q.point)
        bound = np.maximum(boxes.bound, box_bounds(boxes, q))
        lower, upper = shrunk(boxes, q, cutoff)
        alive = (bound < cutoff) & (lower <= upper).all(axis=1)

        # Shrinking has already removed some of each range's blame.
        used = q.blame.shape[1]
        width, before = (upper - lower)[:, :used], (boxes.upper - boxes.lower)[:, :used]
        is_wide = width > NARROWEST * (1 + np.abs(upper[:, :used]))
        blame = np.divide(q.blame * width, before, out=np.full(width.shape, -1.0), where=is_wide)
        # With no side in doubt, only a rough QP can have left a gap.
        blame = np.where(blame.max(axis=1, keepdims=True) > 0, blame, np.where(is_wide, width, 0.0))
        is_finished = (values - bound <= resolution) | ~is_wide.any(axis=1)

        boxes = Boxes(lower, upper, q.point, bound)
        if (alive & is_finished).any():
            self._finished.extend(boxes.take(alive & is_finished).packed())
            self._floor = min(self._floor, bound[alive & is_finished].min())
        alive &= ~is_finished
        self._split(boxes.take(alive), blame[alive])

    def _note(self, points: Floats) -> Floats:
        """Return the loss at each point, or infinity if it is not feasible."""
        feasible = (points @ self.loss.rows.T - self.loss.ends <= POINT_VIOLATION).all(axis=1)
        values = np.where(feasible, self.loss.value(points), np.inf)
        if values.min() < self.best:
            self.best, self.best_point = float(values.min()), points[values.argmin()]
        return values

    def _split(self, boxes: Boxes, blame: Floats) -> None:
        at = np.arange(len(boxes)), blame.argmax(axis=1)
        low, high = boxes.lower[at], boxes.upper[at]
        cut = TOWARDS_POINT * np.clip(boxes.point[at], low, high) + (1 - TOWARDS_POINT) * (low + high) / 2
        below, above = boxes.upper.copy(), boxes.lower.copy()
        below[at] = above[at] = cut
        self._push(Boxes(boxes.lower, below, boxes.point, boxes.bound))
        self._push(Boxes(above, boxes.upper, boxes.point, boxes.bound))

    def _push(self, boxes: Boxes) -> None:
        for entry in zip(boxes.bound.tolist(), self._serial, boxes.packed(), strict=False):
            heapq.heappush(self._open, entry)

    def _pop(self, cutoff: float) -> Boxes:
        rows: list[Floats] = []
        while self._open and len(rows) < self._batch:
            bound, _, row = heapq.heappop(self._open)
            if bound < cutoff:
                rows.append(row)
            else:
                self._open.clear()
        return self._unpacked(rows)

    def _unpacked(self, rows: list[Floats]) -> Boxes:
        return Boxes.unpacked(np.array(rows).reshape(len(rows), 3 * self.loss.size + 1))
