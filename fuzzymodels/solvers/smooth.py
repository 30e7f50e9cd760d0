"""A verified local optimum of a nonlinear program."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from fuzzymodels.arrays import Floats
from fuzzymodels.errors import InfeasibleError, LimitError, SolveError, UnboundedError
from fuzzymodels.solvers.convex import feasible_point, solve_convex
from fuzzymodels.solvers.limits import EXACT_GAP
from fuzzymodels.solvers.nonlinear import OBJECTIVE
from fuzzymodels.solvers.optimality import TOLERANCE, Verdict, is_feasible
from fuzzymodels.solvers.program import Program, Solution
from fuzzymodels.solvers.runner import Run, Runner

_RESTARTS = 4  # from the solver's own answer, with the objective scaled by what is left to gain
_START_SPREADS = (0.1, 1.0, 3.0, 10.0, 30.0, 100.0)  # of the other starts, around the given one
_LEAST_SIZE = 1e-4  # a restart's objective size, as a share of the largest slope
_NO_GAIN = 1e-10  # of the objective


def solve_smooth(program: Program, runner: Runner) -> Solution:
    failures: list[SolveError] = []
    for start in starts(program):
        try:
            return _improved(program, _converged(replace(program, start=start), runner), runner)
        except (LimitError, UnboundedError):
            raise
        except SolveError as error:
            if not failures:
                feasible_point(program, runner, error)
            failures.append(error)
    if not failures:
        raise SolveError("The model's functions or their slopes are undefined at every start that was tried.")
    raise without_proof(next((error for error in failures if not isinstance(error, InfeasibleError)), failures[0]))


def without_proof(claim: SolveError) -> SolveError:
    """A local solver that finds no feasible point has not shown that there is none."""
    if not isinstance(claim, InfeasibleError):
        return claim
    return SolveError(
        "The solver found no feasible point. It is a local solver, so one may still exist: give the variables "
        "starting values, or use a global solver such as SCIP."
    )


def starts(program: Program) -> Iterator[Floats]:
    """The given start, then seeded ones ever further from it; only those where all slopes are finite."""
    assert program.nonlinear
    random = np.random.default_rng(0)
    moves = (spread * random.uniform(0.5, 1.5, program.size) for spread in _START_SPREADS)
    for move in (0.0, *(sign * move for move in moves for sign in (1, -1))):
        start = np.clip(program.start + move, program.lower, program.upper)
        is_defined = np.isfinite(program.objective(start)) and np.isfinite(program.activity(start)).all()
        if is_defined and np.isfinite(program.nonlinear.jacobian(start)).all():
            yield start


def _converged(program: Program, runner: Runner) -> Solution:
    size, verdicts = None, list[Verdict]()
    for _ in range(_RESTARTS):
        try:
            run = runner.run(program, size)
        except SolveError:
            if not verdicts:
                raise
            break
        if run.answer.was_stopped:
            if is_feasible(program, run.x):
                return Solution(run.x, was_stopped=True)
            raise runner.limits.error()
        verdicts.append(verdict := _verdict(run, runner))
        if verdict.is_acceptable or _has_nothing_to_gain(verdict):
            return replace(verdict.solution, is_local=True)
        program = replace(program, start=run.x)
        steepest = np.nan_to_num(np.abs(program.gradient(run.x)), posinf=0).max()
        size = max(np.nan_to_num(verdict.residuals, posinf=0).max(), _LEAST_SIZE * steepest) or None
        size = size if verdict.error > verdict.infeasibility else _LEAST_SIZE * run.scaled.objective_size
    best = min(verdicts, key=Verdict.rank)
    if best.error <= TOLERANCE:  # where the objective tends to 0, no error is small beside it
        return replace(best.solution, is_local=True)
    raise runner.unverified(str(best))


def _verdict(run: Run, runner: Runner) -> Verdict:
    verdict = run.verdict()
    if verdict.error <= TOLERANCE or not verdict.infeasibility <= TOLERANCE:
        return verdict
    return min(verdict, runner.with_multipliers(run).verdict(), key=Verdict.rank)


def _has_nothing_to_gain(verdict: Verdict) -> bool:
    """At a flat minimum, such as that of x^4, slopes stay large beside their own terms."""
    is_curved = verdict.is_curved[verdict.errors > TOLERANCE].all()
    return bool(
        verdict.infeasibility <= TOLERANCE and is_curved and verdict.excess <= _NO_GAIN * abs(verdict.objective)
    )


def _improved(program: Program, found: Solution, runner: Runner) -> Solution:
    """If no nonlinear term binds, the optimum is that of the convex rest, which can be solved exactly."""
    assert program.nonlinear
    if found.row_duals is None or OBJECTIVE in program.nonlinear.jacobian_pattern[0]:
        return found
    if found.row_duals[program.curved_rows()].any():
        return found
    rest = program.linear_part()
    try:
        exact = solve_convex(rest, runner.helper("refinement", rest.problem_class))
    except SolveError:
        return found
    value = program.objective(found.x)
    is_better = program.objective(exact.x) < value - EXACT_GAP / 100 * abs(value)
    if is_better and is_feasible(program, exact.x):
        return Solution(exact.x, exact.row_duals, exact.bound_duals, is_local=True)
    return found
