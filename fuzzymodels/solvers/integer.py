"""This module verifies the point and the bound of a solver that branches on integers or on nonlinear terms.

The integers are then fixed, and what remains is solved and verified. That gives duals, and shows whether a
big M leaked through the integrality tolerance, or a guessed scale hid a cost.
"""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from fuzzymodels.common.arrays import Floats
from fuzzymodels.common.errors import InfeasibleError, LimitError, SolveError, SolverUnavailableError, UnboundedError
from fuzzymodels.matrices.storage import diagonal
from fuzzymodels.solvers.branching import Box, BranchAndBound, branch_on_integers
from fuzzymodels.solvers.conditioning import Frame
from fuzzymodels.solvers.convex import feasible_point, solve_convex
from fuzzymodels.solvers.limits import EXACT_GAP, OPTIMAL_GAP
from fuzzymodels.solvers.optimality import is_feasible
from fuzzymodels.solvers.program import Program, Solution, Source
from fuzzymodels.solvers.runner import Run, Runner
from fuzzymodels.solvers.scaling import variable_scales
from fuzzymodels.solvers.smooth import solve_smooth, starts, without_proof
from fuzzymodels.solvers.unbounded import diverged, is_unbounded

_ATTEMPTS = 3
_INTEGRAL = 1e-4
_VISIBLE = 1e-2  # an optimum that is a smaller share of the objective's size may be blurred by tolerances
_WIDEST_COSTS = 1e12
_MOST_NODES = 2000  # of our own branching


class _LeakError(SolveError):
    """A solver's point is feasible only within its integrality tolerance."""


def solve_branched(program: Program, runner: Runner) -> Solution:
    frame, size = Frame.first(program), None
    best: Solution | None = None
    claims: list[SolveError] = []
    for _ in range(_ATTEMPTS):
        try:
            run = runner.run(frame.program, size)
            found = _with_integers_fixed(program, frame.point(run.x), runner)
        except SolveError as error:
            if best is None and isinstance(error, LimitError):
                raise
            if best is not None or (claims and type(error) is type(claims[0])):
                break
            claims.append(error)
            point = _relaxed_point(program, runner, error)
            frame = Frame.around(program, point, variable_scales(program, point))
            continue
        value = program.objective(found.x)
        if best is None or value <= program.objective(best.x):
            best = found
        excess = _excess(program.objective(best.x), run, runner)
        is_contradicted = excess is not None and excess < 0
        best = replace(best, excess=None if is_contradicted else excess, was_stopped=run.answer.was_stopped)
        if best.was_stopped:
            return best
        if is_contradicted or not frame.suits(run.x):
            frame, size = Frame.around(replace(program, start=best.x), best.x, variable_scales(program, best.x)), None
        elif size is not None or (size := _smaller_size(value, run)) is None:
            break
    return _concluded(program, runner, best, claims)


def _concluded(program: Program, runner: Runner, best: Solution | None, claims: list[SolveError]) -> Solution:
    """Where the solver broke down or a big M leaked, and the relaxation is convex, branch here."""
    if best is not None:
        allowed = max(OPTIMAL_GAP, runner.limits.gap or 0) * abs(program.objective(best.x))
        if program.nonlinear or best.excess is None or best.excess <= allowed:
            return best
    elif isinstance(claims[0], UnboundedError) and (program.nonlinear or runner.is_named):
        # A linear program comes here only with a bounded relaxation, which refutes the claim.
        raise claims[0] if program.nonlinear and is_unbounded(program, runner) else diverged(runner.backend.spec.name)
    elif program.nonlinear:
        raise _unless_refuted(program, claims[0]) if runner.backend.spec.is_global else without_proof(claims[0])
    elif isinstance(claims[0], InfeasibleError) or (runner.is_named and not isinstance(claims[0], _LeakError)):
        raise claims[0]
    return branched_here(program, runner, best)


def _unless_refuted(program: Program, claim: SolveError) -> SolveError:
    """A global solver calls a model infeasible where a term is undefined at a bound, as log x is at 0."""
    points = (np.where(program.integer, np.round(start), start) for start in starts(program))
    if isinstance(claim, InfeasibleError) and any(is_feasible(program, point) for point in points):
        return SolveError("The solver called the model infeasible, which it is not. Is a term undefined at a bound?")
    return claim


def _with_integers_fixed(program: Program, x: Floats, runner: Runner) -> Solution:
    rounded = np.where(program.integer, np.round(x), x)
    if np.abs(rounded - x).max() > _INTEGRAL:
        raise SolverUnavailableError(
            f"{runner.backend.spec.name} ignores integer variables. Use a solver that takes them."
        )
    fixed = program.with_fixed(program.integer, rounded)
    try:
        if fixed.is_convex:
            found = solve_convex(fixed, runner.helper("fixed integers", fixed.problem_class).without_time_limit())
            source = found.source or Source(fixed, found, diagonal(np.ones(program.size)))
            found = replace(found, source=source)
        elif is_feasible(program, rounded):
            found = Solution(rounded)
        else:
            found = Solution(solve_smooth(fixed, runner.helper("fixed integers", "NLP").without_time_limit()).x)
    except (InfeasibleError, SolverUnavailableError):
        found = None
    if found is None or not is_feasible(program, found.x):
        name = runner.backend.spec.name
        raise _LeakError(f"{name} reported an optimum that breaks a constraint. A smaller big-M constant may help.")
    return found


def _excess(value: float, run: Run, runner: Runner) -> float | None:
    """The result is negative if the verified value contradicts the solver's bound."""
    if run.bound is None or (run.program.nonlinear and not runner.backend.spec.is_global):
        return None
    excess, noise = value - run.bound, EXACT_GAP * run.scaled.objective_size
    if excess < -noise - 10 * EXACT_GAP * abs(value):
        return excess
    return 0.0 if max(excess, abs(value)) <= noise else max(excess, 0.0)


def _smaller_size(value: float, run: Run) -> float | None:
    """Return an objective size at which the solver can tell this value from others, or None if it could already."""
    size, costs = run.scaled.objective_size, np.abs(run.program.cost)
    smaller = abs(value) if abs(value) > size / _WIDEST_COSTS else costs[costs > 0].min(initial=size)
    return max(smaller, size / _WIDEST_COSTS) if smaller < _VISIBLE * size else None


def _relaxed_point(program: Program, runner: Runner, claim: SolveError) -> Floats:
    """Return a point of the relaxation, to guess scales from. Raise if that proves the solver's claim."""
    if program.nonlinear:
        feasible_point(program, runner, claim)
        return program.start
    relaxed = program.relaxed()
    try:
        return solve_convex(relaxed, runner.helper("feasibility", relaxed.problem_class)).x
    except UnboundedError:
        solve_branched(program.without_objective(), runner)
        raise


def branched_here(program: Program, runner: Runner, known: Solution | None = None) -> Solution:
    """Every node is verified, so no tolerance lets a big M leak."""
    helper, tree = (
        runner.helper("branching", program.relaxed().problem_class),
        BranchAndBound[Box, Solution](runner.limits),
    )
    if known is not None:
        tree.offer(program.objective(known.x), known)

    def relaxed_optimum(node: Program) -> tuple[float, Floats]:
        x = solve_convex(node, helper).x
        return program.objective(x), x

    def try_integers(x: Floats) -> None:
        with suppress(_LeakError):
            found = _with_integers_fixed(program, x, runner)
            tree.offer(program.objective(found.x), found)

    best, excess = branch_on_integers(program, tree, relaxed_optimum, try_integers, _MOST_NODES)
    return replace(best, excess=excess)
