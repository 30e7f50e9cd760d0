"""Percentile intervals from refits on resampled rows."""

import warnings
from collections import Counter
from typing import Any

import numpy as np
import pandas as pd

from fuzzymodels.analysis.capabilities import capability
from fuzzymodels.analysis.resampling import Data, final_step, run_all
from fuzzymodels.arrays import Floats
from fuzzymodels.checks import check_number
from fuzzymodels.errors import FuzzyModelsError, SolveError
from fuzzymodels.tables import ResultTable


def bootstrap(
    estimator: Any,
    X: Any,
    y: Any,
    n_resamples: int = 200,
    *,
    level: float = 0.95,
    random_state: int | None = 0,
    sample_weight: Any = None,
    n_jobs: int | None = None,
) -> ResultTable:
    """An interval for each part of each coefficient, and for the most credible h.

    The rows are (term, part). `resamples` counts the refits behind the interval and `failed` those that
    raised, which also gives a warning. The numbers depend on the seed, but not on `n_jobs` or the backend.
    """
    check_number("n_resamples", n_resamples, 2, whole=True)
    check_number("level", level, 1e-9, 1)
    capability(final_step(estimator), "estimates", "bootstrap")
    data = Data(X, y, sample_weight)
    estimates = final_step(data.fit(estimator)).estimates()
    keys = list(estimates)
    seeds = np.random.SeedSequence(random_state).spawn(n_resamples)
    outcomes = run_all(_refit, [(estimator, data, keys, seed) for seed in seeds], n_jobs, "bootstrap")
    draws = np.array([outcome for outcome in outcomes if not isinstance(outcome, str)])
    failures = Counter(outcome for outcome in outcomes if isinstance(outcome, str))
    if failures:
        report = f"{failures.total()} of {n_resamples} resamples failed. Most often: {failures.most_common(1)[0][0]}"
        if len(draws) < 2:
            raise SolveError(report)
        warnings.warn(report, stacklevel=2)
    low, high = np.quantile(draws, [(1 - level) / 2, (1 + level) / 2], axis=0)
    columns = {"estimate": list(estimates.values()), "low": low, "high": high, "std": draws.std(axis=0, ddof=1)}
    index = pd.MultiIndex.from_tuples(keys, names=["term", "part"])
    return ResultTable(columns | {"resamples": len(draws), "failed": failures.total()}, index=index)


def _refit(estimator: Any, data: Data, keys: list[Any], seed: np.random.SeedSequence) -> Floats | str:
    """The values on one resample, or why there are none."""
    rows = data.weighty_rows()
    try:
        fitted = final_step(data.fit(estimator, np.random.default_rng(seed).choice(rows, len(rows))))
    except FuzzyModelsError as error:
        return str(error)
    estimates = fitted.estimates()
    if list(estimates) != keys:
        return "The resample gave other terms or parts than the full data."
    return np.array(list(estimates.values()))
