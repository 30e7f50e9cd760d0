"""Run the user's `constraints=` and `extend=` on a model."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np
import pyomo.core as pyo
from pyomo.core.base.component import ComponentBase
from pyomo.core.expr.relational_expr import RelationalExpression

from fuzzymodels.errors import FuzzyModelsError, InfeasibleError, InputError

Hook = Callable[[Any], Any] | None
RETURNED = {"constraints": "user_constraints", "extend": "extend_constraints"}


def run_hook(model: Any, parameter: str, hook: Hook) -> None:
    """Call the hook, and add any constraints that it returns: one, several, or a dict of named ones."""
    if hook is None:
        return
    try:
        returned = hook(model)
        if not isinstance(returned, Mapping):
            several = isinstance(returned, Iterable) and not isinstance(returned, ComponentBase | str)
            returned = dict(enumerate(returned if several else [returned]))
    except FuzzyModelsError:
        raise
    except Exception as error:
        raise InputError(f"The {parameter}= hook failed: {error!r}.{_advice(model, error)}") from error
    added = pyo.Constraint(pyo.Any)
    model.add_component(RETURNED[parameter], added)
    for key, item in returned.items():
        if isinstance(item, RelationalExpression) or (isinstance(item, tuple) and len(item) == 3):
            added[key] = item
        elif isinstance(item, bool | np.bool_):
            if not item:
                raise InfeasibleError(f"The model is infeasible: constraint {key!r} of {parameter}= is False.")
        elif not (item is None or item is pyo.Constraint.Skip or _is_done(item, model)):
            raise InputError(
                f"{parameter}= must return comparisons such as m.center['x'] >= 0, or add components to the "
                f"model and return nothing. It returned a {type(item).__name__}."
            )


def _is_done(item: Any, model: Any) -> bool:
    """Whether the item is the model, or a constraint that the hook has already added to it."""
    return item is model or (getattr(item, "ctype", None) is pyo.Constraint and item.model() is model)


def _advice(model: Any, error: Exception) -> str:
    if isinstance(error, KeyError):
        return f" The terms are {list(model.terms)}."
    if isinstance(error, AttributeError) and not hasattr(model, "rows"):
        return " constraints= sees the coefficients only; use extend= for the rows and the objective."
    return ""
