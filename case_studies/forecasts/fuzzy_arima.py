"""Fuzzy ARIMA (Tseng, Tzeng, Yu and Yuan 2001), as recalled: the paper was not consulted.

A crisp ARIMA(p, 1, q) gives the centres. The inputs x_ij are the last p changes and the last q residuals.

    minimise    sum_i sum_j  w_j s_j |x_ij|
    subject to  the band with these centres and the spreads s_j includes every change

w_j is the absolute partial autocorrelation of a change's lag, and the absolute autocorrelation of a residual's.
The rows on the band's bounds are then dropped, and the spreads are fitted again.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pyomo.environ as pyo
from statsmodels.tsa.arima.model import ARIMA
from statsmodels.tsa.stattools import acf, pacf

import fuzzymodels as fm


class SpreadsAroundCenters(fm.TanakaRegressor):
    """This is Tanaka's band with given centres, and with a weight for each term's spread. Both are dicts by term."""

    centers: Any = None
    weights: Any = None

    def formulate(self, m):
        super().formulate(m)
        m.given = pyo.Constraint(m.terms, rule=lambda m, j: m.center[j] == self.centers[j])
        m.objective.expr = fm.total(m, lambda i: sum(self.weights[j] * m.spread[j] * abs(m.x[i, j]) for j in m.terms))


@dataclass
class FuzzyARIMA:
    """This forecasts a crisp series one step ahead. `fm.backtest` needs only `steps`, `fit` and `forecast`."""

    p: int = 2
    q: int = 1
    solver: Any = None
    steps = 1

    def fit(self, y, X=None):
        changes = pd.Series(np.diff(y))
        arma = ARIMA(changes, order=(self.p, 0, self.q), trend="n").fit(cov_type="none", method_kwargs={"maxiter": 500})
        periods = range(len(changes) + 1)  # the last one is to be forecast
        columns = {f"change_{lag}": changes.reindex(periods).shift(lag) for lag in range(1, self.p + 1)}
        columns |= {f"residual_{lag}": arma.resid.reindex(periods).shift(lag) for lag in range(1, self.q + 1)}
        inputs = pd.DataFrame(columns).dropna()
        correlations = np.r_[pacf(changes, self.p)[1:], acf(changes, nlags=self.q)[1:]]
        band = SpreadsAroundCenters(
            centers=dict(zip(columns, np.r_[arma.arparams, arma.maparams], strict=True)),
            weights=dict(zip(columns, np.abs(correlations), strict=True)),
            fit_intercept=False,
            solver=self.solver,
        )
        past = inputs.iloc[:-1]
        on_bounds = fm.binding_observations(band.fit(past, changes[past.index])).index
        kept = past.drop(index=on_bounds)
        self.band_ = band.fit(kept, changes[kept.index])
        self.arma_ = arma
        self.next_inputs_ = inputs.iloc[-1:]
        self.last_ = np.asarray(y)[-1]
        return self

    def forecast(self, X=None):
        return self.band_.predict(self.next_inputs_) + self.last_


@dataclass
class OnBothEnds:
    """The method is for crisp series, so the lows and the highs each get a fit. Their centres span the core."""

    solver: Any = None
    steps = 1

    def fit(self, y, X=None):
        self.ends_ = [FuzzyARIMA(solver=self.solver).fit(end) for end in y.array.support]
        return self

    def forecast(self, X=None):
        low, high = (end.forecast() for end in self.ends_)
        return fm.trapezoidal(low.center, high.center, low.left, high.right)
