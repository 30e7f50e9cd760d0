"""How a fit runs: from the user's data to a job, a response, a declared model and its optimum."""

import inspect
from collections.abc import Callable, Iterator
from contextlib import suppress
from copy import copy
from dataclasses import replace
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np

from fuzzymodels.data.unknowns import Parameters, Unknowns
from fuzzymodels.declaration.hooks import Hook
from fuzzymodels.declaration.joint import objective_sense
from fuzzymodels.declaration.model import Declaration
from fuzzymodels.errors import FuzzyModelsError, InputError, SolveError, SolverUnavailableError
from fuzzymodels.reductions.chain import NO_ROWS, Chain
from fuzzymodels.reductions.equations import equations_of
from fuzzymodels.reductions.paths import problem_of
from fuzzymodels.reductions.report import Fit, fit_of
from fuzzymodels.reductions.solved import fit_in
from fuzzymodels.responses.aliases import Alias, aliases, left_open
from fuzzymodels.responses.minimum import MinResponse
from fuzzymodels.responses.predictors import Predictor
from fuzzymodels.responses.response import Prepared, Response
from fuzzymodels.responses.written import Written
from fuzzymodels.search.jobs import Attributes, Job, formula_job, plain_job, searched
from fuzzymodels.search.joint_model import joint_model
from fuzzymodels.search.signs import open_response, settle, signs_by_term, starting_signs
from fuzzymodels.solvers.config import SolverChoice
from fuzzymodels.solvers.dispatch import Dispatcher

_OLD_FORMULATE = ["self", "fit", "y", "coef"]
_UNDECLARED = ("solver", "formula", "parameters")  # they change a model's data at most
# For an estimator that has these parameters. A proof for one trial proves nothing of the search.
_IN_A_SEARCH = {"prove": False}
_IN_A_TRIAL = {"n_starts": 2, "random_state": 0}
_FEW_ROWS = 5


class FitSteps:
    """The steps of every estimator. A method that solves in its own way replaces one, most often `_solve`."""

    # FuzzyRegressor supplies these.
    title: ClassVar[str]
    takes_fuzzy_inputs: ClassVar[bool]
    fit_intercept: bool
    formula: str | None
    parameters: Parameters
    solver: SolverChoice
    constraints: Hook
    extend: Hook
    formulate: Callable[..., None]
    response: Callable[..., Response | Prepared]
    build: Callable[..., Any]
    check_parameters: Callable[..., None]
    _get_param_names: ClassVar[Any]
    _overrides_build: Callable[..., bool]

    def _job(self, X: Any, y: Any, sample_weight: Any = None) -> Job:
        """The checked data, with a formula's parameters at their best values."""
        job = self._open_job(X, y, sample_weight)
        return self._searched(job) if job.unknowns.free else job

    def _open_job(self, X: Any, y: Any, sample_weight: Any = None) -> Job:
        """Check the parameters and the data, and start the clock."""
        dispatcher, given = Dispatcher(self.solver), (X, y) if sample_weight is None else (X, y, sample_weight)
        self.check_parameters()
        if self.formula is None:
            job = plain_job(given, dispatcher, self.fit_intercept)
            fuzzy = [job.sample.terms[term] for term in job.sample.fuzzy_terms]
        else:
            learned = vars(self).get("_learned")
            formula = learned if learned and learned.text == self.formula else self.formula
            job = formula_job(given, dispatcher, self.fit_intercept, formula, Unknowns.of(self.parameters))
            fuzzy = list(job.formula[1].fuzzy)
        if fuzzy and not self.takes_fuzzy_inputs:
            raise InputError(
                f"Column {fuzzy[0]!r} is fuzzy, but {type(self).__name__} takes crisp "
                "inputs. Use T_W, least squares or least absolute regression, or defuzzify the column."
            )
        return job

    def _job_to_inspect(self, X: Any, y: Any, sample_weight: Any) -> Job:
        """A model that does not solve here is still worth having."""
        try:
            return self._job(X, y, sample_weight)
        except (SolveError, SolverUnavailableError):
            return self._open_job(X, y, sample_weight)

    def _searched(self, job: Job) -> Job:
        exact = self._with(_IN_A_SEARCH)
        rough = exact._with(_IN_A_TRIAL)
        is_rough = not _IN_A_TRIAL.keys().isdisjoint(self._get_param_names())

        def trial(at_values: Job) -> tuple[Fit, Attributes]:
            fit, attributes = rough._solve(at_values)
            for twin in (exact, rough):  # or each trial would have an objective of its own
                twin.__dict__.update(twin._derived_defaults(attributes))
            return fit, attributes

        return searched(job, self._sense(job), trial, exact._solve if is_rough else None)

    def _derived_defaults(self, attributes: Attributes) -> dict[str, float]:
        """The numbers that a fit chose for parameters that were None, such as `tolerance_` for `tolerance`."""
        chosen = {name: attributes.get(f"{name}_") for name in self._get_param_names() if getattr(self, name) is None}
        return {name: value for name, value in chosen.items() if isinstance(value, float)}

    def _sense(self, job: Job) -> float:
        """1 if the objective is minimised, and -1 if it is maximised."""
        plain, few = self._without_override(), job.sample.take(np.arange(min(len(job.sample), _FEW_ROWS)))
        try:
            model = self._declaration(job, self._prepared(job).on_rows(few)).complete()
        except FuzzyModelsError:  # it needs all rows, or has its own way to a model
            model = plain._build(job)
        return objective_sense(model)

    def _joint(self, job: Job) -> Any:
        twin = self._with(self._derived_defaults(job.found[1] if job.found else {}))
        plain, free = twin._without_override(), Unknowns.of(self.parameters).free
        return joint_model(job, free, twin._build, plain._declaration, plain._settled_response(job))

    def _solve(self, job: Job) -> tuple[Fit, Attributes]:
        response = self._prepared(job)
        if isinstance(response, MinResponse) and response.chains:
            settled = settle(response, partial(self._chain, job))
            return settled.fit(), self._attributes(settled.response)
        return fit_of(self._chain(job, response)), self._attributes(response)

    def _build(self, job: Job) -> Any:
        if (response := vars(self).get("_given_response")) is not None:
            return replace(self._declaration(job, response), override=None).complete()
        plain = self._without_override()
        return plain._declaration(job, plain._settled_response(job)).complete()

    def _builds_its_declaration(self) -> bool:
        return type(self)._build is FitSteps._build

    def _read(self, job: Job, model: Any) -> tuple[Fit, Attributes]:
        response = self._prepared(job)
        if isinstance(response, MinResponse):  # any piece will do, since only the coefficients are read
            response = MinResponse(job.sample, response.shape, 0 * response.signs)
        fit = fit_in(self._declaration(job, response), model)
        return fit, self._attributes(response, fit.predictor)

    def _attributes(self, response: Prepared, predictor: Predictor | None = None) -> Attributes:
        if not (self.takes_fuzzy_inputs and hasattr(response, "signs")):
            return {}
        signs = response.signs
        if predictor is not None:
            low, high = predictor.coefficients().support
            is_fuzzy = np.isin(np.arange(len(low)), response.sample.fuzzy_terms)
            signs = is_fuzzy * np.where(low >= 0, 1, np.where(high <= 0, -1, 0))
        return {"signs_": signs_by_term(response.sample, signs)}

    def _aliases(self, job: Job, fit: Fit) -> list[Alias]:
        found = aliases(job.sample, fit.predictor)
        if found and not (declaration := self._declaration(job, self._prepared(job))).is_unchanged:
            return left_open(found, equations_of(declaration, fit.compiled))
        return found

    def _prepared(self, job: Job) -> Prepared:
        response = self.response(job.sample)
        if not isinstance(response, Response | Prepared):
            raise InputError(f"response() must return a Response, such as fm.LinearParts(), not {response!r}.")
        return Written(response, job.sample) if isinstance(response, Response) else response

    def _settled_response(self, job: Job) -> Prepared:
        """With the signs that a fit ends with. A model that does not solve gets those of least squares."""
        response = self._prepared(job)
        if not (isinstance(response, MinResponse) and response.chains):
            return response
        with suppress(SolveError, SolverUnavailableError):
            return settle(response, partial(self._chain, job)).response
        return MinResponse(job.sample, response.shape, starting_signs(job.sample, getattr(self, "signs", None))[0])

    def _declaration(self, job: Job, response: Prepared) -> Declaration:
        kind = type(self)
        fingerprint: Any = None
        if kind.__module__.startswith("fuzzymodels."):
            fingerprint = (
                kind,
                repr([getattr(self, name) for name in self._get_param_names() if name not in _UNDECLARED]),
            )
        elif list(inspect.signature(kind.formulate).parameters) == _OLD_FORMULATE:
            raise InputError(
                f"{kind.__name__} defines formulate(self, fit, y, coef). It must be formulate(self, m), which adds "
                "Pyomo components to m: see the changelog for the steps."
            )
        is_overridden = self._overrides_build() and not vars(self).get("_ignores_override")
        override = partial(self._overridden, job) if is_overridden else None
        h = getattr(self, "h", None)
        formulate = self.formulate if job.joint is None else partial(job.joint.formulate, self.formulate)
        return Declaration(self.title, response, formulate, h, self.constraints, self.extend, override, fingerprint)

    def _overridden(self, job: Job, response: Prepared) -> Any:
        """A subclass's `build`, in which the base's `build` declares this response and searches for nothing."""
        twin = self._holding(job.features.parameters)
        twin.__dict__["_given_response"] = response
        return twin.build(*job.given)

    def _with(self, settings: dict[str, Any]) -> Self:
        """A copy, with those of the settings that it has a parameter for."""
        twin = copy(self)
        twin.__dict__.update({name: value for name, value in settings.items() if name in self._get_param_names()})
        return twin

    def _holding(self, values: dict[str, float]) -> Self:
        """With the formula's parameters fixed."""
        return self._with({"parameters": values or self.parameters})

    def _without_override(self) -> Self:
        twin = copy(self)
        twin.__dict__["_ignores_override"] = True
        return twin

    def _chain(self, job: Job, response: Prepared) -> Chain:
        return Chain(problem_of(self._declaration(job, response)), job.dispatcher, job.nudge)

    def _dropped_rows(self, chain: Chain) -> frozenset[int]:
        return NO_ROWS

    def _suspects(self, job: Job) -> Iterator[Chain]:
        """The signs of the coefficients are blamed only if nothing else conflicts."""
        response = self._prepared(job)
        if isinstance(response, MinResponse):
            yield self._chain(job, open_response(job.sample, response.shape, None))
        yield self._chain(job, self._settled_response(job))
