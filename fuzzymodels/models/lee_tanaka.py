"""Lee and Tanaka's (1999) QP is Tanaka's band, with centres drawn towards least squares.

Row i has the fitted centre c_i and spreads L_i and R_i, and coefficient j has the spreads l_j and r_j.

    minimise    k1 sum_i (y_i - c_i)^2  +  k2 (1-h) sum_i (L_i + R_i)  +  eps sum_j (l_j^2 + r_j^2)
    subject to  c_i - (1-h) L_i <= low_i,      c_i + (1-h) R_i >= high_i

[low_i, high_i] is the h-cut of y_i, and the squares use its centre. Fuzzy inputs give the fit a core. The cut then
reaches out from that core's ends, and the second sum has the core's width too.
"""

from dataclasses import KW_ONLY

import pyomo.core as pyo

from fuzzymodels.common.checks import check_number
from fuzzymodels.core import CoveringRegressor, Model, band_cut, band_width, observed, pure, total


class LeeTanakaRegressor(CoveringRegressor):
    """Lee and Tanaka's QP is Tanaka's band, with centres drawn towards least squares.

    k1 weighs the centres' squared errors, k2 the band's width and eps the squared spreads. Squares are
    added to widths, so the fit depends on the units of the data. Inputs may be fuzzy, with `signs` as in Tanaka's.
    """

    title = "Lee and Tanaka's fuzzy regression"
    depends_on_units = True
    takes_fuzzy_inputs = True

    k1: float = 1.0
    k2: float = 1.0
    _: KW_ONLY
    eps: float = 1e-5

    @pure
    def formulate(self, m: Model) -> None:
        y, c, h = m.y_center, m.fit_center, self.h

        m.lower = pyo.Constraint(m.rows, rule=lambda m, i: band_cut(m, i)[0] <= observed(m, i).cut(h)[0])
        m.upper = pyo.Constraint(m.rows, rule=lambda m, i: band_cut(m, i)[1] >= observed(m, i).cut(h)[1])

        errors = total(m, lambda i: (y[i] - c[i]) ** 2)
        width = total(m, lambda i: band_width(m, i, h))
        spreads = sum(m.left[j] ** 2 + m.right[j] ** 2 for j in m.terms)
        m.objective = pyo.Objective(expr=self.k1 * errors + self.k2 * width + self.eps * spreads)

    def check_parameters(self) -> None:
        super().check_parameters()
        for name in ("k1", "k2", "eps"):
            check_number(name, getattr(self, name), 0)
