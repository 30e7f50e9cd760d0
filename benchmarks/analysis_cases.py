"""Decisions and tests on a fitted model, beside the same job written by hand."""

from functools import partial

import inputs
import numpy as np
import pyomo.environ as pyo
from cases import Case, close, label
from sklearn.base import clone

import fuzzymodels as fm

PERMUTATIONS = 19


def largest_inputs(fitted, output):
    """The objective of a decision, given a function from the inputs to a block or to the upper end of the band."""
    m = pyo.ConcreteModel()
    m.x = pyo.Var(fitted.features_.names, bounds=(0, 1))
    m.limit = pyo.Constraint(expr=output(m) <= fitted.intercept_.support[1] + 1)
    m.objective = pyo.Objective(expr=sum(m.x.values()), sense=pyo.maximize)
    return fm.solve(m).objective


def decisions(_):
    for columns in (4, 100):
        X, y = inputs.crisp(10 * columns, columns, "heavy tails")
        fitted = fm.TanakaRegressor().fit(X, y)

        def embedded(m, fitted=fitted):
            m.y = fm.embed(fitted, m.x)
            return m.y.cut(0)[1]

        def by_hand(m, fitted=fitted):
            return fitted.intercept_.support[1] + sum(map(lambda b, x: b * x, fitted.coef_.support[1], m.x.values()))

        ours, theirs = (partial(largest_inputs, fitted, output) for output in (embedded, by_hand))
        yield Case("embed and solve", f"{columns} inputs", ours, "algebra by hand", theirs, close)


def shuffled_fits(model, X, y):
    """For each column, the share of plain shuffles that fit as well as the data."""
    random, observed, shares = np.random.default_rng(0), clone(model).fit(X, y).score(X, y), []
    for column in range(X.shape[1]):
        shuffled, as_good = X.copy(), 1
        for _ in range(PERMUTATIONS):
            random.shuffle(shuffled[:, column])
            as_good += clone(model).fit(shuffled, y).score(shuffled, y) >= observed
        shares.append(as_good / (1 + PERMUTATIONS))
    return np.array(shares)


def significance(_):
    for rows in (30, 20_000):
        (X, y), model = inputs.crisp(rows, 4, "heavy tails"), fm.LeastSquaresRegressor()
        ours, theirs = partial(fm.significance, model, X, y, PERMUTATIONS), partial(shuffled_fits, model, X, y)
        agrees = lambda a, b: a["p_value"].iloc[b.argmin()] == b.min()  # noqa: E731
        yield Case("significance", label(X, "heavy tails"), ours, "plain shuffles", theirs, agrees)
