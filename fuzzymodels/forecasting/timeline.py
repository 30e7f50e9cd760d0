"""The labels of a series rise in even steps, which also give the labels of its forecasts."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype
from pandas.tseries.frequencies import to_offset

from fuzzymodels.common.errors import InputError
from fuzzymodels.forecasting.dates import read_dates

_SATURDAY = 5
_DAY = pd.Timedelta(days=1)


def time_labels(index: pd.Index, owner: str) -> pd.Index:
    """Return the index as dates, periods or whole numbers, and refuse labels that do not rise."""
    if index.nlevels > 1:
        raise InputError(f"{owner} has several levels of labels. Pass one series, labelled by its dates.")
    if index.hasnans:
        raise InputError(f"{owner} has no label at position {index.isna().argmax()}.")
    if index.dtype.kind in "iu":
        index = index.astype("int64")
    elif not isinstance(index, pd.DatetimeIndex | pd.PeriodIndex):
        is_dates = infer_dtype(index) in ("date", "datetime", "datetime64")
        index = pd.DatetimeIndex(index) if is_dates else read_dates(index)
    if not index.is_unique:
        raise InputError(f"{owner} has {shown(index[index.duplicated()][0])} twice. Keep one row for each period.")
    if not index.is_monotonic_increasing:
        row = int(np.argmax(index[1:] < index[:-1]))
        raise InputError(
            f"{owner} is out of order: {shown(index[row + 1])} comes after {shown(index[row])}. "
            "Sort the rows, with the oldest first."
        )
    return index


def is_same_kind(first: pd.Index, second: pd.Index) -> bool:
    """Tell whether the labels of two indexes can be compared."""
    if isinstance(first, pd.DatetimeIndex) and isinstance(second, pd.DatetimeIndex):
        return (first.tz is None) == (second.tz is None)
    return bool(first.dtype == second.dtype)


def shown(label: Any) -> str:
    return str(label).removesuffix(" 00:00:00")


@dataclass(frozen=True)
class Spacing:
    """`step` leads from one label to the next. It is a pandas offset for dates, and otherwise a whole number."""

    step: Any

    @classmethod
    def of(cls, labels: pd.Index) -> "Spacing":
        """Return the spacing of two or more rising labels. If they have gaps, it is that of the closest two."""
        if isinstance(labels, pd.DatetimeIndex):
            return cls(labels.freq or _date_step(labels))
        numbers = labels.asi8 if isinstance(labels, pd.PeriodIndex) else labels.to_numpy()
        return cls(int(np.diff(numbers).min()))

    def starting_at(self, first: Any, count: int) -> pd.Index:
        if isinstance(first, pd.Timestamp):
            return pd.date_range(first, periods=count, freq=self.step, unit=first.unit)
        if isinstance(first, pd.Period):
            return pd.PeriodIndex.from_ordinals(first.ordinal + self.step * np.arange(count), freq=first.freq)
        return pd.Index(first + self.step * np.arange(count))

    def after(self, labels: pd.Index, count: int) -> pd.Index:
        """Return the labels that continue these."""
        following = self.starting_at(labels[-1], count + 1)
        return following[following > labels[-1]][:count].rename(labels.name)

    def refuse_gaps(self, labels: pd.Index) -> None:
        expected = self.starting_at(labels[0], len(labels))
        is_off = labels != expected
        if not is_off.any():
            return
        row = int(is_off.argmax())
        if labels[row] < expected[row]:
            problem = f"The series is unevenly spaced: it has {shown(labels[row])} where {shown(expected[row])} is due."
        else:
            problem = (
                f"The series has a gap: {shown(expected[row])} is missing between {shown(labels[row - 1])} and "
                f"{shown(labels[row])}."
            )
        raise InputError(
            f"{problem} Give it one row for each period. If its rows do follow each other, as trading days do, "
            "say so with --consecutive (consecutive=True)."
        )


def _date_step(dates: pd.DatetimeIndex) -> Any:
    local = dates.tz_localize(None)  # a day or a month is no shorter when the clocks change
    has_one_time_of_day = (local - local.normalize()).nunique() == 1
    months = int(np.diff(12 * local.year + local.month).min())
    if has_one_time_of_day and months > 0:
        if local.is_month_end.all():
            return pd.offsets.MonthEnd(months)
        if local.day.nunique() == 1:
            return pd.offsets.MonthBegin(months) if local.day[0] == 1 else pd.DateOffset(months=months)
    if inferred := pd.DatetimeIndex(dates, freq="infer").freq:
        return inferred
    if not has_one_time_of_day:
        return to_offset((dates[1:] - dates[:-1]).min())
    days = (local[1:] - local[:-1]).min() // _DAY
    has_only_weekdays = local.day_of_week.max() < _SATURDAY
    return pd.offsets.BusinessDay() if days == 1 and has_only_weekdays else pd.offsets.Day(days)
