"""This module reads Excel and OpenDocument workbooks, through python-calamine."""

import datetime
import zipfile
from collections.abc import Collection
from typing import Any

import pandas as pd

from fuzzymodels.common.errors import InputError, unknown
from fuzzymodels.files.header import HEAD_ROWS, find_header
from fuzzymodels.files.notation import decimal_mark, is_number
from fuzzymodels.files.read_options import ReadOptions
from fuzzymodels.files.sheet import MAX_COLUMNS, Content, Sheet, binary, too_wide
from fuzzymodels.files.uncomputed import RECALCULATE, UNCOMPUTED, uncomputed_cells

Grid = list[list[Any]]
_MAX_CELLS = 50_000_000  # from A1 to the last filled cell, since all of them become Python objects
_LARGEST_WHOLE = 2**53


def workbook_sheet(content: Content, options: ReadOptions, *, is_xls: bool) -> Sheet:
    grid = _grid(content, options.sheet)
    head = [[_text(value).strip() for value in row] for row in grid[:HEAD_ROWS]]
    header = find_header(head, options)
    if UNCOMPUTED in header.names:
        raise InputError(f"The header has a formula that was never computed. {RECALCULATE}")
    # Only numbers that are stored as text have a decimal mark.
    texts = [[value.strip() if isinstance(value, str) else "" for value in row] for row in grid[:HEAD_ROWS]]
    decimal = decimal_mark(header.named_cells(texts), ".", options)
    names = header.names + [""] * (len(grid[0]) - len(header.names))
    rows = pd.RangeIndex(header.start + 1, len(grid) + 1)
    frame = pd.DataFrame(grid[header.start :], index=rows, columns=range(len(names)), dtype=object)
    if is_xls:  # it stores a formula without a result as empty text, and a column of those would be left out unnoticed
        is_formula = frame == ""
        is_uncomputed = (is_formula | frame.isna()).all() & (pd.Series(names) != "")
        frame = frame.mask(is_formula & is_uncomputed, UNCOMPUTED)

    def cells(text_columns: Collection[int]) -> pd.DataFrame:
        columns = {column: _typed(values, column in text_columns) for column, values in frame.items()}
        return pd.DataFrame(columns)

    return Sheet(names, cells, decimal, header.units)


def _grid(content: Content, wanted: str | None) -> Grid:
    """Return the values of one sheet from A1 on, with None for an empty cell."""
    import python_calamine as calamine

    try:
        with binary(content) as file, calamine.load_workbook(file) as book:
            titles = [each.name for each in book.sheets_metadata if each.typ == calamine.SheetTypeEnum.WorkSheet]
            if wanted is not None and wanted not in titles:
                raise unknown("sheet", wanted, titles)
            titles = titles if wanted is None else [wanted]
            sheets = {title: book.get_sheet_by_name(title, load_merged_cells=False) for title in titles}
            uncomputed = uncomputed_cells(content, titles)
            title = _chosen(sheets, uncomputed)
            return _values(sheets[title], uncomputed[title])
    except calamine.PasswordError:
        raise InputError("The workbook is protected by a password. Save a copy without one.") from None
    except (calamine.CalamineError, zipfile.BadZipFile, KeyError, OSError, SyntaxError) as error:
        raise InputError(f"The file is not a readable workbook: {error}") from None


def _chosen(sheets: dict[str, Any], uncomputed: dict[str, list[tuple[int, int]]]) -> str:
    """Return the one sheet that has numbers in several rows, or else the first."""
    if not sheets:
        raise InputError("The workbook has no worksheet.")
    if len(sheets) == 1:
        return next(iter(sheets))
    tables = []
    for title, sheet in sheets.items():
        rows = sheet.to_python(nrows=HEAD_ROWS)
        numeric_rows = sum(any(is_number(_text(value).strip()) for value in row) for row in rows)
        if numeric_rows + len({row for row, _ in uncomputed[title]}) > 1:
            tables.append(title)
    if len(tables) > 1:
        raise InputError(f"The sheets {tables} all hold numbers. Choose one with --sheet (sheet=).")
    return (tables or list(sheets))[0]


def _values(sheet: Any, uncomputed: list[tuple[int, int]]) -> Grid:
    corners = [sheet.end or (0, 0), *uncomputed]
    height, width = (max(corner[axis] for corner in corners) + 1 for axis in (0, 1))
    if width > MAX_COLUMNS:
        raise too_wide(width)
    if height * width > _MAX_CELLS:
        raise InputError(f"The sheet spans {height} rows and {width} columns; the limit is {_MAX_CELLS} cells.")
    grid: Grid = sheet.to_python(skip_empty_area=False, preserve_errors=True, empty_as_none=True)
    grid += [[] for _ in range(height - len(grid))]
    for cells in grid:
        cells += [None] * (width - len(cells))
    for row, column in uncomputed:
        grid[row][column] = UNCOMPUTED
    return grid


def _typed(values: pd.Series, as_text: bool) -> pd.Series:
    """Return a column of numbers as floats. In any other, whatever is no number becomes text."""
    if as_text:
        return values.map(_text, na_action="ignore")
    inferred = values.infer_objects()
    if inferred.dtype.kind in "biuf":
        return inferred
    return values.map(lambda value: value if isinstance(value, int | float) else _text(value), na_action="ignore")


def _text(value: Any) -> str:
    if value is None:
        return ""
    if isinstance(value, float) and value.is_integer() and abs(value) < _LARGEST_WHOLE:
        return str(int(value))  # a workbook stores 7 as 7.0
    if type(value) is datetime.date:
        return str(datetime.datetime.combine(value, datetime.time()))  # like the other times in its column
    return str(getattr(value, "value", value))  # an error cell has its code there
