"""A fit predicts what its model says, and a third party's estimator gets everything that ours get."""

import json
import pickle

import numpy as np
import pandas as pd
import pyomo.environ as pyo
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import linprog
from sklearn.base import clone
from support import crisp_data, fuzzy_data, parts, tanaka_by_scipy

import fuzzymodels as fm
from fuzzymodels.cli import main

X = pd.DataFrame({"t": np.linspace(0, 10, 30)})
DECAY = 2 + 8 * np.exp(-0.6 * X["t"])


def band_around(center):
    def hook(m):
        m.b = pyo.Var(initialize=0.3, bounds=(-5, 5))
        for i in m.rows:
            m.lower[i] = center(m, i) - m.fit_left[i] <= m.y_center[i]
            m.upper[i] = 3 * m.y_center[i] <= 3 * (center(m, i) + m.fit_right[i])

    return hook


def loss_around(center, size=lambda e: e**2):
    def hook(m):
        m.b = pyo.Var(initialize=0.3, bounds=(-5, 5))
        m.objective.expr = sum(size(m.y_center[i] - center(m, i)) for i in m.rows)

    return hook


def edited(m):
    m.fit_center[17].expr += 100


def replaced(m):
    m.del_component("fit_left")
    m.fit_left = pyo.Expression(m.rows, initialize=0)


def in_a_list(m):
    m.b = pyo.Var()
    m.lower.deactivate()
    m.upper.deactivate()
    return [abs(m.fit_center[i] + m.b * m.x[i, "t"] ** 2 - m.y_center[i]) <= m.fit_left[i] for i in m.rows]


def copied(m, i):
    return m.center["intercept"] + m.center["t"] * m.x[i, "t"]


CURVES = {
    "added term": lambda m, i: m.fit_center[i] + m.b * m.x[i, "t"] ** 2,
    "factor": lambda m, i: m.fit_center[i] * pyo.exp(m.b * m.x[i, "t"]),
    "term for some rows": lambda m, i: m.fit_center[i] + m.b * int(11 <= i <= 14),
    "coefficient used twice": lambda m, i: m.fit_center[i] + m.center["t"] * m.x[i, "t"] ** 2,
    "decay": lambda m, i: m.center["intercept"] + m.center["t"] * pyo.exp(-m.b * m.x[i, "t"]),
    "other input": lambda m, i: m.center["intercept"] + m.center["t"] * np.log(1 + m.x[i, "t"]),
    "copy with a term": lambda m, i: copied(m, i) + m.b * m.x[i, "t"] ** 2,
}
CHANGED = {
    **{f"band, {name}": fm.TanakaRegressor(extend=band_around(curve)) for name, curve in CURVES.items()},
    **{f"squares, {name}": fm.LeastSquaresRegressor(extend=loss_around(curve)) for name, curve in CURVES.items()},
    "abs": fm.LeastAbsoluteRegressor(extend=loss_around(CURVES["added term"], abs)),
    "list": fm.TanakaRegressor(extend=in_a_list),
    "edited": fm.TanakaRegressor(extend=edited),
    "replaced": fm.TanakaRegressor(extend=replaced),
    "T_W edited": fm.TWRegressor(n_starts=1, extend=edited),
    "T_W term": fm.TWRegressor(n_starts=1, extend=loss_around(CURVES["added term"])),
}


@pytest.mark.parametrize("name", CHANGED)
def test_a_change_of_the_response_is_refused_with_the_way_to_do_it(name):
    with pytest.raises(fm.InputError, match="as a Response"):
        CHANGED[name].fit(X, DECAY)


def test_a_traced_change_is_refused_too():
    class Bent(fm.BandRegressor):
        def formulate(self, m):
            m.b, curve = pyo.Var(), CURVES["added term"]
            m.below = pyo.Constraint(m.rows, rule=lambda m, i: curve(m, i) - m.fit_left[i] <= m.y_center[i])
            m.above = pyo.Constraint(m.rows, rule=lambda m, i: curve(m, i) + m.fit_right[i] >= m.y_center[i])
            m.objective = pyo.Objective(expr=fm.total(m, lambda i: m.fit_left[i] + m.fit_right[i]))

    with pytest.raises(fm.InputError, match="b moves the fitted centre"):
        Bent().fit(X, DECAY)


@pytest.mark.needs("ipopt")
def test_spreads_that_float_above_their_maximum_are_refused():
    with pytest.raises(fm.InputError, match="not what the model's variables predict"):
        fm.TWRegressor(n_starts=2, extend=lambda m: m.at_most.deactivate()).fit(*fuzzy_data(0, 10, 1))


def shared_tolerance(m):
    m.t = pyo.Var(bounds=(0, 0.5))
    for i in m.rows:
        m.lower[i] = m.fit_center[i] - m.fit_left[i] - m.t <= m.y_center[i]
        m.upper[i] = m.fit_center[i] + m.fit_right[i] + m.t >= m.y_center[i]


def uncertain_input(m):
    for i in m.rows:
        m.lower[i] = m.fit_center[i] - m.fit_left[i] + 0.1 * abs(m.center["t"]) <= m.y_center[i]
        m.upper[i] = m.fit_center[i] + m.fit_right[i] - 0.1 * abs(m.center["t"]) >= m.y_center[i]


def residuals(m):
    m.e = pyo.Var(m.rows)
    m.objective.expr += sum(m.e[i] ** 2 for i in m.rows)
    return [m.fit_center[i] + m.e[i] == m.y_center[i] for i in m.rows]


def level_centres(m):
    m.mean = pyo.Var()
    m.objective.expr += sum((m.fit_center[i] - m.mean) ** 2 for i in m.rows)


@pytest.mark.parametrize(
    "hook", [shared_tolerance, uncertain_input, residuals, level_centres, band_around(copied), loss_around(copied)]
)
def test_slacks_tolerances_and_faithful_copies_are_no_change(hook):
    predicted = fm.TanakaRegressor(extend=hook).fit(X, DECAY).predict(X)
    assert (np.abs(DECAY - predicted.center) <= predicted.spread + 0.5 * (hook is shared_tolerance) + 1e-9).all()


class Curve(fm.Response):
    def declare(self, m):
        m.floor, m.height, m.rate = pyo.Var(initialize=1), pyo.Var(initialize=5), pyo.Var(initialize=0.3)
        m.spread = pyo.Var(domain=pyo.NonNegativeReals)

    def output(self, m, x):
        return m.floor + m.height * pyo.exp(-m.rate * x["t"]), m.spread, m.spread


class Hinge(fm.Response):
    def declare(self, m):
        m.slope = pyo.Var(["level", "before", "after"])
        m.width = pyo.Var(m.terms, bounds=(0, None))

    def output(self, m, x):
        center = m.slope["level"] + pyo.Expr_if(x["t"] < 3, m.slope["before"], m.slope["after"]) * (x["t"] - 3)
        spread = sum(m.width[term] * abs(x[term]) for term in m.terms)
        return center, spread, 2 * spread


def with_response(base, response, **parameters):
    return type("Mine", (base,), {"response": lambda self, sample: response})(**parameters)


@pytest.mark.needs("ipopt")
def test_a_decay_curve_is_fitted_and_predicted(tmp_path):
    fitted = with_response(fm.LeastSquaresRegressor, Curve()).fit(X, DECAY)
    assert_allclose(fitted.estimates_.to_numpy(), [2, 8, 0.6, 0], atol=1e-4)
    fm.save(fitted, tmp_path / "m.json")
    assert_allclose(fm.load(tmp_path / "m.json").predict(X + 5).center, 2 + 8 * np.exp(-0.6 * (X["t"] + 5)), atol=1e-4)


@pytest.mark.parametrize("extend", [None, lambda m: None])
def test_a_linear_response_matches_scipy(extend):
    fitted, t = with_response(fm.TanakaRegressor, Hinge(), extend=extend).fit(X, DECAY), X["t"].to_numpy()
    center, spread = np.c_[t * 0 + 1, np.minimum(t - 3, 0), np.maximum(t - 3, 0)], np.c_[t * 0 + 1, t]
    limits = np.block([[center, -spread], [-center, -2 * spread]])
    expected = linprog(
        np.r_[0, 0, 0, 1.5 * spread.sum(axis=0)],
        limits,
        np.r_[DECAY, -DECAY],
        bounds=[(None, None)] * 3 + [(0, None)] * 2,
    )
    assert fitted.objective_ == pytest.approx(expected.fun) == pytest.approx(fitted.predict(X).spread.sum())
    assert fitted.result_.path == ("whole" if extend else "traced")
    model = fitted.build(X, DECAY)
    assert fm.solve(model).objective == pytest.approx(expected.fun)
    assert_allclose([model.fit_center[i]() for i in model.rows], fitted.predict(X).center, atol=1e-8)


def test_spreads_shrink_but_are_never_negative():
    y = fm.triangular(X["t"], np.maximum(4 - X["t"], 0))
    fitted = with_response(fm.LeastSquaresRegressor, fm.LinearParts()).fit(X, y)
    assert fitted.estimates_["t", "left"] < -0.1
    assert fitted.objective_ == pytest.approx(fm.squared_distance(fitted.predict(X), y, "diamond").sum())
    assert fitted.predict(X + 100).left.max() == 0
    with pytest.raises(AttributeError, match="estimates_"):
        _ = fitted.coef_


@pytest.mark.parametrize(
    ("output", "message"),
    [
        (lambda m, x: (m.floor if x["t"] > 0 else m.height, 0, 0), "Expr_if"),
        (lambda m, x: (m.floor * x["z"], 0, 0), "Unknown term 'z'"),
        (lambda m, x: m.floor, "must return"),
        (lambda m, x: (m.floor * pyo.log(x["t"] - 1), 0, 0), "NaN|cannot be evaluated"),
    ],
)
def test_a_wrong_response_is_named(output, message):
    response = type("Wrong", (Curve,), {"output": lambda self, m, x: output(m, x)})()
    with pytest.raises(fm.InputError, match=message):
        with_response(fm.LeastSquaresRegressor, response).fit(X, DECAY)


THIRD_PARTY = """
import pyomo.environ as pyo
import fuzzymodels as fm

class Priced(fm.BandRegressor):
    price: float = 2.0

    def formulate(self, m):
        m.lower = pyo.Constraint(m.rows, rule=lambda m, i: fm.fitted(m, i).cut(m.h)[0] <= m.y_center[i])
        m.upper = pyo.Constraint(m.rows, rule=lambda m, i: fm.fitted(m, i).cut(m.h)[1] >= m.y_center[i])
        m.objective = pyo.Objective(expr=self.price * fm.total(m, lambda i: fm.fitted(m, i).spread))

class Free(Priced):
    def response(self, sample):
        return fm.LinearParts()
"""


@pytest.mark.parametrize("name", ["Priced", "Free"])
def test_a_third_partys_estimator_gets_everything(name, pupils, tmp_path, capsys):
    (X, y), names = pupils, {}
    exec(THIRD_PARTY, names)
    estimator = names[name](0.5, price=3, solver="highs")
    assert clone(estimator).get_params() | {"h": 0} == names[name]().get_params() | {"price": 3, "solver": "highs"}
    fitted = clone(estimator).fit(X, y)
    assert name == "Free" or fitted.objective_ == pytest.approx(3 * tanaka_by_scipy(X, y, 0.5))
    assert "creativity" in fitted.summary()
    assert fm.compare(estimator, X, y)["objective"].iloc[0] == pytest.approx(fitted.objective_)
    assert_allclose(fm.bootstrap(estimator, X, y, 5)["estimate"], fitted.estimates_)
    assert fm.sweep_h(estimator, X, y, [0, 0.5])["objective"].tolist() == pytest.approx(
        [fitted.objective_ / 2, fitted.objective_]
    )
    binding, gains = fm.binding_observations(fitted), fm.influence(estimator, X, y)
    assert set() < set(gains[gains > 0].index) <= set(binding.index)
    ranges = fm.coefficient_ranges(estimator, X, y)
    assert ((ranges["low"] <= ranges["estimate"]) & (ranges["estimate"] <= ranges["high"])).all()
    narrow = clone(estimator).set_params(constraints=lambda m: [m.left[t] + m.right[t] <= 0 for t in m.terms])
    assert set(fm.conflicts(narrow, X, y)["kind"]) == {"constraint", "observation"}
    for ax in (fm.plot_observed(fitted, X, y), fm.plot_coefficients(fitted), fm.plot_credibility(fitted, X, y)):
        assert ax.has_data()
    chosen = type("Best", (fm.OptimalHRegressor,), {"band": lambda self, h=0: names[name](h)})().fit(X, y)
    assert chosen.credibility_ >= fitted.statistics_["credibility"]

    fm.save(fitted, tmp_path / "m.json")
    loaded = pickle.loads(pickle.dumps(fm.load(tmp_path / "m.json")))
    assert (loaded.predict(X) == fitted.predict(X)).all()
    assert loaded.summary() == fitted.summary()
    assert fm.load(tmp_path / "m.json", names[name]).fit(X, y).objective_ == fitted.objective_
    (tmp_path / "mine.py").write_text(THIRD_PARTY)
    options = ["--model", f"{tmp_path / 'mine.py'}:{name}", "--h", "0.5", "--param", "price=3", "--json"]
    assert main(["fit", "dataset:math_achievement", *options, "--plot", str(tmp_path / "fit.png")]) == 0
    assert json.loads(capsys.readouterr().out)["objective"] == pytest.approx(fitted.objective_)


def test_inherited_parameters_may_also_be_passed_on():
    class Mine(fm.TanakaRegressor):
        def __init__(self, price=1, **inherited):
            super().__init__(**inherited)
            self.price = price

    copy = clone(Mine(price=2, h=0.5))
    assert (copy.price, copy.h) == (2, 0.5)
    with pytest.raises(TypeError, match="needs one too"):
        type("Child", (Mine,), {"__annotations__": {"more": int}, "more": 1})


@pytest.mark.parametrize(
    ("estimator", "make"),
    [
        (fm.TanakaRegressor(0.3), crisp_data),
        (fm.OptimalHRegressor(), crisp_data),
        (fm.LeastAbsoluteRegressor(), fuzzy_data),
    ],
)
def test_a_model_solved_elsewhere_becomes_a_fit(estimator, make, tmp_path):
    X, y = make(0, 20, 2)
    model, own = estimator.build(X, y), clone(estimator).fit(X, y)
    pyo.SolverFactory("highs").solve(model)
    adopted = clone(estimator).fit_from(model, X, y)
    assert adopted.objective_ == pytest.approx(own.objective_, rel=1e-6)
    assert_allclose(parts(adopted), parts(own), atol=1e-3)
    assert (adopted.result_.status, getattr(adopted, "signs_", None)) == ("best found", getattr(own, "signs_", None))
    fm.save(adopted, tmp_path / "m.json")
    assert fm.load(tmp_path / "m.json").summary() == adopted.summary()


def test_a_model_that_is_not_solved_for_this_data_is_refused():
    X, y = crisp_data(0)
    estimator, model = fm.TanakaRegressor(), fm.TanakaRegressor().build(X, y)
    with pytest.raises(fm.InputError, match="has no value"):
        estimator.fit_from(model, X, y)
    fm.solve(model)
    with pytest.raises(fm.InputError, match="another y"):
        estimator.fit_from(model, X, y + 1)
    with pytest.raises(fm.InputError, match="not what the model's variables predict"):
        estimator.fit_from(model, X * 2, y)
    model.spread["intercept"].value /= 2
    with pytest.raises(fm.InputError, match="not feasible"):
        estimator.fit_from(model, X, y)
