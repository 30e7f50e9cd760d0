"""Savic and Pedrycz's (1991) two stages are least squares for the centres, then Tanaka's LP for the spreads.

Row i has the fitted centre c_i = a.x_i and the spread s_i, and y_i has the centre y_i and the h-cut [low_i, high_i].

    1. over a:             minimise  sum_i (y_i - c_i)^2
    2. over the spreads:   minimise  sum_i s_i      so that  c_i - (1-h) s_i <= low_i,   c_i + (1-h) s_i >= high_i
"""

from dataclasses import replace

from fuzzymodels.core import Declaration, Sample, Solvers, best_centers
from fuzzymodels.models.least_squares import squared_center_errors
from fuzzymodels.models.tanaka import TanakaRegressor


class SavicPedryczRegressor(TanakaRegressor):
    """This is the narrowest band around the least-squares line. It has the parameters of `TanakaRegressor`.

    `constraints=` holds in both stages. `extend=` and `build` have the second, in which the centres are fixed.
    """

    title = "Savic and Pedrycz's fuzzy regression"

    def declaration(self, sample: Sample, solvers: Solvers) -> Declaration:
        band = super().declaration(sample, solvers)
        return replace(band, fixed=best_centers(band, squared_center_errors, solvers, "least squares"))
