"""Nonlinear responses, constraints and objectives, beside `build` and Pyomo's own route to Ipopt."""

import shutil
from functools import partial

import numpy as np
import pyomo.environ as pyo
from cases import Case, label
from scipy.special import expit

import fuzzymodels as fm

GOALS = {40: 3, 400: 3, 5000: 0.25}  # by the number of rows
THEIR_TOLERANCE = 1e-5  # Ipopt's defaults let it break the constraints by a little, and so gain.
RESAMPLES = 20


class Logistic(fm.Response):
    def declare(self, m):
        m.a = pyo.Var(m.terms, initialize=0)
        m.c = pyo.Var(m.terms, domain=pyo.NonNegativeReals, initialize=0.01)

    def output(self, m, x):
        center = sum(m.a[term] * x[term] for term in m.terms)
        spread = sum(m.c[term] * abs(x[term]) for term in m.terms)
        low, middle, high = (1 / (1 + pyo.exp(-z)) for z in (center - spread, center, center + spread))
        return middle, middle - low, high - middle


class Saturation(fm.Response):
    def declare(self, m):
        m.top = pyo.Var(initialize=1)
        m.half = pyo.Var(bounds=(0, None), initialize=10)
        m.share = pyo.Var(bounds=(0, None), initialize=0.1)

    def output(self, m, x):
        dose = x[m.terms.at(2)]
        center = m.top * dose / (m.half + dose)
        return center, m.share * center, m.share * center


class LogisticSquares(fm.LeastSquaresRegressor):
    def response(self, sample):
        return Logistic()


class SaturationBand(fm.TanakaRegressor):
    def response(self, sample):
        return Saturation()


class Cauchy(fm.LeastSquaresRegressor):
    def formulate(self, m):
        def loss(i):
            spreads = (m.fit_left[i] - m.y_left[i]) ** 2 + (m.fit_right[i] - m.y_right[i]) ** 2
            return pyo.log(1 + 100 * (m.fit_center[i] - m.y_center[i]) ** 2) + spreads

        m.objective = pyo.Objective(expr=fm.total(m, loss))


class RoundBand(fm.TanakaRegressor):
    def formulate(self, m):
        m.covers = pyo.Constraint(
            m.rows, rule=lambda m, i: pyo.sqrt(0.01 + (m.fit_center[i] - m.y_center[i]) ** 2) <= m.fit_left[i]
        )
        m.objective = pyo.Objective(expr=fm.total(m, lambda i: m.fit_left[i]))


def shares(rows):
    random = np.random.default_rng(1)
    X = np.c_[random.uniform(20, 70, rows), random.uniform(18, 38, rows), random.integers(0, 2, rows)]
    p = expit(-7 + X @ [0.06, 0.15, 0] + random.normal(0, 0.5, rows))
    return X, fm.triangular(p, 0.3 * p, 0.3 * (1 - p))


def by_pyomo(estimator, X, y):
    """Return the objective, which is infinite where Ipopt fails."""
    model = estimator.build(X, y)
    results = pyo.SolverFactory("ipopt").solve(model, load_solutions=False)
    if not pyo.check_optimal_termination(results):
        return np.inf
    model.solutions.load_from(results)
    return pyo.value(model.objective)


def is_no_worse(ours, theirs):
    return ours.objective_ <= theirs * (1 + THEIR_TOLERANCE)


def resamples_by_pyomo(estimator, X, y):
    draws = np.random.default_rng(0).integers(len(X), size=(RESAMPLES, len(X)))
    return [by_pyomo(estimator, X[rows], y[rows]) for rows in draws]


def nonlinear_models(_):
    if not shutil.which("ipopt"):
        return
    models = {
        "logistic response": LogisticSquares(),
        "saturating band": SaturationBand(),
        "Cauchy loss": Cauchy(),
        "nonlinear rows": RoundBand(),
    }
    for feature, estimator in models.items():
        for rows, goal in GOALS.items():
            X, y = shares(rows)
            ours, theirs = partial(estimator.fit, X, y), partial(by_pyomo, estimator, X, y)
            yield Case(feature, label(X, "shares"), ours, "build and Ipopt", theirs, is_no_worse, goal)
    X, y = shares(100)
    yield Case(
        "bootstrap, logistic",
        label(X, "shares"),
        partial(fm.bootstrap, LogisticSquares(), X, y, n_resamples=RESAMPLES, random_state=0),
        "build and Ipopt",
        partial(resamples_by_pyomo, LogisticSquares(), X, y),
        lambda ours, theirs: len(ours.draws.dropna()) == len(theirs),
        3,
    )
