"""The proof handles its boxes in batches."""

from dataclasses import dataclass

import numpy as np

from fuzzymodels.common.arrays import Bools, Floats, Ints


@dataclass(frozen=True)
class Boxes:
    """Each box has lower <= x <= upper, a point in or near it, and a bound. The arrays run by [box, coordinate]."""

    lower: Floats
    upper: Floats
    point: Floats
    bound: Floats

    def __len__(self) -> int:
        return len(self.bound)

    def take(self, chosen: Bools | Ints) -> "Boxes":
        return Boxes(self.lower[chosen], self.upper[chosen], self.point[chosen], self.bound[chosen])

    def restricted(self, columns: Ints) -> "Boxes":
        return Boxes(self.lower[:, columns], self.upper[:, columns], self.point[:, columns], self.bound)

    def merged(self, most: int) -> "Boxes":
        """Cover these boxes with at most so many: the hulls of groups, each split where its centres vary most."""
        if len(self) <= most:
            return self
        centres, groups = self.lower + self.upper, [np.arange(len(self))]
        while len(groups) < most:
            group = groups.pop(0)
            groups += np.array_split(group[np.argsort(centres[group, centres[group].var(axis=0).argmax()])], 2)
            groups.sort(key=len, reverse=True)
        lower = np.array([self.lower[group].min(axis=0) for group in groups])
        upper = np.array([self.upper[group].max(axis=0) for group in groups])
        lowest = np.array([group[self.bound[group].argmin()] for group in groups])
        return Boxes(lower, upper, self.point[lowest], self.bound[lowest])

    def packed(self) -> Floats:
        """Return an array with one row for each box."""
        return np.column_stack([self.lower, self.upper, self.point, self.bound])

    @classmethod
    def unpacked(cls, rows: Floats) -> "Boxes":
        size = rows.shape[1] // 3
        return cls(rows[:, :size], rows[:, size : 2 * size], rows[:, 2 * size : -1], rows[:, -1])
