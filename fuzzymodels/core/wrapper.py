"""This module has the base of estimators that are built around another one."""

from typing import Any, NamedTuple, Self

import pandas as pd
from sklearn.base import clone
from sklearn.utils.validation import check_is_fitted

from fuzzymodels.common.errors import InfeasibleError, InputError
from fuzzymodels.core.capabilities import capability
from fuzzymodels.core.estimator import Details, Estimates, Estimator, Limits
from fuzzymodels.core.fitted import as_series
from fuzzymodels.data.sample import Sample
from fuzzymodels.numbers.array import FuzzyArray
from fuzzymodels.numbers.construct import as_fuzzy, from_scale, trapezoidal
from fuzzymodels.numbers.scaled import as_scaled
from fuzzymodels.numbers.trapezoid import Trapezoid
from fuzzymodels.responses.aliases import Alias
from fuzzymodels.search.conflicts import Conflict
from fuzzymodels.search.levels import Levels
from fuzzymodels.search.ranges import Ranges

# These describe the inner estimator, and so the wrapper too.
_INHERITED = ("criteria", "depends_on_units", "is_set_by_extremes", "needs_intercept", "takes_fuzzy_inputs")


class FinalFit(NamedTuple):
    """This is the unfitted estimator that a wrapper ends with, and the data that it is fitted to."""

    estimator: Any
    X: Any
    y: Any
    sample_weight: Any = None

    @property
    def data(self) -> tuple[Any, ...]:
        """The weights are left out where there are none, since not every regressor takes them."""
        return self[1:3] if self.sample_weight is None else self[1:]

    def fitted(self) -> Any:
        weights = {} if self.sample_weight is None else {"sample_weight": self.sample_weight}
        return clone(self.estimator).fit(self.X, self.y, **weights)

    def fitted_from(self, model: Any) -> Any:
        return capability(clone(self.estimator), "fit_from", "fit_from")(model, *self.data)


class Wrapper(Estimator):
    """A wrapper holds an `estimator`, decides how it is finally fitted, and may change its predictions.

    A subclass overrides `final_fit`, `output` or both. The fitted inner estimator is `estimator_`, and the wrapper
    shows its attributes as its own. So the summary, saving, plots, `embed`, the analyses and the command line
    all work. docs/extending.md has an example.
    """

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if cls.title == Wrapper.title:
            cls.title = cls.__name__

    # The steps.

    def inner(self) -> Any:
        """Return the unfitted estimator that is wrapped. An override may give a default for `estimator=None`."""
        return self.estimator

    def final_fit(self, X: Any, y: Any, sample_weight: Any = None) -> tuple[Any, ...]:
        """Return the estimator, X, y and the weights of the final fit. This may fit copies, and set attributes."""
        return self.inner(), X, y, sample_weight

    def output(self, prediction: Trapezoid[Any]) -> Trapezoid[Any]:
        """Return the wrapper's prediction, given the inner one. The parts are arrays, or for `embed` expressions."""
        return prediction

    def attributes(self, X: Any, y: Any, sample_weight: Any = None) -> dict[str, Any]:
        """Return the fitted attributes that need the final fit, by their names. The wrapper can predict by now."""
        return {}

    # What the steps give.

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        self.check_parameters()
        self.forget_fit()
        self.estimator_ = FinalFit(*self.final_fit(X, y, sample_weight)).fitted()
        self.__dict__.update(self.attributes(X, y, sample_weight))
        return self

    def predict(self, X: Any) -> FuzzyArray:
        check_is_fitted(self)
        inner = as_fuzzy(self.estimator_.predict(X))
        output = self.output(inner)
        if output is inner:
            return inner
        scaled = as_scaled(output)
        straight: FuzzyArray = trapezoidal(*scaled.straight.parts)
        return from_scale(straight, scaled.codes) if scaled.has_scale else straight

    def sample(self, X: Any, y: Any, sample_weight: Any = None) -> Sample:
        """Return the sample that the innermost estimator is finally fitted to."""
        sample: Sample = self._of_final_fit("sample", X, y, sample_weight)
        return sample

    def check_inner(self) -> None:
        """Require an inner estimator of this package, with usable parameters."""
        if not isinstance(self.inner(), Estimator):
            raise InputError(
                f"{type(self).__name__} needs a fuzzy estimator, such as fm.LeastSquaresRegressor(), not "
                f"{self.inner()!r}. Put a crisp regressor in fm.LearnerRegressor, and a pipeline around the wrapper."
            )
        self.inner().check_parameters()

    def build(self, X: Any, y: Any, sample_weight: Any = None) -> Any:
        """Return the complete Pyomo model of the final fit."""
        return self._of_final_fit("build", X, y, sample_weight)

    def fit_from(self, model: Any, X: Any, y: Any, sample_weight: Any = None) -> Self:
        self.check_parameters()
        self.forget_fit()
        self.estimator_ = FinalFit(*self.final_fit(X, y, sample_weight)).fitted_from(model)
        self.__dict__.update(self.attributes(X, y, sample_weight))
        return self

    def set_params(self, **parameters: Any) -> Self:
        """Set parameters. One that only the inner estimator has, such as `solver`, is passed on to a copy of it."""
        own = self._get_param_names()
        inner = {name: value for name, value in parameters.items() if name.partition("__")[0] not in own}
        super().set_params(**{name: value for name, value in parameters.items() if name not in inner})
        if inner and "estimator" in own:
            super().set_params(estimator=clone(self.inner()).set_params(**inner))
        elif inner:
            super().set_params(**inner)  # scikit-learn words the refusal
        return self

    def __getattr__(self, name: str) -> Any:
        """The inner estimator supplies the fitted attributes and the parameters that the wrapper lacks."""
        if not name.startswith("_"):
            if name.endswith("_") and "estimator_" in vars(self):
                return getattr(self.estimator_, name)
            if name in _INHERITED or ("estimator" in vars(self) and name in parameter_names(self.inner())):
                return getattr(self.inner(), name)
        raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")

    def __sklearn_is_fitted__(self) -> bool:
        return "estimator_" in vars(self)

    @property
    def estimates_(self) -> pd.Series:
        return as_series(self.estimates())

    def details(self) -> Details:
        lines: dict[str, str]
        lines, notes = capability(self.estimator_, "details", "A summary")()
        titles = [self.estimator_.title, lines.pop("around")] if "around" in lines else [self.estimator_.title]
        return {"around": ", around ".join(titles)} | lines, notes

    def estimates(self) -> Estimates:
        return dict(capability(self.estimator_, "estimates", "A table of estimates")())

    def estimate_bounds(self) -> Limits:
        return dict(self.estimator_.estimate_bounds())

    def open_directions(self) -> list[Alias]:
        return list(self.estimator_.open_directions())

    def row_duals(self) -> list[tuple[int, str, float]]:
        return list(capability(self.estimator_, "row_duals", "binding_observations")())

    def fits_by_level(self, X: Any, y: Any, sample_weight: Any = None) -> Levels:
        levels: Levels = self._of_final_fit("fits_by_level", X, y, sample_weight)
        return levels

    def influences(self, X: Any, y: Any, sample_weight: Any = None) -> pd.Series:
        return self._of_final_fit("influences", X, y, sample_weight)

    def ranges(self, X: Any, y: Any, sample_weight: Any = None) -> Ranges:
        final = FinalFit(*clone(self).final_fit(X, y, sample_weight))
        return dict(capability(self.estimator_, "ranges", "coefficient_ranges")(*final.data))

    def conflict(self, X: Any, y: Any, sample_weight: Any = None) -> Conflict:
        try:
            return list(self._of_final_fit("conflict", X, y, sample_weight))
        except InfeasibleError:  # the wrapper did not get as far as its final fit
            if found := capability(self.inner(), "conflict", "conflicts")(X, y, sample_weight):
                return list(found)
            raise

    def _of_final_fit(self, method: str, X: Any, y: Any, sample_weight: Any) -> Any:
        self.check_parameters()
        final = FinalFit(*clone(self).final_fit(X, y, sample_weight))  # a copy takes any attributes that this sets
        return capability(final.estimator, method, method)(*final.data)


def unwrapped(fitted: Any) -> tuple[Any, list[Wrapper]]:
    """Return the innermost fitted estimator, and the wrappers around it from the inside out."""
    if not isinstance(fitted, Wrapper):
        return fitted, []
    core, wrappers = unwrapped(fitted.estimator_)
    return core, [*wrappers, fitted]


def parameter_names(estimator: Any) -> list[str]:
    """Return the names that `set_params` takes, which for a wrapper include those of the estimator inside it."""
    if not hasattr(estimator, "get_params"):
        return []
    is_around_another = isinstance(estimator, Wrapper) and "estimator" in vars(estimator)
    inner = parameter_names(estimator.inner()) if is_around_another else []
    return list(dict.fromkeys([*estimator.get_params(deep=False), *inner]))
