"""These functions tell which rows hold a fit, and how firmly the data fixes each coefficient."""

from typing import Any

import pandas as pd
from sklearn.base import clone
from sklearn.utils.validation import check_is_fitted

from fuzzymodels.common.tables import ResultTable
from fuzzymodels.core.capabilities import capability


def binding_observations(estimator: Any) -> ResultTable:
    """Return the rows whose constraints have no slack in a fitted model, under the user's labels.

    `dual` is the change of the objective for a unit rise of the constraint's bound, which for Tanaka's
    constraints "lower" and "upper" is that end of the observation. `position` counts rows from 0. For the
    most credible h, that objective is Tanaka's.
    """
    check_is_fitted(estimator)
    rows = capability(estimator, "row_duals", "binding_observations")()
    labels = pd.Index([estimator.binding_labels_[row] for row, _, _ in rows], name="row", tupleize_cols=False)
    return ResultTable(rows, index=labels, columns=["position", "constraint", "dual"])


def influence(estimator: Any, X: Any, y: Any, *, sample_weight: Any = None) -> pd.Series:
    """Return, for each row, the share by which the optimum improves without that row's constraints."""
    return capability(estimator, "influences", "influence")(X, y, sample_weight)


def coefficient_ranges(estimator: Any, X: Any, y: Any, *, sample_weight: Any = None) -> ResultTable:
    """Return the lowest and highest value that each part of each coefficient takes over all optima.

    The signs of fuzzy inputs' coefficients, the rows left out, the most credible h and a formula's parameters stay
    as fitted. For T_W, only the spreads that are largest in no row have a range.
    """
    capability(estimator, "ranges", "coefficient_ranges")
    fitted = clone(estimator).fit(X, y, sample_weight)
    found = fitted.ranges(X, y, sample_weight)
    estimates = fitted.response_.estimates()
    ranges = {key: ends for key, ends in found.items() if key in estimates}
    rows = [(estimates[key], low, high, low == high) for key, (low, high) in ranges.items()]
    index = pd.MultiIndex.from_tuples(ranges, names=["term", "part"])
    return ResultTable(rows, index=index, columns=["estimate", "low", "high", "unique"])
