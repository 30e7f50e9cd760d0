"""Why a fit is what it is: which rows hold it, and how firmly the data fixes each coefficient."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.utils.validation import check_is_fitted

from fuzzymodels.errors import InputError
from fuzzymodels.estimators.driver import NO_ROWS, Driver
from fuzzymodels.estimators.optimal_h import OptimalHRegressor
from fuzzymodels.estimators.outliers import influences
from fuzzymodels.estimators.signs import starting_signs
from fuzzymodels.estimators.tanaka import BandRegressor, TanakaRegressor
from fuzzymodels.estimators.tw import TWRegressor
from fuzzymodels.solvers.ties import FAR, Goal, free_directions
from fuzzymodels.tables import ResultTable


def binding_observations(estimator: Any) -> ResultTable:
    """The rows whose constraints have no slack in a fitted model, under the user's labels.

    `dual` is the change of the objective for a unit rise of the constraint's bound, which for Tanaka's
    constraints "lower" and "upper" is that end of the observation. `position` counts rows from 0.
    """
    check_is_fitted(estimator)
    result = estimator.result_
    rows = sorted(
        (row, name, dual) for name in result.row_constraints for row, dual in result.duals.get(name, {}).items()
    )
    labels = pd.Index([estimator.binding_labels_[row] for row, _, _ in rows], name="row", tupleize_cols=False)
    return ResultTable(rows, index=labels, columns=["position", "constraint", "dual"])


def influence(estimator: Any, X: Any, y: Any, *, sample_weight: Any = None) -> pd.Series:
    """For each row, the share by which the optimum improves without that row's constraints."""
    if isinstance(estimator, OptimalHRegressor):
        estimator = estimator.band(clone(estimator).fit(X, y, sample_weight).h_)
    if not isinstance(estimator, BandRegressor):
        raise InputError(f"Influence is defined for band models such as Tanaka's, not {type(estimator).__name__}.")
    job = estimator.job(X, y, sample_weight)
    gains = np.zeros(len(job.sample.labels))
    gains[job.sample.positions] = influences(estimator.driver(job))
    return pd.Series(gains, index=job.sample.labels, name="influence")


def coefficient_ranges(estimator: Any, X: Any, y: Any, *, sample_weight: Any = None) -> ResultTable:
    """The lowest and highest value that each part of each coefficient takes over all optima.

    The signs of fuzzy inputs' coefficients, the rows left out and the most credible h stay as fitted.
    For T_W, only the spreads that are largest in no row have a range.
    """
    fitted = clone(estimator).fit(X, y, sample_weight)
    keys = [(term, part) for part in fitted.parts_ for term in fitted.terms_]
    estimate = np.concatenate([getattr(fitted.coefficients_.array, part) for part in fitted.parts_])
    if isinstance(fitted, TWRegressor):
        ends = np.array(
            [fitted.unidentified_.get(key, (value, value)) for key, value in zip(keys, estimate, strict=True)]
        )
    else:
        linear = fitted.band(fitted.h_) if isinstance(fitted, OptimalHRegressor) else fitted
        job = linear.job(X, y, sample_weight)
        driver = linear.driver(job, starting_signs(job.sample, getattr(fitted, "signs_", None))[0])
        ends = _ranges(
            driver, linear.dropped_rows(job, driver) if isinstance(linear, TanakaRegressor) else NO_ROWS, estimate
        )
    columns = {"estimate": estimate, "low": ends[:, 0], "high": ends[:, 1], "unique": ends[:, 0] == ends[:, 1]}
    table = ResultTable(columns, index=pd.MultiIndex.from_tuples(keys, names=["term", "part"]))
    return ResultTable(table.iloc[np.arange(len(keys)).reshape(len(fitted.parts_), -1).T.ravel()])


def _ranges(driver: Driver, dropped: frozenset[int], estimate: Any) -> Any:
    if not driver.base.is_convex:
        raise InputError(f"Ranges over all optima need an LP or a convex QP, not {driver.base.problem_class}.")
    optimum, ends = driver.solve(dropped), np.column_stack([estimate, estimate])
    if optimum.solution.row_duals is None:
        raise InputError("Ranges over all optima need a solver that gives duals, such as HiGHS or Ipopt.")
    coordinates, size = driver.coordinates, len(estimate)
    slopes = coordinates.lift[:size, :size]
    reach = np.abs(slopes).max(axis=1)
    movement = np.abs(slopes @ free_directions(optimum.program, optimum.solution)[:size]).max(axis=1, initial=0)
    for column in np.flatnonzero(movement > 1e-9 * reach):
        for side, sign in enumerate((1, -1)):
            # A true end stays put when the search may go ten times as far.
            near, far = (
                _extreme(driver, dropped, Goal(sign * slopes[[column]], reach=r))[column] for r in (FAR / 10, FAR)
            )
            if abs(far - near) > 1e-6 * reach[column] + 1e-3 * abs(near - estimate[column]):
                ends[column, side] = -sign * np.inf
            elif abs(near - estimate[column]) > 1e-7 * reach[column]:
                ends[column, side] = near
    return ends


def _extreme(driver: Driver, dropped: frozenset[int], goal: Goal) -> Any:
    return driver.coordinates.variables(driver.solve(dropped, lambda: [goal]).z)
