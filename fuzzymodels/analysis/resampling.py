"""This module refits on parts of the data, through joblib."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from sklearn.base import clone

from fuzzymodels.common.arrays import Floats
from fuzzymodels.common.checks import check_aligned, checked_weights, row_labels
from fuzzymodels.common.errors import InputError
from fuzzymodels.common.pipelines import final_step, weight_keyword
from fuzzymodels.common.progress import progress
from fuzzymodels.data.frames import other_frame
from fuzzymodels.data.inputs import as_table, checked_output

Outcome = TypeVar("Outcome")


class Data:
    """This holds X, y and weights that belong together. Pipelines may need X as given, so it is not encoded."""

    def __init__(self, X: Any, y: Any, sample_weight: Any) -> None:
        other = other_frame(X)
        is_other_table = hasattr(other, "columns")
        table = as_table(other if is_other_table else X)
        self.X = other.to_native() if is_other_table else table
        self.y = checked_output(y, table)
        if isinstance(y, pd.Series):
            self.target = y
        else:
            self.target = self.y if self.y.area.any() else self.y.center
        check_aligned(X=table, y=y, sample_weight=sample_weight)
        self.weights: Floats | None = checked_weights(sample_weight, row_labels(table, len(table)))

    def __len__(self) -> int:
        return len(self.y)

    def fit(self, estimator: Any, rows: Any = slice(None)) -> Any:
        """Return a clone of the estimator, fitted on the rows."""
        weights = {} if self.weights is None else {weight_keyword(estimator): self.weights[rows]}
        return clone(estimator).fit(take(self.X, rows), take(self.target, rows), **weights)

    def weighty_rows(self) -> Any:
        return np.arange(len(self)) if self.weights is None else np.flatnonzero(self.weights)


def take(data: Any, rows: Any) -> Any:
    if (other := other_frame(data)) is not None:
        return other[np.arange(len(other))[rows]].to_native()
    return data.iloc[rows] if isinstance(data, pd.Series | pd.DataFrame) else data[rows]


def refuse_forecaster(estimator: Any, analysis: str) -> None:
    if hasattr(estimator, "forecast"):
        raise InputError(
            f"{analysis} takes the rows to be independent, which the periods of a {type(estimator).__name__}'s series "
            "are not. Test its forecasts with fm.backtest."
        )


def for_refits(estimator: Any) -> Any:
    """Return a clone that makes no proof unless one was asked for. A proof takes seconds, and no refit shows it."""
    twin = clone(estimator)
    if getattr(final_step(twin), "prove", None) == "auto":
        final_step(twin).set_params(prove=False)
    return twin


def run_all(
    task: Callable[..., Outcome], arguments: Sequence[Any], n_jobs: int | None, description: str
) -> list[Outcome]:
    """Return `task(*each)` for each of `arguments`, in order, on whichever joblib backend is active."""
    outcomes = []
    with progress(len(arguments), description) as bar:
        parallel = Parallel(n_jobs=n_jobs, return_as="generator")
        for outcome in parallel(delayed(task)(*each) for each in arguments):
            outcomes.append(outcome)
            bar.update()
    return outcomes
