"""Find which rows widen a band, and the fit that leaves the worst of them out (Hung and Yang 2006)."""

import math
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from fuzzymodels.common.arrays import Floats
from fuzzymodels.common.errors import InfeasibleError, InputError, LimitError, UnboundedError
from fuzzymodels.common.progress import progress
from fuzzymodels.declaration.model import Declaration
from fuzzymodels.engine.fit import Fit
from fuzzymodels.engine.optimum import Optimum
from fuzzymodels.engine.reduced import NO_ROWS, ReducedProblem
from fuzzymodels.engine.report import fit_after_search, tie_breaks, zoomed_optimum
from fuzzymodels.responses.weakest import WeakestResponse
from fuzzymodels.search.best_rows import BestRows, Rows
from fuzzymodels.search.dual_simplex import BreakdownError
from fuzzymodels.search.feasibility import conflicting_rows
from fuzzymodels.search.keep_or_drop import KeepOrDrop
from fuzzymodels.search.stages import own_stage
from fuzzymodels.solvers.dispatch import Solvers
from fuzzymodels.solvers.limits import EXACT_GAP

OUTLIERS = "outliers"
# Beyond these, a solver's run for each set beats KeepOrDrop, which holds a dense inverse for each node.
_VARIABLES_PER_DROP, _MOST_VARIABLES = 40, 150
_CONFIRMED = EXACT_GAP / 10  # the share by which the solver's optimum may differ from the search's
_SAME_DIGITS = 8  # to which two fits' tie-breaks must agree to count as equal


def influences(
    declaration: Declaration, choose: Callable[[Declaration], Declaration], solvers: Solvers
) -> Floats | None:
    """Return each row's relative gain of the optimum when its constraints are dropped, or None if none can be."""
    if isinstance(declaration.response, WeakestResponse):  # its rows' constraints only define the fitted spreads
        return None
    reduced = ReducedProblem.of(choose(declaration.exempting(())), solvers)
    if not (reduced.droppable_rows() >= 0).any():
        return None
    _check_can_drop(reduced)
    optimum, gains = reduced.solve(), np.zeros(len(reduced.problem.declaration.sample))
    for row in _deciding_rows(optimum):
        gains[row] = optimum.value - reduced.solve({row}).value
    return np.where(gains > reduced.objective_noise, gains / (abs(optimum.value) or 1.0), 0.0)


def fit_without_outliers(reduced: ReducedProblem, limit: int) -> Fit:
    dropped, optimum, bound = worst_rows(reduced, limit)
    excess = None if bound is None else max(optimum.value - bound - reduced.objective_noise, 0.0)
    return fit_after_search(reduced, optimum, excess, dropped)


def worst_rows(reduced: ReducedProblem, limit: int) -> tuple[Rows, Optimum, float | None]:
    """Return the set of at most `limit` rows whose dropping gains most, its optimum, and a bound over all sets.

    Of equally good sets it is a smallest, and of those the one whose fit wins the tie-break. At the time
    limit it is the best so far.
    """
    _check_can_drop(reduced)
    with progress(None, "leaving rows out") as bar:
        search = _Search(reduced, limit, bar)
        try:
            search.run()
        except LimitError:
            if not search.optima:
                raise
    best = list(search.optima.items())
    dropped, optimum = best[0] if len(best) == 1 else min(best, key=lambda found: _rank(*found))
    return dropped, optimum, search.bound if math.isfinite(search.bound) else None


class _Search:
    """`best` has only sets that the solver has solved on all rows, and `optima` has their optima."""

    def __init__(self, reduced: ReducedProblem, limit: int, bar: Any) -> None:
        self.reduced, self.limit, self.bar = reduced, limit, bar
        self.limits = reduced.solvers.limits
        self.best = BestRows(reduced.objective_noise, self.limits.gap or 0.0)
        self.bound = -math.inf
        self.optima: dict[Rows, Optimum] = {}

    def run(self) -> None:
        if self._is_small_lp or math.isfinite(self.limits.time_limit):
            with suppress(InfeasibleError):
                self._drop_greedily()
                self._zoom_in()
                self._peel()
        self._branch()
        if self._zoom_in():
            self._branch()

    @property
    def _is_small_lp(self) -> bool:
        reduced, most = self.reduced, min(_VARIABLES_PER_DROP * self.limit, _MOST_VARIABLES)
        return reduced.problem_class == "LP" and not reduced.summed and reduced.base.size <= most

    def _branch(self) -> None:
        if not (self._is_small_lp and self._keep_or_drop()):
            self._branch_on_deciding_rows()

    def _zoom_in(self) -> bool:
        """A gross outlier blurs the differences between the other rows. If so, begin again in finer units."""
        dropped, before = self.best.sets[0], self.reduced.coordinates
        if not (dropped and self.reduced.base.is_convex):
            return False
        optimum = zoomed_optimum(self.reduced, dropped)
        if self.reduced.coordinates is before:
            return False
        self.best = BestRows(self.reduced.objective_noise, self.best.gap, optimum.value, (dropped,))
        self.optima, self.bound = {dropped: optimum}, -math.inf
        return True

    def _solve(self, dropped: Rows, reduced: ReducedProblem | None = None) -> Optimum:
        self.bar.update()
        optimum = self.optima.get(dropped) or (reduced or self.reduced).solve(dropped)
        self.best.offer(optimum.value, dropped)
        self.optima = {rows: self.optima.get(rows, optimum) for rows in self.best.sets}
        return optimum

    def _drop_greedily(self) -> None:
        """Drop the row of the largest dual again and again, which gives a good fit early."""
        dropped = NO_ROWS
        while (rows := _deciding_rows(self._solve(dropped), dropped)) and len(dropped) < self.limit:
            dropped |= {rows[0]}

    def _peel(self) -> None:
        """Drop all deciding rows, `limit` times. An allowed set spares some layer, so the last optimum is a bound.

        This also brings the rows that the search will need into the working set.
        """
        peeled = NO_ROWS
        with suppress(UnboundedError):
            optimum = self.reduced.solve()
            for _ in range(self.limit):
                if not (layer := _deciding_rows(optimum, peeled)):
                    break
                peeled = peeled.union(layer)
                optimum = self.reduced.solve(peeled)
            self.bound = optimum.verified_bound

    def _keep_or_drop(self) -> bool:
        """Search on the known rows, and have the solver confirm the best sets. If they break other rows, repeat.

        The result is False if this search breaks down.
        """
        reduced, size = self.reduced, self.reduced.base.size

        def should_stop() -> bool:
            self.bar.update()
            return self.limits.is_up

        while True:
            program, found = reduced.program(), replace(self.best)
            guess = next((optimum.z for optimum in self.optima.values()), np.zeros(size))
            try:
                with own_stage(reduced.solvers, OUTLIERS, "LP"):
                    bound = KeepOrDrop(program, reduced.droppable_rows(), self.limit, found, guess).search(should_stop)
            except BreakdownError:
                return False
            if bound == math.inf:
                reduced.solve()  # so that the solver says that the model is infeasible
            is_confirmed = {self._confirms(rows, found.value) for rows in found.sets} == {True}
            has_grown = len(reduced.droppable_rows()) > len(program.row_lower)
            if is_confirmed or has_grown:
                self.bound = max(self.bound, bound)
            if self.limits.is_up:
                raise self.limits.error()
            if is_confirmed or not has_grown:
                return is_confirmed

    def _confirms(self, dropped: Rows, value: float) -> bool:
        try:
            optimum = self._solve(dropped, self.reduced.without_time_limit())
        except InfeasibleError:
            return False
        return abs(optimum.value - value) <= _CONFIRMED * abs(value) + self.best.noise

    def _branch_on_deciding_rows(self) -> None:
        """This search suits any model: only dropping a row that decides the optimum can improve it.

        Each branch keeps the rows of the branches before it, so no set is visited twice.
        """
        waiting = deque([(NO_ROWS, NO_ROWS)])
        bound = math.inf
        failure = None
        while waiting:
            dropped, kept = waiting.popleft()
            can_drop = len(dropped) < self.limit
            try:
                optimum = self._solve(dropped)
            except InfeasibleError as error:
                failure = error
                rows = conflicting_rows(self.reduced, dropped) if can_drop else []
            else:
                bound = min(bound, optimum.verified_bound)
                rows = _deciding_rows(optimum, dropped) if can_drop else []
            rows = [row for row in rows if row not in kept]
            waiting += [(dropped | {row}, kept.union(rows[:i])) for i, row in enumerate(rows)]
        if failure is not None and not self.optima:
            raise failure
        self.bound = bound


def _deciding_rows(optimum: Optimum, dropped: Rows = NO_ROWS) -> list[int]:
    """Return rows such that the optimum can improve only if one of them is dropped, those of large duals first."""
    rows, duals = optimum.reduced.droppable_rows()[: len(optimum.program.row_lower)], optimum.solution.row_duals
    if duals is not None and optimum.reduced.problem_class in ("LP", "QP"):
        sizes = np.abs(duals[: len(rows)])
        rows = rows[np.argsort(-sizes)[: np.count_nonzero(sizes)]]
    return [row for row in dict.fromkeys(rows[rows >= 0].tolist()) if row not in dropped]


def _rank(dropped: Rows, optimum: Optimum) -> list[float]:
    """Rank by the tie-break's goals and then by the coefficients, none of which depends on the rows' order."""
    reduced = optimum.reduced.without_time_limit()
    z = reduced.solve(dropped, partial(tie_breaks, reduced)).z[: len(reduced.coordinates.origin)]
    ranks = []
    for goal in tie_breaks(reduced):
        values = goal.matrix @ z if goal.constant is None else np.square(goal.matrix @ z + goal.constant)
        ranks.append(float(f"{values.sum():.{_SAME_DIGITS}e}"))
    sized = (
        reduced.coordinates.variables(np.append(z, optimum.z[len(z) :]))[: len(z)] * reduced.coordinates.column_sizes
    )
    return [*ranks, *np.round(sized / reduced.coordinates.unit, _SAME_DIGITS)]


def _check_can_drop(reduced: ReducedProblem) -> None:
    if reduced.problem.compiled.special_sets:
        raise InputError("Rows cannot be left out of a model with SOS constraints: use binary variables instead.")
