"""The most credible h (Liu and Chen 2013).

A band's credibility is z = sum_i mu_i / D_i, where mu_i is y_i's membership and D_i the fit's mean spread.
For a crisp y, raising h leaves Tanaka's centres alone and divides the spreads by 1 - h. So one fit at h = 0
gives z0 = sum_i mu_i / D_i and p0 = sum_i (1 - mu_i) / D_i, and h solves the QP

    maximise  z(h) = -p0 h^2 + (p0 - z0) h + z0,      0 <= h < 1
"""

from collections.abc import Hashable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import pyomo.core as pyo
from sklearn.base import clone

from fuzzymodels import metrics
from fuzzymodels.base import BAND_CRITERIA, Attributes, BandRegressor, FuzzyRegressor, Job, row_duals
from fuzzymodels.checks import check_flag
from fuzzymodels.declaration.model import Model, add_data
from fuzzymodels.errors import InputError, SolveError
from fuzzymodels.models.tanaka import TanakaRegressor
from fuzzymodels.reductions.chain import Chain
from fuzzymodels.reductions.report import Fit
from fuzzymodels.responses.coefficients import SPREADS
from fuzzymodels.responses.response import FITTED_PARTS, add_by_row
from fuzzymodels.search.jobs import SearchedLevels
from fuzzymodels.search.levels import Levels
from fuzzymodels.search.ranges import Ranges
from fuzzymodels.solvers.api import solve_with
from fuzzymodels.solvers.result import Indexed, Result
from fuzzymodels.solvers.scaling import constraint_sizes
from fuzzymodels.tables import Remark

HIGHEST_H = 1 - 1e-6  # stands for h < 1
_SHORTFALL = metrics.Criterion("p", False, lambda p: p.over(1 - p.membership, p.fit.area))
_STEP, _STEP_IF_SEARCHED = 1e-6, 1e-4  # of a constraint's bound, in units of the fit's errors
_MOST_DUALS = 20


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
        m.objective = pyo.Objective(expr=-m.p0 * m.h**2 + (m.p0 - m.z0) * m.h + m.z0, sense=pyo.maximize)

    def band(self, h: float = 0.0) -> BandRegressor:
        """The unfitted model whose h is chosen. Override this to choose h for a variant of Tanaka's."""
        shared = {name: getattr(self, name) for name in FuzzyRegressor._get_param_names()}
        return TanakaRegressor(h, self.symmetric, **shared)

    def _band(self, h: float = 0.0) -> BandRegressor:
        """With this estimator's terms, which an overridden `band` need not pass on."""
        band = self.band(h)
        if self.formula is None and band.formula is not None:
            raise InputError("Give the formula and its parameters to OptimalHRegressor, which passes them to its band.")
        band.formula, band.parameters = self.formula, self.parameters
        return band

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

    def _suspects(self, job: Job) -> Iterator[Chain]:
        return self._band()._suspects(job)

    def _qp(self, levels: Levels) -> Any:
        m = pyo.ConcreteModel(name="most credible h")
        z0, p0 = np.nan_to_num(list(levels.statistics(0.0, (metrics.credibility, _SHORTFALL)).values())).tolist()
        m.z0, m.p0 = pyo.Param(initialize=z0), pyo.Param(initialize=p0)
        self.formulate(m)
        return m

    def _build(self, job: Job) -> Any:
        """The QP, with the usual components as expressions in h. Where it does not hold, the band at the best h."""
        levels = self._band()._levels(replace(job, nudge=vars(self).get("_nudge")))
        if not levels.follow_scaling_law:
            return self._band()._at(levels.most_credible()).build(*job.given)
        m, predictor = self._qp(levels), levels.fit(0.0).predictor
        m.terms = pyo.Set(initialize=job.sample.terms)
        add_data(m, job.sample)

        def at_h(numbers: Any, part: str) -> list[Any]:
            return [v / (1 - m.h) if part in SPREADS else v for v in getattr(numbers, part).tolist()]

        fit = predictor.predict(job.sample.x)
        for part in (*FITTED_PARTS, "spread"):
            by_term = dict(zip(m.terms, at_h(predictor.coefficients(), part), strict=True))
            m.add_component(part, pyo.Expression(m.terms, initialize=by_term))
        for part in FITTED_PARTS:
            add_by_row(m, f"fit_{part}", at_h(fit, part))
        return m

    def _joint(self, job: Job) -> Any:
        """The QP holds the parameters at their fitted values. Without a QP, it is the band's joint model."""
        if self._band()._follows_scaling_law(job) or job.found is None:
            return self._holding(job.features.parameters)._build(job)
        return self._band(job.found[1]["h_"]).build(*job.given)

    def _solve(self, job: Job) -> tuple[Fit, Attributes]:
        return self._with_duals(job, *self._choose(job))

    def _with_duals(self, job: Job, fit: Fit, attributes: Attributes) -> tuple[Fit, Attributes]:
        attributes["band_duals_"] = fit.result.duals
        fit.result.duals = self._credibility_duals(job, fit.result, is_searched=attributes["z0_"] is None)
        return fit, attributes

    def _searched(self, job: Job) -> Job:
        """At each level, the parameters are those of the band's own search."""
        levels = self._band()._levels(job)
        assert isinstance(levels, SearchedLevels)
        fit, attributes = self._choose(levels.job(0.0) if levels.follow_scaling_law else job, levels=levels)
        job, message = levels.job(attributes["h_"]), levels.fit(attributes["h_"]).result.message
        fit.result.message = "; ".join(dict.fromkeys([fit.result.message, message]))
        return replace(job, found=self._with_duals(job, fit, attributes))

    def _choose(self, job: Job, solved: Any = None, levels: Levels | None = None) -> tuple[Fit, Attributes]:
        """`solved` is the QP, if it has been solved elsewhere. `levels` are the band's, if some are fitted already."""
        levels, z0, p0 = levels or self._band()._levels(job), None, None
        is_changed = (
            type(self).build is not FuzzyRegressor.build or type(self).formulate is not OptimalHRegressor.formulate
        )
        if levels.follow_scaling_law:
            qp = solved or (
                self._overridden_qp(job) if type(self).build is not FuzzyRegressor.build else self._qp(levels)
            )
            z0, p0 = pyo.value(qp.z0), pyo.value(qp.p0)
            if solved:
                found = Result("best found", "external", "QP", pyo.value(qp.objective), [], message="solved elsewhere")
            elif z0 + p0 > 0:
                found = solve_with(job.dispatcher.overtime(), qp, "credibility", auxiliary=True)
            else:
                message = "an exact fit has no finite credibility, so h is 0"
                found = Result("optimal", "", "", 0.0, [], message=message, bound=0.0, gap=0.0)
            h = float(qp.h.value)
        elif is_changed or solved:
            raise InputError("h is searched for here, so there is no QP to change or to solve: use band() instead.")
        else:
            h = levels.most_credible()
            late = "; stopped at the time limit" * job.dispatcher.limits.is_up
            found = Result(
                "best found", "", "", levels.credibility(h), [], message=f"h was searched for by refitting{late}"
            )
        band = levels.fit(h)
        result = replace(band.result, objective=found.objective, message=found.message or band.result.message)
        is_proven = band.result.status == "optimal"
        result.set_bound(
            found.bound if is_proven else None, is_local=band.result.status == "locally optimal" and z0 is not None
        )
        return Fit(band.predictor, result), {"h_": h, "credibility_": result.objective, "z0_": z0, "p0_": p0}

    def _overridden_qp(self, job: Job) -> Any:
        twin = self._without_override()._holding(job.features.parameters)
        twin.__dict__["_nudge"] = job.nudge
        return twin.build(*job.given)

    def _read(self, job: Job, model: Any) -> tuple[Fit, Attributes]:
        fit, attributes = self._choose(job, model)
        attributes["band_duals_"], fit.result.duals = fit.result.duals, {}
        return fit, attributes

    def _credibility_duals(self, job: Job, band: Result, *, is_searched: bool) -> Indexed:
        """The credibility is no function of one LP, so each binding constraint is eased a little, and h chosen anew."""
        keys = [
            (name, index) for name, duals in band.duals.items() if name not in band.row_constraints for index in duals
        ]
        if not keys:
            return {}
        chain = self._band()._chain(job, self._band()._prepared(job))
        rows = {chain.problem.compiled.row_key(row): row for row in range(len(chain.problem.compiled.constraints))}
        steps = constraint_sizes(chain.base) * (_STEP_IF_SEARCHED if is_searched else _STEP)
        # A refit holds the parameters, so where they move with h it would measure that as well.
        most = 0 if is_searched and job.found else _MOST_DUALS
        duals: Indexed = {}
        for count, key in enumerate(keys):
            slope = np.nan
            if count < most and key in rows and steps[rows[key]] and not job.dispatcher.limits.is_up:
                step = steps[rows[key]] * (1 if chain.base.row_upper[rows[key]] < np.inf else -1)
                try:
                    slope = (self._choose(replace(job, nudge=(key, step)))[0].result.objective - band.objective) / step
                except SolveError:
                    slope = np.nan
            duals.setdefault(key[0], {})[key[1]] = float(slope)
        return duals
