"""Find the table in a file's first rows: its separator, its header and its decimal mark."""

import csv
import re
from collections.abc import Iterable, Sequence
from itertools import islice

from fuzzymodels.errors import InputError

Rows = Sequence[Sequence[str]]
HEAD_ROWS = 100
MISSING = ("", "NA", "N/A", "n/a", "NaN", "nan", "NAN", "#N/A", "NULL", "null", "None", "<NA>")
_NUMBER = re.compile(r"[-+\u2212]?(\d[\d.,]*|[.,]\d+)([eE][-+]?\d+)?")
_SEPARATORS = "\t;|,"  # the comma loses a tie, since it may be the decimal mark


def is_number(cell: str) -> bool:
    return _NUMBER.fullmatch(cell) is not None


def split_rows(lines: Sequence[str]) -> tuple[str, list[list[str]]]:
    """The separator that finds the most numbers, and the first rows' stripped cells."""
    splits = []
    for separator in _SEPARATORS:
        reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
        try:
            rows = [[cell.strip() for cell in row] for row in islice(reader, HEAD_ROWS)]
        except csv.Error as error:
            raise InputError(f"Line {reader.line_num} is not part of a text table: {error}.") from None
        numbers = sum(is_number(cell) for row in rows if len(row) > 1 for cell in row)
        splits.append(((numbers, 0 if numbers else sum(map(len, rows))), separator, rows))
    return max(splits, key=lambda split: split[0])[1:]


def find_header(rows: Rows) -> int:
    """The row with the most names, before the data begins. Rows above it are titles."""
    filled = [[cell for cell in row if cell not in MISSING] for row in rows]
    numbers = [sum(map(is_number, cells)) for cells in filled]
    if not any(filled):
        raise InputError("The file is empty.")
    widths = sorted(len(cells) for cells, count in zip(filled, numbers, strict=True) if count)
    if not widths:
        return next(row for row, cells in enumerate(filled) if len(cells) == max(map(len, filled)))
    most, width = max(numbers), max(len(row) for row, count in zip(rows, numbers, strict=True) if count)
    first_data = next(row for row, count in enumerate(numbers) if 2 * count > most)
    ranks = [
        (len(filled[row]) - numbers[row], -numbers[row], row if not numbers[row] else -row)
        for row in range(first_data + 1)
        if not any(rows[row][width + 1 :]) or row == first_data - 1  # a title may have many commas
    ]
    names, _, row = max(ranks)
    if names == 0:
        raise InputError(
            f"Row {first_data + 1} holds numbers, and no row above it names the columns. Add a header, or if "
            "these numbers are the names, give their row with header= (--header)."
        )
    # Of two rows that could be the header, the one next to the data is, even if a title is wordier.
    above = next((r for r in reversed(range(first_data)) if filled[r]), abs(row))
    is_complete = not numbers[above] and len(set(filled[above])) >= widths[len(widths) // 2]
    return above if is_complete else abs(row)


def decimal_mark(cells: Iterable[str], separator: str) -> str:
    """Decided by the numbers that cannot be thousands, and failing those by the separator's custom."""
    sure, unsure = {".": 0, ",": 0}, {}
    for cell in filter(is_number, cells):
        mark = cell[max(cell.rfind("."), cell.rfind(","))]
        if mark in sure and re.fullmatch(rf"[-+\u2212]?[1-9]\d{{0,2}}(\{mark}\d{{3}})+", cell):
            unsure[mark] = cell
        elif mark in sure:
            sure[mark] += 1
    if any(sure.values()):
        return max(sure, key=sure.__getitem__)
    customary = "," if separator == ";" else "."
    for mark, cell in unsure.items():
        if mark != customary and customary not in unsure:
            raise InputError(
                f"In numbers such as {cell!r}, {mark!r} could mark decimals or thousands. "
                f"Say which with --decimal '{mark}' or --thousands '{mark}' (decimal=, thousands=)."
            )
    return customary
