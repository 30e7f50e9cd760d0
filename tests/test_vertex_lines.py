"""Quantile and support vector regression, against scikit-learn and against the declared model on a solver."""

import json

import numpy as np
import pandas as pd
import pyomo.environ as pyo
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import linprog
from sklearn.base import clone
from sklearn.linear_model import QuantileRegressor
from sklearn.svm import SVR

import fuzzymodels as fm


def curve(seed, rows=40, spread=2.0):
    """With the default spreads, the vertices' fits stay apart."""
    random = np.random.default_rng(seed)
    X = pd.DataFrame(random.normal(size=(rows, 2)), columns=["a", "b"])
    centers = (np.sin(2 * X["a"]) + X["b"]).to_numpy() + random.normal(0, 0.3, rows)
    return X, fm.triangular(centers, *(spread * random.uniform(0.5, 1, (2, rows))))


def with_cores(y):
    return fm.trapezoidal(y.center - 1, y.center + 1, y.left, y.right)


@pytest.mark.parametrize("shaped", [lambda y: y, with_cores])
def test_quantiles_against_scikit_learn(shaped):
    X, y = curve(0, 301)
    y, weights = shaped(y), np.random.default_rng(1).uniform(0.5, 2, 301)
    fit = fm.QuantileRegressor((0.1, 0.4, 0.8)).fit(X, y, weights)
    for q, ours, vertex in zip((0.1, 0.4, 0.4, 0.8), fit.predict(X).vertices, y.vertices, strict=True):
        assert_allclose(ours, QuantileRegressor(quantile=q, alpha=0).fit(X, vertex, weights).predict(X), atol=1e-7)


def test_quantile_lines_that_would_cross():
    X, y = curve(3, 15, spread=0)
    quantiles, design = np.array([0.4, 0.5, 0.6]), np.column_stack([np.ones(15), X])
    errors = np.hstack([np.kron(np.eye(3), design), np.eye(45), -np.eye(45)])
    order = np.hstack([np.kron(-np.diff(np.eye(3), axis=0), design), np.zeros((30, 90))])
    cost = np.r_[np.zeros(9), np.repeat([quantiles, 1 - quantiles], 15)]
    shared = {"A_eq": errors, "b_eq": np.tile(y.center, 3), "bounds": [(None, None)] * 9 + [(0, None)] * 90}
    ordered, free = linprog(cost, order, np.zeros(30), **shared), linprog(cost, **shared)
    assert ordered.fun > free.fun + 1e-4
    assert fm.QuantileRegressor(quantiles).fit(X, y).objective_ == pytest.approx(ordered.fun)


def test_outliers_do_not_widen_the_quantiles():
    X, y = curve(0, 200, spread=0)
    near, far = (fm.QuantileRegressor().fit(X, y + size * (np.arange(200) < 4)) for size in (20, 1e6))
    assert_allclose(near.estimates_, far.estimates_, atol=1e-6)


def test_one_quantile_of_a_crisp_y_is_one_line():
    X, y = curve(0, 41, spread=0)
    predicted = fm.QuantileRegressor(0.7).fit(X, y).predict(X)
    assert not predicted.area.any()
    assert_allclose(predicted.center, QuantileRegressor(quantile=0.7, alpha=0).fit(X, y.center).predict(X), atol=1e-7)


KERNELS = [
    {},
    {"gamma": 2.0, "C": 5.0},
    {"kernel": "poly", "coef0": 1.0, "degree": 2},
    {"kernel": "poly"},
    {"kernel": "linear"},
]


@pytest.mark.parametrize("shaped", [lambda y: y, with_cores])
@pytest.mark.parametrize("settings", KERNELS, ids=str)
def test_support_vectors_against_scikit_learn(settings, shaped):
    (X, y), new = curve(0, 61, spread=4), curve(1)[0]
    y = shaped(y)
    fit = fm.SupportVectorRegressor(**settings).fit(X, y)
    assert fit.result_.status == "optimal"
    assert fit.kernel != "rbf" or fit.result_.solver == "libsvm"
    for ours, vertex in zip(fit.predict(new).vertices, y.vertices, strict=True):
        assert_allclose(ours, SVR(**settings, tol=1e-9).fit(X, vertex).predict(new), atol=1e-4)


@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("seed", range(3))
def test_a_binding_order_gives_the_declared_optimum(seed, fit_intercept):
    X, y = curve(seed, 20)
    y = fm.triangular(y.center, *(np.array([y.left, y.right]) * (np.arange(20) % 3 == 0)))  # most rows are crisp
    estimator = fm.SupportVectorRegressor(C=10, fit_intercept=fit_intercept)
    direct, solved = estimator.fit(X, y), clone(estimator).set_params(constraints=lambda m: []).fit(X, y)
    assert (direct.result_.solver, direct.result_.status) == ("interior point", "optimal")
    assert solved.result_.path == "traced"
    assert direct.objective_ == pytest.approx(solved.objective_, rel=1e-6)
    assert_allclose(direct.predict(X).parts, solved.predict(X).parts, atol=1e-3)


def test_a_kernel_takes_hooks():
    X, y = curve(0, 15)

    def capped(m):
        m.cap = pyo.Constraint(m.rows, rule=lambda m, i: m.fit_center[i] <= 0.2)

    free, held = fm.SupportVectorRegressor().fit(X, y), fm.SupportVectorRegressor(extend=capped).fit(X, y)
    assert free.predict(X).center.max() > 0.5
    assert held.predict(X).center.max() == pytest.approx(0.2)


def test_a_kernel_ignores_the_rows_order_and_repeats_by_weight():
    X, y = curve(0)
    counts = np.resize([2, 0, 1, 3], len(y))
    rows = np.repeat(np.arange(len(y)), counts)[::-1]
    weighted, repeated = (
        fm.SupportVectorRegressor().fit(X, y, counts),
        fm.SupportVectorRegressor().fit(X.iloc[rows], y[rows]),
    )
    assert weighted.objective_ == pytest.approx(repeated.objective_)
    assert_allclose(weighted.predict(X).parts, repeated.predict(X).parts, atol=1e-4)


@pytest.mark.parametrize("settings", [{}, {"kernel": "poly"}, {"formula": "0 + a + exp(b)"}], ids=str)
def test_a_saved_kernel_holds_training_inputs(settings, tmp_path):
    (X, y), new, path = curve(0), curve(1)[0], tmp_path / "model.json"
    fit = fm.SupportVectorRegressor(**settings).fit(X, y)
    fm.save(fit, path)
    assert (fm.load(path).predict(new) == fit.predict(new)).all()
    assert fit.has_intercept_ == ("formula" not in settings)
    document = json.loads(path.read_text())
    assert {row[0] for row in document["inputs"]["kernel"]["landmarks"]} <= set(X["a"])
    document["inputs"]["kernel"]["gamma"] *= 2
    path.write_text(json.dumps(document))
    with pytest.raises(fm.InputError, match="damaged"):
        fm.load(path)


def test_what_a_kernel_cannot_do_is_refused_by_name():
    (X, y), estimator = curve(0), fm.SupportVectorRegressor()
    with pytest.raises(fm.InputError, match="SupportVectorRegressor has no estimates to compare"):
        fm.bootstrap(estimator, X, y, 3)
    with pytest.raises(fm.InputError, match=r"SupportVectorRegressor .* cannot be embedded"):
        fm.embed(estimator.fit(X, y), {"a": 0, "b": 0})
    with pytest.raises(fm.InputError, match="at most 3,000 rows"):
        estimator.fit(*curve(0, 3001))
    with pytest.raises(fm.InputError, match="'a' is fuzzy, but SupportVectorRegressor takes crisp"):
        estimator.fit(X.assign(a=y), y)
    with pytest.raises(fm.InputError, match="must give each a fixed value"):
        estimator.set_params(formula="exp(k * a)", parameters={"k": (0, 1)}).fit(X, y)


@pytest.mark.parametrize(
    "estimator",
    [fm.QuantileRegressor(q) for q in (0, (0.1, 0.9), (0.9, 0.5, 0.1), "0.5", None)]
    + [fm.SupportVectorRegressor(**{name: -1}) for name in ("kernel", "gamma", "C", "epsilon", "degree", "coef0")],
    ids=repr,
)
def test_bad_parameters(estimator):
    name = repr(estimator).partition("(")[2].partition("=")[0]
    with pytest.raises(fm.InputError, match=name):
        estimator.fit(*curve(0))


@pytest.mark.parametrize(
    "estimator", [fm.QuantileRegressor(), fm.SupportVectorRegressor("linear"), fm.TWBandRegressor()], ids=repr
)
def test_bootstrap(estimator):
    X, y = curve(0, 14)
    table = fm.bootstrap(estimator, X, y, 4)
    assert_allclose(table["estimate"], clone(estimator).fit(X, y).estimates_)
    assert not table["failed"].any()


def test_slow_methods_are_compared_by_name():
    X, y = curve(0, 12)
    table = fm.compare(["quantile", "support-vector", "tw-band"], X, y, cv=2)
    assert np.isfinite(table["r2"]).all()
