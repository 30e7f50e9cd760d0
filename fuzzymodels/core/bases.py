"""This module has the two kinds of method that a new one usually extends."""

from copy import copy
from dataclasses import KW_ONLY
from typing import Any, ClassVar

from fuzzymodels import metrics
from fuzzymodels.common.checks import check_flag, check_number
from fuzzymodels.common.tables import Remark
from fuzzymodels.core.estimator import Details
from fuzzymodels.core.regressor import BAND_CRITERIA, FuzzyRegressor
from fuzzymodels.data.sample import Sample
from fuzzymodels.declaration.model import Declaration
from fuzzymodels.engine.fit import Fit
from fuzzymodels.responses.coefficients import Shape
from fuzzymodels.search.best_fit import Method
from fuzzymodels.search.levels import Levels, obeys_scaling_law
from fuzzymodels.search.signs import Signs
from fuzzymodels.solvers.dispatch import Solvers


class LinearRegressor(FuzzyRegressor):
    """This is the base of methods that fit the observed numbers, for crisp or fuzzy inputs.

    signs   {column: 1 or -1} keeps those coefficients on that side of zero. The others may cross it.
            `signs_` has the side of each fuzzy input's coefficient, and None for one across zero.
    """

    _: KW_ONLY
    signs: Signs = None


class BandRegressor(FuzzyRegressor):
    """This is the base of methods whose band must hold each observation to a level h, which the model has as `m.h`.

    `scales_with_h` names a `formulate` for which raising h only divides a crisp y's spreads by 1 - h. As long as
    nothing changes that model, one solve serves all levels.
    """

    takes_fuzzy_inputs = False
    is_set_by_extremes = True
    criteria: ClassVar[tuple[metrics.Criterion, ...]] = BAND_CRITERIA
    scales_with_h: ClassVar[Any] = None

    h: float = 0.0

    def coefficient_shape(self, sample: Sample) -> Shape:
        """Return symmetric triangles if the estimator has a true `symmetric`, and otherwise any triangles."""
        return "symmetric" if getattr(self, "symmetric", False) else "triangular"

    def check_parameters(self) -> None:
        super().check_parameters()
        check_number("h", self.h, 0, 1)
        check_flag("symmetric", getattr(self, "symmetric", False))

    def attributes(self, fit: Fit) -> dict[str, Any]:
        return super().attributes(fit) | {"h_": float(self.h)}

    def details(self) -> Details:
        return {"h": Remark(self.h_, default="g")}, {}

    def fits_by_level(self, X: Any, y: Any, sample_weight: Any = None) -> Levels:
        solvers, sample = Solvers(self.solver), self.sample(X, y, sample_weight)

        def method_at(h: float) -> Method:
            at_h = copy(self)
            at_h.h = h
            return at_h.method(solvers)

        declaration: Declaration = FuzzyRegressor.declaration(self, sample, solvers)  # without any first stage
        is_scaled = declaration.is_written_by(type(self).scales_with_h) and obeys_scaling_law(declaration)
        return Levels(method_at, sample, solvers, follow_scaling_law=is_scaled)


class CoveringRegressor(BandRegressor, LinearRegressor):
    """This is the base of bands that also take fuzzy inputs, and so have `signs`.

    A variant may have been written for crisp inputs alone, where the fit has no core. So a subclass that changes the
    model refuses fuzzy inputs, unless it sets `takes_fuzzy_inputs` itself.
    """

    h: float = 0.0

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        changes_the_model = {"response", "formulate", "declaration"} & vars(cls).keys()
        if changes_the_model and "takes_fuzzy_inputs" not in vars(cls):
            cls.takes_fuzzy_inputs = False
