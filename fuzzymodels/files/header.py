"""This module finds which of a file's first rows name its columns. docs/files.md states the rules."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import zip_longest

from fuzzymodels.common.errors import InputError
from fuzzymodels.files.names import name_key, plain_text
from fuzzymodels.files.notation import is_number
from fuzzymodels.files.read_options import ReadOptions
from fuzzymodels.files.roles import role_of
from fuzzymodels.files.units import NO_UNIT, is_unit

HEAD_ROWS = 100
Rows = Sequence[Sequence[str]]
_PLACEHOLDER = re.compile(r"Unnamed: \d+(_level_\d+)?|\.\.\.\d+")  # pandas' and R's names for an unnamed column


@dataclass(frozen=True)
class Header:
    """`start` counts the rows above the data."""

    names: list[str]
    units: dict[int, str]
    start: int

    def named_cells(self, rows: Rows) -> list[str]:
        return [cell for row in rows[self.start :] for name, cell in zip(self.names, row, strict=False) if name]


def is_value(cell: str, options: ReadOptions) -> bool:
    return is_number(cell) or (bool(options.linguistic) and name_key(cell) in options.linguistic_keys)


def find_header(rows: Rows, options: ReadOptions) -> Header:
    if not any(map(any, rows)):
        raise InputError("The file is empty.")
    if options.names and not options.header:
        return Header(_given_names(rows, options), {}, 0)
    given = _given_rows(rows, options)
    head = _Head(rows, options, after=given[-1] if given else -1)
    name_rows = given or head.name_rows()
    last = name_rows[-1]
    names = _joined(*(_tidy(rows[row]) for row in name_rows))
    below = head.below(last)
    if (
        len(name_rows) == 2
        and below is not None
        and not names[0]
        and not any(rows[below][1:])
        and 0 not in head.numeric
    ):
        # pandas gives the name of the row labels a row of its own.
        last, below = below, head.below(below)
    units = {}
    if below is not None and head.holds_units(below):
        units = {column: cell for column, cell in enumerate(rows[below]) if cell not in NO_UNIT}
        last = below
    if options.names:
        if all(is_value(cell, options) for cell in filter(None, rows[name_rows[0]][1:] or rows[name_rows[0]])):
            raise InputError(f"Row {name_rows[0] + 1} holds numbers, which --names would replace. Drop --header.")
        names = _given_names(rows[last + 1 :], options)
    return Header(names, units, last + 1)


class _Head:
    """These are the first rows. The data begin at the first one with over half as many values as any other has."""

    def __init__(self, rows: Rows, options: ReadOptions, after: int) -> None:
        self.rows, self.options = rows, options
        self.values = [
            {column for column, cell in enumerate(row) if is_value(cell, options)} if position > after else set()
            for position, row in enumerate(rows)
        ]
        most = max(map(len, self.values))
        self.first_data = next((row for row, found in enumerate(self.values) if 2 * len(found) > most), 0)
        self.numeric: set[int] = set().union(*self.values[self.first_data :])

    def name_rows(self) -> list[int]:
        if not self.numeric:
            return [max(range(len(self.rows)), key=lambda row: len(self.filled(row)))]
        row = max(range(self.first_data + 1), key=lambda row: (len(self.named(row)), row))
        if not self.named(row):
            raise InputError(
                f"Row {self.first_data + 1} holds numbers, and no row above it names the columns. Name them with "
                "--names (names=), or if a row of the file has the names, give it with --header (header=)."
            )
        above = self.above(row)
        if above is not None and self.holds_units(row) and self.can_have_units(above, row):
            row, above = above, self.above(above)
        below = self.below(row)
        if above is not None and self.holds_roles(row, above):
            return [above, row]
        if below is not None and below < self.first_data and self.holds_roles(below, row):
            return [row, below]
        if above == row - 1 and self.rivals(row - 1, row):
            raise InputError(
                f"Row {row} and row {row + 1} could both be the header. If the first is a title, use "
                f"--header {row + 1} (header=). If the second holds units, use --header {row} --units (units=True). "
                f"If they name the columns together, use --header {row},{row + 1}."
            )
        if above == row - 1 and self.repeats(row) and len(self.filled(row - 1)) > 1:
            return [row - 1, row]
        return [row]

    def holds_units(self, row: int) -> bool:
        if row >= self.first_data or not self.named(row):
            return False
        if self.options.units:
            return not any(self.named(later) for later in range(row + 1, self.first_data))
        cells = [cell for cell in self.rows[row] if cell not in NO_UNIT]
        if 0 not in self.numeric and name_key(self.rows[row][0]).rstrip(":") in ("unit", "units"):
            return True
        return all(map(is_unit, cells))

    def can_have_units(self, above: int, row: int) -> bool:
        """Single letters such as t and m are names as often as units, so they decide nothing."""
        if not self.options.units and all(len(cell) == 1 and cell.isalpha() for cell in filter(None, self.rows[row])):
            return False
        is_title = self.filled(above) == {0} != self.numeric
        return not is_title

    def holds_roles(self, row: int, above: int) -> bool:
        """Tell whether the row has roles such as min and max, and the row above names their variables."""
        roles = {column for column in self.filled(row) if role_of(self.rows[row][column])}
        variables = self.filled(above)
        others = {column for column in variables & self.filled(row) - roles if not is_unit(self.rows[row][column])}
        is_title = variables == {0} or others - {0} or others & self.numeric or min(variables) > min(roles, default=0)
        return bool(roles) and not is_title and (len(roles) > 1 or self.repeats(above))

    def rivals(self, above: int, row: int) -> bool:
        """Tell whether the row above would do as the header too."""
        covers = self.named(above) == self.numeric and self.filled(row) - {0} <= self.filled(above)
        is_wider = max(self.filled(above)) >= len(self.rows[row])
        return covers and not is_wider and not self.repeats(above)

    def filled(self, row: int) -> set[int]:
        return {column for column, cell in enumerate(_tidy(self.rows[row])) if cell}

    def named(self, row: int) -> set[int]:
        """Return the columns of numbers in which this row has text."""
        marks = self.options.missing_marks
        texts = {column for column, cell in enumerate(self.rows[row]) if cell not in marks}
        return texts & self.numeric - self.values[row]

    def repeats(self, row: int) -> bool:
        cells = [name_key(cell) for cell in self.rows[row] if cell]
        return len(set(cells)) < len(cells)

    def above(self, row: int) -> int | None:
        return next((other for other in reversed(range(row)) if self.filled(other)), None)

    def below(self, row: int) -> int | None:
        return next((other for other in range(row + 1, len(self.rows)) if any(self.rows[other])), None)


def _tidy(row: Sequence[str]) -> list[str]:
    return ["" if _PLACEHOLDER.fullmatch(cell) else plain_text(cell) for cell in row]


def _joined(upper: list[str], lower: list[str] | None = None) -> list[str]:
    """Join a variable over a role as `variable_role`. A merged cell is empty beyond its first column."""
    if lower is None:
        return upper
    names, variable = [], ""
    for top, bottom in zip_longest(upper, lower, fillvalue=""):
        variable = top or (variable if bottom else "")
        is_unit_alone = is_unit(bottom) and len(bottom) > 1 and not role_of(bottom)
        names.append(variable if top and is_unit_alone else "_".join(filter(None, [variable, bottom])))
    return names or [""]


def _given_rows(rows: Rows, options: ReadOptions) -> list[int]:
    numbers = options.header
    if len(numbers) > 2 or numbers != sorted(set(numbers)) or not all(1 <= row <= len(rows) for row in numbers):
        given = ",".join(map(str, numbers))
        raise InputError(f"header must be a row number from 1 to {len(rows)}, or two rising ones, not {given}.")
    return [row - 1 for row in numbers]


def _given_names(rows: Rows, options: ReadOptions) -> list[str]:
    width = max((column + 1 for row in rows for column, cell in enumerate(row) if cell), default=0)
    if not width <= len(options.names) <= max(map(len, rows), default=0):
        raise InputError(
            f"--names (names=) has {len(options.names)} names, but the rows have {width} cells. Name every column, "
            "or name the separator with --separator (separator=)."
        )
    return _tidy(options.names)
