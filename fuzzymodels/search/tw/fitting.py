"""A T_W fit from end to end: the search, a robust loss, and the final solve of the declared model."""

from collections.abc import Callable
from dataclasses import dataclass, replace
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
from fuzzymodels.search.signs import Signs, signs_by_term, starting_signs
from fuzzymodels.search.tw.descent import SEARCH, Descent, Point
from fuzzymodels.search.tw.extended import constraints_for_search, solve_complete
from fuzzymodels.search.tw.finish import Unidentified, finish, smallest_spreads
from fuzzymodels.search.tw.patterns import Found, Search
from fuzzymodels.search.tw.robust import reweighted
from fuzzymodels.solvers.compile import Compiled
from fuzzymodels.solvers.dispatch import FIT, Dispatcher
from fuzzymodels.solvers.result import Result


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

    def search(self) -> tuple[Found, Sample, dict[str, Any]]:
        """The best point, the sample with the weights that it is best for, and a robust loss's attribute."""
        # A named solver takes the NLP if it can. If not, the search stands alone and runs on that solver.
        dispatcher = self.dispatcher.by_class() if self.dispatcher.can_solve("NLP") else self.dispatcher
        dispatcher.choose("QP")
        sample, attributes = self.sample, {}
        with progress(None, "T_W starts") as bar:
            random = np.random.default_rng(self.random_state)
            search = Search(self.constraints_for, self.distance, dispatcher, self.n_starts, random, bar)
            descent, point = search.best(sample, self.signs)
            if self.loss != "squared":
                descent, point, weights = reweighted(self.loss, search, sample, self.signs, descent, point)
                attributes["robust_weights_"] = np.zeros(len(sample.labels))
                attributes["robust_weights_"][sample.positions] = weights
                sample = replace(sample, weights=sample.row_weights * weights)  # a hook still sees the rows of weight 0
        descent = descent.overtime()
        return (descent, descent.settled(point)), sample, attributes

    def run(self) -> tuple[Fit, dict[str, Any]]:
        (descent, point), sample, attributes = self.search()
        is_late = self.dispatcher.limits.is_up
        if self.is_standard:
            fit, ranges = self._finished(descent, point)
        else:
            declaration = self.declare(descent.response.on_rows(sample))
            fit, ranges = solve_complete(declaration, descent, point, self.dispatcher)
        result = fit.result
        if result.status == "optimal" and starting_signs(sample, self.signs)[1]:
            result.set_bound(None)
            result.message = "proven for these signs of the coefficients only"
        elif result.status != "optimal":
            effort = "stopped at the time limit" if is_late else f"the best of {self.n_starts} starts"
            result.message = "; ".join(filter(None, [f"{effort}, not a proven optimum", result.message]))
        return fit, attributes | {"signs_": signs_by_term(sample, descent.response.signs), "unidentified_": ranges}

    def _finished(self, descent: Descent, point: Point) -> tuple[Fit, Unidentified]:
        dispatcher, stage, message = self.dispatcher, SEARCH, ""
        if descent.program.integer.any():  # the search has solved these already, but a named solver must take them
            dispatcher.choose("MINLP")
        elif dispatcher.can_solve("NLP"):
            try:
                finished = finish(descent, point, self.declare(descent.response), dispatcher)
            except SolveError as error:
                message = (
                    ""
                    if isinstance(error, LimitError)
                    else f"the search's point stands, since the final NLP failed. {error}"
                )
            else:
                point, stage = min(point, descent.settled(finished), key=lambda p: p.loss), FIT
        z, ranges = smallest_spreads(descent, point.z)
        predictor = descent.predictor(z)
        loss = sum(block.loss(self.distance, np.concatenate(predictor.numbers.parts)) for block in descent.blocks)
        stages = list(dispatcher.stages.values())
        last = next(record for record in stages if record.name == stage)
        result = Result("best found", last.solver, last.problem_class, loss, stages, message=message, path=TRACED)
        return Fit(predictor, result), ranges
