"""Robust fits against brute force, R's figures and the fit of the clean rows."""

from itertools import combinations

import numpy as np
import pandas as pd
import pyomo.environ as pyo
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from support import crisp_data, fuzzy_data, fuzzy_output, parts

import fuzzymodels as fm

SQUARES = fm.LeastSquaresRegressor()
# Brownlee's (1965) stack loss data has the air flow, the water's temperature, the acid's concentration and the loss.
STACK_LOSS = np.array(
    [
        [80, 80, 75, 62, 62, 62, 62, 62, 58, 58, 58, 58, 58, 58, 50, 50, 50, 50, 50, 56, 70],
        [27, 27, 25, 24, 22, 23, 24, 24, 23, 18, 18, 17, 18, 19, 18, 18, 19, 19, 20, 20, 20],
        [89, 88, 90, 87, 87, 87, 93, 93, 87, 80, 89, 88, 82, 93, 89, 86, 72, 79, 80, 82, 91],
        [42, 37, 37, 28, 18, 18, 19, 20, 15, 14, 14, 13, 11, 12, 8, 7, 8, 8, 9, 15, 15],
    ]
).T


def test_the_trimmed_fit_of_the_stack_loss_is_rs():
    fitted = fm.RobustRegressor(SQUARES, "trimmed").fit(STACK_LOSS[:, :3], STACK_LOSS[:, 3])
    assert fitted.robust_weights_.sum() == 13
    assert_allclose(parts(fitted)[0], [-37.323326, 0.740921, 0.391527, 0.011135], atol=1e-6)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("make", [fuzzy_output, fuzzy_data])
def test_the_trimmed_fit_is_the_best_of_all_subsets(seed, make):
    X, y = make(seed, 10, 1)
    best = min(SQUARES.fit(X.iloc[list(rows)], y[list(rows)]).objective_ for rows in combinations(range(10), 8))
    assert fm.RobustRegressor(SQUARES, "trimmed", keep=8).fit(X, y).objective_ == pytest.approx(best)


class Absolute(fm.LinearRegressor):
    def formulate(self, m):
        def error(i):
            pairs = zip(fm.fitted(m, i).vertices, fm.observed(m, i).vertices, strict=True)
            return sum(abs(fit - y) for fit, y in pairs)

        m.objective = pyo.Objective(expr=fm.total(m, error))


@pytest.mark.parametrize("where", ["x", "y", "y's spreads", "x's spreads"])
@pytest.mark.parametrize("estimator", [SQUARES, Absolute(), fm.TWRegressor(n_starts=2, prove=False)], ids=repr)
def test_a_fifth_of_the_rows_may_lie_far_out(estimator, where):
    X, y = fuzzy_data(1, 50, 2, tnorm="weakest" if isinstance(estimator, fm.TWRegressor) else "min")
    far = np.where(np.arange(50) < 10, 30.0, 0.0)
    change = fm.triangular(0 * far, far) if "spreads" in where else far
    bad_X, bad_y = (X.assign(a=X["a"] + change), y) if where.startswith("x") else (X, y + change)
    robust = fm.RobustRegressor(estimator).fit(bad_X, bad_y)
    assert set(range(10)) <= set(robust.outliers_)
    assert len(robust.outliers_) <= 12
    clean = estimator.fit(X[10:], y[10:])
    assert fm.metrics.r2(clean.predict(X), robust.predict(X)) > 0.995


def test_many_rows_and_many_terms():
    random = np.random.default_rng(0)
    X = random.normal(size=(4000, 30))
    y = X.sum(axis=1) + random.normal(size=4000)
    X[:800] += 10
    assert_allclose(fm.RobustRegressor(SQUARES).fit(X, y).coef_.center, 1, atol=0.07)


def test_hubers_fit_solves_its_equations():
    X, y = crisp_data(0, 60, 2)
    y[:6] += 20
    fitted = fm.RobustRegressor(SQUARES, "huber").fit(X, y)
    errors = y - fitted.predict(X).center
    limit = 1.345 * np.sort(abs(errors))[29] / 0.6745
    assert_allclose(np.clip(errors, -limit, limit) @ np.c_[np.ones(60), X], 0, atol=0.02)
    assert fitted.outliers_ == list(range(6))


@pytest.mark.parametrize("formula", [None, "a + site"])
def test_a_rare_level_keeps_its_rows(formula):
    X, y = crisp_data(0, 3000, 1)
    X["site"] = pd.Categorical(np.where(X.index < 3, "rare", "usual"))
    y[:3] += 50
    y[3:300] -= 40
    fitted = fm.RobustRegressor(fm.LeastSquaresRegressor(formula=formula)).fit(X, y)
    assert fitted.robust_weights_[:3].min() > 0
    assert not fitted.robust_weights_[3:300].any()


def test_labels_weights_and_crosses():
    X, y = crisp_data(0, 30, 1)
    X.index = y.index = [f"r{row}" for row in range(30)]
    y[["r0", "r4"]] += 50
    fitted = fm.RobustRegressor(SQUARES).fit(X, y, np.r_[0, np.full(29, 1 / 29)])
    assert fitted.outliers_ == ["r4"]
    assert_allclose(fitted.robust_weights_[1:], fm.RobustRegressor(SQUARES).fit(X[1:], y[1:]).robust_weights_)

    def crosses(y):
        lines = fm.plot_band(fitted, X, y, Figure().subplots()).lines
        return [list(line.get_ydata()) for line in lines if line.get_label() == "left out as outlier"]

    assert crosses(y) == [y[["r0", "r4"]].tolist()]
    assert crosses(fitted.predict(X).center + np.arange(30)) == []


def test_rows_that_fit_exactly_are_all_kept():
    x = np.arange(20.0)
    fitted = fm.RobustRegressor(SQUARES, "trimmed").fit(x[:, None], np.where(x < 3, 40, 1 + 2 * x))
    assert repr(fitted.outliers_) == "[0, 1, 2]"


@pytest.mark.parametrize(
    ("estimator", "message"),
    [
        (fm.RobustRegressor(fm.TanakaRegressor()), "TanakaRegressor fits a band"),
        (fm.RobustRegressor(fm.LinkRegressor(fm.OptimalHRegressor())), "fits a band"),
        (fm.RobustRegressor("tanaka"), "needs a fuzzy estimator"),
        (fm.RobustRegressor(SQUARES, "bisqare"), "Did you mean 'bisquare'"),
        (fm.RobustRegressor(SQUARES, keep=0.75), "keep must be a number at least 1"),
        (fm.RobustRegressor(SQUARES, keep=41), "weigh only 40"),
        (fm.RobustRegressor(SQUARES, "huber", keep=30), "keep= is for a trimmed fit"),
    ],
)
def test_refusals(estimator, message):
    with pytest.raises(fm.InputError, match=message):
        estimator.fit(*crisp_data(0))
