"""Run the user's `constraints=` and `extend=` on a model."""

import re
from collections.abc import Callable, Iterable, Mapping
from difflib import get_close_matches
from pathlib import Path
from traceback import walk_tb
from types import FrameType
from typing import Any

import numpy as np
import pyomo.core as pyo
from pyomo.common.errors import PyomoException
from pyomo.core.base.component import ComponentBase
from pyomo.core.expr.relational_expr import RelationalExpression

from fuzzymodels.common.errors import FuzzyModelsError, InfeasibleError, InputError

Hook = Callable[[Any], Any] | None
RETURNED = {"constraints": "user_constraints", "extend": "extend_constraints"}
LIBRARIES = ("fuzzymodels", "pyomo", "numpy", "pandas", "scipy", "sklearn", "builtins")
_MISSING = re.compile(r"'\w+Model' object has no attribute '(\w+)'")
_COMPARED = "Cannot convert non-constant Pyomo expression"
_LISTED = 30  # terms
_ALIKE = 0.8  # names; below this, fit_left would suggest left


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
        raise failure(f"The {parameter}= hook", model, error) from error
    added = pyo.Constraint(pyo.Any)
    model.add_component(RETURNED[parameter], added)
    for key, item in returned.items():
        if isinstance(item, RelationalExpression) or (isinstance(item, tuple) and len(item) == 3):
            try:
                added[key] = item
            except ValueError as error:  # A strict inequality raises this.
                raise InputError(f"Constraint {key!r} of {parameter}= is not usable. {error}") from None
        elif isinstance(item, bool | np.bool_):
            if not item:
                raise InfeasibleError(f"The model is infeasible: constraint {key!r} of {parameter}= is False.")
        elif not (item is None or item is pyo.Constraint.Skip or _is_done(item, model)):
            raise InputError(
                f"{parameter}= must return comparisons such as m.center['x'] >= 0, or add components to the "
                f"model and return nothing. It returned a {type(item).__name__}."
            )


def _is_done(item: Any, model: Any) -> bool:
    """Tell whether the item is the model, or a constraint that the hook has already added to it."""
    return item is model or (getattr(item, "ctype", None) is pyo.Constraint and item.model() is model)


def failure(what: str, model: Any, error: Exception) -> InputError:
    """Describe an error in the user's code, with the last line of it that ran."""
    frames = [(frame.f_code.co_filename, line) for frame, line in walk_tb(error.__traceback__) if _is_users(frame)]
    where = f" in {Path(frames[-1][0]).name}, line {frames[-1][1]}" if frames else ""
    if isinstance(error, AttributeError) and (missing := _MISSING.match(str(error))):
        return InputError(f"{what} failed{where}: the model has no {missing[1]!r}.{_advice(model, missing[1])}")
    if isinstance(error, PyomoException) and _COMPARED in str(error):
        return InputError(
            f"{what} failed{where}: Python's max(), min() and `if` cannot compare variables. "
            "Use fm.maximum and fm.minimum, and state a range as (low, expression, high)."
        )
    terms = f" The terms are {list(model.terms)[:_LISTED]}." if isinstance(error, KeyError) else ""
    return InputError(f"{what} failed{where}: {error!r}.{terms}")


def _is_users(frame: FrameType) -> bool:
    return frame.f_globals.get("__name__", "").partition(".")[0] not in LIBRARIES


def _advice(model: Any, missing: str) -> str:
    if nearest := get_close_matches(missing, list(model.component_map()), n=1, cutoff=_ALIKE):
        return f" Did you mean {nearest[0]!r}?"
    if not hasattr(model, "rows"):
        return " constraints= sees the coefficients only; use extend= for the rows and the objective."
    return ""
