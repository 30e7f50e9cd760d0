import numpy as np
import pandas as pd
import pyomo.environ as pyo
import pytest
from numpy.testing import assert_allclose
from sklearn.pipeline import make_pipeline

import fuzzymodels as fm

PARTS = ["core_low", "core_high", "left", "right"]
LEVELS = ["north", "south", "west"]


def data(seed=0, rows=40, *, trapezoidal=False):
    random = np.random.default_rng(seed)
    X = pd.DataFrame(random.uniform(-3, 3, (rows, 2)), columns=["a", "b"])
    X["site"] = pd.Categorical(random.choice(LEVELS, rows))
    center = 1 + 2 * X.a - X.b + np.sin(X.a) + X.site.cat.codes + random.normal(0, 0.3, rows)
    left, right = 0.5 + 0.4 * X.a.abs() + random.uniform(0, 0.3, rows), 0.3 + 0.6 * X.b.abs()
    return X, fm.trapezoidal(center, center + trapezoidal * (0.1 + 0.3 * X.a.abs()), left, right)


def model_around(fitted, bounds=(-2.5, 2.5)):
    m = pyo.ConcreteModel()
    m.a, m.b, m.site = pyo.Var(bounds=bounds), pyo.Var(bounds=bounds), pyo.Var(LEVELS, domain=pyo.Binary)
    m.y = fm.embed(fitted, {"a": m.a, "b": m.b, "site": m.site})
    return m


def assert_equals_predict(fitted, points=4, tolerance=1e-6):
    """Whatever the objective makes of the block's own variables."""
    m, random = model_around(fitted), np.random.default_rng(1)
    m.objective = pyo.Objective(expr=0)
    for _ in range(points):
        row = {"a": random.uniform(-2.5, 2.5), "b": random.uniform(-2.5, 2.5), "site": random.choice(LEVELS)}
        m.a.fix(row["a"]), m.b.fix(row["b"])
        m.site[row["site"]].setlb(1)
        expected = fitted.predict(pd.DataFrame([row]))[0]
        for sign in (1, -1):
            m.objective.expr = sign * (m.y.left + 2 * m.y.right + 3 * m.y.core_high - 5 * m.y.core_low)
            fm.solve(m)
            assert_allclose([pyo.value(m.y.component(part)) for part in PARTS], expected.parts, atol=tolerance)
        m.site[row["site"]].setlb(0)


def binaries(block):
    return sum(variable.is_binary() for variable in block.component_data_objects(pyo.Var))


class Switching(fm.Response):
    def declare(self, m):
        m.slope, m.width, m.shrink = pyo.Var([0, 1]), pyo.Var(), pyo.Var()

    def output(self, m, x):
        spread = m.width + m.shrink * x["b"]
        return pyo.Expr_if(x["a"] <= 0.5, m.slope[0] * x["a"], m.slope[1] + x["b"]), spread, spread + abs(x["a"])


class SwitchingRegressor(fm.LeastSquaresRegressor):
    def response(self, sample):
        return Switching()


@pytest.mark.parametrize("trapezoidal", [False, True])
@pytest.mark.parametrize(
    "estimator",
    [
        fm.TanakaRegressor(0.5),
        fm.LeastSquaresRegressor(),
        fm.LeastSquaresRegressor(fit_intercept=False),
        fm.TWRegressor(),
        fm.ChangLeeRegressor(),
        fm.VertexRegressor(),
        SwitchingRegressor(),
    ],
    ids=repr,
)
def test_a_block_equals_predict(estimator, trapezoidal):
    assert_equals_predict(estimator.fit(*data(trapezoidal=trapezoidal)))


def test_parts_with_regressions_of_their_own_equal_predict():
    assert_equals_predict(fm.CoppiRegressor().fit(*data()))


@pytest.mark.parametrize(
    "formula",
    [
        "a:site + b",
        "scale(a) + center(b) + C(site)",
        "abs(a) + maximum(a, b) + I(b > 1) + I(site != 'west')",
        "bs(a, df=4, degree=1) + b",
        "bs(a, knots=[0], degree=0):site + b",
    ],
)
def test_a_piecewise_linear_formula_stays_linear(formula):
    fitted = fm.LeastSquaresRegressor(formula=formula).fit(*data())
    m = model_around(fitted)
    m.objective = pyo.Objective(expr=m.y.cut(0.2)[1])
    assert fm.solve(m).problem_class == "MILP"
    assert_equals_predict(fitted)


@pytest.mark.needs("scip")
@pytest.mark.parametrize(
    "formula",
    [
        "a * b + site",
        "poly(a, 3) + log1p(b + 3) + site",
        "bs(a, df=5) + expm1(b / 3) + site",
        "cr(a, df=4) + cc(b, df=3) + site",
    ],
)
def test_a_nonlinear_formula_equals_predict(formula):
    assert_equals_predict(fm.LeastSquaresRegressor(formula=formula).fit(*data()), points=2, tolerance=1e-5)


@pytest.mark.needs("ipopt")
def test_a_decision_on_a_curve_with_a_parameter_is_its_closed_form():
    t = pd.DataFrame({"t": np.linspace(0, 5, 20)})
    curve = fm.LeastSquaresRegressor(formula="exp(-k * t)", parameters={"k": (0.1, 3)}).fit(t, 8 * np.exp(-0.7 * t.t))
    m = pyo.ConcreteModel()
    m.t = pyo.Var(bounds=(0, 10))
    m.y = fm.embed(curve, {"t": m.t})
    m.safe, m.objective = pyo.Constraint(expr=m.y.at_most(1, necessity=1)), pyo.Objective(expr=m.t)
    assert fm.solve(m).objective == pytest.approx(np.log(8) / 0.7, rel=1e-4)


@pytest.mark.parametrize("estimator", [fm.LeastSquaresRegressor, fm.TWRegressor])
def test_data_may_be_fuzzy_beside_variables_and_a_loaded_model_serves(estimator, tmp_path):
    X, y = data()
    fitted = estimator().fit(X.assign(b=fm.triangular(X.b, 0.2, 0.4)), y)
    fm.save(fitted, tmp_path / "model.json")
    m = pyo.ConcreteModel()
    m.a = pyo.Var(bounds=(-2, 1))
    row = {"b": fm.triangular(0.1, 0.5, 0.3), "site": "south"}
    m.y = fm.embed(fm.load(tmp_path / "model.json"), row | {"a": m.a})
    m.objective = pyo.Objective(expr=m.y.cut(0.3)[0] + 2.5 * m.y.left)
    grid = fitted.predict(pd.DataFrame([row | {"a": a} for a in np.linspace(-2, 1, 301)]))
    assert fm.solve(m).objective == pytest.approx(min(grid.cut(0.3)[0] + 2.5 * grid.left), abs=1e-2)
    assert_allclose(m.y.prediction().parts, fitted.predict(pd.DataFrame([row | {"a": m.a.value}]))[0].parts, atol=1e-7)


def test_a_calibrated_band_is_its_interval():
    X, y = data(rows=80)
    assert_equals_predict(fm.ConformalRegressor(fm.TanakaRegressor()).fit(X, y.center))


def test_binaries_come_only_with_bounds_across_zero():
    fitted = fm.LeastSquaresRegressor().fit(*data())
    counts = [binaries(model_around(fitted, bounds).y) for bounds in [(0, None), (None, -1), (1, 2), (-1, 2)]]
    assert counts == [0, 0, 0, 2]
    X, y = data()
    assert binaries(model_around(fm.LeastSquaresRegressor().fit(X, y.center), (None, None)).y) == 0
    with pytest.raises(fm.InputError, match=r"a \(input 'a'\): give a lower and an upper bound"):
        model_around(fitted, (None, 3))


def test_later_changes_to_an_input_cannot_make_a_block_wrong():
    fitted = fm.LeastSquaresRegressor().fit(*data())
    m = pyo.ConcreteModel()
    m.a, m.b = pyo.Var(bounds=(-2, 2)), pyo.Var(bounds=(1, 2))
    m.a.fix(1)
    m.y = fm.embed(fitted, {"a": m.a, "b": m.b, "site": "west"})
    assert m.a.fixed
    m.a.fix(-1), m.b.setlb(-5)
    m.objective = pyo.Objective(expr=m.y.right)
    fm.solve(m)
    expected = fitted.predict(pd.DataFrame({"a": [-1], "b": [m.b.value], "site": ["west"]}))[0]
    assert_allclose(m.y.prediction().parts, expected.parts, atol=1e-8)


@pytest.mark.parametrize("measure", ["possibility", "necessity"])
@pytest.mark.parametrize(("side", "sense"), [("at_most", pyo.maximize), ("at_least", pyo.minimize)])
@pytest.mark.parametrize("degree", [0.25, 1])
def test_a_binding_limit_has_the_degree_asked_for(measure, side, sense, degree):
    fitted = fm.LeastSquaresRegressor().fit(*data(trapezoidal=True))
    m = pyo.ConcreteModel()
    m.a = pyo.Var(bounds=(-9, 9))
    m.y = fm.embed(fitted, {"a": m.a, "b": 1, "site": "north"})
    m.limit = pyo.Constraint(expr=getattr(m.y, side)(2, **{measure: degree}))
    m.objective = pyo.Objective(expr=m.a, sense=sense)
    fm.solve(m)
    at, beyond = fitted.predict(pd.DataFrame({"a": m.a.value - np.array([0, sense / 100]), "b": 1, "site": "north"}))
    assert getattr(at, measure)(**{side: 2}) == pytest.approx(degree)
    assert getattr(beyond, measure)(**{side: 2}) < degree


@pytest.mark.parametrize("is_cloned", [False, True])
def test_each_member_of_an_indexed_block_keeps_its_methods(is_cloned):
    fits = {h: fm.TanakaRegressor(h).fit(*data()) for h in (0, 0.5)}
    m = pyo.ConcreteModel()
    m.a = pyo.Var(list(fits), bounds=(-9, 9))
    m.y = pyo.Block(list(fits), rule=lambda _, h: fm.embed(fits[h], {"a": m.a[h], "b": 1, "site": "north"}))
    model = m.clone() if is_cloned else m
    model.limit = pyo.Constraint(list(fits), rule=lambda model, h: model.y[h].at_least(3, necessity=0.7))
    model.objective = pyo.Objective(expr=sum(model.a.values()))
    fm.solve(model)
    for h, fitted in fits.items():
        expected = fitted.predict(pd.DataFrame({"a": [model.a[h].value], "b": 1, "site": "north"}))[0]
        assert expected.necessity(at_least=3) == pytest.approx(0.7)
        assert_allclose(model.y[h].prediction().parts, expected.parts, atol=1e-7)
        assert pyo.value(model.y[h].cut(0.3)[0]) == pytest.approx(3)
        assert pyo.value(model.y[h].at_most(expected.center, possibility=0.5))


@pytest.mark.parametrize("parts", [(1, 2, 1, 0.5), (1, 1, 0, 2), (1, 2, 0, 0), (1, 1, 0, 0)])
def test_the_measures_are_their_definitions(parts):
    number, values = fm.FuzzyNumber(*parts), np.arange(-2048, 5 * 1024) / 1024
    degrees, limits = number.membership(values), np.arange(-4, 17) / 4
    for side, meets in [("at_most", values <= limits[:, None]), ("at_least", values >= limits[:, None])]:
        assert_allclose(number.possibility(**{side: limits}), (degrees * meets).max(axis=1), atol=3e-3)
        assert_allclose(number.necessity(**{side: limits}), 1 - (degrees * ~meets).max(axis=1), atol=3e-3)
    assert_allclose(fm.triangular([0, 1], 1, 2).necessity(at_most=2), [1, 0.5])


def test_bad_input_is_named():
    X, y = data()
    fitted, m = fm.LeastSquaresRegressor().fit(X, y), pyo.ConcreteModel()
    m.x, m.many, m.price = pyo.Var(bounds=(0, 1)), pyo.Var(LEVELS), pyo.Param(mutable=True, initialize=1)
    m.pick = pyo.Var(["east"], domain=pyo.Binary)
    good = {"a": m.x, "b": 1.0, "site": "west"}
    for inputs, message in [
        ({"a": m.x}, r"lacks \['b', 'site'\]"),
        ([m.x], "must be a dict"),
        (good | {"site": "east"}, "none of its levels"),
        (good | {"site": m.pick}, "east"),
        (good | {"site": m.many}, "binary variables"),
        (good | {"site": m.x}, "binary variables"),
        (good | {"a": m.many}, "one variable"),
        (good | {"a": m.price}, "fix a Var"),
        (good | {"b": np.nan}, "'b'"),
        (good | {"b": "one"}, "not numeric"),
    ]:
        with pytest.raises(fm.InputError, match=message):
            fm.embed(fitted, inputs)
    for degrees in [{}, {"possibility": 0}, {"necessity": 1.5}, {"possibility": 0.5, "necessity": 0.5}]:
        with pytest.raises(fm.InputError, match="either possibility= or necessity="):
            fm.embed(fitted, good).at_most(1, **degrees)
    with pytest.raises(fm.InputError, match="Pipeline has no response"):
        fm.embed(make_pipeline(fm.TanakaRegressor()).fit(X[["a"]], y), good)
