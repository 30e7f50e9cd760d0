"""A forecaster fits one copy of an estimator for each step ahead."""

from collections.abc import Sequence
from dataclasses import KW_ONLY
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.utils.validation import check_is_fitted

from fuzzymodels.common.arrays import Ints
from fuzzymodels.common.checks import check_flag, check_number
from fuzzymodels.common.errors import FuzzyModelsError, InputError
from fuzzymodels.common.pipelines import final_step
from fuzzymodels.common.tables import NumberFormat
from fuzzymodels.core.estimator import Estimator
from fuzzymodels.core.parameters import Parameterised
from fuzzymodels.forecasting.lags import Lags, joined
from fuzzymodels.forecasting.series import as_frame, checked_series, has_labels, inputs_at
from fuzzymodels.forecasting.summary import ForecastSummary
from fuzzymodels.forecasting.timeline import Spacing, is_same_kind, shown, time_labels
from fuzzymodels.numbers.array import FuzzyArray

_FEWEST_ROWS = 2  # of a regression


class Forecaster(Parameterised):
    """This forecasts a crisp, interval or fuzzy series from its own past, and from other inputs.

    estimator     any estimator; one that takes only crisp inputs gets the centres of the lags
    lags          m for the last m observations, or a list such as [1, 2, 12], in which 12 is a season
    steps         how many periods ahead to forecast
    differences   1 fits the change from the last centre, and 0 the series itself
    consecutive   whether each row follows the one before even if their labels have a gap, as with trading days

    Each step has its own fit in `estimators_`, since a band that was fed its own centres would ignore its earlier
    errors. `recent_` holds the last observations, as many as the lags need. See docs/forecasting.md.

    >>> import fuzzymodels as fm
    >>> fm.Forecaster(fm.LeastSquaresRegressor(), lags=1, steps=2).fit([1, 2, 4, 8]).forecast().index.tolist()
    [4, 5]
    """

    estimator: Any
    lags: int | Sequence[int] = 1
    steps: int = 1
    differences: int = 0
    _: KW_ONLY
    consecutive: bool = False

    def fit(self, y: Any, X: Any = None) -> Self:
        """Fit to the series y. A row of X holds what is known in advance about the period of that label."""
        series = checked_series(y, X)
        others = None if X is None else inputs_at(X, series.index)
        regressions = self.regressions(series, others)
        spacing = self.spacing(series.index)
        self.estimators_ = [fitted_step(self.estimator, *data, step) for step, data in enumerate(regressions, 1)]
        self.lags_ = Lags.of(self.lags, self.differences)
        self.spacing_ = spacing
        self.recent_ = series.iloc[-max(map(self.lags_.reach, range(1, self.steps + 1))) :].copy()
        self.inputs_ = [] if others is None else others.columns.tolist()
        self.has_fuzzy_lags_ = _has_fuzzy_lags(self.estimator, series)
        self.n_periods_ = len(series)
        return self

    def forecast(self, X: Any = None, *, y: Any = None) -> pd.Series:
        """Return the next `steps` values, under the labels that continue the series.

        X has the other inputs of those periods. With newer observations y, the forecasts start from the last of
        them, without a refit. y may be the whole series, or only what has followed the fitted one.
        """
        check_is_fitted(self)
        series = self.recent_ if y is None else self._continued(checked_series(y))
        labels = self._next_labels(series.index, X)
        others = self._other_inputs(X, labels)
        origin = np.array([len(series) - 1])
        values = []
        for row in range(len(labels)):
            own = None if others is None else others.iloc[[row]]
            values.append(self._predicted(series.array, origin, row + 1, own, labels[[row]]))
        return pd.Series(FuzzyArray._concat_same_type(values), index=labels, name=self.recent_.name)

    def fitted_values(self, y: Any, X: Any = None, step: int = 1) -> pd.Series:
        """Return what this fit predicts for each period of y from `step` periods before, where y has the lags."""
        check_is_fitted(self)
        check_number("step", step, 1, len(self.estimators_) + 1, whole=True)
        series = checked_series(y, X)
        if not self.consecutive:
            self.spacing_.refuse_gaps(series.index)
        origins = self.lags_.origins(len(series), step)
        if not len(origins):
            raise InputError(f"The lags need {self.lags_.reach(step) + step} observations, but y has {len(series)}.")
        others = self._other_inputs(X, series.index)
        own = None if others is None else others.iloc[origins + step]
        labels = series.index[origins + step]
        return pd.Series(self._predicted(series.array, origins, step, own, labels), index=labels, name=series.name)

    def summary(self, *, float_format: NumberFormat = None) -> ForecastSummary:
        """Return the settings and each step's summary, as text that also exports."""
        check_is_fitted(self)
        return ForecastSummary.of(self, float_format)

    # A backtest shares the following steps with `fit`.

    def regressions(self, series: pd.Series, others: pd.DataFrame | None) -> list[tuple[pd.DataFrame, pd.Series]]:
        """Return the inputs and the targets of each step, for a checked series and the other inputs in its rows."""
        self.check_length(len(series))
        lags = Lags.of(self.lags, self.differences)
        is_fuzzy = series.array.area.any()
        if is_fuzzy and not isinstance(final_step(self.estimator), Estimator):
            raise InputError(f"The series is fuzzy, but {self.estimator!r} predicts crisp numbers. Defuzzify it.")
        as_centers = not _has_fuzzy_lags(self.estimator, series)
        name = f"{series.name}_change" if self.differences else series.name
        regressions = []
        for step in range(1, self.steps + 1):
            origins = lags.origins(len(series), step)
            labels = series.index[origins + step]
            own = None if others is None else others.iloc[origins + step]
            inputs = joined(lags.inputs(series.array, origins, step, as_centers=as_centers), own, labels)
            targets = lags.targets(series.array, origins, step)
            regressions.append((inputs, pd.Series(targets if is_fuzzy else targets.center, index=labels, name=name)))
        return regressions

    def check_length(self, length: int) -> None:
        """Raise InputError for a parameter that cannot be used, or for too short a series."""
        if isinstance(self.estimator, type) or not hasattr(self.estimator, "predict"):
            raise InputError(f"Forecaster needs an estimator such as fm.TanakaRegressor(), not {self.estimator!r}.")
        check_number("steps", self.steps, 1, whole=True)
        check_flag("consecutive", self.consecutive)
        needed = Lags.of(self.lags, self.differences).reach(self.steps) + self.steps + _FEWEST_ROWS - 1
        if length < needed:
            raise InputError(
                f"A fit with lags={self.lags} and steps={self.steps} needs at least {needed} observations, "
                f"but has {length}."
            )

    def spacing(self, labels: pd.Index) -> Spacing:
        """Return the spacing of the labels, and refuse gaps unless the rows are consecutive."""
        spacing = Spacing.of(labels)
        if not self.consecutive:
            spacing.refuse_gaps(labels)
        return spacing

    def _predicted(self, y: FuzzyArray, origins: Ints, step: int, others: Any, labels: pd.Index) -> FuzzyArray:
        lagged = self.lags_.inputs(y, origins, step, as_centers=not self.has_fuzzy_lags_)
        predicted = self.estimators_[step - 1].predict(joined(lagged, others, labels))
        return self.lags_.levels(predicted, y[origins].center)

    def _continued(self, newer: pd.Series) -> pd.Series:
        """Return the observations that the lags need: the newer ones, and before them those of the fit."""
        known, needed = self.recent_, len(self.recent_)
        if not is_same_kind(known.index, newer.index):
            raise InputError(
                f"y is labelled like {shown(newer.index[-1])}, but the fitted series like {shown(known.index[-1])}."
            )
        if len(newer) < needed:
            if getattr(newer.index, "tz", None):
                known = known.tz_convert(newer.index.tz)
            newer = pd.concat([known[known.index < newer.index[0]], newer])
        if len(newer) < needed:
            raise InputError(
                f"The lags need {needed} observations. Pass that many, or label the new ones so that they follow "
                f"{shown(known.index[-1])}."
            )
        if not self.consecutive:
            self.spacing_.refuse_gaps(newer.index)
        return newer

    def _next_labels(self, labels: pd.Index, X: Any) -> pd.Index:
        """Return the labels of the forecasts. Where rows may skip labels, X knows best which come next."""
        count = len(self.estimators_)
        if self.consecutive and X is not None and has_labels(frame := as_frame(X)):
            own = time_labels(frame.index, "X")
            if is_same_kind(own, labels) and len(later := own[own > labels[-1]]) >= count:
                return later[:count].rename(labels.name)
        return self.spacing_.after(labels, count)

    def _other_inputs(self, X: Any, labels: pd.Index) -> pd.DataFrame | None:
        if not self.inputs_:
            if X is not None:
                raise InputError("The forecaster was fitted without X. Pass newer observations as y=.")
            return None
        if X is None:
            raise InputError(
                f"The forecaster was fitted with the inputs {self.inputs_}, so it needs X for {shown(labels[0])} "
                f"to {shown(labels[-1])}."
            )
        frame = inputs_at(X, labels)
        if isinstance(X, np.ndarray | list) and frame.shape[1] == len(self.inputs_):
            return frame.set_axis(self.inputs_, axis="columns")
        if missing := [name for name in self.inputs_ if name not in frame]:
            raise InputError(f"X lacks the columns {missing}, which the forecaster was fitted on.")
        return frame[self.inputs_]


def fitted_step(estimator: Any, inputs: pd.DataFrame, targets: pd.Series, step: int) -> Any:
    try:
        return clone(estimator).fit(inputs, targets)
    except FuzzyModelsError as error:
        raise type(error)(f"Step {step}, fitted up to {shown(targets.index[-1])}: {error}") from error


def _has_fuzzy_lags(estimator: Any, series: pd.Series) -> bool:
    return bool(getattr(estimator, "takes_fuzzy_inputs", False) and series.array.area.any())
