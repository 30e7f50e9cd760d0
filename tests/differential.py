"""Awkward data, on which every way to a fit must reach the optimum that SciPy finds.

`python tests/differential.py FIRST LAST [SOLVER ...]` runs those seeds, and prints each disagreement.
"""

import sys
from dataclasses import dataclass

import numpy as np
import pyomo.environ as pyo
from scipy.linalg import orth
from scipy.optimize import linprog, lsq_linear, minimize

import fuzzymodels as fm

ESTIMATORS = ("tanaka", "asymmetric", "lee-tanaka", "least-squares", "least-absolute", "optimal-h")
LP_ESTIMATORS = ("tanaka", "asymmetric", "least-absolute", "optimal-h")
TOLERANCE = 1e-6


@dataclass
class Data:
    """`span` has well-conditioned columns with the span of [1, X], so the oracle needs no cleverness."""

    X: np.ndarray
    y: fm.FuzzyArray
    span: np.ndarray
    h: float
    slack: float


def columns(kind, random, rows):
    u = np.linspace(-1, 1, rows)
    if kind == "polynomial":
        year, degree = 2000.0 + random.integers(0, 21, rows), random.integers(2, 4)
        return np.vander(year, degree + 1, True)[:, 1:], np.vander((year - 2010) / 10, degree + 1)
    if kind == "timestamps":
        seconds = np.round(random.choice([1800, 43200]) * u)
        return (1.7e9 + seconds)[:, None], seconds[:, None] / seconds.max()
    if kind == "seasons":
        angle = 2 * np.pi * np.arange(rows) / random.choice([4, 12])
        X = np.c_[np.sin(angle), np.cos(angle)]
        return X, X
    shape = rows, random.integers(1, 5)
    if kind == "ties":
        X = 1.0 * random.integers(-1, 3, shape)
        X = np.c_[X, X.sum(axis=1)] if random.random() < 0.5 else X
        return X, X
    X = random.normal(size=shape)
    return X * 10.0 ** random.integers(-9, 13, shape[1]) if kind == "units" else X, X


def awkward(seed):
    random = np.random.default_rng([11, seed])
    kind = ("polynomial", "timestamps", "seasons", "ties", "units", "plain")[seed % 6]
    rows = random.choice([8, 21, 40, 150])
    X, tame = columns(kind, random, rows)
    y = 10 + tame @ random.normal(size=tame.shape[1]) + random.normal(size=rows)
    spreads = random.uniform(0, 1, (2, rows)) * (random.random() < 0.6)
    y, spreads = (y.round(), spreads.round()) if kind == "ties" else (y, spreads)
    unit = 10.0 ** random.choice([-8, 0, 0, 0, 4, 10])
    h, slack = random.choice([0, 0.35, 0.9]), 10.0 ** random.choice([3, 8, 14, 30])
    return Data(X, fm.triangular(unit * y, *(unit * spreads)), orth(np.c_[np.ones(rows), tame], 1e-10), h, slack)


def estimator(name, data):
    return {
        "tanaka": fm.TanakaRegressor(data.h),
        "asymmetric": fm.TanakaRegressor(data.h, symmetric=False),
        "lee-tanaka": fm.LeeTanakaRegressor(data.h),
        "least-squares": fm.LeastSquaresRegressor(),
        "least-absolute": fm.LeastAbsoluteRegressor(),
        "optimal-h": fm.OptimalHRegressor(),
    }[name]


def oracle(name, data):
    """The optimum, in units of y's size and with every column of size 1."""
    unit, rows, k = np.abs(data.y.center).max(), len(data.y), 1 - data.h
    y, design = data.y / unit, np.c_[np.ones(rows), data.X]
    sizes = np.maximum(np.abs(design).max(axis=0), 1e-300)
    plus, minus = np.maximum(design, 0) / sizes, np.maximum(-design, 0) / sizes
    free = data.span.shape[1]
    center = np.c_[data.span, 0 * plus, 0 * plus]
    left, right = np.c_[0 * data.span, plus, minus], np.c_[0 * data.span, minus, plus]
    lower = np.r_[np.full(free, -np.inf), np.zeros(2 * len(sizes))]
    bounds, exact = (
        [(low, None) for low in lower],
        {"primal_feasibility_tolerance": 1e-10, "dual_feasibility_tolerance": 1e-10},
    )
    if name == "least-squares":
        matrix, target = np.r_[center - left, center, center + right], np.r_[y.support[0], y.center, y.support[1]]
        return 2 * lsq_linear(matrix, target, (lower, np.inf), "bvls", tol=1e-14).cost * unit**2
    if name == "least-absolute":
        errors, cost = np.eye(3 * rows), np.r_[np.zeros(len(lower)), np.ones(6 * rows)]
        matrix, target = np.c_[np.r_[center, left, right], errors, -errors], np.r_[y.center, y.left, y.right]
        return unit * linprog(cost, A_eq=matrix, b_eq=target, bounds=bounds + [(0, None)] * 6 * rows, options=exact).fun
    if name == "tanaka":
        left = right = np.c_[0 * data.span, plus + minus, 0 * plus]
    cover, limits = np.r_[center - k * left, -center - k * right], np.r_[y.cut(data.h)[0], -y.cut(data.h)[1]]
    width = (left + right).sum(axis=0)
    band = linprog(width / 2, cover, limits, bounds=bounds, options=exact)
    if name != "lee-tanaka":
        return unit * band.fun
    factor = np.r_[center, np.c_[np.zeros((2 * len(sizes), free)), np.diag(np.sqrt(1e-5) / np.tile(sizes, 2))]]
    target, cost = np.r_[y.center, np.zeros(2 * len(sizes))], k * width / unit
    return unit**2 * least_squares_under(factor, target, cost, cover, limits, bounds, band.x)


def least_squares_under(factor, target, cost, cover, limits, bounds, x):
    """SLSQP, restarted with its objective and variables scaled by the last answer."""

    def loss(x):
        return np.sum((factor @ x - target) ** 2) + cost @ x

    best = loss(x)
    for _ in range(4):
        size = loss(x)
        scale = 1 / np.sqrt(1 + (factor**2).sum(axis=0) / size)
        found = minimize(
            lambda t, scale=scale, size=size: loss(scale * t) / size,
            x / scale,
            jac=lambda t, scale=scale, size=size: (
                scale * (2 * factor.T @ (factor @ (scale * t) - target) + cost) / size
            ),
            bounds=bounds,
            constraints={
                "type": "ineq",
                "fun": lambda t, s=scale: limits - cover @ (s * t),
                "jac": lambda t, s=scale: -cover * s,
            },
            method="SLSQP",
            options={"ftol": 1e-14, "maxiter": 500},
        )
        x = scale * found.x
        best = min(best, loss(x)) if (cover @ x - limits).max() < 1e-10 else best
    return best


def objectives(name, data, solver):
    """By each way to a fit: the objective and the status."""
    model, X, y = estimator(name, data).set_params(solver=solver), data.X, data.y
    plain = model.fit(X, y)
    limit = {
        term: data.slack * (1e6 * abs(value.center) + value.area + 1) for term, value in plain.coefficients_.items()
    }
    reach = np.abs(y.center).max() / np.abs(np.c_[np.ones(len(X)), X]).max(axis=0).clip(1e-300)

    def slack_bounds(m):
        for term, size in zip(m.terms, reach, strict=True):
            m.center[term].bounds = -limit[term] - 1e3 * size, limit[term] + 1e3 * size

    def slack_variable(m):
        m.t = pyo.Var(bounds=(0, data.slack))
        m.objective.expr += m.t

    yield "fit", plain.result_
    yield "slack bounds", estimator(name, data).set_params(solver=solver, constraints=slack_bounds).fit(X, y).result_
    yield "build", fm.solve(model.build(X, y), solver)
    if name != "optimal-h":  # under extend=, its h is searched for
        for way, hook in (("empty hook", lambda m: None), ("slack variable", slack_variable)):
            yield way, estimator(name, data).set_params(solver=solver, extend=hook).fit(X, y).result_


def disagreements(name, seed, solver):
    data = awkward(seed)
    if name == "optimal-h":
        data.y, data.h = fm.crisp(data.y.center), 0.0
        band = fm.TanakaRegressor().fit(data.X, data.y)
        assert abs(band.objective_ - oracle("tanaka", data)) <= TOLERANCE * band.objective_
        expected = credibility_of(band.predict(data.X), data.y.center)
    else:
        expected = oracle(name, data)
    found = dict(objectives(name, data, solver))
    return {
        way: (result.objective, expected, result.status)
        for way, result in found.items()
        if result.status != "optimal" or not abs(result.objective - expected) <= TOLERANCE * abs(expected)
    }


def credibility_of(band, y):
    """Liu and Chen's closed form, from the band at h = 0."""
    wide = band.spread > 1e-8 * band.spread.mean()
    shortfall = np.minimum(np.abs(y - band.center)[wide] / band.spread[wide], 1)
    z0, p0 = ((1 - shortfall) / band.spread[wide]).sum(), (shortfall / band.spread[wide]).sum()
    h = max(0, (p0 - z0) / (2 * p0))
    return -p0 * h**2 + (p0 - z0) * h + z0


def takes(solver, name):
    return name in LP_ESTIMATORS[:3] or solver not in ("glpk", "cbc")


if __name__ == "__main__":
    runs = wrong = 0
    for seed in range(int(sys.argv[1]), int(sys.argv[2])):
        for solver in sys.argv[3:] or ["highs"]:
            for name in filter(lambda name: takes(solver, name), ESTIMATORS):
                try:
                    found = disagreements(name, seed, solver)
                except (fm.FuzzyModelsError, AssertionError) as error:
                    found = repr(error)
                runs, wrong = runs + 1, wrong + bool(found)
                if found:
                    print(seed, solver, name, found, flush=True)
    print(f"{wrong} of {runs} disagree")
