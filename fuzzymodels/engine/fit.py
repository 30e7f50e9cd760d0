"""A fit records what was solved, what came of it, and what the last check makes of that."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from fuzzymodels.common.arrays import Floats
from fuzzymodels.data.sample import Sample
from fuzzymodels.declaration.model import Declaration
from fuzzymodels.engine.paths import problem_to_read
from fuzzymodels.engine.problem import Problem
from fuzzymodels.engine.reading import Reader
from fuzzymodels.numbers.array import FuzzyArray
from fuzzymodels.numbers.trapezoid import Trapezoid
from fuzzymodels.responses.predictors import Predictor, clipped
from fuzzymodels.responses.response import Key
from fuzzymodels.solvers.api import by_component
from fuzzymodels.solvers.compile import component_key
from fuzzymodels.solvers.dispatch import Solvers
from fuzzymodels.solvers.last_check import Claim, Outcome, last_check
from fuzzymodels.solvers.limits import AT_THE_LIMIT
from fuzzymodels.solvers.result import Indexed, Result


@dataclass(frozen=True, eq=False)
class Fit:
    """A fit has the `declaration` as it was finally solved, and the `predictor` that came of it.

    Its `result` cannot be set. That follows from the last check, which holds the `claim` against the `problem`.
    `values` has all the problem's variables, and `units` their typical sizes.
    """

    declaration: Declaration
    predictor: Predictor
    problem: Problem
    values: Floats
    units: Floats
    claim: Claim
    duals: Indexed = field(default_factory=dict)
    attributes: Mapping[str, Any] = field(default_factory=dict)

    @property
    def sample(self) -> Sample:
        return self.declaration.response.given_sample

    @cached_property
    def fitted(self) -> Trapezoid[Floats]:
        """These are the values of the `fit_*` components, as the predictor gives them."""
        return self.declaration.response.fitted(self.predictor)

    @cached_property
    def predicted(self) -> FuzzyArray:
        """This is what `predict` gives for the training rows."""
        if self.sample is self.declaration.sample:
            return clipped(self.fitted)
        return self.predictor.predict(self.sample.x)

    @cached_property
    def outcome(self) -> Outcome:
        problem, x = self.problem, self.values.copy()
        estimates = self.declaration.response.values_of(self.predictor)
        x[: len(estimates)] = estimates
        outcome = last_check(self.claim, Reader(problem, x, self.units, self.fitted).reading())
        result, compiled = outcome.result, problem.compiled
        result.path, result.path_reason = problem.path, problem.reason
        result.duals, result.row_constraints = self.duals, list(problem.row_axes)
        added = range(len(problem.declaration.response.keys), len(x))
        pairs = ((compiled.variables[column], x[column]) for column in added if column not in problem.helpers)
        result.variables = by_component(pair for pair in pairs if compiled.is_own(pair[0]))
        return outcome

    @property
    def result(self) -> Result:
        return self.outcome.result

    def forget_predictions(self) -> None:
        for name in ("fitted", "predicted"):
            vars(self).pop(name, None)

    def claiming(self, **changes: Any) -> "Fit":
        """Return the same numbers with another claim, which is checked anew."""
        return replace(self, claim=replace(self.claim, **changes))


def fit_at(
    declaration: Declaration,
    values: Mapping[Key, float],
    solvers: Solvers,
    algorithm: str,
    objective: float,
    *,
    excess: float | None = None,
    rounding: float = 0.0,
    problem_class: str = "NLP",
) -> Fit:
    """Return the fit that an algorithm of your own has found, for the last check to judge.

    `values` has the model's variables by (name, index), and one that is left out is 0. The algorithm says that they
    give the `objective`, and that this misses the optimum by at most `excess`, if it can prove so. Objectives that
    differ by less than `rounding` count as equal.
    """
    problem, response = problem_to_read(declaration, solvers.limits), declaration.response
    x = np.array([values.get(component_key(variable), 0.0) for variable in problem.compiled.variables])
    solvers.record_own(solvers.main_stage, algorithm, problem_class).solves += 1
    shortfall = AT_THE_LIMIT if solvers.limits.is_up else ""
    claim = Claim(algorithm, problem_class, objective, excess, rounding, shortfall=shortfall)
    return Fit(declaration, response.predictor(x, np.zeros(len(x))), problem, x, np.zeros(len(x)), claim)
