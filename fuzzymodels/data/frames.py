"""This module converts the frames and columns of Polars, PyArrow, Dask and their like to pandas, with their names."""

from typing import Any

import numpy as np
import pandas as pd

from fuzzymodels.common.checks import UNLABELLED
from fuzzymodels.common.errors import InputError
from fuzzymodels.numbers.array import FuzzyArray
from fuzzymodels.numbers.construct import trapezoidal
from fuzzymodels.numbers.trapezoid import PARTS

_OWN_TYPES = (np.ndarray, pd.DataFrame, pd.Series, FuzzyArray, list, tuple)


def in_pandas(data: Any) -> Any:
    """Convert another library's frame or column to pandas, and return anything else as it is."""
    other = other_frame(data)
    if other is None:
        return data
    if hasattr(other, "columns"):
        converted = pd.DataFrame({column.name: _values(column) for column in other.iter_columns()})
    else:
        converted = pd.Series(_values(other), name=other.name or None)
    converted.attrs[UNLABELLED] = True
    return converted


def other_frame(data: Any) -> Any:
    """Return Narwhals' eager view of another library's frame or column, or None."""
    if isinstance(data, _OWN_TYPES):
        return None
    import narwhals as nw

    try:
        other = nw.from_native(data, pass_through=True, allow_series=True)
    except nw.exceptions.DuplicateError as error:
        raise InputError(f"Two columns have the same name: {error}") from None
    if isinstance(other, nw.LazyFrame):
        return other.collect()
    return other if isinstance(other, nw.DataFrame | nw.Series) else None


def _values(column: Any) -> Any:
    import narwhals as nw

    dtype = column.dtype
    if dtype == nw.Enum:
        return pd.Categorical(column.to_list(), categories=dtype.categories)
    if dtype == nw.Categorical:
        return pd.Categorical(column.to_list())
    if dtype == nw.Decimal or dtype == nw.Boolean:
        return column.cast(nw.Float64).to_numpy()
    if dtype == nw.Struct or dtype == nw.Unknown:  # a fuzzy column comes through Arrow as a struct
        rows = column.to_list()
        if all(row is None or (isinstance(row, dict) and row.keys() == set(PARTS)) for row in rows):
            return trapezoidal(*([row and row[part] for row in rows] for part in PARTS))
    return column.to_numpy()
