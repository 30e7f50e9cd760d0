"""Find the best fit of a method to a sample, over the values of its formula's parameters."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from fuzzymodels.common.errors import LimitError
from fuzzymodels.data.formula import Values
from fuzzymodels.data.sample import Sample
from fuzzymodels.data.training import at_parameters
from fuzzymodels.data.unknowns import Unknowns
from fuzzymodels.declaration.model import Declaration
from fuzzymodels.engine.fit import Fit
from fuzzymodels.search.nonlinear_terms import ParameterSearch, least_squares_starts
from fuzzymodels.search.optimum import checked
from fuzzymodels.solvers.dispatch import Solvers


@dataclass(frozen=True)
class Method:
    """These are an estimator's steps as plain functions, with the ranges of its formula's parameters."""

    declare: Callable[[Sample], Declaration]
    solve: Callable[[Declaration], Fit]
    unknowns: Unknowns
    solvers: Solvers

    def fit(self, sample: Sample) -> Fit:
        """The parameters keep the values that the sample has."""
        return checked(self.solve, self.declare(sample))

    def changing(self, **fields: Any) -> "Method":
        """Return the method whose declarations all have these fields."""
        return replace(self, declare=lambda sample: replace(self.declare(sample), **fields))

    def at_best_parameters(self, sample: Sample) -> Declaration:
        """The declaration's other choices are still open."""
        if not self.unknowns.free:
            return self.declare(sample)
        fit = best_fit(self, sample)
        return replace(self.declare(fit.sample), constants=fit.declaration.constants)


def best_fit(method: Method, sample: Sample) -> Fit:
    if not method.unknowns.free:
        return method.fit(sample)
    limits = method.solvers.limits
    first: list[Declaration] = []

    def fit_at(values: Values, effort: str) -> Fit:
        # A default from the data keeps its first value, or each trial would have an objective of its own.
        defaults = {"constants": first[0].constants} if first else {}
        fit = method.changing(effort=effort, **defaults).fit(at_parameters(sample, values))
        if not first:
            first.append(fit.declaration)
        return fit

    def trial(values: Values) -> tuple[float, Fit]:
        fit = fit_at(values, "trial")
        return _as_minimum(fit), fit

    search = ParameterSearch(method.unknowns, trial, limits)
    best = search.run(least_squares_starts(*sample.formula, sample, method.unknowns))
    values = best.sample.features.parameters
    message = search.message(values)
    if not limits.is_up:
        with suppress(LimitError):
            best = min(fit_at(values, "no proof"), best, key=_as_minimum)
    if best.result.message:
        message = f"{message}; at these values: {best.result.message}"
    return best.claiming(excess=None, is_local=False, message=message, shortfall="", defect="")


def _as_minimum(fit: Fit) -> float:
    return fit.outcome.reading.sense * fit.result.objective
