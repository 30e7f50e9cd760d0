"""The most credible h (Liu and Chen 2013).

A band's credibility is z = sum_i mu_i / D_i, where mu_i is y_i's membership and D_i the fit's mean spread.
For a crisp y, raising h leaves Tanaka's centres alone and divides the spreads by 1 - h. So one fit at h = 0
gives z0 = sum_i mu_i / D_i and p0 = sum_i (1 - mu_i) / D_i, and h solves the QP

    maximise  z(h) = -p0 h^2 + (p0 - z0) h + z0,      0 <= h < 1
"""

from collections.abc import Hashable, Iterator
from dataclasses import replace
from typing import Any

import pandas as pd
import pyomo.core as pyo
from sklearn.base import clone

from fuzzymodels.base import BAND_CRITERIA, Attributes, BandRegressor, FuzzyRegressor, Job, row_duals
from fuzzymodels.checks import check_flag
from fuzzymodels.declaration.model import Model
from fuzzymodels.errors import InputError
from fuzzymodels.models.tanaka import TanakaRegressor
from fuzzymodels.reductions.chain import Chain, Nudge
from fuzzymodels.reductions.report import Fit
from fuzzymodels.search.credible_band import add_band, eased_duals, unknown_duals, z0_and_p0
from fuzzymodels.search.jobs import SearchedLevels
from fuzzymodels.search.levels import Levels
from fuzzymodels.search.ranges import Ranges
from fuzzymodels.solvers.api import solve_with
from fuzzymodels.solvers.result import Result
from fuzzymodels.tables import Remark

HIGHEST_H = 1 - 1e-6  # stands for h < 1
_STEP, _STEP_IF_SEARCHED = 1e-6, 1e-4  # of a constraint's bound, in units of the fit's errors
_NO_QP = "h is searched for here, so there is no QP to change or to solve: use band() instead."


class OptimalHRegressor(FuzzyRegressor):
    """Tanaka's fit at the h of the highest credibility, sum_i membership_i / spread_i.

    For a crisp y that h solves a QP, whose constants are `z0_` and `p0_`. For a fuzzy y, with `extend`, or
    with constraints on spreads or h, it is searched for by refitting. The hooks apply to Tanaka's model.
    `h_` is the level; `credibility_`, which is also `objective_`, is the credibility there. `result_.duals`
    are slopes of that credibility, and `band_duals_` those of Tanaka's fuzziness at `h_`.
    """

    title = "Tanaka's fuzzy regression at the most credible h"
    takes_fuzzy_inputs = False
    is_set_by_extremes = True
    criteria = BAND_CRITERIA

    symmetric: bool = True

    def formulate(self, m: Model) -> None:
        """The QP, on a model that has `z0` and `p0`."""
        m.h = pyo.Var(bounds=(0, HIGHEST_H), initialize=0)
        h, z0, p0 = m.h, m.z0, m.p0
        m.objective = pyo.Objective(expr=-p0 * h**2 + (p0 - z0) * h + z0, sense=pyo.maximize)

    def band(self, h: float = 0.0) -> BandRegressor:
        """The unfitted model whose h is chosen. Override this to choose h for a variant of Tanaka's."""
        shared = {name: getattr(self, name) for name in FuzzyRegressor._get_param_names()}
        return TanakaRegressor(h, self.symmetric, **shared)

    def check_parameters(self) -> None:
        super().check_parameters()
        check_flag("symmetric", self.symmetric)

    def details(self) -> tuple[dict[str, str], dict[Hashable, str]]:
        lines: dict[str, str] = {"h": Remark(self.h_, default=".4f")}
        if self.z0_ is not None:
            lines["at h = 0"] = Remark("z0 = ", self.z0_, ", p0 = ", self.p0_)
            lines["spreads at h = 0"] = Remark.listing((self.coefficients_.array.spread * (1 - self.h_)).tolist())
        return lines, {}

    def estimates(self) -> dict[tuple[Hashable, str], float]:
        return super().estimates() | {("h", "optimum"): self.h_}

    def estimate_bounds(self) -> dict[tuple[Hashable, str], tuple[float, float]]:
        return super().estimate_bounds() | {("h", "optimum"): (0.0, HIGHEST_H)}

    def row_duals(self) -> list[tuple[int, str, float]]:
        return row_duals(self.band_duals_, self.result_.row_constraints)

    def fits_by_level(self, X: Any, y: Any, sample_weight: Any = None) -> Levels:
        return self._band().fits_by_level(X, y, sample_weight)

    def influences(self, X: Any, y: Any, sample_weight: Any = None) -> pd.Series:
        return self._band(clone(self).fit(X, y, sample_weight).h_).influences(X, y, sample_weight)

    def ranges(self, X: Any, y: Any, sample_weight: Any = None) -> Ranges:
        band = self._band(self.h_)
        band.features_, band.response_ = self.features_, self.response_
        return band.ranges(X, y, sample_weight)

    # How a fit runs.

    def _band(self, h: float = 0.0) -> BandRegressor:
        """With this estimator's terms, which an overridden `band` need not pass on."""
        band = self.band(h)
        if self.formula is None and band.formula is not None:
            raise InputError("Give the formula and its parameters to OptimalHRegressor, which passes them to its band.")
        band.formula, band.parameters = self.formula, self.parameters
        return band

    def _qp(self, levels: Levels) -> Any:
        m = pyo.ConcreteModel(name="most credible h")
        m.z0, m.p0 = (pyo.Param(initialize=value) for value in z0_and_p0(levels))
        self.formulate(m)
        return m

    def _solve(self, job: Job) -> tuple[Fit, Attributes]:
        return self._with_duals(job, *self._choose(job, self._band()._levels(job)))

    def _choose(self, job: Job, levels: Levels) -> tuple[Fit, Attributes]:
        """h from the QP where it holds, and otherwise from refits."""
        overrides_build = self._overrides_build()
        if levels.follow_scaling_law:
            qp = self._overridden_qp(job) if overrides_build else self._qp(levels)
            if pyo.value(qp.z0 + qp.p0) > 0:
                found = solve_with(job.dispatcher.overtime(), qp, "credibility", auxiliary=True)
            else:
                message = "an exact fit has no finite credibility, so h is 0"
                found = Result("optimal", "", "", 0.0, [], message=message, bound=0.0, gap=0.0)
            return _band_at(float(qp.h.value), levels, found, qp)
        if overrides_build or type(self).formulate is not OptimalHRegressor.formulate:
            raise InputError(_NO_QP)
        h = levels.most_credible()
        message = "h was searched for by refitting" + "; stopped at the time limit" * job.dispatcher.limits.is_up
        return _band_at(h, levels, Result("best found", "", "", levels.credibility(h), [], message=message))

    def _with_duals(self, job: Job, fit: Fit, attributes: Attributes) -> tuple[Fit, Attributes]:
        band, is_searched = self._band(), attributes["z0_"] is None

        def refitted(nudge: Nudge) -> float:
            eased = replace(job, nudge=nudge)
            return self._choose(eased, band._levels(eased))[0].result.objective

        duals = unknown_duals(fit.result)
        # A refit holds a formula's parameters, so where they move with h it would measure that as well.
        if duals and not (is_searched and job.found):
            chain = band._chain(job, band._prepared(job))
            duals = eased_duals(fit.result, chain, refitted, _STEP_IF_SEARCHED if is_searched else _STEP)
        fit.result.duals = duals
        return fit, attributes

    def _searched(self, job: Job) -> Job:
        """At each level, a formula's parameters are those of the band's own search."""
        levels = self._band()._levels(job)
        assert isinstance(levels, SearchedLevels)
        fit, attributes = self._choose(levels.job(0.0) if levels.follow_scaling_law else job, levels)
        job, message = levels.job(attributes["h_"]), levels.fit(attributes["h_"]).result.message
        fit.result.message = "; ".join(dict.fromkeys([fit.result.message, message]))
        return replace(job, found=self._with_duals(job, fit, attributes))

    def _build(self, job: Job) -> Any:
        """The QP, with the usual components as expressions in h. Where it does not hold, the band at the best h."""
        levels = self._band()._levels(replace(job, nudge=vars(self).get("_nudge")))
        if not levels.follow_scaling_law:
            return self._band()._at(levels.most_credible()).build(*job.given)
        m = self._qp(levels)
        add_band(m, levels)
        return m

    def _joint(self, job: Job) -> Any:
        """The QP holds the parameters at their fitted values. Without a QP, it is the band's joint model."""
        if self._band()._follows_scaling_law(job) or job.found is None:
            return self._holding(job.features.parameters)._build(job)
        return self._band(job.found[1]["h_"]).build(*job.given)

    def _overridden_qp(self, job: Job) -> Any:
        twin = self._without_override()._holding(job.features.parameters)
        twin.__dict__["_nudge"] = job.nudge
        return twin.build(*job.given)

    def _read(self, job: Job, model: Any) -> tuple[Fit, Attributes]:
        levels = self._band()._levels(job)
        if not levels.follow_scaling_law:
            raise InputError(_NO_QP)
        found = Result("best found", "external", "QP", pyo.value(model.objective), [], message="solved elsewhere")
        fit, attributes = _band_at(float(model.h.value), levels, found, model)
        fit.result.duals = {}
        return fit, attributes

    def _suspects(self, job: Job) -> Iterator[Chain]:
        return self._band()._suspects(job)


def _band_at(h: float, levels: Levels, found: Result, qp: Any = None) -> tuple[Fit, Attributes]:
    """The band's fit, with the objective and the bound of the choice of h."""
    band = levels.fit(h)
    result = replace(band.result, objective=found.objective, message=found.message or band.result.message)
    is_proven, is_local = band.result.status == "optimal", band.result.status == "locally optimal"
    result.set_bound(found.bound if is_proven else None, is_local=is_local and qp is not None)
    z0, p0 = (None, None) if qp is None else (pyo.value(qp.z0), pyo.value(qp.p0))
    attributes = {"h_": h, "credibility_": result.objective, "z0_": z0, "p0_": p0, "band_duals_": band.result.duals}
    return Fit(band.predictor, result), attributes
