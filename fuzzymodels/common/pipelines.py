"""This module finds the estimator at the end of a scikit-learn pipeline, which may hold other pipelines."""

from typing import Any

from sklearn.pipeline import Pipeline


def final_step(estimator: Any) -> Any:
    return final_step(estimator[-1]) if isinstance(estimator, Pipeline) else estimator


def weight_keyword(estimator: Any) -> str:
    """Return the keyword by which `fit` passes sample weights to the final step."""
    if isinstance(estimator, Pipeline):
        name, last = estimator.steps[-1]
        return f"{name}__{weight_keyword(last)}"
    return "sample_weight"
