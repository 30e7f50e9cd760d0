"""Checked data, as the formulations take it."""

from collections.abc import Hashable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, cast

import numpy as np
import pandas as pd
from scipy import sparse

from fuzzymodels.common.arrays import Floats, Ints
from fuzzymodels.data.table import SampleTable
from fuzzymodels.matrices.storage import Matrix, dense, is_dense, is_mostly_zero, stacked
from fuzzymodels.numbers.array import FuzzyArray
from fuzzymodels.numbers.trapezoid import Trapezoid

if TYPE_CHECKING:
    from fuzzymodels.data.formula import Columns, Formula
    from fuzzymodels.data.inputs import Features

INTERCEPT = "intercept"
_MANY_COLUMNS, _SOME_COLUMNS, _MANY_ENTRIES = 100, 30, 2_000_000


def labels_at(index: pd.Index, places: list[int]) -> list[Any]:
    if isinstance(index, pd.RangeIndex):  # pandas would take longer than a small fit's solver
        return [index.start + index.step * place for place in places]
    return list(index.take(places))


def suits_sparse_storage(rows: int, columns: int) -> bool:
    """Whether so large a table, if it is mostly zero, repays the overhead."""
    return columns >= _MANY_COLUMNS or (columns >= _SOME_COLUMNS and rows * columns >= _MANY_ENTRIES)


@dataclass(frozen=True)
class Inputs:
    """The input columns: all of their centres, in dense or sparse storage, and in full those that are fuzzy."""

    stored: Matrix
    fuzzy: dict[int, FuzzyArray]

    @classmethod
    def of(cls, pieces: list[Matrix], fuzzy: dict[int, FuzzyArray]) -> "Inputs":
        """Each piece has a row for each of its input columns."""
        rows, columns = pieces[0].shape[1], sum(piece.shape[0] for piece in pieces)
        if not fuzzy and suits_sparse_storage(rows, columns) and is_mostly_zero(*pieces):
            return cls(sparse.csr_array(stacked([*map(sparse.csr_array, pieces)]).T), {})
        return cls((dense(pieces[0]) if len(pieces) == 1 else stacked([*map(dense, pieces)])).T, fuzzy)

    def __len__(self) -> int:
        return int(self.stored.shape[0])

    @property
    def width(self) -> int:
        return int(self.stored.shape[1])

    @cached_property
    def centers(self) -> Floats:
        """For what has no use for sparse storage."""
        return dense(self.stored)

    @cached_property
    def _by_column(self) -> Matrix:
        return sparse.csr_array(self.stored.T)

    def column(self, column: int, rows: slice = slice(None)) -> Trapezoid[Any]:
        if column in self.fuzzy:
            return Trapezoid(*(part[rows] for part in self.fuzzy[column].parts))
        values = self.stored[rows, column] if is_dense(self.stored) else dense(self._by_column[[column]][:, rows])[0]
        return Trapezoid(values, values, 0.0, 0.0)

    def take(self, rows: Ints) -> "Inputs":
        return Inputs(self.stored[rows], {column: values[rows] for column, values in self.fuzzy.items()})


@dataclass(frozen=True)
class Sample:
    """A sample has the rows of a fit, all of positive weight.

    `terms` names the coefficients. `positions` says where each row stands in the user's data, and `labels` is the
    user's index. `features` made the terms, from a formula's `columns` if there is one. `given` has X, y and any
    weights as the user passed them.
    """

    terms: list[Hashable]
    x: Inputs
    y: FuzzyArray
    weights: Floats | None
    positions: pd.Index
    labels: pd.Index
    features: "Features"
    given: tuple[Any, ...] = field(repr=False)
    columns: "Columns | None" = None

    def __len__(self) -> int:
        return len(self.y)

    @property
    def has_intercept(self) -> bool:
        return len(self.terms) > self.x.width

    @property
    def fuzzy_terms(self) -> list[int]:
        return [column + self.has_intercept for column in sorted(self.x.fuzzy)]

    @property
    def formula(self) -> tuple["Formula", "Columns"]:
        assert self.columns is not None
        return cast("Formula", self.features), self.columns

    @property
    def design(self) -> Floats:
        """The design has a row for each row and a column for each term: 1 for the intercept, or an input's centre."""
        return np.column_stack([np.ones((len(self), int(self.has_intercept))), self.x.centers])

    @cached_property
    def table(self) -> SampleTable:
        return SampleTable(self.x.stored, self.x.fuzzy, self.y, self.weights, self.has_intercept)

    @property
    def row_weights(self) -> Floats:
        return np.ones(len(self)) if self.weights is None else self.weights

    def labels_of(self, rows: list[int]) -> list[Hashable]:
        """Return the user's labels of these rows of the sample."""
        return labels_at(self.labels, labels_at(self.positions, rows))

    def by_position(self, values: Floats) -> Floats:
        """Return a value for each of the user's rows, with 0 for those that are not in the sample."""
        for_all_rows = np.zeros(len(self.labels))
        for_all_rows[self.positions] = values
        return for_all_rows

    def take(self, rows: Ints) -> "Sample":
        weights = None if self.weights is None else self.weights[rows]
        return replace(self, x=self.x.take(rows), y=self.y[rows], weights=weights, positions=self.positions[rows])

    def weighted(self, weights: Floats | None) -> "Sample":
        """With new weights; a weight of 0 removes its row."""
        sample = replace(self, weights=weights)
        return sample if weights is None or weights.all() else sample.take(np.flatnonzero(weights))
