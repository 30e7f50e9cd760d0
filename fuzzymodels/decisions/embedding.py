"""The prediction of a fitted model as a Pyomo block, at inputs that are variables or numbers."""

from collections.abc import Hashable, Iterator, Mapping
from contextlib import contextmanager
from numbers import Real
from typing import Any

import numpy as np
import pyomo.core as pyo
from pyomo.core.base.block import ScalarBlock
from sklearn.utils.validation import check_is_fitted

from fuzzymodels.decisions.given import Given
from fuzzymodels.decisions.piecewise import Piecewise
from fuzzymodels.decisions.terms import terms_at
from fuzzymodels.errors import InputError
from fuzzymodels.numbers.arithmetic import times
from fuzzymodels.numbers.scalar import FuzzyNumber
from fuzzymodels.numbers.trapezoid import PARTS, Trapezoid
from fuzzymodels.responses.predictors import Coefficients, Trees, crisp_products
from fuzzymodels.responses.trees import LEAVES, Tree


class Prediction(ScalarBlock):  # type: ignore[misc]
    """Has the expressions `core_low`, `core_high`, `left`, `right`, `center` and `spread`."""

    def cut(self, h: float) -> tuple[Any, Any]:
        """The ends of the interval where membership is at least h."""
        return Trapezoid(self.core_low, self.core_high, self.left, self.right).cut(h)

    def at_most(self, value: Any, *, possibility: float | None = None, necessity: float | None = None) -> Any:
        """The inequality that says: Y <= value has at least this possibility, or this necessity."""
        lowest, highest = self._ends(possibility, necessity)
        return (lowest if necessity is None else highest) <= value

    def at_least(self, value: Any, *, possibility: float | None = None, necessity: float | None = None) -> Any:
        """The same for Y >= value."""
        lowest, highest = self._ends(possibility, necessity)
        return (highest if necessity is None else lowest) >= value

    def prediction(self) -> FuzzyNumber:
        """At the variables' current values."""
        low, high, left, right = (pyo.value(self.component(part)) for part in PARTS)
        return FuzzyNumber(low, max(low, high), max(left, 0.0), max(right, 0.0))  # without a solver's noise

    def _ends(self, possibility: float | None, necessity: float | None) -> tuple[Any, Any]:
        degrees = [degree for degree in (possibility, necessity) if degree is not None]
        if len(degrees) != 1 or not isinstance(degrees[0], Real) or not 0 < degrees[0] <= 1:
            raise InputError("Give either possibility= or necessity=, as a number above 0 and at most 1.")
        return self.cut(degrees[0] if necessity is None else 1 - necessity)


def embed(fitted: Any, inputs: Mapping[Hashable, Any]) -> Prediction:
    """A block that equals `fitted.predict` at any solution. Assign it to a model. See docs/decisions.md.

    `inputs` has, for each column, a Pyomo variable or expression, or a crisp or fuzzy number. For a
    categorical column it has a level, or a binary variable for each level that may be chosen.
    """
    check_is_fitted(fitted)
    calibrated, fitted = (fitted, fitted.estimator_) if hasattr(fitted, "stretched") else (None, fitted)
    if not hasattr(fitted, "response_"):
        raise InputError(f"{type(fitted).__name__} has no response to embed: pass the fitted estimator itself.")
    block, given = Prediction(concrete=True), Given.checked(fitted.features_, inputs)
    pieces, response = Piecewise(block, given.owners), fitted.response_
    with _unfixed(given.owners):
        terms = terms_at(fitted.features_, given, pieces)
        if isinstance(response, Coefficients):
            output = _sum_of_products(response, [FuzzyNumber(1, 1, 0, 0)] * fitted.has_intercept_ + terms, pieces)
        else:
            output = _of_trees(response, terms, pieces)
    if calibrated is not None:
        low, high = calibrated.stretched(output)
        output = Trapezoid(low, high, 0.0, 0.0)
    for part in (*PARTS, "center", "spread"):
        block.add_component(part, pyo.Expression(expr=getattr(output, part)))
    return block


@contextmanager
def _unfixed(leaves: Any) -> Iterator[None]:
    """Pyomo would take a fixed variable for its present value, which the user may change."""
    fixed = [leaf for leaf in leaves if leaf.is_variable_type() and leaf.fixed]
    for variable in fixed:
        variable.fixed = False
    try:
        yield
    finally:
        for variable in fixed:
            variable.fixed = True


def _sum_of_products(response: Coefficients, terms: list[Any], pieces: Piecewise) -> Trapezoid[Any]:
    products: list[list[Any]] = []
    for b, x in zip(response.numbers, terms, strict=True):
        if isinstance(x, Trapezoid):
            products.append([float(part) for part in times(b, x, response.tnorm).parts])
            continue
        x_minus = pieces.maximum(0.0, -x) if b.area else 0.0  # a crisp coefficient does not care for the sign
        sides = (np.fromiter([side], object) for side in (x + x_minus, x_minus))
        products.append(list(crisp_products(Trapezoid(*np.array(b.parts)[:, None]), *sides).parts))
    low, high, left, right = zip(*products, strict=True)
    join = pieces.maximum if response.tnorm == "weakest" else lambda *spreads: sum(spreads)
    return Trapezoid(sum(low), sum(high), join(*left), join(*right))


def _of_trees(response: Trees, terms: list[Any], pieces: Piecewise) -> Trapezoid[Any]:
    """As in `predict`, a negative spread is 0 and a reversed core is its middle."""

    def leaf(kind: str, position: int, part: str = "") -> Any:
        if kind == "variable":
            return response.values[position]
        x = terms[position]
        if not isinstance(x, Trapezoid):
            return 0.0 if part in ("left", "right") else x
        if x.area and not response.reads_fuzzy_inputs:
            raise InputError(f"{response.terms[position - len(terms)]!r} is fuzzy, but the model takes crisp inputs.")
        return float(getattr(x, part))

    known: dict[str, Any] = {}  # so that a condition which several parts share gets one binary

    def value(tree: Tree) -> Any:
        if not isinstance(tree, list):
            return tree
        if repr(tree) not in known:
            name, *arguments = tree
            known[repr(tree)] = leaf(*tree) if name in LEAVES else pieces.apply(name, *map(value, arguments))
        return known[repr(tree)]

    low, high, left, right = response.output
    if low != high:
        half_width = ["max", 0.0, ["*", 0.5, ["+", high, ["*", -1.0, low]]]]
        middle = ["*", 0.5, ["+", low, high]]
        low, high = ["+", middle, ["*", -1.0, half_width]], ["+", middle, half_width]
    return Trapezoid(*map(value, [low, high, ["max", 0.0, left], ["max", 0.0, right]]))
