"""A response whose centre and spreads each have a regression of their own."""

from typing import Any

import pyomo.core as pyo

from fuzzymodels.responses.response import Response


class LinearParts(Response):
    """c = a.x,   L = l.x,   R = r.x,   with a, l and r free in sign, so that a spread may shrink as x grows.

    A symmetric one has a single `spread`. The fitted spreads are non-negative in the training rows.
    """

    def __init__(self, symmetric: bool = False) -> None:
        self.symmetric = symmetric

    def declare(self, m: Any) -> None:
        m.center = pyo.Var(m.terms)
        for name in ("spread",) if self.symmetric else ("left", "right"):
            m.add_component(name, pyo.Var(m.terms))

    def output(self, m: Any, x: Any) -> tuple[Any, Any, Any]:
        def line(slopes: Any) -> Any:
            return sum(slopes[j] * x[j] for j in m.terms)

        left, right = (m.spread, m.spread) if self.symmetric else (m.left, m.right)
        return line(m.center), line(left), line(right)
