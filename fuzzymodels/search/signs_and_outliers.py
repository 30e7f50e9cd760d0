"""Choose the coefficients' signs and the rows to leave out together, since each choice changes the best other one.

This is the branch and bound on the chains of rays, in which each node's relaxation also drops its own best rows.
"""

import math
from contextlib import suppress
from dataclasses import replace

from fuzzymodels.common.errors import InfeasibleError, SolveError
from fuzzymodels.declaration.model import Declaration
from fuzzymodels.engine.fit import Fit
from fuzzymodels.engine.optimum import Optimum
from fuzzymodels.engine.reduced import ReducedProblem
from fuzzymodels.engine.report import fit_of
from fuzzymodels.responses.minimum import MinResponse
from fuzzymodels.search.best_rows import Rows
from fuzzymodels.search.flips import NOT_ALL_SEARCHED
from fuzzymodels.search.outliers import worst_rows
from fuzzymodels.search.ray_search import Node, RaySearch
from fuzzymodels.search.signs import SOME_SIGNS_LEFT, most_nodes, pieces_holding
from fuzzymodels.solvers.dispatch import Solvers
from fuzzymodels.solvers.limits import AT_THE_LIMIT


def fit_with_signs_and_outliers(declaration: Declaration, solvers: Solvers) -> Fit:
    response = declaration.response
    assert isinstance(response, MinResponse)
    search = _RaysWithOutliers(response, ReducedProblem.of(declaration, solvers), declaration.most_exempt)
    optimum, bound = search.run(most_nodes(response))
    on_pieces = replace(declaration, response=pieces_holding(response, search.ends(optimum)))
    try:
        fit = fit_of(ReducedProblem.of(on_pieces, solvers.without_time_limit()), search.dropped_at(optimum))
    except InfeasibleError:  # coarse rays only show where to look
        raise SolveError(NOT_ALL_SEARCHED) from None
    excess = None
    if bound is not None and response.is_exact:
        excess = max(fit.outcome.reading.sense * fit.result.objective - bound - fit.outcome.rounding, 0.0)
    return fit.claiming(excess=excess, shortfall=AT_THE_LIMIT if solvers.limits.is_up else SOME_SIGNS_LEFT)


class _RaysWithOutliers(RaySearch):
    """`found` has the dropped rows and the bound that belong to each optimum, by its point."""

    may_be_quick = False

    def __init__(self, response: MinResponse, reduced: ReducedProblem, limit: int) -> None:
        self.limit = limit
        self.found: dict[bytes, tuple[Rows, float]] = {}
        super().__init__(response, reduced)

    def run(self, most_nodes: float) -> tuple[Optimum, float | None]:
        if self.at_root is None:
            return super().run(most_nodes)
        # The root's rows on the nearest pieces are a first fit, even if the root has used up the time.
        dropped, root_bound = self.dropped_at(self.at_root), self.bound_of(self.at_root)
        with suppress(InfeasibleError):
            first = self.restricted(self.pieces_at(self.at_root), self.reduced).without_time_limit().solve(dropped)
            self.found.setdefault(first.z.tobytes(), (dropped, -math.inf))
            self.tree.offer(first.value, first)
        optimum, bound = super().run(most_nodes)
        bound = root_bound if bound is None else max(bound, root_bound)
        return optimum, bound if math.isfinite(bound) else None

    def root_optimum(self) -> Optimum:
        return self._without_worst_rows(self.reduced)

    def solve(self, node: Node) -> Optimum:
        return self._without_worst_rows(self.restricted(node, self.reduced))

    def dropped_at(self, optimum: Optimum) -> Rows:
        return self.found[optimum.z.tobytes()][0]

    def bound_of(self, optimum: Optimum) -> float:
        return self.found[optimum.z.tobytes()][1]

    def _without_worst_rows(self, reduced: ReducedProblem) -> Optimum:
        dropped, optimum, bound = worst_rows(reduced, self.limit)
        self.found[optimum.z.tobytes()] = dropped, -math.inf if bound is None else bound
        return optimum
