"""A sheet's columns become a frame of variables."""

from collections.abc import Collection, Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from fuzzymodels.common.errors import InputError, unknown
from fuzzymodels.files.cells import Column, tidied
from fuzzymodels.files.groups import Variable, could_join, find_variables
from fuzzymodels.files.names import name_key
from fuzzymodels.files.read_options import ReadOptions
from fuzzymodels.files.roles import CENTER, checked_roles
from fuzzymodels.files.scale_columns import on_named_scales, take_scale_columns
from fuzzymodels.files.sheet import Sheet
from fuzzymodels.files.totals import refuse_totals
from fuzzymodels.numbers.array import FuzzyArray


class Selection:
    """This sorts the header's columns into variables, the row label and those left out.

    A column such as TempMin that is among the `wanted` names is a variable of its own.
    """

    def __init__(self, sheet: Sheet, options: ReadOptions, wanted: Iterable[str] = ()) -> None:
        self.sheet, self.options = sheet, options
        self.positions = _positions(sheet)
        self.label = sheet.label if options.label is None else self._column(options.label)
        self.categorical = ({self._column(name) for name in options.categorical} | sheet.categorical) - {self.label}
        self.linguistic = {self._column(name) for name in options.linguistic if name}
        for name in filter(None, options.tuples):
            self._column(name)
        single = self.categorical | self.linguistic | {self._column(name) for name in options.crisp}
        named = [self.positions[name_key(name)] for name in wanted if name_key(name) in self.positions]
        single |= {column for column in named if could_join(sheet.names[column])}
        mapped = {name: self._group(name, members) for name, members in options.groups.items()}
        usable = {key: column for key, column in self.positions.items() if column != self.label}
        self.variables = find_variables(sheet, usable, single, mapped)
        if options.ignore:
            unused = {column for name in options.ignore for column in self._columns_of(name)}
            usable = {key: column for key, column in usable.items() if column not in unused}
            kept = {name: roles for name, roles in mapped.items() if not unused & set(roles.values())}
            self.variables = find_variables(sheet, usable, single, kept)
        self.scales = take_scale_columns(self.variables)

    def _column(self, name: str) -> int:
        if name_key(name) not in self.positions:
            raise unknown("column", name, filter(None, self.sheet.names))
        return self.positions[name_key(name)]

    def _columns_of(self, name: str) -> Iterable[int]:
        variable = self.variables.get(name_key(name))
        return [self._column(name)] if variable is None else variable.columns.values()

    def _group(self, name: str, members: Mapping[str, str]) -> dict[str, int]:
        roles = checked_roles(members, f"the group {name}")
        if len(set(roles)) < len(roles):
            raise InputError(f"The group {name!r} has one role twice: {', '.join(members)}.")
        return dict(zip(roles, map(self._column, members.values()), strict=True))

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

    def read(
        self,
        names: list[str] | None,
        levels: Mapping[str, Collection[str]] | None = None,
        open_ended: str | None = None,
    ) -> pd.DataFrame:
        """Read the named variables, or all. `levels` has those that a fitted model knows for its categories.

        The variable `open_ended` may be empty in the last rows, as a series is in the periods to forecast.
        """
        sheet = self.sheet
        variables = list(self.variables.values()) if names is None else [self.variable(name) for name in names]
        if len({variable.name for variable in variables}) < len(variables):
            raise InputError(f"A column is named twice in {names}.")
        read_as = {variable.name: variable.description(sheet) for variable in variables}
        possible_labels = [*range(min(self.positions.values())), *([] if self.label is None else [self.label])]
        cells = _without_empty_rows(sheet.cells(self.categorical.union(self.linguistic, possible_labels)))
        label = self._label_column(cells, strict=names is None)
        values = self._values(cells, variables, levels or {})
        missing = {column: np.asarray(pd.isna(found)) for column, found in values.items()}
        for variable in list(variables):
            is_empty = all(missing[column].all() for column in variable.columns.values())
            if is_empty and names is None:
                variables.remove(variable)
                read_as[variable.name] = "empty, left out"
                for column in set(variable.columns.values()):
                    del values[column], missing[column]
        self._refuse_totals(cells, values)
        rows = cells.index
        index = pd.RangeIndex(len(rows)) if label is None else Column(sheet, label, cells[label], self.options).labels()
        if open_ended is not None:
            _excuse_last_rows(missing, self.variable(open_ended).columns.values())
        complete = self._complete_rows(missing, rows)
        if not complete.all():
            values = {column: found[complete] for column, found in values.items()}
            rows, index = rows[complete], index[complete]
        data = {}
        for variable in variables:
            found = variable.values(sheet, values, rows)
            if variable.columns.get(CENTER) in self.categorical:
                found = pd.Categorical(found.astype(str))
                read_as[variable.name] = f"categorical, {len(found.categories)} levels"
            elif isinstance(found, FuzzyArray) and len(variable.columns) == 1:
                read_as[variable.name] = read_as[variable.name].replace("crisp", "fuzzy cells", 1)
            elif variable.name in self.scales:
                found = on_named_scales(found, cells[self.scales[variable.name]][complete])
            data[variable.name] = found
        frame = pd.DataFrame(data, index=index, copy=False)
        frame.attrs = {
            "read_as": read_as,
            "dropped": int((~complete).sum()),
            "label": None if label is None else sheet.where(label),
        }
        return frame

    def _values(
        self, cells: pd.DataFrame, variables: list[Variable], levels: Mapping[str, Collection[str]]
    ) -> dict[int, Any]:
        known = {self._column(name): texts for name, texts in levels.items()}
        values = {}
        for position in sorted(column for variable in variables for column in variable.columns.values()):
            column = Column(self.sheet, position, cells[position], self.options)
            is_categorical = position in self.categorical
            values[position] = column.levels(known.get(position, ())) if is_categorical else column.numbers()
        return values

    def _label_column(self, cells: pd.DataFrame, strict: bool) -> int | None:
        """Return the user's choice, or an unnamed column before the named ones. Other unnamed ones must be empty."""
        label, first, last = self.label, min(self.positions.values()), max(self.positions.values())
        for column in (column for column, name in enumerate(self.sheet.names) if not name):
            is_filled = cells[column].notna().to_numpy()
            filled = tidied(cells[column][is_filled]).dropna() if is_filled.any() else ()
            if len(filled) and column < first:
                label = column if label is None else label
            elif len(filled) and (strict or column > last):
                raise InputError(
                    f"Row {pd.Series(filled).index[0]}, {self.sheet.where(column)}: this cell stands under no name. "
                    "Name the column, check the row for a stray separator, or name the right one with --separator."
                )
        return label

    def _refuse_totals(self, cells: pd.DataFrame, values: dict[int, Any]) -> None:
        numbers = [
            found.center if isinstance(found, FuzzyArray) else found
            for column, found in values.items()
            if column not in self.categorical
        ]
        texts = [cells[column] for column, dtype in enumerate(cells.dtypes) if dtype.kind not in "biuf"]
        refuse_totals(numbers, texts, cells.index)

    def _complete_rows(self, missing: dict[int, Any], rows: pd.Index) -> Any:
        table = np.array(list(missing.values()), dtype=bool).reshape(len(missing), len(rows))
        complete = ~table.any(axis=0)
        if not (complete.all() or self.options.drop_missing):
            row = int(complete.argmin())
            column = list(missing)[table[:, row].argmax()]
            advice = " If a cell such as NA is a level, list the marks for missing values with --missing (missing=)."
            raise InputError(
                f"Row {rows[row]}, {self.sheet.where(column)}: the value is missing. To leave out such rows "
                f"({(~complete).sum()} of {len(rows)}), use --drop-missing (drop_missing=True)."
                + (advice if column in self.categorical else "")
            )
        if not (complete.any() and missing):
            raise InputError("There is no complete row of data below the header.")
        return complete


def _positions(sheet: Sheet) -> dict[str, int]:
    positions: dict[str, int] = {}
    for column, name in enumerate(sheet.names):
        if name and (first := positions.setdefault(name_key(name), column)) != column:
            raise InputError(f"In the header, {sheet.where(first)} and {sheet.where(column)} have the same name.")
    if not positions:
        raise InputError("The header names no column.")
    return positions


def _excuse_last_rows(missing: dict[int, Any], columns: Collection[int]) -> None:
    """The closing rows in which all of these columns are empty no longer count as missing."""
    is_empty = np.all([missing[column] for column in columns], axis=0)
    is_closing = np.logical_and.accumulate(is_empty[::-1])[::-1]
    for column in columns:
        missing[column] = missing[column] & ~is_closing


def _without_empty_rows(cells: pd.DataFrame) -> pd.DataFrame:
    empty = np.arange(len(cells))
    for column in cells:
        values = cells[column].array[empty] if len(empty) < len(cells) else cells[column].array
        is_blank = np.asarray(values.isna())
        if values.dtype.kind not in "biuf":
            is_blank = is_blank | np.asarray(pd.Series(values).astype(str).str.strip() == "")
        empty = empty[is_blank]
        if not len(empty):
            return cells
    return cells.drop(index=cells.index[empty])
