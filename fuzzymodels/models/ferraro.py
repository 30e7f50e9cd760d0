"""Ferraro, Coppi, Gonzalez-Rodriguez and Colubi's (2010) least squares has the spreads on a logarithmic scale.

Row i has the fitted centre c_i = a.x_i and the spreads L_i = exp(l.x_i) and R_i = exp(r.x_i). y_i has the centre
y_i and the spreads l_i and r_i.

    minimise  sum_i (c_i - y_i)^2  +  (log L_i - log l_i)^2  +  (log R_i - log r_i)^2
"""

from typing import Any

import numpy as np
import pyomo.core as pyo

from fuzzymodels.common.errors import InputError
from fuzzymodels.core import FuzzyRegressor, Model, Sample, pure, total
from fuzzymodels.responses.parts import line, require_triangles
from fuzzymodels.responses.response import Response

_SIDES = ("left", "right")


class LogSpreads(Response):
    """A side that is not among `sides` has no spread."""

    def __init__(self, sides: tuple[str, ...]) -> None:
        self.log_parts = sides

    def declare(self, m: Any) -> None:
        m.center = pyo.Var(m.terms)
        for side in self.log_parts:
            m.add_component(f"log_{side}", pyo.Var(m.terms))

    def output(self, m: Any, x: Any) -> tuple[Any, Any, Any]:
        left, right = (line(m.component(f"log_{side}"), x) if side in self.log_parts else 0 for side in _SIDES)
        return line(m.center, x), left, right


class FerraroRegressor(FuzzyRegressor):
    """The spreads grow or shrink by a factor, and are positive for any input. Inputs are crisp, and y triangular.

    The numbers are in `estimates_`: "center", "log_left" and "log_right". A side of y must have a positive spread
    in every row, or in none.
    """

    title = "Ferraro's least squares, with logarithmic spreads"
    takes_fuzzy_inputs = False

    def response(self, sample: Sample) -> LogSpreads:
        require_triangles(sample, "Ferraro's method")
        sides = tuple(side for side in _SIDES if getattr(sample.y, side).any())
        for side in sides:
            if len(zeros := np.flatnonzero(getattr(sample.y, side) == 0)):
                row = sample.labels[sample.positions[zeros[0]]]
                raise InputError(f"Ferraro's method takes logarithms, but y's {side} spread is 0 in row {row}.")
        return LogSpreads(sides)

    @pure
    def formulate(self, m: Model) -> None:
        def squares_of_logs(side: str) -> Any:
            log_fit, y = m.component(f"fit_log_{side}"), m.component(f"y_{side}")
            return total(m, lambda i: (log_fit[i] - pyo.log(y[i])) ** 2)

        centers = total(m, lambda i: (m.fit_center[i] - m.y_center[i]) ** 2)
        spreads = sum(squares_of_logs(side) for side in _SIDES if hasattr(m, f"fit_log_{side}"))
        m.objective = pyo.Objective(expr=centers + spreads)
