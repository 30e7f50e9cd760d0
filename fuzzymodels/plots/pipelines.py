"""These functions find what the fuzzy estimator at the end of a pipeline sees of the user's data."""

from collections.abc import Hashable
from typing import Any

from sklearn.base import clone
from sklearn.pipeline import Pipeline

from fuzzymodels.common.pipelines import final_step


def final_inputs(estimator: Any, X: Any, y: Any) -> Any:
    """Return X after the steps before the last. If the pipeline is not fitted, copies of them learn from this data."""
    while isinstance(estimator, Pipeline):
        if len(estimator) > 1:
            is_fitted = hasattr(final_step(estimator), "n_features_in_")
            X = estimator[:-1].transform(X) if is_fitted else clone(estimator[:-1]).fit_transform(X, y)
        estimator = estimator[-1]
    return X


def term_names(estimator: Any) -> dict[Hashable, str]:
    """Return the names that a pipeline's steps have for columns which reach its last step as x0, x1 and so on."""
    features = final_step(estimator).features_
    if features.by_name or not isinstance(estimator, Pipeline) or len(estimator) == 1:
        return {}
    if isinstance(estimator[-1], Pipeline):
        return term_names(estimator[-1])
    try:
        return dict(zip(features.names, estimator[:-1].get_feature_names_out(), strict=True))
    except AttributeError:  # A step names no outputs.
        return {}
