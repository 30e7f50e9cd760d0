"""Send each program to the solver of its class, and record which solver took each stage."""

from copy import copy
from dataclasses import replace
from itertools import chain

import numpy as np

from fuzzymodels.common.arrays import Floats
from fuzzymodels.common.errors import LimitError, SolveError, SolverUnavailableError
from fuzzymodels.solvers.backend import Backend
from fuzzymodels.solvers.config import SolverChoice, load_config
from fuzzymodels.solvers.convex import solve_convex
from fuzzymodels.solvers.highs import Highs
from fuzzymodels.solvers.integer import branched_here, solve_branched
from fuzzymodels.solvers.interior import Piqp
from fuzzymodels.solvers.ipopt import Ipopt
from fuzzymodels.solvers.last_check import Claim
from fuzzymodels.solvers.limits import AT_THE_LIMIT, Limits
from fuzzymodels.solvers.program import Program, Solution
from fuzzymodels.solvers.pyomo_solver import PyomoSolver
from fuzzymodels.solvers.result import Stage
from fuzzymodels.solvers.runner import Runner
from fuzzymodels.solvers.smooth import solve_smooth, starts

_BACKENDS: dict[str, type[Backend]] = {
    "highspy": Highs,
    "cyipopt": Ipopt,
    "casadi": Ipopt,
    "piqp": Piqp,
    "pyomo": PyomoSolver,
}
FIT = "fit"


class Solvers:
    """This class solves the programs of one fit, within that fit's limits."""

    def __init__(self, solver: SolverChoice = None) -> None:
        self.config = load_config(solver)
        self.limits = Limits(self.config.time_limit, self.config.gap, self.config.log)
        self.stages: dict[tuple[str, str, str], Stage] = {}
        self.main_stage = FIT
        self._backends: dict[str, Backend | None] = {}
        self.import_failures: dict[str, str] = {}
        if (name := self.config.use) and not self.installed(name):
            state = "cannot be loaded" if name in self.import_failures else "is not installed"
            raise self.unavailable(f"Solver {name} {state}.", [name])

    def installed(self, name: str) -> Backend | None:
        if name not in self._backends:
            spec = self.config.solvers[name]
            backend = _BACKENDS[spec.interface](spec)
            try:
                self._backends[name] = backend if backend.version() else None
            except ImportError as error:
                self._backends[name], self.import_failures[name] = None, str(error)
        return self._backends[name]

    def choose(self, problem_class: str, *, auxiliary: bool = False) -> Backend:
        """Return the solver for a class. Only an auxiliary step may go past a named solver that cannot take it."""
        names, named = self.config.classes[problem_class], self.config.use
        if named and problem_class in self.config.solvers[named].handles:
            names = [named]
        elif named and not auxiliary:
            raise SolverUnavailableError(
                f"The model's class is {problem_class}, which {named} cannot take. "
                f"Use {' or '.join(names) or 'another solver'}, or name no solver."
            )
        for name in names:
            if backend := self.installed(name):
                return backend
        raise self.unavailable(f"The model's class is {problem_class}; no installed solver takes it.", names)

    def starter(self, problem_class: str) -> Backend | None:
        """Return the solver that is quickest on wide problems, if it is installed and takes the class."""
        backend = self.installed(self.config.start) if self.config.start else None
        return backend if backend and problem_class in backend.spec.handles else None

    def can_solve(self, problem_class: str) -> bool:
        try:
            self.choose(problem_class)
        except SolverUnavailableError:
            return False
        return True

    def by_class(self) -> "Solvers":
        """Return solvers with the same record of stages, and with no solver named."""
        other = copy(self)
        other.config = replace(self.config, use=None)
        return other

    def for_stage(self, stage: str) -> "Solvers":
        """Return the solvers for a stage before the fit proper, which is recorded by that name and goes by class."""
        other = self.by_class()
        other.main_stage = stage
        return other

    def without_time_limit(self) -> "Solvers":
        """Return the solvers without the time limit, for the few steps that finish the best point so far."""
        other = copy(self)
        other.limits = self.limits.without_time_limit()
        return other

    def solve(
        self, program: Program, stage: str = FIT, *, auxiliary: bool = False, warm: bool = False, exact: bool = True
    ) -> Solution:
        """Return the verified optimum of a program whose variables have a size of about 1.

        At a limit, it is the best feasible point so far. `warm` says that the start is nearly optimal.
        Without `exact`, as in a step of a search, any point that the solver finds feasible is enough.
        """
        backend = self.choose(program.problem_class, auxiliary=auxiliary)
        if not self.config.use and backend.is_slow_on(program, auxiliary=auxiliary):
            backend = self.starter("QP") or backend
        runner = replace(self.runner(backend, stage, program.problem_class), warm=warm)
        with np.errstate(all="ignore"):  # far trial points overflow, and the tests reject them
            if not exact and program.integer.any() and program.is_quadratic and not program.nonlinear:
                return branched_here(program, runner)  # a search's are small, and SCIP is slow to start
            if not exact and (rough := _rough(program, runner)):
                return rough
            if program.is_convex:
                return self._solve_convex(program, runner, stage, may_move=auxiliary or not self.config.use)
            if program.integer.any() or backend.spec.is_global:
                return solve_branched(program, runner)
            return solve_smooth(program, runner)

    def _solve_convex(self, program: Program, runner: Runner, stage: str, *, may_move: bool) -> Solution:
        """Where a solver breaks down, the class's other solvers try. Only a proof or a limit ends the matter."""
        kind, failure = program.problem_class, None
        others = (
            self.installed(name) for name in dict.fromkeys([*self.config.classes[kind], self.config.start]) if name
        )
        usable = (other for other in others if other and other is not runner.backend and kind in other.spec.handles)
        for each in chain([runner], (self.runner(other, stage, kind) for other in usable if may_move)):
            try:
                return solve_convex(program, each)
            except SolveError as error:
                if type(error) is not SolveError or not may_move:
                    raise
                failure = failure or error
        assert failure is not None
        raise failure

    def guess(self, program: Program) -> Floats | None:
        """Return a quick, unverified optimum of a wide LP or QP, and None for any other program."""
        starter = self.starter(program.problem_class)
        if starter is None or not self.choose(program.problem_class).needs_guess(program):
            return None
        try:
            run = self.runner(starter, "start", program.problem_class).run(program, exact=False)
        except SolveError:
            return None
        return None if run.answer.complaint else run.x

    def runner(self, backend: Backend, stage: str, problem_class: str) -> Runner:
        key = self.main_stage if stage == FIT else stage, backend.spec.name, problem_class

        def helper(step: str, kind: str) -> Runner:
            return self.runner(self.by_class().choose(kind), step, kind)  # the default solver gives exact duals

        def starter() -> Runner | None:
            other = self.starter(problem_class)
            return None if other is None or other is backend else self.runner(other, "start", problem_class)

        is_named = backend.spec.name == self.config.use
        return Runner(backend, self.limits, lambda: self.stages.setdefault(key, Stage(*key)), helper, starter, is_named)

    def claim(self, problem_class: str, objective: float, solution: Solution, *, auxiliary: bool = False) -> Claim:
        """Return what the solver says of a solution, whose objective is given in the user's own sense."""
        ran = [solver for stage, solver, kind in self.stages if (stage, kind) == (FIT, problem_class)]
        solver = ran[-1] if ran else self.choose(problem_class, auxiliary=auxiliary).spec.name
        claim = Claim(solver, problem_class, objective, solution.excess, is_local=solution.is_local)
        if solution.was_stopped:
            return replace(claim, message=AT_THE_LIMIT if self.limits.is_up else "stopped at a solver's own limit")
        if solution.excess is None and not solution.is_local:
            is_local_solver = problem_class == "NLP" and not self.config.solvers[solver].is_global
            lacking = "a point that is not shown to be a minimum" if is_local_solver else "no bound that holds"
            return replace(claim, shortfall=f"{solver} gave {lacking}")
        return claim

    def record_own(self, stage: str, algorithm: str, problem_class: str) -> Stage:
        """Return the record of work that runs in this package, and not on a solver."""
        return self.stages.setdefault((stage, algorithm, problem_class), Stage(stage, algorithm, problem_class))

    def remedy(self, name: str) -> str:
        """Return how to get a solver that cannot be used, after the reason if it is there and does not load."""
        install = self.config.solvers[name].install
        return f"{self.import_failures[name]}. To reinstall it: {install}" if name in self.import_failures else install

    def unavailable(self, problem: str, names: list[str]) -> SolverUnavailableError:
        remedies = [f"For {name}: {self.remedy(name)}" for name in names]
        return SolverUnavailableError(" ".join([problem, "; ".join(remedies)]).strip())


def _rough(program: Program, runner: Runner) -> Solution | None:
    """Run once, and take a point at the solver's word. None leaves the matter to a verified solve."""
    if program.nonlinear:
        program = replace(program, start=next(starts(program), program.start))
    try:
        run = runner.run(program, exact=False)
    except SolveError as error:
        if isinstance(error, LimitError):
            raise
        return None
    x = np.where(program.integer, np.round(run.x), run.x)
    return Solution(x) if run.meets_tolerance else None
