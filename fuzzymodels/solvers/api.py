"""The solver layer for models of the user's own."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from fuzzymodels.errors import InputError
from fuzzymodels.solvers.compile import Compiled, component_key
from fuzzymodels.solvers.config import SolverChoice
from fuzzymodels.solvers.dispatch import FIT, Dispatcher
from fuzzymodels.solvers.matrices import diagonal
from fuzzymodels.solvers.result import Indexed, Result
from fuzzymodels.solvers.scaling import variable_scales


def solve(model: Any, solver: SolverChoice = None) -> Result:
    """Solve any Pyomo model and load its variables. A solve that finds no optimum raises and loads nothing."""
    return solve_with(Dispatcher(solver), model)


def solve_with(dispatcher: Dispatcher, model: Any, stage: str = FIT, *, auxiliary: bool = False) -> Result:
    compiled = Compiled(model)
    if compiled.objective is None or not compiled.variables:
        raise InputError("The model needs an active objective and a variable that is not fixed.")
    program = compiled.program
    scale = variable_scales(program, np.empty(0))
    solution = dispatcher.solve(program.substituted(0 * scale, diagonal(scale)), stage, auxiliary=auxiliary)
    result = dispatcher.result(program.problem_class, compiled.objective_at(scale * solution.x), auxiliary=auxiliary)
    if solution.row_duals is not None:
        duals = zip(compiled.constraints, compiled.sense * solution.row_duals, strict=True)
        result.duals = by_component((constraint, dual) for constraint, dual in duals if dual)
    return result


def by_component(values: Iterable[tuple[Any, float]]) -> Indexed:
    """Numbers that belong to Pyomo variables or constraints, as {component: {index: number}}."""
    grouped: Indexed = {}
    for data, value in values:
        name, index = component_key(data)
        grouped.setdefault(name, {})[index] = float(value) + 0.0
    return grouped


def solver_table(solver: SolverChoice = None) -> pd.DataFrame:
    """Each configured solver: whether it is installed, what it can take, and the classes that go to it."""
    dispatcher, rows = Dispatcher(solver), {}
    routes = {
        kind: dispatcher.choose(kind).spec.name for kind in dispatcher.config.classes if dispatcher.can_solve(kind)
    }
    for name, spec in dispatcher.config.solvers.items():
        backend = dispatcher.installed(name)
        rows[name] = {
            "version": backend.version() if backend else "not installed",
            "handles": " ".join(spec.handles),
            "used for": " ".join(kind for kind, chosen in routes.items() if chosen == name),
            "install": "" if backend else spec.install,
        }
    return pd.DataFrame.from_dict(rows, orient="index")
