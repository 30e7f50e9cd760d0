"""Formulas beside columns made by hand, and nonlinear terms beside SciPy."""

from functools import partial

import numpy as np
import pandas as pd
from cases import Case, close
from scipy.optimize import curve_fit, minimize_scalar

import fuzzymodels as fm

DECAY = {"formula": "exp(-k * t)", "parameters": {"k": (0.01, 5)}}


def _decay(rows):
    random = np.random.default_rng(0)
    X = pd.DataFrame({"t": random.uniform(0.1, 10, rows), "b": random.normal(size=rows)})
    X["site"] = pd.Categorical.from_codes(np.arange(rows) % 3, ["east", "north", "south"])
    return X, 2 + 5 * np.exp(-0.4 * X.t) + random.uniform(-0.2, 0.2, rows)


def _by_hand(X, y):
    return fm.TanakaRegressor().fit(pd.DataFrame({"log": np.log(X.t), "site": X.site, "product": X.t * X.b}), y)


def _by_curve_fit(X, y):
    return curve_fit(lambda t, a, b, k: a + b * np.exp(-k * t), X.t.to_numpy(), y.to_numpy(), [1, 1, 1])[0][2]


def _by_brent(estimator, X, y):
    """A local search, which is told a range with one minimum."""

    def objective(k):
        return estimator.fit(np.exp(-k * X[["t"]]), y).objective_

    return minimize_scalar(objective, bounds=(0.1, 1), method="bounded", options={"xatol": 1e-7}).fun


def formulas(_):
    for rows in (30, 1_000_000):
        X, y = _decay(rows)
        ours = partial(fm.TanakaRegressor(formula="log(t) + site + t:b").fit, X, y)
        theirs, data = partial(_by_hand, X, y), f"{rows:,} x 5"
        yield Case("Formula", data, ours, "columns by hand", theirs, lambda a, b: close(a.objective_, b.objective_), 2)
    for rows in (30, 100_000):
        X, y = _decay(rows)
        ours, theirs = partial(fm.LeastSquaresRegressor(**DECAY).fit, X, y), partial(_by_curve_fit, X, y)
        feature, data = "Decay by least squares", f"{rows:,} x 1"
        yield Case(feature, data, ours, "curve_fit", theirs, lambda a, b: close(a.parameters_["k"], b, 1e-4))
    for name, kind, rows in [
        ("Tanaka", fm.TanakaRegressor, 30),
        ("Tanaka", fm.TanakaRegressor, 100_000),
        ("T_W", partial(fm.TWRegressor, solver="highs"), 30),
    ]:
        X, y = _decay(rows)
        y = fm.fuzzify(y, percent=(10, 20)) if name == "T_W" else y
        ours, theirs = partial(kind(**DECAY).fit, X, y), partial(_by_brent, kind(), X, y)
        feature, data = f"Decay by {name}", f"{rows:,} x 1"
        yield Case(feature, data, ours, "Brent over plain fits", theirs, lambda a, b: close(a.objective_, b, 1e-5))
