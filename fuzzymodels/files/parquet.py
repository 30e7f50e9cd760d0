"""This module reads Parquet files, whose columns have their types already."""

from collections.abc import Collection
from importlib.util import find_spec

import pandas as pd

from fuzzymodels.common.errors import InputError
from fuzzymodels.files.names import plain_text
from fuzzymodels.files.sheet import Content, Sheet, binary
from fuzzymodels.numbers.array import FuzzyArray


def require_pyarrow() -> None:
    if find_spec("pyarrow") is None:
        raise InputError("Parquet files need pyarrow: pip install pyarrow.")


def parquet_sheet(content: Content) -> Sheet:
    require_pyarrow()
    import pyarrow

    import fuzzymodels.numbers.arrow  # noqa: F401  (registers the type of fuzzy columns)

    try:
        with binary(content) as file:
            frame = pd.read_parquet(file)
    except (pyarrow.ArrowException, OSError) as error:
        raise InputError(f"The file is not a readable Parquet file: {error}") from None
    names = ["_".join(filter(None, map(str, name))) if isinstance(name, tuple) else str(name) for name in frame]
    columns = [values.array for _, values in frame.items()]
    is_labelled = frame.index.name is not None or not frame.index.equals(pd.RangeIndex(len(frame)))
    if is_labelled:
        names.insert(0, str(frame.index.name or ""))
        columns.insert(0, frame.index.to_flat_index().array)
    table = pd.DataFrame(dict(enumerate(columns)), index=pd.RangeIndex(1, len(frame) + 1))

    def cells(text_columns: Collection[int]) -> pd.DataFrame:
        return pd.DataFrame({column: _typed(values, column in text_columns) for column, values in table.items()})

    categorical = frozenset(column for column, values in enumerate(columns) if isinstance(values, pd.Categorical))
    return Sheet(list(map(plain_text, names)), cells, label=0 if is_labelled else None, categorical=categorical)


def _typed(values: pd.Series, as_text: bool) -> pd.Series:
    if not as_text and isinstance(values.array, FuzzyArray):
        return values
    if not as_text and values.dtype.kind in "biuf":
        return values.astype(float)
    return values.astype(object).map(str, na_action="ignore")
