"""The searches for outliers and for signs."""

from functools import partial

import baselines
import numpy as np
import pandas as pd
from cases import Case, label, same_objective
from scipy.optimize import linprog

import fuzzymodels as fm

OUTLIERS = 10


def _noisy(kind, rows=100, columns=3):
    random = np.random.default_rng([2027, *kind.encode()])
    X = random.uniform(-2, 6, (rows, columns))
    noise = random.uniform(-1, 1, rows) if kind == "uniform" else random.normal(size=rows)
    if kind == "6 outliers":
        noise[:6] += random.choice([-1, 1], 6) * random.uniform(6, 15, 6)
    return X, 3 + X @ random.integers(-3, 4, columns) + noise


def _big_m_arguments(X, y):
    """M is the range of the least-squares residuals. That is valid wherever the two answers agree, and is tight."""
    lp, design, rows = baselines.linprog_arguments(X, y), baselines.with_ones(X), len(y)
    M = np.ptp(y - design @ np.linalg.lstsq(design, y)[0])
    is_binary = np.r_[0 * lp["c"], np.ones(rows)]
    return {
        "c": np.r_[lp["c"], np.zeros(rows)],
        "A_ub": np.vstack([np.c_[lp["A_ub"], -M * np.tile(np.eye(rows), (2, 1))], is_binary]),
        "b_ub": np.r_[lp["b_ub"], OUTLIERS],
        "bounds": lp["bounds"] + [(0, 1)] * rows,
        "integrality": is_binary,
    }


def _many_intervals(rows=40, columns=70):
    random = np.random.default_rng([2027, rows, columns])
    centers = random.uniform(0.3, 0.7, (rows, 1)) + random.normal(0, 0.08, (rows, columns))
    radii = random.uniform(0.1, 0.4, (rows, columns))
    X = pd.DataFrame({j: fm.interval(c - r, c + r) for j, (c, r) in enumerate(zip(centers.T, radii.T, strict=True))})
    middle, radius = centers[:, 0] - centers[:, 1] + random.normal(0, 0.1, rows), random.uniform(0.1, 0.4, rows)
    return X, fm.interval(middle - radius, middle + radius)


def _unclear_signs(rows=200, columns=8):
    """y is as wide as the inputs are, but hardly follows their centres."""
    random = np.random.default_rng([2027, rows, columns])
    centers, spreads = random.uniform(4, 12, (rows, columns)), random.uniform(0, 3, (rows, columns))
    X = pd.DataFrame({j: fm.triangular(centers[:, j], spreads[:, j]) for j in range(columns)})
    y = centers @ random.normal(0, 0.2, columns) + random.normal(size=rows)
    return X, fm.triangular(y, spreads @ random.uniform(0.5, 2, columns))


def _is_no_worse(ours, theirs):
    return ours.objective_ <= theirs.objective_ * (1 + 1e-7)


def _is_proven(ours, theirs):
    return ours.result_.status == "optimal" and _is_no_worse(ours, theirs)


def searches(_):
    for kind in ("normal", "uniform", "6 outliers"):
        X, y = _noisy(kind)
        ours = partial(fm.TanakaRegressor(max_outliers=OUTLIERS).fit, X, y)
        theirs, feature = partial(linprog, **_big_m_arguments(X, y)), f"max_outliers={OUTLIERS}"
        yield Case(feature, label(X, kind), ours, "big-M MILP", theirs, same_objective, 1)
    weather = fm.load_dataset("temperatures")
    for feature, model, (X, y), kind, agrees, limit in [
        ("least squares, signs", fm.LeastSquaresRegressor, _many_intervals(), "intervals", _is_no_worse, 8),
        ("least absolute, signs", fm.LeastAbsoluteRegressor, (weather.X, weather.y), "fuzzy", _is_proven, 3),
        ("least absolute, signs", fm.LeastAbsoluteRegressor, _unclear_signs(), "unclear signs", _is_proven, 100),
    ]:
        signs = {name: sign or 1 for name, sign in model().fit(X, y).signs_.items()}
        ours, theirs = partial(model().fit, X, y), partial(model(signs=signs).fit, X, y)
        yield Case(feature, label(X, kind), ours, "the signs given", theirs, agrees, limit)
