"""`embed` against `predict`, for terms that hold both variables and fuzzy numbers, and for every function."""

import numpy as np
import pandas as pd
import pyomo.environ as pyo
import pytest
from numpy.testing import assert_allclose

import fuzzymodels as fm
from fuzzymodels.data.factors import FUNCTIONS

LEVELS = ["north", "south"]
RANGES = {"a": (-2, 2), "p": (0.5, 2)}


class Interval(fm.Response):
    takes_fuzzy_inputs = True

    def declare(self, m):
        m.slope = pyo.Var(m.terms)

    def output(self, m, x):
        term = x.fuzzy(m.terms.last())
        center = sum(m.slope[j] * x[j] for j in m.terms)
        return center, center + term.core_high - term.core_low, term.left, term.right


class IntervalRegressor(fm.LeastSquaresRegressor):
    def response(self, sample):
        return Interval()


def fitted_at_random(formula, random, kind=fm.LeastSquaresRegressor, tnorm="min"):
    """With drawn coefficients, so that cores and supports lie on either side of zero and across it."""
    X = pd.DataFrame({name: random.uniform(*ends, 30) for name, ends in RANGES.items()})
    X = X.assign(s=random.uniform(1, 2, 30), site=pd.Categorical(random.choice(LEVELS, 30)))
    fitted = kind(formula=formula).fit(X, fm.triangular(random.normal(size=30), 1))
    if kind is fm.LeastSquaresRegressor:
        numbers = fm.from_vertices(*np.sort(random.normal(size=(4, len(fitted.terms_))), axis=0))
        fitted.response_ = type(fitted.response_)(fitted.terms_, fitted.parts_, numbers, tnorm)
    return fitted


def model_around(fitted, s, ranges=RANGES):
    m = pyo.ConcreteModel()
    m.x, m.site = pyo.Var(list(ranges), bounds=ranges), pyo.Var(LEVELS, domain=pyo.Binary)
    m.y = fm.embed(fitted, {**m.x, "s": s, "site": m.site})
    m.objective = pyo.Objective(expr=m.y.left + 2 * m.y.right + 3 * m.y.core_high - 5 * m.y.core_low)
    return m


def assert_equals_predict(fitted, s, random, ranges=RANGES, points=2):
    """At drawn inputs, both when the block's own variables pull the prediction down and when they push it up."""
    m = model_around(fitted, s, ranges)
    for _ in range(points):
        row = {name: random.uniform(*ends) for name, ends in ranges.items()}
        assert_equal_at(fitted, m, row | {"s": s, "site": random.choice(LEVELS)})


def assert_equal_at(fitted, m, row):
    expected = fitted.predict(pd.DataFrame([row]))[0]
    m.at = pyo.Constraint(list(m.x), rule=lambda m, name: m.x[name] == row[name])
    m.site[row["site"]].setlb(1)
    for m.objective.sense in (pyo.minimize, pyo.maximize):
        fm.solve(m, solver={"time_limit": 20})
        assert_allclose(m.y.prediction().parts, expected.parts, rtol=1e-5, atol=1e-5)
    m.site[row["site"]].setlb(0)
    m.del_component(m.at)


def fuzzy_between(low, high, random):
    return fm.from_vertices(*np.sort(random.uniform(low, high, 4)))


def discrete(block):
    return sum(variable.is_integer() for variable in block.component_data_objects(pyo.Var))


LINEAR = [
    "a:s",
    "a * s + p",
    "I(a + s) + I(p - s)",
    "site:s + a:site:s",
    "I(-(a + 1) * s / 2 + p)",
    "abs(a):exp(s) + I(a > 0):s + I(site != 'north'):a:s",
    "bs(a, df=3, degree=1):s",
    "a:center(s) + scale(s + a)",
    "a:I(s + s**3)",
]
CURVED = [
    "log(p * s) + sqrt(s + p)",
    "exp(a * s)",
    "a:p:s",
    "I((a + s) * (p - 1))",
    "I((s - p)**2) + I((s + a)**3)",
    "I(a / s) + I(s / p) + I(a / (s + p))",
    "I(s**a) + I(p**s)",
    "I((s * p)**-2) + I((s + p)**0.5)",
    "I(s / (p + s)) + I(a * s / (1 + s))",
]


@pytest.mark.parametrize("tnorm", ["min", "weakest"])
@pytest.mark.parametrize(("seed", "formula"), list(enumerate(LINEAR)))
def test_a_variable_beside_a_fuzzy_number_stays_linear(seed, formula, tnorm):
    random = np.random.default_rng(seed)
    fitted = fitted_at_random(formula, random, tnorm=tnorm)
    for s in (fuzzy_between(1, 3, random), fuzzy_between(-2, 2, random), fm.triangular(-1, 0.5), fm.interval(-1, 2)):
        assert fm.solve(model_around(fitted, s)).problem_class == "MILP"
        assert_equals_predict(fitted, s, random, points=1)


@pytest.mark.needs("scip")
@pytest.mark.parametrize("tnorm", ["min", "weakest"])
@pytest.mark.parametrize(("seed", "formula"), list(enumerate(CURVED)))
def test_a_curve_of_a_variable_and_a_fuzzy_number_equals_predict(seed, formula, tnorm):
    random = np.random.default_rng(seed)
    assert_equals_predict(fitted_at_random(formula, random, tnorm=tnorm), fuzzy_between(0.5, 2, random), random)


@pytest.mark.parametrize("formula", ["a:s", "I(a - s)", "a:center(s)"])
def test_a_users_response_reads_the_parts_of_such_a_term(formula):
    random = np.random.default_rng(0)
    assert_equals_predict(fitted_at_random(formula, random, IntervalRegressor), fuzzy_between(-1, 2, random), random)


def test_a_response_for_crisp_inputs_refuses_such_a_term_as_predict_does(monkeypatch):
    monkeypatch.setattr(Interval, "takes_fuzzy_inputs", False)
    fitted = fitted_at_random("a:s", np.random.default_rng(0), IntervalRegressor)
    with pytest.raises(fm.InputError, match="'a:s' is fuzzy, but the model takes crisp inputs"):
        model_around(fitted, fm.triangular(1, 1))


@pytest.mark.parametrize(
    ("formula", "count"),
    [("p:s", 0), ("I(p + s)", 0), ("log(p * s + 1)", 0), ("a:s", 1), ("a + abs(a) + a:s + a:log(s)", 1)],
)
def test_a_sign_costs_one_binary_and_only_if_it_is_open(formula, count):
    fitted = fitted_at_random(formula, np.random.default_rng(0))
    assert discrete(model_around(fitted, fm.trapezoidal(2, 3, 1, 1)).y) == count


def test_the_best_decision_is_that_of_a_grid():
    fitted, s = fitted_at_random("a:s + I(a - s)", np.random.default_rng(3)), fm.trapezoidal(0.5, 1, 1, 0.3)
    m, grid = model_around(fitted, s), fitted.predict(pd.DataFrame({"a": np.linspace(-2, 2, 4001), "s": s}))
    m.objective.expr = m.y.cut(0.4)[1]
    assert fm.solve(m).objective == pytest.approx(grid.cut(0.4)[1].min(), abs=2e-3)


def test_no_solution_lies_where_predict_has_no_value():
    """s (a - s) turns at s = a / 2, which must not lie well inside the support [0, 1]."""
    fitted, s = fitted_at_random("I(s * (a - s))", np.random.default_rng(0)), fm.triangular(0.5, 0.5)
    m = model_around(fitted, s)
    m.objective.expr, m.small = -m.x["a"], pyo.Constraint(expr=m.x["a"] <= 1)
    fm.solve(m)
    at = pd.DataFrame({"a": [m.x["a"].value], "s": s})
    assert_allclose(m.y.prediction().parts, fitted.predict(at)[0].parts, atol=1e-7)
    with pytest.raises(fm.InputError, match="both rises and falls"):
        fitted.predict(at.assign(a=at.a + 0.01))


@pytest.mark.parametrize(
    ("formula", "message"), [("I(a / s)", "holds zero"), ("a:log(s)", "no finite value"), ("abs(a + s)", "no meaning")]
)
def test_what_predict_refuses_is_refused(formula, message):
    with pytest.raises(fm.InputError, match=f"In the term .*{message}"):
        model_around(fitted_at_random(formula, np.random.default_rng(0)), fm.triangular(1, 1))


@pytest.mark.needs("scip")
@pytest.mark.parametrize("name", FUNCTIONS)
def test_every_function_equals_predict(name):
    random = np.random.default_rng(0)
    arguments = "a / 3, 0.1" if name in ("maximum", "minimum") else "p" if name[:3] in ("log", "sqr") else "a / 3"
    assert_equals_predict(fitted_at_random(f"{name}({arguments}) + a", random), 1, random)


@pytest.mark.needs("scip")
@pytest.mark.parametrize("ends", [(-11, 13), (1, 3), (6.5, 9), (-30, -29.9)], ids=str)
def test_a_cyclic_spline_repeats_beyond_its_training_range(ends):
    random = np.random.default_rng(0)
    assert_equals_predict(fitted_at_random("cc(a, df=3)", random), 1, random, RANGES | {"a": ends})


@pytest.mark.parametrize(
    "formula",
    ["bs(a, knots=[0], degree=0)", "bs(a, df=2, degree=1, lower_bound=-2, upper_bound=2, extrapolation='zero')"],
)
@pytest.mark.parametrize("ends", [(-3, 0), (0, 3), (2, 3), (-3, -2)], ids=str)
def test_a_spline_that_jumps_equals_predict_at_its_knots(formula, ends):
    fitted = fitted_at_random(formula, np.random.default_rng(0))
    m = model_around(fitted, 1, RANGES | {"a": ends})
    for a in {*ends, *np.clip([-2, 0, 2], *ends).tolist()}:
        assert_equal_at(fitted, m, {"a": a, "p": 1, "site": "north"})


class Rounded(fm.Response):
    def declare(self, m):
        m.step, m.width = pyo.Var(), pyo.Var()

    def output(self, m, x):
        return m.step * (pyo.floor(x["a"]) + pyo.ceil(2 * x["p"])), m.width, m.width * pyo.asinh(x["p"])


@pytest.mark.needs("scip")
def test_a_response_may_round_its_inputs():
    class RoundedRegressor(fm.LeastSquaresRegressor):
        def response(self, sample):
            return Rounded()

    random = np.random.default_rng(0)
    fitted = fitted_at_random("a + p", random, RoundedRegressor)
    assert_equals_predict(fitted, 1, random)
    assert_equal_at(fitted, model_around(fitted, 1), {"a": -1, "p": 1.5, "site": "north"})


def test_a_variable_may_choose_a_numeric_level():
    X = pd.DataFrame({"year": [1, 2, 4, 8] * 3})
    fitted, m = fm.TanakaRegressor(formula="C(year)").fit(X, (X.year - 3) ** 2), pyo.ConcreteModel()
    m.year = pyo.Var(bounds=(3, 10))
    m.y = fm.embed(fitted, {"year": m.year})
    m.objective = pyo.Objective(expr=m.y.center)
    assert (fm.solve(m).objective, m.year.value, discrete(m.y)) == pytest.approx((1, 4, 2))


def test_a_polynomial_with_crisp_coefficients_needs_no_bounds():
    X = pd.DataFrame({"t": np.linspace(2000, 2020, 9)})
    fitted, m = fm.LeastSquaresRegressor(formula="poly(t, 3)").fit(X, (X.t - 2007) ** 3), pyo.ConcreteModel()
    m.t = pyo.Var(initialize=2057)
    m.y = fm.embed(fitted, {"t": m.t})
    assert m.y.center() == pytest.approx(50**3)
