"""This module sets several estimators, or one on several solvers, side by side."""

import time
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.model_selection import check_cv

import fuzzymodels
from fuzzymodels import metrics
from fuzzymodels.analysis.criteria import Criteria, left_out_text
from fuzzymodels.analysis.folds import Comparison
from fuzzymodels.analysis.resampling import Data, for_refits, refuse_forecaster, run_all, take
from fuzzymodels.common.arrays import Floats, Ints
from fuzzymodels.common.catalog import ALL, IN_ALL, MODELS
from fuzzymodels.common.checks import row_labels
from fuzzymodels.common.errors import FuzzyModelsError, InputError, unknown
from fuzzymodels.common.pipelines import final_step
from fuzzymodels.numbers.array import FuzzyArray
from fuzzymodels.numbers.construct import as_fuzzy
from fuzzymodels.solvers.config import SolverChoice, as_settings

Outcome = tuple[FuzzyArray, Any, float]  # a fold's predictions, its fit's result, and the seconds that it took
ERRORS = ("raise", "report")


def compare(
    estimators: Any,
    X: Any,
    y: Any,
    cv: Any = None,
    *,
    criteria: Any = None,
    solvers: Sequence[str] | None = None,
    groups: Any = None,
    sample_weight: Any = None,
    n_jobs: int | None = None,
    errors: str | None = None,
) -> Comparison:
    """Return one row for each estimator, with its criteria and the mean seconds of a fit.

    estimators   {name: estimator}, a list, or one estimator; pipelines and crisp regressors work too.
                 A name such as "tanaka" is that method with its defaults, and "all" is every quick method.
    cv           None scores the training rows. A number of folds or a scikit-learn splitter (with `groups`)
                 scores the pooled held-out predictions, in which each row counts once however often it is held out.
                 The table then has `folds` and `differences(criterion)`.
    criteria     the columns, as a list or a dict of names such as "r2" and of functions f(y_true, y_pred), which get
                 two fuzzy arrays; by default every criterion that means something for this y
    solvers      fit each estimator once on each of these
    errors       "report" gives an estimator that does not apply, or cannot be solved, a row with its `reason`,
                 and raises only if none is left. That is the default with "all", and "raise" for the rest.

    The column `left_out` counts, by criterion, the rows where it is undefined. The table's `predictions` has
    the scored predictions, with a fuzzy column for each estimator.
    """
    if not isinstance(estimators, Mapping):
        listed = [estimators] if isinstance(estimators, str) or hasattr(estimators, "fit") else list(estimators)
        estimators = by_name(listed)
        if errors is None and ALL in listed:
            errors = "report"
    if errors is not None and errors not in ERRORS:
        raise unknown("value of errors", errors, ERRORS)
    named = _named(estimators, solvers)
    if cv is not None:
        named = {name: for_refits(estimator) for name, estimator in named.items()}
    data = Data(X, y, sample_weight)
    chosen = Criteria.of(criteria, data.y)
    if data.weights is not None:
        chosen.require_weights()
    folds = _folds(cv, len(data), groups)
    tasks = [(name, estimator, data, *fold, errors) for name, estimator in named.items() for fold in folds]
    outcomes = iter(run_all(_fit_and_predict, tasks, n_jobs, "comparing"))
    tests = [np.arange(len(data))[test] for _, test in folds]
    tested = np.concatenate(tests)
    rows: list[dict[str, Any]] = []
    by_fold = {}
    failures = {}
    predictions = {}
    for name in named:
        own: list[Any] = [next(outcomes) for _ in folds]
        if failed := [outcome for outcome in own if isinstance(outcome, FuzzyModelsError)]:
            failures[name] = failed[0]
            rows.append({"solver": "", "left_out": ""})
            continue
        rows.append(_row(chosen, data, tested, own, has_objective=cv is None))
        predictions[name] = [predicted for predicted, _, _ in own]
        for fold, (test, (predicted, _, _)) in enumerate(zip(tests, own, strict=True)):
            by_fold[name, fold] = partial(_fold_scores, chosen, data.y, data.weights, test, predicted)
    if len(failures) == len(named):
        raise with_name(*next(iter(failures.items())))
    index = pd.Index(list(named), name="model", tupleize_cols=False)
    fullest = max(rows, key=len)
    table = Comparison(rows, index=index, columns=list(fullest))
    table.predictions = _predictions(predictions, data, tested)
    if cv is not None:
        table.set_folds(by_fold, len(tested) / sum(len(train) for train, _ in folds), chosen)
    if errors == "report":
        table["reason"] = [str(failures.get(name, "")) for name in named]
    return table


def _folds(cv: Any, n: int, groups: Any) -> list[Any]:
    """Return the training and the test rows of each fold."""
    if cv is None:
        return [(slice(None), slice(None))]
    try:
        return list(check_cv(cv).split(np.arange(n), groups=groups))
    except ValueError as error:
        raise InputError(f"cv does not suit these {n} rows: {error}") from None


def _row(criteria: Criteria, data: Data, tested: Ints, outcomes: list[Any], *, has_objective: bool) -> dict[str, Any]:
    predictions, (result, *_), seconds = zip(*outcomes, strict=True)
    totals = _pooled(criteria, data, tested, FuzzyArray._concat_same_type(predictions))
    row: dict[str, Any] = {"solver": result.solver if result else ""}
    if has_objective:
        row["objective"] = result.objective if result else np.nan
    row |= {name: float(total) for name, total in totals.items()}
    return row | {"seconds": np.mean(seconds), "left_out": left_out_text(totals)}


def _pooled(criteria: Criteria, data: Data, tested: Ints, predicted: FuzzyArray) -> dict[str, metrics.Total]:
    y = data.y[tested]
    times = np.bincount(tested)[tested]
    weights = (1.0 if data.weights is None else data.weights[tested]) / times
    totals = criteria.totals(y, predicted, weights)
    if times.max() > 1:
        for name, criterion in criteria.built_in.items():
            is_left_out = np.isnan(criterion.rows(y, predicted)) & (weights > 0)
            totals[name].left_out = len(np.unique(tested[is_left_out]))
    return totals


def _fold_scores(
    criteria: Criteria, y: FuzzyArray, weights: Floats | None, test: Ints, predicted: FuzzyArray
) -> dict[str, float]:
    weights = np.ones(len(test)) if weights is None else weights[test]
    if not weights.any():
        return {}
    scores = {name: float(total) for name, total in criteria.totals(y[test], predicted, weights).items()}
    if np.count_nonzero(weights) == 1:  # one row has no variance to explain
        scores |= {name: np.nan for name, criterion in criteria.built_in.items() if criterion is metrics.r2}
    return scores


def _predictions(by_model: dict[Any, list[FuzzyArray]], data: Data, tested: Ints) -> pd.DataFrame:
    """Return a fuzzy column for each model, with the tested rows in the order of the data."""
    order = np.argsort(tested, kind="stable")
    labels = row_labels(data.X if isinstance(data.X, pd.DataFrame) else data.target, len(data))
    columns = {name: FuzzyArray._concat_same_type(folds)[order] for name, folds in by_model.items()}
    return pd.DataFrame(columns, index=labels[tested[order]])


def by_name(listed: list[Any]) -> dict[str, Any]:
    listed = [each for entry in listed for each in (IN_ALL if entry == ALL else [entry])]
    named = {entry if isinstance(entry, str) else " ".join(repr(entry).split()): entry for entry in listed}
    if len(named) < len(listed):
        raise InputError("Two of the estimators print alike: pass a dict to name them.")
    return named


def _built_in(name: str) -> Any:
    if name not in MODELS:
        raise unknown("method", name, [ALL, *MODELS])
    return getattr(fuzzymodels, MODELS[name])()


def _named(estimators: Mapping[Any, Any], solvers: Sequence[str] | None) -> dict[Any, Any]:
    estimators = {name: _built_in(each) if isinstance(each, str) else each for name, each in estimators.items()}
    if not estimators:
        raise InputError("There is no estimator to compare.")
    for name, estimator in estimators.items():
        refuse_forecaster(estimator, "compare")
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


def _fit_and_predict(
    name: Any, estimator: Any, data: Data, train: Any, test: Any, errors: str | None
) -> Outcome | FuzzyModelsError:
    try:
        started = time.perf_counter()
        fitted = data.fit(estimator, train)
        seconds = time.perf_counter() - started
        return (as_fuzzy(fitted.predict(take(data.X, test))), getattr(final_step(fitted), "result_", None), seconds)
    except FuzzyModelsError as error:
        if errors == "report":
            return error
        raise with_name(name, error) from error


def with_name(name: Any, error: FuzzyModelsError) -> FuzzyModelsError:
    return type(error)(f"{name}: {error}")
