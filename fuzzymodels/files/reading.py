"""Read a table of crisp and fuzzy variables."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from numbers import Integral
from os import PathLike
from typing import Any

import pandas as pd

from fuzzymodels.common.errors import InputError
from fuzzymodels.files.names import name_key
from fuzzymodels.files.notation import is_number
from fuzzymodels.files.read_options import EVERY_VARIABLE, Names, ReadOptions, listed
from fuzzymodels.files.roles import checked_roles, kind_of, role_of
from fuzzymodels.files.selection import Selection
from fuzzymodels.files.source import open_sheet
from fuzzymodels.numbers.construct import as_fuzzy


def read_table(
    source: Any,
    *,
    columns: Names | None = None,
    ignore: Names = (),
    label: str | None = None,
    categorical: Names = (),
    crisp: Names = (),
    groups: Mapping[str, Mapping[str, str]] | None = None,
    tuples: Names | Mapping[str, Names] | None = None,
    linguistic: Any = None,
    missing: Names | None = None,
    drop_missing: bool = False,
    encoding: str = "utf-8-sig",
    sheet: str | None = None,
    separator: str | None = None,
    header: int | Sequence[int] | None = None,
    names: Names = (),
    units: bool = False,
    decimal: str | None = None,
    thousands: str | None = None,
) -> pd.DataFrame:
    """Read a text table, a workbook or a Parquet file. `source` is a path, an open file, or "-" for standard input.

    columns        the variables to read, by default all that are not in `ignore`
    label          the column of row labels; an unnamed first column is one by default
    categorical    text columns to read as categories, which estimators encode
    crisp          columns that join no group, whatever their suffix
    groups         other names for a group's columns, as in {"y": {"center": "mean", "spread": "sd"}}
    tuples         the roles in cells such as (606, 100), as in "center,spread"; or such roles by variable
    linguistic     terms' fuzzy numbers, as a mapping or the path of a table; or one of those by variable
    missing        the cells that stand for no value, in place of NA and its like
    drop_missing   leave out rows with a missing value, instead of raising
    names          the names of the columns, for a file without a header
    sheet, separator, header, units, decimal, thousands   only needed where the file leaves them open

    The frame has one column for each variable. `attrs["read_as"]` says how each was read, and
    `attrs["dropped"]` counts the rows left out. docs/files.md lists the column groups.
    """
    options = ReadOptions(
        encoding=encoding,
        sheet=sheet,
        separator=separator,
        header=_header_rows(header),
        names=listed(names),
        units=units,
        decimal=decimal,
        thousands=thousands,
        missing=None if missing is None else [str(mark) for mark in listed(missing)],
        drop_missing=drop_missing,
        label=label,
        ignore=listed(ignore),
        categorical=listed(categorical),
        crisp=listed(crisp),
        groups={name: dict(members) for name, members in (groups or {}).items()},
        tuples=tuple_roles(tuples),
        linguistic=linguistic_scales(linguistic, encoding),
    )
    wanted = None if columns is None else listed(columns)
    with errors_naming(source):
        return Selection(open_sheet(source, options), options, wanted or ()).read(wanted)


@contextmanager
def errors_naming(source: Any) -> Iterator[None]:
    """Put the file's name in front of any InputError."""
    try:
        yield
    except InputError as error:
        name = source if isinstance(source, str | PathLike) else getattr(source, "name", "the file")
        raise InputError(f"{'standard input' if source == '-' else name}: {error}") from None


def tuple_roles(tuples: Names | Mapping[str, Names] | None) -> dict[str, list[str]]:
    """Return the long form of `tuples=`."""
    if tuples is None:
        return {}
    by_variable = {}
    for name, words in (tuples if isinstance(tuples, Mapping) else {EVERY_VARIABLE: tuples}).items():
        roles = checked_roles(words.split(",") if isinstance(words, str) else words, "tuples")
        if len(roles) < 2 or not kind_of(roles):
            raise InputError(f"The roles {roles} make no fuzzy number; center,spread or min,center,max would.")
        by_variable[name] = roles
    return by_variable


def linguistic_scales(linguistic: Any, encoding: str) -> dict[str, dict[str, list[float]]]:
    """Return the long form of `linguistic=`."""
    if linguistic is None:
        return {}
    is_by_variable = isinstance(linguistic, Mapping) and all(map(_is_scale, linguistic.values()))
    scales = {}
    for name, given in (linguistic if is_by_variable else {EVERY_VARIABLE: linguistic}).items():
        if not _is_scale(given):
            raise InputError(f"linguistic must map terms to fuzzy numbers, or be the path of a table, not {given!r}.")
        pairs = list((_read_scale(given, encoding) if isinstance(given, str | PathLike) else given).items())
        terms = [str(term) for term, _ in pairs]
        numbers = as_fuzzy([number for _, number in pairs], "A table of terms")
        if not terms or len(set(map(name_key, terms))) < len(terms) or not all(terms) or numbers.isna().any():
            raise InputError(f"Each term needs a name of its own and one fuzzy number, unlike in {terms}.")
        if name == EVERY_VARIABLE and any(map(is_number, terms)):
            raise InputError(
                "Terms that are numbers would change every column. Name the variable that they are for, as in "
                '--linguistic rating=FILE (linguistic={"rating": ...}).'
            )
        scales[name] = {term: list(number.parts) for term, number in zip(terms, numbers, strict=True)}
    return scales


def _is_scale(value: Any) -> bool:
    return isinstance(value, str | PathLike | Mapping | pd.Series)


def _read_scale(path: Any, encoding: str) -> pd.Series:
    """Read a table with the terms in its first column, and one variable, or that variable's bare roles."""
    options = ReadOptions(encoding=encoding)
    with errors_naming(path):
        sheet = open_sheet(path, options)
        first, *others = sheet.names
        others = list(filter(None, others))
        has_bare_roles = len(others) > 1 and all(map(role_of, others))
        groups = {"number": {name: name for name in others}} if has_bare_roles else {}
        table = Selection(sheet, replace(options, label=first or None, groups=groups)).read(None)
        if table.shape[1] != 1 or not table.attrs["label"]:
            raise InputError(
                f"A table of terms has one fuzzy variable after them, not {list(table)}. Name its columns by their "
                "roles, as in term,min,center,max."
            )
    return table.iloc[:, 0]


def _header_rows(header: Any) -> list[int]:
    if header is None:
        return []
    rows = list(header) if isinstance(header, list | tuple) else [header]
    if not all(isinstance(row, Integral) and not isinstance(row, bool) for row in rows):
        raise InputError(f"header must be a row number or two, not {header!r}. For a file without one, use names=.")
    return [int(row) for row in rows]
