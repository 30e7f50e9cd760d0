"""Read a table of crisp and fuzzy variables."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd

from fuzzymodels.errors import InputError, unknown
from fuzzymodels.files.cells import as_numbers
from fuzzymodels.files.groups import CENTER, Variable, find_variables, name_key
from fuzzymodels.files.sheet import Format, Sheet, open_sheet, plain_text

Names = str | Iterable[str]
_TOTALS = ("total", "totals", "grand_total", "sum", "mean", "average")


def read_table(
    source: Any,
    *,
    columns: Names | None = None,
    ignore: Names = (),
    label: str | None = None,
    categorical: Names = (),
    crisp: Names = (),
    groups: Mapping[str, Mapping[str, str]] | None = None,
    drop_missing: bool = False,
    encoding: str = "utf-8-sig",
    sheet: str | None = None,
    header: int | None = None,
    decimal: str | None = None,
    thousands: str | None = None,
) -> pd.DataFrame:
    """A CSV, TSV or xlsx file, an open file, or "-" for standard input, with one column for each variable.

    columns        the variables to read, by default all that are not in `ignore`
    label          the column of row labels; an unnamed first column is one by default
    categorical    text columns to read as categories, which estimators encode
    crisp          columns that join no group, whatever their suffix
    groups         other names for a group's columns, as in {"y": {"center": "mean", "spread": "sd"}}
    drop_missing   leave out rows with an empty cell, instead of raising
    sheet, header, decimal, thousands   only needed where the file leaves them open

    `attrs["read_as"]` says how each variable was read, and `attrs["dropped"]` counts the rows left out.
    docs/files.md lists the column groups.
    """
    with errors_naming(source):
        opened = open_sheet(source, Format(encoding, sheet, header, decimal, thousands))
        selection = Selection(opened, ignore, label, categorical, crisp, groups or {})
        return selection.read(None if columns is None else _listed(columns), drop_missing)


@contextmanager
def errors_naming(source: Any) -> Iterator[None]:
    """Put the file's name in front of any InputError."""
    try:
        yield
    except InputError as error:
        name = source if isinstance(source, str | PathLike) else getattr(source, "name", "the file")
        raise InputError(f"{'standard input' if source == '-' else name}: {error}") from None


class Selection:
    """The header's columns, sorted into variables, the row label and those left out."""

    def __init__(
        self,
        sheet: Sheet,
        ignore: Names,
        label: str | None,
        categorical: Names,
        crisp: Names,
        groups: Mapping[str, Mapping[str, str]],
    ) -> None:
        self.sheet, self.positions = sheet, dict[str, int]()
        for column, name in enumerate(sheet.names):
            if name and (first := self.positions.setdefault(name_key(name), column)) != column:
                raise InputError(f"In the header, {sheet.where(first)} and {sheet.where(column)} have the same name.")
        if not self.positions:
            raise InputError("The header names no column.")
        self.label = None if label is None else self._column(label)
        self.categorical = {self._column(name) for name in _listed(categorical)}
        mapped = {name: {role: self._column(c) for role, c in roles.items()} for name, roles in groups.items()}
        single = self.categorical | {self._column(name) for name in _listed(crisp)}
        unused = {self.label}
        usable = {key: column for key, column in self.positions.items() if column not in unused}
        whole = find_variables(sheet, usable, single, mapped)
        for name in _listed(ignore):
            unused |= set(whole[name_key(name)].columns.values()) if name_key(name) in whole else {self._column(name)}
        usable = {key: column for key, column in usable.items() if column not in unused}
        kept = {name: roles for name, roles in mapped.items() if not unused & set(roles.values())}
        self.variables = find_variables(sheet, usable, single, kept)

    def _column(self, name: str) -> int:
        if name_key(name) not in self.positions:
            raise unknown("column", name, filter(None, self.sheet.names))
        return self.positions[name_key(name)]

    def variable(self, name: str) -> Variable:
        if name_key(name) in self.variables:
            return self.variables[name_key(name)]
        for variable in self.variables.values():
            if self.positions.get(name_key(name)) in variable.columns.values():
                raise InputError(
                    f"{name!r} is read as part of the fuzzy variable {variable.name!r}. Name that, or keep the "
                    f"column apart with --crisp {name!r} (crisp=)."
                )
        raise unknown("column", name, (variable.name for variable in self.variables.values()))

    def read(self, names: list[str] | None, drop_missing: bool) -> pd.DataFrame:
        sheet = self.sheet
        variables = list(self.variables.values()) if names is None else [self.variable(name) for name in names]
        if len({variable.name for variable in variables}) < len(variables):
            raise InputError(f"A column is named twice in {names}.")
        read_as = {variable.name: variable.description(sheet) for variable in variables}
        possible_labels = [*range(min(self.positions.values())), *([] if self.label is None else [self.label])]
        cells = _without_empty_rows(sheet.cells(self.categorical.union(possible_labels)))
        label = self._label_column(cells, strict=names is None)
        columns = sorted(column for variable in variables for column in variable.columns.values())
        values = {c: _text(cells[c]) if c in self.categorical else as_numbers(sheet, c, cells[c]) for c in columns}
        for variable in list(variables) if names is None else ():
            if all(pd.isna(values[column]).all() for column in variable.columns.values()):  # a heading over nothing
                variables.remove(variable)
                read_as[variable.name] = "empty, left out"
                values = {c: column for c, column in values.items() if c not in variable.columns.values()}
        index = pd.RangeIndex(len(cells)) if label is None else _labels(cells[label], sheet.names[label] or None)
        self._refuse_totals(values, index[-1] if len(index) else "", cells.index)
        complete, rows = self._complete_rows(values, cells.index, drop_missing), cells.index
        if not complete.all():
            values, rows, index = {c: v[complete] for c, v in values.items()}, rows[complete], index[complete]
        data = {}
        for variable in variables:
            if variable.columns.get(CENTER) in self.categorical:
                data[variable.name] = pd.Categorical(values[variable.columns[CENTER]])
                read_as[variable.name] = f"categorical, {len(data[variable.name].categories)} levels"
            else:
                data[variable.name] = variable.values(sheet, values, rows)
        frame = pd.DataFrame(data, index=index, copy=False)
        frame.attrs = {
            "read_as": read_as,
            "dropped": int((~complete).sum()),
            "label": None if label is None else sheet.where(label),
        }
        return frame

    def _label_column(self, cells: pd.DataFrame, strict: bool) -> int | None:
        """The user's choice, or an unnamed column before the named ones. Any other unnamed one must be empty."""
        label, first, last = self.label, min(self.positions.values()), max(self.positions.values())
        for column in (column for column, name in enumerate(self.sheet.names) if not name):
            filled = _text(cells[column].dropna()).dropna()
            if len(filled) and column < first:
                label = column if label is None else label
            elif len(filled) and (strict or column > last):
                raise InputError(
                    f"Row {filled.index[0]}, {self.sheet.where(column)}: this cell stands under no name. "
                    "Name the column, or check the row for a stray separator."
                )
        return label

    def _refuse_totals(self, values: dict[int, Any], last_label: Any, rows: pd.Index) -> None:
        """A spreadsheet's closing row of totals would pass for one huge observation."""
        numbers = [column for position, column in values.items() if position not in self.categorical]
        adds_up = (column[-1] != 0 and np.isclose(column[-1], column[:-1].sum(), 1e-4, 0) for column in numbers)
        if name_key(last_label).rstrip(":") in _TOTALS or (len(rows) > 5 and len(numbers) > 1 and all(adds_up)):
            raise InputError(f"Row {rows[-1]} sums up the rows above it, and is no observation. Delete it.")

    def _complete_rows(self, values: dict[int, Any], rows: pd.Index, drop_missing: bool) -> Any:
        missing = np.array([pd.isna(column) for column in values.values()], dtype=bool).reshape(len(values), len(rows))
        complete = ~missing.any(axis=0)
        if not (complete.all() or drop_missing):
            row = int(complete.argmin())
            raise InputError(
                f"Row {rows[row]}, {self.sheet.where(list(values)[missing[:, row].argmax()])}: the value is missing. "
                f"To leave out such rows ({(~complete).sum()} of {len(rows)}), use --drop-missing (drop_missing=True)."
            )
        if not (complete.any() and values):
            raise InputError("There is no complete row of data below the header.")
        return complete


def _listed(names: Names) -> list[str]:
    return [names] if isinstance(names, str) else list(names)


def _without_empty_rows(cells: pd.DataFrame) -> pd.DataFrame:
    empty = cells.index[cells.select_dtypes(["number", "bool"]).isna().all(axis=1)]
    for _, column in cells.select_dtypes(exclude=["number", "bool"]).items():
        text = column[empty]
        empty = empty[text.isna() | (text.astype(str).str.strip() == "")]
    return cells.drop(index=empty) if len(empty) else cells


def _text(cells: pd.Series) -> pd.Series:
    """Tidied text, with NaN for blank cells."""
    codes, distinct = pd.factorize(cells)
    tidy = np.array([plain_text(str(text)) or np.nan for text in distinct] + [np.nan], dtype=object)
    return pd.Series(tidy[codes], index=cells.index, dtype="str")


def _labels(cells: pd.Series, name: str | None) -> pd.Index:
    """Whole numbers where that loses nothing, so "007" stays text."""
    if cells.astype("str").str.fullmatch(r"0|[1-9]\d{0,17}").all():
        return pd.Index(cells.astype("int64")).rename(name)
    return pd.Index(_text(cells).fillna("")).rename(name)
