"""A comparison keeps its scores by fold, and tells whether its differences exceed their noise."""

from collections.abc import Callable, Hashable, Mapping
from typing import ClassVar

import numpy as np
import pandas as pd

from fuzzymodels.analysis.criteria import Criteria
from fuzzymodels.common.errors import InputError, unknown
from fuzzymodels.common.tables import ResultTable

Scorers = Mapping[tuple[Hashable, int], Callable[[], dict[str, float]]]  # by model and fold; called only on demand


class Comparison(ResultTable):
    """`compare` returns this table, which has a row for each estimator."""

    _metadata: ClassVar[list[str]] = ["_scorers", "_test_share", "_criteria", "predictions"]
    predictions: pd.DataFrame | None = None
    _scorers: Scorers | None = None

    def set_folds(self, scorers: Scorers, test_share: float, criteria: Criteria) -> None:
        """`test_share` is the number of held-out rows for each training row."""
        self._scorers = scorers
        self._test_share = test_share
        self._criteria = criteria

    @property
    def folds(self) -> ResultTable:
        """This table has each criterion on each fold's held-out rows."""
        if self._scorers is None:
            raise InputError("Scores by fold need compare(..., cv=).")
        index = pd.MultiIndex.from_tuples(self._scorers, names=["model", "fold"])
        return ResultTable([score() for score in self._scorers.values()], index=index)

    def differences(self, criterion: str = "r2", against: Hashable = None) -> ResultTable:
        """Return each model's mean score over the folds, less that of `against`, by default the best.

        The folds share training rows, so the standard error has Nadeau and Bengio's (2003) correction.
        """
        folds = self.folds
        if criterion not in folds.columns:
            raise unknown("criterion", criterion, folds.columns)
        models = folds.index.unique("model")
        scores = pd.DataFrame(folds[criterion].to_numpy().reshape(len(models), -1).T, columns=models)
        if scores.isna().all(axis=None):
            raise InputError(f"{criterion} is undefined on every fold: use larger folds or another criterion.")
        if against is None:
            greater_is_better = getattr(self._criteria.columns[criterion], "greater_is_better", None)
            if greater_is_better is None:
                raise InputError(f"Only you know whether more of {criterion!r} is better. Name a model with against=.")
            against = scores.mean().idxmax() if greater_is_better else scores.mean().idxmin()
        if against not in models:
            raise unknown("model", against, models)
        paired = scores.sub(scores[against], axis=0)
        error = paired.std() * np.sqrt(1 / paired.count() + self._test_share)
        return ResultTable({criterion: scores.mean(), "difference": paired.mean(), "std_error": error})
