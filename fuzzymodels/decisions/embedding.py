"""The prediction of a fitted model as a Pyomo block, at inputs that are variables or numbers."""

from collections.abc import Hashable, Mapping
from numbers import Real
from typing import Any

import pyomo.core as pyo
from sklearn.utils.validation import check_is_fitted

from fuzzymodels.decisions.inputs import EmbeddedInputs
from fuzzymodels.decisions.terms import terms_at
from fuzzymodels.errors import InputError
from fuzzymodels.expressions.expr import LEAVES, Expr
from fuzzymodels.expressions.intervals import Intervals
from fuzzymodels.expressions.mixed_integer import MixedInteger
from fuzzymodels.numbers.arithmetic import TNorm, multiplied_cuts, negative
from fuzzymodels.numbers.functions import Ends
from fuzzymodels.numbers.scalar import FuzzyNumber
from fuzzymodels.numbers.trapezoid import PARTS, Trapezoid
from fuzzymodels.responses.predictors import Coefficients, PartExpressions


class Prediction:
    """This class gives an embedded block its methods, which speak of the block's four parts."""

    def __init__(self, block: Any) -> None:
        self._output = Trapezoid(*(block.component(part) for part in PARTS))

    def cut(self, h: float) -> tuple[Any, Any]:
        """Return the ends of the interval where membership is at least h."""
        return self._output.cut(h)

    def at_most(self, value: Any, *, possibility: float | None = None, necessity: float | None = None) -> Any:
        """Return the inequality that gives Y <= value at least this possibility, or this necessity."""
        lowest, highest = self._ends(possibility, necessity)
        return (lowest if necessity is None else highest) <= value

    def at_least(self, value: Any, *, possibility: float | None = None, necessity: float | None = None) -> Any:
        """Return the inequality that gives Y >= value at least this possibility, or this necessity."""
        lowest, highest = self._ends(possibility, necessity)
        return (highest if necessity is None else lowest) >= value

    def prediction(self) -> FuzzyNumber:
        """Return the fuzzy number at the variables' current values."""
        low, high, left, right = map(pyo.value, self._output.parts)
        return FuzzyNumber(low, max(low, high), max(left, 0.0), max(right, 0.0))  # A solver may leave some noise.

    def _ends(self, possibility: float | None, necessity: float | None) -> tuple[Any, Any]:
        degrees = [degree for degree in (possibility, necessity) if degree is not None]
        if len(degrees) != 1 or not isinstance(degrees[0], Real) or not 0 < degrees[0] <= 1:
            raise InputError("Give either possibility= or necessity=, as a number above 0 and at most 1.")
        return self.cut(degrees[0] if necessity is None else 1 - necessity)


def embed(fitted: Any, inputs: Mapping[Hashable, Any]) -> Any:
    """A block that equals `fitted.predict` at any solution. Assign it to a model. See docs/decisions.md.

    `inputs` has, for each column, a Pyomo variable or expression, or a crisp or fuzzy number. For a
    categorical column it has a level, or a binary variable for each level that may be chosen.
    """
    check_is_fitted(fitted)
    calibrated, fitted = (fitted, fitted.estimator_) if hasattr(fitted, "stretched") else (None, fitted)
    if not hasattr(fitted, "response_"):
        raise InputError(f"{type(fitted).__name__} has no response to embed: pass the fitted estimator itself.")
    block, given = pyo.Block(concrete=True), EmbeddedInputs.checked(fitted.features_, inputs)
    pieces, response = MixedInteger(block, given.owners), fitted.response_
    terms = terms_at(fitted.features_, given, pieces)
    if isinstance(response, Coefficients):
        output = _sum_of_products(response, [1.0] * fitted.has_intercept_ + terms, pieces)
    else:
        output = _of_trees(response, terms, pieces)
    if calibrated is not None:
        low, high = calibrated.stretched(output)
        output = Trapezoid(low, high, 0.0, 0.0)
    for part in (*PARTS, "center", "spread"):
        block.add_component(part, pyo.Expression(expr=getattr(output, part)))
    # An indexed Block takes over the attributes of the block that its rule returns, but not that block's class.
    prediction = Prediction(block)
    for method in ("cut", "at_most", "at_least", "prediction"):
        setattr(block, method, getattr(prediction, method))
    return block


def _sum_of_products(response: Coefficients, terms: list[Any], pieces: MixedInteger) -> Trapezoid[Any]:
    """Cores add. The spreads add under the min t-norm, and under T_W the largest remains."""
    cores: list[Ends] = []
    spreads: list[Ends] = []
    for b, x in zip(response.numbers, terms, strict=True):
        is_fuzzy = isinstance(x, Trapezoid)
        core, *own_spreads = _fuzzy_product(b, x, response.tnorm, pieces) if is_fuzzy else _crisp_product(b, x, pieces)
        cores.append(core)
        spreads += own_spreads
    core_low, core_high = map(sum, zip(*cores, strict=True))
    left, right = (
        pieces.maximum(*side) if response.tnorm == "weakest" else sum(side) for side in zip(*spreads, strict=True)
    )
    return Trapezoid(core_low, core_high, left, right)


def _crisp_product(b: Trapezoid[float], x: Any, pieces: MixedInteger) -> list[Ends]:
    """The core and the spreads of B x = B x+ + (-B) x-."""
    x_minus = pieces.positive_part(-x) if b.area else 0.0  # a crisp coefficient does not care for the sign
    x_plus = x + x_minus
    pairs = zip(b.parts, negative(b).parts, strict=True)
    low, high, left, right = (_times(of_plus, x_plus) + _times(of_minus, x_minus) for of_plus, of_minus in pairs)
    return [(low, high), (left, right)]


def _times(factor: float, value: Any) -> Any:
    return factor * value if factor else 0.0


def _fuzzy_product(b: Trapezoid[float], x: Trapezoid[Any], tnorm: TNorm, pieces: MixedInteger) -> list[Ends]:
    """The core of B x, and then the spreads of each interval in the hull that is its support."""
    (core_low, core_high), *supports = (Intervals(pieces).product(*pair) for pair in multiplied_cuts(b, x, tnorm))
    return [(core_low, core_high), *((core_low - low, high - core_high) for low, high in supports)]


def _of_trees(response: PartExpressions, terms: list[Any], pieces: MixedInteger) -> Trapezoid[Any]:
    """As in `predict`, a negative spread is 0 and a reversed core is its middle."""

    def leaf(kind: str, position: int, part: str = "") -> Any:
        if kind == "variable":
            return response.values[position]
        x = terms[position]
        if not isinstance(x, Trapezoid):
            return 0.0 if part in ("left", "right") else x
        if not response.reads_fuzzy_inputs:
            raise InputError(f"{response.terms[position - len(terms)]!r} is fuzzy, but the model takes crisp inputs.")
        return getattr(x, part)

    known: dict[str, Any] = {}  # so that a condition which several parts share gets one binary

    def value(tree: Expr) -> Any:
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
