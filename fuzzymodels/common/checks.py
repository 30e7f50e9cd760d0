"""These functions check users' values, and their errors name the column and the row."""

from collections.abc import Hashable, Sequence
from itertools import pairwise
from numbers import Integral, Real
from traceback import walk_stack
from typing import Any

import numpy as np
import pandas as pd

from fuzzymodels.common.arrays import Floats
from fuzzymodels.common.errors import InputError, unknown

LARGEST = 1e100  # The squares of the data must not overflow.
_PERMUTATION_TEST = "permutation_test_score"
UNLABELLED = "fuzzymodels.unlabelled"  # This key of `attrs` marks data from a library without row labels.


def row_labels(data: Any, count: int) -> pd.Index:
    return data.index if isinstance(data, pd.Series | pd.DataFrame) else pd.RangeIndex(count)


def _has_labels(data: Any) -> bool:
    return isinstance(data, pd.Series | pd.DataFrame) and UNLABELLED not in data.attrs


def check_aligned(**data: Any) -> None:
    """Equally long pandas objects must share their index, since rows are paired by position.

    A y that was shuffled on purpose looks just like one that is out of order by mistake, and each needs the other's
    pairing. So neither is guessed from the data.
    """
    labelled = [(name, values.index) for name, values in data.items() if _has_labels(values)]
    for name, index in labelled[1:]:
        first_name, first = labelled[0]
        if len(index) == len(first) and not index.equals(first) and not _is_in_a_permutation():
            row = next((i for i, (a, b) in enumerate(zip(first, index, strict=True)) if a != b), 0)
            raise InputError(
                f"{first_name} and {name} have different indexes: at position {row}, {first_name} has row "
                f"{first[row]} and {name} has row {index[row]}. To pair the rows by label, pass "
                f"{name}.loc[{first_name}.index]. To pair them by position, pass {name}.values."
            )


def _is_in_a_permutation() -> bool:
    """scikit-learn's permutation test shuffles y with its labels. Its first score, of y as given, is checked."""
    calls = [frame.f_code.co_name for frame, _ in walk_stack(None)]
    return any(call == f"_{_PERMUTATION_TEST}" and caller != _PERMUTATION_TEST for call, caller in pairwise(calls))


def check_finite(values: Floats, columns: Sequence[Hashable], rows: pd.Index) -> None:
    flat = values.ravel(order="K")
    if np.vdot(flat, flat) < LARGEST**2:
        return
    table = values.reshape(len(rows), -1)
    wrong = np.argwhere(~(np.abs(table) < LARGEST))
    if len(wrong):
        row, column = wrong[0]
        value = table[row, column]
        what = "a missing value (NaN)" if np.isnan(value) else f"a value too large to use ({value:g})"
        raise InputError(f"Column {columns[column]!r} has {what} in row {rows[row]}.")


def checked_weights(sample_weight: Any, rows: pd.Index) -> Floats | None:
    if sample_weight is None:
        return None
    try:
        weights = np.asarray(sample_weight, dtype=float)
    except (TypeError, ValueError) as error:
        raise InputError(f"sample_weight must be numbers: {error}") from None
    weights = np.full(len(rows), weights) if weights.ndim == 0 else weights
    if weights.shape != (len(rows),):
        raise InputError(f"sample_weight has shape {weights.shape}, but there are {len(rows)} rows.")
    check_finite(weights, ["sample_weight"], rows)
    if weights.min() < 0:
        raise InputError(f"sample_weight is negative in row {rows[weights.argmin()]}.")
    if not weights.any():
        raise InputError("Every sample weight is zero, so no row is left.")
    return weights


def check_number(name: str, value: Any, low: float, high: float = np.inf, *, whole: bool = False) -> None:
    """Require low <= value < high."""
    kind = Integral if whole else Real
    if isinstance(value, bool) or not isinstance(value, kind) or not low <= float(value) < high:
        span = f"at least {low:g}" if high == np.inf else f"in [{low:g}, {high:g})"
        noun = "whole number" if whole else "number"
        raise InputError(f"{name} must be a {noun} {span}, not {value!r}.")


def check_seed(random_state: Any) -> None:
    if not isinstance(random_state, np.random.Generator | np.random.RandomState | None):
        check_number("random_state", random_state, 0, whole=True)


def check_choice(name: str, value: object, choices: tuple[str, ...]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise unknown(name, value, choices)


def check_flag(name: str, value: Any) -> None:
    if not isinstance(value, bool | np.bool_):
        raise InputError(f"{name} must be True or False, not {value!r}.")
