"""Each vertex of y gets Koenker and Bassett's (1978) quantile regression, and the lines may not cross. This is an LP.

Vertex v has the line b_v and the quantile q_v, and its error in row i is e_iv = y_iv - b_v.x_i.

    minimise    sum_i sum_v |e_iv| / 2  +  (q_v - 1/2) e_iv
    subject to  b_low.x_i <= b_center.x_i <= b_high.x_i

The summand is the check loss: q e above the line, and (q - 1) e below it. A y with a core has four lines, with the
middle quantile on both ends of the core.
"""

from collections.abc import Sequence
from numbers import Real
from typing import Any

import numpy as np
import pyomo.core as pyo

from fuzzymodels.common.errors import InputError
from fuzzymodels.common.tables import Remark
from fuzzymodels.core import Details, FuzzyRegressor, Model, Sample, fitted, observed, pure, total
from fuzzymodels.responses.vertices import CrispVertexLines, distinct_vertices, vertex_names


class QuantileRegressor(FuzzyRegressor):
    """This band has stated quantiles, so outliers do not widen it. Inputs are crisp.

    quantiles   those of the support's lower end, the core and the support's upper end; one number serves all three

    The lines are in `estimates_`: "low", "high", and "center" or "core_low" and "core_high". They keep their order
    in the training rows. Where they cross elsewhere, a spread of 0 is predicted.
    """

    title = "Quantile regression for each vertex"
    takes_fuzzy_inputs = False

    quantiles: float | Sequence[float] = (0.05, 0.5, 0.95)

    def vertex_quantiles(self) -> list[float]:
        """Return the quantile of each of the four vertices."""
        low, middle, high = np.broadcast_to(self.quantiles, 3).tolist()
        return [low, middle, middle, high]

    def response(self, sample: Sample) -> CrispVertexLines:
        has_cores = self.coefficient_shape(sample) == "trapezoidal"
        has_spreads = bool(sample.y.spread.any()) or len(set(self.vertex_quantiles())) > 1
        return CrispVertexLines(vertex_names(has_cores=has_cores, has_spreads=has_spreads))

    @pure
    def formulate(self, m: Model) -> None:
        q, vertices = self.vertex_quantiles(), distinct_vertices(m).values()

        def check_loss(i: int, v: int) -> Any:
            e = observed(m, i).vertices[v] - fitted(m, i).vertices[v]
            return abs(e) / 2 + (q[v] - 1 / 2) * e

        m.objective = pyo.Objective(expr=total(m, lambda i: sum(check_loss(i, v) for v in vertices)))

    def check_parameters(self) -> None:
        super().check_parameters()
        given = np.array(self.quantiles, dtype=object)
        are_shares = given.shape in ((), (3,)) and all(isinstance(q, Real) and 0 < float(q) < 1 for q in given.flat)
        if not are_shares or sorted(given.flat) != list(given.flat):
            raise InputError(
                f"quantiles must be one number or three rising ones, strictly between 0 and 1, not {self.quantiles!r}."
            )

    def details(self) -> Details:
        return {"quantiles": Remark.listing(np.ravel(self.quantiles).tolist())}, {}
