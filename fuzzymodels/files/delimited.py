"""This module reads text tables. The first rows show the layout, and pandas reads those below the header."""

import csv
import io
import re
import warnings
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any

import pandas as pd

from fuzzymodels.common.errors import InputError, unknown
from fuzzymodels.files.header import HEAD_ROWS, find_header, is_value
from fuzzymodels.files.notation import decimal_mark, is_number
from fuzzymodels.files.read_options import ReadOptions
from fuzzymodels.files.sheet import MAX_COLUMNS, Content, Sheet, binary, too_wide

_SPACES = " "
_MARKS = "\t;|,"  # the comma loses a tie, since it may be the decimal mark
_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": _SPACES} | {mark: mark for mark in _MARKS + _SPACES}
_HEAD_LINES = 10 * HEAD_ROWS  # a quoted cell may span lines
_MAX_ROW_CELLS = 2 * MAX_COLUMNS  # a spreadsheet may pad its rows with empty cells
# Before 3.1, pandas' default conversion drops the digits after the 17th, leading zeros included.
_PANDAS = tuple(map(int, pd.__version__.split(".")[:2]))
_ALL_DIGITS = {"float_precision": "round_trip"} if _PANDAS < (3, 1) else {}


@dataclass(frozen=True)
class _Split:
    """These are the first rows under one separator. `lines_above[i]` counts the lines above row i."""

    separator: str
    rows: list[list[str]]
    lines_above: list[int]
    options: ReadOptions

    @cached_property
    def _filled(self) -> list[tuple[list[str], int]]:
        """These are the rows that are not empty, each with its count of values."""
        return [(row, sum(is_value(cell, self.options) for cell in row)) for row in self.rows if any(row)]

    @cached_property
    def is_regular(self) -> bool:
        """Tell whether all rows, from the one above the first value on, are equally long."""
        first = next((position for position, (_, count) in enumerate(self._filled) if count), 0)
        return first > 0 and len({len(row) for row, _ in self._filled[first - 1 :]}) == 1

    @cached_property
    def is_headed(self) -> bool:
        """Tell whether the separator splits a row of names above a row of values."""
        has_names = False
        for row, count in self._filled:
            if count and has_names and any(row[1:]):
                return True
            # A split at decimal commas leaves cells that are no numbers, but some begin with a digit.
            has_names |= not count and any(row[1:]) and not any(cell[:1].isdigit() for cell in row[1:])
        return False

    @property
    def merit(self) -> tuple[bool, bool, int, int]:
        split = [(row, count) for row, count in self._filled if any(row[1:])]
        values = sum(count for _, count in split)
        is_mark = self.separator != _SPACES
        cells = sum(len(row) for row, _ in split) if is_mark and not values else 0
        is_one_column = is_mark and all(len(row) == 1 for row, _ in self._filled)
        is_table = self.is_regular and (self.is_headed or is_one_column)
        return is_table, self.is_headed and is_mark, values, cells

    @property
    def rules_out_spaces(self) -> bool:
        """Spaces also stand inside cells, and a run of tabs would hide an empty cell."""
        return self.is_headed and (self.is_regular or self.separator == "\t")


def text_sheet(content: Content, options: ReadOptions) -> Sheet:
    lines = _first_lines(content, options)
    split = _best_split(lines, options)
    header = find_header(split.rows, options)
    names = header.names
    width = max(map(len, split.rows[header.start :]), default=0)
    if split.separator == _SPACES and names[0] == "#" and len(names) > width:  # as numpy and gnuplot write it
        names = names[1:]
    if 0 < width < len(names) and "" in names[:width] and any(names[width:]):
        raise InputError(
            f"Row {header.start} has {len(names)} cells, some of them empty, over rows of {width}. "
            "Check it for a stray separator."
        )
    decimal = decimal_mark(header.named_cells(split.rows), "," if split.separator == ";" else ".", options)
    count = max(len(names), width) + 1  # a spare column shows rows that have too many cells
    above = lines[: split.lines_above[header.start]]
    body = _Body(content, options, split.separator, decimal, header.start, above, len(names), count)
    return Sheet(names + [""] * (count - len(names)), body.cells, decimal, header.units)


@dataclass(frozen=True)
class _Body:
    """The body follows the first `start` rows, whose lines are `above`. It has `count` columns, `named` with names."""

    content: Content
    options: ReadOptions
    separator: str
    decimal: str
    start: int
    above: list[str]
    named: int
    count: int

    def cells(self, text_columns: Collection[int]) -> pd.DataFrame:
        last = self.named - 1
        as_written = {*text_columns, last} if self.separator == _SPACES else set(text_columns)
        marks = list(self.options.missing_marks)
        by_column = {column: [""] if column in as_written else marks for column in range(self.count)}
        frame = self._parsed(
            dtype=dict.fromkeys(text_columns, object) or None, na_values=by_column if as_written else marks
        )
        frame.index = pd.RangeIndex(self.start + 1, self.start + 1 + len(frame))
        if self.separator == _SPACES:
            is_short = frame[last].isna() & frame.notna().any(axis=1)
            if is_short.any():
                raise InputError(
                    f"Row {is_short.idxmax()} has fewer cells than the header has names, and spaces do not show "
                    "which is missing. Write NA for a missing value, and put names with spaces in quotes."
                )
        return frame

    def _parsed(self, **settings: Any) -> pd.DataFrame:
        skipped = self.start if self._can_skip_rows else 0
        try:
            with self._opened() as source, warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning):
                return pd.read_csv(
                    source,
                    encoding=self.options.encoding,
                    compression=None,
                    skiprows=skipped,
                    sep=r"\s+" if self.separator == _SPACES else self.separator,
                    skipinitialspace=True,
                    skip_blank_lines=False,
                    names=range(self.count),
                    index_col=False,
                    decimal=self.decimal,
                    keep_default_na=False,
                    **_ALL_DIGITS,
                    **settings,
                )
        except UnicodeError as error:
            raise _undecodable(error, self.options) from None
        except pd.errors.ParserError as error:
            raise _unsplittable(error, unseen_rows=self.start - skipped) from None

    @contextmanager
    def _opened(self) -> Iterator[Any]:
        """Give the path, which pandas reads on several cores, or else the text below the header."""
        if self._can_skip_rows:
            yield self.content
            return
        with io.TextIOWrapper(binary(self.content), self.options.encoding) as text:
            for _ in self.above:
                text.readline()
            yield text

    @cached_property
    def _can_skip_rows(self) -> bool:
        """pandas' `skiprows` miscounts bare CRs and intricate quoting."""
        simply_quoted = rf'"[^"\r\n{re.escape(self.separator)}]*"'
        has_other_quotes = '"' in re.sub(simply_quoted, "", "".join(self.above))
        has_bare_cr = any(line.endswith("\r") for line in self.above)
        return isinstance(self.content, Path) and not has_other_quotes and not has_bare_cr


def _unsplittable(error: Exception, unseen_rows: int) -> InputError:
    if line := re.search(r"fields in line (\d+)", str(error)):
        row = unseen_rows + int(line[1])
        return InputError(f"Row {row} has more cells than the header has names. Check it for a stray separator.")
    if before := re.search(r"inside string starting at row (\d+)", str(error)):
        return _unclosed(unseen_rows + int(before[1]) + 1)
    return InputError(f"The rows cannot be split into cells: {error}")


def _unclosed(row: int) -> InputError:
    return InputError(f"Row {row} opens a quotation mark that is never closed.")


def _undecodable(error: object, options: ReadOptions) -> InputError:
    return InputError(
        f"The file is not {options.encoding.removesuffix('-sig')} text ({error}). Name its encoding with "
        "--encoding (encoding=), such as cp1252 or utf-16."
    )


def _first_lines(content: Content, options: ReadOptions) -> list[str]:
    """Return the first lines, with their own line ends."""
    try:
        with binary(content) as file, io.TextIOWrapper(file, options.encoding, newline="") as text:
            lines = list(islice(text, HEAD_ROWS))
            if any('"' in line for line in lines):
                lines += islice(text, _HEAD_LINES - HEAD_ROWS)
    except (UnicodeError, LookupError) as error:
        raise _undecodable(error, options) from None
    if any("\0" in line for line in lines):
        raise _undecodable("it has NUL characters", options)
    if not any(map(str.strip, lines)):
        raise InputError("The file is empty.")
    return lines


def _best_split(lines: list[str], options: ReadOptions) -> _Split:
    """Split by a separator that gives even rows under a header. Of several, take the one that finds most values."""
    if options.separator is not None:
        if options.separator not in _SEPARATOR_NAMES:
            raise unknown("separator", options.separator, ["tab", "space", ";", "|", ","])
        return _split(lines, _SEPARATOR_NAMES[options.separator], options)
    text = "".join(lines)
    splits: list[_Split] = []
    errors: list[InputError] = []
    for separator in [mark for mark in _MARKS if mark in text] or ",":
        try:
            splits.append(_split(lines, separator, options))
        except InputError as error:  # under the wrong separator, a quotation mark may seem unclosed
            errors.append(error)
    if not splits:
        raise errors[0]
    if (" " in text or "\t" in text) and not any(split.rules_out_spaces for split in splits):
        with suppress(InputError):
            splits.append(_split(lines, _SPACES, options))
    return max(splits, key=lambda split: split.merit) if len(splits) > 1 else splits[0]


def _split(lines: list[str], separator: str, options: ReadOptions) -> _Split:
    texts = [line.replace("\t", " ").strip(" \r\n") + "\n" for line in lines] if separator == _SPACES else lines
    # An open quotation mark swallows the added line, which is otherwise an empty row.
    reader = csv.reader([*texts, ""], delimiter=separator, skipinitialspace=True)
    rows: list[list[str]] = []
    lines_above = [0]
    try:
        for cells in islice(reader, HEAD_ROWS):
            if len(cells) > _MAX_ROW_CELLS:
                raise too_wide(len(cells))
            if reader.line_num <= len(lines):
                rows.append([cell.strip() for cell in cells] or [""])
                lines_above.append(reader.line_num)
            elif cells:
                raise _unclosed(len(rows) + 1)
    except csv.Error as error:
        raise InputError(
            f"Row {len(rows) + 1} cannot be split into cells ({error}). Check its quotation marks."
        ) from None
    if not options.names:
        _name_row_labels(rows, separator, lines)
    return _Split(separator, rows, lines_above, options)


def _name_row_labels(rows: list[list[str]], separator: str, lines: list[str]) -> None:
    """Put in the empty header cell that R's write.table leaves out above its row names.

    A stray separator in every row looks much the same. But R leaves no cell empty, and its row names are
    distinct, and they are quoted, or text, or a count of the rows.
    """
    filled = [row for row in rows if any(row)]
    header = next((row for row in reversed(filled) if len(row) != len(filled[-1])), None)
    if header is None or len(header) != len(filled[-1]) - 1 or not all(header):
        return
    below = filled[max(position for position, row in enumerate(filled) if row is header) + 1 :]
    labels = [row[0] for row in below]
    if not all(map(all, below)) or len(set(labels)) < len(labels) or any(map(is_number, header)):
        return
    is_title = not any(map(is_number, below[0][1:])) and "NA" not in below[0]
    last_line = next(line for line in reversed(lines) if line.strip())
    is_quoted = re.match(rf'"(?:[^"]|"")*"{re.escape(separator)}', last_line) is not None
    is_count = any(labels == [str(first + step) for step in range(len(labels))] for first in (0, 1))
    is_text = not any(map(is_number, labels))
    if not is_title and (is_quoted or (separator != "," and (is_count or is_text))):
        header.insert(0, "")
