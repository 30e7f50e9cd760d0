"""Kim and Bishu (1998) fit each vertex of y to the same vertex of x by least squares. For intervals this is Billard and
Diday's (2002) MinMax method.

Vertex v of row i's fit is b_v.x_iv, with a line b_v of its own.

    minimise  sum_i sum_v w_v (b_v.x_iv - y_iv)^2

The sum falls apart by vertex. With w = 1 for the support's ends and 1/2 for the core's, it is Diamond's distance.
"""

from typing import Any

import pyomo.core as pyo

from fuzzymodels.core import FuzzyRegressor, Model, Sample, fitted, observed, pure, total
from fuzzymodels.responses.vertices import VertexLines, vertex_names

_WEIGHTS = (1, 1 / 2, 1 / 2, 1)


class VertexRegressor(FuzzyRegressor):
    """Each vertex gets an ordinary regression. Inputs and output may be crisp or fuzzy.

    The lines are in `estimates_`: "low" and "high" for the support, and "center" or "core_low" and "core_high".
    Where they cross, a spread of 0 is predicted, and for a reversed core its middle.
    """

    title = "Least squares for each vertex"

    def response(self, sample: Sample) -> VertexLines:
        has_cores = self.coefficient_shape(sample) == "trapezoidal"
        has_spreads = any(column.spread.any() for column in (sample.y, *sample.x.fuzzy.values()))
        return VertexLines(vertex_names(has_cores=has_cores, has_spreads=has_spreads), is_constrained=False)

    @pure
    def formulate(self, m: Model) -> None:
        def squares(i: int) -> Any:
            by_vertex = zip(_WEIGHTS, fitted(m, i).vertices, observed(m, i).vertices, strict=True)
            return sum(w * (fit - y) ** 2 for w, fit, y in by_vertex)

        m.objective = pyo.Objective(expr=total(m, squares))
