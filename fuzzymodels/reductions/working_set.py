"""The few rows whose constraints a solver needs to see."""

from collections.abc import Collection

import numpy as np

from fuzzymodels.arrays import Floats, Ints
from fuzzymodels.reductions.problem import Relation
from fuzzymodels.solvers.matrices import stored
from fuzzymodels.solvers.program import Program
from fuzzymodels.storage import Matrix, column_of, stacked

_BROKEN, _BINDING = 1e-9, 1e-7  # in units of a relation's typical slope
_NEARLY_BROKEN = 0.1
_SAMPLED = 20_000
_FOR_A_CELL = 3  # rows in a round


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
        self._is_first_check = True
        few = self.count <= 3 * self.batch
        # Each column's extreme rows keep a rare dummy column from looking unbounded.
        for number in range(len(relations)):
            self._add(number, np.arange(self.count) if few else extreme_rows)
        if not few:
            self.refine(np.zeros(self.size), ())
        self._is_first_check = False

    def added_to(self, program: Program) -> Program:
        matrices, lower, upper = zip(*self._blocks, strict=True)
        return program.with_rows(stacked(matrices), np.concatenate(lower), np.concatenate(upper))

    def droppable_rows(self) -> Ints:
        """For each member, its row; -1 if that row keeps the constraint as an outlier."""
        return np.where(self._can_drop[self.members[:, 0]], self.members[:, 1], -1)

    def refine(self, z: Floats, dropped: Collection[int]) -> bool:
        """Check every row at z, and add the worst violators. Returns whether there were any."""
        before, self._last, self._excess = len(self.members), (z, dropped), None
        if before < len(self.relations) * self.count:
            for number, excess in enumerate(self._excesses()):
                self._add_violators(number, excess)
        return len(self.members) > before

    def _excesses(self) -> list[Floats]:
        """By how much each row broke each relation at the last check."""
        if self._excess is None:
            z, dropped = self._last
            self._excess = [r.excess(values) for r, values in zip(self.relations, self._values(z), strict=True)]
            for relation, excess in zip(self.relations, self._excess, strict=True):
                excess[list(dropped) if relation.can_drop else []] = -np.inf
        return self._excess

    def binding(self) -> list[Ints]:
        """For each relation, the rows that had no slack at the last check."""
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

    def _add_violators(self, number: int, excess: Floats) -> None:
        known, unit = self.members[self.members[:, 0] == number, 1], self._units[number]
        if (table := self.relations[number].expression.table).is_sparse:
            self._add_by_cell(number, excess, known, table.cells)
            return
        # A sample of the rows sets a bar that spares sorting most of them.
        sampled, count = excess[:: 1 + len(excess) // _SAMPLED], self.batch + len(known)
        bar = np.partition(sampled, -count)[-count] if len(sampled) > count else -np.inf
        worst = np.flatnonzero(excess >= max(bar, -unit))
        worst = worst[np.isin(worst, known, invert=True)]
        if broken := int(np.count_nonzero(excess[worst] > _BROKEN * unit)):
            # Rows that nearly break are likely to in the next round, which taking them now may save.
            count = min(broken + self.batch // 4, self.batch, len(worst))
            self._add(number, worst[np.argpartition(excess[worst], -count)[-count:]])

    def _add_by_cell(self, number: int, excess: Floats, known: Ints, cells: Ints) -> None:
        """Each level of a category needs rows of its own, however much worse the rows of other levels are."""
        excess, unit = excess.copy(), self._units[number]
        excess[known] = -np.inf
        if excess.max() > _BROKEN * unit or self._is_first_check:
            rows = np.flatnonzero(excess > -np.inf if self._is_first_check else excess > -_NEARLY_BROKEN * unit)
            rows = rows[np.lexsort((-excess[rows], cells[rows]))]
            rank = np.arange(len(rows)) - np.searchsorted(cells[rows], cells[rows])
            self._add(number, rows[rank < _FOR_A_CELL])

    def _add(self, number: int, rows: Ints) -> None:
        relation = self.relations[number]
        matrix = relation.expression.matrix(rows)
        self._blocks.append((stored(matrix[:, :-1]), *relation.bounds(column_of(matrix, -1))))
        self.members = np.concatenate([self.members, np.array([np.full(len(rows), number), rows]).T])
