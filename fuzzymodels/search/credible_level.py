"""Choose the most credible level h: by a QP in h where the scaling law holds, and otherwise by refits."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyomo.core as pyo

from fuzzymodels import metrics
from fuzzymodels.common.errors import InputError, SolveError
from fuzzymodels.declaration.model import Easing, Model, add_data
from fuzzymodels.engine.reduced import ReducedProblem
from fuzzymodels.responses.coefficients import SPREADS
from fuzzymodels.responses.response import FITTED_PARTS, add_by_row
from fuzzymodels.search.levels import Levels
from fuzzymodels.solvers.api import solve_with
from fuzzymodels.solvers.last_check import Claim, Reading, last_check
from fuzzymodels.solvers.limits import AT_THE_LIMIT
from fuzzymodels.solvers.result import Indexed, Result
from fuzzymodels.solvers.scaling import constraint_sizes

NO_QP = "h is searched for here, so there is no QP to change or to solve: use band() instead."
_SHORTFALL = metrics.Criterion("p", False, lambda p: p.over(1 - p.membership, p.fit.area))
_OF_THE_SIGNS = ("positive", "negative", "on_rays")  # a search of the signs writes these constraints anew in each fit
_MOST_DUALS = 20  # each takes a refit
_STEP, _STEP_IF_SEARCHED = 1e-6, 1e-4  # of a constraint's bound, in units of the fit's errors


@dataclass(frozen=True)
class Level:
    """This is a chosen h, with its credibility as the objective of `result`. `z0` and `p0` are None without a QP."""

    h: float
    result: Result
    z0: float | None = None
    p0: float | None = None


def level_model(levels: Levels, formulate: Callable[[Any], None]) -> Any:
    """Return the model in h. It has z0 = sum_i mu_i / D_i and p0 = sum_i (1 - mu_i) / D_i at h = 0."""
    m = pyo.ConcreteModel(name="most credible h")
    sums = levels.statistics(0.0, (metrics.credibility, _SHORTFALL)).values()
    m.z0, m.p0 = (pyo.Param(initialize=float(np.nan_to_num(value))) for value in sums)  # an empty sum is NaN
    formulate(m)
    return m


def with_band(m: Model, levels: Levels) -> Any:
    """Give a model that has a variable h the usual components, as expressions in it."""
    fit = levels.fit(0.0)
    m.terms = pyo.Set(initialize=fit.sample.terms)
    add_data(m, fit.sample)

    def at_h(numbers: Any, part: str) -> list[Any]:
        return [v / (1 - m.h) if part in SPREADS else v for v in getattr(numbers, part).tolist()]

    for part in (*FITTED_PARTS, "spread"):
        by_term = dict(zip(m.terms, at_h(fit.predictor.coefficients(), part), strict=True))
        m.add_component(part, pyo.Expression(m.terms, initialize=by_term))
    for part in FITTED_PARTS:
        add_by_row(m, f"fit_{part}", at_h(fit.predicted, part))
    return m


def best_level(levels: Levels, model_for: Callable[[Levels], Any], *, is_changed: bool) -> Level:
    """`model_for` gives the model in h. If the user has changed that, a search could not honour it."""
    if is_changed and not levels.follow_scaling_law:
        raise InputError(NO_QP)
    level = _chosen(levels, model_for)
    level.result.duals = _eased_duals(levels, level, model_for)
    return level


def level_in(levels: Levels, m: Any) -> Level:
    """Read the level out of a model that was solved elsewhere."""
    if not levels.follow_scaling_law:
        raise InputError(NO_QP)
    return _level(
        levels, float(m.h.value), Claim("external", "QP", pyo.value(m.objective), message="solved elsewhere"), m
    )


def _chosen(levels: Levels, model_for: Callable[[Levels], Any]) -> Level:
    if not levels.follow_scaling_law:
        h = levels.most_credible()
        notes = ["h was searched for by refitting"]
        if levels.solvers.limits.is_up:
            notes.append(AT_THE_LIMIT)
        return _level(levels, h, Claim("", "", levels.credibility(h), message="; ".join(notes)))
    m = model_for(levels)
    if not pyo.value(m.z0 + m.p0) > 0:
        claim = Claim("", "", 0.0, excess=0.0, message="an exact fit has no finite credibility, so h is 0")
        return _level(levels, float(m.h.value), claim, m)
    found = solve_with(levels.solvers.without_time_limit(), m, "credibility", auxiliary=True)
    excess = None if found.bound is None else abs(found.bound - found.objective)
    return _level(levels, float(m.h.value), Claim("", "", found.objective, excess, message=found.message), m)


def _level(levels: Levels, h: float, claim: Claim, m: Any = None) -> Level:
    """The choice of h is proven only as far as the band is, which has passed the last check at that level."""
    band = levels.fit(h).result
    messages = dict.fromkeys(filter(None, [claim.message, band.message]))
    claim = replace(
        claim,
        excess=claim.excess if band.status == "optimal" else None,
        is_local=band.status == "locally optimal" and m is not None,
        message="; ".join(messages),
    )
    objective = (
        levels.credibility(h) if m is None else pyo.value(next(m.component_data_objects(pyo.Objective, active=True)))
    )
    checked = last_check(claim, Reading(objective, sense=-1.0)).result
    own = {name: getattr(checked, name) for name in ("status", "objective", "bound", "gap", "message")}
    result = replace(band, **own, duals={})
    return Level(h, result) if m is None else Level(h, result, pyo.value(m.z0), pyo.value(m.p0))


def _eased_duals(levels: Levels, level: Level, model_for: Callable[[Levels], Any]) -> Indexed:
    """The credibility is no function of one LP, so each binding constraint is eased a little, and h chosen anew.

    A slope that cannot be measured is NaN.
    """
    band, solvers = levels.fit(level.h), levels.solvers
    skipped = {*band.result.row_constraints, *_OF_THE_SIGNS}
    own = {name: found for name, found in band.result.duals.items() if found and name not in skipped}
    duals = {name: dict.fromkeys(found, np.nan) for name, found in own.items()}
    # A refit holds a formula's parameters, so where they move with h it would measure that as well.
    if not duals or (levels.has_free_parameters and not levels.follow_scaling_law):
        return duals
    reduced = ReducedProblem.of(
        replace(band.declaration, h=0.0 if levels.follow_scaling_law else level.h), solvers.without_time_limit()
    )
    compiled = reduced.problem.compiled
    step = _STEP if levels.follow_scaling_law else _STEP_IF_SEARCHED
    steps = step * constraint_sizes(reduced.base) * np.where(reduced.base.row_upper < np.inf, 1, -1)
    step_of = {compiled.row_key(row): steps[row] for row in range(len(compiled.constraints))}
    keys = [(name, index) for name in duals for index in duals[name]]
    for name, index in keys[:_MOST_DUALS]:
        if (distance := step_of.get((name, index))) and not solvers.limits.is_up:
            with suppress(SolveError):
                eased = levels.eased(band.sample, Easing((name, index), distance))
                duals[name][index] = float(
                    (_chosen(eased, model_for).result.objective - level.result.objective) / distance
                )
    return duals
