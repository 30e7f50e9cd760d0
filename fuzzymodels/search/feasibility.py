"""Which constraints, bounds and rows make a model infeasible."""

from collections.abc import Collection
from dataclasses import replace
from typing import Any

import numpy as np

from fuzzymodels.errors import InfeasibleError
from fuzzymodels.reductions.chain import NO_ROWS, Chain
from fuzzymodels.solvers.conflict import irreducible

_STRUCTURE = ("core_order", "on_rays", "at_least")  # constraints that only define the model's own variables
Item = tuple[str, int]  # ("constraint", row of the program) or ("bound", column)
Conflict = list[tuple[str, Any, str]]  # the kind, name and statement of each member


def is_feasible(chain: Chain, dropped: Collection[int] = NO_ROWS) -> bool:
    trial = chain.changed(chain.base.without_objective())
    trial.summed = [rows for rows in chain.summed if rows.limit]
    try:
        trial.solve(dropped, stage="feasibility")
    except InfeasibleError:
        return False
    return True


def conflicting_rows(chain: Chain, dropped: Collection[int] = NO_ROWS) -> list[int]:
    """After an infeasible solve: rows that cannot all be satisfied together with the chain's base."""
    program, rows = chain.program(dropped).without_objective(), chain.droppable_rows()

    def allows(kept: list[int]) -> bool:
        try:
            others = np.flatnonzero((rows >= 0) & ~np.isin(rows, kept))
            chain.dispatcher.solve(program.without_rows(others), "feasibility", auxiliary=True, exact=False)
        except InfeasibleError:
            return False
        return True

    return irreducible(sorted(set(rows[rows >= 0].tolist()) - set(dropped)), allows)


def conflict_in(chain: Chain) -> Conflict:
    """Of an infeasible chain: members that cannot all hold, but can without any one of them."""
    compiled, sample = chain.problem.compiled, chain.problem.declaration.sample
    bounds = compiled.program.lower, compiled.program.upper
    size = len(chain.coordinates.origin)
    usual = np.minimum(np.where(chain.coordinates.layout.is_spread, 0.0, -np.inf), bounds[0][:size])
    rows = [
        row
        for row in np.flatnonzero(chain.problem.droppable_rows < 0).tolist()
        if compiled.row_key(row)[0] not in _STRUCTURE and compiled.is_own(compiled.constraints[row])
    ]
    columns = np.flatnonzero((bounds[0][:size] > usual) | (bounds[1][:size] < np.inf)).tolist()
    items = [("constraint", row) for row in rows] + [("bound", column) for column in columns]
    usual = (usual - chain.coordinates.origin) / np.abs(chain.coordinates.lift(size).diagonal()[:size] + 1e-300)

    def only(kept: list[Item]) -> Chain:
        lower, upper, relaxed = chain.base.lower.copy(), chain.base.upper.copy(), set(items) - set(kept)
        freed = [index for kind, index in relaxed if kind == "bound"]
        lower[freed], upper[freed] = usual[freed], np.inf
        base = replace(chain.base, lower=lower, upper=upper)
        return chain.changed(base.without_rows([index for kind, index in relaxed if kind == "constraint"]))

    # Constraints that conflict among themselves are the simpler explanation, so look there first.
    everyone = range(len(sample))
    dropped = everyone if not is_feasible(chain, everyone) else ()
    found = irreducible(items, lambda kept: is_feasible(only(kept), dropped))
    conflict: Conflict = []
    for kind, index in found:
        if kind == "constraint":
            constraint = compiled.constraints[index]
            conflict.append((kind, constraint.name, " ".join(str(constraint.expr).split())))
        else:
            name = compiled.variables[index].name
            conflict.append((kind, name, f"{bounds[0][index]:g} <= {name} <= {bounds[1][index]:g}"))
    for row in () if dropped else conflicting_rows(only(found)):
        conflict.append(("observation", sample.labels[sample.positions[row]], f"y = {sample.y[row]}"))
    return conflict
