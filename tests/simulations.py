"""The coverage of `bootstrap` and the size and power of `significance`, on simulated data.

python tests/simulations.py coverage|significance DATA_SETS [names]. The tests run a small part.
"""

import sys

import numpy as np
import pandas as pd
from scipy import stats

import fuzzymodels as fm

RESAMPLES, PERMUTATIONS, LIMIT_ROWS = 39, 39, 1_000_000
SIZES = (40, 200, 1000)
EFFECTS = ((40, 0.5), (40, 1.0), (40, 2.0), (1000, 0.1))  # rows, and the slope of the one true cause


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
    """What the estimator tends to, from a very large sample. Peters's LP is solved whole, so it takes a mean."""
    estimator, make = FAMILIES[name]
    pieces, rows = (15, 4000) if name == "peters" else (1, LIMIT_ROWS)
    return sum(estimator.fit(*make(rows, seed)).estimates_ for seed in range(pieces)) / pieces


def covered(name, rows, seed, truth):
    """By term and part, but not for what has no interval, or is 0 by the method's definition."""
    estimator, make = FAMILIES[name]
    table = fm.bootstrap(estimator, *make(rows, seed), RESAMPLES, random_state=seed)
    is_estimated = (table["identified"] == 1) & ((table["high"] != 0) | (truth != 0))
    return ((table["low"] <= truth) & (truth <= table["high"]))[is_estimated]


def p_values(name, seed, rows=40, effect=2.0):
    """By input, ours and the F test's. `cause` acts on y. `echo` and `site` do not, but go closely with it."""
    random = np.random.default_rng([rows, round(100 * effect), seed])
    cause = random.normal(size=rows)
    site = pd.cut(cause + random.normal(0, 0.7, rows), [-np.inf, -0.5, 0.5, np.inf], labels=["low", "middle", "high"])
    X = pd.DataFrame({"cause": cause, "echo": 0.9 * cause + random.normal(0, 0.44, rows), "site": site})
    y = effect * cause + random.uniform(-1, 1, rows) * (1 + 0.5 * np.abs(cause))
    ours = fm.significance(FAMILIES[name][0], X, y, PERMUTATIONS, random_state=seed)["p_value"]
    return pd.DataFrame({"ours": ours, "F": [f_test(X, y, column) for column in X]})


def f_test(X, y, column):
    def squares_and_freedom(inputs):
        design = np.c_[np.ones(len(y)), pd.get_dummies(inputs).to_numpy(float)]
        slopes, _, rank, _ = np.linalg.lstsq(design, y)
        return np.square(y - design @ slopes).sum(), len(y) - rank

    (squares, freedom), (without, more) = squares_and_freedom(X), squares_and_freedom(X.drop(columns=column))
    return stats.f.sf((without - squares) / (more - freedom) / (squares / freedom), more - freedom, freedom)


def kinds(outcomes):
    """One data set's share of covering intervals, for the centres, the spreads, and h or a parameter."""
    spreads = ("spread", "left", "right", "log_left", "log_right", "slope", "constant")
    kind = dict.fromkeys(spreads, "spreads") | {"optimum": "h", "parameter": "parameter"}
    return outcomes.groupby([kind.get(part, "centres") for _, part in outcomes.index]).mean()


def report(cell, by_data_set):
    """The data sets are independent, though the intervals of one are not."""
    shares = pd.DataFrame(by_data_set).astype(float)
    print(*cell, *(f"{name}: {column.mean():.3f} ± {column.sem():.3f} " for name, column in shares.items()), flush=True)


def main(task, count, *names):
    seeds = range(int(count))
    if task == "coverage":
        for name in names or FAMILIES:
            truth = limit(name)
            for rows in SIZES:
                report((name, rows), [kinds(covered(name, rows, seed, truth)) for seed in seeds])
    else:
        for name in names or ("least-squares", "tanaka"):
            for rows, effect in EFFECTS:
                report((name, rows, effect), [p_values(name, seed, rows, effect).stack() <= 0.05 for seed in seeds])


if __name__ == "__main__":
    main(*sys.argv[1:])
