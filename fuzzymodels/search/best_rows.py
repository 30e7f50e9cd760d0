"""Keep the best sets of rows to drop that a search has found."""

import math
from dataclasses import dataclass
from typing import Any

Rows = frozenset[int]


@dataclass
class BestRows:
    """This holds the lowest value, and the smallest sets of rows whose dropping gives it, to within `noise`.

    With a `gap`, a search need not look for ties, nor for a gain of a smaller share.
    """

    noise: float
    gap: float
    value: float = math.inf
    sets: tuple[Rows, ...] = ()

    def offer(self, value: float, rows: Rows) -> None:
        is_tie = abs(value - self.value) <= self.noise
        if (len(rows) < self._size) if is_tie else (value < self.value):
            self.value, self.sets = value, (rows,)
        elif is_tie and len(rows) == self._size and rows not in self.sets:
            self.sets += (rows,)

    def is_open_to(self, bounds: Any, sizes: Any) -> Any:
        """Tell whether sets of at least these sizes, with values of at least these bounds, are worth looking for."""
        if not self.sets:
            return bounds < math.inf
        can_tie = (bounds <= self.value + self.noise) & (sizes <= self._size) & (self.gap == 0)
        return can_tie | (bounds < self.value - self.gap * abs(self.value) - self.noise)

    @property
    def _size(self) -> int:
        return len(self.sets[0])
