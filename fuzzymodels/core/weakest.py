"""This module has the base of methods whose arithmetic is the weakest t-norm's, and that the T_W search solves."""

from collections.abc import Hashable
from dataclasses import KW_ONLY
from typing import Any, ClassVar

import numpy as np

from fuzzymodels.common.checks import check_choice, check_number, check_seed
from fuzzymodels.common.errors import InputError
from fuzzymodels.common.tables import Remark
from fuzzymodels.core.bases import LinearRegressor
from fuzzymodels.core.estimator import Details
from fuzzymodels.data.sample import Sample
from fuzzymodels.declaration.model import Declaration
from fuzzymodels.engine.fit import Fit
from fuzzymodels.numbers.distance import Distance, as_distance
from fuzzymodels.responses.aliases import Alias
from fuzzymodels.responses.weakest import WeakestResponse
from fuzzymodels.search.ranges import Ranges
from fuzzymodels.search.signs import starting_signs
from fuzzymodels.search.tw.fitting import WeakestFitter
from fuzzymodels.search.tw.proving import Prove
from fuzzymodels.search.tw.robust import LOSSES
from fuzzymodels.solvers.dispatch import Solvers

_AT_ZERO = 1e-6  # an end of a support that is this small beside the other


class WeakestRegressor(LinearRegressor):
    """This base has the search's parameters and steps. `searched_model` names the `formulate` that it solves exactly.

    For any other model, the search only finds the start from which a solver takes the complete model.
    """

    searched_model: ClassVar[Any] = None

    _: KW_ONLY
    n_starts: int = 30
    random_state: Any = 0
    distance: str | Distance = "xu-li"
    loss: str = "squared"
    prove: Prove = "auto"

    def response(self, sample: Sample) -> WeakestResponse:
        return WeakestResponse(sample, starting_signs(sample, self.signs)[0])

    def choose(self, declaration: Declaration, solvers: Solvers) -> Declaration:
        return self.fitter(declaration, solvers).chosen_declaration()

    def solve(self, declaration: Declaration, solvers: Solvers) -> Fit:
        return self.fitter(declaration, solvers).fit()

    def fitter(self, declaration: Declaration, solvers: Solvers) -> WeakestFitter:
        is_standard = declaration.is_written_by(type(self).searched_model)
        settings = as_distance(self.distance), self.signs, self.n_starts, self.random_state, self.loss, self.prove
        return WeakestFitter(declaration, solvers, is_standard, *settings)

    def attributes(self, fit: Fit) -> dict[str, Any]:
        return {"unidentified_": {}} | super().attributes(fit)

    def check_parameters(self) -> None:
        super().check_parameters()
        check_number("n_starts", self.n_starts, 1, whole=True)
        check_seed(self.random_state)
        check_choice("loss", self.loss, LOSSES)
        if not (isinstance(self.prove, bool | np.bool_) or (isinstance(self.prove, str) and self.prove == "auto")):
            raise InputError(f'prove must be "auto", True or False, not {self.prove!r}.')

    def details(self) -> Details:
        ranges: dict[Hashable, list[str]] = {}
        for (term, side), (low, high) in self.unidentified_.items():
            ranges.setdefault(term, []).append(Remark(f"{side} ", low, " to ", high))
        lines = {} if self.loss == "squared" else {"loss": f"{self.loss}; the objective has the final row weights"}
        if held := [str(term) for term, sign in self.signs_.items() if sign and self._reaches_zero(term, sign)]:
            lines["held at zero"] = f"{', '.join(held)}: under T_W a coefficient cannot cross zero"
        return lines, {term: Remark("not identified: ", Remark.listing(texts)) for term, texts in ranges.items()}

    def open_directions(self) -> list[Alias]:
        """A spread that is the largest in no row can move alone."""
        return super().open_directions() + [{key: 1.0} for key in self.unidentified_]

    def ranges(self, X: Any, y: Any, sample_weight: Any = None) -> Ranges:
        """Only the spreads that are largest in no row have a range."""
        return {key: self.unidentified_.get(key, (value, value)) for key, value in self.estimates().items()}

    def _reaches_zero(self, term: Hashable, sign: int) -> bool:
        """Tell whether the support ends at zero, or does at the far end of an unidentified spread's range."""
        number, side = self.coefficients_[term], "left" if sign > 0 else "right"
        _, spread = self.unidentified_.get((term, side), (0, getattr(number, side)))
        core = number.core_low if sign > 0 else -number.core_high
        return bool(core - spread <= _AT_ZERO * np.abs(number.support).max())
