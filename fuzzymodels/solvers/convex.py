"""This module finds the verified optimum of an LP or a convex QP, or a proof that there is none.

An answer that fails the test of optimality is solved again: for the terms that the solver could not see, and
then in a frame around that answer. A solver's claim of infeasibility or unboundedness is proven by an LP.
"""

from dataclasses import replace

import numpy as np

from fuzzymodels.common.arrays import Bools, Floats
from fuzzymodels.common.errors import InfeasibleError, LimitError, SolveError, UnboundedError
from fuzzymodels.matrices.storage import diagonal, is_dense, stacked, stored
from fuzzymodels.solvers.conditioning import Frame
from fuzzymodels.solvers.limits import EXACT_GAP
from fuzzymodels.solvers.optimality import EXACT, SUM_ERROR, TOLERANCE, Examination, Verdict, is_feasible
from fuzzymodels.solvers.program import Program, Solution, Squares
from fuzzymodels.solvers.runner import Runner
from fuzzymodels.solvers.scaling import FAR_LIMIT, constraint_sizes, variable_scales

_FRAMES, _REFINEMENTS = 6, 3
_DOMINANT = 1e4  # a multiplier this many times the largest error is settled, and would hide that error
_ZOOM = 1e4  # a zoomed frame's unit, in violations
_INTERIOR = 1e-8  # the error that is left where nothing polishes an answer
_BOX = 1e3
_WIDENING = 1e6
_REAL_SLOPE = 1e-9  # of a ray, as a share of its terms


def solve_convex(program: Program, runner: Runner, *, prove: bool = True) -> Solution:
    """`prove` is off for the LPs of the proofs themselves, which always have an optimum."""
    frame, claim = Frame.first(program), None
    best: tuple[Verdict, Frame] | None = None
    for turn in range(_FRAMES):
        try:
            verdict = _verdict(frame.program, runner)
        except SolveError as error:
            if best and best[0].is_acceptable:
                break
            if isinstance(error, LimitError):
                raise
            claim = error
            point = frame.point(feasible_point(frame.program, runner, error)) if prove else frame.origin
            if prove and has_ray(frame.program, runner):
                raise _as(UnboundedError, error, "unbounded: its objective has no optimum") from None
            frame = _after_failure(frame, point, is_wider=isinstance(error, UnboundedError) or turn % 2 == 1)
            continue
        z = verdict.solution.x
        if verdict.solution.was_stopped:
            return frame.restored(verdict.solution)
        if frame.suits(z):
            was_acceptable = best is not None and best[0].is_acceptable
            best = (verdict, frame) if best is None or verdict.rank() < best[0].rank() else best
            is_unpolished = not (is_dense(program.matrix) or verdict.solution.is_vertex)
            if verdict.is_exact or was_acceptable or (is_unpolished and verdict.holds_to(_INTERIOR, EXACT_GAP / 10)):
                break
        frame = _around(frame, verdict, zoom=turn > 0)
    if best is None and type(claim) is SolveError:
        raise claim
    if best is None or not best[0].is_acceptable:
        raise runner.unverified(str(best[0] if best else claim or "its columns are nearly dependent").rstrip("."))
    verdict, frame = best
    return frame.restored(replace(verdict.solution, excess=verdict.excess))


def _verdict(program: Program, runner: Runner) -> Verdict:
    run = runner.run(program)
    if run.answer.was_stopped:
        if not is_feasible(program, run.x):
            raise runner.limits.error() if runner.limits.is_up else runner.backend.failure("a limit", limit=True)
        return replace(run.verdict(), solution=Solution(run.x, was_stopped=True))
    if np.abs(run.x).max(initial=0) > 10 * _BOX and (near := _in_box(program, runner)):
        return near
    verdicts = [runner.with_sharp_duals(run).verdict()]
    for turn in range(_REFINEMENTS):
        last = verdicts[-1]
        if last.infeasibility > TOLERANCE or not _failing(last).any():
            break
        try:
            verdicts.append(_refined(program, last, runner, by_gain=turn > 0))
        except SolveError:
            if not last.is_acceptable:
                raise
            break
    return verdicts[0] if len(verdicts) == 1 else min(verdicts, key=Verdict.rank)


def _failing(verdict: Verdict) -> Bools:
    """Return the variables to solve for again. Beside the objective of an exact fit, no error is too small for that."""
    inexact: Bools = verdict.errors > EXACT
    return inexact if inexact.any() or verdict.is_acceptable else verdict.errors > 0


def _in_box(program: Program, runner: Runner) -> Verdict | None:
    """Return an optimum near the origin, if there is one.

    A far one, where ties let a solver wander, has lost digits.
    """
    lower, upper = (np.clip(end, program.lower, program.upper) for end in (-_BOX, _BOX))
    try:
        run = runner.with_sharp_duals(runner.run(replace(program, lower=lower, upper=upper)))
    except SolveError:
        return None
    verdict = replace(run, program=program).verdict()
    return verdict if verdict.is_acceptable else None


def _refined(program: Program, verdict: Verdict, runner: Runner, *, by_gain: bool) -> Verdict:
    """Solve for the step that removes the errors of stationarity, with those errors scaled to size 1.

    Rows and bounds with far larger multipliers are held where they are, and their part of the gradient is
    taken out. A variable of far larger curvature gets a smaller unit. With `by_gain`, an error's size is
    what it can gain, which along a curved variable is less than its slope.
    """
    x, y, z = verdict.solution.x, verdict.solution.row_duals, verdict.solution.bound_duals
    assert y is not None and z is not None
    failing = _failing(verdict)
    slopes, curvatures = verdict.residuals[failing], program.curvatures()
    size = (slopes * slopes / np.maximum(slopes, curvatures[failing]) if by_gain else slopes).max()
    held_rows = np.abs(y) * constraint_sizes(program) > _DOMINANT * size
    held = np.abs(z) > _DOMINANT * size
    errors = np.where(failing, program.gradient(x) - y @ program.matrix, 0.0)
    gradient = np.where(held, 0.0, (y * ~held_rows) @ program.matrix + z + errors)
    scale = np.sqrt(size / np.maximum(curvatures, size))
    around = program.substituted(x, diagonal(scale))
    step = replace(
        around,
        cost=gradient * scale,
        squares=around.squares and Squares(around.squares.matrix, 0 * around.squares.constant),
        offset=0.0,
        row_lower=np.where(held_rows, 0.0, np.minimum(around.row_lower, 0)),
        row_upper=np.where(held_rows, 0.0, np.maximum(around.row_upper, 0)),
        lower=np.where(held, 0.0, around.lower),
        upper=np.where(held, 0.0, around.upper),
        start=np.zeros(len(x)),
    )
    run = runner.run(step)
    if run.row_duals is None or run.answer.complaint or not run.is_sharp:
        run = runner.helper("refinement", step.problem_class).run(step)
    found = run.verdict().solution
    moved = np.where(found.x == around.lower, program.lower, x + scale * found.x)
    moved = np.clip(np.where(found.x == around.upper, program.upper, moved), program.lower, program.upper)
    assert found.row_duals is not None
    return Examination(program, moved).verdict(Solution(moved, y * held_rows + found.row_duals))


def _around(frame: Frame, verdict: Verdict, *, zoom: bool) -> Frame:
    """Return a frame with units guessed anew from the answer, or small enough that the solver sees what the answer
    breaks.
    """
    z, program = verdict.solution.x, frame.outer
    point = frame.point(z)
    if zoom and verdict.infeasibility > 0:
        sizes = constraint_sizes(frame.program)
        violation = (frame.program.row_violations(z) / np.where(sizes > 0, sizes, np.inf)).max(initial=0)
        if 0 < _ZOOM * violation < 1:
            return Frame.around(program, point, frame.scale * _ZOOM * violation)
    assert verdict.solution.row_duals is not None
    is_active = verdict.solution.row_duals[: len(program.row_lower)] != 0  # their distances are only the solver's error
    return Frame.around(program, point, variable_scales(program.without_rows(is_active), point))


def _after_failure(frame: Frame, point: Floats, *, is_wider: bool) -> Frame:
    """Return a frame with units guessed anew, or so large that the far limits come into the solver's view."""
    if not is_wider:
        return Frame.around(frame.outer, point, variable_scales(frame.outer, point))
    program = frame.program
    sizes = np.tile(np.maximum(constraint_sizes(program), np.finfo(float).eps), 2)
    limits = np.abs(
        np.concatenate([np.append(program.row_lower, program.row_upper) / sizes, program.lower, program.upper])
    )
    far = limits[(limits > FAR_LIMIT) & np.isfinite(limits)]
    return Frame.around(frame.outer, point, frame.scale * (far.min() if len(far) else _WIDENING))


def feasible_point(program: Program, runner: Runner, claim: SolveError) -> Floats:
    """Return a point that meets the linear constraints. If the least largest violation is above 0, there is none."""
    program = program.linear_part().relaxed().without_objective()
    if not (program.lower > program.upper).any():
        sizes = constraint_sizes(program)
        sizes, endless = np.where(sizes > 0, sizes, 1.0), np.full(len(sizes), np.inf)
        below = replace(program, row_upper=endless).with_rows(program.matrix, -endless, program.row_upper)
        elastic = below.with_variables(np.ones(1), np.append(sizes, -sizes)[:, None])
        found = solve_convex(elastic, runner.helper("feasibility", "LP"), prove=False).x
        if found[-1] == 0 or Examination(program, found[:-1]).infeasibility <= SUM_ERROR:
            return found[:-1]
    raise _as(InfeasibleError, claim, "infeasible: nothing satisfies all its constraints") from None


def has_ray(program: Program, runner: Runner) -> bool:
    """Tell whether some direction keeps all constraints and all quadratic terms, and lowers the cost."""
    if not program.cost.any():
        return False
    cone = Program(
        matrix=program.matrix,
        row_lower=np.where(np.isfinite(program.row_lower), 0.0, -np.inf),
        row_upper=np.where(np.isfinite(program.row_upper), 0.0, np.inf),
        lower=np.where(np.isfinite(program.lower), 0.0, -1.0),
        upper=np.where(np.isfinite(program.upper), 0.0, 1.0),
        integer=np.zeros(program.size, dtype=bool),
        start=np.zeros(program.size),
        cost=program.cost,
    )
    if curved := program.curved_parts():
        flat = stored(stacked(curved))
        cone = cone.with_rows(flat, np.zeros(flat.shape[0]), np.zeros(flat.shape[0]))
    try:
        ray = solve_convex(cone, runner.helper("feasibility", "LP"), prove=False).x
    except SolveError:
        return False
    return bool(program.cost @ ray < -_REAL_SLOPE * np.abs(program.cost) @ np.abs(ray))


def _as(kind: type[SolveError], claim: SolveError, statement: str) -> SolveError:
    """Return the solver's own words, if its claim was right."""
    return claim if isinstance(claim, kind) else kind(f"The model is {statement}.")
