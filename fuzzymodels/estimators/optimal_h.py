"""The most credible h (Liu and Chen 2013)."""

from collections.abc import Hashable
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.optimize import minimize_scalar

from fuzzymodels import metrics
from fuzzymodels.checks import check_flag
from fuzzymodels.data.sample import Sample
from fuzzymodels.errors import InfeasibleError, InputError
from fuzzymodels.estimators.base import BAND_CRITERIA, FuzzyRegressor, Job
from fuzzymodels.estimators.driver import Fit
from fuzzymodels.estimators.levels import Levels
from fuzzymodels.estimators.tanaka import TanakaRegressor
from fuzzymodels.formulations.coefficients import Shape
from fuzzymodels.formulations.credibility import add_fit_at_h, credibility_model
from fuzzymodels.formulations.hooks import Hook
from fuzzymodels.formulations.prediction import predict
from fuzzymodels.progress import progress
from fuzzymodels.solvers.api import solve_with
from fuzzymodels.solvers.config import SolverChoice
from fuzzymodels.tables import number

_SHORTFALL = metrics.Criterion("p", False, lambda p: p.over(1 - p.membership, p.fit.area))
_GRID = [*(np.arange(40) / 40).tolist(), 0.99, 0.999]


class OptimalHRegressor(FuzzyRegressor):
    """Tanaka's fit at the h of the highest credibility, sum_i membership_i / spread_i.

    For a crisp y that h solves a QP, whose constants are `z0_` and `p0_`. For a fuzzy y, with `extend`, or
    with constraints on spreads or h, it is searched for by refitting. The hooks apply to Tanaka's model.
    `h_` is the level; `credibility_`, which is also `objective_`, is the credibility there.
    """

    title = "Tanaka's fuzzy regression at the most credible h"
    takes_fuzzy_inputs = False
    criteria = BAND_CRITERIA

    def __init__(
        self,
        symmetric: bool = True,
        *,
        fit_intercept: bool = True,
        solver: SolverChoice = None,
        constraints: Hook = None,
        extend: Hook = None,
    ) -> None:
        super().__init__(fit_intercept=fit_intercept, solver=solver, constraints=constraints, extend=extend)
        self.symmetric = symmetric

    def band(self, h: float = 0.0) -> TanakaRegressor:
        """The unfitted model whose h is chosen. Override this to choose h for a variant of Tanaka's."""
        shared = {name: getattr(self, name) for name in ("fit_intercept", "solver", "constraints", "extend")}
        return TanakaRegressor(h, self.symmetric, **shared)

    def coefficient_shape(self, sample: Sample) -> Shape:
        return self.band().coefficient_shape(sample)

    def check_parameters(self) -> None:
        super().check_parameters()
        check_flag("symmetric", self.symmetric)

    def details(self) -> tuple[dict[str, str], dict[Hashable, str]]:
        lines = {"h": f"{self.h_:.4f}"}
        if self.z0_ is not None:
            lines["at h = 0"] = f"z0 = {number(self.z0_)}, p0 = {number(self.p0_)}"
            lines["spreads at h = 0"] = ", ".join(number(s * (1 - self.h_)) for s in self.coefficients_.array.spread)
        return lines, {}

    def _build(self, job: Job) -> Any:
        """The QP in h; where that does not hold, Tanaka's model at the h that the search finds."""
        levels = Levels(self.band(), job)
        if not levels.follow_scaling_law:
            return levels.estimator_at(_search(levels)).build(*job.given)
        model, coefficients = credibility_model(*_constants(levels)), levels.fit(0.0).coefficients
        add_fit_at_h(model, job.sample, coefficients, predict(coefficients, job.sample.x, self.tnorm))
        return model

    def _solve(self, job: Job) -> tuple[Fit, dict[str, Any]]:
        levels, z0, p0 = Levels(self.band(), job), None, None
        if levels.follow_scaling_law:
            z0, p0 = _constants(levels)
            model = self.build(*job.given) if self.overrides_build else credibility_model(z0, p0)
            if z0 + p0 > 0:
                solved = solve_with(job.dispatcher, model, "credibility", auxiliary=True)
                h, credibility = float(model.h.value), solved.objective
                result = levels.fit(h).result
            else:
                h, credibility = 0.0, np.nan
                result = replace(levels.fit(h).result, message="an exact fit has no finite credibility, so h is 0")
        elif self.overrides_build:
            raise InputError("h is searched for here, so there is no QP to override: override band() instead.")
        else:
            h = _search(levels)
            credibility = float(levels.statistics(h, (metrics.credibility,))["credibility"])
            result = replace(levels.fit(h).result, status="best found", message="h was searched for by refitting")
        # With no row of finite credibility, the sum is empty.
        result = replace(
            result, objective=np.nan_to_num(credibility).item(), stages=list(job.dispatcher.stages.values())
        )
        return Fit(levels.fit(h).coefficients, result), {
            "h_": h,
            "credibility_": result.objective,
            "z0_": z0,
            "p0_": p0,
        }


def _constants(levels: Levels) -> tuple[float, float]:
    z0, p0 = np.nan_to_num(list(levels.statistics(0.0, (metrics.credibility, _SHORTFALL)).values()))
    return float(z0), float(p0)


def _search(levels: Levels) -> float:
    """A grid, then a bounded refinement around its best level. Some levels may be infeasible."""
    found: dict[float, float] = {}
    failures: list[InfeasibleError] = []

    def credibility(h: float) -> float:
        bar.update()
        try:
            found[h] = float(np.nan_to_num(levels.statistics(h, (metrics.credibility,))["credibility"]))
        except InfeasibleError as error:
            failures.append(error)
        return found.get(h, -1.0)

    with progress(None, "searching for h") as bar:
        best = int(np.argmax([credibility(h) for h in _GRID]))
        if not found:
            raise failures[0]
        ends = []
        for end in (_GRID[max(best - 1, 0)], _GRID[min(best + 1, len(_GRID) - 1)]):
            inside, outside = _GRID[best], end
            while end not in found and abs(outside - inside) > 1e-8:  # find where feasibility ends
                middle = (inside + outside) / 2
                inside, outside = (middle, outside) if credibility(middle) >= 0 else (inside, middle)
            ends.append(end if end in found else inside)
        minimize_scalar(lambda h: -credibility(float(h)), bounds=ends, method="bounded", options={"xatol": 1e-8})
    highest = max(found.values())
    return min(h for h, value in found.items() if value >= highest * (1 - 1e-13))
