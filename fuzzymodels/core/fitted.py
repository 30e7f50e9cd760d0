"""This module has what a declared model has once it is fitted."""

from collections.abc import Hashable, Mapping
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from fuzzymodels.core.estimator import Details, Estimates, Limits, ModelSettings
from fuzzymodels.data.inputs import Features, as_table
from fuzzymodels.data.unknowns import Unknowns
from fuzzymodels.declaration.model import row_of
from fuzzymodels.numbers.array import FuzzyArray
from fuzzymodels.numbers.scalar import FuzzyNumber
from fuzzymodels.responses.aliases import Alias
from fuzzymodels.responses.coefficients import SPREADS
from fuzzymodels.responses.predictors import Predictor
from fuzzymodels.solvers.result import Result


class FittedModel(ModelSettings):
    """A fitted model keeps no training data. It has these attributes:

    intercept_, coef_   a fuzzy number, and a fuzzy array in the order of the columns
    coefficients_       both, as a Series by term; `parts_` names the parts that were estimated
    estimates_          every estimated number by term and part, also where there are no fuzzy coefficients
    parameters_         the value of each of the formula's parameters
    aliased_            the terms that the data does not identify; `aliases_` has the directions left open
    objective_          the declared objective, evaluated on the prediction for all rows
    result_             status, bound, solvers, duals and times
    statistics_         criteria on the training data
    """

    def adopt(self, features: Features, predictor: Predictor, result: Result, attributes: Mapping[str, Any]) -> Self:
        """Take on a fit's numbers, from `fit` or from a file, in place of any earlier ones."""
        self.forget_fit()
        self.take_features(features)
        self.response_, self.terms_, self.parts_ = predictor, predictor.terms, predictor.parts
        self.result_, self.objective_ = result, result.objective
        self.__dict__.update(attributes)
        return self

    def predict(self, X: Any) -> FuzzyArray:
        """Return the fuzzy output for each row. The columns of a DataFrame are matched by name."""
        check_is_fitted(self)
        return self.response_.predict(self.features_.read(as_table(X), type(self).__name__))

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
        return as_series(self.estimates())

    def details(self) -> Details:
        """Return what `summary` adds for this estimator: labelled lines, and a note for some terms."""
        return {}, {}

    def estimates(self) -> Estimates:
        """Return every number that a refit may change, by term and part."""
        searched_for = {(name, "parameter"): value for name, value in self.parameters_.items()}
        return self.response_.estimates() | searched_for

    def estimate_bounds(self) -> Limits:
        """Return the least and the most that an estimate can be on any data, for those that have a limit."""
        bounds: Limits = {(name, "parameter"): ends for name, ends in Unknowns.of(self.parameters).ranges.items()}
        spreads = SPREADS if hasattr(self, "coef_") else ()
        return bounds | {key: (0.0, np.inf) for key in self.response_.estimates() if key[1] in spreads}

    def open_directions(self) -> list[Alias]:
        """Return the ways in which the estimates can move without a change of the fit."""
        return list(self.aliases_)

    def row_duals(self) -> list[tuple[int, str, float]]:
        """Return the position, the constraint's name and the dual, wherever a row's constraint has no slack."""
        duals, names = self.result_.duals, self.result_.row_constraints
        return sorted((_position(index), name, dual) for name in names for index, dual in duals.get(name, {}).items())


def as_series(estimates: Estimates) -> pd.Series:
    index = pd.MultiIndex.from_tuples(estimates, names=["term", "part"])
    return pd.Series(list(estimates.values()), index=index, name="estimate")


def _position(index: Any) -> int:
    """Where an index has more than the row, the row is its first whole number."""
    axis = [isinstance(item, int) for item in index].index(True) if isinstance(index, tuple) else 0
    return int(row_of(index, axis))
