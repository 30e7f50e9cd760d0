"""Robust T_W fits, by iteratively reweighted least squares."""

import numpy as np

from fuzzymodels.arrays import Floats
from fuzzymodels.data.sample import Sample
from fuzzymodels.estimators.signs import Signs
from fuzzymodels.estimators.tw_search.descent import ROUGH, Descent, Point
from fuzzymodels.estimators.tw_search.patterns import Search, squared_distances

LOSSES = ("squared", "huber", "bisquare")
_NORMAL_MEDIAN = 0.6745  # of |e| for standard normal e; the constants below then give 95% efficiency


def reweighted(
    loss: str, search: Search, sample: Sample, signs: Signs, descent: Descent, point: Point
) -> tuple[Descent, Point, Floats]:
    """From the least squares fit to the robust one, and its rows' weights."""
    if loss == "bisquare":  # its weights need a start near the bulk of the rows
        descent, point, _ = _until_settled("huber", search, sample, descent, point)
    weights = _until_settled(loss, search, sample, descent, point)[2]
    # The outliers may have misled the first search, about the signs too.
    descent, point = search.best(sample.weighted(sample.row_weights * weights), signs)
    descent, point, weights = _until_settled(loss, search, sample, descent, point)
    return descent, search.refined(descent, point), weights


def _until_settled(
    loss: str, search: Search, sample: Sample, descent: Descent, point: Point
) -> tuple[Descent, Point, Floats]:
    weights = np.ones(len(sample))
    for _ in range(50):
        coefficients = descent.coordinates.fuzzy(descent.coordinates.variables(point.z))
        distances = np.sqrt(squared_distances(descent.distance, coefficients, sample))
        before, weights = weights, _weights(loss, distances, sample)
        descent = search.on_rows(descent, sample.weighted(sample.row_weights * weights))
        point = descent.run(descent.point(point.z), ROUGH)
        if np.abs(weights - before).max() < 1e-3:
            break
    return descent, point, weights


def _weights(loss: str, distances: Floats, sample: Sample) -> Floats:
    """1 for a row on the fit, and less the further its distance exceeds the median distance."""
    both = [distances, np.abs(sample.y.center) + sample.y.area]
    median, level = np.quantile(both, 0.5, axis=1, weights=sample.row_weights, method="inverted_cdf")
    size = distances / (max(median, 1e-7 * level) / _NORMAL_MEDIAN or distances.mean() or 1.0)
    weights: Floats = (
        1.345 / np.maximum(size, 1.345) if loss == "huber" else np.maximum(1 - (size / 4.685) ** 2, 0) ** 2
    )
    return weights
