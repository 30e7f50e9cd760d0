"""All of a sample's numbers in one matrix, of which every row-wise expression is a combination."""

from functools import cached_property
from typing import Any

import numpy as np

from fuzzymodels.arrays import Floats, Ints, blocks
from fuzzymodels.numbers.array import FuzzyArray
from fuzzymodels.numbers.trapezoid import Trapezoid

_LEAST_SQUARE, _WELL_CONDITIONED = 1e-14, 1e-5  # eigenvalues of a Gram matrix with a unit diagonal


class Table:
    """`columns[c, i]` is column c in row i. The first column is all ones."""

    def __init__(self, columns: Floats, weights: Floats | None) -> None:
        self.columns, self.weights = columns, weights

    def __len__(self) -> int:
        return int(self.columns.shape[1])

    def combined(self, selectors: Floats) -> Floats:
        """`selectors @ columns`, without reading the columns after the last that is selected."""
        stop = 1 + np.nonzero(selectors)[-1].max(initial=0)
        return selectors[..., :stop] @ self.columns[:stop]

    def sum(self, values: Floats) -> Any:
        """The weighted sum over the last axis, which runs over the rows."""
        return values.sum(axis=-1) if self.weights is None else values @ self.weights

    @cached_property
    def sums(self) -> Floats:
        sums: Floats = self.sum(self.columns)
        return sums

    @cached_property
    def factor(self) -> Floats:
        """R, such that |R s|^2 is the weighted sum of squares of `s @ columns`, for any selector s."""
        gram = self._gram(None)
        sizes = np.sqrt(np.where(gram.diagonal() > 0, gram.diagonal(), 1.0))
        squares, axes = np.linalg.eigh(gram / sizes / sizes[:, None])
        lengths = np.sqrt(np.maximum(squares, _LEAST_SQUARE))
        factor: Floats = lengths[:, None] * axes.T * sizes
        if squares[0] > _WELL_CONDITIONED:
            return factor
        # The Gram matrix has lost the digits of nearly dependent columns. A second pass, over the columns
        # decorrelated by the first, regains them at a fraction of the cost of a QR decomposition.
        squares, axes = np.linalg.eigh(self._gram(axes.T / lengths[:, None] / sizes))
        factor = np.sqrt(np.maximum(squares, 0))[:, None] * axes.T @ factor
        return factor * (gram.diagonal() > 0)

    def _gram(self, mixing: Floats | None) -> Floats:
        gram = np.zeros((len(self.columns),) * 2)
        for rows in blocks(len(self), 4096):
            block = self.columns[:, rows] if mixing is None else mixing @ self.columns[:, rows]
            block = block if self.weights is None else block * np.sqrt(self.weights[rows])
            gram += block @ block.T
        return gram


class SampleTable(Table):
    """Ones, the inputs' vertices, y, and the vertices' absolute values.

    A column that would repeat another is stored once. The other attributes are selectors, which pick
    a quantity out of the columns: `selector.T @ columns`.

    positive[v], negative[v]   x+ and x- of each term's vertex v, for the four vertices in rising order
    centers                    each term's centre
    y                          the output's parts
    """

    def __init__(
        self, centers: Floats, fuzzy: dict[int, FuzzyArray], y: FuzzyArray, weights: Floats | None, intercept: bool
    ) -> None:
        count, inputs = centers.shape
        super().__init__(np.empty((5 + 2 * (inputs + 4 * len(fuzzy)), count)), weights)
        self._inputs = inputs
        self.columns[0] = 1.0
        for rows in blocks(count, 2048):
            self.columns[1 : 1 + inputs, rows] = centers[rows].T
        self._used: int = 1 + inputs
        vertex = np.tile(np.arange(not intercept, 1 + inputs), (4, 1))
        for column, values in fuzzy.items():
            low, high = values.support
            core_low = self._add(values.core_low, same_as=1 + column)
            core_high = self._add(values.core_high, same_as=core_low)
            ends = self._add(low, same_as=core_low), core_low, core_high, self._add(high, same_as=core_high)
            vertex[:, column + intercept] = ends
        stored = self.columns[: self._used]
        y_low = self._add(y.core_low)
        y_high = self._add(y.core_high, same_as=y_low)
        y_left = self._add(y.left) if y.left.any() else None
        y_right = self._add(y.right, same_as=y_left) if y.right.any() else None
        lowest, highest, own = stored.argmin(axis=1), stored.argmax(axis=1), np.arange(len(stored))
        self.extreme_rows: Ints = np.unique(np.concatenate([lowest, highest]))
        has_negative, has_positive = stored[own, lowest] < 0, stored[own, highest] > 0
        absolute = own.copy()
        for column in np.flatnonzero(has_negative & has_positive).tolist():
            np.abs(stored[column], out=self.columns[self._used])
            absolute[column], self._used = self._used, self._used + 1
        self.columns = self.columns[: self._used]

        pick = np.eye(self._used)
        size = pick[:, absolute] * np.where(has_negative & ~has_positive, -1.0, 1.0)
        self.centers = pick[:, int(not intercept) : 1 + inputs]
        self.positive = [(size[:, columns] + pick[:, columns]) / 2 for columns in vertex]
        self.negative = [(size[:, columns] - pick[:, columns]) / 2 for columns in vertex]
        parts = y_low, y_high, y_left, y_right
        self.y = Trapezoid(*(np.zeros(self._used) if part is None else pick[part] for part in parts))

    def input(self, column: int, part: str) -> Floats:
        """The selector of one part of an input column."""
        term = column - self._inputs
        if part == "center":
            return self.centers[:, term]
        low, core_low, core_high, high = (
            plus[:, term] - minus[:, term] for plus, minus in zip(self.positive, self.negative, strict=True)
        )
        selector: Floats = getattr(Trapezoid(core_low, core_high, core_low - low, high - core_high), part)
        return selector

    def _add(self, values: Floats, same_as: int | None = None) -> int:
        if same_as is not None and np.array_equal(values, self.columns[same_as]):
            return same_as
        self.columns[self._used] = values
        self._used += 1
        return self._used - 1
