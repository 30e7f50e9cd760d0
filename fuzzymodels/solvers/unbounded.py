"""Test a solver's claim that a nonlinear program is unbounded. Its iterates also run away where it is only lost.

The best point in a box suggests a ray. The claim stands if that ray stays feasible, and the objective falls along it
at a pace that does not slacken, until the numbers near the end of what floats can hold.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from fuzzymodels.common.arrays import Bools, Floats
from fuzzymodels.common.errors import SolveError
from fuzzymodels.solvers.convex import solve_convex
from fuzzymodels.solvers.optimality import SUM_ERROR, Examination, is_feasible
from fuzzymodels.solvers.program import Program
from fuzzymodels.solvers.runner import Runner

_BOXES = (10.0, 1e4)  # their half-widths
_RUNAWAY = 0.1  # a variable that crosses this share of a box may be on its way out
_ENDLESS = 1e100  # for a step, and for the objective
_STEADY = 0.999  # the least share of its last fall that the objective must fall when the step doubles
_REAL_FALL = 1e-9  # as a share of the objective's terms


class DivergedError(SolveError):
    """A solver called a program unbounded, and nothing shows that it is."""


def diverged(solver: str) -> DivergedError:
    return DivergedError(
        f"The solver {solver} ran off to huge values, but nothing shows that the objective improves without limit. "
        "Give the variables bounds, or starting values near the answer."
    )


def is_unbounded(program: Program, runner: Runner) -> bool:
    """Tell whether a feasible ray was found along which the objective falls without limit."""
    return any(_falls_for_ever(program, point, ray) for point, ray in _rays(program, runner))


def _rays(program: Program, runner: Runner) -> Iterator[tuple[Floats, Floats]]:
    assert program.nonlinear
    is_linear = ~np.isin(np.arange(program.size), program.nonlinear.jacobian_pattern[1])
    start = np.clip(program.start, program.lower, program.upper)
    for width in _BOXES:
        lower, upper = np.maximum(program.lower, start - width), np.minimum(program.upper, start + width)
        try:
            point = runner.run(replace(program, lower=lower, upper=upper), exact=False).x
            point = np.where(program.integer, np.round(point), point)
            if is_feasible(program, point):
                for may_move in (is_linear, is_linear | (np.abs(point - start) > _RUNAWAY * width)):
                    yield point, _steepest_ray(program, point, may_move, runner)
        except SolveError:
            continue  # this box suggests no ray


def _steepest_ray(program: Program, point: Floats, may_move: Bools, runner: Runner) -> Floats:
    """Return the direction that lowers the objective most, of those that approach no limit to first order."""
    cone = Program(
        matrix=Examination(program, point).jacobian,
        row_lower=np.where(np.isfinite(program.row_lower), 0.0, -np.inf),
        row_upper=np.where(np.isfinite(program.row_upper), 0.0, np.inf),
        lower=np.where(may_move & np.isinf(program.lower), -1.0, 0.0),
        upper=np.where(may_move & np.isinf(program.upper), 1.0, 0.0),
        integer=np.zeros(program.size, dtype=bool),
        start=np.zeros(program.size),
        cost=np.nan_to_num(program.gradient(point), posinf=0, neginf=0) * may_move,
    )
    return solve_convex(cone, runner.helper("feasibility", "LP"), prove=False).x


def _falls_for_ever(program: Program, start: Floats, ray: Floats) -> bool:
    if not ray.any():
        return False
    allowed = np.maximum(program.row_violations(start), 0)
    point, step, values = start, 1.0, [program.objective(start)] * 2
    while step < _ENDLESS and values[-1] > -_ENDLESS:
        point, step = start + step * ray, 2 * step
        terms = abs(program.matrix) @ np.abs(point) + np.abs(program.activity(point))
        if not (np.isfinite(terms) & (program.row_violations(point) <= allowed + SUM_ERROR * terms)).all():
            return False
        values.append(program.objective(point))
    if len(values) < 3 or not _keeps_integers(program, ray):
        return False
    fall, last_fall = -np.diff(values[-3:])
    rounding = _REAL_FALL * np.abs(program.gradient(point)) @ np.abs(point)
    return bool(last_fall >= _STEADY * fall and fall > 0 and last_fall > rounding)


def _keeps_integers(program: Program, ray: Floats) -> bool:
    steps = ray[program.integer]
    return bool((steps == np.round(steps)).all())
