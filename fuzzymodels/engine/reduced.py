"""Solve a problem through its reductions: coordinates, the working set, summed rows and ties."""

from collections.abc import Callable, Collection, Iterable
from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from fuzzymodels.common.arrays import Bools, Floats, Ints
from fuzzymodels.common.errors import SolveError, UnboundedError
from fuzzymodels.data.linear import Linear
from fuzzymodels.declaration.model import Declaration
from fuzzymodels.engine.coordinates import SNAPPED, Coordinates
from fuzzymodels.engine.integer_rows import integer_optimum
from fuzzymodels.engine.paths import problem_of
from fuzzymodels.engine.problem import TRACED, Problem, Relation, Sum
from fuzzymodels.engine.smoothing import smoothed_optimum
from fuzzymodels.engine.summed_rows import SummedRows
from fuzzymodels.engine.ties import FAR, Goal, best_optimum
from fuzzymodels.engine.working_set import WorkingSet, rows_of
from fuzzymodels.matrices.storage import WIDE, column_of, outer_like, padded, stacked, stored, unit_vector
from fuzzymodels.solvers.certificate import Certificate
from fuzzymodels.solvers.dispatch import FIT, Solvers
from fuzzymodels.solvers.own_model import REMAINDER, needs_own_model, solve_own_model
from fuzzymodels.solvers.program import Program, Solution, Squares
from fuzzymodels.solvers.unbounded import DivergedError

_TOLERANCE = 1e-9
NO_ROWS: frozenset[int] = frozenset()
Goals = Callable[[], Iterable[Goal]]


@dataclass(frozen=True)
class Optimum:
    """A point z in scaled variables that holds on all rows, and the solve behind it, before any tie-break.

    `reduced` gives that point again without branching, since its integers are fixed.
    """

    z: Floats
    program: Program
    solution: Solution
    reduced: "ReducedProblem"
    members: Ints  # of the working set, and
    summed: list[SummedRows]  # the groups of rows, when it was solved
    tie_failure: str = ""

    @property
    def value(self) -> float:
        """The objective, as a minimum."""
        return self.program.objective(self.solution.x)

    @property
    def bound(self) -> float | None:
        return None if self.solution.excess is None else self.value - self.solution.excess

    @cached_property
    def verified_bound(self) -> float:
        """The bound, if its proof holds in the user's variables too. A search may rest on no other."""
        if self.bound is None:
            return -np.inf
        proof = self.certificate(self.reduced.coordinates.variables(self.solution.x), self.solution.x)
        is_verified = proof is None or (proof.value >= self.bound - proof.allowed_gap and proof.holds)
        return self.bound if is_verified else -np.inf

    def certificate(self, x: Floats, z: Floats) -> Certificate | None:
        """The solver's multipliers, on the same rows in the user's variables x. z has the rows' own variables."""
        if self.program.nonlinear or self.solution.row_duals is None:
            return None
        program = self.reduced.as_declared(self)
        return Certificate(program, np.append(x, z[len(x) :]), self.solution.row_duals)


class ReducedProblem:
    """`base` is the problem in scaled variables, without what holds or sums over rows. Those enter as needed.

    Rows are numbered as in the sample. Those that a method takes as `dropped` lose their constraints.
    """

    def __init__(self, problem: Problem, solvers: Solvers) -> None:
        self.problem, self.solvers, self.is_auxiliary = problem, solvers, False
        self.can_restate = True  # a changed base would be lost
        compiled, declaration = problem.compiled, problem.declaration
        program, self.choice = problem.compiled.program, None
        if needs_own_model(compiled, solvers):
            self.choice = solve_own_model(compiled, solvers)
            program, self.solvers, self.is_auxiliary = self.choice.program, solvers.without_time_limit(), True
        self._is_plain = problem.path == TRACED and declaration.is_pure and declaration.is_reduced
        coordinates = Coordinates.of(declaration.response, program, _probe(problem, program), mix=self._is_plain)
        self.declared = _with_sums(program, problem.sums, lambda expression: expression)
        if (penalty := _penalty(problem, coordinates.origin)) > 0:  # mixing knows only the data's columns
            self._is_plain, coordinates = False, coordinates.unmixed()
        if not declaration.is_reduced or (penalty > 0 and penalty > _gain(problem, coordinates.origin)):
            coordinates = coordinates.at_zero()
        if not program.nonlinear and (program.is_quadratic or program.cost.any()):
            origin = np.append(coordinates.origin, np.zeros(program.size - len(coordinates.origin)))
            absolute = sum(term.value(origin) for term in problem.sums if term.kind == "abs" and term.limit is None)
            coordinates = coordinates.within_means(self.declared, absolute)
        self.restate(coordinates)

    @classmethod
    def of(cls, declaration: Declaration, solvers: Solvers) -> "ReducedProblem":
        """Every row keeps its constraints here, since a solve is told which rows to drop."""
        return cls(problem_of(replace(declaration, exempt=NO_ROWS), solvers.limits), solvers)

    def restate(self, coordinates: Coordinates) -> None:
        """State the problem in the given coordinates."""
        self.coordinates = coordinates
        self.base = _with_sums(coordinates.scaled_program(), self.problem.sums, coordinates.scaled)
        if self._is_plain and not (
            len(coordinates.program.row_lower) or self.problem.declaration.sample.table.is_sparse
        ):
            self.base = replace(self.base, is_conditioned=True)
        self.problem_class = self.base.problem_class
        self.solvers.choose(self.problem_class, auxiliary=self.is_auxiliary)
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
            solve = partial(self.solvers.by_class().solve, stage="start", auxiliary=True, exact=False)
            start = smoothed_optimum(self.base.relaxed().expanded(), costly, solve)
        for rows in self.summed:
            rows.start(start)

    def as_declared(self, optimum: Optimum) -> Program:
        """The optimum's program, row for row, but written from the declared model in the user's variables."""
        program, solved, problem = self.declared, optimum.program, self.problem
        program = replace(program, level=self.coordinates.units)
        if not self.can_restate:  # a search has fixed variables, narrowed integers or held rows at their lower limit
            count = len(program.row_lower)
            is_held = solved.row_lower[:count] == solved.row_upper[:count]
            program = replace(
                program,
                lower=np.where(program.integer, self.base.lower, program.lower),
                upper=np.where(program.integer, self.base.upper, program.upper),
                integer=self.base.lower == self.base.upper,
                row_upper=np.where(is_held, program.row_lower, program.row_upper),
            )
        if problem.relations:
            program = program.with_rows(*rows_of(problem.relations, optimum.members))
        absolute = (term.expression for term in problem.sums if term.kind == "abs")
        for rows, expression in zip(optimum.summed, absolute, strict=True):
            program = rows.as_declared(expression).added_to(program)
        return program.without_rows(np.isinf(solved.row_lower) & np.isinf(solved.row_upper))

    @property
    def objective_noise(self) -> float:
        """A difference of objectives that is only the solvers' tolerance."""
        sums = sum(rows.cost * rows.table.sums[0] for rows in self.summed)
        return float(_TOLERANCE * (np.abs(self.base.cost).max() + sums + _TOLERANCE * self.base.curvatures().max()))

    @property
    def reporting_noise(self) -> float:
        """The objective may change by this much when the estimates lose their noise."""
        return self.objective_noise + SNAPPED**2 * float(self.base.curvatures().max())

    def changed(self, base: Program) -> "ReducedProblem":
        """With another base, whose leading rows and variables are the same. The rows found so far are shared."""
        other = copy(self)
        other.base, other.can_restate = base, False
        return other

    def regrouped(self) -> "ReducedProblem":
        """With groups of summed rows that are its own, and that suit the optimum of its base."""
        other = copy(self)
        other.summed = [copy(rows) for rows in self.summed]
        other._group_rows()
        return other

    def without_time_limit(self) -> "ReducedProblem":
        other = copy(self)
        other.solvers = self.solvers.without_time_limit()
        return other

    def with_fixed(self, fixed: Bools, z: Floats) -> "ReducedProblem":
        """What remains once those variables are fixed: an auxiliary step, which no time limit cuts short."""
        base, size = self.base, self.base.size
        other = self.changed(
            base.with_fixed(fixed[:size], np.where(fixed[:size], z[:size], base.start))
        ).without_time_limit()
        other.solvers, other.is_auxiliary = other.solvers.by_class(), True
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
        """A relaxation's optimum, which other rows may break."""
        solve = partial(self.solvers.solve, stage=stage, auxiliary=self.is_auxiliary)
        while True:
            program = self.program(dropped)
            try:
                solution = solve(program)
                members = self.working_set.members if self.working_set else np.empty((0, 2), dtype=np.intp)
                return Optimum(solution.x, program, solution, self, members, list(map(copy, self.summed)))
            except (UnboundedError, DivergedError):  # rows may be missing, so see which ones a far point breaks
                lower, upper = (np.clip(end, program.lower, program.upper) for end in (-FAR, FAR))
                is_partial = self.working_set or self.summed
                if not is_partial or not self.refine(solve(replace(program, lower=lower, upper=upper)).x, dropped):
                    raise

    def _break_tie(self, program: Program) -> Solution:
        return self.solvers.without_time_limit().solve(program, "tie-break", auxiliary=True)

    def refine(self, z: Floats, dropped: Collection[int]) -> bool:
        """Learn the rows that z breaks. Returns whether there were any."""
        changes = [rows.refine(z) for rows in self.summed]
        return (self.working_set is not None and self.working_set.refine(z, dropped)) or any(changes)


def _with_sums(program: Program, sums: list[Sum], stated: Callable[[Linear], Linear]) -> Program:
    """With the objective's linear and squared sums, which need no rows: their totals and factors suffice."""
    cost, offset = program.cost.copy(), program.offset
    factors, constants = ([program.squares.matrix], [program.squares.constant]) if program.squares else ([], [])
    for term in sums:
        if term.kind == "linear":
            total = term.factor * stated(term.expression).total()
            cost[: len(total) - 1] += total[:-1]
            offset += total[-1]
        elif term.kind == "square":
            factor = np.sqrt(term.factor) * stated(term.expression).factor()
            factors.append(padded(stored(factor[:, :-1]), (factor.shape[0], program.size)))
            constants.append(column_of(factor, -1))
    squares = Squares(stacked(factors), np.concatenate(constants)) if factors else None
    return replace(program, cost=cost, offset=offset, squares=squares)


def _penalty(problem: Problem, origin: Floats) -> float:
    """By how much the objective, without its traced sums, is worse at the origin than at 0."""
    program = problem.compiled.program
    if program.nonlinear or not (program.is_quadratic or program.cost.any()):
        return 0.0
    is_split = ~np.array(list(map(problem.compiled.is_own, problem.compiled.constraints)), dtype=bool)
    prices = program.row_prices()[is_split]

    def value(leading: Floats) -> float:
        x = np.append(leading, np.zeros(program.size - len(leading)))
        return program.objective(x) + float(prices @ program.row_violations(x)[is_split])

    return value(origin) - value(0 * origin)


def _gain(problem: Problem, origin: Floats) -> float:
    """By how much the objective's traced sums are better at the origin than at 0."""
    x = np.append(origin, np.zeros(problem.compiled.program.size - len(origin)))
    return sum(term.value(0 * x) - term.value(x) for term in problem.sums if term.limit is None)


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
