"""A robust T_W fit is found by iteratively reweighted least squares."""

from contextlib import suppress

import numpy as np

from fuzzymodels.common.arrays import Floats
from fuzzymodels.common.errors import LimitError
from fuzzymodels.data.sample import Sample
from fuzzymodels.search.signs import Signs
from fuzzymodels.search.tw.descent import ROUGH, Descent, Point
from fuzzymodels.search.tw.patterns import SignSearch

LOSSES = ("squared", "huber", "bisquare")
_NORMAL_MEDIAN = 0.6745  # of |e| for standard normal e; the constants below then give 95% efficiency
_HUBER, _BISQUARE = 1.345, 4.685
_SETTLED = 1e-3  # the largest change of a weight
_MOST_ROUNDS = 50
_LEAST_SCALE = 1e-7  # as a share of y


def reweighted(
    loss: str, search: SignSearch, sample: Sample, signs: Signs, descent: Descent, point: Point
) -> tuple[Descent, Point, Floats]:
    """Go from the least squares fit to the robust one, and its rows' weights."""
    if loss == "bisquare":  # its weights need a start near the bulk of the rows
        descent, point, _ = _until_converged("huber", search, sample, descent, point)
    weights = _until_converged(loss, search, sample, descent, point)[2]
    # The outliers may have misled the first search, about the signs too.
    with suppress(LimitError):
        descent, point = search.best(sample.weighted(sample.row_weights * weights), signs)
    descent, point, weights = _until_converged(loss, search, sample, descent, point)
    return descent, search.refined(descent, point), weights


def _until_converged(
    loss: str, search: SignSearch, sample: Sample, descent: Descent, point: Point
) -> tuple[Descent, Point, Floats]:
    weights = np.ones(len(sample))
    for _ in range(_MOST_ROUNDS):
        distances = np.sqrt(descent.distance.squared(descent.predictor(point.z).predict(sample.x), sample.y))
        before, weights = weights, _weights(loss, distances, sample)
        descent = descent.on_rows(sample.weighted(sample.row_weights * weights))
        point = descent.run(descent.point(point.z), ROUGH)
        if np.abs(weights - before).max() < _SETTLED or search.solvers.limits.is_up:
            break
    return descent, point, weights


def _weights(loss: str, distances: Floats, sample: Sample) -> Floats:
    """The weight is 1 for a row on the fit, and less the further its distance exceeds the median distance."""
    both = [distances, np.abs(sample.y.center) + sample.y.area]
    median, level = np.quantile(both, 0.5, axis=1, weights=sample.row_weights, method="inverted_cdf")
    size = distances / (max(median, _LEAST_SCALE * level) / _NORMAL_MEDIAN or distances.mean() or 1.0)
    weights: Floats = (
        _HUBER / np.maximum(size, _HUBER) if loss == "huber" else np.maximum(1 - (size / _BISQUARE) ** 2, 0) ** 2
    )
    return weights
