"""This is the optimum of a reduced problem, and its proof in the variables of the user's model."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from fuzzymodels.common.arrays import Floats, Ints
from fuzzymodels.engine.summed_rows import SummedRows
from fuzzymodels.engine.working_set import rows_of
from fuzzymodels.solvers.certificate import Certificate
from fuzzymodels.solvers.program import Program, Solution

if TYPE_CHECKING:
    from fuzzymodels.engine.reduced import ReducedProblem


@dataclass(frozen=True)
class Optimum:
    """This is a point z in scaled variables that holds on all rows, and the solve behind it, before any tie-break.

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
        """This is the objective, as a minimum."""
        return self.program.objective(self.solution.x)

    @property
    def bound(self) -> float | None:
        return None if self.solution.excess is None else self.value - self.solution.excess

    @cached_property
    def verified_bound(self) -> float:
        """This is the bound, if its proof holds in the user's variables too. A search may rest on no other."""
        if self.bound is None:
            return -np.inf
        proof = self.certificate(self.reduced.coordinates.variables(self.solution.x), self.solution.x)
        is_verified = proof is None or (proof.value >= self.bound - proof.allowed_gap and proof.holds)
        return self.bound if is_verified else -np.inf

    def certificate(self, x: Floats, z: Floats) -> Certificate | None:
        """Put the solver's multipliers on the same rows in the user's variables x. z has the rows' own variables."""
        if self.program.nonlinear or self.solution.row_duals is None:
            return None
        return Certificate(self._in_user_variables(), np.append(x, z[len(x) :]), self.solution.row_duals)

    def _in_user_variables(self) -> Program:
        """Write the program again, row for row, from the declared model."""
        reduced, problem, solved = self.reduced, self.reduced.problem, self.program
        program = replace(reduced.declared, level=reduced.coordinates.units)
        if not reduced.can_restate:  # a search has fixed variables, narrowed integers or held rows at their lower limit
            is_held = (solved.row_lower == solved.row_upper)[: len(program.row_lower)]
            program = replace(
                program,
                lower=np.where(program.integer, reduced.base.lower, program.lower),
                upper=np.where(program.integer, reduced.base.upper, program.upper),
                integer=reduced.base.lower == reduced.base.upper,
                row_upper=np.where(is_held, program.row_lower, program.row_upper),
            )
        if problem.relations:
            program = program.with_rows(*rows_of(problem.relations, self.members))
        expressions = (term.expression for term in problem.sums if term.kind == "abs")
        for rows, expression in zip(self.summed, expressions, strict=True):
            program = rows.in_user_variables(expression).added_to(program)
        is_dropped = np.isinf(solved.row_lower) & np.isinf(solved.row_upper)
        return program.without_rows(is_dropped) if is_dropped.any() else program
