"""Hand the search's best point to the proof, and take back a bound and perhaps a better point."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from fuzzymodels.common.arrays import Floats
from fuzzymodels.common.progress import gap_progress
from fuzzymodels.responses.weakest import Sides, WeakestResponse
from fuzzymodels.search.proof import AUTOMATIC_ALLOWANCE, Proof, Solution, Statement, prove
from fuzzymodels.search.stages import own_stage
from fuzzymodels.search.tw.patterns import LocalMinimum, SignSearch
from fuzzymodels.solvers.compile import Compiled, component_key
from fuzzymodels.solvers.inequalities import Inequalities
from fuzzymodels.solvers.limits import OPTIMAL_GAP

Prove = bool | Literal["auto"]
PROOF = "proof"


class NotCoveredError(Exception):
    """The proof would not hold for this model. The message says why."""


@dataclass
class Prover:
    """The proof covers the rows of `minimum`, and all patterns that differ from its own in the `free` terms."""

    search: SignSearch
    minimum: LocalMinimum
    free: list[int]

    def run(self, effort: Prove) -> tuple[LocalMinimum, Proof]:
        """Return the best minimum, which has yet to be polished, and its proof; or raise NotCoveredError."""
        descent, point = self.minimum
        limits = self.search.solvers.limits
        response = descent.response
        self._limits(response.signs)  # a proof without boxes would never ask for them
        statement = Statement(len(response.sample), self.free, descent.distance, self._sides, self._limits)
        start = Solution(response.signs, descent.coordinates.variables(point.z), point.loss)
        with own_stage(self.search.solvers, PROOF, "NLP"), gap_progress("T_W proof", limits.say) as show:
            proof = prove(
                statement,
                start,
                gap=OPTIMAL_GAP if limits.gap is None else limits.gap,
                allowance=None if effort is True else AUTOMATIC_ALLOWANCE,
                with_boxes=bool(effort),
                should_stop=lambda: limits.is_up,
                progress=show,
            )
        limits.say(f"no loss is below {proof.bound:.8g}; the proof bounded {proof.boxes} boxes")
        best = self.minimum if proof.solution is start else self._refined(proof.solution)
        return best, proof

    def _refined(self, solution: Solution) -> LocalMinimum:
        """The proof stops improving its point once that is within the gap."""
        descent = self.search.descent(self.minimum.descent.response.sample, solution.signs)
        point = descent.point(descent.coordinates.inverse(solution.v))
        return LocalMinimum(descent, self.search.refined(descent, point))

    def _sides(self, signs: Floats, rows: slice) -> Sides:
        response = self.minimum.descent.response
        if rows == slice(None) and (signs == response.signs).all():
            return response.sides
        positions = np.arange(*rows.indices(len(response.sample)))
        return WeakestResponse(response.sample.take(positions), signs).sides

    def _limits(self, signs: Floats) -> Inequalities:
        descent = self.minimum.descent
        response = WeakestResponse(descent.response.sample, signs)
        compiled = self.search.constraints_for(response)
        program = compiled.program
        if not program.is_convex:
            raise NotCoveredError("the proof takes only linear constraints on continuous variables")
        if list(map(component_key, compiled.variables)) != descent.names or not _keeps_shape(compiled, response):
            raise NotCoveredError("constraints= changes the coefficients' own declaration")
        return Inequalities.of(program)


def _keeps_shape(compiled: Compiled, response: WeakestResponse) -> bool:
    """Tell whether the model still imposes the signs, the order of the cores, and spreads that are not negative."""
    needed = {("core_order", term) for term in response.terms}
    for term, sign in zip(response.terms, response.signs, strict=True):
        if sign:
            needed.add(("positive" if sign > 0 else "negative", term))
    least = response.read(compiled.program.lower)
    return needed <= set(map(component_key, compiled.constraints)) and min(*least.left, *least.right) >= 0
