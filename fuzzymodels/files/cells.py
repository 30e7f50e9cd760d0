"""A column of cells becomes numbers, levels or labels, or an error that names the cell."""

import math
import re
from collections.abc import Collection
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from fuzzymodels.common.errors import InputError, unknown
from fuzzymodels.files.names import name_key, plain_text
from fuzzymodels.files.notation import BOOLEANS, Marks, Written, is_number, written
from fuzzymodels.files.read_options import EVERY_VARIABLE, ReadOptions
from fuzzymodels.files.roles import CENTER, faults, trapezoid
from fuzzymodels.files.sheet import Sheet
from fuzzymodels.files.uncomputed import RECALCULATE, UNCOMPUTED
from fuzzymodels.numbers.array import FuzzyArray

Parts = tuple[float, float, float, float]
_NO_VALUE = (math.nan,) * 4
_ERROR_CODE = re.compile(r"#(REF!|DIV/0!|VALUE!|NAME\?|NUM!|NULL!|SPILL!|CALC!|UNCOMPUTED!)")
_WHOLE_NUMBER = r"0|[1-9]\d{0,17}"
_SHOWN = 60  # characters of a cell in a message
_SAMPLE = 100  # cells that decide whether a column is one of text


class Column:
    """This holds the cells of one column, indexed by the file's row numbers."""

    def __init__(self, sheet: Sheet, position: int, cells: pd.Series, options: ReadOptions) -> None:
        self.sheet, self.position, self.cells, self.options = sheet, position, cells, options
        self.is_fuzzy = isinstance(cells.array, FuzzyArray)

    def numbers(self) -> Any:
        """Return floats with NaN for a missing cell, or a FuzzyArray if any cell writes a fuzzy number."""
        if self.is_fuzzy:
            return self.cells.array
        if self.cells.dtype.kind in "biuf":
            values = self.cells.to_numpy(dtype=float)
            self._refuse_infinite(np.isinf(values))
        else:
            parts = self._parsed()
            self._refuse_infinite(np.isinf(parts).any(axis=0))
            if self.is_fuzzy:
                return FuzzyArray(parts)
            values = parts[0]
        if self.options.missing:  # such as -999, which a workbook stores as a number
            codes = [self._marks.number(mark) for mark in self.options.missing]
            values = np.where(np.isin(values, [code for code in codes if code is not None]), np.nan, values)
        return values

    def levels(self, known: Collection[str]) -> pd.Series:
        """Return text with NaN for a missing cell. Those in `known` are levels, whatever they look like."""
        text = tidied(self.cells)
        marks = self.options.missing_marks - set(known)
        if self.options.missing is None:
            marks -= {"None"}  # as a treatment or a defect, it is a level like any other
        for cell in text.dropna().unique():
            if cell not in marks and _ERROR_CODE.fullmatch(cell):
                raise self._error((text == cell).idxmax(), self._not_a_number(cell))
        return text.mask(text.isin(marks))

    def labels(self) -> pd.Index:
        """Return the labels, as whole numbers where that loses nothing, so "007" stays text."""
        name = self.sheet.names[self.position] or None
        if self.cells.astype(str).str.fullmatch(_WHOLE_NUMBER, na=False).all():
            return pd.Index(self.cells.astype("int64")).rename(name)
        text = tidied(self.cells).fillna("")
        if (is_uncomputed := text == UNCOMPUTED).any():
            raise self._error(is_uncomputed.idxmax(), self._not_a_number(UNCOMPUTED))
        return pd.Index(text).rename(name)

    def _parsed(self) -> Any:
        """Return the four parts of each cell. Each distinct cell is parsed once."""
        codes, distinct = pd.factorize(self.cells)
        parts: list[tuple[float, ...]] = []
        for cell in distinct.tolist():
            try:
                parts.append(self._parts(plain_text(cell)) if isinstance(cell, str) else (cell, cell, 0.0, 0.0))
            except InputError as error:
                raise self._error(self.cells.index[(codes == len(parts)).argmax()], str(error)) from None
        return np.array([*parts, _NO_VALUE], dtype=float).T[:, codes]

    def _parts(self, cell: str) -> tuple[float, ...]:
        if self._scale and name_key(cell) in self._scale:
            self.is_fuzzy = True
            return tuple(self._scale[name_key(cell)])
        if cell in self.options.missing_marks:
            return _NO_VALUE
        if self._own(self.options.linguistic) is not None:
            raise unknown("term", cell, self._scale)
        value = self._marks.number(cell)
        if value is None and self._is_boolean:
            value = BOOLEANS.get(cell.lower())
        if value is not None:
            return value, value, 0.0, 0.0
        found = written(cell)
        if found is None:
            raise InputError(self._not_a_number(cell))
        return self._written_parts(cell, found)

    def _written_parts(self, cell: str, found: Written) -> Parts:
        numbers = [self._marks.number(text) for text in found.numbers]
        if None in numbers:
            raise InputError(
                f"{cell[:_SHOWN]!r} is not a number. The decimal mark in this file is {self.sheet.decimal!r}. "
                "Correct the cell, or name the marks with --decimal and --thousands (decimal=, thousands=)."
            )
        roles = found.roles or self._own(self.options.tuples) or self.options.tuples.get(EVERY_VARIABLE, ())
        if len(roles) != len(numbers):
            raise InputError(_needs_roles(cell, len(numbers), self.sheet.names[self.position]))
        part = dict(zip(roles, numbers, strict=True))
        for is_wrong, _, lower in faults(part):
            if is_wrong:
                raise InputError(f"{cell!r} has {'its ends out of order' if lower else 'a negative spread'}.")
        self.is_fuzzy |= list(roles) != [CENTER]
        return trapezoid(part).parts

    def _own(self, by_variable: dict[str, Any]) -> Any:
        return next((entry for name, entry in by_variable.items() if name and name_key(name) == self._key), None)

    @cached_property
    def _key(self) -> str:
        return name_key(self.sheet.names[self.position])

    @cached_property
    def _marks(self) -> Marks:
        return Marks(self.sheet.decimal, self.options.thousands)

    @cached_property
    def _scale(self) -> dict[str, list[float]]:
        scale = self._own(self.options.linguistic) or self.options.linguistic.get(EVERY_VARIABLE, {})
        return {name_key(term): parts for term, parts in scale.items()}

    @cached_property
    def _is_boolean(self) -> bool:
        cells = (str(cell).strip() for cell in self.cells.dropna().unique())
        return all(cell.lower() in BOOLEANS or cell in self.options.missing_marks for cell in cells)

    def _not_a_number(self, cell: str) -> str:
        if cell == UNCOMPUTED:
            return f"this formula was never computed. {RECALCULATE}"
        if _ERROR_CODE.fullmatch(cell):
            return f"{cell} is a spreadsheet's error. Correct the formula, or empty the cell if the value is missing."
        problem = f"{cell[:_SHOWN]!r} is not a number."
        name = self.sheet.names[self.position]
        sample = [str(each).strip() for each in self.cells.dropna().iloc[:_SAMPLE]]
        if self._scale and any(name_key(each) in self._scale for each in sample):
            return str(unknown("term", cell, self._scale))
        if 2 * sum(map(is_number, sample)) < len(sample):
            return (
                f"{problem} The column holds text. Leave it out with --ignore {name!r} or --features, use it as the "
                f"row label with --label {name!r}, encode it with --categorical {name!r}, or give its terms' fuzzy "
                "numbers with --linguistic (ignore=, label=, categorical=, linguistic=)."
            )
        advice = f"{problem} Correct it, or if it stands for a missing value, say so with --missing (missing=)."
        if plain_text(sample[0]) != cell:
            return advice
        if self.options.names and not self.options.header:
            return f"{advice} If the row is a header or a title, give its number with --header (header=)."
        return f"{advice} If the row holds units, use --units; if it is the header, --header (units=True, header=)."

    def _refuse_infinite(self, is_infinite: Any) -> None:
        if is_infinite.any():
            raise self._error(self.cells.index[is_infinite.argmax()], "the value is infinite.")

    def _error(self, row: int, problem: str) -> InputError:
        return InputError(f"Row {row}, {self.sheet.where(self.position)}: {problem}")


def tidied(cells: pd.Series) -> pd.Series:
    """Return plain text, with NaN for blank cells."""
    codes, distinct = pd.factorize(cells)
    texts = np.array([plain_text(str(text)) or np.nan for text in distinct] + [np.nan], dtype=object)
    return pd.Series(texts[codes], index=cells.index)


def _needs_roles(cell: str, count: int, name: str) -> str:
    examples = {
        2: ("center,spread", "min,max"),
        3: ("center,left_spread,right_spread", "min,center,max"),
        4: ("core_min,core_max,left_spread,right_spread", "min,core_min,core_max,max"),
    }
    if count not in examples:
        return f"{cell[:_SHOWN]!r} has {count} numbers, and a fuzzy number has at most 4."
    options = " or ".join(f"--tuples {f'{name}={roles}'!r}" for roles in examples[count])
    return f"{cell!r} does not say what its {count} numbers are. Name their roles, as in {options} (tuples=)."
