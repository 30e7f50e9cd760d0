"""Hand the user's own named model to a solver, where it holds what a Program cannot: SOS and suffixes.

That solve only chooses the integers and the members of each special ordered set. What remains is an ordinary
program, which is solved and verified like any other.
"""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyomo.core as pyo

from fuzzymodels.common.arrays import Floats
from fuzzymodels.common.errors import InfeasibleError, InputError, LimitError, SolveError, UnboundedError
from fuzzymodels.solvers.compile import Compiled
from fuzzymodels.solvers.dispatch import FIT, Solvers
from fuzzymodels.solvers.kinks import without_kinks
from fuzzymodels.solvers.last_check import Claim
from fuzzymodels.solvers.limits import EXACT_GAP
from fuzzymodels.solvers.program import Program
from fuzzymodels.solvers.pyomo_solver import PyomoSolver
from fuzzymodels.solvers.smooth import without_proof
from fuzzymodels.solvers.unbounded import diverged

REMAINDER = "fixed integers"  # the stage that solves what remains
FILLED_SUFFIXES = ("dual", "rc")  # these get their values from the verified solution


@dataclass(frozen=True)
class Choice:
    """This is what the solver made of the user's model, and the program that remains."""

    program: Program
    solver: str
    problem_class: str
    bound: float | None
    sense: float

    def widened(self, claim: Claim) -> Claim:
        """Turn the claim for the remaining program into one for the whole model."""
        claim = replace(claim, solver=self.solver, problem_class=self.problem_class)
        if not self.problem_class.startswith("MI"):
            return claim
        excess = np.nan if self.bound is None else self.sense * (claim.objective - self.bound)
        is_believed = excess >= -10 * EXACT_GAP * abs(claim.objective)
        return replace(claim, excess=max(excess, 0.0) if is_believed else None, is_local=False)


def needs_own_model(compiled: Compiled, solvers: Solvers) -> bool:
    if compiled.special_sets:
        return True
    names = {suffix.local_name for suffix in compiled.suffixes if suffix.direction != pyo.Suffix.LOCAL}
    if not names - set(FILLED_SUFFIXES):
        return False
    if "sosno" in names:
        raise InputError("The suffix sosno cannot be verified: state the sets with pyo.SOSConstraint.")
    # Other suffixes are hints to a solver or reports from it, and change no optimum.
    return isinstance(solvers.choose(compiled.program.problem_class), PyomoSolver)


def solve_own_model(compiled: Compiled, solvers: Solvers) -> Choice:
    program = compiled.program
    is_discrete = program.integer | bool(compiled.special_sets)
    problem_class = replace(program, integer=is_discrete).problem_class
    backend = _backend(compiled, solvers, problem_class)
    record, started = solvers.runner(backend, FIT, problem_class).record(), time.perf_counter()
    solvers.limits.say(f"{FIT} on {backend.spec.name} ({problem_class}). The solver has your own model, unscaled.")
    try:
        with without_kinks(compiled.model), _unfilled(compiled.suffixes):
            answer = backend.solve_model(compiled.model, compiled.variables, problem_class, solvers.limits)
    except InfeasibleError as claim:
        raise without_proof(claim) if program.nonlinear and not backend.spec.is_global else claim from None
    except UnboundedError:
        raise diverged(backend.spec.name) from None
    except LimitError as error:
        raise solvers.limits.error() if solvers.limits.is_up else error from None
    finally:
        record.solves += 1
        record.seconds += time.perf_counter() - started
    x = np.clip(np.where(program.integer, np.round(answer.x), answer.x), program.lower, program.upper)
    is_zero = np.zeros(program.size, dtype=bool)
    for special in compiled.special_sets:
        is_zero[_outside_window(compiled, special, x)] = True
    if (program.lower[is_zero] > 0).any() or (program.upper[is_zero] < 0).any():
        raise SolveError(f"{backend.spec.name} reported an optimum that breaks an SOS constraint.")
    remaining = program.with_fixed(program.integer | is_zero, np.where(is_zero, 0.0, x))
    has_bound = answer.bound is not None and np.isfinite(answer.bound)
    bound = answer.bound if has_bound and (backend.spec.is_global or not program.nonlinear) else None
    return Choice(remaining, backend.spec.name, problem_class, bound, compiled.sense)


def _backend(compiled: Compiled, solvers: Solvers, problem_class: str) -> PyomoSolver:
    config = solvers.config
    if compiled.special_sets:
        able = [name for name, spec in config.solvers.items() if spec.takes_sos and problem_class in spec.handles]
        names = [config.use] if config.use else [*config.classes[problem_class], *able]
        backends = (solvers.installed(name) for name in names if name in able)
        backend = next(filter(None, backends), None)
    else:
        able, backend = [], solvers.choose(problem_class)
    if not isinstance(backend, PyomoSolver):
        who = f"{config.use} cannot take" if config.use else "no installed solver takes"
        raise solvers.unavailable(f"The model has an SOSConstraint, which {who}.", able)
    return backend


def _outside_window(compiled: Compiled, special: Any, x: Floats) -> list[int]:
    """Return the columns of a special ordered set that must stay 0, given where x has its largest members."""
    members = [variable for variable, _ in sorted(special.get_items(), key=lambda item: item[1])]
    columns = [None if variable.fixed else compiled.columns([variable])[0] for variable in members]
    # A member that is fixed away from 0 must be inside.
    if_fixed = [np.inf if variable.value else 0.0 for variable in members]
    sizes = [size if column is None else abs(x[column]) for size, column in zip(if_fixed, columns, strict=True)]
    first = max(range(len(sizes)), key=lambda start: sum(sizes[start : start + special.level]))
    return [column for column in columns[:first] + columns[first + special.level :] if column is not None]


@contextmanager
def _unfilled(suffixes: list[Any]) -> Iterator[None]:
    """Solvers that have no duals fail when they are asked for them."""
    asked = [(suffix, suffix.direction) for suffix in suffixes if suffix.local_name in FILLED_SUFFIXES]
    for suffix, _ in asked:
        suffix.direction = pyo.Suffix.LOCAL
    try:
        yield
    finally:
        for suffix, direction in asked:
            suffix.direction = direction
