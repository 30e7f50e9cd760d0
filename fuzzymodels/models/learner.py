"""The centre-and-range method with any crisp learner in the place of least squares.

One copy of the learner predicts y's centre from the inputs' centres. Another predicts the half-width of y's core
from the inputs' half-widths, and one for each spread of y predicts it from the inputs' mean spreads. With a linear
learner this is `CenterRangeRegressor(nonnegative=False)`.
"""

from dataclasses import KW_ONLY
from typing import Any, ClassVar, NoReturn, Self

import numpy as np
from sklearn.base import clone, is_regressor
from sklearn.dummy import DummyRegressor
from sklearn.utils.validation import check_is_fitted, has_fit_parameter

from fuzzymodels import metrics
from fuzzymodels.common.arrays import Floats
from fuzzymodels.common.checks import check_choice
from fuzzymodels.common.errors import InputError
from fuzzymodels.common.pipelines import final_step, weight_keyword
from fuzzymodels.core import Details, Estimator, FuzzyRegressor, Sample, refusal
from fuzzymodels.data.inputs import as_table, output_name
from fuzzymodels.data.sample import Inputs
from fuzzymodels.numbers.array import FuzzyArray
from fuzzymodels.numbers.construct import trapezoidal
from fuzzymodels.numbers.trapezoid import Trapezoid


def _half_width(number: Trapezoid[Any]) -> Any:
    return (number.core_high - number.core_low) / 2


def _inputs(x: Inputs, part: str, widths_from: str) -> Floats:
    if part == "center":
        return x.centers
    widths = np.zeros((len(x), x.width))
    for column, values in x.fuzzy.items():
        widths[:, column] = _half_width(values) if part == "half_width" else values.spread
    return widths if widths_from == "widths" else np.hstack([x.centers, widths])


def _fitted(estimator: Any, inputs: Floats, target: Floats, weights: Floats) -> Any:
    learner = clone(estimator) if inputs.any() else DummyRegressor()
    if (weights == 1).all():
        return learner.fit(inputs, target)
    last = final_step(learner)
    if not has_fit_parameter(last, "sample_weight"):
        raise InputError(f"{type(last).__name__} takes no sample weights other than 0 and 1.")
    return learner.fit(inputs, target, **{weight_keyword(learner): weights})


class LearnerRegressor(Estimator):
    """This puts a scikit-learn regressor, such as a forest, on centres and widths, for a table of comparisons.

    widths_from   "widths" predicts y's widths from the inputs' widths, so crisp inputs give every row the mean width.
                  "centers" predicts them from the inputs' centres too.
    formula       the terms, as for any estimator

    `learners_` has the fitted copies: "center", and those of "half_width", "left" and "right" that y has. A width
    that comes out negative is predicted as 0.
    """

    title = "A crisp learner on centres and widths"
    takes_fuzzy_inputs: ClassVar[bool] = True
    is_set_by_extremes: ClassVar[bool] = False
    needs_intercept: ClassVar[bool] = False
    depends_on_units: ClassVar[bool] = True  # Most learners do.
    criteria: ClassVar[tuple[metrics.Criterion, ...]] = FuzzyRegressor.criteria
    lacks: ClassVar[str] = "coefficients, an equation and a Pyomo model. It predicts, and joblib can keep it"

    estimator: Any
    _: KW_ONLY
    widths_from: str = "widths"
    formula: str | None = None

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        sample = self.sample(X, y, sample_weight)
        self.forget_fit()
        ranges = {"half_width": _half_width(sample.y), "left": sample.y.left, "right": sample.y.right}
        targets = {"center": sample.y.center} | {part: values for part, values in ranges.items() if values.any()}
        self.learners_ = {
            part: _fitted(self.estimator, _inputs(sample.x, part, self.widths_from), values, sample.row_weights)
            for part, values in targets.items()
        }
        self.take_features(sample.features)
        self.statistics_ = metrics.totals(self.criteria, sample.y, self.predict_terms(sample.x), sample.weights)
        self.output_name_ = output_name(y)
        self.n_rows_, self.total_weight_ = len(sample), float(sample.row_weights.sum())
        return self

    def predict(self, X: Any) -> FuzzyArray:
        check_is_fitted(self)
        return self.predict_terms(self.features_.read(as_table(X), type(self).__name__))

    def predict_terms(self, x: Inputs) -> FuzzyArray:
        """Return the prediction for inputs that the features have read."""
        parts = {part: fit.predict(_inputs(x, part, self.widths_from)).ravel() for part, fit in self.learners_.items()}
        half_width, left, right = (np.maximum(parts.get(part, 0.0), 0) for part in ("half_width", "left", "right"))
        predicted: FuzzyArray = trapezoidal(parts["center"] - half_width, parts["center"] + half_width, left, right)
        return predicted

    def sample(self, X: Any, y: Any, sample_weight: Any = None) -> Sample:
        self.check_parameters()
        return FuzzyRegressor(formula=self.formula).sample(X, y, sample_weight)

    def build(self, X: Any, y: Any, sample_weight: Any = None) -> NoReturn:
        raise refusal(self, "build")

    def check_parameters(self) -> None:
        check_choice("widths_from", self.widths_from, ("widths", "centers"))
        is_instance = hasattr(self.estimator, "__sklearn_tags__") and not isinstance(self.estimator, type)
        if not is_instance or isinstance(self.estimator, Estimator) or not is_regressor(self.estimator):
            raise InputError(f"LearnerRegressor needs a crisp scikit-learn regressor, not {self.estimator!r}.")

    def details(self) -> Details:
        return {"learner": " ".join(repr(self.estimator).split()), "fitted to": ", ".join(self.learners_)}, {}
