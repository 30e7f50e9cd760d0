"""This is Lima Neto and de Carvalho's centre-and-range method: CRM (2008), and with non-negative widths CCRM (2010).

Row i's inputs have the centres x_i and the widths u_i, with 1 for the intercept in both. y_i has the width w_i.

    minimise    sum_i (a.x_i - y_i)^2  +  sum_i (b.u_i - w_i)^2
    subject to  b >= 0,  in CCRM

A width is that of the core. Each spread of y adds a third such regression, on the inputs' mean spreads.
"""

import math
from collections.abc import Hashable
from typing import Any

import pyomo.core as pyo

from fuzzymodels.common.checks import check_flag
from fuzzymodels.core import FuzzyRegressor, Model, Sample, pure, total
from fuzzymodels.numbers.trapezoid import Trapezoid
from fuzzymodels.responses.coefficients import add_other_names
from fuzzymodels.responses.parts import line
from fuzzymodels.responses.response import Response

_RANGES = ("width", "left", "right")


def _number(center: Any, width: Any, left: Any, right: Any) -> Trapezoid[Any]:
    return Trapezoid(center - width / 2, center + width / 2, left, right)


class CenterAndRanges(Response):
    """`ranges` names those of the width and the two spreads that have a regression. The others are 0."""

    takes_fuzzy_inputs = True
    is_constrained = False

    def __init__(self, ranges: list[str], *, nonnegative: bool, has_intercept: bool) -> None:
        self.ranges, self.nonnegative, self.has_intercept = ranges, nonnegative, has_intercept

    def declare(self, m: Any) -> None:
        m.center = pyo.Var(m.terms)
        for name in self.ranges:
            m.add_component(name, pyo.Var(m.terms, domain=pyo.NonNegativeReals if self.nonnegative else pyo.Reals))
        add_other_names(
            m, lambda j: _number(m.center[j], *(m.component(n)[j] if n in self.ranges else 0 for n in _RANGES))
        )

    def output(self, m: Any, x: Any) -> Trapezoid[Any]:
        def fitted_range(name: str) -> Any:
            inputs = {j: x.fuzzy(j) for j in m.terms}
            u = {j: own.core_high - own.core_low if name == "width" else own.spread for j, own in inputs.items()}
            return line(m.component(name), u | {m.terms.first(): 1} if self.has_intercept else u)

        return _number(line(m.center, x), *(fitted_range(name) if name in self.ranges else 0 for name in _RANGES))


class CenterRangeRegressor(FuzzyRegressor):
    """The centres and the widths each get a regression. This is the usual method for intervals.

    nonnegative   whether every coefficient of a width, the intercept too, must be at least 0 (CCRM).
                  Without that (CRM), a width that comes out negative is predicted as 0.

    The numbers are in `estimates_`: "center", and those of "width", "left" and "right" that y has.
    """

    title = "Centre-and-range regression"

    nonnegative: bool = True

    def response(self, sample: Sample) -> CenterAndRanges:
        y = sample.y
        by_name = zip(_RANGES, (y.core_high - y.core_low, y.left, y.right), strict=True)
        ranges = [name for name, values in by_name if values.any()]
        return CenterAndRanges(ranges, nonnegative=self.nonnegative, has_intercept=sample.has_intercept)

    @pure
    def formulate(self, m: Model) -> None:
        def squares(i: int) -> Any:
            center = m.fit_center[i] - m.y_center[i]
            width = (m.fit_core_high[i] - m.fit_core_low[i]) - (m.y_core_high[i] - m.y_core_low[i])
            left, right = m.fit_left[i] - m.y_left[i], m.fit_right[i] - m.y_right[i]
            return center**2 + width**2 + left**2 + right**2

        m.objective = pyo.Objective(expr=total(m, squares))

    def check_parameters(self) -> None:
        super().check_parameters()
        check_flag("nonnegative", self.nonnegative)

    def estimate_bounds(self) -> dict[tuple[Hashable, str], tuple[float, float]]:
        ranges = _RANGES if self.nonnegative else ()
        return super().estimate_bounds() | {key: (0.0, math.inf) for key in self.estimates() if key[1] in ranges}
