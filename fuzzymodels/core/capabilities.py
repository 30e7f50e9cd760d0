"""Ask an estimator for what an analysis needs."""

from typing import Any

from fuzzymodels.common.errors import InputError


def capability(estimator: Any, method: str, purpose: str) -> Any:
    if isinstance(estimator, type) or not hasattr(estimator, method):
        raise refusal(estimator, purpose)
    return getattr(estimator, method)


def refusal(estimator: Any, purpose: str) -> InputError:
    """Return the error for a purpose that the estimator cannot serve. It may declare in `lacks` why not."""
    if not isinstance(estimator, type) and (lacks := getattr(estimator, "lacks", "")):
        return InputError(f"{purpose} does not apply to {type(estimator).__name__}, which lacks {lacks}.")
    return InputError(f"{purpose} needs a fuzzy estimator, such as fm.TanakaRegressor(), not {estimator!r}.")
