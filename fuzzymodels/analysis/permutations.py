"""These permutations of one input keep its ties to the others (Berrett, Wang, Barber and Samworth 2020).

Two rows swap their values with the odds that a model of this input, given the others, puts on the swap. So a category
stays one, and a fuzzy input stays whole. Any number of sweeps, over pairs that are chosen without a look at the
values, keeps the test's level. Only its power needs the values to move. Rows that the model finds alike swap most
readily, so they are paired, and a few sweeps are enough.
"""

from dataclasses import dataclass
from math import isqrt
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_numeric_dtype
from sklearn.linear_model import LogisticRegression

from fuzzymodels.common.arrays import Floats, Ints
from fuzzymodels.numbers.array import FuzzyArray

_MANY_ROWS = 1000  # among which each has close neighbours
_SWEEPS, _SWEEPS_IF_MANY = 16, 4
_LEAST_REACH = 20  # places in the line between two partners; with many rows, up to the root of their number
_STRETCH = 10.0  # of the inputs; it weakens the penalty that keeps the odds finite where they separate the levels
_LEAST_VARIANCE = 1e-12  # of a standardised input, given the others


@dataclass(frozen=True)
class Shuffler:
    """`line` lists the rows, with those that are alike side by side. An order is a permutation of its places.

    The value from place i has the log likelihood `values[i] @ odds[k]` in place k, apart from terms that no swap
    changes.
    """

    line: Ints
    values: Floats
    odds: Floats

    @classmethod
    def of(cls, values: Any, others: list[Any], random: np.random.Generator) -> "Shuffler":
        """Make the shuffler for inputs as `encoded` gives them."""
        odds = _odds(values, np.column_stack([np.ones(len(values)), *others]))
        # Ties are broken at random, since the rows may be sorted by the very values.
        line = np.lexsort([random.permutation(len(values)), *_likeness(odds)])
        return cls(line, values[line].astype(float), odds[line])

    def shuffled(self, order: Ints, random: np.random.Generator) -> Ints:
        order = order.copy()
        n = len(order)
        reach = max(min(_LEAST_REACH, n // 2), isqrt(n))
        lags = random.integers(1, reach + 1, _SWEEPS_IF_MANY if n >= _MANY_ROWS else _SWEEPS)
        for lag, start in zip(lags.tolist(), random.integers(2 * lags).tolist(), strict=True):
            a = np.flatnonzero(np.arange(start, start + n - lag) // lag & 1)  # every other run of `lag` places
            b = a + lag
            change = self.values.take(order[b], axis=0) - self.values.take(order[a], axis=0)
            log_odds = np.einsum("ij,ij->i", change, self.odds.take(a, axis=0) - self.odds.take(b, axis=0))
            a = a[2 * random.random(len(a)) - 1 < np.tanh(log_odds / 2)]  # with the chance odds / (1 + odds)
            b = a + lag
            order[a], order[b] = order[b], order[a]
        return order


def encoded(column: pd.Series) -> Any:
    """Return standardised centres as one column of floats, or a column of flags for each level."""
    if not (isinstance(column.array, FuzzyArray) or (is_numeric_dtype(column) and column.nunique() > 2)):
        return pd.get_dummies(pd.factorize(column)[0]).to_numpy()
    values = column.array.center if isinstance(column.array, FuzzyArray) else column.to_numpy(dtype=float)
    return np.nan_to_num((values - np.nanmean(values)) / (np.nanstd(values) or 1.0))[:, None]


def _odds(values: Any, design: Floats) -> Any:
    """Return the odds from a normal linear model for a number, and a logistic one for a category."""
    if values.dtype != bool:
        slopes, _, rank, _ = np.linalg.lstsq(design, values)
        variance = np.square(values - design @ slopes).sum() / max(len(values) - rank, 1)
        return design @ slopes / max(variance, _LEAST_VARIANCE)
    if values.shape[1] == 1:
        return np.zeros(values.shape)
    model = LogisticRegression(max_iter=10_000).fit(_STRETCH * design, values.argmax(axis=1))
    return np.log(np.maximum(model.predict_proba(_STRETCH * design), np.finfo(float).tiny))


def _likeness(odds: Floats) -> list[Any]:
    """Return keys to sort the rows by, the chief one last. A category's are its two likeliest levels and their odds."""
    if odds.shape[1] == 1:
        return [odds[:, 0]]
    first, second = np.sort(np.argsort(odds)[:, -2:]).T
    rows = np.arange(len(odds))
    return [odds[rows, first] - odds[rows, second], second, first]
