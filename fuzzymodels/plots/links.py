"""Under a link, a residual is a difference on the link's scale."""

from typing import Any

import numpy as np

from fuzzymodels.common.arrays import Floats
from fuzzymodels.common.pipelines import final_step
from fuzzymodels.numbers.array import FuzzyArray
from fuzzymodels.numbers.scales import on_scales, scale_code


def residuals(estimator: Any, observed: FuzzyArray, predicted: FuzzyArray) -> Floats:
    """Return the differences of the vertices, with a row for each vertex."""
    observed_at, predicted_at = (_mapped(estimator, "forward", each.vertices) for each in (observed, predicted))
    differences: Floats = observed_at - predicted_at
    return differences


def moved(estimator: Any, observed: FuzzyArray, start: Floats, end: Floats) -> FuzzyArray:
    """Return the observations, moved by the step that takes `start` to `end`."""
    step = _mapped(estimator, "forward", end) - _mapped(estimator, "forward", start)
    vertices = _mapped(estimator, "forward", observed.vertices) + step
    low, core_low, core_high, high = _mapped(estimator, "back", vertices)
    return FuzzyArray(np.array([core_low, core_high, core_low - low, high - core_high]))


def _mapped(estimator: Any, direction: str, values: Any) -> Any:
    return on_scales(scale_code(getattr(final_step(estimator), "link", "linear")), direction, np.array(values))
