"""This module has what a method and a wrapper have in common."""

from collections.abc import Hashable
from dataclasses import KW_ONLY
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from sklearn.base import RegressorMixin, clone
from sklearn.utils.validation import check_is_fitted

from fuzzymodels import metrics
from fuzzymodels.common.checks import check_aligned, check_flag, checked_weights, row_labels
from fuzzymodels.common.errors import InputError
from fuzzymodels.common.tables import NumberFormat
from fuzzymodels.core.parameters import Parameterised
from fuzzymodels.data.formula import Formula
from fuzzymodels.data.inputs import Features, as_table, checked_output
from fuzzymodels.data.training import LearnedFormula
from fuzzymodels.data.unknowns import Parameters, Unknowns
from fuzzymodels.declaration.hooks import Hook
from fuzzymodels.declaration.model import without_data
from fuzzymodels.solvers.config import SolverChoice
from fuzzymodels.summary import Summary, summarise

Details = tuple[dict[str, str], dict[Hashable, str]]  # a summary's labelled lines, and its notes by term
Estimates = dict[tuple[Hashable, str], float]  # by term and part
Limits = dict[tuple[Hashable, str], tuple[float, float]]  # the least and the most, by term and part


class Estimator(RegressorMixin, Parameterised):  # type: ignore[misc]
    """This is a scikit-learn regressor whose predictions are fuzzy numbers."""

    title: ClassVar[str] = "Fuzzy regression"

    def check_parameters(self) -> None:
        """Raise InputError for a parameter that cannot be used. An override calls its base's check too."""

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return R^2 in Xu and Li's distance: 1 for a perfect fit, and 0 for that of the mean fuzzy output."""
        fitted, observed = self.predict(X), checked_output(y, as_table(X))
        check_aligned(X=X, y=y, sample_weight=sample_weight)
        weights = checked_weights(sample_weight, row_labels(X, len(observed)))
        return float(metrics.totals([metrics.r2], observed, fitted, weights)["r2"])

    def summary(self, intervals: pd.DataFrame | None = None, *, float_format: NumberFormat = None) -> Summary:
        """Return the equation, the estimates, how they were found, and the criteria, as text that also exports.

        `intervals` is a table from `fm.bootstrap`. See docs/reporting.md.
        """
        check_is_fitted(self)
        return summarise(self, intervals, float_format)

    def with_same_terms(self) -> Self:
        """Return an unfitted copy that keeps the knots, centres and levels of this fit, so that estimates compare."""
        twin: Self = clone(self)
        if isinstance(features := getattr(self, "features_", None), Formula):
            twin.set_params(formula=LearnedFormula.of(features))
        return twin

    def build_lean(self, X: Any, y: Any, sample_weight: Any = None) -> Any:
        """Return `build`'s variables, constraints and objective alone, without the data and the named expressions."""
        return without_data(self.build(X, y) if sample_weight is None else self.build(X, y, sample_weight))

    def take_features(self, features: Features) -> None:
        """Record the columns of a fit, also under scikit-learn's names."""
        self.features_, self.n_features_in_ = features, len(features.names)
        if features.by_name and all(isinstance(name, str) for name in features.names):
            self.feature_names_in_ = np.array(features.names, dtype=object)

    def forget_fit(self) -> None:
        """Remove every fitted attribute, so that none outlives the fit that it came from."""
        for name in [name for name in vars(self) if name.endswith("_") and not name.startswith("_")]:
            delattr(self, name)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        is_band = getattr(self, "is_set_by_extremes", False) or not getattr(self, "takes_fuzzy_inputs", True)
        tags.regressor_tags.poor_score = is_band  # a band is wide on purpose
        return tags


class ModelSettings(Estimator):
    """These are the parameters that every declared model takes.

    fit_intercept   whether there is a constant term
    formula         the terms, as in "log(a) + a:b + site"; by default the columns. See docs/formulas.md
    parameters      {name: (low, high)} makes those names in the formula crisp unknowns
    solver          a solver's name, a YAML file or a mapping; see docs/solvers.md
    constraints     `f(m)` that returns constraints on the coefficients, and keeps the fast path
    extend          `f(m)` that changes the complete model
    """

    _: KW_ONLY
    fit_intercept: bool = True
    formula: str | None = None
    parameters: Parameters = None
    solver: SolverChoice = None
    constraints: Hook = None
    extend: Hook = None

    def check_parameters(self) -> None:
        super().check_parameters()
        check_flag("fit_intercept", self.fit_intercept)
        for name in ("constraints", "extend"):
            if not (getattr(self, name) is None or callable(getattr(self, name))):
                raise InputError(f"{name} must be a function of the model, such as lambda m: [...].")
        if not isinstance(self.formula, str | None):
            raise InputError(f"formula must be a text, such as 'log(a) + b', not {self.formula!r}.")
        if Unknowns.of(self.parameters).ranges and self.formula is None:
            raise InputError("parameters= needs a formula that holds them, such as formula='exp(-k * t)'.")
