"""This module gives the columns of one term of a formula, for crisp and for fuzzy inputs."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from fuzzymodels.common.arrays import Floats, Ints
from fuzzymodels.common.errors import InputError
from fuzzymodels.data.factors import FUNCTIONS, Scope, names_in, takes_arithmetic, walk
from fuzzymodels.data.syntax import Factor, Term
from fuzzymodels.data.transforms import SCALINGS, Basis
from fuzzymodels.expressions.expr import ARITHMETIC, UFUNCS, Expr
from fuzzymodels.numbers.array import FuzzyArray
from fuzzymodels.numbers.functions import RISING, STEPS, along_support

Column = tuple[str, Any]  # A column has a label, and numbers for the rows.
_LEAST_TURN = 1e-12  # A step back that is a smaller share of the term's size is rounding.


def columns_of(term: Term, scope: Scope) -> list[Column]:
    """A term has one column for each combination of its factors' levels and basis functions."""
    return list(each_column(term, scope))


def each_column(term: Term, scope: Scope) -> Iterator[Column]:
    """The columns come one at a time, since those of a large category would not fit in memory together."""
    for chosen in product(*(_expanded(factor, scope) for factor in term)):
        values = chosen[0][1]()
        for _, other in chosen[1:]:
            values = scope.apply("*", values, other())
        yield ":".join(label for label, _ in chosen), values


def labels_by_factor(term: Term, scope: Scope) -> list[list[str]]:
    return [[label for label, _ in _expanded(factor, scope)] for factor in term]


def _expanded(factor: Factor, scope: Scope) -> list[tuple[str, Callable[[], Any]]]:
    value = scope.value(factor.expr)
    if isinstance(value, Basis):
        return [(f"{factor.label}[{number}]", partial(value.columns.get, number)) for number in value.columns]
    # Every level stays, or the band of a dropped one could be no wider than any other.
    if isinstance(value, pd.Categorical):
        levels = enumerate(value.categories)
        return [(f"{factor.label}={level}", partial(_indicator, value.codes, code)) for code, level in levels]
    return [(factor.label, lambda: value)]


def _indicator(codes: Ints, code: int) -> Floats:
    return np.asarray(codes == code, dtype=float)


def fuzzy_input_of(term: Term, names: Mapping[str, Any]) -> str | None:
    """The result is the name of the term's fuzzy column, if it has one. The term must have a meaning for it."""
    exprs = [factor.expr for factor in term]
    fuzzy = [name for name in dict.fromkeys(names_in(*exprs)) if isinstance(names[name], FuzzyArray)]
    if len(fuzzy) > 1:
        raise InputError(
            f"{fuzzy[0]!r} and {fuzzy[1]!r} are both fuzzy, so the result depends on a t-norm. Make that column "
            "yourself, with fm.multiply or the like."
        )
    if not fuzzy:
        return None
    for expr in walk(*exprs):
        if fuzzy[0] in names_in(expr) and not _takes_fuzzy(expr):
            raise InputError(f"{fuzzy[0]!r} is fuzzy, and {_title(expr)} has no meaning for it. Defuzzify the column.")
    return fuzzy[0]


def _takes_fuzzy(expr: Expr) -> bool:
    if expr[0] == "transform":
        return expr[1].function in SCALINGS
    return expr[0] in ("name", "+", "*", *ARITHMETIC) or UFUNCS.get(expr[0]) in RISING


def _title(expr: Expr) -> str:
    """A message calls a function or a comparison by this title."""
    if expr[0] == "transform":
        return f"{expr[1].function}()"
    return next((f"{name}()" for name, operation in FUNCTIONS.items() if operation == expr[0]), "a comparison")


def fuzzy_columns_of(term: Term, scope: Scope, name: str) -> list[Column]:
    """The columns are the images of the fuzzy input's core and support, which are the same under every t-norm.

    Where fuzzy arithmetic does not give them, the term must be monotone along each row's support.
    """
    if takes_arithmetic(name, *(factor.expr for factor in term)):
        return columns_of(term, scope)
    paths = columns_along(term, scope, name, along_support(scope.names[name]))
    return [(label, _image(np.array(path), name)) for label, path in paths]


def columns_along(term: Term, scope: Scope, name: str, points: Iterable[Floats]) -> list[Column]:
    """Each of the term's columns has a list of its values, with the input `name` at each of the points in turn."""
    at_points = [columns_of(term, replace(scope, names={**scope.names, name: point})) for point in points]
    return [(path[0][0], [values for _, values in path]) for path in zip(*at_points, strict=True)]


def _image(values: Floats, name: str) -> FuzzyArray:
    """The image follows from a term's values along each row's support."""
    if not (is_defined := np.isfinite(values).all(axis=0)).all():
        raise InputError(
            f"it has no finite value on part of the support of {name!r} at position {is_defined.argmin()}."
        )
    steps, rounding = np.diff(values, axis=0), _LEAST_TURN * np.abs(values).max(axis=0)
    turns = (steps.max(axis=0) > rounding) & (steps.min(axis=0) < -rounding)
    if turns.any():
        raise InputError(
            f"it both rises and falls over the support of the fuzzy {name!r} at position {turns.argmax()}. "
            f"Write it so that {name!r} stands there once."
        )
    low, core_low, core_high, high = np.sort(values[::STEPS], axis=0)
    return FuzzyArray(np.array([core_low, core_high, core_low - low, high - core_high]))
