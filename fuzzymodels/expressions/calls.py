"""A formula's functions on Pyomo expressions. Each is a tree, so whatever reads a response reads them too."""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from fuzzymodels.data.factors import FUNCTIONS
from fuzzymodels.expressions.expr import Expr
from fuzzymodels.expressions.operations import in_pyomo, is_plain

_A, _B = ["x", 0], ["x", 1]  # the arguments
_TREES: dict[Any, Expr] = {
    # Most have numpy's name, with "a" for "arc". The others follow.
    **{function: [name.replace("arc", "a"), _A] for name, function in FUNCTIONS.items()},
    FUNCTIONS["I"]: _A,
    operator.neg: ["*", -1.0, _A],
    operator.add: ["+", _A, _B],
    operator.sub: ["+", _A, ["*", -1.0, _B]],
    operator.mul: ["*", _A, _B],
    operator.truediv: ["/", _A, _B],
    operator.pow: ["**", _A, _B],
    np.expm1: ["+", ["exp", _A], -1.0],
    np.log1p: ["log", ["+", 1.0, _A]],
    np.log2: ["/", ["log", _A], math.log(2)],
    np.maximum: ["max", _A, _B],
    np.minimum: ["min", _A, _B],
    np.less: ["<", _A, _B],
    np.less_equal: ["<=", _A, _B],
    np.greater: ["<", _B, _A],
    np.greater_equal: ["<=", _B, _A],
    np.equal: ["==", _A, _B],
    np.not_equal: ["+", 1.0, ["*", -1.0, ["==", _A, _B]]],
}


def call_in_pyomo(apply: Callable[..., Any], function: Callable[..., Any], *values: Any) -> Any:
    """`apply` does a tree's operations, as for `in_pyomo`. Its comparisons must give 1 or 0."""
    if all(map(is_plain, values)):
        with np.errstate(all="ignore"):
            return float(function(*map(np.float64, values)))
    return in_pyomo(_TREES[function], lambda _, position: values[position], apply)
