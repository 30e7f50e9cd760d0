"""One fit in progress, from the user's data to the best values of a formula's parameters."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from fuzzymodels import metrics
from fuzzymodels.checks import checked_weights, row_labels
from fuzzymodels.data.formula import Columns, Formula, Values
from fuzzymodels.data.inputs import Features, as_table, checked_sample
from fuzzymodels.data.sample import Inputs, Sample
from fuzzymodels.data.syntax import parse
from fuzzymodels.data.unknowns import Unknowns
from fuzzymodels.declaration.joint import Joint
from fuzzymodels.errors import InputError, LimitError
from fuzzymodels.reductions.chain import Nudge
from fuzzymodels.reductions.report import Fit
from fuzzymodels.search.levels import Levels
from fuzzymodels.search.nonlinear_terms import ParameterSearch, least_squares_starts, scan
from fuzzymodels.solvers.dispatch import Dispatcher

Attributes = dict[str, Any]  # fitted attributes that are particular to an estimator
Solve = Callable[["Job"], tuple[Fit, Attributes]]


@dataclass(frozen=True)
class Job:
    """The data as given and as checked, and the solvers.

    With a formula, `columns` has what the sample's terms are made from, and `unknowns` the parameters that are
    still to be searched for. A search leaves its best fit in `found`. `joint` is there while a joint NLP is built.
    """

    given: tuple[Any, ...]
    features: Features
    sample: Sample
    dispatcher: Dispatcher
    nudge: Nudge | None = None
    columns: Columns | None = None
    unknowns: Unknowns = field(default_factory=lambda: Unknowns({}))
    found: tuple[Fit, Attributes] | None = None
    joint: Joint | None = None

    @property
    def formula(self) -> tuple[Formula, Columns]:
        assert isinstance(self.features, Formula) and self.columns is not None
        return self.features, self.columns

    def at(self, values: Values) -> "Job":
        """With the parameters held at these values."""
        formula, columns = self.formula
        formula = formula.at(values)
        sample = replace(self.sample, x=formula.inputs(columns))
        return replace(self, features=formula, sample=sample, unknowns=Unknowns({}), found=None)


def plain_job(given: tuple[Any, ...], dispatcher: Dispatcher, intercept: bool) -> Job:
    """`given` is X, y and any weights."""
    table = as_table(given[0])
    features = Features.of(table)
    return Job(
        given, features, checked_sample(features, features.read(table), intercept, table, *given[1:]), dispatcher
    )


def formula_job(
    given: tuple[Any, ...], dispatcher: Dispatcher, intercept: bool, formula: str | Formula, unknowns: Unknowns
) -> Job:
    """At the first values of the parameters for which all terms are defined. A text learns from the rows that count."""
    table, trials = as_table(given[0]), map(unknowns.at, scan(unknowns))
    values = next(trials)
    if isinstance(formula, str):
        weights = checked_weights(given[2], row_labels(table, len(table))) if given[2:] else None
        formula = Formula.learned(formula, table, values, slice(None) if weights is None else weights > 0)
    intercept = parse(formula.text, tuple(map(str, formula.names)), bool(intercept)).has_intercept
    sample = checked_sample(formula, Inputs(np.empty((len(table), 0)), {}), intercept, table, *given[1:])
    columns = formula.columns(table)
    job = Job(given, formula, sample, dispatcher, columns=columns.take(sample.positions) if given[2:] else columns)
    try:
        return replace(job.at(values), unknowns=unknowns)
    except InputError:
        for values in trials:
            with suppress(InputError):
                return replace(job.at(values), unknowns=unknowns)
        raise


def searched(job: Job, sense: float, quickly: Solve, fully: Solve | None) -> Job:
    """The job at the best parameters. `sense` is -1 for a maximum. `fully` repeats the best trial, if it was rough."""

    def trial(values: Values) -> tuple[float, tuple[Job, Fit, Attributes]]:
        at_values = job.at(values)
        fit, attributes = quickly(at_values)
        return sense * fit.result.objective, (at_values, fit, attributes)

    limits = job.dispatcher.limits
    search = ParameterSearch(job.unknowns, trial, limits)
    best, fit, attributes = search.run(least_squares_starts(*job.formula, job.sample, job.unknowns))
    message = search.message(best.features.parameters)
    if fully is not None and not limits.is_up:
        with suppress(LimitError):
            again, own = fully(best)
            if sense * again.result.objective <= sense * fit.result.objective:
                fit, attributes = again, own
    fit.result.set_bound(None)
    fit.result.message = f"{message}; at these values: {fit.result.message}" if fit.result.message else message
    return replace(best, found=(fit, attributes))


class SearchedLevels(Levels):
    """Each level has parameters of its own, which `search(h)` finds. Under the scaling law, all have the same."""

    def __init__(self, sample: Sample, search: Callable[[float], Job], *, follow_scaling_law: bool) -> None:
        super().__init__(sample, self._found, follow_scaling_law=follow_scaling_law)
        self._search, self._jobs = search, dict[float, Job]()

    def job(self, h: float) -> Job:
        h = 0.0 if self.follow_scaling_law else h
        if h not in self._jobs:
            self._jobs[h] = self._search(h)
        return self._jobs[h]

    def parameters(self, h: float) -> Values:
        return self.job(h).features.parameters

    def statistics(self, h: float, criteria: tuple[metrics.Criterion, ...]) -> dict[str, metrics.Total]:
        self.sample = self.job(h).sample
        return super().statistics(h, criteria)

    def _found(self, h: float) -> Fit:
        found = self.job(h).found
        assert found is not None
        return found[0]
