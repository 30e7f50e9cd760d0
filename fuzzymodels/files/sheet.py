"""A file's cells under their header, before they are taken as numbers."""

import csv
import io
import re
import sys
import unicodedata
import warnings
import zipfile
from collections.abc import Callable, Collection
from contextlib import closing
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any, BinaryIO

import pandas as pd

from fuzzymodels.errors import InputError, unknown
from fuzzymodels.files.layout import HEAD_ROWS, MISSING, Rows, decimal_mark, find_header, is_number, split_rows
from fuzzymodels.tables import FORMULA_START

MAX_BYTES = 2**31  # also for the unpacked contents of a workbook
MAX_COLUMNS = 10_000
Content = Path | bytes


@dataclass(frozen=True)
class Format:
    """What the user has said about the file; the rest is found."""

    encoding: str = "utf-8-sig"
    sheet: str | None = None
    header: int | None = None
    decimal: str | None = None
    thousands: str | None = None


@dataclass(frozen=True)
class Sheet:
    """`cells(text_columns)` gives the rows below the header, indexed by the file's own row numbers."""

    names: list[str]
    cells: Callable[[Collection[int]], pd.DataFrame]
    decimal: str
    thousands: str | None

    def where(self, column: int) -> str:
        letters, rest = "", column + 1
        while rest:
            rest, letter = divmod(rest - 1, 26)
            letters = chr(ord("A") + letter) + letters
        return f"column {letters} ({self.names[column]!r})" if self.names[column] else f"column {letters}"


def open_sheet(source: Any, form: Format) -> Sheet:
    try:
        content = _content(source)
        with _binary(content) as file:
            signature = file.read(4)
    except OSError as error:
        raise InputError(f"Cannot read the file: {error.strerror}.") from None
    if signature.startswith(b"\xd0\xcf\x11\xe0"):
        raise InputError("This is an old .xls or a password-protected workbook: save it as .xlsx or CSV.")
    if signature.startswith(b"PK\x03\x04"):
        with _binary(content) as file:
            return _workbook_sheet(file, form)
    return _text_sheet(content, form)


def plain_text(text: str) -> str:
    """Without stray spaces, and without the apostrophe that guards formulas in files that we wrote."""
    return re.sub("^'" + FORMULA_START, "", " ".join(unicodedata.normalize("NFC", text).split()))


def _content(source: Any) -> Content:
    content: Content
    if hasattr(source, "read") or source == "-":
        read = (sys.stdin.buffer if source == "-" else source).read(MAX_BYTES + 1)
        content = read.encode() if isinstance(read, str) else read
    elif Path(source).is_file():
        content = Path(source).resolve()  # pandas reads a path on several cores
    else:
        with Path(source).open("rb") as pipe:
            content = pipe.read(MAX_BYTES + 1)
    if (content.stat().st_size if isinstance(content, Path) else len(content)) > MAX_BYTES:
        raise InputError(f"The file is larger than the limit of {MAX_BYTES / 2**30:g} GiB.")
    return content


def _binary(content: Content) -> BinaryIO:
    return content.open("rb") if isinstance(content, Path) else io.BytesIO(content)


def _text_sheet(content: Content, form: Format) -> Sheet:
    def undecodable(error: Exception) -> InputError:
        return InputError(
            f"The file is not {form.encoding.removesuffix('-sig')} text ({error}). Name its encoding with "
            "--encoding (encoding=), such as cp1252 or utf-16."
        )

    try:
        with _binary(content) as file, io.TextIOWrapper(file, form.encoding, newline="") as text:
            lines = list(islice(text, 2 * HEAD_ROWS))
    except (UnicodeError, LookupError) as error:
        raise undecodable(error) from None
    separator, rows = split_rows(lines)
    header, names, decimal = _describe(rows, form, separator)
    below = [row for row in rows[header + 1 :] if any(row)]
    # R's write.table leaves out the header cell above the row names, which it quotes.
    one_longer = (
        bool(below) and all(len(row) == len(rows[header]) + 1 for row in below) and any(row[-1] for row in below)
    )
    if one_longer and (separator != "," or lines[-1].startswith('"')):
        names = ["", *names[:-1]]
    names.append("")  # a spare column shows rows that have too many cells

    def cells(text_columns: Collection[int]) -> pd.DataFrame:
        try:
            with warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning):
                frame = pd.read_csv(
                    content if isinstance(content, Path) else io.BytesIO(content),
                    compression=None,
                    encoding=form.encoding,
                    sep=separator,
                    decimal=decimal,
                    skiprows=header + 1,
                    names=range(len(names)),
                    dtype=dict.fromkeys(text_columns, str),
                    na_values={c: [""] if c in text_columns else list(MISSING) for c in range(len(names))},
                    keep_default_na=False,
                    skip_blank_lines=False,
                    skipinitialspace=True,
                )
        except UnicodeError as error:
            raise undecodable(error) from None
        except (pd.errors.ParserError, csv.Error) as error:
            if line := re.search(r"fields in line (\d+)", str(error)):
                raise InputError(f"Row {line[1]} has more cells than the header has names.") from None
            raise InputError(f"The rows cannot be split into cells: {error}") from None
        return frame.set_axis(pd.RangeIndex(header + 2, header + 2 + len(frame)))

    return Sheet(names, cells, decimal, form.thousands)


def _workbook_sheet(file: BinaryIO, form: Format) -> Sheet:
    import openpyxl

    try:
        if sum(entry.file_size for entry in zipfile.ZipFile(file).infolist()) > MAX_BYTES:
            raise InputError(f"The workbook unpacks to more than the limit of {MAX_BYTES / 2**30:g} GiB.")
        with closing(openpyxl.load_workbook(file, read_only=True, data_only=True)) as book:
            for worksheet in book.worksheets:
                worksheet.reset_dimensions()  # some programs record a wrong size
            heads = {s.title: _as_text(islice(s.values, HEAD_ROWS)) for s in book.worksheets}
            title = _chosen_sheet(heads, form.sheet)
            values = list(book[title].values)
    except InputError:
        raise
    except (zipfile.BadZipFile, KeyError, OSError, SyntaxError, ValueError) as error:
        raise InputError(f"The file is not a readable .xlsx workbook: {error}") from None
    # Only numbers that are stored as text have a decimal mark.
    texts = [[v.strip() if isinstance(v, str) else "" for v in row] for row in values[:HEAD_ROWS]]
    header, names, decimal = _describe(heads[title], form, ",", texts)
    frame = pd.DataFrame([list(row) for row in values[header + 1 :]], dtype=object)
    names += [""] * (frame.shape[1] - len(names))
    frame = frame.reindex(columns=range(len(names))).set_axis(pd.RangeIndex(header + 2, len(values) + 1))

    def cells(text_columns: Collection[int]) -> pd.DataFrame:
        text = frame[list(text_columns)].map(str, na_action="ignore")
        return pd.concat([frame.drop(columns=text.columns).infer_objects(), text], axis=1).sort_index(axis=1)

    return Sheet(names, cells, decimal, form.thousands)


def _as_text(rows: Any) -> Rows:
    return [["" if value is None else str(value).strip() for value in row] for row in rows]


def _chosen_sheet(heads: dict[str, Rows], wanted: str | None) -> str:
    if wanted is not None:
        if wanted not in heads:
            raise unknown("sheet", wanted, heads)
        return wanted
    tables = [title for title, rows in heads.items() if sum(any(map(is_number, row)) for row in rows) > 1]
    if len(tables) > 1:
        raise InputError(f"The sheets {tables} all hold numbers. Choose one with --sheet (sheet=).")
    return (tables or list(heads))[0]


def _describe(rows: Rows, form: Format, separator: str, marked: Rows | None = None) -> tuple[int, list[str], str]:
    """The header's position, the names, and the decimal mark of the cells in `marked`, by default all."""
    width = max(map(len, rows), default=0)
    if max((sum(map(bool, row)) for row in rows), default=0) > MAX_COLUMNS:
        raise InputError(f"The file has {width} columns; the limit is {MAX_COLUMNS}.")
    if form.header is not None and not 1 <= form.header <= len(rows):
        raise InputError(f"header must be a row number from 1 to {len(rows)}, not {form.header}.")
    header = find_header(rows) if form.header is None else form.header - 1
    names = [re.sub(r"^Unnamed: \d+$|^\.\.\.\d+$", "", plain_text(cell)) for cell in rows[header]]
    names += [""] * (max(map(len, rows[header:])) - len(names))
    cells = (cell for row in (marked or rows)[header + 1 :] for name, cell in zip(names, row, strict=False) if name)
    decimal = form.decimal or {".": ",", ",": "."}.get(form.thousands or "") or decimal_mark(cells, separator)
    if decimal not in (".", ",") or decimal == form.thousands:
        raise InputError(f"The decimal mark must be '.' or ',' and differ from thousands, not {decimal!r}.")
    return header, names, decimal
