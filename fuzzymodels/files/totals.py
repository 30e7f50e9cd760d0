"""This module refuses a spreadsheet's closing row of totals, which would pass for one more observation."""

import re
from collections.abc import Sequence
from decimal import Decimal

import numpy as np
import pandas as pd

from fuzzymodels.common.arrays import Floats
from fuzzymodels.common.errors import InputError

_SUM = re.compile(r"(grand |sub)?totals?|sum|summe|gesamt|all", re.IGNORECASE)
_MEAN = re.compile(r"mean|average|avg", re.IGNORECASE)
_TOLERANCE = 1e-4  # relative; the rows may be rounded more than their total was
_FEWEST_UNLABELLED_ROWS = 6  # in fewer rows, or in one column, a last row may be the sum by chance
_MOST_CLOSING_ROWS = 3


def refuse_totals(columns: Sequence[Floats], texts: Sequence[pd.Series], rows: pd.Index) -> None:
    """`columns` has the numbers that are read, and `texts` the columns in which a row might be called "Total"."""
    is_long = len(rows) >= _FEWEST_UNLABELLED_ROWS and len(columns) > 1
    if is_long and all(column[-1] != 0 and _is_close(column[-1], np.nansum(column[:-1])) for column in columns):
        raise _sums_up(rows[-1])
    for row in reversed(range(max(1, len(rows) - _MOST_CLOSING_ROWS), len(rows))):
        words = [str(text.iloc[row]).strip(" :") for text in texts]
        is_called_sum = any(map(_SUM.fullmatch, words))
        if not is_called_sum and not any(map(_MEAN.fullmatch, words)):
            return
        stated = [(column[row], column[:row]) for column in columns if np.isfinite(column[row])]
        stated = [(value, above) for value, above in stated if np.isfinite(above).any()]
        sums = [_rounds_to(np.nansum(above), value) for value, above in stated]
        means = [_rounds_to(np.nanmean(above), value) for value, above in stated]
        # A row of sums often has a ratio or a blank among them.
        has_a_sum = any(is_sum and value != 0 for is_sum, (value, _) in zip(sums, stated, strict=True))
        if (is_called_sum and has_a_sum) or (stated and np.logical_or(sums, means).all()):
            raise _sums_up(rows[row])


def _is_close(value: float, exact: float) -> bool:
    return abs(value - exact) <= _TOLERANCE * abs(exact)


def _rounds_to(exact: float, value: float) -> bool:
    last_digit = 1.0 if value.is_integer() else 10.0 ** int(Decimal(str(value)).as_tuple().exponent)
    return abs(value - exact) <= last_digit / 2 + _TOLERANCE * abs(exact)


def _sums_up(row: int) -> InputError:
    return InputError(f"Row {row} sums up the rows above it, and is no observation. Delete it.")
