"""The contract of every estimator: what a subclass states, and what it gets for that."""

from collections.abc import Hashable
from copy import copy
from dataclasses import KW_ONLY
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from sklearn.base import RegressorMixin, clone
from sklearn.utils.validation import check_is_fitted

from fuzzymodels import metrics
from fuzzymodels.checks import check_aligned, check_flag, check_number, checked_weights, row_labels
from fuzzymodels.data.formula import Formula
from fuzzymodels.data.inputs import Features, as_table, checked_output, output_name
from fuzzymodels.data.sample import Sample
from fuzzymodels.data.unknowns import Parameters, Unknowns
from fuzzymodels.declaration.hooks import Hook
from fuzzymodels.declaration.joint import solved_parameters
from fuzzymodels.declaration.model import row_of
from fuzzymodels.errors import InfeasibleError, InputError
from fuzzymodels.numbers.array import FuzzyArray
from fuzzymodels.numbers.scalar import FuzzyNumber
from fuzzymodels.parameters import Parameterised
from fuzzymodels.reductions.flat import flat_model
from fuzzymodels.reductions.report import Fit
from fuzzymodels.responses.aliases import Alias
from fuzzymodels.responses.coefficients import SPREADS, Shape
from fuzzymodels.responses.predictors import Predictor
from fuzzymodels.responses.response import Prepared, Response
from fuzzymodels.search.feasibility import Conflict, conflict_in, is_feasible
from fuzzymodels.search.jobs import Attributes as Attributes
from fuzzymodels.search.jobs import Job as Job
from fuzzymodels.search.jobs import SearchedLevels
from fuzzymodels.search.levels import Levels
from fuzzymodels.search.outliers import influences
from fuzzymodels.search.ranges import Ranges, ranges_over_optima
from fuzzymodels.search.signs import Signs, open_response
from fuzzymodels.solvers.absolute import linearise
from fuzzymodels.solvers.config import SolverChoice
from fuzzymodels.solvers.result import Indexed, Result
from fuzzymodels.steps import FitSteps
from fuzzymodels.summary import Summary, summarise
from fuzzymodels.tables import NumberFormat, Remark

BAND_CRITERIA = (metrics.total_uncertainty, metrics.mean_membership, metrics.confidence_index, metrics.credibility)
DISTANCE_CRITERIA = (metrics.r2, metrics.error_index, metrics.similarity, metrics.distance_criterion)


class FuzzyRegressor(FitSteps, RegressorMixin, Parameterised):  # type: ignore[misc]
    """A fuzzy regression, declared in Pyomo by `formulate`. See docs/extending.md.

    Every estimator takes
        fit_intercept   whether there is a constant term
        formula         the terms, as in "log(a) + a:b + site"; by default the columns. See docs/formulas.md
        parameters      {name: (low, high)} makes those names in the formula crisp unknowns
        solver          a solver's name, a YAML file or a mapping; see docs/solvers.md
        constraints     `f(m)` that returns constraints on the coefficients, and keeps the fast path
        extend          `f(m)` that changes the complete model

    and has, once fitted,
        intercept_, coef_   a fuzzy number, and a fuzzy array in the order of the columns
        coefficients_       both, as a Series by term; `parts_` names the parts that were estimated
        estimates_          every estimated number by term and part, also where there are no fuzzy coefficients
        parameters_         the value of each of the formula's parameters
        aliased_            the terms that the data does not identify; `aliases_` has the directions left open
        objective_          recomputed from the estimates on all rows
        result_             status, bound, solvers, duals and times
        statistics_         criteria on the training data
    """

    title: ClassVar[str] = "Fuzzy regression"
    takes_fuzzy_inputs: ClassVar[bool] = True
    is_set_by_extremes: ClassVar[bool] = False  # by a few rows, as a covering band is; see `bootstrap`
    criteria: ClassVar[tuple[metrics.Criterion, ...]] = BAND_CRITERIA + DISTANCE_CRITERIA

    _: KW_ONLY
    fit_intercept: bool = True
    formula: str | None = None
    parameters: Parameters = None
    solver: SolverChoice = None
    constraints: Hook = None
    extend: Hook = None

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if "title" not in vars(cls) and {"formulate", "response"} & vars(cls).keys():  # no longer its parent's method
            cls.title = cls.__name__

    # What a subclass states.

    def formulate(self, m: Any) -> None:
        """Add the constraints and the objective to the Pyomo model m, which has the data and `fit_*`."""
        raise InputError(f"{type(self).__name__} states no problem: subclass it and write formulate(self, m).")

    def response(self, sample: Sample) -> Response | Prepared:
        """What the model predicts. By default, fuzzy coefficients times the inputs under the min t-norm."""
        return open_response(sample, self.coefficient_shape(sample), getattr(self, "signs", None))

    def coefficient_shape(self, sample: Sample) -> Shape:
        """Triangles, unless the data has a core of some width."""
        columns = [sample.y, *sample.x.fuzzy.values()]
        return "trapezoidal" if any((c.core_low != c.core_high).any() for c in columns) else "triangular"

    def check_parameters(self) -> None:
        check_flag("fit_intercept", self.fit_intercept)
        for name in ("constraints", "extend"):
            if not (getattr(self, name) is None or callable(getattr(self, name))):
                raise InputError(f"{name} must be a function of the model, such as lambda m: [...].")
        if not isinstance(self.formula, str | None):
            raise InputError(f"formula must be a text, such as 'log(a) + b', not {self.formula!r}.")
        if Unknowns.of(self.parameters).ranges and self.formula is None:
            raise InputError("parameters= needs a formula that holds them, such as formula='exp(-k * t)'.")

    def details(self) -> tuple[dict[str, str], dict[Hashable, str]]:
        """What `summary` adds for this estimator: labelled lines, and a note for some terms."""
        return {}, {}

    # What every estimator does.

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit to inputs X and a crisp or fuzzy y. A weight multiplies its row's term; 0 removes the row."""
        job = self._job(X, y, sample_weight)
        return self._finish(job, *(job.found or self._solve(job)))

    def build(self, X: Any, y: Any, sample_weight: Any = None) -> Any:
        """The complete Pyomo model, with abs() in linear terms. If a subclass overrides this, `fit` solves that.

        With free `parameters` it is the joint NLP, which starts at the fit.
        """
        if Unknowns.of(self.parameters).free:
            model = self._joint(self._without_override()._job_to_inspect(X, y, sample_weight))
        else:
            model = self._build(self._job(X, y, sample_weight))
        linearise(model)
        return model

    def fit_from(self, model: Any, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Take the fit from a model that `build` made for this data, and that you changed or solved yourself."""
        if Unknowns.of(self.parameters).free and hasattr(model, "parameter"):
            with solved_parameters(model) as values:
                job = self._open_job(X, y, sample_weight).at(values)
                return self._finish(job, *self._read(job, model))
        job = self._job(X, y, sample_weight)
        return self._finish(job, *self._read(job, model))

    def predict(self, X: Any) -> FuzzyArray:
        """The fuzzy output for each row. The columns of a DataFrame are matched by name."""
        check_is_fitted(self)
        return self.response_.predict(self.features_.read(as_table(X), type(self).__name__))

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R^2 in Xu and Li's distance: 1 for a perfect fit, 0 for that of the mean fuzzy output."""
        fitted, observed = self.predict(X), checked_output(y, as_table(X))
        check_aligned(X=X, y=y, sample_weight=sample_weight)
        weights = checked_weights(sample_weight, row_labels(X, len(observed)))
        return float(metrics.totals([metrics.r2], observed, fitted, weights)["r2"])

    def summary(self, intervals: pd.DataFrame | None = None, *, float_format: NumberFormat = None) -> Summary:
        """The equation, the estimates, how they were found, and the criteria, as text that also exports.

        `intervals` is a table from `fm.bootstrap`. See docs/reporting.md.
        """
        check_is_fitted(self)
        return summarise(self, intervals, float_format)

    def adopt(self, features: Features, predictor: Predictor, result: Result, attributes: Attributes) -> Self:
        """Take on a fit, from `fit` or from a file, in place of any earlier one."""
        for name in [name for name in vars(self) if name.endswith("_") and not name.startswith("_")]:
            delattr(self, name)
        self.features_, self.n_features_in_ = features, len(features.names)
        if features.by_name and all(isinstance(name, str) for name in features.names):
            self.feature_names_in_ = np.array(features.names, dtype=object)
        self.response_, self.terms_, self.parts_ = predictor, predictor.terms, predictor.parts
        self.result_, self.objective_ = result, result.objective
        self.__dict__.update(attributes)
        return self

    @property
    def has_intercept_(self) -> bool:
        return len(self.terms_) > len(self.features_.terms)

    @property
    def parameters_(self) -> dict[str, float]:
        return self.features_.parameters

    @property
    def aliased_(self) -> list[Hashable]:
        moved = {term for alias in self.aliases_ for term, _ in alias}
        return [term for term in self.terms_ if term in moved]

    @property
    def intercept_(self) -> Any:
        numbers = self.response_.coefficients()
        return numbers[0] if self.has_intercept_ else FuzzyNumber(0, 0, 0, 0)

    @property
    def coef_(self) -> Any:
        return self.response_.coefficients()[int(self.has_intercept_) :]

    @property
    def coefficients_(self) -> pd.Series:
        return pd.Series(self.response_.coefficients(), index=pd.Index(self.terms_, dtype=object), name="coefficient")

    @property
    def estimates_(self) -> pd.Series:
        estimates = self.estimates()
        index = pd.MultiIndex.from_tuples(estimates, names=["term", "part"])
        return pd.Series(list(estimates.values()), index=index, name="estimate")

    # What the analysis asks for.

    def estimates(self) -> dict[tuple[Hashable, str], float]:
        """Every number that a refit may change, by term and part."""
        searched_for = {(name, "parameter"): value for name, value in self.parameters_.items()}
        return self.response_.estimates() | searched_for

    def estimate_bounds(self) -> dict[tuple[Hashable, str], tuple[float, float]]:
        """The least and the most that an estimate can be on any data, for those that have a limit."""
        bounds = {(name, "parameter"): ends for name, ends in Unknowns.of(self.parameters).ranges.items()}
        spreads = SPREADS if hasattr(self, "coef_") else ()
        return bounds | {key: (0.0, np.inf) for key in self.response_.estimates() if key[1] in spreads}

    def open_directions(self) -> list[Alias]:
        """The ways in which the estimates can move without a change of the fit."""
        return list(self.aliases_)

    def with_same_terms(self) -> Self:
        """An unfitted copy that keeps the knots, centres and levels of this fit, so that its estimates compare."""
        twin: Self = clone(self)
        if isinstance(self.features_, Formula):
            twin.__dict__["_learned"] = self.features_
        return twin

    def build_lean(self, X: Any, y: Any, sample_weight: Any = None) -> Any:
        """`build`'s model for a writer. Where a trace allows, it has no data, named expressions or starting values."""
        if Unknowns.of(self.parameters).free or self._overrides_build() or not self._builds_its_declaration():
            return self.build(X, y) if sample_weight is None else self.build(X, y, sample_weight)
        job = self._job(X, y, sample_weight)
        declaration = self._declaration(job, self._settled_response(job))
        if (model := flat_model(declaration)) is None:
            linearise(model := declaration.complete())
        return model

    def row_duals(self) -> list[tuple[int, str, float]]:
        """The position, the constraint's name and the dual, wherever a row's constraint has no slack."""
        return row_duals(self.result_.duals, self.result_.row_constraints)

    def fits_by_level(self, X: Any, y: Any, sample_weight: Any = None) -> Levels:
        """The fits at any level h."""
        raise InputError(f"{type(self).__name__} has no level h to sweep.")

    def influences(self, X: Any, y: Any, sample_weight: Any = None) -> pd.Series:
        """For each row, the share by which the optimum improves without that row's constraints."""
        job = self._job(X, y, sample_weight)
        chain = self._chain(job, self._settled_response(job))
        if not (chain.droppable_rows() >= 0).any():
            raise InputError(f"Influence is defined for band models such as Tanaka's, not {type(self).__name__}.")
        gains = np.zeros(len(job.sample.labels))
        gains[job.sample.positions] = influences(chain)
        return pd.Series(gains, index=job.sample.labels, name="influence")

    def ranges(self, X: Any, y: Any, sample_weight: Any = None) -> Ranges:
        """For an estimator that is fitted to this data: each estimate's range over all optima."""
        job = self._holding(self.parameters_)._job(X, y, sample_weight)
        chain = self._chain(job, self._settled_response(job))
        return ranges_over_optima(chain, self._dropped_rows(chain), self.response_.estimates())

    def conflict(self, X: Any, y: Any, sample_weight: Any = None) -> Conflict:
        """Constraints, bounds and observations that cannot all hold; none if the model is feasible."""
        try:
            clone(self).fit(X, y, sample_weight)
        except InfeasibleError:
            for chain in self._suspects(self._open_job(X, y, sample_weight)):
                if not is_feasible(chain):
                    return conflict_in(chain)
            raise
        return []

    # What the steps of a fit end in, and need.

    def _finish(self, job: Job, fit: Fit, attributes: Attributes) -> Self:
        sample, result = job.sample, fit.result
        result.stages, result.seconds = list(job.dispatcher.stages.values()) or result.stages, 0.0
        attributes |= {
            "statistics_": metrics.totals(self.criteria, sample.y, fit.predictor.predict(sample.x), sample.weights),
            "aliases_": self._aliases(job, fit),
            "output_name_": output_name(job.given[1]),
            "fuzzy_terms_": [sample.terms[term] for term in sample.fuzzy_terms],
            "n_rows_": len(sample),
            "total_weight_": float(len(sample) if sample.weights is None else sample.weights.sum()),
        }
        self.adopt(job.features, fit.predictor, result, attributes)
        binding = sorted({row for row, _, _ in self.row_duals()})
        self.binding_labels_ = dict(zip(binding, sample.labels.take(binding), strict=True)) if binding else {}
        result.seconds = job.dispatcher.limits.seconds
        return self

    @classmethod
    def _overrides_build(cls) -> bool:
        return cls.build is not FuzzyRegressor.build

    def __sklearn_clone__(self) -> Self:
        twin: Self = super().__sklearn_clone__()
        if "_learned" in vars(self):
            twin.__dict__["_learned"] = vars(self)["_learned"]
        return twin

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.regressor_tags.poor_score = not self.takes_fuzzy_inputs  # a band is wide on purpose
        return tags


class LinearRegressor(FuzzyRegressor):
    """The base of estimators that fit the observed numbers, for crisp or fuzzy inputs.

    signs   {column: 1 or -1} keeps those coefficients on that side of zero. The others may cross it.
            `signs_` has the side of each fuzzy input's coefficient, and None for one across zero.
    """

    _: KW_ONLY
    signs: Signs = None


class BandRegressor(FuzzyRegressor):
    """The base of estimators whose band must hold each observation to a level h, which the model has as `m.h`."""

    takes_fuzzy_inputs = False
    is_set_by_extremes = True
    criteria: ClassVar[tuple[metrics.Criterion, ...]] = BAND_CRITERIA

    h: float = 0.0

    def coefficient_shape(self, sample: Sample) -> Shape:
        """Symmetric triangles if the estimator has a true `symmetric`, and otherwise any triangles."""
        return "symmetric" if getattr(self, "symmetric", False) else "triangular"

    def check_parameters(self) -> None:
        super().check_parameters()
        check_number("h", self.h, 0, 1)
        check_flag("symmetric", getattr(self, "symmetric", False))

    def details(self) -> tuple[dict[str, str], dict[Hashable, str]]:
        return {"h": Remark(self.h_, default="g")}, {}

    def fits_by_level(self, X: Any, y: Any, sample_weight: Any = None) -> Levels:
        return self._levels(self._open_job(X, y, sample_weight))

    def _levels(self, job: Job) -> Levels:
        is_scaled = self._follows_scaling_law(job)
        if job.unknowns.free:
            return SearchedLevels(job.sample, lambda h: self._at(h)._searched(job), follow_scaling_law=is_scaled)
        return Levels(job.sample, lambda h: self._at(h)._solve(job)[0], follow_scaling_law=is_scaled)

    def _at(self, h: float) -> Self:
        twin = copy(self)
        twin.h = h
        return twin

    def _follows_scaling_law(self, job: Job) -> bool:
        """Whether raising h only divides the spreads by 1 - h."""
        return False

    def _attributes(self, response: Prepared, predictor: Predictor | None = None) -> Attributes:
        return super()._attributes(response, predictor) | {"h_": float(self.h)}


def row_duals(duals: Indexed, names: list[str]) -> list[tuple[int, str, float]]:
    """Where an index has more than the row, the row is its first whole number."""

    def position(index: Any) -> int:
        axis = [isinstance(item, int) for item in index].index(True) if isinstance(index, tuple) else 0
        return int(row_of(index, axis))

    return sorted((position(index), name, dual) for name in names for index, dual in duals.get(name, {}).items())
