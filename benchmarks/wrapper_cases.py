"""Robust fits, links and crisp learners beside scikit-learn's own."""

from functools import partial

import inputs
import numpy as np
from cases import Case, close, label
from sklearn.compose import TransformedTargetRegressor
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import LinearRegression, RANSACRegressor

import fuzzymodels as fm


def wrappers(_):
    for rows, goal in ((200, 30), (100_000, 30)):
        X, y = inputs.crisp(rows, 5, "sorted")
        clean = np.arange(rows) % 5 > 0
        truth = LinearRegression().fit(X[clean], y[clean]).predict(X)
        moved = X + np.where(clean, 0, 100)[:, None] * np.sign(LinearRegression().fit(X, y).coef_)

        def is_near_the_clean_fit(ours, theirs, X=X, truth=truth, clean=clean):
            error, their_error = (np.std(each - truth) for each in (ours.predict(X).center, theirs.predict(X)))
            return error <= their_error and not ours.robust_weights_[~clean].any()

        ours = partial(fm.RobustRegressor(fm.LeastSquaresRegressor()).fit, moved, y)
        theirs = partial(RANSACRegressor(random_state=0).fit, moved, y)
        yield Case("robust", label(X, "a fifth far out"), ours, "RANSAC", theirs, is_near_the_clean_fit, goal)

    for rows in (1000, 100_000, 1_000_000):
        X, y = inputs.crisp(rows, 5, "sorted")
        y = fm.triangular(np.exp(y / 20), np.exp(y / 20) / 4)
        peer = TransformedTargetRegressor(LinearRegression(), func=np.log, inverse_func=np.exp)

        def has_their_centers(ours, theirs, X=X):
            return close(ours.predict(X).center, theirs.predict(X))

        ours, theirs = partial(fm.LinkRegressor(fm.LeastSquaresRegressor()).fit, X, y), partial(peer.fit, X, y.center)
        yield Case("log link", label(X, "fuzzy y"), ours, "TransformedTargetRegressor", theirs, has_their_centers, 40)

    X, y = inputs.fuzzy(1000, 3)
    forest = RandomForestRegressor(30, random_state=0)

    def by_hand():
        columns = [values.array for _, values in X.items()]
        forests = []
        for part in (lambda v: v.center, lambda v: (v.core_high - v.core_low) / 2):
            forests.append(RandomForestRegressor(30, random_state=0).fit(np.transpose([*map(part, columns)]), part(y)))
        for spread in (y.left, y.right):
            RandomForestRegressor(30, random_state=0).fit(np.transpose([v.spread for v in columns]), spread)
        return forests[0].predict(np.transpose([v.center for v in columns]))

    def has_the_forests_centers(ours, theirs):
        return close(ours.predict(X).center, theirs)

    ours = partial(fm.LearnerRegressor(forest).fit, X, y)
    yield Case("forest", label(X, "fuzzy"), ours, "four forests by hand", by_hand, has_the_forests_centers, 1.5)
