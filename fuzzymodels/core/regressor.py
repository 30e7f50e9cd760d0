"""This module has the base of every method: the steps of a fit, and what follows from them."""

import inspect
from contextlib import suppress
from functools import partial
from typing import Any, ClassVar, Self

import pandas as pd
from sklearn.base import clone

from fuzzymodels import metrics
from fuzzymodels.common.errors import InfeasibleError, InputError, SolveError, SolverUnavailableError
from fuzzymodels.core.fitted import FittedModel
from fuzzymodels.core.overridden_build import through_override, waiting_model
from fuzzymodels.data.inputs import Features, as_table, output_name
from fuzzymodels.data.sample import Sample, labels_at
from fuzzymodels.data.training import at_parameters, formula_features, training_sample
from fuzzymodels.data.unknowns import Unknowns
from fuzzymodels.declaration.joint import solved_parameters
from fuzzymodels.declaration.model import Declaration, is_pure
from fuzzymodels.engine.equations import open_aliases
from fuzzymodels.engine.fit import Fit
from fuzzymodels.engine.solved import fit_in
from fuzzymodels.responses.aliases import Alias
from fuzzymodels.responses.coefficients import FuzzyCoefficients, Shape, shape_of
from fuzzymodels.responses.response import BoundResponse, Response
from fuzzymodels.responses.user_response import UserResponse
from fuzzymodels.search.best_fit import Method, best_fit
from fuzzymodels.search.conflicts import Conflict, conflict_of
from fuzzymodels.search.joint_model import joint_model
from fuzzymodels.search.levels import Levels
from fuzzymodels.search.optimum import on_solvers, with_choices
from fuzzymodels.search.outliers import influences
from fuzzymodels.search.ranges import Ranges, ranges_over_optima
from fuzzymodels.search.signs import open_response, signs_by_term
from fuzzymodels.solvers.dispatch import Solvers
from fuzzymodels.solvers.kinks import linearise

BAND_CRITERIA = (metrics.total_uncertainty, metrics.mean_membership, metrics.confidence_index, metrics.credibility)
DISTANCE_CRITERIA = (metrics.r2, metrics.error_index, metrics.similarity, metrics.distance_criterion)
_OLD_FORMULATE = ["self", "fit", "y", "coef"]
_DATA_SETTINGS = ("solver", "formula", "parameters")  # these change a model's data at most, and never its trace


class FuzzyRegressor(FittedModel):
    """A fuzzy regression is declared in Pyomo, and a subclass overrides the steps that it needs.

    A fit runs `features`, `declaration` (which calls `response`), `solve` (which calls `formulate`), the last check
    and `attributes`. `build` runs `choose` in the place of `solve`. docs/extending.md explains each step.
    `ModelSettings` lists the parameters that every method takes, and `FittedModel` the attributes that it gets.
    """

    takes_fuzzy_inputs: ClassVar[bool] = True
    is_set_by_extremes: ClassVar[bool] = False  # by a few rows, as a covering band is; see `bootstrap`
    needs_intercept: ClassVar[bool] = False
    depends_on_units: ClassVar[bool] = False  # as a method does that adds squares to widths
    criteria: ClassVar[tuple[metrics.Criterion, ...]] = BAND_CRITERIA + DISTANCE_CRITERIA

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        is_new_method = {"features", "response", "formulate", "declaration"} & vars(cls).keys()
        if is_new_method and "title" not in vars(cls):
            cls.title = cls.__name__

    # The steps.

    def features(self, X: Any, sample_weight: Any = None) -> Features:
        """Return what turns the columns of X into terms: by default the formula, or else one term for each column."""
        if self.formula is None:
            return Features.of(X)
        return formula_features(self.formula, X, sample_weight, Unknowns.of(self.parameters))

    def coefficient_shape(self, sample: Sample) -> Shape:
        """Return the shape of the fuzzy coefficients: by default triangles, unless the data has a core."""
        return shape_of(sample)

    def response(self, sample: Sample) -> Response | BoundResponse:
        """Return what the model predicts: by default fuzzy coefficients times the inputs, under the min t-norm."""
        return open_response(sample, self.coefficient_shape(sample), getattr(self, "signs", None))

    def formulate(self, m: Any) -> None:
        """Add the constraints and the objective to the Pyomo model m, which has the data and `fit_*`."""
        raise InputError(f"{type(self).__name__} states no problem: subclass it and write formulate(self, m).")

    def declaration(self, sample: Sample, solvers: Solvers) -> Declaration:
        """Return all that the model is made from. An override adds first stages, and defaults from the data."""
        kind = type(self)
        fingerprint: Any = None
        if is_pure(kind.formulate):
            settings = [getattr(self, name) for name in self._get_param_names() if name not in _DATA_SETTINGS]
            fingerprint = kind, repr(settings)
        elif list(inspect.signature(kind.formulate).parameters) == _OLD_FORMULATE:
            raise InputError(
                f"{kind.__name__} defines formulate(self, fit, y, coef). It must be formulate(self, m), which adds "
                "Pyomo components to m: see the changelog for the steps."
            )
        return Declaration(
            self.title,
            self._response_for(sample),
            self.formulate,
            h=getattr(self, "h", None),
            constraints=self.constraints,
            extend=self.extend,
            override=None if kind.build is FuzzyRegressor.build else partial(through_override, self, sample.given),
            fingerprint=fingerprint,
        )

    def choose(self, declaration: Declaration, solvers: Solvers) -> Declaration:
        """Return the declaration with the choices that a fit makes: its signs, its exempt rows and its start."""
        return with_choices(declaration, solvers)

    def solve(self, declaration: Declaration, solvers: Solvers) -> Fit:
        """Return the declaration's optimum. An override brings an algorithm of its own."""
        return on_solvers(declaration, solvers)

    def attributes(self, fit: Fit) -> dict[str, Any]:
        """Return the fitted attributes that are particular to the method, by their names."""
        declaration, names = fit.declaration, self._get_param_names()
        own: dict[str, Any] = {f"{name}_": value for name, value in declaration.constants.items() if name in names}
        if self.takes_fuzzy_inputs and isinstance(declaration.response, FuzzyCoefficients):
            own["signs_"] = signs_by_term(fit.sample, declaration.response.signs)
        return own | dict(fit.attributes)

    def aliases(self, fit: Fit) -> list[Alias]:
        """Return the directions in which the estimates are not identified: by default those that the terms leave."""
        return open_aliases(fit)

    # What the steps give.

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit to inputs X and a crisp or fuzzy y. A weight multiplies its row's term, and 0 removes the row."""
        solvers = Solvers(self.solver)
        return self.take_fit(best_fit(self.method(solvers), self.sample(X, y, sample_weight)), solvers)

    def build(self, X: Any, y: Any, sample_weight: Any = None) -> Any:
        """Return the complete Pyomo model, with abs() in linear terms. If a subclass overrides this, `fit` solves that.

        With free `parameters` it is the joint NLP, which starts at the fit.
        """
        model = waiting_model(self)
        if model is None:
            model = self._complete_model(X, y, sample_weight)
        linearise(model)
        return model

    def fit_from(self, model: Any, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Take the fit from a model that `build` made for this data, and that you changed or solved yourself."""
        solvers = Solvers(self.solver)
        method, sample = self.method(solvers), self.sample(X, y, sample_weight)
        if method.unknowns.free and hasattr(model, "parameter"):
            with solved_parameters(model) as values:
                return self.take_fit(fit_in(method.declare(at_parameters(sample, values)), model), solvers)
        return self.take_fit(fit_in(method.at_best_parameters(sample), model), solvers)

    def sample(self, X: Any, y: Any, sample_weight: Any = None) -> Sample:
        """Check the parameters and the data, and return the sample that the steps receive."""
        self.check_parameters()
        table = as_table(X)
        features, unknowns = self.features(table, sample_weight), Unknowns.of(self.parameters)
        given = (X, y) if sample_weight is None else (X, y, sample_weight)
        sample = training_sample(features, table, given, self.fit_intercept, unknowns)
        if self.needs_intercept and not sample.has_intercept:
            raise InputError(f"{type(self).__name__} keeps fuzziness in the intercept, so it needs fit_intercept.")
        fuzzy = sample.columns.fuzzy if sample.columns else [sample.terms[term] for term in sample.fuzzy_terms]
        if fuzzy and not self.takes_fuzzy_inputs:
            raise InputError(
                f"Column {fuzzy[0]!r} is fuzzy, but {type(self).__name__} takes crisp "
                "inputs. Use Tanaka's band, T_W or least squares, or defuzzify the column."
            )
        return sample

    def method(self, solvers: Solvers) -> Method:
        """Return the steps as the plain functions that a search calls."""
        declare, solve = partial(self.declaration, solvers=solvers), partial(self.solve, solvers=solvers)
        return Method(declare, solve, Unknowns.of(self.parameters), solvers)

    def take_fit(self, fit: Fit, solvers: Solvers) -> Self:
        """Become the fitted estimator of a fit that has passed the last check."""
        sample, result = fit.sample, fit.result
        attributes = self.attributes(fit) | {
            "statistics_": metrics.totals(self.criteria, sample.y, fit.predicted, sample.weights),
            "aliases_": self.aliases(fit),
            "output_name_": output_name(sample.given[1]),
            "fuzzy_terms_": [sample.terms[term] for term in sample.fuzzy_terms],
            "n_rows_": len(sample),
            "total_weight_": float(len(sample) if sample.weights is None else sample.weights.sum()),
        }
        self.adopt(sample.features, fit.predictor, result, attributes)
        binding = sorted({row for row, _, _ in self.row_duals()})
        self.binding_labels_ = dict(zip(binding, labels_at(sample.labels, binding), strict=True))
        result.stages, result.seconds = list(solvers.stages.values()), solvers.limits.seconds
        return self

    # What the analyses ask for.

    def fits_by_level(self, X: Any, y: Any, sample_weight: Any = None) -> Levels:
        """Return the fits at any level h."""
        raise InputError(f"{type(self).__name__} has no level h to sweep.")

    def influences(self, X: Any, y: Any, sample_weight: Any = None) -> pd.Series:
        """Return for each row the share by which the optimum improves without that row's constraints."""
        solvers = Solvers(self.solver)
        declaration = self.method(solvers).at_best_parameters(self.sample(X, y, sample_weight))
        sample, found = declaration.sample, influences(declaration, partial(self.choose, solvers=solvers), solvers)
        if found is None:
            raise InputError(f"Influence is defined for band models such as Tanaka's, not {type(self).__name__}.")
        return pd.Series(sample.by_position(found), index=sample.labels, name="influence")

    def ranges(self, X: Any, y: Any, sample_weight: Any = None) -> Ranges:
        """Return each estimate's range over all optima. The estimator must have been fitted to this data."""
        solvers = Solvers(self.solver)
        declaration = self.method(solvers).at_best_parameters(self.sample(X, y, sample_weight))
        return ranges_over_optima(self.choose(declaration, solvers), solvers, self.response_.estimates())

    def conflict(self, X: Any, y: Any, sample_weight: Any = None) -> Conflict:
        """Return constraints, bounds and observations that cannot all hold, or nothing if the model is feasible."""
        try:
            clone(self).fit(X, y, sample_weight)
        except InfeasibleError:
            solvers = Solvers(self.solver)
            if found := conflict_of(self.declaration(self.sample(X, y, sample_weight), solvers), solvers):
                return found
            raise
        return []

    def _complete_model(self, X: Any, y: Any, sample_weight: Any) -> Any:
        solvers = Solvers(self.solver)
        method = self.method(solvers).changing(override=None)  # an override is applied by its own call of this
        sample, fit = self.sample(X, y, sample_weight), None
        if method.unknowns.free:
            with suppress(SolveError, SolverUnavailableError):  # a model that does not solve is still worth having
                fit = best_fit(method, sample)
                method, sample = method.changing(constants=fit.declaration.constants), fit.sample
        declaration = self.choose(method.declare(sample), solvers)
        return joint_model(declaration, method, fit) if method.unknowns.free else declaration.pyomo()

    def _response_for(self, sample: Sample) -> BoundResponse:
        """Bind the response to the sample, and refuse the settings that it would ignore."""
        response, name = self.response(sample), type(self).__name__
        if not isinstance(response, Response | BoundResponse):
            raise InputError(f"response() must return a Response, such as fm.LinearParts(), not {response!r}.")
        bound = UserResponse(response, sample) if isinstance(response, Response) else response
        if getattr(self, "signs", None) is not None and not isinstance(bound, FuzzyCoefficients):
            raise InputError(f"signs= needs fuzzy coefficients, which the response of {name} does not have.")
        nearest = next(kind for kind in type(self).__mro__ if {"coefficient_shape", "response"} & vars(kind).keys())
        if "coefficient_shape" in vars(nearest) and (asked := self.coefficient_shape(sample)) != bound.shape:
            raise InputError(f"{name} asks for the coefficient_shape {asked!r}, but its response is {bound.shape}.")
        return bound
