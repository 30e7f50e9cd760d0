"""A T_W fit from end to end: the search, a robust loss or the proof, and the final solve of the declared model."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from fuzzymodels.data.sample import Sample
from fuzzymodels.declaration.model import Declaration
from fuzzymodels.errors import InputError, LimitError, SolveError
from fuzzymodels.numbers.distance import Distance
from fuzzymodels.progress import progress
from fuzzymodels.reductions.problem import TRACED
from fuzzymodels.reductions.report import Fit
from fuzzymodels.responses.weakest import WeakestResponse
from fuzzymodels.search.proof import Proof
from fuzzymodels.search.signs import Signs, signs_by_term, starting_signs
from fuzzymodels.search.tw.descent import SEARCH, Descent, Point
from fuzzymodels.search.tw.extended import constraints_for_search, solve_complete
from fuzzymodels.search.tw.finish import Unidentified, finish, smallest_spreads
from fuzzymodels.search.tw.patterns import Found, Search
from fuzzymodels.search.tw.proving import NotCoveredError, Prove, Prover
from fuzzymodels.search.tw.robust import reweighted
from fuzzymodels.solvers.compile import Compiled
from fuzzymodels.solvers.dispatch import FIT, Dispatcher
from fuzzymodels.solvers.limits import OPTIMAL_GAP
from fuzzymodels.solvers.result import Result


@dataclass
class Searched:
    """The best point, and the sample with the weights that it is best for."""

    found: Found
    sample: Sample
    attributes: dict[str, Any] = field(default_factory=dict)  # a robust loss's
    proof: Proof | None = None
    why_no_proof: str = ""

    @property
    def rounding(self) -> float:
        """The loss up to which a fit is exact."""
        return max(self.found[0].zero, self.proof.rounding if self.proof else 0.0)


@dataclass
class WeakestFit:
    """`declare` gives the model for a pattern of signs. Unless it `is_standard`, the user has changed its rows."""

    sample: Sample
    declare: Callable[[WeakestResponse], Declaration]
    is_standard: bool
    dispatcher: Dispatcher
    distance: Distance
    signs: Signs
    n_starts: int
    random_state: Any
    loss: str
    prove: Prove

    def constraints_for(self, response: WeakestResponse) -> Compiled:
        """Those that the search keeps: on the coefficients, and those on the rows where it can."""
        declaration = self.declare(response.on_rows(self.sample))
        model = declaration.without_rows() if self.is_standard else constraints_for_search(declaration.complete())
        compiled = Compiled(model, response.variables(model))
        if compiled.objective is not None:
            raise InputError("constraints= cannot add an objective; use extend= for that.")
        if compiled.special_sets:
            raise InputError("The T_W search cannot keep SOS constraints: use binary variables instead.")
        return compiled

    def search(self) -> Searched:
        # A named solver takes the NLP if it can. If not, the search stands alone and runs on that solver.
        dispatcher = self.dispatcher.by_class() if self.dispatcher.can_solve("NLP") else self.dispatcher
        dispatcher.choose("QP")
        with progress(None, "T_W starts") as bar:
            random = np.random.default_rng(self.random_state)
            search = Search(self.constraints_for, self.distance, dispatcher, self.n_starts, random, bar)
            found = search.best(self.sample, self.signs)
            if self.loss != "squared":
                return self._robust(search, found)
        found = _settled(*found)
        if not self.is_standard:
            return Searched(found, self.sample, why_no_proof="the proof does not cover a changed model")
        try:
            best, proof = Prover(search, found, self._free_terms).run(self.prove)
        except NotCoveredError as reason:
            return Searched(found, self.sample, why_no_proof=str(reason))
        return Searched(found if best is found else _settled(*best), self.sample, proof=proof)

    @property
    def _free_terms(self) -> list[int]:
        return starting_signs(self.sample, self.signs)[1]

    def _robust(self, search: Search, found: Found) -> Searched:
        sample = self.sample
        descent, point, weights = reweighted(self.loss, search, sample, self.signs, *found)
        by_label = np.zeros(len(sample.labels))
        by_label[sample.positions] = weights
        return Searched(
            _settled(descent, point),
            replace(sample, weights=sample.row_weights * weights),  # a hook still sees the rows of weight 0
            {"robust_weights_": by_label},
            why_no_proof="the proof does not cover a robust loss",
        )

    def run(self) -> tuple[Fit, dict[str, Any]]:
        searched = self.search()
        (descent, point), sample, is_late = searched.found, searched.sample, self.dispatcher.limits.is_up
        if self.is_standard:
            fit, ranges = self._finished(searched)
        else:
            declaration = self.declare(descent.response.on_rows(sample))
            fit, ranges = solve_complete(declaration, descent, point, self.dispatcher)
        self._report(fit.result, searched, is_late=is_late)
        signs = signs_by_term(sample, descent.response.signs)
        return fit, searched.attributes | {"signs_": signs, "unidentified_": ranges}

    def _report(self, result: Result, searched: Searched, *, is_late: bool) -> None:
        """Set the bound, and say what is missing from a fit that is not optimal."""
        if proof := searched.proof:
            result.set_bound(min(proof.bound, result.objective))
            if result.objective <= searched.rounding:
                result.status, result.gap = "optimal", 0.0  # between two rounding errors, a ratio means nothing
        elif result.bound is not None and (self._free_terms or self.loss != "squared"):
            # A global solver has seen one model: one pattern of signs, and one set of weights.
            was_optimal, scope = result.status == "optimal", "signs of the coefficients"
            result.set_bound(None)
            if was_optimal:
                result.message = f"proven for these {scope if self._free_terms else 'weights of the rows'} only"
                return
        if result.status != "optimal":
            effort = "stopped at the time limit" if is_late else f"the best of {self.n_starts} starts"
            notes = [f"{effort}, not a proven optimum", "" if is_late else self._why_unproven(searched), result.message]
            result.message = "; ".join(filter(None, notes))

    def _why_unproven(self, searched: Searched) -> str:
        proof, asked = searched.proof, self.dispatcher.limits.gap
        if proof is None:
            return searched.why_no_proof if self.prove is True else ""
        if proof.is_optimal:
            return "the gap is within the one asked for" if asked is not None and asked > OPTIMAL_GAP else ""
        return "prove=True works on the gap for longer" if proof.is_open else "the proof can get no further"

    def _finished(self, searched: Searched) -> tuple[Fit, Unidentified]:
        descent, point = searched.found
        dispatcher, stage, message = self.dispatcher, SEARCH, ""
        is_exact = point.loss <= searched.rounding  # the NLP could gain nothing, and is slow to see that
        if descent.program.integer.any():  # the search has solved these already, but a named solver must take them
            dispatcher.choose("MINLP")
        elif dispatcher.can_solve("NLP") and (dispatcher.config.use or not is_exact):
            try:
                finished = finish(descent, point, self.declare(descent.response), dispatcher)
            except SolveError as error:
                if not isinstance(error, LimitError):
                    message = f"the search's point stands, since the final NLP failed. {error}"
            else:
                stage = FIT
                if finished.loss < point.loss:
                    point = min(point, descent.settled(finished), key=lambda p: p.loss)
        z, ranges = smallest_spreads(descent, point.z)
        predictor = descent.predictor(z)
        loss = sum(block.loss(self.distance, np.concatenate(predictor.numbers.parts)) for block in descent.blocks)
        stages = list(dispatcher.stages.values())
        last = next(record for record in stages if record.name == stage)
        result = Result("best found", last.solver, last.problem_class, loss, stages, message=message, path=TRACED)
        return Fit(predictor, result), ranges


def _settled(descent: Descent, point: Point) -> Found:
    descent = descent.overtime()
    return descent, descent.settled(point)
