"""Ask an estimator for what an analysis needs."""

from typing import Any

from fuzzymodels.common.errors import InputError


def capability(estimator: Any, method: str, purpose: str) -> Any:
    if isinstance(estimator, type) or not hasattr(estimator, method):
        raise InputError(f"{purpose} needs a fuzzy estimator, such as fm.TanakaRegressor(), not {estimator!r}.")
    return getattr(estimator, method)
