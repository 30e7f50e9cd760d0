"""A column of cells as numbers, or an error that names the cell."""

import numpy as np
import pandas as pd

from fuzzymodels.arrays import Floats
from fuzzymodels.errors import InputError
from fuzzymodels.files.layout import MISSING
from fuzzymodels.files.sheet import Sheet


def as_numbers(sheet: Sheet, column: int, cells: pd.Series) -> Floats:
    """NaN for a missing cell."""
    values: Floats = cells.to_numpy(dtype=float) if cells.dtype.kind in "biuf" else _from_text(sheet, column, cells)
    if np.isinf(values).any():
        raise InputError(f"Row {cells.index[np.isinf(values).argmax()]}, {sheet.where(column)}: the value is infinite.")
    return values


def _from_text(sheet: Sheet, column: int, cells: pd.Series) -> Floats:
    cells = cells.astype(object)
    is_number = cells.map(lambda cell: isinstance(cell, int | float)).to_numpy(dtype=bool)
    values: Floats = cells.where(is_number).to_numpy(dtype=float, copy=True)
    text = cells[~is_number].dropna().astype(str).str.strip()
    text = text[~text.isin(MISSING)]
    plain = text.str.replace("\u2212", "-")
    if sheet.thousands:
        grouped = plain.str.fullmatch(rf"[-+]?\d{{1,3}}(?:[{sheet.thousands}]\d{{3}})+(?:[{sheet.decimal}]\d*)?")
        plain = plain.mask(grouped, plain.str.replace(sheet.thousands, ""))
    if sheet.decimal == ",":
        plain = plain.str.translate(str.maketrans(",.", ".,"))
    parsed = pd.to_numeric(plain, errors="coerce")
    if np.isnan(values).all() and text.str.lower().isin(["true", "false"]).all():
        parsed = (text.str.lower() == "true").astype(float)
    wrong = text[parsed.isna()]
    if len(wrong):
        raise _not_a_number(sheet, column, wrong, is_text=2 * len(wrong) > len(text) + np.isfinite(values).sum())
    values[cells.index.get_indexer(text.index)] = parsed
    return values


def _not_a_number(sheet: Sheet, column: int, wrong: pd.Series, is_text: bool) -> InputError:
    name, cell = sheet.names[column], wrong.iloc[0]
    problem = f"Row {wrong.index[0]}, {sheet.where(column)}: {cell[:60]!r} is not a number."
    if wrong.head(1).str.fullmatch(r"[-+]?\d+(?:[.,' \xa0\u202f]\d+)+").all():
        return InputError(
            f"{problem} The decimal mark in this file is {sheet.decimal!r}. Correct the cell, or name the marks "
            "with --decimal and --thousands (decimal=, thousands=)."
        )
    if not is_text:
        return InputError(f"{problem} Correct it, or empty the cell if the value is missing.")
    return InputError(
        f"{problem} The column holds text. Leave it out with --ignore {name!r} or --features, use it as the row "
        f"label with --label {name!r}, or encode it with --categorical {name!r} (ignore=, label=, categorical=)."
    )
