"""The conditional permutation test of Berrett, Wang, Barber and Samworth (2020), for each input.

A plain shuffle would also cut an input's ties to the other inputs. Here two rows swap their values with the odds
that a model of this input, given the others, puts on the swap. So a category stays one, and a fuzzy input stays whole.
"""

from collections.abc import Callable
from copy import copy
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_numeric_dtype
from sklearn.linear_model import LogisticRegression

from fuzzymodels import metrics
from fuzzymodels.analysis.resampling import Data, final_step, run_all
from fuzzymodels.arrays import Floats, Ints
from fuzzymodels.checks import check_number
from fuzzymodels.data.inputs import Features, as_table
from fuzzymodels.errors import FuzzyModelsError, InputError
from fuzzymodels.numbers.array import FuzzyArray
from fuzzymodels.tables import ResultTable

_SWEEPS = 50  # in each, every row is offered one swap
_STRETCH = 10.0  # of the inputs; it weakens the penalty that keeps the odds finite where they separate the levels
_LEAST_VARIANCE = 1e-12  # of a standardised input, given the others
_TIE = 1e-9  # in R^2


@dataclass(frozen=True)
class _Odds:
    """Value i has the log likelihood `values[i] @ rows[k]` in row k, apart from terms that no swap changes."""

    values: Floats
    rows: Floats

    def shuffled(self, order: Ints, random: np.random.Generator) -> Ints:
        order, pairs = order.copy(), len(order) // 2
        for _ in range(_SWEEPS):
            a, b = random.permutation(len(order))[: 2 * pairs].reshape(2, pairs)
            log_odds = ((self.values[order[b]] - self.values[order[a]]) * (self.rows[a] - self.rows[b])).sum(axis=1)
            swaps = random.logistic(size=pairs) < log_odds
            a, b = a[swaps], b[swaps]
            order[a], order[b] = order[b], order[a]
        return order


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
    """For each input, the p-value of "it says nothing about y that the other inputs do not".

    The statistic is the fit's R^2, and `r2_gain` is by how much that exceeds its mean over the permutations.
    A refit that fails counts against the input, and in `failed`.
    """
    check_number("n_resamples", n_resamples, 1, whole=True)
    if isinstance(estimator, type) or not hasattr(estimator, "fit"):
        raise InputError(f"significance needs an estimator such as fm.TanakaRegressor(), not {estimator!r}.")
    data = Data(X, y, sample_weight)
    data.X, rows = as_table(X), data.weighty_rows()
    fitted, columns = data.fit(estimator), Features.of(data.X).names
    used = fitted.features_.names if fitted is final_step(fitted) and hasattr(fitted, "features_") else columns
    frame = pd.DataFrame(data.X).iloc[rows]
    encoded = {name: _encoded(frame.iloc[:, columns.index(name)]) for name in used}
    tasks = []
    for name, seed in zip(used, np.random.SeedSequence(random_state).spawn(len(used)), strict=True):
        odds = _odds(encoded[name], [values for other, values in encoded.items() if other != name])
        # Each permutation is as far from this hub as the data is, which makes them all exchangeable.
        hub = odds.shuffled(np.arange(len(rows)), np.random.default_rng(seed))
        tasks += [(estimator, data, columns.index(name), odds.shuffled, hub, own) for own in seed.spawn(n_resamples)]
    scores = pd.DataFrame(np.reshape(run_all(_permuted_score, tasks, n_jobs, "permuting"), (len(used), -1)))
    observed = _score(fitted, data)
    as_good = n_resamples - (scores < observed - _TIE).sum(axis=1)
    table = {"r2_gain": observed - scores.mean(axis=1), "p_value": (1 + as_good) / (1 + n_resamples)}
    table |= {"resamples": scores.count(axis=1), "failed": scores.isna().sum(axis=1)}
    inputs = pd.Index(used, dtype=object, name="input")
    return ResultTable({name: column.to_numpy() for name, column in table.items()}, inputs)


def _encoded(column: pd.Series) -> Any:
    """Standardised centres as one column of floats, or a column of flags for each level."""
    if not (isinstance(column.array, FuzzyArray) or (is_numeric_dtype(column) and column.nunique() > 2)):
        return pd.get_dummies(pd.factorize(column)[0]).to_numpy()
    values = column.array.center if isinstance(column.array, FuzzyArray) else column.to_numpy(dtype=float)
    return np.nan_to_num((values - np.nanmean(values)) / (np.nanstd(values) or 1.0))[:, None]


def _odds(values: Any, others: list[Any]) -> _Odds:
    """From a normal linear model for a number, and a logistic one for a category."""
    design = np.column_stack([np.ones(len(values)), *others])
    if values.dtype != bool:
        slopes, _, rank, _ = np.linalg.lstsq(design, values)
        variance = np.square(values - design @ slopes).sum() / max(len(values) - rank, 1)
        return _Odds(values, design @ slopes / max(variance, _LEAST_VARIANCE))
    if values.shape[1] == 1:
        return _Odds(1.0 * values, 1.0 * values)
    model = LogisticRegression(max_iter=10_000).fit(_STRETCH * design, values.argmax(axis=1))
    return _Odds(1.0 * values, np.log(np.maximum(model.predict_proba(_STRETCH * design), np.finfo(float).tiny)))


def _permuted_score(
    estimator: Any, data: Data, column: int, shuffled: Callable[..., Ints], hub: Ints, seed: np.random.SeedSequence
) -> float:
    rows, order = data.weighty_rows(), np.arange(len(data))
    order[rows] = rows[shuffled(hub, np.random.default_rng(seed))]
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
