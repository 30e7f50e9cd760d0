"""What every estimator shares: scikit-learn's conventions, prediction and reporting."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import check_is_fitted

from fuzzymodels import metrics
from fuzzymodels.checks import check_aligned, check_flag, checked_weights, row_labels
from fuzzymodels.data.inputs import Features, as_table, checked_output, checked_sample, output_name
from fuzzymodels.data.sample import Sample
from fuzzymodels.errors import InputError
from fuzzymodels.estimators.driver import Fit
from fuzzymodels.estimators.summary import Summary, summarise
from fuzzymodels.formulations.coefficients import Shape, variable_names
from fuzzymodels.formulations.hooks import Hook
from fuzzymodels.formulations.prediction import predict
from fuzzymodels.numbers.arithmetic import TNorm
from fuzzymodels.numbers.array import FuzzyArray
from fuzzymodels.numbers.scalar import FuzzyNumber
from fuzzymodels.solvers.config import SolverChoice
from fuzzymodels.solvers.dispatch import Dispatcher

BAND_CRITERIA = (metrics.total_uncertainty, metrics.mean_membership, metrics.confidence_index, metrics.credibility)
DISTANCE_CRITERIA = (metrics.r2, metrics.error_index, metrics.similarity, metrics.distance_criterion)


@dataclass(frozen=True)
class Job:
    """One fit in progress: the data as given and as checked, and the solvers."""

    given: tuple[Any, ...]
    features: Features
    sample: Sample
    dispatcher: Dispatcher


class FuzzyRegressor(RegressorMixin, BaseEstimator):  # type: ignore[misc]
    """A linear model with fuzzy coefficients.

    Every estimator takes
        fit_intercept   whether there is a constant term
        solver          a solver's name, a YAML file or a mapping; see docs/solvers.md
        constraints     `f(m)` that returns constraints on the coefficients, and keeps the fast path
        extend          `f(m)` that changes the complete model in any way

    and has, once fitted,
        intercept_, coef_   a fuzzy number, and a fuzzy array in the order of the columns
        coefficients_       both, as a Series by term; `parts_` names the parts that were estimated
        objective_          recomputed from the coefficients on all rows
        result_             status, solvers, duals and times
        statistics_         criteria on the training data
    """

    title: ClassVar[str] = "Fuzzy regression"
    tnorm: ClassVar[TNorm] = "min"
    takes_fuzzy_inputs: ClassVar[bool] = True
    criteria: ClassVar[tuple[metrics.Criterion, ...]] = BAND_CRITERIA + DISTANCE_CRITERIA

    def __init__(
        self, *, fit_intercept: bool = True, solver: SolverChoice = None, constraints: Hook = None, extend: Hook = None
    ) -> None:
        self.fit_intercept = fit_intercept
        self.solver = solver
        self.constraints = constraints
        self.extend = extend

    def build(self, X: Any, y: Any, sample_weight: Any = None) -> Any:
        """The complete Pyomo model, unsolved. If a subclass overrides this, `fit` solves what it returns."""
        return self._build(self.job(X, y, sample_weight))

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit to inputs X and a crisp or fuzzy y. A weight multiplies its row's term; 0 removes the row."""
        job = self.job(X, y, sample_weight)
        fit, extras = self._solve(job)
        sample = job.sample
        fitted = predict(fit.coefficients, sample.x, self.tnorm)
        duals = [fit.result.duals.get(name, {}) for name in fit.result.row_constraints]
        binding: list[Any] = sorted({row for by_row in duals for row in by_row})
        extras |= {
            "statistics_": metrics.totals(self.criteria, sample.y, fitted, sample.weights),
            "output_name_": output_name(y),
            "parts_": self.parts(sample),
            "n_rows_": len(sample),
            "total_weight_": float(len(sample) if sample.weights is None else sample.weights.sum()),
            "binding_labels_": dict(zip(binding, sample.labels.take(binding), strict=True)) if binding else {},
        }
        fit.result.seconds = job.dispatcher.limits.seconds
        return self.adopt(job.features, sample.terms, fit, extras)

    def adopt(self, features: Features, terms: list[Hashable], fit: Fit, extras: dict[str, Any]) -> Self:
        """Take on a fit, from `fit` or from a file, in place of any earlier one."""
        for name in [name for name in vars(self) if name.endswith("_") and not name.startswith("_")]:
            delattr(self, name)
        self.features_, self.terms_, self.n_features_in_ = features, terms, len(features.names)
        if features.by_name and all(isinstance(name, str) for name in features.names):
            self.feature_names_in_ = np.array(features.names, dtype=object)
        has_intercept = len(terms) > len(features.terms)
        self.intercept_ = fit.coefficients[0] if has_intercept else FuzzyNumber(0, 0, 0, 0)
        self.coef_: FuzzyArray = fit.coefficients[int(has_intercept) :]
        self.result_, self.objective_ = fit.result, fit.result.objective
        self.__dict__.update(extras)
        return self

    def predict(self, X: Any) -> FuzzyArray:
        """The fuzzy output for each row. The columns of a DataFrame are matched by name."""
        check_is_fitted(self)
        inputs = self.features_.read(as_table(X), type(self).__name__)
        return predict(self._all_coefficients(), inputs, self.tnorm)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R^2 in Xu and Li's distance: 1 for a perfect fit, 0 for that of the mean fuzzy output."""
        fitted, observed = self.predict(X), checked_output(y, as_table(X))
        check_aligned(X=X, y=y, sample_weight=sample_weight)
        weights = checked_weights(sample_weight, row_labels(X, len(observed)))
        return float(metrics.totals([metrics.r2], observed, fitted, weights)["r2"])

    def summary(self) -> Summary:
        """The equation, the coefficients, how they were found, and the criteria, as text."""
        check_is_fitted(self)
        return summarise(self)

    @property
    def coefficients_(self) -> pd.Series:
        return pd.Series(self._all_coefficients(), index=pd.Index(self.terms_, dtype=object), name="coefficient")

    def job(self, X: Any, y: Any, sample_weight: Any = None) -> Job:
        """Check the parameters and the data, and start a fit."""
        dispatcher = Dispatcher(self.solver)
        self.check_parameters()
        features, sample = checked_sample(X, y, sample_weight, self.fit_intercept)
        if sample.x.fuzzy and not self.takes_fuzzy_inputs:
            raise InputError(
                f"Column {sample.terms[sample.fuzzy_terms[0]]!r} is fuzzy, but {type(self).__name__} takes crisp "
                "inputs. Use T_W, least squares or least absolute regression, or defuzzify the column."
            )
        return Job((X, y) if sample_weight is None else (X, y, sample_weight), features, sample, dispatcher)

    def check_parameters(self) -> None:
        check_flag("fit_intercept", self.fit_intercept)
        for name in ("constraints", "extend"):
            if not (getattr(self, name) is None or callable(getattr(self, name))):
                raise InputError(f"{name} must be a function of the model, such as lambda m: [...].")

    def coefficient_shape(self, sample: Sample) -> Shape:
        return "trapezoidal"

    def parts(self, sample: Sample) -> list[str]:
        """The names of the variables that make up each coefficient."""
        return variable_names(self.coefficient_shape(sample))

    def details(self) -> tuple[dict[str, str], dict[Hashable, str]]:
        """What `summary` adds for this estimator: labelled lines, and a note for some terms."""
        return {}, {}

    @property
    def overrides_build(self) -> bool:
        return type(self).build is not FuzzyRegressor.build

    def _all_coefficients(self) -> FuzzyArray:
        intercept = [self.intercept_] * (len(self.terms_) - len(self.coef_))
        return FuzzyArray._concat_same_type([FuzzyArray._from_sequence(intercept), self.coef_])

    def _build(self, job: Job) -> Any:
        raise NotImplementedError

    def _solve(self, job: Job) -> tuple[Fit, dict[str, Any]]:
        """The fit, and the fitted attributes that are particular to the estimator."""
        raise NotImplementedError

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.regressor_tags.poor_score = not self.takes_fuzzy_inputs  # a band is wide on purpose
        return tags
