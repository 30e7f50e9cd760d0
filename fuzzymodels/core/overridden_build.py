"""Let `fit` solve the model that a subclass's own `build` returns.

Such a `build` calls its base's, and changes the result. During a fit, the base's `build` must then give the very model
that is being solved, and start no fit of its own.
"""

from collections.abc import Callable
from contextvars import ContextVar
from typing import Any

_WAITING: ContextVar[tuple[Any, Callable[[], Any]] | None] = ContextVar("waiting", default=None)


def through_override(estimator: Any, given: tuple[Any, ...], base_model: Callable[[], Any]) -> Any:
    """Call the estimator's `build` on the user's data, while the base's `build` returns `base_model()`."""
    token = _WAITING.set((estimator, base_model))
    try:
        return estimator.build(*given)
    finally:
        _WAITING.reset(token)


def waiting_model(estimator: Any) -> Any:
    """Return the model that the base's `build` owes to a fit in progress, or None outside such a fit."""
    waiting = _WAITING.get()
    return waiting[1]() if waiting and waiting[0] is estimator else None
