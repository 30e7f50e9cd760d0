"""What every solver interface provides."""

import numpy as np

from fuzzymodels.arrays import Floats
from fuzzymodels.errors import InfeasibleError, InputError, SolveError, UnboundedError
from fuzzymodels.solvers.config import SolverSpec
from fuzzymodels.solvers.program import Program, Solution


def has_diverged(program: Program, x: Floats) -> bool:
    """Whether a solver that adds a faint pull to the origin has in truth found no optimum."""
    reach = np.abs(x).max()
    if reach < 1e5:
        return False
    gain, further_gain = (program.offset - program.objective(point) for point in (x, 10 * x))
    return bool(further_gain > 5 * gain > 1 and program.violation(10 * x) < 1e-3 * reach)


class Backend:
    """One configured solver. An instance serves one fit, in one thread."""

    finds_vertices = False  # its LP solutions are exact, so they need no polish

    def __init__(self, spec: SolverSpec) -> None:
        self.spec = spec

    def version(self) -> str | None:
        """None if the solver is not installed."""
        raise NotImplementedError

    def solve(self, program: Program, warm: bool) -> Solution:
        """The optimum of a scaled program. Any other outcome raises `self.failure(...)`."""
        raise NotImplementedError

    def options(self, program: Program, warm: bool) -> dict[str, object]:
        for_qp = self.spec.qp_options if program.problem_class == "QP" else {}
        return self.spec.options | for_qp | (self.spec.warm_start_options if warm else {})

    def bad_option(self, key: str, value: object) -> InputError:
        return InputError(f"{self.spec.name} has no option {key!r} that takes the value {value!r}.")

    def failure(self, status: str, *, infeasible: bool = False, unbounded: bool = False) -> SolveError:
        source = f"({self.spec.name}: {status})"
        if infeasible:
            return InfeasibleError(f"The model is infeasible: nothing satisfies all its constraints {source}.")
        if unbounded:
            return UnboundedError(f"The model is unbounded: its objective has no optimum {source}.")
        return SolveError(f"The solver stopped before it reached an optimum {source}.")
