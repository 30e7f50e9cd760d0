"""These functions of a formula learn from the training rows: formulaic's bases and scalings, and `C`."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from fuzzymodels.common.errors import InputError

State = dict[str, Any]
_BOUNDS = ("lower_bound", "upper_bound")
# Each one's options, in formulaic's order.
TRANSFORMS: dict[str, tuple[str, ...]] = {
    "C": (),
    "center": (),
    "scale": ("center", "scale", "ddof"),
    "poly": ("degree", "raw"),
    "bs": ("df", "knots", "degree", "include_intercept", *_BOUNDS, "extrapolation"),
    "cr": ("df", "knots", *_BOUNDS, "constraints"),
    "cc": ("df", "knots", *_BOUNDS, "constraints"),
}
SCALINGS = ("center", "scale")
# formulaic would refuse a new row beyond the training range, which some fold of every cross-validation has.
_DEFAULTS: dict[str, dict[str, Any]] = {"bs": {"extrapolation": "extend"}}


@dataclass(frozen=True)
class Basis:
    """A basis holds the columns of a spline or a polynomial, by their numbers."""

    columns: dict[int, Any]


def transformed(function: str, values: Any, options: Mapping[str, Any], state: State) -> Any:
    """An empty `state` is filled from these values. A filled one is used."""
    if np.ndim(values) != 1:
        raise InputError(f"{function}() needs a column.")
    if function == "C":
        return _as_category(values, state)
    if not np.isfinite(values).all():
        raise InputError(
            f"the argument of {function}() has no finite value at position {np.isfinite(values).argmin()}."
        )
    if function == "poly" and not (state or options.get("raw")) and len(np.unique(values)) <= options.get("degree", 1):
        raise InputError("a polynomial needs more distinct values than its degree.")
    from formulaic.transforms import TRANSFORMS as formulaics

    result = formulaics[function](values, **{**_DEFAULTS.get(function, {}), **options}, _state=state)
    if function in SCALINGS:
        return result
    return Basis(dict(enumerate(np.asarray(result).T, start=1) if function == "poly" else result.items()))


def _as_category(values: Any, state: State) -> pd.Categorical:
    if isinstance(values, pd.Categorical):
        return values
    if "levels" not in state:
        state["levels"] = [int(level) if level.is_integer() else level for level in np.unique(values).tolist()]
    levels = pd.Index(state["levels"], dtype=object)
    codes = levels.astype(float).get_indexer(values)
    if (codes < 0).any():
        row = codes.argmin()
        raise InputError(f"{values[row]:g} at position {row} is none of its levels {state['levels'][:20]}.")
    return pd.Categorical.from_codes(codes, levels)
