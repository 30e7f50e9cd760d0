"""A series becomes one regression for each step ahead.

The origin t is the last period seen, and step k has the target y[t + k].

    a recent lag j      y[t + 1 - j], at every step
    a seasonal lag L    y[t + k - S], where S is the least multiple of L that is at least k

With a difference, the target is y[t + k] - centre(y[t]). A recent lag is then a change over one period, and a
seasonal lag is the change over the target's k periods, S periods earlier. Only centres are subtracted, so that
spreads do not add up.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from fuzzymodels.common.arrays import Floats, Ints
from fuzzymodels.common.checks import check_number
from fuzzymodels.common.errors import InputError
from fuzzymodels.data.inputs import MOST_TERMS
from fuzzymodels.numbers.array import FuzzyArray
from fuzzymodels.numbers.construct import as_fuzzy


@dataclass(frozen=True)
class Lags:
    """The lags 1 to `recent` count from the origin, and the `seasonal` ones from the target."""

    recent: int
    seasonal: tuple[int, ...]
    differences: int

    @classmethod
    def of(cls, lags: Any, differences: int) -> "Lags":
        check_number("differences", differences, 0, 2, whole=True)
        if isinstance(lags, str) or not isinstance(lags, Iterable):
            check_number("lags", lags, 0, MOST_TERMS, whole=True)
            return cls(int(lags), (), differences)
        listed = list(lags)
        for lag in listed:
            check_number("Each lag", lag, 1, whole=True)
        rising = sorted(set(map(int, listed)))
        recent = sum(lag == position for position, lag in enumerate(rising, 1))
        return cls(recent, tuple(rising[recent:]), differences)

    @property
    def names(self) -> list[str]:
        return [f"lag_{lag}" for lag in (*range(1, self.recent + 1), *self.seasonal)]

    def offsets(self, step: int) -> list[tuple[int, int]]:
        """Return, for each lag, how far before the origin its value lies, and the centre that a difference takes."""
        offsets = [(lag - 1, lag) for lag in range(1, self.recent + 1)]
        for lag in self.seasonal:
            seasons = lag * math.ceil(step / lag)
            offsets.append((seasons - step, seasons))
        return offsets

    def reach(self, step: int) -> int:
        """Return how many observations the inputs of one row take, up to and with its origin."""
        farthest = [base if self.differences else value for value, base in self.offsets(step)]
        return 1 + max(farthest, default=0)

    def origins(self, length: int, step: int) -> Ints:
        """Return the positions in a series that have all their lags, and their target."""
        return np.arange(self.reach(step) - 1, length - step)

    def inputs(self, y: FuzzyArray, origins: Ints, step: int, *, as_centers: bool) -> dict[str, Any]:
        columns = {}
        for name, (value, base) in zip(self.names, self.offsets(step), strict=True):
            lagged = y[origins - value]
            if self.differences:
                lagged = lagged - y[origins - base].center
            columns[name] = lagged.center if as_centers else lagged
        return columns

    def targets(self, y: FuzzyArray, origins: Ints, step: int) -> FuzzyArray:
        targets: FuzzyArray = y[origins + step]
        return targets - y[origins].center if self.differences else targets

    def levels(self, predicted: Any, centers: Floats) -> FuzzyArray:
        """Return an estimator's predictions on the scale of the series, given the centres at their origins."""
        return as_fuzzy(predicted) + centers if self.differences else as_fuzzy(predicted)


def joined(lagged: dict[str, Any], others: pd.DataFrame | None, labels: pd.Index) -> pd.DataFrame:
    """Return one table of the lags and the other inputs, whose rows are those of the targets."""
    columns: dict[Any, Any] = dict(lagged)
    if others is not None:
        if taken := [name for name in others if name in lagged]:
            raise InputError(f"X has a column named {taken[0]!r}, which is the name of a lag. Rename it.")
        columns |= {name: values.array for name, values in others.items()}
    if not columns:
        raise InputError("A forecaster needs at least one lag, or other inputs X.")
    return pd.DataFrame(columns, index=labels)
