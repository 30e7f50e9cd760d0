"""Quantiles, kernels and bands on fuzzy inputs, each beside its peer in scikit-learn or SciPy."""

from functools import partial
from itertools import product

import baselines
import inputs
import numpy as np
from cases import Case, close, label
from scipy import sparse
from scipy.optimize import Bounds, LinearConstraint, linprog, milp
from sklearn.linear_model import QuantileRegressor
from sklearn.svm import SVR

import fuzzymodels as fm

QUANTILES = (0.05, 0.5, 0.95)
LOOSE_M = 100  # the direct MILP's big M, which is far above any spread of its data


def curve(rows, columns):
    random = np.random.default_rng(2027)
    X = random.normal(size=(rows, columns))
    centres = np.sin(X).sum(axis=1) + random.normal(0, 0.3, rows)
    return X, fm.triangular(centres, *random.uniform(1, 2, (2, rows)))


def three_vertices(y):
    return y.support[0], y.center, y.support[1]


def same_vertices(X, tolerance, ours, theirs):
    return close(three_vertices(ours.predict(X)), [each.predict(X) for each in theirs], tolerance)


def quantiles_by_sklearn(X, y):
    pairs = zip(QUANTILES, three_vertices(y), strict=True)
    return [QuantileRegressor(quantile=q, alpha=0).fit(X, vertex) for q, vertex in pairs]


def support_vectors_by_sklearn(X, y):
    return [SVR().fit(X, vertex) for vertex in three_vertices(y)]


def quantiles_and_kernels(_):
    X, y = curve(3000, 5)
    ours, theirs = partial(fm.QuantileRegressor().fit, X, y), partial(quantiles_by_sklearn, X, y)
    yield Case(
        "quantiles", label(X, "fuzzy y"), ours, "3 QuantileRegressor", theirs, partial(same_vertices, X, 1e-6), 1
    )

    X, y = curve(1_000_000, 10)

    def has_its_shares(fitted, _, X=X, y=y):
        below = np.less(three_vertices(y), three_vertices(fitted.predict(X)))
        return close(below.mean(axis=1), QUANTILES, 1e-4)

    ours, theirs = partial(fm.QuantileRegressor().fit, X, y), partial(np.linalg.lstsq, baselines.with_ones(X), y.center)
    yield Case("quantiles", label(X, "fuzzy y"), ours, "lstsq", theirs, has_its_shares)

    for columns in (2, 5):
        X, y = curve(1000, columns)
        ours, theirs = partial(fm.SupportVectorRegressor().fit, X, y), partial(support_vectors_by_sklearn, X, y)
        yield Case("support vectors", label(X, "rbf"), ours, "3 SVR", theirs, partial(same_vertices, X, 1e-2), 10)


def one_sided_bands_by_linprog(X, y):
    """Return the least objective over the patterns of signs, for positive inputs and one-sided coefficients."""
    (low, high), count, values = y.support, X.shape[1], []
    for signs in product((1, -1), repeat=count):
        ends = np.array([X[name].array.support[::sign] for name, sign in zip(X, signs, strict=True)])
        lower, upper = baselines.with_ones(ends[:, 0].T), baselines.with_ones(ends[:, 1].T)
        lo, hi = np.hstack([lower, -lower]), np.hstack([upper, upper])
        sides = np.hstack([-np.diag([0, *signs]), np.eye(count + 1)])[1:]
        bounds = [(None, None)] * (count + 1) + [(0, None)] * (count + 1)
        limits = np.r_[low, -high, np.zeros(count)]
        values.append(linprog((hi - lo).sum(axis=0) / 2, np.vstack([lo, -hi, sides]), limits, bounds=bounds).fun)
    return min(values)


def weakest_band_by_milp(X, y):
    """The variables are the centres, the spreads, each row's largest candidate, and the selectors."""
    design = baselines.with_ones(X)
    (rows, terms), (low, high) = design.shape, y.support
    candidates = sparse.vstack([sparse.diags_array(row) for row in np.abs(design)])
    own, each = sparse.kron(sparse.eye_array(rows), np.ones((terms, 1))), sparse.eye_array(rows)
    blocks = [
        [design, None, -each, None],
        [-design, None, -each, None],
        [None, candidates, -own, None],
        [None, -candidates, own, LOOSE_M * sparse.eye_array(rows * terms)],
        [None, None, None, -own.T],
    ]
    limits = np.r_[low, -high, np.zeros(rows * terms), np.full(rows * terms, LOOSE_M), -np.ones(rows)]
    kind = np.repeat(np.arange(4), [terms, terms, rows, rows * terms])
    bounds = Bounds(np.where(kind == 0, -np.inf, 0), np.where(kind == 3, 1, np.inf))
    constraints = LinearConstraint(sparse.block_array(blocks), ub=limits)
    return milp(1.0 * (kind == 2), constraints=constraints, integrality=kind == 3, bounds=bounds).fun


def fuzzy_bands(_):
    X, y = inputs.fuzzy(2000, 3)
    ours, theirs = partial(fm.TanakaRegressor().fit, X, y), partial(one_sided_bands_by_linprog, X, y)

    def is_as_narrow(fitted, objective):
        return fitted.objective_ <= objective * (1 + 1e-6) and fm.metrics.coverage(y, fitted.predict(X)) == 1

    yield Case("Tanaka", label(X, "fuzzy"), ours, "linprog for each sign", theirs, is_as_narrow, 1)

    few, values = curve(30, 3)
    ours, theirs = partial(fm.TWBandRegressor().fit, few, values), partial(weakest_band_by_milp, few, values)
    yield Case("T_W band", label(few, "fuzzy y"), ours, "milp", theirs, lambda a, b: close(a.objective_, b, 1e-4))
