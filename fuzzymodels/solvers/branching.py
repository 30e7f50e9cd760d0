"""Best-first branch and bound, for any kind of node."""

import heapq
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import count
from typing import Generic, TypeVar

from fuzzymodels.errors import InfeasibleError, LimitError
from fuzzymodels.solvers.limits import EXACT_GAP, Limits

Node = TypeVar("Node")
Found = TypeVar("Found")


@dataclass
class Tree(Generic[Node, Found]):
    """A minimisation. `visit(node)` gives the node's lower bound and its children, and offers what it finds.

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
        """The best that was found, and the most by which its value can exceed the optimum, if that is known."""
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
        return self.best, None if excess == math.inf else excess * (excess > self.noise)
