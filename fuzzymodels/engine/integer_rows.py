"""This module handles integer variables in a problem whose rows enter as needed."""

from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from fuzzymodels.common.arrays import Floats
from fuzzymodels.common.errors import InfeasibleError, LimitError, SolveError, SolverUnavailableError
from fuzzymodels.solvers.branching import Box, BranchAndBound, branch_on_integers
from fuzzymodels.solvers.limits import EXACT_GAP
from fuzzymodels.solvers.program import Program

if TYPE_CHECKING:
    from fuzzymodels.engine.optimum import Optimum
    from fuzzymodels.engine.reduced import Goals, ReducedProblem

_FEW_INTEGERS = 50  # with more, a solver's cuts and presolve are worth more than cheap nodes


def integer_optimum(reduced: "ReducedProblem", dropped: Collection[int], goals: "Goals", stage: str) -> "Optimum":
    is_tall = not all(rows.is_small for rows in reduced.summed if rows.cost)
    ranges = (reduced.base.upper - reduced.base.lower)[reduced.base.integer]
    if is_tall and not reduced.base.nonlinear and len(ranges) <= _FEW_INTEGERS and np.isfinite(ranges).all():
        return _by_nodes(reduced, dropped, goals, stage)
    return _by_rounds(reduced, dropped, goals, stage)


def _by_nodes(reduced: "ReducedProblem", dropped: Collection[int], goals: "Goals", stage: str) -> "Optimum":
    """Branch here, and sum the rows anew for each node.

    Groups of rows are exact near one point only. Those that serve every choice of the integers are nearly as many
    as the rows.
    """
    base, tree = reduced.base, BranchAndBound[Box, "ReducedProblem"](reduced.solvers.limits, reduced.objective_noise)

    def relaxed_optimum(node: Program) -> tuple[float, Floats]:
        optimum = reduced.changed(node).regrouped().solve(dropped, stage=stage)
        return optimum.verified_bound, optimum.z[: base.size]

    def try_integers(z: Floats) -> None:
        with suppress(InfeasibleError):
            fixed = reduced.with_fixed(base.integer, z).regrouped()
            tree.offer(fixed.solve(dropped).value, fixed)

    # A MILP solver finds a first choice of the integers, or that there is none, far sooner than this tree would.
    try_integers(reduced.solvers.solve(base.without_objective(), "start", auxiliary=True).x)
    fixed, excess = branch_on_integers(base, tree, relaxed_optimum, try_integers)
    best = fixed.solve(dropped, goals)
    was_stopped = excess != 0 and reduced.solvers.limits.is_up
    return replace(best, solution=replace(best.solution, excess=excess, was_stopped=was_stopped))


def _by_rounds(reduced: "ReducedProblem", dropped: Collection[int], goals: "Goals", stage: str) -> "Optimum":
    """The known rows give a bound and a choice of the integers. That choice, on all rows, gives a fit."""
    if reduced.working_set or reduced.summed:  # the relaxation finds most of the rows cheaply
        relaxed = reduced.changed(reduced.base.relaxed())
        relaxed.solvers = reduced.solvers.by_class()
        with suppress(SolveError, SolverUnavailableError):
            relaxed.solve(dropped, stage="start")
    limits, started, best, bound = reduced.solvers.limits, reduced, None, -np.inf
    while True:
        try:
            rough = started.on_known_rows(dropped, stage)
        except LimitError:
            if best is None:
                raise
            was_stopped = True
            break
        was_stopped = rough.solution.was_stopped
        bound = bound if rough.bound is None else max(bound, rough.bound)
        holds = not reduced.refine(rough.z, dropped)
        fixed = reduced.with_fixed(rough.program.integer, rough.z)
        with suppress(InfeasibleError):
            is_final = holds and not fixed.base.is_convex
            found = replace(rough, reduced=fixed) if is_final else fixed.solve(dropped, goals)
            best = found if best is None or found.value <= best.value else best
        if holds or was_stopped:
            break
        if best is not None:
            if best.value - bound <= (EXACT_GAP if limits.gap is None else limits.gap) * abs(best.value):
                break
            started = reduced.changed(replace(reduced.base, start=best.z[: reduced.base.size]))
    if best is None:
        raise limits.error() if limits.is_up else SolveError("The solver's choice of integers fits not all rows.")
    excess = None if bound == -np.inf else max(best.value - bound, 0.0)
    excess = 0.0 if holds and rough.solution.excess == 0 else excess
    return replace(best, solution=replace(best.solution, excess=excess, was_stopped=was_stopped, is_local=False))
