"""This module has a declared model in the form that is solved: a compiled program, and what holds or sums over all
rows.
"""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal

import numpy as np
import pyomo.core as pyo

from fuzzymodels.common.arrays import Floats, Ints
from fuzzymodels.data.linear import Linear
from fuzzymodels.declaration.model import Declaration, droppable_constraints, row_axis
from fuzzymodels.engine.trace import Sense, Trace, excess
from fuzzymodels.matrices.storage import column_of, padded, stacked, stored
from fuzzymodels.solvers.batches import Batch
from fuzzymodels.solvers.compile import Compiled
from fuzzymodels.solvers.nonlinear import Nonlinear
from fuzzymodels.solvers.program import Program, Squares

TRACED, WHOLE, DIRECT = "traced", "whole", "direct"


@dataclass(frozen=True, eq=False)
class _InEveryRow:
    """An expression is <= 0, >= 0 or == 0 in every row. With `can_drop`, a row is exempt as an outlier."""

    sense: Sense
    name: str
    axis: int
    key: tuple[Hashable, ...]
    can_drop: bool

    def index(self, position: int) -> Hashable:
        """Return the index of one row's constraint in the complete model."""
        return (*self.key[: self.axis], position, *self.key[self.axis :]) if self.key else position

    def excess(self, values: Floats) -> Floats:
        return excess(self.sense, values)

    def bounds(self, constants: Floats) -> tuple[Floats, Floats]:
        """Lower and upper bounds on the expressions without their constants."""
        far = np.full(len(constants), np.inf)
        return -far if self.sense == "<=" else -constants, far if self.sense == ">=" else -constants


@dataclass(frozen=True, eq=False)
class Relation(_InEveryRow):
    expression: Linear


@dataclass(frozen=True, eq=False)
class CurvedRelation(_InEveryRow):
    batch: Batch  # It has a term for each row.


@dataclass(frozen=True, eq=False)
class Sum:
    """This is `factor` times the weighted sum of an expression's values, squares or absolute values.

    It is a term of the objective, as a minimum, unless the variable `limit` must be at least as large.
    """

    kind: Literal["linear", "square", "abs"]
    factor: float
    expression: Linear
    limit: int | None = None

    def value(self, x: Floats) -> float:
        table = self.expression.table
        if self.kind == "linear":
            return self.factor * float(table.sums @ self.expression.selector(x))
        if self.kind == "square":
            return self.factor * float(np.square(table.factor @ self.expression.selector(x)).sum())
        return self.factor * float(table.sum(np.abs(self.expression.values(x))))


@dataclass(frozen=True, eq=False)
class Problem:
    """On the path WHOLE, `compiled` is the complete model, and `reason` says why it was not traced."""

    declaration: Declaration
    compiled: Compiled
    path: str
    reason: str = ""
    relations: list[Relation] = field(default_factory=list)
    sums: list[Sum] = field(default_factory=list)
    helpers: frozenset[int] = frozenset()  # the columns of variables that are not the user's
    trace: Trace | None = None
    curved_relations: list[CurvedRelation] = field(default_factory=list)
    curved_sums: list[Batch] = field(default_factory=list)  # These are terms of the objective, in the user's sense.

    @property
    def is_curved(self) -> bool:
        return bool(self.curved_relations or self.curved_sums)

    @cached_property
    def program(self) -> Program:
        """This is the compiled program with the curved sums. It counts as nonlinear if any rule for the rows is."""
        program = self.compiled.program
        if not self.is_curved:
            return program
        factor = np.append(self.compiled.sense, np.ones(len(program.row_lower)))
        own = program.nonlinear or Nonlinear(None, [], factor, np.zeros(program.size), np.ones(program.size))
        return replace(program, nonlinear=replace(own, batches=[*own.batches, *self.curved_sums]))

    def with_sums(
        self, program: Program, stated: Callable[[Linear], Linear] = lambda expression: expression
    ) -> Program:
        """Add the objective's linear and squared sums, which need no rows: their totals and factors suffice.

        `stated` gives an expression in the program's variables, if those are not the user's.
        """
        cost, offset = program.cost.copy(), program.offset
        factors, constants = ([program.squares.matrix], [program.squares.constant]) if program.squares else ([], [])
        for term in self.sums:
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

    @cached_property
    def row_axes(self) -> dict[str, int]:
        """These are the constraints that are indexed by the rows, and where the row stands in their indexes."""
        if self.trace is not None:
            return {rule.source.name: rule.source.axis for rule in self.trace.rules}
        m = self.compiled.model
        axes = {c.name: row_axis(m, c) for c in m.component_objects(pyo.Constraint, active=True)}
        return {name: axis for name, axis in axes.items() if axis is not None}

    @cached_property
    def droppable_rows(self) -> Ints:
        """For each compiled constraint, this has the sample's row whose dropping removes it; -1 for none."""
        position_of = {id(constraint): position for position, constraint in droppable_constraints(self.compiled.model)}
        positions = [position_of.get(id(constraint), -1) for constraint in self.compiled.constraints]
        rows: Ints = self.declaration.sample.positions.get_indexer(positions)
        return rows
