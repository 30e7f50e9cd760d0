"""pandas objects get `.fuzzy`, since their own `round`, `describe` and `rolling` take only columns of floats."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.extensions import register_dataframe_accessor, register_series_accessor

from fuzzymodels.numbers.array import FuzzyArray
from fuzzymodels.numbers.construct import as_fuzzy, from_vertices, trapezoidal
from fuzzymodels.numbers.distance import squared_distance
from fuzzymodels.numbers.scalar import FuzzyNumber

_QUANTILES = {"min": 0.0, "25%": 0.25, "50%": 0.5, "75%": 0.75, "max": 1.0}
_STATISTICS = ["count", "mean", "std", *_QUANTILES]


class FuzzyAccessor:
    """These methods of a Series or a DataFrame treat its crisp and fuzzy columns alike."""

    def __init__(self, data: Any) -> None:
        self._data = _by_column(data, _in_fuzzy_dtype)

    def rolling(self, window: Any, min_periods: int | None = None, *, center: bool = False) -> "Rolling":
        """Return pandas' moving windows, whose `mean()` and `sum()` also take fuzzy columns."""
        return Rolling(self._data, {"window": window, "min_periods": min_periods, "center": center})

    def round(self, decimals: int = 0) -> Any:
        """Crisp columns are rounded, and in fuzzy ones the core and the spreads are."""
        if isinstance(self._data, pd.Series):
            return FuzzyAccessor(self._data.to_frame()).round(decimals).iloc[:, 0].rename(self._data.name)
        rounded = self._data.round(decimals)
        for position, (_, values) in enumerate(self._data.items()):
            if isinstance(values.array, FuzzyArray):
                rounded.isetitem(position, values.array.round(decimals))
        return rounded

    def describe(self, by: Any = None) -> Any:
        """The table has the count, mean, standard deviation and quartiles, for each group of `by` as in `groupby`.

        The mean and the quartiles are fuzzy. The standard deviation is in Xu and Li's distance from the mean.
        """
        if by is not None:
            groups = self._data.groupby(by, observed=True)
            keys = by if isinstance(by, list) else [by]
            is_frame = isinstance(self._data, pd.DataFrame)
            names = [key for key in keys if is_frame and pd.api.types.is_hashable(key) and key in self._data]
            tables = {
                key: FuzzyAccessor(rows.drop(columns=names) if names else rows).describe() for key, rows in groups
            }
            return pd.concat(tables, names=[*groups.size().index.names, None])
        if isinstance(self._data, pd.Series):
            return _described(self._data)
        numeric = [values for _, values in self._data.items() if values.dtype == "fuzzy" or values.dtype.kind in "iuf"]
        return pd.concat(map(_described, numeric), axis=1) if numeric else pd.DataFrame(index=_STATISTICS)


class Rolling:
    """These are moving windows. Under the min t-norm, each part of a sum or a mean is that of the parts."""

    def __init__(self, data: Any, options: dict[str, Any]) -> None:
        self._data = data
        self._options = options

    def mean(self) -> Any:
        return _by_column(self._data, partial(self._rolled, "mean"))

    def sum(self) -> Any:
        return _by_column(self._data, partial(self._rolled, "sum"))

    def _rolled(self, how: str, values: pd.Series) -> pd.Series:
        if values.dtype != "fuzzy":
            return values.rolling(**self._options).agg(how)
        core_low, core_high, left, right = values.array.parts
        parts = pd.DataFrame(np.column_stack([core_low, core_high - core_low, left, right]), index=values.index)
        low, *widths = parts.rolling(**self._options).agg(how).to_numpy().T
        width, left, right = np.maximum(widths, 0)  # a moving sum may round to just below 0
        return pd.Series(trapezoidal(low, low + width, left, right), index=values.index, name=values.name)


def _by_column(data: Any, function: Callable[[pd.Series], pd.Series]) -> Any:
    if isinstance(data, pd.Series):
        return function(data)
    result = data.copy(deep=False)
    for position, (_, values) in enumerate(data.items()):
        if (changed := function(values)) is not values:
            result.isetitem(position, changed.array)
    return result


def _in_fuzzy_dtype(values: pd.Series) -> pd.Series:
    """`labels.map(terms)` leaves fuzzy numbers in a column of objects or of categories."""
    is_untyped = values.dtype == object or values.dtype == "category"
    if is_untyped and any(isinstance(value, FuzzyNumber) for value in values):
        return pd.Series(as_fuzzy(values, f"Column {values.name!r}"), index=values.index, name=values.name)
    return values


def _described(values: pd.Series) -> pd.Series:
    if values.dtype != "fuzzy":
        return values.describe()
    numbers = values.dropna().array
    mean, deviation, quantiles = numbers.mean(), np.nan, [np.nan] * len(_QUANTILES)
    if len(numbers) > 1:
        deviation = np.sqrt(squared_distance(numbers, mean).sum() / (len(numbers) - 1))
    if len(numbers):
        # A quantile rises with every value, so its vertices are the quantiles of the vertices.
        levels = np.quantile(numbers.vertices, list(_QUANTILES.values()), axis=1)
        quantiles = list(from_vertices(*np.sort(levels, axis=1).T))
    return pd.Series(as_fuzzy([len(numbers), mean, deviation, *quantiles]), index=_STATISTICS, name=values.name)


register_series_accessor("fuzzy")(FuzzyAccessor)
register_dataframe_accessor("fuzzy")(FuzzyAccessor)
