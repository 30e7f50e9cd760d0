"""Tanaka and Lee's (1998) QP is a covering band with squared spreads, whose centres are drawn towards least squares.

Row i has the fitted centre c_i and the spread s_i, and y_i has the centre y_i and the h-cut [low_i, high_i].

    minimise    k1 sum_i (y_i - c_i)^2  +  k2 sum_i s_i^2
    subject to  c_i - (1-h) s_i <= low_i,      c_i + (1-h) s_i >= high_i

With fuzzy inputs, s_i is half the width of the fitted support, and the cut is that of the fitted trapezoid.
"""

import pyomo.core as pyo

from fuzzymodels.common.checks import check_number
from fuzzymodels.core import CoveringRegressor, Model, Sample, band_cut, band_width, observed, pure, total
from fuzzymodels.responses.coefficients import Shape


class QuadraticTanakaRegressor(CoveringRegressor):
    """Tanaka and Lee's QP has symmetric coefficients. Fewer of them come out crisp than in Tanaka's LP.

    h        the membership, in [0, 1), that every observation must reach
    k1, k2   the weights of the centres' squared errors and of the squared spreads
    signs    {column: 1 or -1} keeps those coefficients on that side of zero; see `signs_`
    """

    title = "Tanaka and Lee's quadratic fuzzy regression"
    takes_fuzzy_inputs = True

    k1: float = 1.0
    k2: float = 1.0

    def coefficient_shape(self, sample: Sample) -> Shape:
        return "symmetric"

    @pure
    def formulate(self, m: Model) -> None:
        y, c, h = m.y_center, m.fit_center, self.h

        m.lower = pyo.Constraint(m.rows, rule=lambda m, i: band_cut(m, i)[0] <= observed(m, i).cut(h)[0])
        m.upper = pyo.Constraint(m.rows, rule=lambda m, i: band_cut(m, i)[1] >= observed(m, i).cut(h)[1])

        errors = total(m, lambda i: (y[i] - c[i]) ** 2)
        spreads = total(m, lambda i: (band_width(m, i) / 2) ** 2)
        m.objective = pyo.Objective(expr=self.k1 * errors + self.k2 * spreads)

    def check_parameters(self) -> None:
        super().check_parameters()
        check_number("k1", self.k1, 0)
        check_number("k2", self.k2, 0)
