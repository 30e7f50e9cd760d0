"""This branch and bound decides the free signs, and takes the lowest bound first.

A partial pattern has the cores' bound. A complete one starts there, and its boxes then raise it.
"""

import heapq
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import count

import numpy as np

from fuzzymodels.common.arrays import Floats
from fuzzymodels.search.proof.effort import Effort
from fuzzymodels.search.proof.incumbent import Incumbent
from fuzzymodels.search.proof.pattern_proof import PatternProof
from fuzzymodels.search.proof.sign_bounds import CoreBounds
from fuzzymodels.search.proof.statement import Statement


@dataclass(order=True)
class _Node:
    bound: float
    serial: int
    signs: Floats = field(compare=False)
    undecided: list[int] = field(compare=False)
    rising_bounds: Iterator[float] | None = field(default=None, compare=False)


class SignTree:
    """`bound` holds for every allowed point that beats the incumbent."""

    def __init__(self, statement: Statement, cores: CoreBounds, incumbent: Incumbent, effort: Effort) -> None:
        self.statement, self.cores, self.incumbent, self.effort = statement, cores, incumbent, effort
        self._open: list[_Node] = []
        self._serial = count(0, -1)  # the newest of equal bounds goes first, which reaches a complete pattern soonest
        self._floor = np.inf  # the bound on the patterns whose search has ended
        signs = incumbent.solution.signs.copy()
        signs[statement.free] = 0
        self._add(signs, list(statement.free), 0.0)

    @property
    def bound(self) -> float:
        return min(self._open[0].bound, self._floor) if self._open else self._floor

    @property
    def is_open(self) -> bool:
        return bool(self._open) and self._open[0].bound < self.incumbent.cutoff

    @property
    def can_raise_bound(self) -> bool:
        """The bound stays once the lowest is that of a pattern whose search has ended. The fit may still improve."""
        return self.is_open and self._open[0].bound < self._floor

    @property
    def needs_boxes(self) -> bool:
        """Tell whether the next step is on a complete pattern."""
        return not self._open[0].undecided

    def step(self) -> None:
        node = heapq.heappop(self._open)
        if node.undecided:
            term, *others = node.undecided
            for sign in (-1.0, 1.0):
                self._add(np.where(np.arange(len(node.signs)) == term, sign, node.signs), others, node.bound)
            return
        if node.rising_bounds is None:
            node.rising_bounds = PatternProof(self.statement, node.signs, self.incumbent, self.effort).bounds()
        bound = next(node.rising_bounds, None)
        if bound is None:
            self._floor = min(self._floor, node.bound)
        else:
            node.bound = max(node.bound, bound)
            heapq.heappush(self._open, node)

    def _add(self, signs: Floats, undecided: list[int], parents_bound: float) -> None:
        self.effort.count_least_squares(1, *self.cores.factor.shape)
        bound = max(parents_bound, self.cores.bound(signs))
        heapq.heappush(self._open, _Node(bound, next(self._serial), signs, undecided))
