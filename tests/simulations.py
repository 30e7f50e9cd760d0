"""The coverage of `bootstrap` and the size and power of `significance`, on simulated data.

python tests/simulations.py coverage|significance DATA_SETS [names]. The tests run a small part.
"""

import sys
from collections import defaultdict

import numpy as np
import pandas as pd

import fuzzymodels as fm

RESAMPLES, PERMUTATIONS, LIMIT_ROWS = 39, 39, 200_000
SLOW = ("peters", "boscovich")  # LPs that are solved whole, so their limit is a mean of smaller fits
SIZES = (40, 200, 1000)


def band_data(rows, seed):
    """Uniform noise that fills the band 1 ± 0.5 + (2 ± 0.3) a + (-1 ± 0.2) b."""
    random = np.random.default_rng([rows, seed])
    X = pd.DataFrame(random.uniform(0, 4, (rows, 2)), columns=["a", "b"])
    return X, 1 + 2 * X.a - X.b + (0.5 + 0.3 * X.a + 0.2 * X.b) * random.uniform(-1, 1, rows)


def fuzzy_data(rows, seed):
    random = np.random.default_rng([rows, seed])
    X = pd.DataFrame({"a": random.uniform(0, 4, rows)})
    left, right = (0.5 + 0.3 * X.a.to_numpy()) * random.uniform(0.5, 1.5, (2, rows))
    return X, fm.triangular(1 + 2 * X.a + random.normal(0, 0.5, rows), left, right)


def weakest_data(rows, seed):
    random = np.random.default_rng([rows, seed])
    X = pd.DataFrame({"a": random.uniform(0, 4, rows)})
    left, right = np.maximum(1.0, 0.5 * X.a.to_numpy()) * random.uniform(0.7, 1.3, (2, rows))
    return X, fm.triangular(1 + 2 * X.a + random.normal(0, 0.5, rows), left, right)


def fuzzy_input_data(rows, seed):
    """The noise is bounded, and wider than the spreads, so a band must stretch to meet every row."""
    random = np.random.default_rng([rows, seed])
    a = random.uniform(1, 4, rows)
    X = pd.DataFrame({"a": fm.triangular(a, 0.1)})
    return X, fm.triangular(1 + 2 * a + (1 + 0.5 * a) * random.uniform(-1, 1, rows), 0.2)


def hollow_data(rows, seed):
    """Noise that is denser towards the band's edges, so that the most credible h is 1/4 and not 0."""
    random = np.random.default_rng([rows, seed])
    X, noise = pd.DataFrame({"a": random.uniform(0, 4, rows)}), random.uniform(-1, 1, rows)
    return X, 1 + 2 * X.a + (0.5 + 0.3 * X.a) * np.sign(noise) * np.sqrt(np.abs(noise))


def scattered_data(rows, seed):
    """So far from a line that Kao and Chyu's spreads are the least observed ones."""
    random = np.random.default_rng([rows, seed])
    X, (left, right) = pd.DataFrame({"a": random.uniform(0, 4, rows)}), random.uniform(0.5, 1.5, (2, rows))
    return X, fm.triangular(1 + 2 * X.a + random.normal(0, 3, rows), left, right)


def saturating_data(rows, seed):
    random = np.random.default_rng([rows, seed])
    X = pd.DataFrame({"a": random.uniform(0, 10, rows)})
    return X, 1 + 10 * X.a / (2 + X.a) + random.uniform(-0.5, 0.5, rows)


SATURATING = {"formula": "I(a / (half + a))", "parameters": {"half": (0.2, 10)}}
FAMILIES = {
    "tanaka": (fm.TanakaRegressor(), band_data),
    "asymmetric": (fm.TanakaRegressor(symmetric=False), band_data),
    "lee-tanaka": (fm.LeeTanakaRegressor(), band_data),
    "optimal-h": (fm.OptimalHRegressor(), hollow_data),
    "quadratic-tanaka": (fm.QuadraticTanakaRegressor(), band_data),
    "savic-pedrycz": (fm.SavicPedryczRegressor(), band_data),
    "chang-lee": (fm.ChangLeeRegressor(), band_data),
    "sakawa-yano": (fm.SakawaYanoRegressor(), fuzzy_input_data),
    "least-squares": (fm.LeastSquaresRegressor(), fuzzy_data),
    "vertex": (fm.VertexRegressor(), fuzzy_data),
    "center-range": (fm.CenterRangeRegressor(), fuzzy_data),
    "coppi": (fm.CoppiRegressor(), fuzzy_data),
    "ferraro": (fm.FerraroRegressor(), fuzzy_data),
    "least-absolute": (fm.LeastAbsoluteRegressor(), fuzzy_data),
    "peters": (fm.PetersRegressor(), band_data),
    "hojati": (fm.HojatiRegressor(), fuzzy_data),
    "chen-hsueh": (fm.ChenHsuehRegressor(), fuzzy_data),
    "boscovich": (fm.BoscovichRegressor(), fuzzy_data),
    "kao-chyu": (fm.KaoChyuRegressor(), fuzzy_data),
    "kao-chyu-scattered": (fm.KaoChyuRegressor(), scattered_data),
    "tw": (fm.TWRegressor(n_starts=2, prove=False), weakest_data),
    "parameter": (fm.LeastSquaresRegressor(**SATURATING), saturating_data),
    "band-parameter": (fm.TanakaRegressor(**SATURATING), saturating_data),
}


def limit(name):
    """What the estimator tends to, from a very large sample."""
    estimator, make = FAMILIES[name]
    pieces, rows = (15, 4000) if name in SLOW else (1, LIMIT_ROWS)
    return sum(estimator.fit(*make(rows, seed)).estimates_ for seed in range(pieces)) / pieces


def covered(name, rows, seed, truth):
    """By term and part, for the intervals that are given."""
    estimator, make = FAMILIES[name]
    table = fm.bootstrap(estimator, *make(rows, seed), RESAMPLES, random_state=seed)
    return ((table["low"] <= truth) & (truth <= table["high"]))[table["identified"] == 1]


def p_values(name, seed, rows=40):
    """`cause` acts on y. `echo` and `site` do not, but go closely with it."""
    random = np.random.default_rng(seed)
    cause = random.normal(size=rows)
    site = pd.cut(cause + random.normal(0, 0.7, rows), [-np.inf, -0.5, 0.5, np.inf], labels=["low", "middle", "high"])
    X = pd.DataFrame({"cause": cause, "echo": 0.9 * cause + random.normal(0, 0.44, rows), "site": site})
    y = 2 * cause + random.uniform(-1, 1, rows) * (1 + 0.5 * np.abs(cause))
    return fm.significance(FAMILIES[name][0], X, y, PERMUTATIONS, random_state=seed)["p_value"]


def main(task, count, *names):
    names, found = names or list(FAMILIES), defaultdict(list)
    truths = {name: limit(name) for name in names} if task == "coverage" else {}
    for seed in range(int(count)):
        for name in names:
            if task == "significance":
                found[name, 40].append(p_values(name, seed) <= 0.05)
            for rows in SIZES if task == "coverage" else ():
                found[name, rows].append(covered(name, rows, seed, truths[name]))
        if (seed + 1) % 5 == 0:
            print(f"after {seed + 1} data sets")
            for cell, outcomes in found.items():
                shares = pd.concat(outcomes).groupby(level=-1, sort=False).mean()
                print(*cell, shares.round(3).to_dict(), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
