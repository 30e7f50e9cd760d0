"""Any fit of a distance becomes robust when it is repeated with weights that fall with each row's distance."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from fuzzymodels.common.arrays import Bools, Floats
from fuzzymodels.common.errors import InputError
from fuzzymodels.data.sample import Sample
from fuzzymodels.search.trimmed_starts import proposed_distances, weighted_median

ROBUST_LOSSES = ("bisquare", "huber", "trimmed")
_NORMAL_MEDIAN = 0.6745  # This is the median of |e| for a standard normal e.
_HUBER, _BISQUARE = 1.345, 4.685  # These give 95% efficiency for normal errors.
_CONVERGED = 1e-3  # The reweighting ends when no weight changes by more.
_MOST_ROUNDS = 50
_LEAST_DISTANCE = 1e-7  # A distance below this share of y is rounding.
_LEAST_GAIN = 1e-9  # A step of the trimmed fit must lower the loss by this share.
_ENOUGH_FOR_A_START = 1e-3  # This replaces that share where the trimmed fit only starts the bisquare.
_FEW_ROWS = 100
_SWAPPED = 3  # This many rows on each side of the boundary are tried in swaps.
_CLOSE = 0.1  # A start is pursued if its first loss is within this share of the best.


class Trial(NamedTuple):
    """This is a fit with these robust `weights`, and each row's distance from it. `fit` is the caller's own."""

    weights: Floats
    distances: Floats
    fit: Any


@dataclass
class Reweighting:
    """`refit(weights, near)` fits with the sample's weights times these. It may start from the trial `near`."""

    loss: str
    sample: Sample
    refit: Callable[[Floats, Trial | None], Trial]
    random: np.random.Generator
    keep: float | None = None
    is_late: Callable[[], bool] = lambda: False
    scale: float | None = None  # The bisquare holds the trimmed fit's. Huber's loss finds it anew in each round.

    def run(self, plain: Trial) -> Trial:
        """Go from the fit of all rows to the robust fit."""
        if self.loss == "huber":
            return self.converged(plain)
        trimmed = self._best_trimmed(plain)
        if self.loss == "trimmed":
            return trimmed
        self.scale = self._scale(trimmed.distances)
        return self.converged(trimmed)

    def converged(self, trial: Trial) -> Trial:
        """Reweight until the weights stay."""
        if self.loss == "trimmed":
            return self._concentrated(trial)
        for _ in range(_MOST_ROUNDS):
            size = trial.distances / (self.scale or self._scale(trial.distances))
            if self.loss == "huber":
                weights = _HUBER / np.maximum(size, _HUBER)
            else:
                weights = np.maximum(1 - (size / _BISQUARE) ** 2, 0) ** 2
            if np.abs(weights - trial.weights).max() < _CONVERGED:
                break
            trial = self.refit(weights, trial)
            if self.is_late():
                break
        return trial

    def are_outliers(self, trial: Trial) -> Bools:
        """Tell which rows have no weight. For Huber's loss, they are those to which the bisquare would give none."""
        return trial.weights <= (_HUBER / _BISQUARE if self.loss == "huber" else 0.0)

    @cached_property
    def kept_weight(self) -> float:
        """The trimmed fit keeps this much. For the default, weights that average below 1 count as their rows."""
        total = float(self.sample.row_weights.sum())
        if self.keep is None:
            count = max(total, len(self.sample))
            return min((count + len(self.sample.terms) + 1) // 2 * (total / count), total)
        if self.keep > total:
            raise InputError(f"keep is {self.keep:g}, but the rows weigh only {total:g} in all.")
        return self.keep

    def _best_trimmed(self, plain: Trial) -> Trial:
        share = self.kept_weight / self.sample.row_weights.sum()
        trials: list[Trial] = []
        for distances in [*proposed_distances(self.sample, share, self.random)[::-1], plain.distances]:
            weights = self._nearest(distances)
            if trials and self.is_late():
                break
            if not any(np.array_equal(weights, trial.weights) for trial in trials):
                trials.append(self.refit(weights, None))
        losses = np.array([self._trimmed_loss(trial) for trial in trials])
        if self.loss == "bisquare":
            return self._concentrated(trials[losses.argmin()], _ENOUGH_FOR_A_START)
        close = [trial for trial, loss in zip(trials, losses, strict=True) if loss <= (1 + _CLOSE) * losses.min()]
        return self._exchanged(min(map(self._concentrated, close), key=self._trimmed_loss))

    def _exchanged(self, trial: Trial) -> Trial:
        """Among few rows, one row moves the fit so much that a swap across the boundary may be better after all."""
        kept, dropped = np.unique(trial.distances[trial.weights > 0]), np.unique(trial.distances[trial.weights == 0])
        if len(kept) > _FEW_ROWS:
            return trial
        for inside, outside in product(kept[-_SWAPPED:], dropped[:_SWAPPED]):
            if self.is_late():
                break
            distances = trial.distances
            swapped = np.select([distances == inside, distances == outside], [outside, inside], distances)
            other = self.refit(self._nearest(swapped), trial)
            if self._trimmed_loss(other) < self._trimmed_loss(trial) * (1 - _LEAST_GAIN):
                return self._exchanged(self._concentrated(other))
        return trial

    def _concentrated(self, trial: Trial, least_gain: float = _LEAST_GAIN) -> Trial:
        """Refit on the nearest rows until those stay."""
        for _ in range(_MOST_ROUNDS):
            weights = self._nearest(trial.distances)
            if np.array_equal(weights, trial.weights) or self.is_late():
                break
            before = self._trimmed_loss(trial)
            trial = self.refit(weights, trial)
            if self._trimmed_loss(trial) >= before * (1 - least_gain):
                break
        return trial

    def _nearest(self, distances: Floats) -> Floats:
        """Return 1 for the rows that are kept. Rows that tie for the last place share it, unless they fit exactly."""
        weights = self.sample.row_weights
        order = np.argsort(distances)
        place = np.searchsorted(weights[order].cumsum(), self.kept_weight * (1 - _LEAST_GAIN))
        last = distances[order[min(int(place), len(order) - 1)]]
        if last <= self._rounding:
            return np.where(distances <= self._rounding, 1.0, 0.0)
        is_tied = np.abs(distances - last) <= _LEAST_GAIN * last
        is_nearer = (distances < last) & ~is_tied
        share = min((self.kept_weight - weights[is_nearer].sum()) / weights[is_tied].sum(), 1.0)
        return np.select([is_nearer, is_tied], [1.0, share], 0.0)

    def _trimmed_loss(self, trial: Trial) -> float:
        return float((self.sample.row_weights * self._nearest(trial.distances)) @ trial.distances**2)

    def _scale(self, distances: Floats) -> float:
        median = float(weighted_median(distances, self.sample.row_weights))
        return max(median, self._rounding) / _NORMAL_MEDIAN or float(distances.mean()) or 1.0

    @cached_property
    def _rounding(self) -> float:
        y = self.sample.y
        return _LEAST_DISTANCE * float(weighted_median(np.abs(y.center) + y.area, self.sample.row_weights))
