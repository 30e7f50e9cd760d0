"""This is Tanaka's minimum-fuzziness LP (Tanaka, Uejima and Asai 1982; Tanaka, Hayashi and Watada 1989).

Row i has the fitted centre c_i and spreads L_i and R_i. At the level h, the fit's cut is

    [c_i - (1-h) L_i,  c_i + (1-h) R_i],      and y_i's cut is [low_i, high_i].

    min          minimise  sum_i (L_i + R_i) / 2     so that the fit's cut contains y_i's
    max          maximise  the same                  so that y_i's cut contains the fit's
    conjunction  minimise  the same                  so that the two cuts meet
"""

from dataclasses import KW_ONLY, replace
from typing import Any

import pyomo.core as pyo

from fuzzymodels.common.checks import check_choice, check_number
from fuzzymodels.core import BandRegressor, Declaration, Details, Fit, Model, Sample, Solvers, observed, pure, total

PROBLEMS = ("min", "max", "conjunction")


class TanakaRegressor(BandRegressor):
    """This LP is Tanaka's minimum-fuzziness fit.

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

    @pure
    def formulate(self, m: Model) -> None:
        c, L, R, h = m.fit_center, m.fit_left, m.fit_right, m.h

        @m.Constraint(m.rows)
        def lower(m: Model, i: int) -> Any:
            low, high = observed(m, i).cut(h.value)
            end = c[i] - (1 - h) * L[i]
            if self.problem == "max":
                return end >= low
            return end <= (low if self.problem == "min" else high)

        @m.Constraint(m.rows)
        def upper(m: Model, i: int) -> Any:
            low, high = observed(m, i).cut(h.value)
            end = c[i] + (1 - h) * R[i]
            if self.problem == "max":
                return end <= high
            return end >= (high if self.problem == "min" else low)

        fuzziness = total(m, lambda i: (L[i] + R[i]) / 2)
        m.objective = pyo.Objective(expr=fuzziness, sense=pyo.maximize if self.problem == "max" else pyo.minimize)

    scales_with_h = formulate

    def declaration(self, sample: Sample, solvers: Solvers) -> Declaration:
        check_number("max_outliers", self.max_outliers, 0, len(sample), whole=True)
        advice = "The max problem needs a line through every h-cut of y." if self.problem == "max" else ""
        return replace(super().declaration(sample, solvers), most_exempt=self.max_outliers, advice=advice)

    def attributes(self, fit: Fit) -> dict[str, Any]:
        return super().attributes(fit) | {"outliers_": fit.sample.labels_of(sorted(fit.declaration.exempt))}

    def check_parameters(self) -> None:
        super().check_parameters()
        check_number("max_outliers", self.max_outliers, 0, whole=True)
        check_choice("problem", self.problem, PROBLEMS)

    def details(self) -> Details:
        lines = super().details()[0]
        if self.problem != "min":
            lines["problem"] = self.problem
        if self.max_outliers:
            lines["rows left out"] = ", ".join(map(str, getattr(self, "outliers_", []))) or "none"
        return lines, {}
