"""This module finds a verified local optimum of a nonlinear program."""

import math
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

import numpy as np

from fuzzymodels.common.arrays import Floats
from fuzzymodels.common.errors import InfeasibleError, LimitError, SolveError, UnboundedError
from fuzzymodels.solvers.backend import Answer
from fuzzymodels.solvers.convex import feasible_point, solve_convex
from fuzzymodels.solvers.curvature import Surroundings
from fuzzymodels.solvers.limits import EXACT_GAP
from fuzzymodels.solvers.nonlinear import OBJECTIVE
from fuzzymodels.solvers.optimality import TOLERANCE, Verdict, is_feasible
from fuzzymodels.solvers.program import Program, Solution
from fuzzymodels.solvers.projection import on_constraints
from fuzzymodels.solvers.runner import Run, Runner
from fuzzymodels.solvers.scaling import normalised
from fuzzymodels.solvers.unbounded import diverged, is_unbounded

_RESTARTS = 4  # from the solver's own answer, with the objective scaled by what is left to gain
_START_SPREADS = (0.1, 1.0, 3.0, 10.0, 30.0, 100.0)  # of the other starts, around the given one
_LEAST_SIZE = 1e-4  # a restart's objective size, as a share of the largest slope
_NEARLY_STATIONARY = 1e-4
_NO_GAIN = 1e-10  # of the objective
_ESCAPES = 10  # from one saddle to the next


def solve_smooth(program: Program, runner: Runner) -> Solution:
    found = _local_optimum(program, runner)
    return replace(found, x=on_constraints(program, found.x))


def _local_optimum(program: Program, runner: Runner) -> Solution:
    failures: list[SolveError] = []
    if found := _near_start(program, runner):
        return _at_minimum(program, found, runner)
    for start in islice(starts(program), 1 if runner.warm else None):
        try:
            found = _converged(replace(program, start=start), runner)
        except LimitError:
            raise
        except UnboundedError:
            if is_unbounded(replace(program, start=start), runner):
                raise
            failures.append(diverged(runner.backend.spec.name))
        except SolveError as error:
            if not failures:
                feasible_point(program, runner, error)
            failures.append(error)
        else:
            return _at_minimum(program, found, runner)
    if not failures:
        raise SolveError("The model's functions or their slopes are undefined at every start that was tried.")
    raise without_proof(next((error for error in failures if not isinstance(error, InfeasibleError)), failures[0]))


def _near_start(program: Program, runner: Runner) -> Solution | None:
    """Keep a start that is a local optimum already. A cold solver would leave it, and may end at a worse one.

    A maximum or a saddle passes the same test, so the start stands only if the solver finds nothing better.
    """
    x = program.start
    was_given = runner.warm or x.any()
    if not (was_given and np.array_equal(x, next(starts(program), x + 1)) and is_feasible(program, x)):
        return None
    at_start = runner.with_multipliers(Run(program, normalised(program), Answer(x), is_sharp=True)).verdict()
    if not at_start.holds_to(_NEARLY_STATIONARY, math.inf):
        return None
    warm = replace(runner, warm=True)
    try:
        if _is_stationary(at_start):
            run = warm.run(program)
            gain = at_start.objective - program.objective(run.x)
            if gain <= _NEARLY_STATIONARY * abs(at_start.objective) or not run.meets_tolerance:
                return replace(at_start.solution, is_local=True)
        return _converged(program, warm)
    except SolveError:
        return replace(at_start.solution, is_local=True) if _is_stationary(at_start) else None


def _at_minimum(program: Program, found: Solution, runner: Runner) -> Solution:
    """A stationary point may be a maximum or a saddle. If so, step off it and solve again."""
    for _ in range(_ESCAPES):
        if not found.is_local:
            return found
        if _is_convex_at(program, found):
            return _improved(program, found, runner)
        is_minimum, better = Surroundings(program, found, runner.limits).examined()
        if is_minimum:
            return found
        if better is None:
            break
        found = _downhill_from(replace(program, start=better), runner)
    return replace(found, is_local=False, was_stopped=runner.limits.is_up)


def _downhill_from(program: Program, runner: Runner) -> Solution:
    """Return a stationary point that is no worse than the feasible start, or else that start.

    A cold solver first moves away from the bounds, and may so return to the saddle. A warm one stays near.
    """
    value = program.objective(program.start)
    for attempt in [runner] if runner.warm else [runner, replace(runner, warm=True)]:
        try:
            found = _converged(program, attempt)
        except SolveError as error:
            if isinstance(error, UnboundedError) and is_unbounded(program, runner):
                raise
            continue
        if program.objective(found.x) <= value + EXACT_GAP / 10 * abs(value):
            return found
    return Solution(program.start, was_stopped=runner.limits.is_up)


def without_proof(claim: SolveError) -> SolveError:
    """A local solver that finds no feasible point has not shown that there is none."""
    if not isinstance(claim, InfeasibleError):
        return claim
    return SolveError(
        "The solver found no feasible point. It is a local solver, so one may still exist: give the variables "
        "starting values, or use a global solver such as SCIP."
    )


def starts(program: Program) -> Iterator[Floats]:
    """Yield the given start and then seeded ones ever further from it, as far as all their slopes are finite."""
    assert program.nonlinear
    random = np.random.default_rng(0)
    moves = (spread * random.uniform(0.5, 1.5, program.size) for spread in _START_SPREADS)
    for move in (np.zeros(program.size), *(sign * move for move in moves for sign in (1, -1))):
        start = np.clip(program.start + move, program.lower, program.upper)
        is_defined = np.isfinite(program.objective(start)) and np.isfinite(program.activity(start)).all()
        if is_defined and np.isfinite(program.nonlinear.jacobian(start)).all():
            yield start


def _converged(program: Program, runner: Runner) -> Solution:
    size, verdicts, complaint = None, list[Verdict](), ""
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
            raise runner.limits.error() if runner.limits.is_up else runner.backend.failure("a limit", limit=True)
        complaint = run.answer.complaint or complaint
        verdicts.append(verdict := _verdict(run, runner))
        if _is_stationary(verdict):
            return replace(verdict.solution, is_local=True)
        program = replace(program, start=run.x)
        steepest = np.nan_to_num(np.abs(program.gradient(run.x)), posinf=0).max()
        size = max(np.nan_to_num(verdict.residuals, posinf=0).max(), _LEAST_SIZE * steepest) or None
        size = size if verdict.error > verdict.infeasibility else _LEAST_SIZE * run.scaled.objective_size
    best = min(verdicts, key=Verdict.rank)
    if best.error <= TOLERANCE:  # where the objective tends to 0, no error is small beside it
        return replace(best.solution, is_local=True)
    raise runner.unverified(f"{best} ({complaint})" if complaint else str(best))


def _verdict(run: Run, runner: Runner) -> Verdict:
    verdict = run.verdict()
    if verdict.error <= TOLERANCE or not verdict.infeasibility <= TOLERANCE:
        return verdict
    return min(verdict, runner.with_multipliers(run).verdict(), key=Verdict.rank)


def _is_stationary(verdict: Verdict) -> bool:
    """The less there is to gain, the larger a slope may be. At a flat minimum, such as that of x^4, it stays large."""
    if verdict.is_acceptable or not verdict.infeasibility <= TOLERANCE:
        return verdict.is_acceptable
    is_curved = verdict.is_curved[verdict.errors > TOLERANCE].all()
    return verdict.holds_to(_NEARLY_STATIONARY, EXACT_GAP / 10) or bool(is_curved and verdict.holds_to(1.0, _NO_GAIN))


def _is_convex_at(program: Program, found: Solution) -> bool:
    """Tell whether no nonlinear term binds. The point is then a minimum of the convex rest, and so of the whole."""
    assert program.nonlinear and found.row_duals is not None
    return OBJECTIVE not in program.nonlinear.jacobian_pattern[0] and not found.row_duals[program.curved_rows()].any()


def _improved(program: Program, found: Solution, runner: Runner) -> Solution:
    """Where no nonlinear term binds, the convex rest can be solved exactly."""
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
