"""Bands with a stated coverage of new rows, by split conformal calibration."""

import math
from copy import deepcopy
from fractions import Fraction
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import check_is_fitted

from fuzzymodels import metrics
from fuzzymodels.analysis.resampling import Data, final_step, take
from fuzzymodels.arrays import Floats
from fuzzymodels.checks import check_number
from fuzzymodels.errors import InputError
from fuzzymodels.numbers.array import FuzzyArray
from fuzzymodels.numbers.construct import as_fuzzy, interval
from fuzzymodels.numbers.trapezoid import Trapezoid

_FLOOR = 0.05  # as a share of the mean width
_MARGIN = 1e-12  # keeps a row that ties with the chosen score from falling out by rounding


class ConformalRegressor(RegressorMixin, BaseEstimator):  # type: ignore[misc]
    """Fit `estimator` on part of the rows, and stretch its supports until they cover enough of the rest.

    If new rows are exchangeable with these, each falls in its interval with probability at least
    `coverage`, whatever the distribution. The interval is centre - t (L + f) to centre + t (R + f), where L
    and R reach to the ends of the predicted support, `floor_` f keeps a zero spread stretchable, and
    `stretch_` t is calibrated.
    """

    def __init__(
        self, estimator: Any, coverage: float = 0.9, *, calibration_size: float = 0.3, random_state: int | None = 0
    ) -> None:
        self.estimator = estimator
        self.coverage = coverage
        self.calibration_size = calibration_size
        self.random_state = random_state

    def fit(self, X: Any, y: Any) -> Self:
        check_number("calibration_size", self.calibration_size, 1e-9, 1)
        data, share = _crisp_data(X, y), Fraction(str(self.calibration_size))
        held_out, needed = math.floor(share * len(data)), rows_needed(self.coverage)
        if held_out < needed:
            raise InputError(
                f"A coverage of {self.coverage:g} needs {needed} calibration rows, but there are {held_out}. With "
                f"calibration_size={self.calibration_size:g}, that takes {math.ceil(needed / share)} rows in all."
            )
        order = np.random.default_rng(self.random_state).permutation(len(data))
        train, rest = np.sort(order[held_out:]), order[:held_out]
        return self._calibrate(data.fit(self.estimator, train), take(data.X, rest), data.y.center[rest])

    def predict(self, X: Any) -> FuzzyArray:
        """An interval for each row."""
        check_is_fitted(self)
        intervals: FuzzyArray = interval(*self.stretched(as_fuzzy(self.estimator_.predict(X))))
        return intervals

    def stretched(self, prediction: Trapezoid[Any]) -> tuple[Any, Any]:
        """The ends of the interval for a prediction of the inner estimator."""
        center, below, above = _reach(prediction, self.floor_)
        return center - self.stretch_ * below, center + self.stretch_ * above

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R^2 in Xu and Li's distance, as for every estimator; narrower intervals score higher."""
        return float(metrics.r2(y, self.predict(X), sample_weight))

    def _calibrate(self, fitted: Any, X: Any, y: Floats) -> Self:
        # The floor comes from the training rows alone, or the calibration rows would not be exchangeable.
        final = final_step(fitted)
        width = final.statistics_["TU"] / final.total_weight_ if hasattr(final, "statistics_") else 0.0
        floor = _FLOOR * width or 1.0
        center, below, above = _reach(as_fuzzy(fitted.predict(X)), floor)
        scores = np.maximum((center - y) / below, (y - center) / above)
        rank = math.ceil((len(y) + 1) * Fraction(str(self.coverage)))
        self.stretch_ = float(np.partition(scores, rank - 1)[rank - 1] * (1 + _MARGIN))
        self.estimator_, self.floor_, self.n_calibration_ = fitted, float(floor), len(y)
        return self


def calibrate(fitted: Any, X: Any, y: Any, coverage: float = 0.9) -> ConformalRegressor:
    """Calibrate an estimator that is already fitted, on rows that it was not fitted on."""
    data, needed = _crisp_data(X, y), rows_needed(coverage)
    if len(data) < needed:
        raise InputError(f"A coverage of {coverage:g} needs {needed} calibration rows, but there are {len(data)}.")
    return ConformalRegressor(fitted, coverage)._calibrate(deepcopy(fitted), data.X, data.y.center)


def rows_needed(coverage: float) -> int:
    check_number("coverage", coverage, 1e-9, 1)
    exact = Fraction(str(coverage))
    return math.ceil(exact / (1 - exact))


def _crisp_data(X: Any, y: Any) -> Data:
    data = Data(X, y, None)
    if data.y.area.any():
        raise InputError("Calibration needs a crisp outcome, but y is fuzzy. Use y's centre, for example.")
    return data


def _reach(prediction: Trapezoid[Any], floor: float) -> tuple[Any, Any, Any]:
    center, (low, high) = prediction.center, prediction.support
    return center, center - low + floor, high - center + floor
