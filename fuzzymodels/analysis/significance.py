"""Each input gets the conditional permutation test of Berrett, Wang, Barber and Samworth (2020)."""

from copy import copy
from typing import Any

import numpy as np
import pandas as pd

from fuzzymodels import metrics
from fuzzymodels.analysis.permutations import Shuffler, encoded
from fuzzymodels.analysis.resampling import Data, for_refits, refuse_forecaster, run_all
from fuzzymodels.common.arrays import Ints
from fuzzymodels.common.checks import check_number
from fuzzymodels.common.errors import FuzzyModelsError
from fuzzymodels.common.pipelines import final_step
from fuzzymodels.common.tables import ResultTable
from fuzzymodels.core.capabilities import capability
from fuzzymodels.data.inputs import Features, as_table

_TIE = 1e-9  # in R^2


def significance(
    estimator: Any,
    X: Any,
    y: Any,
    n_resamples: int = 999,
    *,
    random_state: int | None = 0,
    sample_weight: Any = None,
    n_jobs: int | None = None,
) -> ResultTable:
    """Return, for each input, the p-value of "it says nothing about y that the other inputs do not".

    The statistic is the fit's R^2, and `r2_gain` is by how much that exceeds its mean over the permutations.
    A refit that fails counts against the input, and in `failed`.
    """
    refuse_forecaster(estimator, "significance")
    check_number("n_resamples", n_resamples, 1, whole=True)
    capability(estimator, "fit", "significance")
    estimator = for_refits(estimator)
    data = Data(X, y, sample_weight)
    data.X = as_table(X)
    rows = data.weighty_rows()
    fitted = data.fit(estimator)
    columns = Features.of(data.X).names
    used = fitted.features_.names if fitted is final_step(fitted) and hasattr(fitted, "features_") else columns
    frame = pd.DataFrame(data.X).iloc[rows]
    values = {name: encoded(frame.iloc[:, columns.index(name)]) for name in used}
    tasks = []
    for name, seed in zip(used, np.random.SeedSequence(random_state).spawn(len(used)), strict=True):
        random = np.random.default_rng(seed)
        shuffler = Shuffler.of(values[name], [values[other] for other in used if other != name], random)
        # Each permutation is as far from this hub as the data is, which makes them all exchangeable.
        hub = shuffler.shuffled(np.arange(len(rows)), random)
        tasks += [(estimator, data, columns.index(name), shuffler, hub, own) for own in seed.spawn(n_resamples)]
    scores = pd.DataFrame(np.reshape(run_all(_permuted_score, tasks, n_jobs, "permuting"), (len(used), n_resamples)))
    observed = _score(fitted, data)
    as_good = n_resamples - (scores < observed - _TIE).sum(axis=1)
    table = {"r2_gain": observed - scores.mean(axis=1), "p_value": (1 + as_good) / (1 + n_resamples)}
    table |= {"resamples": scores.count(axis=1), "failed": scores.isna().sum(axis=1)}
    inputs = pd.Index(used, dtype=object, name="input")
    return ResultTable({name: column.to_numpy() for name, column in table.items()}, inputs)


def _permuted_score(
    estimator: Any, data: Data, column: int, shuffler: Shuffler, hub: Ints, seed: np.random.SeedSequence
) -> float:
    rows = data.weighty_rows()[shuffler.line]
    order = np.arange(len(data))
    order[rows] = rows[shuffler.shuffled(hub, np.random.default_rng(seed))]
    permuted = copy(data)
    permuted.X = data.X.copy()
    if isinstance(data.X, pd.DataFrame):
        permuted.X.isetitem(column, data.X.iloc[:, column].array.take(order))
    else:
        permuted.X[:, column] = data.X[order, column]
    try:
        return _score(permuted.fit(estimator), permuted)
    except FuzzyModelsError:
        return np.nan


def _score(fitted: Any, data: Data) -> float:
    return float(metrics.r2(data.y, fitted.predict(data.X), data.weights))
