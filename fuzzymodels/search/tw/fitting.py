"""A T_W fit runs the search, then a robust loss or the proof, and last a solve of the declared model."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pyomo.core as pyo

from fuzzymodels.common.errors import InputError, LimitError, SolveError, SolverUnavailableError
from fuzzymodels.common.progress import progress
from fuzzymodels.data.sample import Sample
from fuzzymodels.declaration.model import Declaration, fitted, observed, total
from fuzzymodels.engine.fit import Fit
from fuzzymodels.engine.paths import MOST_WRITTEN_ROWS, problem_to_read
from fuzzymodels.numbers.distance import Distance
from fuzzymodels.responses.weakest import WeakestResponse
from fuzzymodels.search.proof import Proof
from fuzzymodels.search.signs import Signs, starting_signs
from fuzzymodels.search.tw.descent import SEARCH, Descent, Point
from fuzzymodels.search.tw.extended import kept_constraints, solve_complete
from fuzzymodels.search.tw.finish import Unidentified, finish, smallest_spreads
from fuzzymodels.search.tw.patterns import LocalMinimum, SignSearch
from fuzzymodels.search.tw.proving import NotCoveredError, Prove, Prover
from fuzzymodels.search.tw.robust import reweighted
from fuzzymodels.solvers.compile import Compiled
from fuzzymodels.solvers.dispatch import FIT, Solvers
from fuzzymodels.solvers.last_check import Claim
from fuzzymodels.solvers.limits import AT_THE_LIMIT, OPTIMAL_GAP

_TRIAL_STARTS = 2  # at each value of a formula's parameters


@dataclass
class SearchOutcome:
    """This is the best minimum, with the sample with the weights that it is best for."""

    minimum: LocalMinimum
    sample: Sample
    attributes: dict[str, Any] = field(default_factory=dict)  # those that a robust loss adds
    proof: Proof | None = None
    why_no_proof: str = ""

    @property
    def rounding(self) -> float:
        """A fit is exact up to this loss."""
        return max(self.minimum.descent.zero, self.proof.rounding if self.proof else 0.0)


@dataclass
class WeakestFitter:
    """Unless the declaration `is_standard`, the user has changed its rows or its objective."""

    declaration: Declaration
    solvers: Solvers
    is_standard: bool
    distance: Distance
    signs: Signs
    n_starts: int
    random_state: Any
    loss: str
    prove: Prove

    def __post_init__(self) -> None:
        declaration = self.declaration
        self.sample = declaration.sample
        if not isinstance(declaration.response, WeakestResponse):
            raise InputError("The T_W search needs T_W's own response. For another, subclass fm.LinearRegressor.")
        if declaration.override and self.loss != "squared":
            raise InputError("A robust loss sets the rows' weights itself: use extend= instead of build().")
        self.is_standard &= declaration.is_reduced or len(self.sample) > MOST_WRITTEN_ROWS
        self.prove = self.prove if isinstance(self.prove, str) else bool(self.prove)
        if declaration.effort != "full":  # a proof at one value of a formula's parameters proves nothing of the others
            self.prove = False
        if declaration.effort == "trial":
            self.n_starts, self.random_state = _TRIAL_STARTS, 0

    def declare(self, response: WeakestResponse) -> Declaration:
        return replace(self.declaration, response=response)

    def constraints_for(self, response: WeakestResponse) -> Compiled:
        return kept_constraints(self.declare(response.on_rows(self.sample)), is_standard=self.is_standard)

    def chosen_declaration(self) -> Declaration:
        """Return the declaration with the signs that least squares ends with, started at its point."""
        try:
            descent, point = replace(self, loss="squared").minimise().minimum
        except (SolveError, SolverUnavailableError):  # a model that does not solve here is still worth having
            return self.declaration
        values = descent.coordinates.variables(point.z)[: descent.size].tolist()
        return replace(self.declare(descent.response), start=dict(zip(descent.response.keys, values, strict=True)))

    def minimise(self) -> SearchOutcome:
        # A named solver takes the NLP if it can. If not, the search stands alone and runs on that solver.
        solvers = self.solvers.by_class() if self.solvers.can_solve("NLP") else self.solvers
        solvers.choose("QP")
        with progress(None, "T_W starts") as bar:
            random = np.random.default_rng(self.random_state)
            search = SignSearch(self.constraints_for, self.distance, solvers, self.n_starts, random, bar)
            minimum = search.best(self.sample, self.signs)
            if self.loss != "squared":
                return self._robust(search, minimum)
        minimum = _polished(*minimum)
        if not self.is_standard:
            return SearchOutcome(minimum, self.sample, why_no_proof="the proof does not cover a changed model")
        try:
            best, proof = Prover(search, minimum, self._free_terms).run(self.prove)
        except NotCoveredError as reason:
            return SearchOutcome(minimum, self.sample, why_no_proof=str(reason))
        return SearchOutcome(minimum if best is minimum else _polished(*best), self.sample, proof=proof)

    @property
    def _free_terms(self) -> list[int]:
        return starting_signs(self.sample, self.signs)[1]

    def _robust(self, search: SignSearch, minimum: LocalMinimum) -> SearchOutcome:
        sample = self.sample
        descent, point, weights = reweighted(self.loss, search, sample, self.signs, minimum)
        return SearchOutcome(
            _polished(descent, point),
            replace(sample, weights=sample.row_weights * weights),  # a hook still sees the rows of weight 0
            {"robust_weights_": sample.by_position(weights)},
            why_no_proof="the proof does not cover a robust loss",
        )

    def fit(self) -> Fit:
        outcome = self.minimise()
        descent, point = outcome.minimum
        is_late = self.solvers.limits.is_up
        weighted = self.declare(descent.response.on_rows(outcome.sample))
        if self.is_standard:
            fit, ranges = self._finished(outcome, weighted)
        else:
            fit, ranges = solve_complete(weighted, descent, point, self.solvers)
        return replace(
            fit,
            declaration=self.declare(descent.response.on_rows(self.sample)),
            claim=self._claim(fit, outcome, is_late=is_late),
            attributes=outcome.attributes | {"unidentified_": ranges},
        )

    def _claim(self, fit: Fit, outcome: SearchOutcome, *, is_late: bool) -> Claim:
        """Add the proof's bound, and say what is missing from a fit that is not optimal."""
        claim = fit.claim
        if proof := outcome.proof:
            claim = replace(claim, excess=max(claim.objective - proof.bound, 0.0))
        elif claim.excess is not None and (self._free_terms or self.loss != "squared"):
            # A global solver has seen one model: one pattern of signs, and one set of weights.
            claim = replace(claim, excess=None, is_local=False)
            if fit.result.status == "optimal":
                scope = "signs of the coefficients" if self._free_terms else "weights of the rows"
                return replace(claim, message=f"proven for these {scope} only")
        if is_late:
            return replace(claim, shortfall=f"{AT_THE_LIMIT}, not a proven optimum")
        notes = [f"the best of {self.n_starts} starts, not a proven optimum", self._why_unproven(outcome)]
        return replace(claim, shortfall="; ".join(filter(None, notes)))

    def _why_unproven(self, outcome: SearchOutcome) -> str:
        proof, asked = outcome.proof, self.solvers.limits.gap
        if proof is None:
            return outcome.why_no_proof if self.prove is True else ""
        if proof.is_optimal:
            return "the gap is within the one asked for" if asked is not None and asked > OPTIMAL_GAP else ""
        return "prove=True works on the gap for longer" if proof.is_open else "the proof can get no further"

    def _finished(self, outcome: SearchOutcome, declaration: Declaration) -> tuple[Fit, Unidentified]:
        descent, point = outcome.minimum
        solvers = self.solvers
        stage, message = SEARCH, ""
        is_exact = point.loss <= outcome.rounding  # the NLP could gain nothing, and is slow to see that
        if descent.program.integer.any():  # the search has solved these already, but a named solver must take them
            solvers.choose("MINLP")
        elif solvers.can_solve("NLP") and (solvers.config.use or not is_exact):
            try:
                finished = finish(descent, point, self.declare(descent.response), solvers)
            except SolveError as error:
                if not isinstance(error, LimitError):
                    message = f"the search's point stands, since the final NLP failed. {error}"
            else:
                stage = FIT
                if finished.loss < point.loss:
                    point = min(point, descent.polished(finished), key=lambda p: p.loss)
        z, ranges = smallest_spreads(descent, point.z)
        predictor, coordinates = descent.predictor(z), descent.coordinates
        last = next(record for record in solvers.stages.values() if record.name == stage)
        claim = Claim(
            last.solver,
            last.problem_class,
            descent.point(z).loss,
            rounding=max(outcome.rounding, descent.reporting_noise),
            message=message,
        )
        problem = problem_to_read(self._without_selectors(declaration), solvers.limits)
        return Fit(declaration, predictor, problem, coordinates.variables(z), coordinates.units, claim), ranges

    def _without_selectors(self, declaration: Declaration) -> Declaration:
        """A predicted spread is its largest candidate, which meets the max-spread constraints. The loss remains."""

        def formulate(m: Any) -> None:
            m.objective = pyo.Objective(expr=total(m, lambda i: self.distance.squared(fitted(m, i), observed(m, i))))

        return replace(declaration, formulate=formulate, fingerprint=("T_W's loss", self.distance))


def _polished(descent: Descent, point: Point) -> LocalMinimum:
    descent = descent.without_time_limit()
    return LocalMinimum(descent, descent.polished(point))
