"""In Peters's (1994) fuzzy LP, a row may leave the band at a cost to its own degree of fit t_i.

Row i has the fitted centre c_i and the spread s_i, and y_i has the support [low_i, high_i].

    maximise    t = mean_i t_i,      0 <= t_i <= 1
    subject to  sum_i s_i <= d0 + (1-t) p0
                c_i - s_i - (1-t_i) tolerance <= low_i
                c_i + s_i + (1-t_i) tolerance >= high_i
"""

from dataclasses import replace
from typing import Any

import numpy as np
import pyomo.core as pyo

from fuzzymodels.common.checks import check_number
from fuzzymodels.common.tables import Remark
from fuzzymodels.core import (
    BAND_CRITERIA,
    Declaration,
    Details,
    FuzzyRegressor,
    Model,
    Sample,
    Solvers,
    observed,
    pure,
    total,
)
from fuzzymodels.matrices.spans import least_squares
from fuzzymodels.matrices.storage import dense
from fuzzymodels.responses.coefficients import Shape

_PRICE = 10  # by default, a row's distance from the band costs as much as so many times that spread
_LEAST_TOLERANCE = 1e-5  # as a share of y, for data that least squares fits exactly


class PetersRegressor(FuzzyRegressor):
    """This band has soft edges, so an outlier widens it far less than Tanaka's.

    p0          by how much the total spread may exceed d0; by default 10 tolerances for each row
    tolerance   how far a row may lie outside the band; by default the farthest that y is from least squares
    d0          the total spread that costs nothing

    `p0_` and `tolerance_` have the values used, and `result_.variables["degree"]` has each t_i.
    """

    title = "Peters's fuzzy regression"
    takes_fuzzy_inputs = False
    is_set_by_extremes = True  # with a large p0 it is Tanaka's band
    criteria = BAND_CRITERIA

    p0: float | None = None
    tolerance: float | None = None
    d0: float = 0.0

    def coefficient_shape(self, sample: Sample) -> Shape:
        return "symmetric"

    @pure
    def formulate(self, m: Model) -> None:
        m.degree = pyo.Var(m.rows, bounds=(0, 1))
        c, s, t_i = m.fit_center, m.fit_left, m.degree
        t = total(m, lambda i: t_i[i]) / total(m, lambda i: 1)

        @m.Constraint(m.rows)
        def lower(m: Model, i: int) -> Any:
            low, _ = observed(m, i).support
            return c[i] - s[i] - (1 - t_i[i]) * m.tolerance <= low

        @m.Constraint(m.rows)
        def upper(m: Model, i: int) -> Any:
            _, high = observed(m, i).support
            return c[i] + s[i] + (1 - t_i[i]) * m.tolerance >= high

        m.narrow = pyo.Constraint(expr=total(m, lambda i: s[i]) <= self.d0 + (1 - t) * m.p0)
        m.objective = pyo.Objective(expr=t, sense=pyo.maximize)

    def check_parameters(self) -> None:
        super().check_parameters()
        check_number("d0", self.d0, 0)
        for name in ("p0", "tolerance"):
            if getattr(self, name) is not None:
                check_number(name, getattr(self, name), 0)

    def details(self) -> Details:
        return {name: Remark(getattr(self, f"{name}_")) for name in ("p0", "tolerance")}, {}

    def declaration(self, sample: Sample, solvers: Solvers) -> Declaration:
        tolerance = _farthest_from_least_squares(sample) if self.tolerance is None else self.tolerance
        p0 = _PRICE * tolerance * float(sample.row_weights.sum()) if self.p0 is None else self.p0
        advice = "A larger p0 or tolerance leaves the band more room."
        return replace(
            super().declaration(sample, solvers), constants={"p0": p0, "tolerance": tolerance}, advice=advice
        )


def _farthest_from_least_squares(sample: Sample) -> float:
    """At this tolerance the least-squares line is feasible, with no spread at all."""
    table = sample.table
    design = dense(table.factor @ table.centers)
    slopes = least_squares(design, table.factor @ table.y.center)
    ends = np.array(sample.y.support)
    farthest = np.abs(ends - table.combined(table.centers @ slopes)).max()
    return float(max(farthest, _LEAST_TOLERANCE * np.abs(ends).max())) or 1.0
