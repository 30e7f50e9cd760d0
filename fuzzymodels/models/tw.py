"""Sun and Lu's (2017) trapezoidal least squares under the weakest t-norm T_W, a nonconvex NLP.

Under T_W the fitted cores are linear in the coefficients. Each fitted spread t is the largest of some linear
candidates c_k, one or two for each term (see `responses/weakest.py`). For each row i and each side:

    minimise    sum_i d(fit_i, y_i)^2
    subject to  t >= c_k  for every k,      t <= sum_k u_k c_k,      sum_k u_k = 1,      0 <= u_k <= 1

The first inequality alone would let t float up to its observation. With continuous selectors u this is a
smooth NLP; with binary ones a global solver can certify it. A model holds one pattern of signs.
"""

from collections.abc import Hashable, Iterator
from contextlib import suppress
from dataclasses import KW_ONLY, replace
from typing import Any

import numpy as np
import pyomo.core as pyo

from fuzzymodels.base import Attributes, Job, LinearRegressor
from fuzzymodels.checks import check_number
from fuzzymodels.data.sample import Sample
from fuzzymodels.declaration.model import Model, fitted, observed, total
from fuzzymodels.errors import InputError, SolveError, SolverUnavailableError, unknown
from fuzzymodels.numbers.distance import Distance, as_distance
from fuzzymodels.reductions.chain import Chain
from fuzzymodels.reductions.problem import WHOLE, Problem
from fuzzymodels.reductions.report import Fit
from fuzzymodels.responses.aliases import Alias
from fuzzymodels.responses.weakest import WeakestResponse
from fuzzymodels.search.ranges import Ranges
from fuzzymodels.search.signs import starting_signs
from fuzzymodels.search.tw.finish import start_at
from fuzzymodels.search.tw.fitting import WeakestFit
from fuzzymodels.search.tw.proving import Prove
from fuzzymodels.search.tw.robust import LOSSES
from fuzzymodels.tables import Remark

_AT_ZERO = 1e-6  # an end of a support that is this small beside the other


class TWRegressor(LinearRegressor):
    """Least squares with fuzzy inputs, coefficients and output in T_W arithmetic: a nonconvex NLP.

    n_starts       random starts for each plausible pattern of signs
    random_state   their seed; None draws a new one
    distance       "xu-li", "diamond" or a `Distance`
    loss           "squared", or "huber" or "bisquare" to reweight outlying rows (see `robust_weights_`)
    prove          "auto" spends a fixed amount of work on proving the fit optimal, True goes on to the solver's
                   `gap` or `time_limit`, and False only searches; `result_.bound` and `gap` say how far it got
    signs          {column: 1 or -1} fixes the side of zero of those coefficients; `signs_` has the ones used

    The coefficient of a fuzzy input stays on one side of zero, as in the paper. `unidentified_` maps
    (term, "left" or "right") to the range over which that spread fits equally well.
    """

    title = "Trapezoidal regression under the weakest t-norm (sums and products are T_W's)"

    _: KW_ONLY
    n_starts: int = 30
    random_state: Any = 0
    distance: str | Distance = "xu-li"
    loss: str = "squared"
    prove: Prove = "auto"

    def response(self, sample: Sample) -> WeakestResponse:
        return WeakestResponse(sample, starting_signs(sample, self.signs)[0])

    def formulate(self, m: Model) -> None:
        m.selector = pyo.Var(m.candidates, bounds=(0, 1))
        t, c, u, d = {"left": m.fit_left, "right": m.fit_right}, m.candidate, m.selector, as_distance(self.distance)

        @m.Constraint(m.candidates)
        def at_least(m: Model, side: str, i: int, k: int) -> Any:
            return t[side][i] >= c[side, i, k]

        @m.Constraint(m.sides, m.rows)
        def at_most(m: Model, side: str, i: int) -> Any:
            return t[side][i] <= sum(u[side, i, k] * c[side, i, k] for k in m.candidates_of[side, i])

        @m.Constraint(m.sides, m.rows)
        def one_candidate(m: Model, side: str, i: int) -> Any:
            return sum(u[side, i, k] for k in m.candidates_of[side, i]) == 1

        m.loss = pyo.Expression(expr=total(m, lambda i: d.squared(fitted(m, i), observed(m, i))))
        m.objective = pyo.Objective(expr=m.loss)

    def check_parameters(self) -> None:
        super().check_parameters()
        check_number("n_starts", self.n_starts, 1, whole=True)
        if not isinstance(self.random_state, np.random.Generator | np.random.RandomState | None):
            check_number("random_state", self.random_state, 0, whole=True)
        if self.loss not in LOSSES:
            raise unknown("loss", self.loss, LOSSES)
        if not (isinstance(self.prove, bool | np.bool_) or (isinstance(self.prove, str) and self.prove == "auto")):
            raise InputError(f'prove must be "auto", True or False, not {self.prove!r}.')

    def details(self) -> tuple[dict[str, str], dict[Hashable, str]]:
        ranges: dict[Hashable, list[str]] = {}
        for (term, side), (low, high) in self.unidentified_.items():
            ranges.setdefault(term, []).append(Remark(f"{side} ", low, " to ", high))
        lines = {} if self.loss == "squared" else {"loss": f"{self.loss}; the objective has the final row weights"}
        if held := [str(term) for term, sign in self.signs_.items() if sign and self._reaches_zero(term, sign)]:
            lines["held at zero"] = f"{', '.join(held)}: under T_W a coefficient cannot cross zero"
        return lines, {term: Remark("not identified: ", Remark.listing(texts)) for term, texts in ranges.items()}

    def _reaches_zero(self, term: Hashable, sign: int) -> bool:
        """Whether the support ends at zero, or does at the far end of an unidentified spread's range."""
        number, side = self.coefficients_[term], "left" if sign > 0 else "right"
        _, spread = self.unidentified_.get((term, side), (0, getattr(number, side)))
        core = number.core_low if sign > 0 else -number.core_high
        return bool(core - spread <= _AT_ZERO * np.abs(number.support).max())

    def open_directions(self) -> list[Alias]:
        """A spread that is the largest in no row can move alone."""
        return super().open_directions() + [{key: 1.0} for key in self.unidentified_]

    def ranges(self, X: Any, y: Any, sample_weight: Any = None) -> Ranges:
        """Only the spreads that are largest in no row have a range."""
        return {key: self.unidentified_.get(key, (value, value)) for key, value in self.estimates().items()}

    def influences(self, X: Any, y: Any, sample_weight: Any = None) -> Any:
        raise InputError(f"Influence is defined for band models such as Tanaka's, not {type(self).__name__}.")

    def _fitter(self, job: Job) -> WeakestFit:
        declaration = self._declaration(job, self._prepared(job))
        if not isinstance(declaration.response, WeakestResponse):
            raise InputError("The T_W search needs T_W's own response. For another, subclass fm.LinearRegressor.")
        if declaration.override and self.loss != "squared":
            raise InputError("A robust loss sets the rows' weights itself: use extend= instead of build().")
        is_changed = declaration.override or self.extend or type(self).formulate is not TWRegressor.formulate
        prove = self.prove if self.prove == "auto" else bool(self.prove)
        options = as_distance(self.distance), self.signs, self.n_starts, self.random_state, self.loss, prove
        return WeakestFit(
            job.sample, lambda r: replace(declaration, response=r), not is_changed, job.dispatcher, *options
        )

    def _solve(self, job: Job) -> tuple[Fit, Attributes]:
        return self._fitter(job).run()

    def _build(self, job: Job) -> Any:
        """For the signs that a fit ends with, and started at its point."""
        if "_given_response" in vars(self):
            return super()._build(job)
        fitter = replace(self._without_override()._fitter(job), loss="squared")
        response, start = self.response(job.sample), None
        with suppress(SolveError, SolverUnavailableError):  # a model that does not solve here is still worth having
            descent, point = fitter.search().found
            response, start = descent.response, descent.coordinates.variables(point.z)[: descent.size]
        model = fitter.declare(response).complete()
        if start is not None:
            start_at(model, response, start)
        return model

    def _read(self, job: Job, model: Any) -> tuple[Fit, Attributes]:
        fit, attributes = super()._read(job, model)
        return fit, attributes | {"unidentified_": {}}

    def _suspects(self, job: Job) -> Iterator[Chain]:
        fitter = self._fitter(job)
        for response in (WeakestResponse(job.sample, np.zeros(len(job.sample.terms))), self.response(job.sample)):
            yield Chain(Problem(fitter.declare(response), fitter.constraints_for(response), WHOLE), job.dispatcher)
