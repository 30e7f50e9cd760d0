"""The base of the estimators under the min t-norm, each of which only states its problem."""

from typing import Any

from fuzzymodels.arrays import Floats
from fuzzymodels.data.sample import Sample
from fuzzymodels.errors import InputError
from fuzzymodels.estimators.base import FuzzyRegressor, Job
from fuzzymodels.estimators.driver import Driver, Fit
from fuzzymodels.estimators.signs import Signs, search_signs, signs_by_term, starting_signs
from fuzzymodels.formulations.algebra import Linear, Problem
from fuzzymodels.formulations.coefficients import Coefficients, Shape
from fuzzymodels.formulations.model import Formulation
from fuzzymodels.formulations.prediction import fitted_output, observed_output
from fuzzymodels.numbers.trapezoid import Trapezoid


class LinearRegressor(FuzzyRegressor):
    """Subclass this and write `formulate` to make a new estimator; see docs/extending.md."""

    signs: Signs = None

    def formulate(self, fit: Trapezoid[Linear], y: Trapezoid[Linear], coef: Trapezoid[Linear]) -> Problem:
        """The problem, in terms of the fitted output, the observed output and the coefficients."""
        raise InputError(f"{type(self).__name__} states no problem: subclass it and write formulate().")

    def coefficient_shape(self, sample: Sample) -> Shape:
        """Triangles, unless the data has a core of some width."""
        columns = [sample.y, *sample.x.fuzzy.values()]
        return "trapezoidal" if any((c.core_low != c.core_high).any() for c in columns) else "triangular"

    def formulation(self, sample: Sample, signs: Floats | None = None) -> Formulation:
        signs = starting_signs(sample, self.signs)[0] if signs is None else signs
        coefficients = Coefficients(self.coefficient_shape(sample), sample.terms, signs)
        fit, y = fitted_output(sample.table, coefficients), observed_output(sample.table, coefficients)
        problem, h = self.formulate(fit, y, coefficients.symbols), getattr(self, "h", None)
        return Formulation(self.title, sample, coefficients, fit, y, problem, self.constraints, h)

    def driver(self, job: Job, signs: Floats | None = None) -> Driver:
        formulation, model = self.formulation(job.sample, signs), None
        if self.overrides_build:
            model = self.build(*job.given)
        elif self.extend is not None:
            model = formulation.model(self.extend)
        return Driver(formulation, job.dispatcher, model)

    def _build(self, job: Job) -> Any:
        return self.formulation(job.sample).model(self.extend)

    def _solve(self, job: Job) -> tuple[Fit, dict[str, Any]]:
        def attempt(signs: Floats, _: float) -> tuple[float, Fit]:
            driver = self.driver(job, signs)
            fit = driver.fit()
            return driver.sense * fit.result.objective, fit

        signs, free = starting_signs(job.sample, self.signs)
        signs, fit = search_signs(signs, [] if self.overrides_build else free, attempt)
        fit.result.stages = list(job.dispatcher.stages.values())
        if free:
            fit.result.message = "for these signs of the fuzzy inputs' coefficients"
        return fit, {"signs_": signs_by_term(job.sample, signs)}
