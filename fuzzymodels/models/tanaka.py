"""Tanaka's minimum-fuzziness LP (Tanaka, Uejima and Asai 1982; Tanaka, Hayashi and Watada 1989).

Row i has the fitted centre c_i and spreads L_i and R_i. At the level h, the fit's cut is

    [c_i - (1-h) L_i,  c_i + (1-h) R_i],      and y_i's cut is [low_i, high_i].

    min          minimise  sum_i (L_i + R_i) / 2     so that the fit's cut contains y_i's
    max          maximise  the same                  so that y_i's cut contains the fit's
    conjunction  minimise  the same                  so that the two cuts meet
"""

from collections.abc import Hashable
from dataclasses import KW_ONLY
from typing import Any

import pyomo.core as pyo

from fuzzymodels.base import Attributes, BandRegressor, Job
from fuzzymodels.checks import check_number
from fuzzymodels.declaration.model import Model, observed, total
from fuzzymodels.errors import InfeasibleError, unknown
from fuzzymodels.reductions.chain import NO_ROWS, Chain
from fuzzymodels.reductions.paths import whole
from fuzzymodels.reductions.report import Fit
from fuzzymodels.responses.minimum import MinResponse
from fuzzymodels.search.levels import constraints_allow_scaling
from fuzzymodels.search.outliers import fit_without_outliers, worst_rows

PROBLEMS = ("min", "max", "conjunction")


class TanakaRegressor(BandRegressor):
    """Tanaka's minimum-fuzziness fit, an LP.

    h              the membership, in [0, 1), that every observation must reach
    symmetric      whether each coefficient has one spread, or a left and a right one
    problem        "min"; for fuzzy y also "max" (the band lies inside every observation) and
                   "conjunction" (the band touches every observation)
    max_outliers   how many rows may stay outside the band; `outliers_` has their labels
    """

    title = "Tanaka's fuzzy regression"

    symmetric: bool = True
    _: KW_ONLY
    problem: str = "min"
    max_outliers: int = 0

    def formulate(self, m: Model) -> None:
        c, L, R, h = m.fit_center, m.fit_left, m.fit_right, m.h

        @m.Constraint(m.rows)
        def lower(m: Model, i: int) -> Any:
            low, high = observed(m, i).cut(h.value)
            end = c[i] - (1 - h) * L[i]
            return end <= low if self.problem == "min" else end >= low if self.problem == "max" else end <= high

        @m.Constraint(m.rows)
        def upper(m: Model, i: int) -> Any:
            low, high = observed(m, i).cut(h.value)
            end = c[i] + (1 - h) * R[i]
            return end >= high if self.problem == "min" else end <= high if self.problem == "max" else end >= low

        fuzziness = total(m, lambda i: (L[i] + R[i]) / 2)
        m.objective = pyo.Objective(expr=fuzziness, sense=pyo.maximize if self.problem == "max" else pyo.minimize)

    def check_parameters(self) -> None:
        super().check_parameters()
        check_number("max_outliers", self.max_outliers, 0, whole=True)
        if not isinstance(self.problem, str) or self.problem not in PROBLEMS:
            raise unknown("problem", self.problem, PROBLEMS)

    def details(self) -> tuple[dict[str, str], dict[Hashable, str]]:
        lines = super().details()[0]
        if self.problem != "min":
            lines["problem"] = self.problem
        if self.max_outliers:
            lines["rows left out"] = ", ".join(map(str, getattr(self, "outliers_", []))) or "none"
        return lines, {}

    def _solve(self, job: Job) -> tuple[Fit, Attributes]:
        check_number("max_outliers", self.max_outliers, 0, len(job.sample), whole=True)
        response = self._prepared(job)
        try:
            fit, dropped = fit_without_outliers(self._chain(job, response), self.max_outliers)
        except InfeasibleError as error:
            if self.problem == "max":
                raise InfeasibleError(f"{error} The max problem needs a line through every h-cut of y.") from None
            raise
        outliers = job.sample.labels[job.sample.positions[sorted(dropped)]].tolist() if dropped else []
        return fit, self._attributes(response) | {"outliers_": outliers}

    def _build(self, job: Job) -> Any:
        model = super()._build(job)
        if self.max_outliers and "_given_response" not in vars(self):
            plain = self._without_override()
            response = plain._prepared(job)
            dropped = self._dropped_rows(plain._chain(job, response))
            problem = whole(plain._declaration(job, response), "", model)
            for constraint, row in zip(problem.compiled.constraints, problem.droppable_rows, strict=True):
                if row in dropped:
                    constraint.deactivate()
        return model

    def _builds_its_declaration(self) -> bool:
        return not self.max_outliers

    def _dropped_rows(self, chain: Chain) -> frozenset[int]:
        return worst_rows(chain, self.max_outliers)[0] if self.max_outliers else NO_ROWS

    def _follows_scaling_law(self, job: Job) -> bool:
        """True of this LP for a crisp y, as long as the user's constraints involve neither spreads nor h."""
        declaration = self._declaration(job, self._prepared(job))
        is_plain = type(self).formulate is TanakaRegressor.formulate and isinstance(declaration.response, MinResponse)
        is_plain &= declaration.extend is None and declaration.override is None
        return is_plain and not job.sample.y.area.any() and constraints_allow_scaling(declaration)
