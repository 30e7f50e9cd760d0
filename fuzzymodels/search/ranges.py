"""Find the lowest and the highest value that each variable of a response takes over all optima."""

from collections.abc import Hashable, Mapping

import numpy as np

from fuzzymodels.common.errors import InputError
from fuzzymodels.declaration.model import Declaration
from fuzzymodels.engine.reduced import ReducedProblem
from fuzzymodels.engine.ties import FAR, Goal, free_directions
from fuzzymodels.solvers.dispatch import Solvers

Estimates = Mapping[tuple[Hashable, str], float]
Ranges = dict[tuple[Hashable, str], tuple[float, float]]
# In units of a variable's largest slope in the scaled ones:
_MOVES, _SAME, _STILL_GOING = 1e-9, 1e-7, 1e-6


def ranges_over_optima(declaration: Declaration, solvers: Solvers, estimates: Estimates) -> Ranges:
    reduced, dropped = ReducedProblem.of(declaration, solvers), declaration.exempt
    if not reduced.base.is_convex or reduced.choice:
        kind = reduced.choice.problem_class if reduced.choice else reduced.problem_class
        if kind not in ("LP", "QP"):
            raise InputError(f"Ranges over all optima need an LP or a convex QP, not {kind}.")
    keys = reduced.problem.declaration.response.keys
    optimum, slopes = reduced.solve(dropped), reduced.coordinates.lift(len(keys))[:-1, :-1]
    source = optimum.solution.source
    free = (
        source.basis @ free_directions(source.program, source.solution)
        if source
        else free_directions(optimum.program, optimum.solution)
    )
    reach = np.abs(slopes).max(axis=1)
    movement = np.abs(slopes @ free[: len(keys)]).max(axis=1, initial=0)

    def extreme(column: int, sign: int, distance: float) -> float:
        goal = Goal(sign * slopes[[column]], reach=distance)
        return float(reduced.coordinates.variables(reduced.solve(dropped, lambda: [goal], strict=True).z)[column])

    def end(column: int, sign: int, estimate: float) -> float:
        if movement[column] <= _MOVES * reach[column]:
            return estimate
        # A true end stays put when the search may go ten times as far.
        near, far = extreme(column, sign, FAR / 10), extreme(column, sign, FAR)
        if abs(far - near) > _STILL_GOING * reach[column] + abs(near - estimate) / 1000:
            return -sign * np.inf
        return near if abs(near - estimate) > _SAME * reach[column] else estimate

    columns = {("" if index is None else index, name): column for column, (name, index) in enumerate(keys)}
    return {key: (end(columns[key], 1, value), end(columns[key], -1, value)) for key, value in estimates.items()}
