"""From a chain to the reported fit: the tie-break, the user's units, and the duals."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from fuzzymodels.arrays import Bools, Floats
from fuzzymodels.data.linear import Linear
from fuzzymodels.declaration.changes import refuse_disagreement
from fuzzymodels.errors import SolveError, SolverUnavailableError
from fuzzymodels.reductions.chain import NO_ROWS, Chain, Goals, Optimum
from fuzzymodels.reductions.coordinates import SMALLEST_UNIT
from fuzzymodels.reductions.problem import WHOLE, Problem
from fuzzymodels.reductions.ties import Goal
from fuzzymodels.responses.predictors import Predictor
from fuzzymodels.solvers.api import by_component
from fuzzymodels.solvers.compile import Compiled
from fuzzymodels.solvers.nonlinear import OBJECTIVE
from fuzzymodels.solvers.result import Indexed, Result
from fuzzymodels.solvers.scaling import constraint_sizes
from fuzzymodels.storage import column_of, row_sizes, scaled_rows

_ZOOMS, _BLURRED = 3, 1e-3  # a fit whose typical error is a smaller share of the unit is solved again
_TIGHT = 1e-7
_SAMPLED = 5000


@dataclass(frozen=True)
class Fit:
    predictor: Predictor
    result: Result
    compiled: Compiled | None = None  # the model, if it was solved as declared


def fit_of(chain: Chain, dropped: Collection[int] = NO_ROWS) -> Fit:
    optimum = zoomed_optimum(chain, dropped, partial(tie_breaks, chain))
    z = optimum.z if optimum.chain.base.is_convex else _with_least_spreads(optimum, dropped)
    problem, x = chain.problem, chain.coordinates.variables(z)
    response, sense = problem.declaration.response, problem.compiled.sense
    objective = problem.objective(x)
    result = chain.dispatcher.result(
        chain.problem_class, objective, optimum.solution, sense, auxiliary=chain.is_auxiliary
    )
    if chain.choice:
        chain.choice.report(result)
    result.duals = _duals(optimum)
    describe(result, problem, x)
    predictor = response.predictor(x, chain.coordinates.noise)
    if problem.path == WHOLE:
        refuse_disagreement(problem.compiled.model, response, predictor.predict(response.sample.x))
    return Fit(predictor, result, problem.compiled)


def fit_after_search(chain: Chain, best: Optimum, excess: float | None, dropped: Collection[int] = NO_ROWS) -> Fit:
    """The fit at the best optimum of a search on `chain`, which may exceed the true one by `excess`."""
    fit = fit_of(best.chain.overtime(), dropped)
    result, is_late = fit.result, chain.dispatcher.limits.is_up
    if chain.choice is None:
        result.solver = chain.dispatcher.choose(chain.problem_class).spec.name
        bound = None if excess is None else result.objective - chain.problem.compiled.sense * excess
        result.set_bound(bound, is_local=best.solution.is_local and not is_late)
    if is_late and result.status != "optimal":
        result.message = "stopped at the time limit"
    return fit


def describe(result: Result, problem: Problem, x: Floats) -> None:
    """Add what does not depend on how the problem was solved."""
    compiled, first = problem.compiled, len(problem.declaration.response.keys)
    result.path, result.path_reason = problem.path, problem.reason
    result.row_constraints = list(problem.row_axes)
    added = (column for column in range(first, len(x)) if column not in problem.helpers)
    pairs = ((compiled.variables[column], x[column]) for column in added)
    result.variables = by_component(pair for pair in pairs if compiled.is_own(pair[0]))


def tie_breaks(chain: Chain) -> Iterator[Goal]:
    """Centres closest to y's in least squares; then the least spreads, where the objective ignores them;
    then the least norm, in units of the columns."""
    coordinates, response = chain.coordinates, chain.problem.declaration.response
    if response.output is None:
        return
    table, size = response.sample.table, len(response.keys)
    error = response.output.center - Linear.of_data(table.y.center, table, size)
    errors = coordinates.scaled(error.settled()).factor()
    yield Goal(errors[:, :-1], column_of(errors, -1))
    if (idle := _idle_spreads(chain)).any():
        yield Goal(idle[None, :])
    sized = scaled_rows(coordinates.affine(size), coordinates.sizes)
    yield Goal(sized[:, :-1], column_of(sized, -1))


def _in_objective(chain: Chain) -> Bools:
    base = chain.base
    involved: Bools = (base.cost != 0) | (base.curvatures() > 0)
    if base.nonlinear:
        functions, columns = base.nonlinear.jacobian_pattern
        involved[columns[functions == OBJECTIVE]] = True
    for rows in chain.summed:
        involved[: rows.size] |= bool(rows.cost) & (row_sizes(rows.error.form.T)[:-1] > 0)
    return involved


def _idle_spreads(chain: Chain) -> Floats:
    """The total spread's slopes in the scaled spreads that the objective does not involve."""
    output, is_spread = chain.problem.declaration.response.output, chain.coordinates.layout.is_spread
    is_idle = is_spread & ~_in_objective(chain)[: len(is_spread)]
    if output is None or not is_idle.any():
        return np.zeros(len(is_spread))
    slopes: Floats = chain.coordinates.scaled(output.spread.settled()).total()[:-1] * is_idle
    return slopes


def _with_least_spreads(optimum: Optimum, dropped: Collection[int]) -> Floats:
    """A nonlinear model has no tie-break, and its solver leaves a spread of no cost anywhere in its range."""
    chain, z = optimum.chain, optimum.z
    slopes = _idle_spreads(chain)
    if not slopes.any():
        return z
    settled = _in_objective(chain)
    settled[: len(slopes)] |= slopes == 0
    rest = chain.with_fixed(settled, z)
    rest = rest.changed(replace(rest.base.with_objective(slopes), start=z[: rest.base.size]))
    try:
        return rest.solve(dropped, stage="tie-break").z
    except (SolveError, SolverUnavailableError):
        return z


def zoomed_optimum(chain: Chain, dropped: Collection[int] = NO_ROWS, goals: Goals = tuple) -> Optimum:
    """The optimum, after restating the chain in finer units where that matters. A search does this at its root."""
    optimum = chain.solve(dropped, goals)
    for _ in range(_ZOOMS if chain.base.is_convex and chain.can_restate else 0):
        if not _zoom_in(chain, optimum.z):
            break
        optimum = chain.overtime().solve(dropped, goals)
    return optimum


def _zoom_in(chain: Chain, z: Floats) -> bool:
    """A gross outlier inflates the unit, but not a least absolute fit. If so, rescale around that fit."""
    coordinates, sample = chain.coordinates, chain.problem.declaration.sample
    output = chain.problem.declaration.response.output
    if output is None or not any(rows.cost for rows in chain.summed):
        return False
    rows = slice(None, None, 1 + len(sample) // _SAMPLED)
    fitted = coordinates.variables(z)[: len(coordinates.origin)]
    errors = output.center.settled().matrix(rows) @ np.append(fitted, 1.0) - sample.y[rows].center
    levels = np.abs(sample.y[rows].support).max(axis=0)
    if not levels.any():
        return False
    level = float(np.median(levels[levels > 0]))
    typical = max(float(np.median(np.abs(errors))), SMALLEST_UNIT * level)
    if typical > _BLURRED * coordinates.unit:
        return False
    chain.restate(replace(coordinates, level=level).moved(fitted, typical))
    return True


def _duals(optimum: Optimum) -> Indexed:
    """For every constraint without slack. A dual is NaN where the solver gives none."""
    chain, program, found = optimum.chain, optimum.program, optimum.solution.row_duals
    compiled = chain.problem.compiled
    duals = np.full(len(program.row_lower), np.nan) if found is None else compiled.sense * found
    by_name: Indexed = {}
    if count := len(compiled.constraints):
        sizes = constraint_sizes(program)[:count]
        tight = np.flatnonzero(program.row_violations(optimum.z)[:count] >= -_TIGHT * sizes)
        constraints = ((compiled.constraints[row], duals[row]) for row in tight)
        by_name = by_component(pair for pair in constraints if compiled.is_own(pair[0]))
    if working_set := chain.working_set:
        positions = np.asarray(chain.problem.declaration.sample.positions)
        for relation, rows in zip(working_set.relations, working_set.binding(), strict=True):
            indexes = map(relation.index, positions[rows].tolist())
            by_name.setdefault(relation.name, {}).update(dict.fromkeys(indexes, np.nan if found is None else 0.0))
        first = len(chain.base.row_lower)
        duals = duals[first : first + len(working_set.members)]
        for member in np.flatnonzero(np.nan_to_num(duals)):
            number, row = working_set.members[member]
            relation = working_set.relations[number]
            index = relation.index(int(positions[row]))
            by_name[relation.name][index] = by_name[relation.name].get(index, 0.0) + float(duals[member])
    return by_name
