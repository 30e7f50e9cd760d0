"""A table has all of a sample's numbers in one matrix. Every row-wise expression is a combination of its columns."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from fuzzymodels.common.arrays import Floats, Ints, blocks
from fuzzymodels.matrices.spans import Span
from fuzzymodels.matrices.storage import (
    Matrix,
    column_of,
    dense,
    entries,
    identity_like,
    is_dense,
    scaled_columns,
    scaled_rows,
    stacked,
    unit_vector,
)
from fuzzymodels.numbers.array import FuzzyArray
from fuzzymodels.numbers.trapezoid import Trapezoid

_LEAST_SQUARE, _WELL_CONDITIONED, _STRONG = 1e-14, 1e-5, 1e-2  # eigenvalues of a Gram matrix with a unit diagonal
_IN_SPAN = 1e-15  # a sparse column that is closer than this to the span of the others lies in it
_CACHED_ROWS = 4096


class Table:
    """`columns[c, i]` is column c in row i, in dense or sparse storage. The first column is all ones."""

    def __init__(self, columns: Matrix, weights: Floats | None) -> None:
        self.is_sparse = not is_dense(columns)
        self.columns = sparse.csc_array(columns) if self.is_sparse else columns
        self.weights = weights

    def __len__(self) -> int:
        return int(self.columns.shape[1])

    @property
    def width(self) -> int:
        return int(self.columns.shape[0])

    def combined(self, selectors: Floats) -> Floats:
        """Return `selectors @ columns`, without reading the dense columns after the last that is selected."""
        if self.is_sparse:
            return np.ascontiguousarray(selectors @ self.columns)
        stop = 1 + np.nonzero(selectors)[-1].max(initial=0)
        if selectors.ndim == 1 or len(self) <= _CACHED_ROWS:
            return np.asarray(selectors[..., :stop] @ self.columns[:stop])
        # For so few selectors, a matrix product would spend its time on copying the columns.
        values = np.empty((len(selectors), len(self)))
        for rows in blocks(len(self), _CACHED_ROWS):
            for selector, target in zip(selectors[:, :stop], values, strict=True):
                np.matmul(selector, self.columns[:stop, rows], out=target[rows])
        return values

    def sum(self, values: Matrix) -> Any:
        """Return the weighted sum over the last axis, which runs over the rows."""
        return values.sum(axis=values.ndim - 1) if self.weights is None else values @ self.weights

    @cached_property
    def sums(self) -> Floats:
        sums: Floats = self.sum(self.columns) if self.is_sparse else self._gram[0]
        return sums

    def group_sums(self, groups: Ints, chosen: Ints) -> Matrix:
        """Return the weighted sums of the chosen columns, with a row for each group of rows."""
        if self.is_sparse:
            weights = np.ones(len(self)) if self.weights is None else self.weights
            return (sparse.csr_array((weights, (groups, np.arange(len(self))))) @ self.columns.T)[:, chosen]
        weighted = (self.columns[c] if self.weights is None else self.columns[c] * self.weights for c in chosen)
        return np.array([np.bincount(groups, column) for column in weighted]).T

    @cached_property
    def cells(self) -> Ints:
        """Return the rarest column that each row of a sparse table has: in effect, its level of a category."""
        rows, columns, _ = entries(self.columns.T)
        order = np.argsort(np.bincount(columns, minlength=self.width), kind="stable")
        rarest = np.full(len(self), self.width - 1)
        np.minimum.at(rarest, rows, np.argsort(order)[columns])
        cells: Ints = order[rarest]
        return cells

    @cached_property
    def factor(self) -> Matrix:
        """Return R, such that |R s|^2 is the weighted sum of squares of `s @ columns`, for any selector s."""
        if self.is_sparse:
            design = self.columns.T if self.weights is None else scaled_rows(self.columns.T, np.sqrt(self.weights))
            return Span(design, _IN_SPAN).factor()
        if len(self) < self.width:  # the rows themselves are the smaller factor
            return self.columns.T * (1.0 if self.weights is None else np.sqrt(self.weights)[:, None])
        norms, squares, axes = self._spectrum
        sizes = np.where(norms > 0, norms, 1.0)
        lengths = np.sqrt(np.maximum(squares, _LEAST_SQUARE))
        factor: Floats = lengths[:, None] * axes.T * sizes
        if self.is_well_conditioned:
            return factor
        # The Gram matrix has lost the digits of its weak axes. A second pass over those, with the columns
        # decorrelated by the first, regains them at a fraction of the cost of a QR decomposition.
        mixing = axes.T / lengths[:, None] / sizes
        weak = int((squares <= _STRONG).sum())
        among_weak, with_columns = np.zeros((weak, weak)), np.zeros((weak, self.width))
        for block in self._weighted_blocks():
            mixed = mixing[:weak] @ block
            among_weak, with_columns = among_weak + mixed @ mixed.T, with_columns + mixed @ block.T
        gram = np.eye(self.width)
        gram[:weak, :weak], gram[weak:, :weak] = among_weak, mixing[weak:] @ with_columns.T
        squares, axes = np.linalg.eigh(gram, "L")
        return np.where(norms > 0, np.sqrt(np.maximum(squares, 0))[:, None] * axes.T @ factor, 0.0)

    @property
    def is_well_conditioned(self) -> bool:
        """Tell whether the columns are known to be far from dependent."""
        return not self.is_sparse and bool(self._spectrum[1][0] > _WELL_CONDITIONED)

    @cached_property
    def _spectrum(self) -> tuple[Floats, Floats, Floats]:
        """Return the columns' lengths, and the rising eigenvalues and axes of their Gram matrix at length 1."""
        norms = np.sqrt(self._gram.diagonal())
        sizes = np.where(norms > 0, norms, 1.0)
        return norms, *np.linalg.eigh(self._gram / sizes / sizes[:, None])

    @cached_property
    def _gram(self) -> Floats:
        return np.asarray(sum(block @ block.T for block in self._weighted_blocks()))

    def _weighted_blocks(self) -> Iterator[Floats]:
        for rows in blocks(len(self), _CACHED_ROWS):
            yield self.columns[:, rows] if self.weights is None else self.columns[:, rows] * np.sqrt(self.weights[rows])


class SampleTable(Table):
    """The columns are ones, the inputs' vertices, y, and the vertices' absolute values.

    A column that would repeat another is stored once. The other attributes are selectors, which pick
    a quantity out of the columns: `selector.T @ columns`.

    positive[v], negative[v]   x+ and x- of each term's vertex v, for the four vertices in rising order
    centers                    each term's centre
    y                          the output's parts
    """

    def __init__(
        self, centers: Matrix, fuzzy: dict[int, FuzzyArray], y: FuzzyArray, weights: Floats | None, intercept: bool
    ) -> None:
        self._inputs = inputs = centers.shape[1]
        store = (_DenseStore if is_dense(centers) else _SparseStore)(centers, 4 + 4 * len(fuzzy))
        first = 0 if intercept else 1  # the column of the first term
        vertex = np.tile(np.arange(first, 1 + inputs), (4, 1))
        for column, values in fuzzy.items():
            low, high = values.support
            core_low = store.add(values.core_low, same_as=1 + column)
            core_high = store.add(values.core_high, same_as=core_low)
            ends = store.add(low, same_as=core_low), core_low, core_high, store.add(high, same_as=core_high)
            vertex[:, 1 + column - first] = ends
        vertices = store.columns()
        y_low = store.add(y.core_low)
        y_high = store.add(y.core_high, same_as=y_low)
        y_left = store.add(y.left) if y.left.any() else None
        y_right = store.add(y.right, same_as=y_left) if y.right.any() else None

        own = np.arange(vertices.shape[0])
        lowest, highest = (np.ravel(rows) for rows in (vertices.argmin(axis=1), vertices.argmax(axis=1)))
        self.extreme_rows: Ints = np.unique(np.concatenate([lowest, highest]))
        has_negative, has_positive = np.ravel(vertices[own, lowest]) < 0, np.ravel(vertices[own, highest]) > 0
        absolute = own.copy()
        absolute[has_negative & has_positive] = store.add_absolute(own[has_negative & has_positive])
        super().__init__(store.columns(), weights)

        pick = identity_like(self.columns, self.width)
        size = scaled_columns(pick[:, absolute], np.where(has_negative & ~has_positive, -1.0, 1.0))
        self.centers = pick[:, first : 1 + inputs]

        def halves(columns: Ints) -> tuple[Matrix, Matrix]:
            return (size[:, columns] + pick[:, columns]) / 2, (size[:, columns] - pick[:, columns]) / 2

        # The four vertices of crisp inputs are the same, so they share their selectors.
        by_vertex = [halves(columns) for columns in vertex] if fuzzy else 4 * [halves(vertex[0])]
        self.positive, self.negative = zip(*by_vertex, strict=True)
        self._vertex = vertex
        parts = y_low, y_high, y_left, y_right
        self.y = Trapezoid(*(np.zeros(self.width) if c is None else unit_vector(c, self.width) for c in parts))

    def input(self, column: int, part: str) -> Floats:
        """Return the selector of one part of an input column."""
        if part == "center":
            return unit_vector(1 + column, self.width)
        low, core_low, core_high, high = (unit_vector(c, self.width) for c in self._vertex[:, column - self._inputs])
        selector: Floats = getattr(Trapezoid(core_low, core_high, core_low - low, high - core_high), part)
        return selector

    def sides(self, term: int, vertex: int) -> tuple[Floats, Floats]:
        """Return the selectors of x+ and x-."""
        return column_of(self.positive[vertex], term), column_of(self.negative[vertex], term)

    def absolute(self, selector: Floats) -> Floats | None:
        """Return the selector of the absolute value, if the given one picks an input's vertex."""
        picked = np.flatnonzero(selector)
        if len(picked) != 1 or not len(places := np.argwhere(self._vertex == picked[0])):
            return None
        plus, minus = self.sides(places[0][1], places[0][0])
        size: Floats = abs(selector[picked[0]]) * (plus + minus)
        return size


class _DenseStore:
    """The store starts with ones and the centres, with room for `more` columns and for the absolute values of all."""

    def __init__(self, centers: Floats, more: int) -> None:
        count, inputs = centers.shape
        self._all = np.empty((1 + 2 * (inputs + more), count))
        self._used: int = 1 + inputs
        self._all[0] = 1.0
        for rows in blocks(count, _CACHED_ROWS // 2):
            self._all[1 : 1 + inputs, rows] = centers[rows].T

    def columns(self) -> Floats:
        return self._all[: self._used]

    def add(self, values: Floats, same_as: int | None = None) -> int:
        if same_as is not None and np.array_equal(values, self._all[same_as]):
            return same_as
        self._all[self._used] = values
        self._used += 1
        return self._used - 1

    def add_absolute(self, columns: Ints) -> Ints:
        places = self._used + np.arange(len(columns))
        for column, place in zip(columns.tolist(), places.tolist(), strict=True):
            np.abs(self._all[column], out=self._all[place])
        self._used += len(columns)
        return places


class _SparseStore:
    def __init__(self, centers: Matrix, more: int) -> None:
        self._all = stacked([np.ones((1, centers.shape[0])), centers.T])

    def columns(self) -> Matrix:
        return self._all

    def add(self, values: Floats, same_as: int | None = None) -> int:
        if same_as is not None and np.array_equal(values, dense(self._all[[same_as]])[0]):
            return same_as
        self._all = stacked([self._all, values[None, :]])
        return int(self._all.shape[0]) - 1

    def add_absolute(self, columns: Ints) -> Ints:
        self._all = stacked([self._all, abs(self._all[columns])])
        places: Ints = np.arange(self._all.shape[0] - len(columns), self._all.shape[0])
        return places
