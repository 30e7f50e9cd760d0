"""Does any fuzzy method forecast Seattle's coming days better than "no change"? Needs `pip install statsmodels`."""

import sys
from pathlib import Path

import numpy as np
import pandas as pd

import fuzzymodels as fm

HERE = Path(__file__).parent
sys.path[:0] = [str(HERE), str(HERE.parent)]
from fuzzy_arima import OnBothEnds  # noqa: E402
from study import arguments, panels, show  # noqa: E402

START, STEPS = 120, 3


class NoChange:
    """Every coming day is forecast to be like the last one."""

    steps = STEPS

    def fit(self, y, X=None):
        self.last_ = y.iloc[-1]
        return self

    def forecast(self, X=None):
        return [self.last_] * self.steps


def median_width(y, predicted):
    return np.median(np.diff(predicted.support, axis=0))


def greatest_width(y, predicted):
    return np.max(np.diff(predicted.support, axis=0))


options = arguments(__doc__, every=10)
solver = options.solver
y = fm.load_dataset("temperatures").y
y = y.set_axis(pd.to_datetime(y.index))
estimators = {
    "band": fm.TanakaRegressor(solver=solver),
    "centre-and-range": fm.CenterRangeRegressor(solver=solver),
    "T_W": fm.TWRegressor(n_starts=3, solver=solver),
}
forecasters = {name: fm.Forecaster(each, lags=2, steps=STEPS, differences=1) for name, each in estimators.items()}
forecasters = {"no change": NoChange(), **forecasters, "fuzzy ARIMA": OnBothEnds(solver)}
table = fm.backtest(
    forecasters, y, start=START, every=options.every, criteria=["coverage", median_width, greatest_width]
)
show("Seattle's days in 2010, in degrees Fahrenheit", table.drop(columns="left_out"))

if options.figure:
    figure, axes = panels(2, 2)
    figure.set_figwidth(11)
    for ax, name in zip(axes, table.predictions.columns.drop("no change"), strict=True):
        fm.plot_series(table.predictions[name], y, ax, last=len(y) - START).set_title(name)
    figure.savefig(options.figure)
