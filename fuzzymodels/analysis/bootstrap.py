"""The bootstrap refits on resampled rows, and for a band also on subsamples (Politis and Romano 1994)."""

import warnings
from collections import Counter
from typing import Any

import numpy as np

from fuzzymodels.analysis.intervals import Draw, Intervals, Key, Resamples
from fuzzymodels.analysis.resampling import Data, for_refits, refuse_forecaster, run_all
from fuzzymodels.common.checks import check_number
from fuzzymodels.common.errors import FuzzyModelsError, SolveError
from fuzzymodels.common.pipelines import final_step
from fuzzymodels.core.capabilities import capability

_SUBSAMPLE_POWER = 0.7  # a subsample has n^0.7 of the n rows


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
) -> Intervals:
    """Return an interval for each part of each coefficient, for a formula's parameters, and for the most credible h.

    The rows are (term, part). One that the data does not identify has no interval. `resamples` counts the refits
    behind the interval and `failed` those that raised, which also gives a warning. The table has `draws` and
    `contrast(weights)`. The numbers depend on the seed, but not on `n_jobs` or the backend.
    """
    refuse_forecaster(estimator, "bootstrap")
    check_number("n_resamples", n_resamples, 2, whole=True)
    check_number("level", level, 1e-9, 1)
    capability(final_step(estimator), "estimates", "bootstrap")
    data = Data(X, y, sample_weight)
    fitted = data.fit(estimator)
    final = final_step(fitted)
    # A pipeline learns all its steps anew.
    estimator = for_refits(fitted.with_same_terms() if hasattr(fitted, "with_same_terms") else estimator)
    keys = list(final.estimates())
    n = len(data.weighty_rows())
    m = _subsample_size(n, len(final.terms_)) if final.is_set_by_extremes else 0
    sizes = [n] * n_resamples
    if m:
        sizes += [m] * n_resamples
    seeds = np.random.SeedSequence(random_state).spawn(len(sizes))
    tasks = [(estimator, data, keys, size, seed) for size, seed in zip(sizes, seeds, strict=True)]
    outcomes = run_all(_refit, tasks, n_jobs, "bootstrap")
    draws, failed = _successes(outcomes[:n_resamples], "resamples")
    subsamples, _ = _successes(outcomes[n_resamples:], f"subsamples of {m} rows")
    full = Draw.of(final.estimates(), final.open_directions())
    known = final.estimate_bounds()
    bounds = np.array([known.get(key, (-np.inf, np.inf)) for key in keys])
    return Intervals.of(keys, Resamples(full, bounds, draws, subsamples, n, m, level), failed)


def _subsample_size(n: int, terms: int) -> int:
    """Return a size that is enough to set a band, but at most half of the rows."""
    return min(max(round(n**_SUBSAMPLE_POWER), 2 * terms), n // 2)


def _successes(outcomes: list[Draw | str], kind: str) -> tuple[list[Draw], int]:
    draws = [outcome for outcome in outcomes if not isinstance(outcome, str)]
    if failures := Counter(outcome for outcome in outcomes if isinstance(outcome, str)):
        report = f"{failures.total()} of {len(outcomes)} {kind} failed. Most often: {failures.most_common(1)[0][0]}"
        if len(draws) < 2:
            raise SolveError(report)
        warnings.warn(report, stacklevel=3)
    return draws, failures.total()


def _refit(estimator: Any, data: Data, keys: list[Key], size: int, seed: np.random.SeedSequence) -> Draw | str:
    """Return the estimates on one resample, or why there are none. A subsample is drawn without replacement."""
    rows = data.weighty_rows()
    chosen = np.random.default_rng(seed).choice(rows, size, replace=size == len(rows))
    try:
        fitted = final_step(data.fit(estimator, chosen))
    except FuzzyModelsError as error:
        return str(error)
    estimates = fitted.estimates()
    if list(estimates) != keys:
        return "The resample gave other terms or parts than the full data."
    # Only aliases count here. To drop the resamples in which a spread is too small to show would bias the rest.
    return Draw.of(estimates, fitted.aliases_)
