"""The estimators that hold another keep the contract of test_contract.py, on a y that is positive."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest
import test_contract as contract
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.linear_model import LinearRegression
from sklearn.utils.estimator_checks import parametrize_with_checks
from support import assert_lean_model_is_the_built_one, fuzzy_data, fuzzy_output

import fuzzymodels as fm
from fuzzymodels.cli import main

SQUARES = fm.LeastSquaresRegressor()
DECLARED = {
    "robust": (fm.RobustRegressor(SQUARES), fuzzy_data),
    "robust:least-absolute": (fm.RobustRegressor(fm.LeastAbsoluteRegressor()), fuzzy_output),
    "link": (fm.LinkRegressor(SQUARES), fuzzy_data),
    "link:tanaka": (fm.LinkRegressor(fm.TanakaRegressor()), fuzzy_output),
    "link:robust": (fm.LinkRegressor(fm.RobustRegressor(SQUARES)), fuzzy_output),
    "robust:link": (fm.RobustRegressor(fm.LinkRegressor(SQUARES)), fuzzy_output),
}
CASES = DECLARED | {"learner:LinearRegression": (fm.LearnerRegressor(LinearRegression()), fuzzy_data)}


def made(name):
    estimator, make = CASES[name]
    X, y = make(0, 14, 2)
    return clone(estimator), X, pd.Series(y + 40, name="y")


@pytest.fixture(params=CASES)
def case(request):
    return made(request.param)


@pytest.fixture(params=DECLARED)
def declared(request):
    return made(request.param)


def assert_same_predictions(first, second, X):
    assert_allclose(first.predict(X).cut(0.5), second.predict(X).cut(0.5), rtol=1e-6)


def test_weights_repeat_rows_in_any_order(case):
    estimator, X, y = case
    counts = np.resize([2, 0, 1, 3], len(y))
    rows = np.repeat(np.arange(len(y)), counts)[::-1]
    assert_same_predictions(clone(estimator).fit(X, y, counts), estimator.fit(X.iloc[rows], y.iloc[rows]), X)


@pytest.mark.parametrize("loss", ["bisquare", "huber", "trimmed"])
@pytest.mark.parametrize("units", [(1e-10, 1e12), (1e12, 1e-10)])
def test_a_robust_fit_has_no_units(loss, units):
    estimator, X, y = made("robust")
    contract.test_units((estimator.set_params(loss=loss), X, y), *units)


def test_clone_pickle_and_save(declared, tmp_path):
    estimator, X, y = declared
    fm.save(estimator.fit(X, y), tmp_path / "model.json")
    for copy in (pickle.loads(pickle.dumps(estimator)), fm.load(tmp_path / "model.json")):
        assert (copy.predict(X[["b", "a"]]) == estimator.predict(X)).all()
        assert (copy.summary(), repr(copy), copy.result_) == (estimator.summary(), repr(estimator), estimator.result_)
        assert vars(copy).keys() == vars(estimator).keys()
        assert_same_predictions(clone(copy).fit(X, y), estimator, X)


def test_the_built_model_solves_to_the_fit(declared):
    estimator, X, y = declared
    model = estimator.build(X, y)
    assert fm.solve(model).objective == pytest.approx(estimator.fit(X, y).objective_, rel=1e-6, abs=1e-9)
    assert clone(estimator).fit_from(model, X, y).statistics_.keys() == estimator.statistics_.keys()
    assert_lean_model_is_the_built_one(estimator, X, y)


def test_hooks_and_formulas_reach_the_inner_estimator(declared):
    estimator, X, y = declared
    estimator.set_params(formula="a + exp(b)", constraints=lambda m: [m.center["exp(b)"] == 0.01])
    assert estimator.fit(X, y).coefficients_["exp(b)"].center == pytest.approx(0.01)


@pytest.mark.parametrize("message", contract.BAD_INPUT)
def test_bad_input(case, message):
    contract.test_bad_input(case, message)


def test_degenerate_shapes(case):
    estimator, X, y = case
    wide = X.assign(copy=X["a"], constant=2.0, zero=0.0)
    for rows in (1, 3, 14):
        assert np.isfinite(estimator.fit(wide[:rows], y[:rows]).predict(wide).parts).all()
    assert_allclose(estimator.fit(wide, np.ones(14)).predict(wide).support, 1)


def test_bootstrap(declared):
    estimator, X, y = declared
    table = fm.bootstrap(estimator, X, y, 4)
    assert_allclose(table["estimate"], estimator.fit(X, y).estimates_)
    assert "95% low" in estimator.summary(table)


def test_compare_and_plots(case):
    estimator, X, y = case
    score = estimator.fit(X, y).score(X, y)
    assert fm.compare(estimator, X, y)["r2"].iloc[0] == pytest.approx(score)
    assert np.isfinite(fm.compare(estimator, X, y, cv=2)["MDM"]).all()
    ax = fm.plot_observed(estimator, X, y, Figure().subplots())
    assert_allclose(ax.lines[0].get_ydata(), estimator.predict(X).center)
    assert fm.plot_effect(estimator, X, y, "a", Figure().subplots()).get_ylabel() == "y"


@pytest.mark.parametrize("name", CASES)
def test_the_command_line(name, tmp_path, monkeypatch, capsys):
    estimator, X, y = made(name)
    monkeypatch.chdir(tmp_path)
    fm.write_table(X.assign(y=y), "data.csv")
    fit = ["fit", "data.csv", "--target", "y", "--model", name]
    assert main([*fit, "--plot", "fit.svg"]) == 0
    assert estimator.title in capsys.readouterr().out
    if name not in DECLARED:
        assert main([*fit, "--json"]) != 0
        assert "--json does not apply to LearnerRegressor" in capsys.readouterr().err
        return
    assert main([*fit, "--json", "--save", "model.json"]) == 0
    assert json.loads(capsys.readouterr().out)["objective"] == pytest.approx(estimator.fit(X, y).objective_)
    assert main(["predict", "model.json", "data.csv", "--h", "0.5", "--output", "cuts.csv"]) == 0
    assert_allclose(pd.read_csv("cuts.csv")["y_cut_min"], estimator.predict(X).cut(0.5)[0], rtol=1e-6)


@parametrize_with_checks(
    [fm.RobustRegressor(SQUARES), fm.LinkRegressor(SQUARES), fm.LearnerRegressor(LinearRegression())],
    expected_failed_checks=contract.inapplicable,
)
def test_scikit_learns_checks(estimator, check):
    check(estimator)
