"""Find which constraints, bounds and rows make a model infeasible."""

from collections.abc import Collection
from dataclasses import replace
from typing import Any

import numpy as np

from fuzzymodels.common.arrays import Floats
from fuzzymodels.common.errors import InfeasibleError
from fuzzymodels.engine.reduced import NO_ROWS, ReducedProblem
from fuzzymodels.solvers.conflict import irreducible

_STRUCTURE = ("core_order", "on_rays", "at_least")  # constraints that only define the model's own variables
Item = tuple[str, int]  # ("constraint", row of the program) or ("bound", column)
Conflict = list[tuple[str, Any, str]]  # the kind, name and statement of each member


def is_feasible(reduced: ReducedProblem, dropped: Collection[int] = NO_ROWS) -> bool:
    trial = reduced.changed(reduced.base.without_objective())
    trial.summed = [rows for rows in reduced.summed if rows.limit]
    try:
        trial.solve(dropped, stage="feasibility")
    except InfeasibleError:
        return False
    return True


def conflicting_rows(reduced: ReducedProblem, dropped: Collection[int] = NO_ROWS) -> list[int]:
    """After an infeasible solve, return rows that cannot all be satisfied together with the problem's base."""
    program, rows = reduced.program(dropped).without_objective(), reduced.droppable_rows()

    def allows(kept: list[int]) -> bool:
        try:
            others = np.flatnonzero((rows >= 0) & ~np.isin(rows, kept))
            reduced.solvers.solve(program.without_rows(others), "feasibility", auxiliary=True, exact=False)
        except InfeasibleError:
            return False
        return True

    return irreducible(sorted(set(rows[rows >= 0].tolist()) - set(dropped)), allows)


def conflict_in(reduced: ReducedProblem) -> Conflict:
    """Return members of an infeasible problem that cannot all hold, but can without any one of them."""
    compiled, sample = reduced.problem.compiled, reduced.problem.declaration.sample
    rows = [
        row
        for row in np.flatnonzero(reduced.problem.droppable_rows < 0).tolist()
        if compiled.row_key(row)[0] not in _STRUCTURE and compiled.is_own(compiled.constraints[row])
    ]
    columns, least = _chosen_bounds(reduced)
    items = [("constraint", row) for row in rows] + [("bound", column) for column in columns]

    def only(kept: list[Item]) -> ReducedProblem:
        lower, upper, relaxed = reduced.base.lower.copy(), reduced.base.upper.copy(), set(items) - set(kept)
        freed = [index for kind, index in relaxed if kind == "bound"]
        lower[freed], upper[freed] = least[freed], np.inf
        base = replace(reduced.base, lower=lower, upper=upper)
        return reduced.changed(base.without_rows([index for kind, index in relaxed if kind == "constraint"]))

    # Constraints that conflict among themselves are the simpler explanation, so look there first.
    everyone = range(len(sample))
    dropped = everyone if not is_feasible(reduced, everyone) else ()
    found = irreducible(items, lambda kept: is_feasible(only(kept), dropped))
    conflict: Conflict = []
    for kind, index in found:
        if kind == "constraint":
            constraint = compiled.constraints[index]
            conflict.append((kind, constraint.name, " ".join(str(constraint.expr).split())))
        else:
            name, program = compiled.variables[index].name, compiled.program
            conflict.append((kind, name, f"{program.lower[index]:g} <= {name} <= {program.upper[index]:g}"))
    if dropped:
        return conflict
    for row in conflicting_rows(only(found)):
        conflict.append(("observation", sample.labels[sample.positions[row]], f"y = {sample.y[row]}"))
    return conflict


def _chosen_bounds(reduced: ReducedProblem) -> tuple[list[int], Floats]:
    """Return the columns whose bounds someone chose, and each column's least value without them, in scaled units.

    That a spread is not negative is no choice, nor that a binary variable lies between 0 and 1.
    """
    compiled, coordinates = reduced.problem.compiled, reduced.coordinates
    program, (origin, basis) = compiled.program, coordinates.substitution
    spreads, least = np.flatnonzero(coordinates.layout.is_spread), np.full(program.size, -np.inf)
    least[spreads] = np.minimum(program.lower[spreads], 0.0)
    is_binary = program.integer & (program.lower == 0) & (program.upper == 1)
    is_bounded = ((program.lower > least) | (program.upper < np.inf)) & ~is_binary
    columns = [column for column in np.flatnonzero(is_bounded).tolist() if compiled.is_own(compiled.variables[column])]
    at_zero = spreads[np.isfinite(least[spreads])]
    least[at_zero] = (least - origin)[at_zero] / basis.diagonal()[at_zero]
    return columns, least
