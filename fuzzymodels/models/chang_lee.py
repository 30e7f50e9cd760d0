"""Chang and Lee's (1994) LP is Tanaka's, with spreads that are free in sign.

Row i has the fitted centre c_i = a.x_i and the spread s_i = s.|x_i|, and y_i has the h-cut [low_i, high_i].

    minimise    sum_i s_i
    subject to  c_i - (1-h) s_i <= low_i,      c_i + (1-h) s_i >= high_i,      s free

With a left and a right slope l and r, the spreads are L_i = l.x_i+ + r.x_i- and R_i = r.x_i+ + l.x_i-.
"""

from typing import Any

from fuzzymodels.core import Sample
from fuzzymodels.models.tanaka import TanakaRegressor
from fuzzymodels.responses.parts import LinearParts, line


class FreeSpreads(LinearParts):
    def output(self, m: Any, x: Any) -> tuple[Any, Any, Any]:
        mean = line(m.spread, {j: abs(x[j]) for j in m.terms})
        if self.symmetric:
            return line(m.center, x), mean, mean
        skew = (line(m.right, x) - line(m.left, x)) / 2
        return line(m.center, x), mean - skew, mean + skew


class ChangLeeRegressor(TanakaRegressor):
    """This covering band may narrow as an input grows. It has the parameters of `TanakaRegressor`.

    A negative spread makes no fuzzy coefficient, so the numbers are in `estimates_`. Where a new row's spread
    comes out negative, 0 is predicted.
    """

    title = "Chang and Lee's fuzzy regression, with spreads of either sign"

    def response(self, sample: Sample) -> FreeSpreads:
        return FreeSpreads(self.symmetric)
