"""A backtest is timed beside a hand-written loop of the same fits."""

from functools import partial

import numpy as np
import pandas as pd
from cases import Case, close

import fuzzymodels as fm

STEPS, ORIGINS = 3, 40
LIMIT = 1.25


def by_hand(kind, y, start):
    """Return the centres of the forecasts from two lags, by origin and step."""
    lags = pd.DataFrame({"lag_1": y, "lag_2": y.shift()})
    targets = {step: y.shift(-step) for step in range(1, STEPS + 1)}
    centers = []
    for seen in range(start, len(y) - STEPS + 1):
        for step, target in targets.items():
            fitted = kind().fit(lags.iloc[1 : seen - step], target.iloc[1 : seen - step])
            centers.append(fitted.predict(lags.iloc[seen - 1 : seen]).center[0])
    return centers


def same_centers(table, centers):
    return close(table.predictions.array.center, centers)


def backtests(_):
    for periods in (100, 10_000):
        values = 50 + 0.1 * np.random.default_rng(0).standard_t(4, periods).cumsum()
        y = pd.Series(values, index=pd.date_range("1990-01-01", periods=periods))
        start = periods - STEPS + 1 - ORIGINS
        for name, kind in {"Tanaka": fm.TanakaRegressor, "least squares": fm.LeastSquaresRegressor}.items():
            ours = partial(fm.backtest, fm.Forecaster(kind(), lags=2, steps=STEPS), y, start=start)
            data = f"{periods:,} periods, {ORIGINS} origins"
            yield Case(f"backtest, {name}", data, ours, "loop", partial(by_hand, kind, y, start), same_centers, LIMIT)
