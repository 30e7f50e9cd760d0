"""What goes with the most credible h: the QP's constants, the band as a function of h, and the credibility's duals."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np
import pyomo.core as pyo

from fuzzymodels import metrics
from fuzzymodels.declaration.model import Model, add_data
from fuzzymodels.errors import SolveError
from fuzzymodels.reductions.chain import Chain, Nudge
from fuzzymodels.responses.coefficients import SPREADS
from fuzzymodels.responses.response import FITTED_PARTS, add_by_row
from fuzzymodels.search.levels import Levels
from fuzzymodels.solvers.result import Indexed, Result
from fuzzymodels.solvers.scaling import constraint_sizes

_SHORTFALL = metrics.Criterion("p", False, lambda p: p.over(1 - p.membership, p.fit.area))
_MOST_DUALS = 20  # each takes a refit


def z0_and_p0(levels: Levels) -> list[float]:
    """sum_i mu_i / D_i and sum_i (1 - mu_i) / D_i at h = 0. With no row of any width, both sums are empty."""
    sums = levels.statistics(0.0, (metrics.credibility, _SHORTFALL))
    return [float(np.nan_to_num(value)) for value in sums.values()]


def add_band(m: Model, levels: Levels) -> None:
    """Give a model that has a variable h the usual components, as expressions in it."""
    predictor, sample = levels.fit(0.0).predictor, levels.sample
    m.terms = pyo.Set(initialize=sample.terms)
    add_data(m, sample)

    def at_h(numbers: Any, part: str) -> list[Any]:
        return [v / (1 - m.h) if part in SPREADS else v for v in getattr(numbers, part).tolist()]

    for part in (*FITTED_PARTS, "spread"):
        by_term = dict(zip(m.terms, at_h(predictor.coefficients(), part), strict=True))
        m.add_component(part, pyo.Expression(m.terms, initialize=by_term))
    fit = predictor.predict(sample.x)
    for part in FITTED_PARTS:
        add_by_row(m, f"fit_{part}", at_h(fit, part))


def unknown_duals(band: Result) -> Indexed:
    """NaN for each of the user's constraints that binds."""
    own = {name: duals for name, duals in band.duals.items() if duals and name not in band.row_constraints}
    return {name: dict.fromkeys(duals, np.nan) for name, duals in own.items()}


def eased_duals(band: Result, chain: Chain, refitted: Callable[[Nudge], float], step: float) -> Indexed:
    """The credibility is no function of one LP, so each binding constraint is eased a little, and h chosen anew.

    `step` is in units of the fit's errors. A slope that cannot be measured is NaN.
    """
    duals, compiled = unknown_duals(band), chain.problem.compiled
    steps = step * constraint_sizes(chain.base) * np.where(chain.base.row_upper < np.inf, 1, -1)
    step_of = {compiled.row_key(row): steps[row] for row in range(len(compiled.constraints))}
    keys = [(name, index) for name in duals for index in duals[name]]
    for name, index in keys[:_MOST_DUALS]:
        if (eased := step_of.get((name, index))) and not chain.dispatcher.limits.is_up:
            with suppress(SolveError):
                duals[name][index] = float((refitted(((name, index), eased)) - band.objective) / eased)
    return duals
