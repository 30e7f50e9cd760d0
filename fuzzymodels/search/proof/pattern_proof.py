"""This module gives rising bounds on the loss under one pattern of signs.

The halves are searched apart where they can be. If their prices leave a gap, each half's better points are enclosed
in boxes, and the pairs of those boxes are searched together, under all constraints.
"""

from collections.abc import Generator, Iterator

import numpy as np

from fuzzymodels.common.arrays import Floats
from fuzzymodels.search.proof.box_tree import BoxTree
from fuzzymodels.search.proof.boxes import Boxes
from fuzzymodels.search.proof.effort import Effort
from fuzzymodels.search.proof.first_box import Region, first_region
from fuzzymodels.search.proof.frame import Frame
from fuzzymodels.search.proof.halves import Halves
from fuzzymodels.search.proof.incumbent import Incumbent
from fuzzymodels.search.proof.local_fit import ROUNDS, LocalFit, local_fit
from fuzzymodels.search.proof.statement import Solution, Statement

# As shares of the incumbent's tolerance:
TREE_TOLERANCE = 0.3  # how near to its own best point a tree is searched
WORTH_A_FIT = 0.1  # what a box's point must gain to start a local fit

STALE = 0.25  # when the incumbent's loss falls to this share of the frame's unit, the search starts afresh


class PatternProof:
    """Losses are in the frame's unit, except for the bounds that `bounds` yields."""

    def __init__(self, statement: Statement, signs: Floats, incumbent: Incumbent, effort: Effort) -> None:
        self.signs, self.incumbent, self.effort, self.distance = signs, incumbent, effort, statement.distance
        self.sides, self.limits = statement.sides(signs, slice(None)), statement.limits(signs)
        self.best: LocalFit | None = None  # under these signs

    def bounds(self) -> Iterator[float]:
        """Yield a bound after each batch of work. Each holds for the points that beat the incumbent."""
        while True:
            self.frame = Frame(self.sides, self.limits, self.distance, self.incumbent.loss)
            for bound in self._search():
                yield bound * self.frame.unit
                if self.ceiling < STALE:
                    break
            else:
                return

    @property
    def ceiling(self) -> float:
        return self.incumbent.loss / self.frame.unit

    @property
    def tolerance(self) -> float:
        return self.incumbent.tolerance / self.frame.unit

    @property
    def cutoff(self) -> float:
        return self.incumbent.cutoff / self.frame.unit

    def _search(self) -> Iterator[float]:
        whole = self.frame.whole
        self.best = None
        if whole.count == 0:  # every input is zero, and the loss is a constant
            yield float(whole.value(np.zeros((1, whole.size)))[0])
            return
        best = self._fit_from(self.frame.coordinates(self.incumbent.solution.v))
        yield 0.0
        region = first_region(whole, self.ceiling)
        if region is None:
            return
        if region.is_empty:
            yield np.inf
            return
        start = (region.lower + region.upper) / 2 if best is None else best.x
        boxes = Boxes(region.lower[None], region.upper[None], start[None], np.full(1, -np.inf))
        if len(self.frame.groups) > 1:
            boxes = yield from self._apart(region, boxes)
        if len(boxes):
            yield from self._together(region, boxes)
        else:
            yield self.cutoff

    def _together(self, region: Region, boxes: Boxes) -> Iterator[float]:
        tree = BoxTree(self.frame.whole.under(region.rows, region.ends), boxes, self.effort)
        tried = np.inf
        while tree.is_open:
            # Where a constraint was left out, the tree's best may lie below every feasible point.
            tree.step(min(self.cutoff, tree.best - TREE_TOLERANCE * self.tolerance))
            if self._is_worth_a_fit(tree.best, tried):
                tried = tree.best
                self._fit_from(tree.best_point)
            yield tree.bound

    def _apart(self, region: Region, first: Boxes) -> Generator[float, None, Boxes]:
        """Search the halves apart, and return boxes that hold every point below the cutoff."""
        while True:
            priced_at, halves = self.best, Halves(self.frame, region, self.best)
            least = yield from self._minimise(halves, first)
            if self.best is None or (priced_at is not None and self.best.value > priced_at.value - self.tolerance):
                break

        bound = sum(least) + halves.constant
        enclosures = []
        for tree, others_least in zip(halves.trees(first, self.effort), reversed(least), strict=True):
            while tree.is_open:
                tree.step(self.cutoff - halves.constant - others_least, max(self.cutoff - bound, self.tolerance))
                yield bound
            enclosures.append(tree.finished)
        return halves.pairs(enclosures, self.cutoff)

    def _minimise(self, halves: Halves, first: Boxes) -> Generator[float, None, list[float]]:
        """Minimise each half, and return their bounds."""
        trees = halves.trees(first, self.effort)
        tried = sum(tree.best for tree in trees) + halves.constant
        while any(tree.is_open for tree in trees):
            tree, other = sorted(trees, key=lambda tree: (not tree.is_open, -tree.gap))
            tree.step(min(tree.best - TREE_TOLERANCE * self.tolerance, self.cutoff - halves.constant - other.bound))
            if self._is_worth_a_fit(combined := tree.best + other.best + halves.constant, tried):
                tried = combined
                self._fit_from(halves.joined([tree.best_point[None] for tree in trees])[0])
            yield tree.bound + other.bound + halves.constant
        return [tree.bound for tree in trees]

    def _is_worth_a_fit(self, value: float, tried: float) -> bool:
        return value < min(tried, self.ceiling) - WORTH_A_FIT * self.tolerance

    def _fit_from(self, x: Floats) -> LocalFit | None:
        whole = self.frame.whole
        self.effort.count_least_squares(ROUNDS, whole.sides, whole.size)
        found = local_fit(whole, x)
        if found is not None and (self.best is None or found.value < self.best.value):
            self.best = found
            v = self.frame.variables(found.x)
            if self.frame.is_sound(v):
                self.incumbent.offer(Solution(self.signs, v, self.sides.loss(self.distance, v)))
        return found
