"""The user's series and other inputs are checked, and paired by their labels."""

from typing import Any

import pandas as pd

from fuzzymodels.common.checks import row_labels
from fuzzymodels.common.errors import InputError
from fuzzymodels.data.frames import in_pandas
from fuzzymodels.data.inputs import Features, as_table, checked_output, output_name
from fuzzymodels.forecasting.timeline import is_same_kind, shown, time_labels


def checked_series(y: Any, X: Any = None) -> pd.Series:
    """Return y as a fuzzy Series with rising labels. A y without labels takes those of an equally long X."""
    y = in_pandas(y)
    if not hasattr(y, "__len__") or isinstance(y, str) or len(y) == 0:
        raise InputError(f"y must be a series of crisp or fuzzy numbers, not {y!r}.")
    if isinstance(y, pd.DataFrame) and y.shape[1] != 1:
        raise InputError(f"y must be one series, but it has {y.shape[1]} columns. It comes first, as in fit(y, X).")
    labels = row_labels(y, len(y))
    values = checked_output(y, pd.DataFrame(index=labels))
    if not isinstance(y, pd.Series | pd.DataFrame) and isinstance(X, pd.Series | pd.DataFrame) and len(X) == len(y):
        labels = X.index
    return pd.Series(values, index=time_labels(labels, "y"), name=output_name(y))


def as_frame(X: Any) -> pd.DataFrame:
    table = as_table(X)
    return table if isinstance(table, pd.DataFrame) else pd.DataFrame(table, columns=Features.of(table).names)


def has_labels(frame: pd.DataFrame) -> bool:
    """Tell whether the index does more than count the rows from 0."""
    return not frame.index.equals(pd.RangeIndex(len(frame)))


def inputs_at(X: Any, labels: pd.Index) -> pd.DataFrame:
    """Return X's rows for these labels. An X without labels that has just as many rows is paired by position."""
    frame = as_frame(X)
    if len(frame) == len(labels) and not has_labels(frame):
        return frame.set_axis(labels)
    own = time_labels(frame.index, "X")
    rows = own.get_indexer(labels) if is_same_kind(own, labels) else [-1]
    if min(rows) < 0:
        raise InputError(
            f"X has no row for {shown(labels[list(rows).index(-1)])}. It needs {len(labels)} rows, from "
            f"{shown(labels[0])} to {shown(labels[-1])}, under these labels or under none."
        )
    return frame.iloc[rows].set_axis(labels)
