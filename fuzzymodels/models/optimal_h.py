"""Liu and Chen (2013) fit Tanaka's band at its most credible h.

A band's credibility is z = sum_i mu_i / D_i, where mu_i is y_i's membership and D_i the fit's mean spread.
For a crisp y, raising h leaves Tanaka's centres alone and divides the spreads by 1 - h. So one fit at h = 0
gives z0 = sum_i mu_i / D_i and p0 = sum_i (1 - mu_i) / D_i, and h solves the QP

    maximise  z(h) = -p0 h^2 + (p0 - z0) h + z0,      0 <= h < 1
"""

from dataclasses import KW_ONLY

import pyomo.core as pyo

from fuzzymodels.common.checks import check_flag
from fuzzymodels.core import HIGHEST_H, BandRegressor, LevelChoice, Model, pure
from fuzzymodels.models.tanaka import TanakaRegressor
from fuzzymodels.search.signs import Signs


class OptimalHRegressor(LevelChoice):
    """This is Tanaka's fit at the h of the highest credibility, sum_i membership_i / spread_i.

    For a crisp y that h solves a QP, whose constants are `z0_` and `p0_`. For fuzzy data, with `extend`, or with
    `signs` or constraints on spreads or h, it is searched for by refitting. The hooks apply to Tanaka's model.
    `h_` is the level, and `credibility_`, which is also `objective_`, is the credibility there. `result_.duals`
    are slopes of that credibility. `estimator_` is the band at `h_`, and `band_duals_` are its duals.
    """

    title = "Tanaka's fuzzy regression at the most credible h"

    symmetric: bool = True
    _: KW_ONLY
    signs: Signs = None

    def band(self, h: float = 0.0) -> BandRegressor:
        """Return the unfitted model whose h is chosen. Override this to choose h for a variant of Tanaka's."""
        return TanakaRegressor(h, self.symmetric, signs=self.signs, **self.model_settings())

    @pure
    def formulate(self, m: Model) -> None:
        """State the QP, on a model that has `z0` and `p0`."""
        m.h = pyo.Var(bounds=(0, HIGHEST_H), initialize=0)
        h, z0, p0 = m.h, m.z0, m.p0
        m.objective = pyo.Objective(expr=-p0 * h**2 + (p0 - z0) * h + z0, sense=pyo.maximize)

    def check_parameters(self) -> None:
        super().check_parameters()
        check_flag("symmetric", self.symmetric)
