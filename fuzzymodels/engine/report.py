"""From a chain to the reported fit: the tie-break, the user's units, and the duals."""

from collections.abc import Collection, Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from fuzzymodels.common.arrays import Bools, Floats
from fuzzymodels.common.errors import SolveError, SolverUnavailableError
from fuzzymodels.data.linear import Linear
from fuzzymodels.declaration.changes import refuse_disagreement
from fuzzymodels.engine.coordinates import SMALLEST_UNIT
from fuzzymodels.engine.fit import Fit
from fuzzymodels.engine.problem import WHOLE
from fuzzymodels.engine.reduced import NO_ROWS, Chain, Goals, Optimum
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


def fit_of(chain: Chain, dropped: Collection[int] = NO_ROWS) -> Fit:
    optimum = zoomed_optimum(chain, dropped, partial(tie_breaks, chain))
    if not optimum.chain.base.is_convex:
        optimum = _with_least_spreads(optimum, dropped)
    problem, coordinates = chain.problem, chain.coordinates
    if dropped or problem.declaration.most_exempt:
        problem = replace(problem, declaration=problem.declaration.exempting(dropped))
    x, found = coordinates.variables(optimum.z), problem.compiled.sense * optimum.value
    claim = chain.dispatcher.claim(chain.problem_class, found, optimum.solution, auxiliary=chain.is_auxiliary)
    claim = replace(
        claim, rounding=chain.reporting_noise, defect=optimum.tie_failure, certificate=optimum.certificate(x, optimum.z)
    )
    predictor = problem.declaration.response.predictor(x, coordinates.noise)
    claim = chain.choice.widened(claim) if chain.choice else claim
    fit = Fit(problem.declaration, predictor, problem, x, coordinates.units, claim, _duals(optimum))
    if problem.path == WHOLE:
        problem.compiled.load(x)
        refuse_disagreement(problem.compiled.model, problem.declaration.response, fit.fitted)
    return fit


def fit_after_search(chain: Chain, best: Optimum, excess: float | None, dropped: Collection[int] = NO_ROWS) -> Fit:
    """The fit at the best optimum of a search on `chain`, which may exceed the true one by `excess`."""
    fit, is_late = fit_of(best.chain.overtime(), dropped), chain.dispatcher.limits.is_up
    if chain.choice is None:
        solver = chain.dispatcher.choose(chain.problem_class).spec.name
        fit = fit.claiming(solver=solver, excess=excess, is_local=best.solution.is_local and not is_late)
    return fit.claiming(shortfall=AT_THE_LIMIT) if is_late else fit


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
    sized = scaled_rows(coordinates.affine(size), coordinates.column_sizes)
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


def _with_least_spreads(optimum: Optimum, dropped: Collection[int]) -> Optimum:
    """A nonlinear model has no tie-break, and its solver leaves a spread of no cost anywhere in its range."""
    chain, z = optimum.chain, optimum.z
    slopes = _idle_spreads(chain)
    if not slopes.any():
        return optimum
    settled = _in_objective(chain)
    settled[: len(slopes)] |= slopes == 0
    rest = chain.with_fixed(settled, z)
    rest = rest.changed(replace(rest.base.with_objective(slopes), start=z[: rest.base.size]))
    try:
        return replace(optimum, z=rest.solve(dropped, stage="tie-break").z)
    except (SolveError, SolverUnavailableError) as error:
        return replace(optimum, tie_failure=f"spreads of no cost may be wider than they need be. {error}")


def zoomed_optimum(chain: Chain, dropped: Collection[int] = NO_ROWS, goals: Goals = tuple) -> Optimum:
    """The optimum, after restating the chain in finer units where that matters. A search does this at its root."""
    optimum = chain.solve(dropped, goals)
    may_be_coarse = bool(dropped) or any(rows.cost for rows in chain.summed) or chain.coordinates.is_at_zero
    for _ in range(_ZOOMS if may_be_coarse and chain.base.is_convex and chain.can_restate else 0):
        if not _zoom_in(chain, optimum.z, dropped):
            break
        optimum = chain.overtime().solve(dropped, goals)
    return optimum


def _zoom_in(chain: Chain, z: Floats, dropped: Collection[int]) -> bool:
    """A gross outlier inflates the unit, but not a robust fit. If so, rescale around that fit."""
    coordinates, sample = chain.coordinates, chain.problem.declaration.sample
    output = chain.problem.declaration.response.output
    if output is None:
        return False
    rows = slice(None, None, 1 + len(sample) // _SAMPLED)
    fitted = coordinates.variables(z)[: len(coordinates.origin)]
    errors = output.center.settled().matrix(rows) @ np.append(fitted, 1.0) - sample.y[rows].center
    levels = np.abs(sample.y[rows].support).max(axis=0)
    errors = np.sort(np.abs(errors))[len(sample.terms) :]  # a fit can pass through so many rows, whatever the noise
    if not (levels.any() and len(errors)):
        return False
    level = float(np.median(levels[levels > 0]))
    typical = max(float(errors[(len(errors) - 1) // 2]), SMALLEST_UNIT * level)
    if dropped:  # a band is as wide as its worst kept rows need
        typical = max(typical, float(output.spread.settled().values(fitted).max()))
    if typical > _BLURRED * coordinates.unit:
        return False
    chain.restate(replace(coordinates, level=level, is_at_zero=False).moved(fitted, typical))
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
