"""This module offers the criteria as scikit-learn scorers."""

from typing import Any

from sklearn.metrics import make_scorer

from fuzzymodels import metrics
from fuzzymodels.common.errors import unknown


def scorer(criterion: str | metrics.Criterion) -> Any:
    """Return a scorer for `cross_val_score` or `GridSearchCV`. A criterion for which less is better is negated."""
    if isinstance(criterion, str):
        by_name = {name.lower(): value for name, value in metrics.CRITERIA.items()}
        found = by_name.get(criterion.lower(), getattr(metrics, criterion, None))
        if not isinstance(found, metrics.Criterion):
            raise unknown("criterion", criterion, metrics.CRITERIA)
        criterion = found
    return make_scorer(criterion, greater_is_better=criterion.greater_is_better)
