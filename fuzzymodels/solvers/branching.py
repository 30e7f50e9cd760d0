"""This module does best-first branch and bound, for any kind of node."""

import heapq
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import count
from typing import Generic, TypeVar

import numpy as np

from fuzzymodels.common.arrays import Floats
from fuzzymodels.common.errors import InfeasibleError, LimitError
from fuzzymodels.matrices.storage import row_sizes
from fuzzymodels.solvers.limits import EXACT_GAP, Limits
from fuzzymodels.solvers.program import Program

Node = TypeVar("Node")
Found = TypeVar("Found")
Box = tuple[Floats, Floats]  # the variables' lower and upper bounds


@dataclass
class BranchAndBound(Generic[Node, Found]):
    """This class minimises. `visit(node)` gives the node's lower bound and its children, and offers what it finds.

    It raises InfeasibleError for an empty node. `noise` is a difference of objectives that is only rounding.
    """

    limits: Limits
    noise: float = 0.0
    best: Found | None = None
    value: float = math.inf

    def offer(self, value: float, found: Found) -> None:
        if value < self.value:
            self.best, self.value = found, value
            self.limits.say(f"the best objective so far is {value:.8g}, as a minimum")

    def can_gain(self, bound: float) -> bool:
        gap = EXACT_GAP / 10 if self.limits.gap is None else self.limits.gap
        return self.best is None or bound < self.value - gap * abs(self.value) - self.noise

    def search(
        self, root: Node, visit: Callable[[Node], tuple[float, Sequence[Node]]], most_nodes: float = math.inf
    ) -> tuple[Found, float | None]:
        """Return the best that was found, and the most by which its value can exceed the optimum, if that is known."""
        order = count(0, -1)  # of equal bounds the newest goes first, which dives to a feasible point
        waiting = [(-math.inf, next(order), root)]
        closed, visited = math.inf, 0
        failure: InfeasibleError | None = None
        while waiting and self.can_gain(waiting[0][0]) and (visited < most_nodes or self.best is None):
            inherited, _, node = waiting[0]
            try:
                bound, children = visit(node)
            except InfeasibleError as error:
                bound, children, failure = math.inf, (), error
            except LimitError:
                if self.best is None:
                    raise
                break
            heapq.heappop(waiting)
            visited, bound = visited + 1, max(bound, inherited)
            closed = closed if children else min(closed, bound)
            for child in children:
                heapq.heappush(waiting, (bound, next(order), child))
        if self.best is None:
            raise failure or InfeasibleError("The model is infeasible: nothing satisfies all its constraints.")
        excess = self.value - min(closed, waiting[0][0] if waiting else math.inf)
        if excess == math.inf:
            return self.best, None
        return self.best, excess if excess > self.noise else 0.0


def branch_on_integers(
    program: Program,
    tree: BranchAndBound[Box, Found],
    relaxed_optimum: Callable[[Program], tuple[float, Floats]],
    try_integers: Callable[[Floats], None],
    most_nodes: float = math.inf,
) -> tuple[Found, float | None]:
    """`try_integers(x)` offers the tree the best point that has the integers of x, if there is one.

    No fraction is too small to branch on, so no tolerance lets a big M leak.
    """
    whole, tried = program.integer, set[bytes]()
    leverage = np.maximum(row_sizes(program.matrix.T), 1.0)

    def visit(box: Box) -> tuple[float, list[Box]]:
        lower, upper = box
        is_fixed = whole & (lower == upper)
        node = replace(program.relaxed(), lower=lower, upper=upper)
        value, x = relaxed_optimum(node.with_fixed(is_fixed, np.where(is_fixed, lower, 0.0)))
        rounded = np.where(whole, np.round(x) + 0.0, x)
        if tree.can_gain(value) and (choice := rounded[whole].tobytes()) not in tried:
            tried.add(choice)
            try_integers(rounded)
        fractions = np.abs(x - rounded)
        if not fractions.any():
            return value, []
        is_split = np.arange(len(x)) == (fractions * leverage).argmax()
        down, up = np.where(is_split, np.floor(x), upper), np.where(is_split, np.ceil(x), lower)
        return value, [(lower, down), (up, upper)]

    lower = np.where(whole, np.ceil(program.lower), program.lower)
    upper = np.where(whole, np.floor(program.upper), program.upper)
    return tree.search((lower, upper), visit, most_nodes)
