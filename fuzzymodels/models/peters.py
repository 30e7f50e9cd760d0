"""Peters's (1994) fuzzy LP, in which a row may leave the band at a cost to its own degree of fit t_i.

Row i has the fitted centre c_i and the spread s_i, and y_i has the support [low_i, high_i].

    maximise    t = mean_i t_i,      0 <= t_i <= 1
    subject to  sum_i s_i <= d0 + (1-t) p0
                c_i - s_i - (1-t_i) tolerance <= low_i
                c_i + s_i + (1-t_i) tolerance >= high_i
"""

from collections.abc import Hashable
from copy import copy
from typing import Any, Self

import numpy as np
import pyomo.core as pyo

from fuzzymodels.base import BAND_CRITERIA, Attributes, FuzzyRegressor, Job
from fuzzymodels.checks import check_number
from fuzzymodels.data.sample import Sample
from fuzzymodels.declaration.model import Declaration, Model, observed, total
from fuzzymodels.errors import InfeasibleError
from fuzzymodels.models.least_squares import regression
from fuzzymodels.reductions.report import Fit
from fuzzymodels.responses.coefficients import Shape
from fuzzymodels.responses.predictors import Predictor
from fuzzymodels.responses.response import Prepared
from fuzzymodels.storage import dense
from fuzzymodels.tables import Remark

_PRICE = 10  # by default, a row's distance from the band costs as much as so many times that spread
_LEAST_TOLERANCE = 1e-5  # as a share of y, for data that least squares fits exactly


class PetersRegressor(FuzzyRegressor):
    """A band with soft edges, which an outlier widens far less than Tanaka's.

    p0          by how much the total spread may exceed d0; by default 10 tolerances for each row
    tolerance   how far a row may lie outside the band; by default the farthest that y is from least squares
    d0          the total spread that costs nothing

    `p0_` and `tolerance_` have the values used, and `result_.variables["degree"]` has each t_i.
    """

    title = "Peters's fuzzy regression"
    takes_fuzzy_inputs = False
    is_set_by_extremes = True  # with a large p0 it is Tanaka's band
    criteria = BAND_CRITERIA

    p0: float | None = None
    tolerance: float | None = None
    d0: float = 0.0

    def coefficient_shape(self, sample: Sample) -> Shape:
        return "symmetric"

    def formulate(self, m: Model) -> None:
        m.degree = pyo.Var(m.rows, bounds=(0, 1))
        c, s, t_i = m.fit_center, m.fit_left, m.degree
        t = total(m, lambda i: t_i[i]) / total(m, lambda i: 1)

        @m.Constraint(m.rows)
        def lower(m: Model, i: int) -> Any:
            low, _ = observed(m, i).support
            return c[i] - s[i] - (1 - t_i[i]) * self.tolerance <= low

        @m.Constraint(m.rows)
        def upper(m: Model, i: int) -> Any:
            _, high = observed(m, i).support
            return c[i] + s[i] + (1 - t_i[i]) * self.tolerance >= high

        m.narrow = pyo.Constraint(expr=total(m, lambda i: s[i]) <= self.d0 + (1 - t) * self.p0)
        m.objective = pyo.Objective(expr=t, sense=pyo.maximize)

    def check_parameters(self) -> None:
        super().check_parameters()
        check_number("d0", self.d0, 0)
        for name in ("p0", "tolerance"):
            if getattr(self, name) is not None:
                check_number(name, getattr(self, name), 0)

    def details(self) -> tuple[dict[str, str], dict[Hashable, str]]:
        return {name: Remark(getattr(self, f"{name}_")) for name in ("p0", "tolerance")}, {}

    def _with_defaults(self, sample: Sample) -> Self:
        twin = copy(self)
        twin.tolerance = _farthest_from_least_squares(sample) if self.tolerance is None else self.tolerance
        twin.p0 = _PRICE * twin.tolerance * float(sample.row_weights.sum()) if self.p0 is None else self.p0
        return twin

    def _declaration(self, job: Job, response: Prepared) -> Declaration:
        return super(PetersRegressor, self._with_defaults(job.sample))._declaration(job, response)

    def _attributes(self, response: Prepared, predictor: Predictor | None = None) -> Attributes:
        used = self._with_defaults(response.sample)
        return {"p0_": used.p0, "tolerance_": used.tolerance}

    def _solve(self, job: Job) -> tuple[Fit, Attributes]:
        try:
            return super()._solve(job)
        except InfeasibleError as error:
            raise InfeasibleError(f"{error} A larger p0 or tolerance leaves the band more room.") from None


def _farthest_from_least_squares(sample: Sample) -> float:
    """At this tolerance the least-squares line is feasible, with no spread at all."""
    table = sample.table
    design = dense(table.factor @ table.centers)
    slopes = regression(design, table.factor @ table.y.center, np.linalg.norm(design, axis=0))
    ends = np.array(sample.y.support)
    farthest = np.abs(ends - table.combined(table.centers @ slopes)).max()
    return float(max(farthest, _LEAST_TOLERANCE * np.abs(ends).max())) or 1.0
