"""A declared model in the form that is solved: a compiled program, and what holds or sums over all rows."""

from collections.abc import Hashable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

import numpy as np
import pyomo.core as pyo

from fuzzymodels.arrays import Floats, Ints
from fuzzymodels.data.linear import Linear
from fuzzymodels.declaration.model import Declaration, row_axis, row_of
from fuzzymodels.solvers.compile import Compiled
from fuzzymodels.solvers.dispatch import FIT, Dispatcher
from fuzzymodels.solvers.result import Result, Stage

TRACED, WHOLE, DIRECT = "traced", "whole", "direct"


def direct_result(algorithm: str, objective: float, excess: float, dispatcher: Dispatcher) -> Result:
    """For a nonconvex model that an algorithm of its own has minimised, to within a proven `excess`."""
    stage = dispatcher.stages.setdefault((FIT, algorithm, "NLP"), Stage(FIT, algorithm, "NLP", solves=1))
    result = Result("", algorithm, stage.problem_class, objective, [stage], path=DIRECT)
    result.set_bound(objective - excess)
    if result.status != "optimal" and dispatcher.limits.is_up:
        result.message = "stopped at the time limit"
    return result


@dataclass(frozen=True, eq=False)
class Relation:
    """`expression <= 0`, `>= 0` or `== 0` in every row. A row that is dropped as an outlier is exempt if `can_drop`."""

    expression: Linear
    sense: Literal["<=", ">=", "=="]
    name: str
    axis: int
    key: tuple[Hashable, ...]
    can_drop: bool

    def index(self, position: int) -> Hashable:
        """Of one row's constraint in the complete model."""
        return (*self.key[: self.axis], position, *self.key[self.axis :]) if self.key else position

    def excess(self, values: Floats) -> Floats:
        """How far the expression's values break the relation; negative where there is slack."""
        return values if self.sense == "<=" else -values if self.sense == ">=" else np.abs(values)

    def bounds(self, constants: Floats) -> tuple[Floats, Floats]:
        """Lower and upper bounds on the expressions without their constants."""
        far = np.full(len(constants), np.inf)
        return -far if self.sense == "<=" else -constants, far if self.sense == ">=" else -constants


@dataclass(frozen=True, eq=False)
class Sum:
    """`factor` times the weighted sum of an expression's values, squares or absolute values.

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
        values = self.expression.values(x)
        return self.factor * float(table.sum(values**2 if self.kind == "square" else np.abs(values)))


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

    def objective(self, x: Floats) -> float:
        """In the user's sense, on all rows."""
        if self.path == WHOLE:
            return self.compiled.objective_at(x)
        sums = sum(term.value(x) for term in self.sums if term.limit is None)
        return self.compiled.sense * (self.compiled.program.objective(x) + sums) + 0.0

    @cached_property
    def row_axes(self) -> dict[str, int]:
        """The constraints that are indexed by the rows, and where the row stands in their indexes."""
        if self.path == TRACED:
            return {relation.name: relation.axis for relation in self.relations}
        m = self.compiled.model
        axes = {c.name: row_axis(m, c) for c in m.component_objects(pyo.Constraint, active=True)}
        return {name: axis for name, axis in axes.items() if axis is not None}

    @cached_property
    def droppable_rows(self) -> Ints:
        """For each compiled constraint, the sample's row whose dropping removes it; -1 for none."""
        compiled = self.compiled
        declared: Any = getattr(compiled.model, "as_declared", None)
        if declared is None:
            return np.full(len(compiled.constraints), -1)
        axes = {
            id(compiled.model.component(n)): self.row_axes[n] for n in declared.row_constraints if n in self.row_axes
        }
        positions = [
            row_of(constraint.index(), axes[id(constraint.parent_component())])
            if id(constraint.parent_component()) in axes and not constraint.equality
            else -1
            for constraint in compiled.constraints
        ]
        rows: Ints = self.declaration.sample.positions.get_indexer(positions)
        return rows
