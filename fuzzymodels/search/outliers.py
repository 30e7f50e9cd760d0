"""Which rows widen a band, and the fit that leaves the worst of them out (Hung and Yang 2006)."""

import math
from collections.abc import Iterator
from contextlib import suppress
from functools import partial

import numpy as np

from fuzzymodels.arrays import Floats
from fuzzymodels.errors import InfeasibleError, InputError, LimitError
from fuzzymodels.progress import progress
from fuzzymodels.reductions.chain import NO_ROWS, Chain, Optimum
from fuzzymodels.reductions.report import Fit, fit_after_search, fit_of, tie_breaks
from fuzzymodels.search.feasibility import conflicting_rows

Rows = frozenset[int]
_SAME_DIGITS = 8  # to which two fits' tie-breaks must agree to count as equal


def influences(chain: Chain) -> Floats:
    """For each row, the relative gain of the optimum when the row's constraints are dropped."""
    _check_can_drop(chain)
    optimum, gains = chain.solve(), np.zeros(len(chain.problem.declaration.sample))
    for row in _deciding_rows(optimum):
        gains[row] = optimum.value - chain.solve({row}).value
    return np.where(gains > chain.objective_noise, gains / (abs(optimum.value) or 1.0), 0.0)


def fit_without_outliers(chain: Chain, limit: int) -> tuple[Fit, Rows]:
    if limit == 0:
        return fit_of(chain), NO_ROWS
    dropped, optimum, bound = worst_rows(chain, limit)
    excess = None if bound is None else max(optimum.value - bound - chain.objective_noise, 0.0)
    return fit_after_search(chain, optimum, excess, dropped), dropped


def worst_rows(chain: Chain, limit: int) -> tuple[Rows, Optimum, float | None]:
    """The set of at most `limit` rows whose dropping gains most, its optimum, and a bound over all such sets.

    Of equally good sets it is a smallest, and of those the one whose fit wins the tie-break. At the time
    limit it is the best so far, with no bound.
    """
    _check_can_drop(chain)
    best: list[tuple[Rows, Optimum]] = []
    bound: float | None = math.inf
    try:
        for dropped, optimum in _candidates(chain, limit):
            bound = None if bound is None or optimum.bound is None else min(bound, optimum.bound)
            gain = best[0][1].value - optimum.value if best else math.inf
            if abs(gain) <= chain.objective_noise:
                gain = len(best[0][0]) - len(dropped)
            if gain >= 0:
                best = [*([] if gain else best), (dropped, optimum)]
    except LimitError:
        if not best:
            raise
        return *best[0], None
    dropped, optimum = best[0] if len(best) == 1 else min(best, key=lambda found: _rank(*found))
    return dropped, optimum, bound


def _candidates(chain: Chain, limit: int) -> Iterator[tuple[Rows, Optimum]]:
    """Only dropping a row that decides the optimum can improve it, so the search branches on those.

    Each branch keeps the rows of the branches before it, and no set is visited twice.
    """
    if math.isfinite(chain.dispatcher.limits.time_limit):
        with suppress(InfeasibleError):
            yield from _greedy(chain, limit)
    level, failure, is_feasible = [(NO_ROWS, NO_ROWS)], None, False
    with progress(None, "leaving rows out") as bar:
        while level:
            children = []
            for dropped, kept in level:
                bar.update()
                try:
                    optimum = chain.solve(dropped)
                except InfeasibleError as error:
                    failure, rows = error, conflicting_rows(chain, dropped) if len(dropped) < limit else []
                else:
                    is_feasible, rows = True, _deciding_rows(optimum) if len(dropped) < limit else []
                    yield dropped, optimum
                rows = [row for row in rows if row not in kept and row not in dropped]
                children += [(dropped | {row}, kept.union(rows[:i])) for i, row in enumerate(rows)]
            level = children
    if failure is not None and not is_feasible:
        raise failure


def _greedy(chain: Chain, limit: int) -> Iterator[tuple[Rows, Optimum]]:
    """Drop the row of the largest dual, again and again: a good fit early, in case time runs out."""
    dropped = NO_ROWS
    while True:
        yield dropped, (optimum := chain.solve(dropped))
        rows = [row for row in _deciding_rows(optimum) if row not in dropped]
        if len(dropped) == limit or not rows:
            return
        dropped |= {rows[0]}


def _deciding_rows(optimum: Optimum) -> list[int]:
    """Rows such that the optimum can improve only if one of them is dropped; those of large duals first."""
    rows, duals = optimum.chain.droppable_rows()[: len(optimum.program.row_lower)], optimum.solution.row_duals
    if duals is not None and optimum.chain.problem_class in ("LP", "QP"):
        sizes = np.abs(duals[: len(rows)])
        rows = rows[np.argsort(-sizes)[: np.count_nonzero(sizes)]]
    return list(dict.fromkeys(rows[rows >= 0].tolist()))


def _rank(dropped: Rows, optimum: Optimum) -> list[float]:
    """By the tie-break's goals and then the coefficients themselves, none of which depends on the rows' order."""
    chain = optimum.chain.overtime()
    z = chain.solve(dropped, partial(tie_breaks, chain)).z[: len(chain.coordinates.origin)]
    ranks = []
    for goal in tie_breaks(chain):
        values = goal.matrix @ z if goal.constant is None else np.square(goal.matrix @ z + goal.constant)
        ranks.append(float(f"{values.sum():.{_SAME_DIGITS}e}"))
    sized = chain.coordinates.variables(np.append(z, optimum.z[len(z) :]))[: len(z)] * chain.coordinates.sizes
    return [*ranks, *np.round(sized / chain.coordinates.unit, _SAME_DIGITS)]


def _check_can_drop(chain: Chain) -> None:
    if chain.problem.compiled.special_sets:
        raise InputError("Rows cannot be left out of a model with SOS constraints: use binary variables instead.")
