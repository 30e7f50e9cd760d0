"""These functions turn crisp data into fuzzy numbers, and back."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from fuzzymodels.common.errors import InputError, unknown
from fuzzymodels.numbers.construct import as_fuzzy, crisp, from_vertices, triangular
from fuzzymodels.numbers.scalar import FuzzyNumber


def fuzzify(values: Any, *, spread: Any = None, percent: Any = None) -> Any:
    """Crisp values become triangles, with a fixed `spread` or a `percent` of each value's size.

    A tuple (left, right) gives asymmetric triangles.
    """
    if (spread is None) == (percent is None):
        raise InputError("Give either spread= or percent=.")
    size = spread if percent is None else percent
    left, right = size if isinstance(size, tuple) and len(size) == 2 else (size, size)
    unit = 1.0 if percent is None else np.abs(crisp(values).center) / 100
    return triangular(values, np.multiply(left, unit), np.multiply(right, unit))


def from_replicates(
    values: Any, by: Any = None, *, deviations: float | None = None, quantiles: Sequence[float] | None = None
) -> pd.Series:
    """Each set of repeated measurements becomes one fuzzy number. Missing measurements are skipped.

    The sets are the groups of `by`, or without it the rows of a table. The default is a triangle on the
    mean, with one sample standard deviation (or `deviations` of them) as its spread. Two, three or four
    `quantiles` give an interval, a triangle or a trapezoid instead.
    """
    if deviations is not None and quantiles is not None:
        raise InputError("Give either deviations= or quantiles=.")
    if np.ndim(values) != (2 if by is None else 1):
        raise InputError("Give one column of values with by=, or a table with one row for each set.")
    try:
        numbers = (pd.DataFrame(values) if by is None else pd.Series(values)).astype(float)
    except (TypeError, ValueError) as error:
        raise InputError(f"Replicates must be crisp numbers: {error}") from None
    sets = numbers.T if by is None else numbers.groupby(by, dropna=False)
    counts, needed = sets.count(), 2 if quantiles is None else 1
    if counts.min() < needed:
        raise InputError(f"Set {counts.idxmin()} has {counts.min()} measurements; it needs {needed}.")
    if quantiles is None:
        result = triangular(sets.mean(), sets.std() * (1.0 if deviations is None else deviations))
    else:
        corners = {2: (0, 0, 1, 1), 3: (0, 1, 1, 2), 4: (0, 1, 2, 3)}.get(len(quantiles))
        if corners is None or (np.diff([0, *quantiles, 1]) < 0).any():
            raise InputError(f"quantiles must be 2, 3 or 4 rising levels from 0 to 1, not {quantiles}.")
        result = from_vertices(*(sets.quantile(quantiles[corner]) for corner in corners))
    return pd.Series(result, index=counts.index, name=getattr(values, "name", None) if by is not None else None)


def defuzzify(values: Any, method: str = "centroid") -> Any:
    """Each fuzzy number becomes one crisp value.

    "centroid" is the centre of gravity, "center" the middle of the core, and "expected" the mean of the
    cuts' middles, which for a trapezoid is that of its four vertices.
    """
    number = values if isinstance(values, FuzzyNumber) else as_fuzzy(values)
    if method in ("centroid", "center"):
        result = getattr(number, method)
    elif method == "expected":
        result = sum(number.mean_cut()) / 2
    else:
        raise unknown("method", method, ["centroid", "center", "expected"])
    return pd.Series(result, index=values.index, name=values.name) if isinstance(values, pd.Series) else result
