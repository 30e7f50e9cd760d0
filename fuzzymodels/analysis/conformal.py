"""Split conformal calibration gives bands with a stated coverage of new rows."""

import math
from copy import deepcopy
from dataclasses import KW_ONLY
from fractions import Fraction
from typing import Any, Self

import numpy as np

from fuzzymodels.analysis.resampling import Data, refuse_forecaster, take
from fuzzymodels.common.arrays import Floats
from fuzzymodels.common.checks import check_number
from fuzzymodels.common.errors import InputError
from fuzzymodels.common.pipelines import final_step
from fuzzymodels.common.tables import Remark
from fuzzymodels.core.estimator import Details, Estimator
from fuzzymodels.core.wrapper import FinalFit, Wrapper
from fuzzymodels.numbers.construct import as_fuzzy
from fuzzymodels.numbers.trapezoid import Trapezoid

_FLOOR = 0.05  # as a share of the mean width
_MARGIN = 1e-12  # keeps a row that ties with the chosen score from falling out by rounding


class ConformalRegressor(Wrapper):
    """This fits `estimator` on part of the rows, and stretches its supports until they cover enough of the rest.

    If new rows are exchangeable with these, each falls in its interval with probability at least
    `coverage`, whatever the distribution. The interval is centre - t (L + f) to centre + t (R + f), where L
    and R reach to the ends of the predicted support, `floor_` f keeps a zero spread stretchable, and
    `stretch_` t is calibrated.
    """

    title = "Calibrated intervals"

    estimator: Any
    coverage: float = 0.9
    _: KW_ONLY
    calibration_size: float = 0.3
    random_state: int | None = 0

    def final_fit(self, X: Any, y: Any, sample_weight: Any = None) -> tuple[Any, ...]:
        return self._split(X, y, sample_weight)[0]

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        final, held_out = self._split(X, y, sample_weight)
        return self._calibrate(final.fitted(), *held_out)

    def fit_from(self, model: Any, X: Any, y: Any, sample_weight: Any = None) -> Self:
        final, held_out = self._split(X, y, sample_weight)
        return self._calibrate(final.fitted_from(model), *held_out)

    def output(self, prediction: Trapezoid[Any]) -> Trapezoid[Any]:
        """Return the interval for a prediction of the inner estimator."""
        center, below, above = _reach(prediction, self.floor_)
        return Trapezoid(center - self.stretch_ * below, center + self.stretch_ * above, 0.0, 0.0)

    def details(self) -> Details:
        lines, notes = super().details()
        rows = f", from {self.n_calibration_} other rows"
        return lines | {"coverage": Remark(self.coverage), "stretch": Remark(self.stretch_, rows)}, notes

    def _split(self, X: Any, y: Any, sample_weight: Any) -> tuple[FinalFit, tuple[Any, Floats]]:
        """Return the fit to the training rows, and the inputs and outcomes of the others."""
        refuse_forecaster(self.estimator, "Calibration")
        if sample_weight is not None:
            raise InputError("Calibration takes no sample weights, since its rows must be exchangeable.")
        check_number("calibration_size", self.calibration_size, 1e-9, 1)
        data = _crisp_data(X, y)
        share = Fraction(str(self.calibration_size))
        held_out = math.floor(share * len(data))
        needed = rows_needed(self.coverage)
        if held_out < needed:
            raise InputError(
                f"A coverage of {self.coverage:g} needs {needed} calibration rows, but there are {held_out}. With "
                f"calibration_size={self.calibration_size:g}, that takes {math.ceil(needed / share)} rows in all."
            )
        order = np.random.default_rng(self.random_state).permutation(len(data))
        train, rest = np.sort(order[held_out:]), order[:held_out]
        if isinstance(self.estimator, Estimator):  # beside rows of weight 0, the others keep their positions
            final = FinalFit(self.estimator, data.X, data.target, np.bincount(train, minlength=len(data)))
        else:
            final = FinalFit(self.estimator, take(data.X, train), take(data.target, train))
        return final, (take(data.X, rest), data.y.center[rest])

    def _calibrate(self, fitted: Any, X: Any, y: Floats) -> Self:
        # The floor comes from the training rows alone, or the calibration rows would not be exchangeable.
        final = final_step(fitted)
        width = final.statistics_["TU"] / final.total_weight_ if hasattr(final, "statistics_") else 0.0
        floor = _FLOOR * width or 1.0
        center, below, above = _reach(as_fuzzy(fitted.predict(X)), floor)
        scores = np.maximum((center - y) / below, (y - center) / above)
        rank = math.ceil((len(y) + 1) * Fraction(str(self.coverage)))
        self.stretch_ = float(np.partition(scores, rank - 1)[rank - 1] * (1 + _MARGIN))
        self.estimator_ = fitted
        self.floor_ = float(floor)
        self.n_calibration_ = len(y)
        return self


def calibrate(fitted: Any, X: Any, y: Any, coverage: float = 0.9) -> ConformalRegressor:
    """Calibrate an estimator that is already fitted, on rows that it was not fitted on."""
    refuse_forecaster(fitted, "calibrate")
    data = _crisp_data(X, y)
    needed = rows_needed(coverage)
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
