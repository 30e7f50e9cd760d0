"""This module defines what every solver interface provides."""

from dataclasses import dataclass, replace
from importlib import import_module
from typing import Any

import numpy as np

from fuzzymodels.common.arrays import Floats
from fuzzymodels.common.errors import InfeasibleError, InputError, LimitError, SolveError, UnboundedError
from fuzzymodels.solvers.config import SolverSpec
from fuzzymodels.solvers.limits import Limits
from fuzzymodels.solvers.program import Program

_FAR_FROM_START = 1e5


@dataclass(frozen=True)
class Answer:
    """This is what a solver says, before any test. `complaint` is its reason if it did not finish."""

    x: Floats
    row_duals: Floats | None = None
    bound: float | None = None
    is_vertex: bool = False
    was_stopped: bool = False
    complaint: str = ""


def has_diverged(program: Program, x: Floats) -> bool:
    """Tell whether a solver that adds a faint pull to the origin has in truth found no optimum.

    If so, ten times the point is nearly as feasible, and gains many times as much.
    """
    reach = np.abs(x).max()
    if not reach > _FAR_FROM_START:
        return False
    gain, further_gain = (program.offset - program.objective(point) for point in (x, 10 * x))
    return bool(further_gain > 5 * gain > 1 and program.violation(10 * x) < reach / 1000)


def imported(name: str) -> Any:
    """Return the module, or None if it is not installed. One that is there and fails to load raises an ImportError."""
    try:
        return import_module(name)
    except Exception as error:  # a library that was built for other versions fails in many ways
        if isinstance(error, ModuleNotFoundError) and error.name == name:
            return None
        raise ImportError(f"importing {name} failed: {error}") from error


def seconds_allowed(limits: Limits, own_limit: object) -> float:
    """Return what is left of the fit's time, or a solver's own time limit if the user set a shorter one."""
    return min(limits.seconds_left, own_limit) if isinstance(own_limit, int | float) else limits.seconds_left


class Backend:
    """This is one configured solver. An instance serves one fit, in one thread."""

    def __init__(self, spec: SolverSpec) -> None:
        self.spec = spec

    def version(self) -> str | None:
        """Return None if the solver is not installed. If it is, and cannot be used, an ImportError says why."""
        raise NotImplementedError

    def solve(self, program: Program, limits: Limits, warm: bool) -> Answer:
        """Return the solver's best point of a normalised program. With none, raise `self.failure(...)`."""
        raise NotImplementedError

    def needs_guess(self, program: Program) -> bool:
        """Tell whether another solver's answer would save this one more time than it costs."""
        return False

    def is_slow_on(self, program: Program, *, auxiliary: bool) -> bool:
        """Tell whether another solver had better take the program altogether."""
        return False

    def solve_from(self, program: Program, limits: Limits, guess: Answer) -> Answer:
        return self.solve(replace(program, start=guess.x), limits, warm=True)

    def options(self, problem_class: str, warm: bool) -> dict[str, object]:
        for_qp = self.spec.qp_options if problem_class == "QP" else {}
        return self.spec.options | for_qp | (self.spec.warm_start_options if warm else {})

    def bad_option(self, key: str, value: object) -> InputError:
        return InputError(f"{self.spec.name} has no option {key!r} that takes the value {value!r}.")

    def failure(
        self, status: str, *, infeasible: bool = False, unbounded: bool = False, limit: bool = False
    ) -> SolveError:
        source = f"({self.spec.name}: {status})"
        if infeasible:
            return InfeasibleError(f"The model is infeasible: nothing satisfies all its constraints {source}.")
        if unbounded:
            return UnboundedError(f"The model is unbounded: its objective has no optimum {source}.")
        return (LimitError if limit else SolveError)(f"The solver stopped before it reached an optimum {source}.")
