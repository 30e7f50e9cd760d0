"""Rules for the rows that are not linear: traced, they must give what SciPy and the complete model give."""

import numpy as np
import pyomo.environ as pyo
import pytest
from scipy.optimize import least_squares, minimize

import fuzzymodels as fm


def decay(rows):
    random = np.random.default_rng(rows)
    t = np.append(0, random.uniform(0, 4, rows - 1))
    center = 5 * np.exp(-0.7 * t) * random.uniform(0.8, 1.2, rows)
    return t[:, None], fm.triangular(center, 0.1 * center, 0.1 * center)


def with_output(base, output, **parameters):
    class Curve(fm.Response):
        def declare(self, m):
            m.a, m.k, m.c = pyo.Var(initialize=3), pyo.Var(initialize=1), pyo.Var(initialize=0.5)

        def output(self, m, x):
            center, spread = output(m, x[m.terms.last()])
            return center, spread, spread

    class Model(base):
        def response(self, sample):
            return Curve()

    return Model(**parameters)


def exponential(m, t):
    return m.a * pyo.exp(-m.k * t), m.c * pyo.exp(-m.k * t)


def with_rules(loss, rule=None, sense=pyo.minimize, **parameters):
    class Model(fm.LeastSquaresRegressor):
        def formulate(self, m):
            if rule:
                m.rule = pyo.Constraint(m.rows, rule=rule)
            m.objective = pyo.Objective(expr=fm.total(m, lambda i: loss(m, i)), sense=sense)

    return Model(**parameters)


def error(m, i):
    return m.fit_center[i] - m.y_center[i]


def squares(m, i):
    return error(m, i) ** 2 + (m.fit_left[i] - m.y_left[i]) ** 2 + (m.fit_right[i] - m.y_right[i]) ** 2


@pytest.mark.parametrize("rows", [30, 5000])
def test_a_nonlinear_response_is_scipys_least_squares(rows):
    (X, y), weights = decay(rows), np.linspace(0.5, 2, rows)

    def residuals(v):
        shape = np.exp(-v[1] * X[:, 0])
        errors = [v[0] * shape - y.center, v[2] * shape - y.left, v[2] * shape - y.right]
        return (np.sqrt(weights) * errors).ravel()

    best = least_squares(residuals, [3, 1, 0.5], xtol=1e-14, ftol=1e-14)
    fitted = with_output(type(with_rules(squares)), exponential).fit(X, y, sample_weight=weights)
    assert (fitted.result_.path, fitted.result_.status) == ("traced", "locally optimal")
    assert fitted.objective_ == pytest.approx(2 * best.cost, rel=1e-9)
    assert fitted.predict(X).center == pytest.approx(best.x[0] * np.exp(-best.x[1] * X[:, 0]), rel=1e-6)


def test_a_maximised_likelihood_is_scipys():
    X, y = decay(200)
    fitted = with_rules(lambda m, i: -pyo.log(1 + error(m, i) ** 2), sense=pyo.maximize).fit(X, y)
    best = minimize(lambda b: np.log1p((b[0] + b[1] * X[:, 0] - y.center) ** 2).sum(), [4, -1])
    assert (fitted.result_.path, fitted.objective_) == ("traced", pytest.approx(-best.fun))
    assert fitted.predict(X).left == pytest.approx(0, abs=1e-8)


MODELS = {
    "band": lambda **more: with_output(fm.TanakaRegressor, exponential, **more),
    "linear spreads": lambda **more: with_output(
        fm.TanakaRegressor, lambda m, t: (m.a * pyo.exp(-m.k * t), m.c * (5 - t)), **more
    ),
    "a power of zero": lambda **more: with_output(
        fm.LeastSquaresRegressor, lambda m, t: (5 - m.a * t**m.k, m.c), **more
    ),
    "a condition on the data": lambda **more: with_output(
        fm.LeastSquaresRegressor, lambda m, t: (pyo.Expr_if(t <= 3, m.a * pyo.exp(-m.k * t), m.c), 0.1), **more
    ),
    "squares in a rule": lambda **more: with_rules(squares, lambda m, i: error(m, i) ** 2 <= 3.5, **more),
    "abs of a curve": lambda **more: with_rules(
        squares, lambda m, i: abs(pyo.exp(m.fit_center[i] / 5) - pyo.exp(m.y_center[i] / 5)) <= 0.9, **more
    ),
    "absolute errors in a curved rule": lambda **more: with_rules(
        lambda m, i: abs(error(m, i)), lambda m, i: error(m, i) ** 2 <= 3.5, **more
    ),
    "with a curved hook": lambda **more: with_rules(
        lambda m, i: pyo.sqrt(1 + squares(m, i)), constraints=lambda m: m.center["intercept"] ** 2 <= 9, **more
    ),
}


@pytest.mark.parametrize("rows", [25, 400])
@pytest.mark.parametrize("name", MODELS)
def test_the_traced_fit_is_that_of_the_complete_model(name, rows):
    X, y = decay(rows)
    traced, whole = MODELS[name]().fit(X, y), MODELS[name](extend=lambda m: None).fit(X, y)
    assert (traced.result_.path, traced.result_.status) == ("traced", "locally optimal")
    assert traced.objective_ == pytest.approx(whole.objective_, rel=1e-7)
    for constraint in ("lower", "upper", "rule"):
        ours, theirs = (sum(fit.result_.duals.get(constraint, {}).values()) for fit in (traced, whole))
        assert ours == pytest.approx(theirs, rel=1e-4, abs=1e-6)


def test_a_curved_band_covers_rows_that_the_solver_never_saw():
    X, y = decay(20_000)
    fitted = MODELS["band"]().fit(X, y)
    assert fitted.result_.path == "traced"
    assert fm.metrics.coverage(y, fitted.predict(X)) == 1

    def width(k):  # For a given rate, the narrowest band follows from the extreme ratios.
        shape = np.exp(-k * X[:, 0])
        return ((y.support[1] / shape).max() - (y.support[0] / shape).min()) * shape.sum()

    best = minimize(width, 0.7, method="Nelder-Mead", options={"xatol": 1e-12}).fun
    assert 2 * fitted.predict(X).left.sum() == pytest.approx(best, rel=1e-6)


def test_a_root_of_zero_times_a_variable_is_left_to_the_complete_model():
    X, y = decay(30)
    fitted = with_output(type(with_rules(squares)), lambda m, t: (m.a - pyo.sqrt(m.k * t), 0.1)).fit(X, y)
    errors = np.linalg.lstsq(np.c_[np.ones(30), np.sqrt(X)], y.center)[1][0]
    assert fitted.result_.path == "whole"
    assert fitted.objective_ == pytest.approx(errors + 2 * np.sum((y.left - 0.1) ** 2))


def test_outliers_of_a_curved_band():
    X, y = decay(12)
    fitted = MODELS["band"](max_outliers=1).fit(X, y)
    assert fitted.objective_ < MODELS["band"]().fit(X, y).objective_
    assert fm.metrics.coverage(y, fitted.predict(X)) == pytest.approx(11 / 12)


@pytest.mark.needs("scip")
def test_scip_takes_traced_rows():
    X, y = decay(12)
    ours, scips = (MODELS["squares in a rule"](solver=solver).fit(X, y) for solver in (None, "scip"))
    assert (scips.result_.path, scips.result_.status) == ("traced", "optimal")
    assert scips.objective_ == pytest.approx(ours.objective_, rel=1e-6)
