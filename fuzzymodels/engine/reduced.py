"""Solve a problem through its reductions: coordinates, the working set, summed rows and ties."""

from collections.abc import Callable, Collection, Iterable
from copy import copy
from dataclasses import replace
from functools import partial

import numpy as np

from fuzzymodels.common.arrays import Bools, Floats, Ints
from fuzzymodels.common.errors import SolveError, UnboundedError
from fuzzymodels.declaration.model import Declaration
from fuzzymodels.engine.coordinates import SNAPPED, Coordinates
from fuzzymodels.engine.curved_rows import CurvedRows
from fuzzymodels.engine.first_coordinates import first_coordinates
from fuzzymodels.engine.integer_rows import integer_optimum
from fuzzymodels.engine.optimum import Optimum
from fuzzymodels.engine.paths import problem_of
from fuzzymodels.engine.problem import Problem
from fuzzymodels.engine.smoothing import smoothed_optimum
from fuzzymodels.engine.summed_rows import SummedRows
from fuzzymodels.engine.ties import FAR, Goal, best_optimum
from fuzzymodels.engine.working_set import WorkingSet
from fuzzymodels.matrices.storage import WIDE
from fuzzymodels.solvers.dispatch import FIT, Solvers
from fuzzymodels.solvers.own_model import REMAINDER, needs_own_model, solve_own_model
from fuzzymodels.solvers.program import Program, Solution
from fuzzymodels.solvers.unbounded import DivergedError

_TOLERANCE = 1e-9
NO_ROWS: frozenset[int] = frozenset()
Goals = Callable[[], Iterable[Goal]]


class ReducedProblem:
    """`base` is the problem in scaled variables, without what holds or sums over rows. Those enter as needed.

    Rows are numbered as in the sample. Those that a method takes as `dropped` lose their constraints.
    """

    def __init__(self, problem: Problem, solvers: Solvers) -> None:
        self.problem, self.solvers, self.is_auxiliary = problem, solvers, False
        self.can_restate = True  # a changed base would be lost
        compiled, program, self.choice = problem.compiled, problem.program, None
        if needs_own_model(compiled, solvers):
            self.choice = solve_own_model(compiled, solvers)
            program, self.solvers, self.is_auxiliary = self.choice.program, solvers.without_time_limit(), True
        self.declared = problem.with_sums(program)
        self.restate(first_coordinates(problem, program, self.declared))

    @classmethod
    def of(cls, declaration: Declaration, solvers: Solvers, *, may_curve: bool = False) -> "ReducedProblem":
        """Every row keeps its constraints here, since a solve is told which rows to drop.

        With `may_curve`, nonlinear rows are traced too. No solve may then drop a row.
        """
        if declaration.exempt:
            declaration = declaration.exempting(())
        return cls(problem_of(declaration, solvers.limits, may_curve=may_curve), solvers)

    def restate(self, coordinates: Coordinates) -> None:
        """State the problem in the given coordinates."""
        self.coordinates = coordinates
        self.base = self.problem.with_sums(coordinates.scaled_program(), coordinates.scaled)
        if coordinates.is_mixed and not len(coordinates.program.row_lower):
            self.base = replace(self.base, is_conditioned=True)
        self.problem_class = self.base.problem_class
        self.solvers.choose(self.problem_class, auxiliary=self.is_auxiliary)
        relations = [replace(r, expression=coordinates.scaled(r.expression)) for r in self.problem.relations]
        extreme_rows, curved = self.problem.declaration.sample.table.extreme_rows, self.problem.curved_relations
        self.working_set = WorkingSet(relations, extreme_rows) if relations else None
        self.curved_rows = CurvedRows(curved, self.base, extreme_rows) if curved else None
        units = coordinates.substitution[1].diagonal()
        self.summed = [
            SummedRows(
                coordinates.scaled(s.expression), s.factor, None if s.limit is None else (s.limit, units[s.limit])
            )
            for s in self.problem.sums
            if s.kind == "abs"
        ]
        self._group_rows()

    def _group_rows(self) -> None:
        start, costly = self.base.start, [rows for rows in self.summed if rows.cost]
        if not all(rows.is_small for rows in costly):
            solve = partial(self.solvers.by_class().solve, stage="start", auxiliary=True, exact=False)
            start = smoothed_optimum(self.base.relaxed().expanded(), costly, solve)
        for rows in self.summed:
            rows.start(start)

    @property
    def objective_noise(self) -> float:
        """This is a difference of objectives that is only the solvers' tolerance."""
        sums = sum(rows.cost * rows.table.sums[0] for rows in self.summed)
        return float(_TOLERANCE * (np.abs(self.base.cost).max() + sums + _TOLERANCE * self.base.curvatures().max()))

    @property
    def reporting_noise(self) -> float:
        """The objective may change by this much when the estimates lose their noise."""
        return self.objective_noise + SNAPPED**2 * float(self.base.curvatures().max())

    def changed(self, base: Program) -> "ReducedProblem":
        """Return the problem with another base, whose leading rows and variables are the same.

        The rows found so far are shared.
        """
        other = copy(self)
        other.base, other.can_restate = base, False
        return other

    def regrouped(self) -> "ReducedProblem":
        """Return the problem with groups of summed rows that are its own, and that suit the optimum of its base."""
        other = copy(self)
        other.summed = [copy(rows) for rows in self.summed]
        other._group_rows()
        return other

    def without_time_limit(self) -> "ReducedProblem":
        other = copy(self)
        other.solvers = self.solvers.without_time_limit()
        return other

    def with_fixed(self, fixed: Bools, z: Floats) -> "ReducedProblem":
        """Return what remains once those variables are fixed: an auxiliary step, which no time limit cuts short."""
        base, size = self.base, self.base.size
        other = self.changed(
            base.with_fixed(fixed[:size], np.where(fixed[:size], z[:size], base.start))
        ).without_time_limit()
        other.solvers, other.is_auxiliary = other.solvers.by_class(), True
        return other

    def program(self, dropped: Collection[int] = NO_ROWS) -> Program:
        """Return the scaled program on the rows known so far."""
        program = self.working_set.added_to(self.base) if self.working_set else self.base
        if self.curved_rows:
            program = self.curved_rows.added_to(program)
        if dropped:
            is_dropped = np.zeros(len(self.problem.declaration.sample) + 1, dtype=bool)  # the last stands for -1
            is_dropped[list(dropped)] = True
            program = program.without_rows(is_dropped[self.droppable_rows()])
        for rows in self.summed:
            program = rows.added_to(program)
        return program

    def droppable_rows(self) -> Ints:
        """For each leading row of the program, return the sample's row whose dropping removes it; -1 for none."""
        rows = self.problem.droppable_rows
        added = np.full(len(self.base.row_lower) - len(rows), -1)
        return np.concatenate([rows, added, *([self.working_set.droppable_rows()] if self.working_set else [])])

    def solve(
        self, dropped: Collection[int] = NO_ROWS, goals: Goals = tuple, stage: str = FIT, *, strict: bool = False
    ) -> Optimum:
        """Solve until the solution holds on all rows, and then likewise for the best of the optima by `goals()`.

        If no solver can solve a goal, the optimum says so, or with `strict` that is an error.
        """
        if self.base.integer.any():
            return integer_optimum(self, dropped, goals, stage)
        stage = REMAINDER if self.is_auxiliary and stage == FIT else stage
        if self.working_set and self.working_set.can_shrink and self.base.size >= WIDE and not self.is_auxiliary:
            self._choose_rows(self.working_set, dropped)
        while True:
            optimum = self.on_known_rows(dropped, stage)
            if self.refine(optimum.z, dropped):
                continue
            try:
                z = best_optimum(optimum.program, optimum.solution, goals(), self._break_tie)
            except SolveError as error:
                if strict:
                    raise
                return replace(
                    optimum, tie_failure=f"this is one of several optima, since the tie-break failed. {error}"
                )
            if z is optimum.z or not self.refine(z, dropped):
                return replace(optimum, z=z)

    def _choose_rows(self, rows: WorkingSet, dropped: Collection[int]) -> None:
        """Quick guesses find the rows that a wide problem needs, so that the solver runs once, and on few."""
        while (guess := self.solvers.guess(self.program(dropped))) is not None:
            if not rows.refine(guess, dropped):
                return rows.keep_tightest()

    def on_known_rows(self, dropped: Collection[int], stage: str) -> Optimum:
        """Return a relaxation's optimum, which other rows may break."""
        solve = partial(self.solvers.solve, stage=stage, auxiliary=self.is_auxiliary)
        while True:
            program = self.program(dropped)
            try:
                solution = solve(program)
                members = self.working_set.members if self.working_set else np.empty((0, 2), dtype=np.intp)
                return Optimum(solution.x, program, solution, self, members, list(map(copy, self.summed)))
            except (UnboundedError, DivergedError):  # rows may be missing, so see which ones a far point breaks
                lower, upper = (np.clip(end, program.lower, program.upper) for end in (-FAR, FAR))
                is_partial = self.working_set or self.curved_rows or self.summed
                if not is_partial or not self.refine(solve(replace(program, lower=lower, upper=upper)).x, dropped):
                    raise

    def _break_tie(self, program: Program) -> Solution:
        return self.solvers.without_time_limit().solve(program, "tie-break", auxiliary=True)

    def refine(self, z: Floats, dropped: Collection[int]) -> bool:
        """Learn the rows that z breaks. Returns whether there were any."""
        changes = [rows.refine(z) for rows in self.summed]
        changes.append(self.curved_rows is not None and self.curved_rows.refine(z))
        return (self.working_set is not None and self.working_set.refine(z, dropped)) or any(changes)
