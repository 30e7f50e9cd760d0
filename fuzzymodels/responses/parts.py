"""In this response, the centre and the spreads each have a regression of their own."""

from typing import Any

import numpy as np
import pyomo.core as pyo

from fuzzymodels.common.errors import InputError
from fuzzymodels.data.sample import Sample
from fuzzymodels.responses.coefficients import declare_coefficients
from fuzzymodels.responses.response import Response


class LinearParts(Response):
    """The fit is c = a.x, L = l.x and R = r.x. The slopes are free in sign, so a spread may shrink as x grows.

    A symmetric one has a single `spread`. The fitted spreads are non-negative in the training rows.
    """

    def __init__(self, symmetric: bool = False) -> None:
        self.symmetric = symmetric

    def declare(self, m: Any) -> None:
        declare_coefficients(m, "symmetric" if self.symmetric else "triangular", pyo.Reals)

    def output(self, m: Any, x: Any) -> tuple[Any, Any, Any]:
        return line(m.center, x), line(m.left, x), line(m.right, x)


def line(slopes: Any, x: Any) -> Any:
    """Return sum_j slopes[j] x[j], for a component that is indexed by the terms."""
    return sum(slopes[j] * x[j] for j in slopes)


def require_triangles(sample: Sample, method: str) -> None:
    """Refuse a y with a core, for a response that has none to fit it with."""
    if len(wide := np.flatnonzero(sample.y.core_low != sample.y.core_high)):
        row = sample.labels[sample.positions[wide[0]]]
        raise InputError(f"{method} needs a triangular y, but in row {row} it is an interval or a trapezoid.")
