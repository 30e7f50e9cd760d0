"""This module reads the series that `forecast` is given, with its dates and its other inputs."""

from argparse import Namespace
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

from fuzzymodels.cli.data import given_options, source_of, target_of
from fuzzymodels.common.errors import InputError
from fuzzymodels.files.names import name_key
from fuzzymodels.files.notation import is_number
from fuzzymodels.files.read_options import ReadOptions
from fuzzymodels.files.reading import errors_naming
from fuzzymodels.files.selection import Selection
from fuzzymodels.files.sheet import Sheet
from fuzzymodels.files.source import open_sheet
from fuzzymodels.forecasting.dates import read_dates
from fuzzymodels.forecasting.timeline import time_labels

_DATE_NAMES = ("date", "datetime", "timestamp")
_PERIOD_NAMES = ("time", "period", "day", "week", "month", "quarter", "year")


@dataclass(frozen=True)
class SeriesData:
    """X also has the rows after y's end, in which the file leaves the target empty."""

    y: pd.Series
    X: pd.DataFrame | None
    report: dict[str, Any]


def series_data(arguments: Namespace) -> SeriesData:
    source, usual_target = source_of(arguments.file)
    target = arguments.target or usual_target
    features = arguments.features or []
    options = ReadOptions.of(given_options(arguments))
    with errors_naming(arguments.file):
        sheet = open_sheet(source, options)
        wanted = [name for name in (target, *features) if name]
        if options.label is None and sheet.label is None:
            options = replace(options, label=_date_column(sheet, options, wanted))
        selection = Selection(sheet, options, wanted)
        target = target_of(selection, target)
        frame = selection.read([target, *features], open_ended=target)
        if frame.attrs["label"]:
            frame.index = time_labels(read_dates(frame.index, arguments.date_order), "The series")
        else:
            frame.index += 1
        y = frame[target].dropna()
        if y.empty:
            raise InputError(f"The column {target!r} is empty.")
    return SeriesData(y, frame.drop(columns=target) if features else None, frame.attrs)


def _date_column(sheet: Sheet, options: ReadOptions, wanted: list[str]) -> str | None:
    """Return the column that is named like a date or a period, or else a first column of text, or None."""
    if not sheet.names[0] and sheet.cells([0])[0].notna().any():
        return None  # an unnamed first column labels the rows in any case
    used = set(map(name_key, wanted))
    free = [name for name in sheet.names if name and name_key(name) not in used]
    named = [name for name in free if name_key(name) in _DATE_NAMES + _PERIOD_NAMES]
    dates = [name for name in named if name_key(name) in _DATE_NAMES]
    if len(candidates := dates or named) > 1:
        raise InputError(f"The columns {candidates} could each label the periods. Name one with --label.")
    if candidates:
        return candidates[0]
    first = next(column for column, name in enumerate(sheet.names) if name)
    if sheet.names[first] not in free:
        return None
    cells = sheet.cells([first])[first].dropna().str.strip()
    is_text = any(not is_number(cell) for cell in cells if cell not in options.missing_marks)
    return sheet.names[first] if is_text else None
