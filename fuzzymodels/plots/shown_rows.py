"""This module decides which rows a plot draws, and which of them it marks."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from fuzzymodels.common.arrays import Ints
from fuzzymodels.common.checks import row_labels
from fuzzymodels.common.pipelines import final_step
from fuzzymodels.data.inputs import as_table
from fuzzymodels.numbers.array import FuzzyArray
from fuzzymodels.plots.links import residuals
from fuzzymodels.plots.pipelines import final_inputs

MOST_ROWS = 2000  # More marks only hide each other. Marked rows are always drawn.
_TOUCHING = 1e-6  # the share of the mean area by which a binding row may miss the band's edge
_ON_CRISP_BAND = 1e-9  # of the largest output, for a band without width


@dataclass(frozen=True)
class ShownRows:
    """The fields are positions. Other data than the training rows has neither binding rows nor outliers."""

    drawn: Ints
    binding: Ints
    outliers: Ints

    @classmethod
    def of(cls, estimator: Any, X: Any, y: Any, observed: FuzzyArray, predicted: FuzzyArray) -> "ShownRows":
        final = final_step(estimator)
        h = getattr(final, "h_", 0.0)
        tolerance = max(_TOUCHING * predicted.area.mean(), _ON_CRISP_BAND * np.abs(observed.center).max())
        binding = np.array(list(getattr(final, "binding_labels_", ()))[:MOST_ROWS], dtype=np.intp)
        binding = binding[binding < len(observed)]
        outliers = np.empty(0, dtype=np.intp)
        if len(binding):
            gaps = np.abs(np.array(observed[binding].cut(h))[:, None] - np.array(predicted[binding].cut(h)))
            binding = binding[gaps.min(axis=(0, 1)) <= tolerance]
        if hasattr(final, "robust_weights_"):
            outliers = _left_out(final, observed, predicted)
        elif len(binding) and getattr(final, "outliers_", None):
            # That rows still bind shows this to be the training data, and not other rows under the same labels.
            table = as_table(final_inputs(estimator, X, y))
            labels = row_labels(table if isinstance(table, pd.DataFrame) else y, len(observed))
            (low, high), (lowest, highest) = observed.cut(h), predicted.cut(h)
            is_outside = (low < lowest - tolerance) | (high > highest + tolerance)
            is_clear = is_outside | ~labels.duplicated(keep=False)  # A repeated label does not say which row.
            outliers = np.flatnonzero(labels.isin(final.outliers_) & is_clear)
        spaced = np.linspace(0, len(observed) - 1, min(len(observed), MOST_ROWS)).round().astype(np.intp)
        return cls(np.unique(np.concatenate([spaced, binding, outliers])), binding, outliers)


def _left_out(robust: Any, observed: FuzzyArray, predicted: FuzzyArray) -> Ints:
    """Return the rows to which a robust fit gave no weight. Only in its training data are they all far from it."""
    is_kept = robust.robust_weights_ > 0
    if len(is_kept) == len(observed) and not is_kept.all():
        distances = np.linalg.norm(residuals(robust, observed, predicted), axis=0)
        if distances[~is_kept].min() > np.median(distances[is_kept]):
            return np.flatnonzero(~is_kept)
    return np.empty(0, dtype=np.intp)
