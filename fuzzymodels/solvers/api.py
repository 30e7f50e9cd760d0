"""This module has the solver layer for models of the user's own."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from fuzzymodels.common.arrays import Floats
from fuzzymodels.common.errors import InputError
from fuzzymodels.solvers.certificate import certificate_of
from fuzzymodels.solvers.compile import Compiled, component_key
from fuzzymodels.solvers.conditioning import Frame
from fuzzymodels.solvers.config import SolverChoice
from fuzzymodels.solvers.dispatch import FIT, Solvers
from fuzzymodels.solvers.last_check import Outcome, Reading, broken_constraint, first_to_pass, last_check
from fuzzymodels.solvers.own_model import REMAINDER, needs_own_model, solve_own_model
from fuzzymodels.solvers.program import Solution
from fuzzymodels.solvers.result import Indexed, Result
from fuzzymodels.solvers.scaling import variable_scales


def solve(model: Any, solver: SolverChoice = None) -> Result:
    """Solve any Pyomo model and load its variables. A solve that finds no optimum raises and loads nothing."""
    if not hasattr(model, "component_data_objects"):
        raise InputError(f"solve takes a Pyomo model, such as estimator.build(X, y), not a {type(model).__name__}.")
    return solve_with(Solvers(solver), model)


def solve_with(solvers: Solvers, model: Any, stage: str = FIT, *, auxiliary: bool = False) -> Result:
    compiled = Compiled(model)
    if compiled.objective is None or not compiled.variables:
        raise InputError("The model needs an active objective and a variable that is not fixed.")
    given = [variable.value for variable in compiled.variables]
    try:
        return _solved(compiled, solvers, stage, auxiliary)
    except BaseException:  # The last check has loaded the variables.
        for variable, value in zip(compiled.variables, given, strict=True):
            variable.set_value(value, skip_validation=True)
        raise


@dataclass(frozen=True)
class _Solved:
    solution: Solution
    outcome: Outcome


def _solved(compiled: Compiled, solvers: Solvers, stage: str, auxiliary: bool) -> Result:
    program, choice = compiled.program, None
    if needs_own_model(compiled, solvers):
        choice = solve_own_model(compiled, solvers)
        program, solvers, stage, auxiliary = choice.program, solvers.without_time_limit(), REMAINDER, True
    origin = np.clip(0.0, program.lower, program.upper)
    with np.errstate(all="ignore"):
        guessed = variable_scales(program, origin)

    def in_units(units: Floats) -> _Solved:
        with np.errstate(all="ignore"):
            frame = Frame.around(program, origin, units, mix=False)
        found = solvers.solve(frame.program, stage, auxiliary=auxiliary)
        solution, value = frame.restored(found), compiled.sense * frame.program.objective(found.x)
        claim = solvers.claim(program.problem_class, value, solution, auxiliary=auxiliary)
        claim = replace(claim, certificate=certificate_of(replace(program, level=units), solution))
        faults = broken_constraint(compiled, solution.x, units)
        reading = Reading(compiled.objective_at(solution.x), compiled.sense, *faults)
        return _Solved(solution, last_check(choice.widened(claim) if choice else claim, reading))

    best = first_to_pass(partial(in_units, units) for units in (guessed, np.ones(program.size)))
    solution, result = best.solution, best.outcome.result
    compiled.load(solution.x)
    result.stages, result.seconds = list(solvers.stages.values()), solvers.limits.seconds
    if solution.row_duals is not None and solution.bound_duals is not None:
        duals = _own(compiled, compiled.constraints, solution.row_duals)
        result.duals = by_component((constraint, dual) for constraint, dual in duals if dual)
        filled = {"dual": duals, "rc": _own(compiled, compiled.variables, solution.bound_duals)}
        for suffix in compiled.suffixes:
            if suffix.import_enabled():
                suffix.update(filled.get(suffix.local_name, []))
    return result


def _own(compiled: Compiled, components: list[Any], duals: Floats) -> list[tuple[Any, float]]:
    pairs = zip(components, (compiled.sense * duals).tolist(), strict=True)
    return [(component, dual) for component, dual in pairs if compiled.is_own(component)]


def by_component(values: Iterable[tuple[Any, float]]) -> Indexed:
    """Return numbers that belong to Pyomo variables or constraints, as {component: {index: number}}."""
    grouped: Indexed = {}
    for data, value in values:
        name, index = component_key(data)
        grouped.setdefault(name, {})[index] = float(value) + 0.0
    return grouped


def solver_table(solver: SolverChoice = None) -> pd.DataFrame:
    """Each configured solver: whether it is installed, what it can take, and the classes that go to it."""
    solvers, rows = Solvers(solver), {}
    routes = {kind: solvers.choose(kind).spec.name for kind in solvers.config.classes if solvers.can_solve(kind)}
    for name, spec in solvers.config.solvers.items():
        backend = solvers.installed(name)
        absence = "cannot be loaded" if name in solvers.import_failures else "not installed"
        rows[name] = {
            "version": backend.version() if backend else absence,
            "handles": " ".join(spec.handles),
            "used for": " ".join(kind for kind, chosen in routes.items() if chosen == name),
            "install": "" if backend else solvers.remedy(name),
        }
    return pd.DataFrame.from_dict(rows, orient="index")
