"""A backtest refits at each origin on what was known by then, and scores the forecasts by step."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from sklearn.base import clone

from fuzzymodels.analysis.compare import by_name, with_name
from fuzzymodels.analysis.criteria import Criteria, left_out_text
from fuzzymodels.analysis.resampling import for_refits, run_all
from fuzzymodels.common.arrays import Floats, Ints
from fuzzymodels.common.checks import check_number
from fuzzymodels.common.errors import FuzzyModelsError, InputError
from fuzzymodels.common.tables import ResultTable
from fuzzymodels.forecasting.forecaster import Forecaster, fitted_step
from fuzzymodels.forecasting.lags import Lags
from fuzzymodels.forecasting.series import checked_series, inputs_at
from fuzzymodels.numbers.array import FuzzyArray
from fuzzymodels.numbers.construct import as_fuzzy
from fuzzymodels.numbers.fuzzify import defuzzify

THEIL = "theil_u"
Forecasts = Callable[[int], FuzzyArray]  # this gives every step's forecast from the first so many observations


class Backtest(ResultTable):
    """`backtest` returns this table of criteria by step, which keeps its `predictions`."""

    _metadata: ClassVar[list[str]] = ["predictions"]
    predictions: Any = None


def backtest(
    forecaster: Any,
    y: Any,
    X: Any = None,
    start: int | None = None,
    *,
    every: int = 1,
    criteria: Any = None,
    n_jobs: int | None = None,
) -> Backtest:
    """Return the criteria of the forecasts by step, with Theil's U against the forecast "no change".

    forecaster   a Forecaster, or several as {name: forecaster} or a list, whose rows are then (model, step).
                 A class of your own needs `steps`, `fit(y, X)` and `forecast(X)`.
    start        how many observations the first fit has; by default half of them
    every        how many periods lie between two origins
    criteria     the names or functions to show beside Theil's U, as in `compare`

    The last origin is the last whose steps are all observed, so every row scores the same origins. The table's
    `predictions` is a fuzzy Series by ("origin", "step"), or a frame with a column for each of several forecasters.
    An origin is the label of the last observation that a fit saw.
    """
    is_one = not isinstance(forecaster, Mapping | list | tuple)
    named = _named([forecaster] if is_one else forecaster)
    series = checked_series(y, X)
    others = None if X is None else inputs_at(X, series.index)
    chosen = Criteria.of(criteria, series.array, beside=[THEIL])
    lengths = _lengths(len(series), max(each.steps for each in named.values()), start, every)
    tasks = []
    for name, each in named.items():
        shown_name = None if is_one else name
        forecasts = _naming(shown_name, _forecasts, each, series, others, lengths[0])
        tasks += [(shown_name, forecasts, length) for length in lengths]
    outcomes = iter(run_all(_naming, tasks, n_jobs, "backtest"))
    rows, predictions = {}, {}
    for name, each in named.items():
        predicted = FuzzyArray._concat_same_type([next(outcomes) for _ in lengths])
        steps = range(1, each.steps + 1)
        index = pd.MultiIndex.from_product([series.index[lengths - 1], steps], names=["origin", "step"])
        predictions[name] = pd.Series(predicted, index=index, name=series.name)
        for step in steps:
            rows[name, step] = _row(chosen, series.array, lengths - 1, step, predicted[step - 1 :: each.steps])
    index = pd.MultiIndex.from_tuples(rows, names=["model", "step"])
    table = Backtest(list(rows.values()), index=index.droplevel("model") if is_one else index)
    table.predictions = next(iter(predictions.values())) if is_one else pd.DataFrame(predictions)
    return table


def theil_u(observed: FuzzyArray, predicted: FuzzyArray, unchanged: FuzzyArray) -> float:
    """Return the root of the squared errors of both ends of the support, over those of "no change"."""
    errors, baseline = (np.square(np.subtract(each.support, observed.support)).sum() for each in (predicted, unchanged))
    return float(np.sqrt(errors / baseline)) if baseline else np.nan


def _row(criteria: Criteria, y: FuzzyArray, origins: Ints, step: int, predicted: FuzzyArray) -> dict[str, Any]:
    observed = y[origins + step]
    totals = criteria.totals(observed, predicted, None)
    row: dict[str, Any] = {"forecasts": len(origins), THEIL: theil_u(observed, predicted, y[origins])}
    return row | {name: float(total) for name, total in totals.items()} | {"left_out": left_out_text(totals)}


def _named(forecasters: Any) -> dict[Any, Any]:
    named = dict(forecasters) if isinstance(forecasters, Mapping) else by_name(list(forecasters))
    if not named:
        raise InputError("There is no forecaster to test.")
    for each in named.values():
        if isinstance(each, type) or not all(hasattr(each, name) for name in ("steps", "fit", "forecast")):
            raise InputError(f"backtest needs a forecaster, such as fm.Forecaster(estimator, lags=2), not {each!r}.")
        check_number("steps", each.steps, 1, whole=True)
    return named


def _lengths(periods: int, steps: int, start: int | None, every: int) -> Ints:
    """Return the number of observations that each fit has."""
    start = periods // 2 if start is None else start
    check_number("start", start, 1, whole=True)
    check_number("every", every, 1, whole=True)
    if start + steps > periods:
        raise InputError(
            f"A first fit to {start} of the {periods} observations leaves too few to test {steps} steps ahead. "
            "Lower --start (start=)."
        )
    return np.arange(start, periods - steps + 1, every)


def _naming(name: Any, function: Callable[..., Any], *arguments: Any) -> Any:
    """Call the function, and put the forecaster's name, if it has one, in front of an error."""
    try:
        return function(*arguments)
    except FuzzyModelsError as error:
        if name is None:
            raise
        raise with_name(name, error) from error


def _forecasts(forecaster: Any, series: pd.Series, others: pd.DataFrame | None, start: int) -> Forecasts:
    """A Forecaster's regressions only gain rows from one origin to the next, so they are made once."""
    if type(forecaster) is not Forecaster:
        return partial(_by_refit, forecaster, series, others)
    forecaster.check_length(start)
    forecaster.spacing(series.index)
    lags = Lags.of(forecaster.lags, forecaster.differences)
    regressions = forecaster.regressions(series, others)
    return partial(_by_rows, for_refits(forecaster.estimator), lags, regressions, series.array.center)


def _by_rows(estimator: Any, lags: Lags, regressions: list[Any], centers: Floats, length: int) -> FuzzyArray:
    values = []
    for step, (inputs, targets) in enumerate(regressions, 1):
        known = len(targets) - (len(centers) - length)  # the last row's target is the last observation
        fitted = fitted_step(estimator, inputs.iloc[:known], targets.iloc[:known], step)
        predicted = fitted.predict(inputs.iloc[known + step - 1 : known + step])
        values.append(lags.levels(predicted, centers[length - 1 : length]))
    return FuzzyArray._concat_same_type(values)


def _by_refit(forecaster: Any, series: pd.Series, others: pd.DataFrame | None, length: int) -> FuzzyArray:
    past = None if others is None else others.iloc[:length]
    future = None if others is None else others.iloc[length : length + forecaster.steps]
    fitted = clone(forecaster, safe=False)
    known = series.iloc[:length].copy()
    fitted.fit(known if known.array.area.any() else defuzzify(known), past)
    predicted = as_fuzzy(fitted.forecast(future), "A forecast")
    if len(predicted) != forecaster.steps:
        raise InputError(f"forecast() gave {len(predicted)} values for {forecaster.steps} steps.")
    return predicted
