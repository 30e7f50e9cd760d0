"""This is Tanaka's minimum-fuzziness LP (Tanaka, Uejima and Asai 1982; Tanaka, Hayashi and Watada 1989).

Row i's fit has the core [a_i, b_i] and the spreads L_i and R_i. With crisp inputs, that core is the centre c_i.
At the level h, y_i has the cut [low_i, high_i], and the fit has

    [lo_i, hi_i] = [a_i - (1-h) L_i,  b_i + (1-h) R_i]

    min          minimise  sum_i (L_i + b_i - a_i + R_i) / 2    so that the fit's cut contains y_i's
    max          maximise  the same                             so that y_i's cut contains the fit's
    conjunction  minimise  the same                             so that the two cuts meet

With fuzzy inputs there is one LP for each pattern of the coefficients' signs, and a search finds the best.
"""

from dataclasses import KW_ONLY, replace
from typing import Any

import pyomo.core as pyo

from fuzzymodels.common.checks import check_choice, check_number
from fuzzymodels.core import (
    CoveringRegressor,
    Declaration,
    Details,
    Fit,
    Model,
    Sample,
    Solvers,
    band_cut,
    band_width,
    observed,
    pure,
    total,
)

PROBLEMS = ("min", "max", "conjunction")


class TanakaRegressor(CoveringRegressor):
    """This LP is Tanaka's minimum-fuzziness fit. Inputs and output may be crisp or fuzzy.

    h              the membership, in [0, 1), that every observation must reach
    symmetric      whether each coefficient has one spread, or a left and a right one
    problem        "min"; for fuzzy y also "max" (the band lies inside every observation) and
                   "conjunction" (the band touches every observation)
    max_outliers   how many rows may stay outside the band; `outliers_` has their labels
    signs          {column: 1 or -1} keeps those coefficients on that side of zero; see `signs_`
    """

    title = "Tanaka's fuzzy regression"
    takes_fuzzy_inputs = True

    symmetric: bool = True
    _: KW_ONLY
    problem: str = "min"
    max_outliers: int = 0

    @pure
    def formulate(self, m: Model) -> None:
        @m.Constraint(m.rows)
        def lower(m: Model, i: int) -> Any:
            (lo, _), (low, high) = band_cut(m, i), observed(m, i).cut(m.h.value)
            if self.problem == "max":
                return lo >= low
            return lo <= (low if self.problem == "min" else high)

        @m.Constraint(m.rows)
        def upper(m: Model, i: int) -> Any:
            (_, hi), (low, high) = band_cut(m, i), observed(m, i).cut(m.h.value)
            if self.problem == "max":
                return hi <= high
            return hi >= (high if self.problem == "min" else low)

        fuzziness = total(m, lambda i: band_width(m, i) / 2)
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
