"""Seeded inputs of several awkward kinds."""

import numpy as np
import pandas as pd

import fuzzymodels as fm

KINDS = ("heavy tails", "sorted", "ties", "collinear")


def crisp(rows, columns, kind):
    random = np.random.default_rng([2027, rows, columns, KINDS.index(kind)])
    X, noise = random.uniform(-2, 6, (rows, columns)), random.normal(size=rows)
    if kind == "heavy tails":
        X, noise = random.standard_t(3, (rows, columns)), random.standard_t(2, rows)
    elif kind == "ties":
        X, noise = X.round(), noise.round()
        X[rows // 2 :], noise[rows // 2 :] = X[: rows - rows // 2], noise[: rows - rows // 2]
    elif kind == "collinear" and columns > 2:
        X[:, 1], X[:, -1] = X[:, 0] + 1e-3 * X[:, 1], X[:, 0] - 2 * X[:, 2 % (columns - 1)]
    elif kind == "sorted":
        noise *= 1 + np.abs(X[:, 0])
    y = 3 + X @ random.integers(-3, 4, columns) + noise
    order = np.argsort(y) if kind == "sorted" else slice(None)
    return X[order], y[order]


def fuzzy(rows, columns):
    """Positive trapezoidal inputs, and a T_W model of them with heavy-tailed noise."""
    random, X, y = np.random.default_rng([2027, rows, columns]), {}, fm.trapezoidal(1, 1.4, 1.1, 0.8)
    for column in range(columns):
        low, core = random.uniform(1, 8, rows), random.uniform(0.5, 2)
        X[f"x{column}"] = x = fm.trapezoidal(low, low + random.random(rows), *random.uniform(0, 0.6, (2, rows)))
        slope = fm.trapezoidal(core, core + 0.2, *random.uniform(0.1, 0.35, 2)) * (-1) ** column
        y = fm.add(y, fm.multiply(slope, x, "weakest"), "weakest")
    shift, left, right = 0.3 * random.standard_t(4, (3, rows))
    return pd.DataFrame(X), fm.trapezoidal(
        y.core_low + shift, y.core_high + shift, abs(y.left + left), abs(y.right + right)
    )


def categories(rows, levels):
    """One number and a category for each count of levels, of which some are far more common than others."""
    random = np.random.default_rng([2027, rows, *levels])
    X = pd.DataFrame({"x": random.uniform(-2, 6, rows)})
    y = 3 + 2 * X.x.to_numpy() + random.standard_t(4, rows)
    for number, count in enumerate(levels):
        shares = random.gamma(2, size=count)
        codes = random.choice(count, rows, p=shares / shares.sum())
        X[f"group{number}"], y = pd.Categorical(codes), y + random.normal(0, 2, count)[codes]
    return X, y
