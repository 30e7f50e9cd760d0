"""Lee and Tanaka's (1999) QP is Tanaka's band, with centres drawn towards least squares.

Row i has the fitted centre c_i and spreads L_i and R_i, and coefficient j has the spreads l_j and r_j.

    minimise    k1 sum_i (y_i - c_i)^2  +  k2 (1-h) sum_i (L_i + R_i)  +  eps sum_j (l_j^2 + r_j^2)
    subject to  c_i - (1-h) L_i <= low_i,      c_i + (1-h) R_i >= high_i

[low_i, high_i] is the h-cut of y_i, and the squares use its centre.
"""

from dataclasses import KW_ONLY
from typing import Any

import pyomo.core as pyo

from fuzzymodels.common.checks import check_number
from fuzzymodels.core import BandRegressor, Model, observed, pure, total


class LeeTanakaRegressor(BandRegressor):
    """Lee and Tanaka's QP is Tanaka's band, with centres drawn towards least squares.

    k1 weighs the centres' squared errors, k2 the band's width and eps the squared spreads. Squares are
    added to widths, so the fit depends on the units of the data.
    """

    title = "Lee and Tanaka's fuzzy regression"
    depends_on_units = True

    k1: float = 1.0
    k2: float = 1.0
    _: KW_ONLY
    eps: float = 1e-5

    @pure
    def formulate(self, m: Model) -> None:
        y, c, L, R, h = m.y_center, m.fit_center, m.fit_left, m.fit_right, self.h

        @m.Constraint(m.rows)
        def lower(m: Model, i: int) -> Any:
            low, _ = observed(m, i).cut(h)
            return c[i] - (1 - h) * L[i] <= low

        @m.Constraint(m.rows)
        def upper(m: Model, i: int) -> Any:
            _, high = observed(m, i).cut(h)
            return c[i] + (1 - h) * R[i] >= high

        errors = total(m, lambda i: (y[i] - c[i]) ** 2)
        width = (1 - h) * total(m, lambda i: L[i] + R[i])
        spreads = sum(m.left[j] ** 2 + m.right[j] ** 2 for j in m.terms)
        m.objective = pyo.Objective(expr=self.k1 * errors + self.k2 * width + self.eps * spreads)

    def check_parameters(self) -> None:
        super().check_parameters()
        for name in ("k1", "k2", "eps"):
            check_number(name, getattr(self, name), 0)
