"""Every cut of a link's prediction is the inner cut mapped back."""

import numpy as np
import pandas as pd
import pyomo.environ as pyo
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from scipy.special import expit, logit
from support import crisp_data, fuzzy_output, tanaka_by_scipy

import fuzzymodels as fm

MAPS = {"log": (np.log, np.exp), "logit": (logit, expit)}


def data(link, rows=30):
    X, z = fuzzy_output(0, rows, 2)
    return X, pd.Series(fm.from_vertices(*MAPS[link][1](z.vertices)), name="y")


@pytest.mark.parametrize("link", MAPS)
def test_a_band_is_the_narrowest_that_holds_each_rows_own_cut(link):
    (X, y), (forward, back) = data(link), MAPS[link]
    fitted = fm.LinkRegressor(fm.TanakaRegressor(0.6), link).fit(X, y)
    assert fitted.objective_ == pytest.approx(tanaka_by_scipy(X, fm.interval(*forward(y.array.cut(0.6))), 0.6))
    predicted, inner = fitted.predict(X), fitted.estimator_.predict(X)
    for h in (0, 0.3, 0.6, 1):
        assert_allclose(predicted.cut(h), back(inner.cut(h)))
    held = fm.metrics.mean_membership.rows(y, predicted)
    assert held.min() == pytest.approx(0.6, abs=1e-6)
    assert fitted.statistics_["MDM"] == pytest.approx(held.mean())
    swept = fm.sweep_h(fitted, X, y, [0, 0.6]).loc[0.6]
    assert_allclose(swept[list(fitted.statistics_)].astype(float), list(fitted.statistics_.values()))
    assert f"{link}(y) = " in fitted.summary()


def test_logistic_regression_from_words_is_least_squares_on_the_logits():
    words = {"low": fm.triangular(0.2, 0.15), "medium": fm.triangular(0.5, 0.2), "high": fm.triangular(0.8, 0.15)}
    y = pd.Series(["low", "low", "medium", "low", "high", "medium", "high"]).map(words)
    x = np.arange(7.0)
    fitted = fm.LinkRegressor(fm.VertexRegressor(), "logit").fit(x[:, None], y)
    line = np.polyfit(x, logit([number.center for number in y]), 1)
    assert_allclose(fitted.predict(x[:, None]).center, expit(np.polyval(line, x)), atol=1e-6)


@pytest.mark.parametrize("suffix", [".csv", ".xlsx", ".parquet"])
def test_a_table_has_the_exact_cut_and_the_scale(suffix, tmp_path):
    if suffix == ".parquet":
        pytest.importorskip("pyarrow")
    X, y = data("log")
    fitted = fm.LinkRegressor(fm.TanakaRegressor(0.5)).fit(X, y)
    path = tmp_path / f"table{suffix}"
    fm.write_table(fm.prediction_table(fitted, X, 0.5), path)
    table = fm.read_table(path)
    assert list(table) == ["y", "y_cut"]
    expected = np.exp(fitted.estimator_.predict(X).cut(0.5))
    assert_allclose(table["y_cut"].array.support, expected)
    assert_allclose(table["y"].array.cut(0.5), expected)


@pytest.mark.parametrize("link", MAPS)
def test_an_embedded_limit_stays_linear_and_is_met_exactly(link):
    X, y = data(link)
    fitted = fm.LinkRegressor(fm.TanakaRegressor(0.5), link).fit(X, y)
    start, end = (fitted.predict(pd.DataFrame({"a": [a], "b": [1.0]})).cut(0.3)[1][0] for a in (0.0, 2.0))
    m = pyo.ConcreteModel()
    m.a = pyo.Var(bounds=(0, 2))
    m.y = fm.embed(fitted, {"a": m.a, "b": 1.0})
    m.limit = pyo.Constraint(expr=m.y.at_most((start + end) / 2, necessity=0.7))
    m.goal = pyo.Objective(expr=m.a, sense=pyo.maximize if end > start else pyo.minimize)
    assert fm.solve(m).problem_class == "LP"
    predicted = fitted.predict(pd.DataFrame({"a": [m.a.value], "b": [1.0]}))[0]
    assert predicted.necessity(at_most=(start + end) / 2) == pytest.approx(0.7)
    assert_allclose(m.y.prediction().cut(0.4), predicted.cut(0.4))
    assert_allclose([*map(pyo.value, (*m.y.cut(0.4), m.y.left))], [*predicted.cut(0.4), predicted.left])
    assert pyo.value(m.y.at_least(-1, necessity=1))


def test_an_adjusted_observation_keeps_its_residual_on_the_links_scale():
    X, z = crisp_data(0, 20, 2)
    fitted = fm.LinkRegressor(fm.TanakaRegressor()).fit(X, np.exp(z))
    ax = fm.plot_effect(fitted, X, np.exp(z), "a", Figure().subplots(), at={"b": 0})
    (dots,) = [line for line in ax.lines if line.get_label() == "adjusted observation"]
    assert_allclose(dots.get_ydata(), np.exp(z - fitted.coef_[1].center * X["b"]))


def test_wrappers_nest_in_either_order(tmp_path):
    X, y = data("log", 40)
    y = y * np.where(X.index < 6, 1e4, 1)
    inside = fm.LinkRegressor(fm.RobustRegressor(fm.LeastSquaresRegressor())).fit(X, y)
    outside = fm.RobustRegressor(fm.LinkRegressor(fm.LeastSquaresRegressor())).fit(X, y)
    assert inside.outliers_ == outside.outliers_ == list(range(6))
    assert_allclose(inside.predict(X).cut(0.5), outside.predict(X).cut(0.5))
    assert inside.statistics_ == pytest.approx(outside.statistics_)

    crisp = y.array.center
    for nested in (
        fm.ConformalRegressor(fm.LinkRegressor(fm.OptimalHRegressor()), 0.8),
        fm.LinkRegressor(fm.ConformalRegressor(fm.TanakaRegressor(), 0.8)),
    ):
        fm.save(nested.fit(X, crisp), tmp_path / "nested.json")
        loaded = fm.load(tmp_path / "nested.json")
        assert (loaded.predict(X) == nested.predict(X)).all()
        m = pyo.ConcreteModel()
        m.a = pyo.Var(bounds=(0, 2), initialize=1)
        m.y = fm.embed(loaded, {"a": m.a, "b": 1.0})
        assert_allclose(m.y.prediction().parts, nested.predict(pd.DataFrame({"a": [1], "b": [1]}))[0].parts)


def test_refusals():
    X, y = data("log")
    X.index = y.index = X.index + 100
    band = fm.LinkRegressor(fm.TanakaRegressor())
    with pytest.raises(fm.InputError, match="Column 'y' reaches from 0 to 2 in row 103, but the log"):
        band.fit(X, y.mask(y.index == 103, fm.triangular(1, 1)))
    with pytest.raises(fm.InputError, match=r"in row 1\d\d, but the logit scale takes only values strictly between"):
        fm.LinkRegressor(fm.TanakaRegressor(), "logit").fit(X, y)
    with pytest.raises(fm.InputError, match="cannot hold another"):
        fm.LinkRegressor(fm.RobustRegressor(fm.LinkRegressor(fm.LeastSquaresRegressor()))).fit(X, y)
    with pytest.raises(fm.InputError, match="needs h before OptimalHRegressor"):
        fm.LinkRegressor(fm.OptimalHRegressor()).fit(X, y)
    with pytest.raises(fm.InputError, match="position 0 is too large"):
        band.fit(X, y).predict(np.sign([band.coef_.center]) * 1e6)
