"""Checked data, as the formulations take it."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from fuzzymodels.arrays import Floats, Ints
from fuzzymodels.data.table import SampleTable
from fuzzymodels.numbers.array import FuzzyArray
from fuzzymodels.numbers.trapezoid import Trapezoid

INTERCEPT = "intercept"


@dataclass(frozen=True)
class Inputs:
    """The input columns: all of their centres, and in full those that are fuzzy."""

    centers: Floats
    fuzzy: dict[int, FuzzyArray]

    def __len__(self) -> int:
        return len(self.centers)

    def column(self, column: int, rows: slice = slice(None)) -> Trapezoid[Any]:
        if column in self.fuzzy:
            return Trapezoid(*(part[rows] for part in self.fuzzy[column].parts))
        values = self.centers[rows, column]
        return Trapezoid(values, values, 0.0, 0.0)

    def take(self, rows: Ints) -> "Inputs":
        return Inputs(self.centers[rows], {column: values[rows] for column, values in self.fuzzy.items()})


@dataclass(frozen=True)
class Sample:
    """The rows of a fit, all of positive weight.

    `terms` names the coefficients. `positions` says where each row stands in the user's data, and
    `labels` is the user's index.
    """

    terms: list[Hashable]
    x: Inputs
    y: FuzzyArray
    weights: Floats | None
    positions: pd.Index
    labels: pd.Index

    def __len__(self) -> int:
        return len(self.y)

    @property
    def has_intercept(self) -> bool:
        return len(self.terms) > int(self.x.centers.shape[1])

    @property
    def fuzzy_terms(self) -> list[int]:
        return [column + self.has_intercept for column in sorted(self.x.fuzzy)]

    @cached_property
    def table(self) -> SampleTable:
        return SampleTable(self.x.centers, self.x.fuzzy, self.y, self.weights, self.has_intercept)

    @property
    def row_weights(self) -> Floats:
        return np.ones(len(self)) if self.weights is None else self.weights

    def take(self, rows: Ints) -> "Sample":
        weights = None if self.weights is None else self.weights[rows]
        return replace(self, x=self.x.take(rows), y=self.y[rows], weights=weights, positions=self.positions[rows])

    def weighted(self, weights: Floats | None) -> "Sample":
        """With new weights; a weight of 0 removes its row."""
        sample = replace(self, weights=weights)
        return sample if weights is None or weights.all() else sample.take(np.flatnonzero(weights))
