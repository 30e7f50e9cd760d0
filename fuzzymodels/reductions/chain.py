"""Solve a problem through its reductions: coordinates, the working set, summed rows and ties."""

from collections.abc import Callable, Collection, Hashable, Iterable
from copy import copy
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from fuzzymodels.arrays import Bools, Floats, Ints
from fuzzymodels.errors import SolveError, UnboundedError
from fuzzymodels.reductions.coordinates import Coordinates
from fuzzymodels.reductions.integer_rows import integer_optimum
from fuzzymodels.reductions.problem import TRACED, Problem, Relation, Sum
from fuzzymodels.reductions.smoothing import smoothed_optimum
from fuzzymodels.reductions.summed_rows import SummedRows
from fuzzymodels.reductions.ties import FAR, Goal, best_optimum
from fuzzymodels.reductions.working_set import WorkingSet
from fuzzymodels.solvers.dispatch import FIT, Dispatcher
from fuzzymodels.solvers.matrices import WIDE, padded, stored
from fuzzymodels.solvers.own_model import REMAINDER, needs_own_model, solve_own_model
from fuzzymodels.solvers.program import Program, Solution, Squares
from fuzzymodels.storage import column_of, outer_like, stacked, unit_vector

_TOLERANCE = 1e-9
NO_ROWS: frozenset[int] = frozenset()
Goals = Callable[[], Iterable[Goal]]
Nudge = tuple[tuple[str, Hashable], float]  # a constraint, and how far its bounds are moved


@dataclass(frozen=True)
class Optimum:
    """A point z in scaled variables that holds on all rows, and the solve behind it, before any tie-break.

    `chain` gives that point again without branching, since its integers are fixed.
    """

    z: Floats
    program: Program
    solution: Solution
    chain: "Chain"

    @property
    def value(self) -> float:
        """The objective, as a minimum."""
        return self.program.objective(self.solution.x)

    @property
    def bound(self) -> float | None:
        return None if self.solution.excess is None else self.value - self.solution.excess


class Chain:
    """`base` is the problem in scaled variables, without what holds or sums over rows. Those enter as needed.

    Rows are numbered as in the sample. Those that a method takes as `dropped` lose their constraints.
    """

    def __init__(self, problem: Problem, dispatcher: Dispatcher, nudge: Nudge | None = None) -> None:
        self.problem, self.dispatcher, self.is_auxiliary = problem, dispatcher, False
        self.can_restate = True  # a changed base would be lost
        compiled, declaration = problem.compiled, problem.declaration
        program, self.choice = _nudged(problem, nudge), None
        if needs_own_model(compiled, dispatcher):
            self.choice = solve_own_model(compiled, dispatcher)
            program, self.dispatcher, self.is_auxiliary = self.choice.program, dispatcher.overtime(), True
        self._is_plain = (
            problem.path == TRACED and declaration.fingerprint is not None and declaration.constraints is None
        )
        self.restate(Coordinates.of(declaration.response, program, _probe(problem, program), mix=self._is_plain))

    def restate(self, coordinates: Coordinates) -> None:
        """State the problem in the given coordinates."""
        self.coordinates, self.base = coordinates, self._with_sums(coordinates.scaled_program(), coordinates)
        if self._is_plain and not (
            len(coordinates.program.row_lower) or self.problem.declaration.sample.table.is_sparse
        ):
            self.base = replace(self.base, is_conditioned=True)
        self.problem_class = self.base.problem_class
        self.dispatcher.choose(self.problem_class, auxiliary=self.is_auxiliary)
        relations = [replace(r, expression=coordinates.scaled(r.expression)) for r in self.problem.relations]
        self.working_set = (
            WorkingSet(relations, self.problem.declaration.sample.table.extreme_rows) if relations else None
        )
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
            solve = partial(self.dispatcher.by_class().solve, stage="start", auxiliary=True, exact=False)
            start = smoothed_optimum(self.base.relaxed().expanded(), costly, solve)
        for rows in self.summed:
            rows.start(start)

    def _with_sums(self, program: Program, coordinates: Coordinates) -> Program:
        """With the objective's linear and squared sums, which need no rows: their totals and factors suffice."""
        cost, offset = program.cost.copy(), program.offset
        factors, constants = ([program.squares.matrix], [program.squares.constant]) if program.squares else ([], [])
        for term in self.problem.sums:
            if term.kind == "linear":
                total = term.factor * coordinates.scaled(term.expression).total()
                cost[: len(total) - 1] += total[:-1]
                offset += total[-1]
            elif term.kind == "square":
                factor = np.sqrt(term.factor) * coordinates.scaled(term.expression).factor()
                factors.append(padded(stored(factor[:, :-1]), (factor.shape[0], program.size)))
                constants.append(column_of(factor, -1))
        squares = Squares(stacked(factors), np.concatenate(constants)) if factors else None
        return replace(program, cost=cost, offset=offset, squares=squares)

    @property
    def objective_noise(self) -> float:
        """A difference of objectives that is only the solvers' tolerance."""
        sums = sum(rows.cost * rows.table.sums[0] for rows in self.summed)
        return float(_TOLERANCE * (np.abs(self.base.cost).max() + sums + _TOLERANCE * self.base.curvatures().max()))

    def changed(self, base: Program) -> "Chain":
        """With another base, whose leading rows and variables are the same. The rows found so far are shared."""
        other = copy(self)
        other.base, other.can_restate = base, False
        return other

    def regrouped(self) -> "Chain":
        """With groups of summed rows that are its own, and that suit the optimum of its base."""
        other = copy(self)
        other.summed = [copy(rows) for rows in self.summed]
        other._group_rows()
        return other

    def overtime(self) -> "Chain":
        other = copy(self)
        other.dispatcher = self.dispatcher.overtime()
        return other

    def with_fixed(self, fixed: Bools, z: Floats) -> "Chain":
        """What remains once those variables are settled: an auxiliary step, which no time limit cuts short."""
        base, size = self.base, self.base.size
        other = self.changed(base.with_fixed(fixed[:size], np.where(fixed[:size], z[:size], base.start))).overtime()
        other.dispatcher, other.is_auxiliary = other.dispatcher.by_class(), True
        return other

    def program(self, dropped: Collection[int] = NO_ROWS) -> Program:
        """The scaled program on the rows known so far."""
        program = self.working_set.added_to(self.base) if self.working_set else self.base
        if dropped:
            is_dropped = np.zeros(len(self.problem.declaration.sample) + 1, dtype=bool)  # the last stands for -1
            is_dropped[list(dropped)] = True
            program = program.without_rows(is_dropped[self.droppable_rows()])
        for rows in self.summed:
            program = rows.added_to(program)
        return program

    def droppable_rows(self) -> Ints:
        """For each leading row of the program, the sample's row whose dropping removes it; -1 for none."""
        rows = self.problem.droppable_rows
        added = np.full(len(self.base.row_lower) - len(rows), -1)
        return np.concatenate([rows, added, *([self.working_set.droppable_rows()] if self.working_set else [])])

    def solve(
        self, dropped: Collection[int] = NO_ROWS, goals: Goals = tuple, stage: str = FIT, *, strict: bool = False
    ) -> Optimum:
        """Solve until the solution holds on all rows, and then likewise for the best of the optima by `goals()`.

        A goal that cannot be solved is passed over, unless `strict`.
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
            z = best_optimum(optimum.program, optimum.solution, goals(), partial(self._break_tie, strict=strict))
            if z is optimum.z or not self.refine(z, dropped):
                return replace(optimum, z=z)

    def _choose_rows(self, rows: WorkingSet, dropped: Collection[int]) -> None:
        """Quick guesses find the rows that a wide problem needs, so that the solver runs once, and on few."""
        while (guess := self.dispatcher.guess(self.program(dropped))) is not None:
            if not rows.refine(guess, dropped):
                return rows.keep_tightest()

    def on_known_rows(self, dropped: Collection[int], stage: str) -> Optimum:
        """A relaxation's optimum, which other rows may break."""
        solve = partial(self.dispatcher.solve, stage=stage, auxiliary=self.is_auxiliary)
        while True:
            program = self.program(dropped)
            try:
                solution = solve(program)
                return Optimum(solution.x, program, solution, self)
            except UnboundedError:  # perhaps only because rows are missing: see which ones a far point breaks
                lower, upper = (np.clip(end, program.lower, program.upper) for end in (-FAR, FAR))
                is_partial = self.working_set or self.summed
                if not is_partial or not self.refine(solve(replace(program, lower=lower, upper=upper)).x, dropped):
                    raise

    def _break_tie(self, program: Program, *, strict: bool) -> Solution | None:
        try:
            return self.dispatcher.solve(program, "tie-break", auxiliary=True)
        except SolveError:
            if strict:
                raise
            return None

    def refine(self, z: Floats, dropped: Collection[int]) -> bool:
        """Learn the rows that z breaks. Returns whether there were any."""
        changes = [rows.refine(z) for rows in self.summed]
        return (self.working_set is not None and self.working_set.refine(z, dropped)) or any(changes)


def _nudged(problem: Problem, nudge: Nudge | None) -> Program:
    program = problem.compiled.program
    if nudge is None:
        return program
    moves = [nudge[1] * (problem.compiled.row_key(row) == nudge[0]) for row in range(len(program.row_lower))]
    return replace(program, row_lower=program.row_lower + moves, row_upper=program.row_upper + moves)


def _probe(problem: Problem, program: Program) -> Program:
    """The program with a few rows of the data, which show the size of the variables that are not the response's."""
    if program.size == len(problem.declaration.response.keys):
        return program
    rows = problem.declaration.sample.table.extreme_rows
    owners: list[Relation | Sum] = [*problem.relations, *problem.sums]
    for owner in owners:
        matrix = padded(stored(owner.expression.matrix(rows)[:, :-1]), (len(rows), program.size))
        if (limit := getattr(owner, "limit", None)) is not None:
            in_limit = outer_like(matrix, np.ones(len(rows)), unit_vector(limit, program.size))
            matrix = abs(matrix) * owner.expression.table.sums[0] - in_limit
        program = program.with_rows(matrix, np.full(len(rows), -np.inf), np.zeros(len(rows)))
    return program
