"""This module offers the criteria as scikit-learn scorers."""

from typing import Any

from sklearn.metrics import make_scorer

from fuzzymodels import metrics
from fuzzymodels.analysis.criteria import criterion_named


def scorer(criterion: str | metrics.Criterion) -> Any:
    """Return a scorer for `cross_val_score` or `GridSearchCV`. A criterion for which less is better is negated."""
    if isinstance(criterion, str):
        criterion = criterion_named(criterion)
    return make_scorer(criterion, greater_is_better=criterion.greater_is_better)
