"""This module keeps the few rows whose nonlinear constraints a solver needs to see."""

from dataclasses import replace

import numpy as np

from fuzzymodels.common.arrays import Floats, Ints
from fuzzymodels.engine.problem import CurvedRelation
from fuzzymodels.solvers.program import Program

_BROKEN, _BINDING = 1e-12, 1e-7  # in units of a relation's typical slope
_FEW_ROWS = 150  # A second solve takes longer than so many rows do.
_FIRST_ROWS = 40  # of each kind: evenly spaced ones, and those that are worst at the start


class CurvedRows:
    """Rows enter when a solution breaks them. A local optimum that breaks none is one for all rows.

    `members` has the rows of each relation. Points are in the variables of `base`, which must be nonlinear.
    """

    def __init__(self, relations: list[CurvedRelation], base: Program, extreme_rows: Ints) -> None:
        assert base.nonlinear
        self.relations = relations
        self._without_terms = replace(base.nonlinear, products=None, batches=[])
        self.members = [self._first_rows(relation, base.start, extreme_rows) for relation in relations]

    def _first_rows(self, relation: CurvedRelation, start: Floats, extreme_rows: Ints) -> Ints:
        count = len(relation.batch.data)
        if count <= _FEW_ROWS or relation.sense == "==":
            return np.arange(count)
        spaced = np.linspace(0, count - 1, _FIRST_ROWS).astype(np.intp)
        worst = np.argsort(self._excess(relation, start))[-_FIRST_ROWS:]
        return np.unique(np.concatenate([extreme_rows, spaced, worst]))

    def added_to(self, program: Program) -> Program:
        nonlinear = program.nonlinear or self._without_terms
        batches = list(nonlinear.batches)
        for relation, rows in zip(self.relations, self.members, strict=True):
            functions = 1 + len(program.row_lower) + np.arange(len(rows))
            batches.append(replace(relation.batch.take(rows), function=functions))
            program = program.with_rows(np.zeros((len(rows), 0)), *relation.bounds(np.zeros(len(rows))))
        factor = np.append(nonlinear.factor, np.ones(1 + len(program.row_lower) - len(nonlinear.factor)))
        return replace(program, nonlinear=replace(nonlinear, batches=batches, factor=factor))

    def refine(self, z: Floats) -> bool:
        """Add the rows that z breaks most, at most as many as there are. Return False if it breaks none."""
        before = sum(map(len, self.members))
        for number, (relation, rows) in enumerate(zip(self.relations, self.members, strict=True)):
            excess = self._excess(relation, z)
            excess[rows] = -np.inf
            if (excess > _BROKEN * self._unit(relation, rows, z)).any():  # Nearly broken rows may save a round.
                self.members[number] = np.union1d(rows, np.argsort(excess)[-len(rows) :])
        return sum(map(len, self.members)) > before

    def binding(self, z: Floats) -> list[Ints]:
        """Return each relation's rows that have no slack."""
        return [
            np.flatnonzero(self._excess(relation, z) >= -_BINDING * self._unit(relation, rows, z))
            for relation, rows in zip(self.relations, self.members, strict=True)
        ]

    def _excess(self, relation: CurvedRelation, z: Floats) -> Floats:
        """A row in which the relation is undefined counts as the most broken."""
        excess = relation.excess(relation.batch.values(self._without_terms.point(z)))
        return np.where(np.isnan(excess), np.inf, excess)

    def _unit(self, relation: CurvedRelation, rows: Ints, z: Floats) -> float:
        batch = relation.batch.take(rows)
        slopes = batch.jacobian(self._without_terms.point(z)) * self._without_terms.scale[batch.columns.ravel()]
        return float(np.median(np.nan_to_num(np.abs(slopes)).reshape(len(rows), -1).max(axis=1)))
