"""This module writes the prediction of a fitted model as a Pyomo block, at inputs that are variables or numbers."""

from collections.abc import Hashable, Mapping
from numbers import Real
from typing import Any

import pyomo.core as pyo
from sklearn.utils.validation import check_is_fitted

from fuzzymodels.common.errors import InputError
from fuzzymodels.core.capabilities import refusal
from fuzzymodels.core.wrapper import Wrapper, unwrapped
from fuzzymodels.data.inputs import MappedFeatures
from fuzzymodels.decisions.inputs import EmbeddedInputs
from fuzzymodels.decisions.terms import terms_at
from fuzzymodels.expressions.expr import evaluate
from fuzzymodels.expressions.intervals import Products
from fuzzymodels.expressions.mixed_integer import MixedInteger
from fuzzymodels.numbers.construct import from_scale
from fuzzymodels.numbers.scalar import FuzzyNumber
from fuzzymodels.numbers.scaled import Scaled, as_scaled, has_scale
from fuzzymodels.numbers.scales import SCALES
from fuzzymodels.numbers.trapezoid import PARTS, Trapezoid
from fuzzymodels.responses.predictors import Coefficients, PartExpressions

_BACK = {"linear": lambda z: z, "log": pyo.exp, "logit": lambda z: 1 / (1 + pyo.exp(-z))}


class OnScale(Scaled):
    """This number's parts are Pyomo expressions."""

    def back(self, z: Any) -> Any:
        return _BACK[SCALES[self.codes].name](z)


class Prediction:
    """This class gives an embedded block its methods, which speak of the prediction's expressions."""

    def __init__(self, output: OnScale) -> None:
        self._output = output

    def cut(self, h: float) -> tuple[Any, Any]:
        """The cut is the interval where membership is at least h."""
        return self._output.cut(h)

    def at_most(self, value: Any, *, possibility: float | None = None, necessity: float | None = None) -> Any:
        """The inequality says that Y <= value has at least this possibility, or this necessity."""
        lowest, highest = self._ends(possibility, necessity)
        end, limit = self._comparable(lowest if necessity is None else highest, value)
        return end <= limit

    def at_least(self, value: Any, *, possibility: float | None = None, necessity: float | None = None) -> Any:
        """The inequality says that Y >= value has at least this possibility, or this necessity."""
        lowest, highest = self._ends(possibility, necessity)
        end, limit = self._comparable(highest if necessity is None else lowest, value)
        return end >= limit

    def prediction(self) -> FuzzyNumber:
        """The prediction is the fuzzy number at the variables' current values."""
        low, high, left, right = map(pyo.value, self._output.straight.parts)
        straight = Trapezoid(low, max(low, high), max(left, 0.0), max(right, 0.0))  # A solver may leave some noise.
        number: FuzzyNumber = from_scale(straight, self._output.codes)
        return number

    def _comparable(self, end: Any, value: Any) -> tuple[Any, Any]:
        """A number is compared on the prediction's scale, which keeps a linear model linear."""
        least, most = SCALES[self._output.codes].ends
        if isinstance(value, Real) and least < float(value) < most:
            return end, float(self._output.forward(value))
        return self._output.back(end), value

    def _ends(self, possibility: float | None, necessity: float | None) -> tuple[Any, Any]:
        degrees = [degree for degree in (possibility, necessity) if degree is not None]
        if len(degrees) != 1 or not isinstance(degrees[0], Real) or not 0 < degrees[0] <= 1:
            raise InputError("Give either possibility= or necessity=, as a number above 0 and at most 1.")
        return self._output.straight.cut(degrees[0] if necessity is None else 1 - necessity)


def embed(fitted: Any, inputs: Mapping[Hashable, Any]) -> Any:
    """The block that this returns equals `fitted.predict` at any solution. docs/decisions.md shows its use.

    `inputs` has, for each column, a Pyomo variable or expression, or a crisp or fuzzy number. For a
    categorical column it has a level, or a binary variable for each level that may be chosen.
    """
    check_is_fitted(fitted)
    fitted, wrappers = unwrapped(fitted)
    if getattr(fitted, "lacks", ""):
        raise refusal(fitted, "embed")
    if not hasattr(fitted, "response_"):
        raise InputError(f"{type(fitted).__name__} has no response to embed: pass the fitted estimator itself.")
    if isinstance(fitted.features_, MappedFeatures):
        raise InputError(
            f"{type(fitted).__name__} makes its terms with a function of its own, so it cannot be embedded."
        )
    if own := [type(each).__name__ for each in wrappers if type(each).predict is not Wrapper.predict]:
        raise InputError(f"{own[0]} has its own predict(), which cannot be embedded: state the change in output().")
    block, checked = pyo.Block(concrete=True), EmbeddedInputs.checked(fitted.features_, inputs)
    operations, response = MixedInteger(block, checked.owners), fitted.response_
    terms = terms_at(fitted.features_, checked, operations)
    if isinstance(response, Coefficients):
        output = _sum_of_products(response, [1.0, *terms] if fitted.has_intercept_ else terms, operations)
    else:
        output = _of_expressions(response, terms, operations)
    for wrapper in wrappers:
        output = OnScale(*as_scaled(wrapper.output(output)).stored)
    for part in (*PARTS, "center", "spread"):
        block.add_component(part, pyo.Expression(expr=getattr(output, part)))
    # An indexed Block takes over the attributes of the block that its rule returns, but not that block's class.
    parts = as_scaled(output).stored if has_scale(output) else map(block.component, PARTS)
    prediction = Prediction(OnScale(*parts))
    for method in ("cut", "at_most", "at_least", "prediction"):
        setattr(block, method, getattr(prediction, method))
    return block


def _sum_of_products(response: Coefficients, terms: list[Any], operations: MixedInteger) -> Trapezoid[Any]:
    arithmetic = Products(operations)
    products = [arithmetic.fuzzy_product(b, x, response.tnorm) for b, x in zip(response.numbers, terms, strict=True)]
    return arithmetic.fuzzy_sum(products, response.tnorm)


def _of_expressions(response: PartExpressions, terms: list[Any], operations: MixedInteger) -> Trapezoid[Any]:
    """As in `predict`, a negative spread becomes 0 and a reversed core becomes its middle."""
    leaf = response.leaf_reader(terms.__getitem__, len(terms))
    low, high, left, right = response.output
    if low != high:
        half_width = ["max", 0.0, ["*", 0.5, ["-", high, low]]]
        middle = ["*", 0.5, ["+", low, high]]
        low, high = ["-", middle, half_width], ["+", middle, half_width]
    parts = low, high, ["max", 0.0, left], ["max", 0.0, right]
    return Trapezoid(*(evaluate(part, leaf, operations.apply) for part in parts))
