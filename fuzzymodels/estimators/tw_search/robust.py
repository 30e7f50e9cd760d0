"""Weights that turn repeated least squares into a robust fit."""

import numpy as np

from fuzzymodels.arrays import Floats
from fuzzymodels.formulations.sample import Sample

LOSSES = ("squared", "huber", "bisquare")
_NORMAL_MEDIAN = 0.6745  # of |e| for standard normal e; the constants below then give 95% efficiency


def robust_weights(loss: str, distances: Floats, sample: Sample) -> Floats:
    """1 for a row on the fit, and less the further its distance exceeds the median distance."""
    median = np.quantile(distances, 0.5, weights=sample.row_weights, method="inverted_cdf")
    floor = 1e-7 * np.quantile(
        np.abs(sample.y.center) + sample.y.area, 0.5, weights=sample.row_weights, method="inverted_cdf"
    )
    size = distances / (max(median, floor) / _NORMAL_MEDIAN or distances.mean() or 1.0)
    weights: Floats = (
        1.345 / np.maximum(size, 1.345) if loss == "huber" else np.maximum(1 - (size / 4.685) ** 2, 0) ** 2
    )
    return weights
