"""This module goes from a reduced problem to the reported fit: the tie-break, the user's units, and the duals."""

from collections.abc import Collection, Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from fuzzymodels.common.arrays import Bools, Floats, Ints
from fuzzymodels.common.errors import SolveError, SolverUnavailableError
from fuzzymodels.data.linear import Linear
from fuzzymodels.declaration.changes import refuse_disagreement
from fuzzymodels.engine.coordinates import SMALLEST_UNIT
from fuzzymodels.engine.fit import Fit
from fuzzymodels.engine.optimum import Optimum
from fuzzymodels.engine.problem import WHOLE, CurvedRelation, Relation
from fuzzymodels.engine.reduced import NO_ROWS, Goals, ReducedProblem
from fuzzymodels.engine.ties import Goal
from fuzzymodels.matrices.storage import column_of, row_sizes, scaled_rows
from fuzzymodels.solvers.api import by_component
from fuzzymodels.solvers.limits import AT_THE_LIMIT
from fuzzymodels.solvers.nonlinear import OBJECTIVE
from fuzzymodels.solvers.result import Indexed
from fuzzymodels.solvers.scaling import constraint_sizes

_ZOOMS, _BLURRED = 3, 1e-3  # a fit whose typical error is a smaller share of the unit is solved again
_TIGHT = 1e-7
_SAMPLED = 5000


def fit_of(reduced: ReducedProblem, dropped: Collection[int] = NO_ROWS) -> Fit:
    optimum = zoomed_optimum(reduced, dropped, partial(tie_breaks, reduced))
    if not optimum.reduced.base.is_convex:
        optimum = _with_least_spreads(optimum, dropped)
    problem, coordinates = reduced.problem, reduced.coordinates
    if dropped or problem.declaration.most_exempt:
        problem = replace(problem, declaration=problem.declaration.exempting(dropped))
    x, found = coordinates.variables(optimum.z), problem.compiled.sense * optimum.value
    claim = replace(
        reduced.solvers.claim(reduced.problem_class, found, optimum.solution, auxiliary=reduced.is_auxiliary),
        rounding=reduced.reporting_noise,
        defect=optimum.tie_failure,
        certificate=optimum.certificate(x, optimum.z),
    )
    predictor = problem.declaration.response.predictor(x, coordinates.noise)
    claim = reduced.choice.widened(claim) if reduced.choice else claim
    fit = Fit(problem.declaration, predictor, problem, x, coordinates.units, claim, _duals(optimum))
    if problem.path == WHOLE:
        problem.compiled.load(x)
        refuse_disagreement(problem.compiled.model, problem.declaration.response, fit.fitted)
    return fit


def fit_after_search(
    reduced: ReducedProblem, best: Optimum, excess: float | None, dropped: Collection[int] = NO_ROWS
) -> Fit:
    """Return the fit at the best optimum of a search on `reduced`, which may exceed the true one by `excess`."""
    fit, is_late = fit_of(best.reduced.without_time_limit(), dropped), reduced.solvers.limits.is_up
    if reduced.choice is None:
        solver = reduced.solvers.choose(reduced.problem_class).spec.name
        fit = fit.claiming(solver=solver, excess=excess, is_local=best.solution.is_local and not is_late)
    return fit.claiming(shortfall=AT_THE_LIMIT) if is_late else fit


def tie_breaks(reduced: ReducedProblem) -> Iterator[Goal]:
    """Yield the goals: centres closest to y's in least squares; then the least spreads, where the objective ignores
    them; then the least norm, in units of the columns.
    """
    coordinates, response = reduced.coordinates, reduced.problem.declaration.response
    if response.output is None:
        return
    table, size = response.sample.table, len(response.keys)
    error = response.output.center - Linear.of_data(table.y.center, table, size)
    errors = coordinates.scaled(error.tabulated()).factor()
    yield Goal(errors[:, :-1], column_of(errors, -1))
    if (idle := _idle_spreads(reduced)).any():
        yield Goal(idle[None, :])
    sized = scaled_rows(coordinates.affine(size), coordinates.column_sizes)
    yield Goal(sized[:, :-1], column_of(sized, -1))


def _in_objective(reduced: ReducedProblem) -> Bools:
    base = reduced.base
    involved: Bools = (base.cost != 0) | (base.curvatures() > 0)
    if base.nonlinear:
        functions, columns = base.nonlinear.jacobian_pattern
        involved[columns[functions == OBJECTIVE]] = True
    for rows in reduced.summed:
        involved[: rows.size] |= bool(rows.cost) & (row_sizes(rows.error.form.T)[:-1] > 0)
    return involved


def _idle_spreads(reduced: ReducedProblem) -> Floats:
    """Return the total spread's slopes in the scaled spreads that the objective does not involve."""
    output, is_spread = reduced.problem.declaration.response.output, reduced.coordinates.layout.is_spread
    is_idle = is_spread & ~_in_objective(reduced)[: len(is_spread)]
    if output is None or not is_idle.any():
        return np.zeros(len(is_spread))
    slopes: Floats = reduced.coordinates.scaled(output.spread.tabulated()).total()[:-1] * is_idle
    return slopes


def _with_least_spreads(optimum: Optimum, dropped: Collection[int]) -> Optimum:
    """A nonlinear model has no tie-break, and its solver leaves a spread of no cost anywhere in its range."""
    reduced, z = optimum.reduced, optimum.z
    slopes = _idle_spreads(reduced)
    if not slopes.any():
        return optimum
    is_held = _in_objective(reduced)
    is_held[: len(slopes)] |= slopes == 0
    rest = reduced.with_fixed(is_held, z)
    rest = rest.changed(replace(rest.base.with_objective(slopes), start=z[: rest.base.size]))
    try:
        return replace(optimum, z=rest.solve(dropped, stage="tie-break").z)
    except (SolveError, SolverUnavailableError) as error:
        return replace(optimum, tie_failure=f"spreads of no cost may be wider than they need be. {error}")


def zoomed_optimum(reduced: ReducedProblem, dropped: Collection[int] = NO_ROWS, goals: Goals = tuple) -> Optimum:
    """Return the optimum, after restating the problem in finer units where that matters.

    A search does this at its root.
    """
    optimum = reduced.solve(dropped, goals)
    may_be_coarse = bool(dropped) or any(rows.cost for rows in reduced.summed) or reduced.coordinates.is_at_zero
    if not (may_be_coarse and reduced.base.is_convex and reduced.can_restate):
        return optimum
    for _ in range(_ZOOMS):
        if not _zoom_in(reduced, optimum.z, dropped):
            break
        optimum = reduced.without_time_limit().solve(dropped, goals)
    return optimum


def _zoom_in(reduced: ReducedProblem, z: Floats, dropped: Collection[int]) -> bool:
    """A gross outlier inflates the unit, but not a robust fit. If so, rescale around that fit."""
    coordinates, sample = reduced.coordinates, reduced.problem.declaration.sample
    output = reduced.problem.declaration.response.output
    if output is None:
        return False
    rows = slice(None, None, 1 + len(sample) // _SAMPLED)
    fitted = coordinates.variables(z)[: len(coordinates.origin)]
    errors = output.center.tabulated().matrix(rows) @ np.append(fitted, 1.0) - sample.y[rows].center
    levels = np.abs(sample.y[rows].support).max(axis=0)
    errors = np.sort(np.abs(errors))[len(sample.terms) :]  # a fit can pass through so many rows, whatever the noise
    if not (levels.any() and len(errors)):
        return False
    level = float(np.median(levels[levels > 0]))
    typical = max(float(errors[(len(errors) - 1) // 2]), SMALLEST_UNIT * level)
    if dropped:  # a band is as wide as its worst kept rows need
        typical = max(typical, float(output.spread.tabulated().values(fitted).max()))
    if typical > _BLURRED * coordinates.unit:
        return False
    reduced.restate(replace(coordinates, level=level, is_at_zero=False).moved(fitted, typical))
    return True


def _duals(optimum: Optimum) -> Indexed:
    """Return the dual of every constraint without slack. A dual is NaN where the solver gives none."""
    reduced, program, found = optimum.reduced, optimum.program, optimum.solution.row_duals
    compiled = reduced.problem.compiled
    duals = np.full(len(program.row_lower), np.nan) if found is None else compiled.sense * found
    by_name: Indexed = {}
    if count := len(compiled.constraints):
        sizes = constraint_sizes(program)[:count]
        tight = np.flatnonzero(program.row_violations(optimum.z)[:count] >= -_TIGHT * sizes)
        constraints = ((compiled.constraints[row], duals[row]) for row in tight)
        by_name = by_component(pair for pair in constraints if compiled.is_own(pair[0]))
    relations: list[Relation | CurvedRelation] = []
    binding: list[Ints] = []
    members = np.empty((0, 2), dtype=np.intp)  # It has the relation and the row of each further constraint.
    if working_set := reduced.working_set:
        relations, binding, members = [*working_set.relations], working_set.binding(), working_set.members
    if curved := reduced.curved_rows:
        for number, rows in enumerate(curved.members, len(relations)):
            members = np.vstack([members, np.column_stack([np.full(len(rows), number), rows])])
        relations += curved.relations
        binding += curved.binding(optimum.z)
    positions = np.asarray(reduced.problem.declaration.sample.positions)
    for relation, rows in zip(relations, binding, strict=True):
        indexes = map(relation.index, positions[rows].tolist())
        by_name.setdefault(relation.name, {}).update(dict.fromkeys(indexes, np.nan if found is None else 0.0))
    duals = duals[len(reduced.base.row_lower) :][: len(members)]
    for member in np.flatnonzero(np.abs(duals) > 0):
        number, row = members[member]
        relation = relations[number]
        index = relation.index(int(positions[row]))
        by_name[relation.name][index] = by_name[relation.name].get(index, 0.0) + float(duals[member])
    return by_name
