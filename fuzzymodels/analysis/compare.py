"""Several estimators, or one on several solvers, side by side."""

import time
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.model_selection import check_cv

from fuzzymodels import metrics
from fuzzymodels.analysis.resampling import Data, final_step, run_all, take
from fuzzymodels.errors import FuzzyModelsError, InputError
from fuzzymodels.numbers.array import FuzzyArray
from fuzzymodels.numbers.construct import as_fuzzy
from fuzzymodels.solvers.config import SolverChoice, as_settings
from fuzzymodels.tables import ResultTable


def compare(
    estimators: Any,
    X: Any,
    y: Any,
    cv: Any = None,
    *,
    solvers: Sequence[str] | None = None,
    groups: Any = None,
    sample_weight: Any = None,
    n_jobs: int | None = None,
) -> ResultTable:
    """One row for each estimator, with every criterion and the mean seconds of a fit.

    estimators   {name: estimator}, a list, or one estimator; pipelines and crisp regressors work too
    cv           None scores the training rows. A number of folds or a scikit-learn splitter (with `groups`)
                 scores the pooled held-out predictions.
    solvers      fit each estimator once on each of these

    The column `left_out` counts, by criterion, the rows where it is undefined. A fit that fails raises.
    """
    named, data = _named(estimators, solvers), Data(X, y, sample_weight)
    folds: list[Any] = [(slice(None), slice(None))]
    if cv is not None:
        try:
            folds = list(check_cv(cv).split(np.arange(len(data)), groups=groups))
        except ValueError as error:
            raise InputError(f"cv does not suit these {len(data)} rows: {error}") from None
    tasks = [(name, estimator, data, *fold) for name, estimator in named.items() for fold in folds]
    outcomes = iter(run_all(_fit_and_predict, tasks, n_jobs, "comparing"))
    tested = np.concatenate([np.arange(len(data))[test] for _, test in folds])
    rows = []
    for _ in named:
        predictions, results, seconds = zip(*(next(outcomes) for _ in folds), strict=True)
        pooled = FuzzyArray._concat_same_type(predictions)
        totals = metrics.evaluate(data.y[tested], pooled, None if data.weights is None else data.weights[tested])
        row: dict[str, Any] = {"solver": results[0].solver if results[0] else ""}
        if cv is None:
            row["objective"] = results[0].objective if results[0] else np.nan
        left_out = ", ".join(f"{name} {total.left_out}" for name, total in totals.items() if total.left_out)
        row |= {name: float(total) for name, total in totals.items()}
        rows.append(row | {"seconds": np.mean(seconds), "left_out": left_out})
    return ResultTable(rows, index=pd.Index(list(named), name="model", tupleize_cols=False))


def _named(estimators: Any, solvers: Sequence[str] | None) -> dict[Any, Any]:
    if not isinstance(estimators, Mapping):
        listed = [estimators] if hasattr(estimators, "fit") else list(estimators)
        estimators = {" ".join(repr(estimator).split()): estimator for estimator in listed}
        if len(estimators) < len(listed):
            raise InputError("Two of the estimators print alike: pass a dict to name them.")
    if not estimators:
        raise InputError("There is no estimator to compare.")
    for name, estimator in estimators.items():
        if isinstance(estimator, type) or not hasattr(estimator, "fit"):
            raise InputError(f"{name!r} is not an estimator such as fm.TanakaRegressor(), but {estimator!r}.")
    if solvers is None:
        return dict(estimators)
    named = {}
    for name, estimator in estimators.items():
        for solver in [solvers] if isinstance(solvers, str) else solvers:
            named[f"{name} on {solver}"] = copy = clone(estimator)
            final_step(copy).set_params(solver=_on(solver, getattr(final_step(copy), "solver", None)))
    return named


def _on(solver: SolverChoice, own: SolverChoice) -> SolverChoice:
    """The estimator's limits hold on every solver."""
    limits = {key: value for key, value in as_settings(own).items() if key in ("time_limit", "gap", "log")}
    return {**limits, **as_settings(solver)} if limits else solver


def _fit_and_predict(name: Any, estimator: Any, data: Data, train: Any, test: Any) -> tuple[FuzzyArray, Any, float]:
    try:
        started = time.perf_counter()
        fitted = data.fit(estimator, train)
        seconds = time.perf_counter() - started
        return (as_fuzzy(fitted.predict(take(data.X, test))), getattr(final_step(fitted), "result_", None), seconds)
    except FuzzyModelsError as error:
        raise type(error)(f"{name}: {error}") from error
