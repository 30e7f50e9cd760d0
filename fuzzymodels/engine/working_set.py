"""This module has the few rows whose constraints a solver needs to see."""

from collections.abc import Collection
from itertools import pairwise

import numpy as np

from fuzzymodels.common.arrays import Floats, Ints
from fuzzymodels.engine.problem import Relation
from fuzzymodels.matrices.storage import Matrix, column_of, stacked, stored
from fuzzymodels.solvers.program import Program

_BROKEN, _BINDING = 1e-9, 1e-7  # in units of a relation's typical slope
_NEARLY_BROKEN = 1.0
_SLOW_PASS = 5_000_000  # entries of a table; a pass over more takes longer than a solve
_SAMPLED = 20_000
_FOR_A_CELL = 3  # rows in a round


def rows_of(relations: list[Relation], members: Ints) -> tuple[Matrix, Floats, Floats]:
    """Return the matrix, the lower and the upper limits of the members' constraints, in their order."""
    ends = [0, *(np.flatnonzero(members[1:, 0] != members[:-1, 0]) + 1).tolist(), len(members)]
    blocks = (_rows(relations[members[start, 0]], members[start:stop, 1]) for start, stop in pairwise(ends))
    matrices, lower, upper = zip(*blocks, strict=True)
    return stacked(matrices), np.concatenate(lower), np.concatenate(upper)


def _rows(relation: Relation, rows: Ints) -> tuple[Matrix, Floats, Floats]:
    matrix = relation.expression.matrix(rows)
    return stored(matrix[:, :-1]), *relation.bounds(column_of(matrix, -1))


class WorkingSet:
    """About as many rows bind as there are variables. Start with likely ones, and add those that a solution
    breaks. A solution that breaks none is optimal for all rows.

    `members` lists (relation, row) in the order of the program's rows. The relations are in scaled variables.
    """

    def __init__(self, relations: list[Relation], extreme_rows: Ints) -> None:
        self.relations, self.count = relations, len(relations[0].expression.table)
        self.size = relations[0].expression.size
        self.batch = 20 + self.size
        self.members = np.empty((0, 2), dtype=np.intp)
        self._units = [relation.expression.typical_slope() for relation in relations]
        self._blocks: list[tuple[Matrix, Floats, Floats]] = []
        self._excess: list[Floats] | None = None
        self._can_drop = np.array([relation.can_drop for relation in relations])
        self._shortlists: dict[int, Ints] = {}  # by relation, the rows with the least slack at the last full check
        few = self.count <= 3 * self.batch
        # Members may leave only while no optimum refers to them. Sparse ones cost too little for that to gain.
        self.can_shrink = not (few or relations[0].expression.table.is_sparse)
        # Each column's extreme rows keep a rare dummy column from looking unbounded.
        for number in range(len(relations)):
            self._add(number, np.arange(self.count) if few else extreme_rows)
        if not few:
            self._last: tuple[Floats, Collection[int]] = np.zeros(self.size), ()
            self._check_all_rows(slack=np.inf)

    def added_to(self, program: Program) -> Program:
        matrices, lower, upper = zip(*self._blocks, strict=True)
        return program.with_rows(stacked(matrices), np.concatenate(lower), np.concatenate(upper))

    def droppable_rows(self) -> Ints:
        """For each member, return its row; -1 if that row keeps the constraint as an outlier."""
        return np.where(self._can_drop[self.members[:, 0]], self.members[:, 1], -1)

    def refine(self, z: Floats, dropped: Collection[int]) -> bool:
        """Add the rows that z breaks most. Returns False if it breaks none."""
        before, self._last, self._excess = len(self.members), (z, dropped), None
        self.can_shrink = False
        for number, rows in self._shortlists.items():
            relation = self.relations[number]
            rows = np.setdiff1d(rows, list(dropped)) if dropped and relation.can_drop else rows
            values = relation.expression.selector(z) @ relation.expression.table.columns[:, rows]
            self._add_worst(number, rows, relation.excess(values))
        if len(self.members) == before < len(self.relations) * self.count:
            self._check_all_rows(_NEARLY_BROKEN)
        return len(self.members) > before

    def keep_tightest(self) -> None:
        """For each relation, keep only the members that had the least slack at the last check."""
        members, self.members, self._blocks = self.members, self.members[:0], []
        for number, excess in enumerate(self._excesses()):
            rows = members[members[:, 0] == number, 1]
            self._add(number, rows[np.argsort(excess[rows])[-self.batch :]])

    def _check_all_rows(self, slack: float) -> None:
        """Rows with up to that much slack are likely to break in the next round, which taking them now may save."""
        for number, excess in enumerate(self._excesses()):
            table, least = self.relations[number].expression.table, -slack * self._units[number]
            if not table.is_sparse:  # a sample of the rows sets a bar that spares sorting most of them
                sampled, count = excess[:: 1 + len(excess) // _SAMPLED], self.batch + len(self.members)
                least = max(least, np.partition(sampled, -count)[-count]) if len(sampled) > count else least
            rows = np.flatnonzero(excess >= least) if least > -np.inf else np.flatnonzero(excess > least)
            self._add_worst(number, rows, excess[rows])
            if not table.is_sparse and table.columns.size > _SLOW_PASS:
                self._shortlists[number] = rows

    def _excesses(self) -> list[Floats]:
        """Return by how much each row broke each relation at the last check."""
        if self._excess is None:
            z, dropped = self._last
            self._excess = [r.excess(values) for r, values in zip(self.relations, self._values(z), strict=True)]
            for relation, excess in zip(self.relations, self._excess, strict=True):
                excess[list(dropped) if relation.can_drop else []] = -np.inf
        return self._excess

    def binding(self) -> list[Ints]:
        """For each relation, return the rows that had no slack at the last check."""
        return [
            np.flatnonzero(excess > -_BINDING * unit)
            for excess, unit in zip(self._excesses(), self._units, strict=True)
        ]

    def _values(self, z: Floats) -> list[Floats]:
        expressions = [relation.expression for relation in self.relations]
        table = expressions[0].table
        if all(expression.table is table for expression in expressions):  # then one pass serves all
            return list(table.combined(np.array([expression.selector(z) for expression in expressions])))
        return [expression.values(z) for expression in expressions]

    def _add_worst(self, number: int, rows: Ints, excess: Floats) -> None:
        """Add the worst of these rows, if any of them is new and broken."""
        is_new = np.isin(rows, self.members[self.members[:, 0] == number, 1], invert=True)
        rows, excess, table = rows[is_new], excess[is_new], self.relations[number].expression.table
        if not (broken := int(np.count_nonzero(excess > _BROKEN * self._units[number]))):
            return
        if table.is_sparse:  # each level of a category needs rows of its own, however much worse the others' are
            rows = rows[np.lexsort((-excess, table.cells[rows]))]
            rank = np.arange(len(rows)) - np.searchsorted(table.cells[rows], table.cells[rows])
            self._add(number, rows[rank < _FOR_A_CELL])
        else:
            count = min(broken + self.batch // 4, self.batch, len(rows))
            self._add(number, rows[np.argpartition(excess, -count)[-count:]])

    def _add(self, number: int, rows: Ints) -> None:
        self._blocks.append(_rows(self.relations[number], rows))
        self.members = np.concatenate([self.members, np.array([np.full(len(rows), number), rows]).T])
