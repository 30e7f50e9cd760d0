"""Sun and Lu's (2017) trapezoidal regression under the weakest t-norm."""

from collections.abc import Hashable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from fuzzymodels.checks import check_number
from fuzzymodels.data.sample import Sample
from fuzzymodels.errors import InputError, SolveError, unknown
from fuzzymodels.estimators.base import FuzzyRegressor, Job
from fuzzymodels.estimators.coordinates import Coordinates
from fuzzymodels.estimators.driver import Fit, plain_model
from fuzzymodels.estimators.signs import Signs, signs_by_term, starting_signs
from fuzzymodels.estimators.tw_search.descent import SEARCH, Descent, Point
from fuzzymodels.estimators.tw_search.extended import constraints_for_search, solve_complete
from fuzzymodels.estimators.tw_search.finish import Ranges, finish, smallest_spreads
from fuzzymodels.estimators.tw_search.patterns import Search, squared_distances
from fuzzymodels.estimators.tw_search.robust import LOSSES, reweighted
from fuzzymodels.formulations.coefficients import Coefficients
from fuzzymodels.formulations.hooks import Hook, run_hook
from fuzzymodels.formulations.model import coefficient_model
from fuzzymodels.formulations.weakest import complete, start_at
from fuzzymodels.numbers.distance import Distance, as_distance
from fuzzymodels.progress import progress
from fuzzymodels.solvers.config import SolverChoice
from fuzzymodels.solvers.dispatch import FIT, Dispatcher
from fuzzymodels.solvers.result import Result
from fuzzymodels.tables import number


class TWRegressor(FuzzyRegressor):
    """Least squares with fuzzy inputs, coefficients and output in T_W arithmetic: a nonconvex NLP.

    n_starts       random starts for each plausible pattern of signs
    random_state   their seed; None draws a new one
    distance       "xu-li", "diamond" or a `Distance`
    loss           "squared", or "huber" or "bisquare" to reweight outlying rows (see `robust_weights_`)
    signs          {column: 1 or -1} fixes the side of zero of those coefficients; `signs_` has the ones used

    `unidentified_` maps (term, "left" or "right") to the range over which that spread fits equally well.
    """

    title = "Trapezoidal regression under the weakest t-norm (sums and products are T_W's)"
    tnorm = "weakest"

    def __init__(
        self,
        *,
        n_starts: int = 30,
        random_state: Any = 0,
        distance: str | Distance = "xu-li",
        loss: str = "squared",
        signs: Signs = None,
        fit_intercept: bool = True,
        solver: SolverChoice = None,
        constraints: Hook = None,
        extend: Hook = None,
    ) -> None:
        super().__init__(fit_intercept=fit_intercept, solver=solver, constraints=constraints, extend=extend)
        self.n_starts = n_starts
        self.random_state = random_state
        self.distance = distance
        self.loss = loss
        self.signs = signs

    def check_parameters(self) -> None:
        super().check_parameters()
        check_number("n_starts", self.n_starts, 1, whole=True)
        if not isinstance(self.random_state, np.random.Generator | np.random.RandomState | None):
            check_number("random_state", self.random_state, 0, whole=True)
        if self.loss not in LOSSES:
            raise unknown("loss", self.loss, LOSSES)

    def details(self) -> tuple[dict[str, str], dict[Hashable, str]]:
        notes: dict[Hashable, list[str]] = {}
        for (term, side), (low, high) in self.unidentified_.items():
            notes.setdefault(term, []).append(f"{side} {number(low)} to {number(high)}")
        lines = {} if self.loss == "squared" else {"loss": f"{self.loss}; the objective has the final row weights"}
        return lines, {term: "not identified: " + ", ".join(ranges) for term, ranges in notes.items()}

    def _build(self, job: Job) -> Any:
        """For `signs`, by default those of the centroids, and started at least squares on the centres."""
        sample = job.sample
        coefficients = Coefficients("trapezoidal", sample.terms, starting_signs(sample, self.signs)[0])
        model = self._complete_model(sample, coefficients)
        program = plain_model(coefficients).program
        start_at(model, sample, coefficients, Coordinates.of(sample.table, coefficients, program).origin)
        return model

    def _coefficient_model(self, coefficients: Coefficients, *, aliases: bool = False) -> Any:
        return coefficient_model("T_W regression", coefficients, self.constraints, aliases=aliases)

    def _complete_model(self, sample: Sample, coefficients: Coefficients) -> Any:
        model = self._coefficient_model(coefficients, aliases=True)
        complete(model, sample, coefficients, as_distance(self.distance))
        run_hook(model, "extend", self.extend)
        return model

    def constraint_model(self, job: Job, coefficients: Coefficients) -> Any:
        """The constraints that the search keeps: on the coefficients, and those of `extend` where it can."""
        if self.extend is None and not self.overrides_build:
            return self._coefficient_model(coefficients)
        return constraints_for_search(self._user_model(job, job.sample, coefficients))

    def _user_model(self, job: Job, sample: Sample, coefficients: Coefficients) -> Any:
        return self.build(*job.given) if self.overrides_build else self._complete_model(sample, coefficients)

    def _solve(self, job: Job) -> tuple[Fit, dict[str, Any]]:
        sample, dispatcher, signs, extras = job.sample, job.dispatcher, self.signs, dict[str, Any]()
        # A named solver takes the NLP if it can. If not, the search stands alone and runs on that solver.
        for_search = dispatcher.by_class() if dispatcher.can_solve("NLP") else dispatcher
        for_search.choose("QP")
        if self.overrides_build:  # its model is for one pattern of signs
            signs = signs_by_term(sample, starting_signs(sample, signs)[0])
            if self.loss != "squared":
                raise InputError("A robust loss sets the rows' weights itself: use extend= instead of build().")
        model_for = partial(self.constraint_model, job)
        with progress(None, "T_W starts") as bar:
            random = np.random.default_rng(self.random_state)
            search = Search(model_for, as_distance(self.distance), for_search, self.n_starts, random, bar)
            descent, point = search.best(sample, signs)
            if self.loss != "squared":
                descent, point, weights = reweighted(self.loss, search, sample, self.signs, descent, point)
                extras["robust_weights_"] = np.zeros(len(sample.labels))
                extras["robust_weights_"][sample.positions] = weights
                # A hook still sees the rows that the loss ignores.
                sample = replace(sample, weights=sample.row_weights * weights)
        coefficients, point = descent.coordinates.coefficients, descent.settled(point)
        if self.extend is not None or self.overrides_build:
            model = self._user_model(job, sample, coefficients)
            fit, ranges = solve_complete(model, sample, descent, point, dispatcher)
        else:
            fit, ranges = self._finished(sample, descent, point, dispatcher)
        if fit.result.status == "optimal":
            fit.result.message = "proven for these signs of the coefficients"
        else:
            fit.result.message = f"the best of {self.n_starts} starts, not a proven optimum{fit.result.message}"
        return fit, extras | {"signs_": signs_by_term(sample, coefficients.signs), "unidentified_": ranges}

    def _finished(self, sample: Sample, descent: Descent, point: Point, dispatcher: Dispatcher) -> tuple[Fit, Ranges]:
        coordinates, stage, message = descent.coordinates, SEARCH, ""
        if descent.program.integer.any():  # the search has solved these already, but a named solver must take them
            dispatcher.choose("MINLP")
        elif dispatcher.can_solve("NLP"):
            try:
                finished = finish(descent, point, self._coefficient_model(coordinates.coefficients), dispatcher)
            except SolveError as error:
                if dispatcher.config.use:
                    raise
                message = f"; the search's point stands, because the final NLP failed. {error}"
            else:
                point, stage = min(point, descent.settled(finished), key=lambda p: p.loss), FIT
        z, ranges = smallest_spreads(descent, point.z)
        coefficients = coordinates.fuzzy(coordinates.variables(z))
        loss = float(sample.row_weights @ squared_distances(descent.distance, coefficients, sample))
        stages = list(dispatcher.stages.values())
        last = next(record for record in stages if record.name == stage)
        result = Result("best found", last.solver, last.problem_class, loss, stages, message=message)
        return Fit(coefficients, result), ranges
