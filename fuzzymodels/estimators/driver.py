"""Solve a formulation: the working set and the tie-break, for every estimator under the min t-norm."""

from collections.abc import Collection, Hashable, Iterator
from copy import copy
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from typing import Any

import numpy as np
import pyomo.core as pyo

from fuzzymodels.arrays import Floats, Ints
from fuzzymodels.errors import InfeasibleError, InputError, UnboundedError
from fuzzymodels.estimators.coordinates import SMALLEST_UNIT, Coordinates
from fuzzymodels.estimators.row_groups import RowGroups
from fuzzymodels.estimators.smoothing import smoothed_optimum
from fuzzymodels.estimators.working_set import WorkingSet
from fuzzymodels.formulations.coefficients import Coefficients, Shape
from fuzzymodels.formulations.model import Formulation, coefficient_model
from fuzzymodels.numbers.array import FuzzyArray
from fuzzymodels.solvers.api import by_component
from fuzzymodels.solvers.compile import Compiled
from fuzzymodels.solvers.conflict import irreducible
from fuzzymodels.solvers.dispatch import FIT, Dispatcher
from fuzzymodels.solvers.matrices import stored
from fuzzymodels.solvers.program import Program, Solution, Squares
from fuzzymodels.solvers.result import Indexed, Result
from fuzzymodels.solvers.scaling import constraint_sizes
from fuzzymodels.solvers.ties import FAR, Goal, best_optimum

NO_ROWS: frozenset[int] = frozenset()


@dataclass(frozen=True)
class Fit:
    coefficients: FuzzyArray
    result: Result


@dataclass(frozen=True)
class Optimum:
    """A point in scaled variables that is optimal for all rows, and the first-stage solve behind it."""

    z: Floats
    program: Program
    solution: Solution

    @property
    def value(self) -> float:
        """The objective, to be minimised."""
        return self.program.objective(self.solution.x)


class Driver:
    """With a complete `model`, that model defines the problem. Without one, only the model of the
    coefficients is built, and the rows enter as the solution needs them.

    Rows are numbered as in the sample. Those that a method takes as `dropped` lose their constraints.
    """

    def __init__(self, formulation: Formulation, dispatcher: Dispatcher, model: Any = None) -> None:
        self.formulation, self.dispatcher, self.is_complete = formulation, dispatcher, model is not None
        self.problem, self.table = formulation.problem, formulation.sample.table
        self.relations = self.problem.relations(over_rows=True)
        coefficients = formulation.coefficients
        if model is None and formulation.constraints is None and not self.problem.relations(over_rows=False):
            self.compiled = plain_model(coefficients)
        else:
            model = model if self.is_complete else formulation.model_without_rows()
            self.compiled = compiled_model(model, coefficients.variables(model), self.is_complete)
        self.sense = self.compiled.sense if self.is_complete else self.problem.sense
        is_plain = model is None
        self._frame(Coordinates.of(self.table, formulation.coefficients, self.compiled.program, mix=is_plain))

    def fit(self, dropped: Collection[int] = NO_ROWS) -> Fit:
        optimum = self.solve(dropped, self._tie_breaks)
        for _ in range(3):
            if not self._zoom_in(optimum.z):
                break
            optimum = self.solve(dropped, self._tie_breaks)
        variables, size = self.coordinates.variables(optimum.z), self.formulation.coefficients.size
        objective = self.compiled.objective_at(variables) if self.is_complete else self.problem.value(variables[:size])
        result = self.dispatcher.result(self.base.problem_class, objective, optimum.solution, self.sense)
        result.duals = self._duals(optimum)
        result.row_constraints = list(self.relations)
        if self.is_complete:
            model = self.compiled.model
            components = model.component_objects(pyo.Constraint, active=True)
            result.row_constraints = [c.name for c in components if c.index_set() is model.component("rows")]
        result.variables = by_component(
            pair
            for pair in zip(self.compiled.variables[size:], variables[size:], strict=True)
            if self.compiled.is_own(pair[0])
        )
        return Fit(self.coordinates.fuzzy(variables), result)

    def solve(self, dropped: Collection[int] = NO_ROWS, goals: Any = tuple, stage: str = FIT) -> Optimum:
        """Solve until the solution holds on all rows, and then likewise for the best of the optima by `goals()`."""
        break_tie = partial(self.dispatcher.solve, stage="tie-break", auxiliary=True)
        while True:
            program = self.program(dropped)
            try:
                solution = self.dispatcher.solve(program, stage)
            except UnboundedError:  # perhaps only because rows are missing: see which ones a far point breaks
                boxed = replace(program, lower=np.maximum(program.lower, -FAR), upper=np.minimum(program.upper, FAR))
                if self.is_complete or not self._refine(self.dispatcher.solve(boxed, stage).x, dropped):
                    raise
                continue
            if self._refine(solution.x, dropped):
                continue
            z = best_optimum(program, solution, goals(), break_tie)
            if z is solution.x or not self._refine(z, dropped):
                return Optimum(z, program, solution)

    def program(self, dropped: Collection[int] = NO_ROWS, base: Program | None = None) -> Program:
        """The scaled program on the rows known so far. Its first rows are the compiled model's."""
        program = base or self.base
        if self.is_complete and dropped:
            program = program.without_rows(np.isin(self.data_rows(), list(dropped)))
        if self.working_set:
            program = self.working_set.added_to(program, dropped)
        for groups in self.groups:
            program = groups.added_to(program)
        return program

    def data_rows(self) -> Ints:
        """The sample's row behind each leading row of the program; -1 for other constraints."""
        keys = map(self.compiled.row_key, range(len(self.compiled.constraints)))
        positions = [index if name in self.relations else -1 for name, index in keys]
        rows: Ints = self.formulation.sample.positions.get_indexer(positions) if positions else np.empty(0, np.intp)
        return np.append(rows, self.working_set.members[:, 1]) if self.working_set else rows

    def deciding_rows(self, optimum: Optimum) -> list[int]:
        """Rows such that the optimum can improve only if one of them is dropped."""
        rows, duals = self.data_rows()[: len(optimum.program.row_lower)], optimum.solution.row_duals
        if duals is not None and self.base.is_convex:
            rows = rows[duals[: len(rows)] != 0]
        return np.unique(rows[rows >= 0]).tolist()  # type: ignore[no-any-return]

    def is_feasible(self, base: Program, dropped: Collection[int] = NO_ROWS) -> bool:
        """Whether `base`, a changed `self.base`, can be satisfied together with the rows' constraints."""
        trial = copy(self)
        trial.base, trial.groups = base.with_objective(np.zeros(0)), []
        try:
            trial.solve(dropped, stage="feasibility")
        except InfeasibleError:
            return False
        return True

    def conflicting_rows(self, base: Program, dropped: Collection[int] = NO_ROWS) -> list[int]:
        """After an infeasible solve: rows that cannot all be satisfied together with `base`."""
        program, rows = self.program(dropped, base).with_objective(np.zeros(0)), self.data_rows()

        def allows(kept: list[int]) -> bool:
            try:
                others = np.flatnonzero((rows >= 0) & ~np.isin(rows, kept))
                self.dispatcher.solve(program.without_rows(others), "feasibility", auxiliary=True, exact=False)
            except InfeasibleError:
                return False
            return True

        return irreducible(sorted(set(rows[rows >= 0].tolist()) - set(dropped)), allows)

    def _frame(self, coordinates: Coordinates) -> None:
        """State the problem in the given coordinates."""
        self.coordinates, self.base = coordinates, coordinates.scaled_program()
        self.working_set, self.groups = None, list[RowGroups]()
        if self.is_complete:
            return
        size = len(coordinates.origin)
        linear, roots = np.zeros(size + 1), []
        for term in self.problem.terms:
            expression, factor = coordinates.scaled(term.expression), self.sense * term.factor
            if term.kind == "total":
                linear += factor * expression.form[0]
            elif term.kind == "squares":
                roots.append(np.sqrt(factor) * expression.factor())
            else:
                self.groups.append(RowGroups(replace(term, expression=expression), coordinates.unit))
        squares = Squares(stored(np.vstack(roots)[:, :-1]), np.vstack(roots)[:, -1]) if roots else None
        self.base = self.base.with_objective(linear[:-1], None, linear[-1], squares)
        self.dispatcher.choose(self.base.problem_class)
        if self.relations:
            scaled = [replace(r, expression=coordinates.scaled(r.expression)) for r in self.relations.values()]
            self.working_set = WorkingSet(scaled, self.table, coordinates.unit)
        start = self.base.start
        if not all(groups.is_small for groups in self.groups):
            solve = partial(self.dispatcher.solve, stage="start", auxiliary=True, exact=False)
            start = smoothed_optimum(self.base.relaxed().expanded(), self.groups, solve)
        for groups in self.groups:
            groups.start(start)

    def _refine(self, z: Floats, dropped: Collection[int]) -> bool:
        changes = [groups.refine(z) for groups in self.groups]
        return (self.working_set is not None and self.working_set.refine(z, dropped)) or any(changes)

    def _tie_breaks(self) -> Iterator[Goal]:
        """Centres closest to y's in least squares; then the least norm, in units of the columns."""
        errors = self.coordinates.scaled(self.formulation.fit.center - self.formulation.y.center).factor()
        yield Goal(errors[:, :-1], errors[:, -1])
        sized = self.coordinates.sizes[:, None] * self.coordinates.lift[:-1]
        yield Goal(sized[:, :-1], sized[:, -1])

    def _zoom_in(self, z: Floats) -> bool:
        """A gross outlier inflates the unit, but not a least absolute fit. If so, rescale around that fit."""
        if not self.groups:
            return False
        size, unit = len(self.coordinates.origin), self.coordinates.unit
        rows = slice(None, None, 1 + len(self.table) // 5000)
        errors = unit * self.groups[0].error.matrix(rows) @ np.append(z[:size], 1.0)
        levels = np.abs(self.formulation.sample.y[rows].support).max(axis=0)
        if not levels.any():
            return False
        typical = max(np.median(np.abs(errors)), SMALLEST_UNIT * np.median(levels[levels > 0]))
        if typical > 1e-3 * unit:
            return False
        self._frame(self.coordinates.moved(self.coordinates.variables(z)[:size], float(typical)))
        return True

    def _duals(self, optimum: Optimum) -> Indexed:
        """For every constraint without slack. A dual is NaN where the solver gives none."""
        program, found, count = optimum.program, optimum.solution.row_duals, len(self.compiled.constraints)
        duals = np.full(len(program.row_lower), np.nan) if found is None else self.sense * found
        by_name: Indexed = {}
        if count:
            sizes = constraint_sizes(program)[:count]
            tight = np.flatnonzero(program.row_violations(optimum.z)[:count] >= -1e-7 * sizes)
            by_name = by_component((self.compiled.constraints[row], duals[row]) for row in tight)
        if self.working_set:
            positions, members = np.asarray(self.formulation.sample.positions), self.working_set.members
            for name, rows in zip(self.relations, self.working_set.binding(), strict=True):
                by_name[name] = dict.fromkeys(positions[rows].tolist(), np.nan if found is None else 0.0)
            names, duals = list(self.relations), duals[count : count + len(members)]
            for member in np.flatnonzero(np.nan_to_num(duals)):
                number, row = members[member]
                by_name[names[number]][int(positions[row])] = float(duals[member])
        return by_name


def plain_model(coefficients: Coefficients) -> Compiled:
    """The model of the coefficients without hooks. It holds no data, so resampling compiles it only once."""
    return _plain_model(coefficients.shape, tuple(coefficients.terms), tuple(coefficients.signs))


@lru_cache(maxsize=64)
def _plain_model(shape: Shape, terms: tuple[Hashable, ...], signs: tuple[float, ...]) -> Compiled:
    coefficients = Coefficients(shape, list(terms), np.array(signs))
    model = coefficient_model("coefficients", coefficients, None)
    return Compiled(model, coefficients.variables(model))


def compiled_model(model: Any, variables: list[Any], is_complete: bool) -> Compiled:
    compiled = Compiled(model, variables)
    if is_complete and compiled.objective is None:
        raise InputError("The model has no active objective.")
    if not is_complete and compiled.objective is not None:
        raise InputError("constraints= cannot add an objective; use extend= for that.")
    return compiled
