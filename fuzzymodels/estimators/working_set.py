"""The few rows whose constraints a solver needs to see."""

from collections.abc import Collection

import numpy as np

from fuzzymodels.arrays import Floats, Ints
from fuzzymodels.data.table import Table
from fuzzymodels.formulations.algebra import Relation
from fuzzymodels.solvers.program import Program


class WorkingSet:
    """About as many rows bind as there are variables. Start with likely ones, and add those that a solution
    breaks. A solution that breaks none is optimal for all rows.

    `members` lists (relation, row) in the order of the program's rows.
    """

    def __init__(self, relations: list[Relation], table: Table, unit: float) -> None:
        self.relations, self.table, self.unit = relations, table, unit
        self.size = relations[0].expression.form.shape[1] - 1
        self.batch = 20 + self.size
        self.members = np.empty((0, 2), dtype=np.intp)
        self._blocks: list[tuple[Floats, Floats, Floats]] = []
        few = len(table) <= 3 * self.batch
        # Each column's extreme rows keep a rare dummy column from looking unbounded.
        for number in range(len(relations)):
            self._add(number, np.arange(len(table)) if few else table.extreme_rows)
        if not few:
            self.refine(np.zeros(self.size), ())

    def added_to(self, program: Program, dropped: Collection[int]) -> Program:
        first = len(program.row_lower)
        program = program.with_rows(*map(np.concatenate, zip(*self._blocks, strict=True)))
        if not dropped:
            return program
        return program.without_rows(first + np.flatnonzero(np.isin(self.members[:, 1], list(dropped))))

    def refine(self, z: Floats, dropped: Collection[int]) -> bool:
        """Check every row at z, and add the worst violators. Returns whether there were any."""
        point = np.append(z[: self.size], 1.0)
        values = self.table.combined(np.array([r.expression.form @ point for r in self.relations]))
        self._excess = [relation.excess(row) for relation, row in zip(self.relations, values, strict=True)]
        before = len(self.members)
        for number, excess in enumerate(self._excess):
            excess[list(dropped)] = -np.inf
            if len(self.members) == len(self.relations) * len(excess):
                continue
            known = self.members[self.members[:, 0] == number, 1]
            # A sample of the rows sets a bar that spares sorting most of them.
            sampled, count = excess[:: 1 + len(excess) // 20000], self.batch + len(known)
            bar = np.partition(sampled, -count)[-count] if len(sampled) > count else -np.inf
            worst = np.flatnonzero(excess >= max(bar, -self.unit))
            worst = worst[np.isin(worst, known, invert=True)]
            if broken := np.count_nonzero(excess[worst] > 1e-9 * self.unit):
                # Rows that nearly break are likely to in the next round, which taking them now may save.
                count = min(broken + self.batch // 4, self.batch, len(worst))
                self._add(number, worst[np.argpartition(excess[worst], -count)[-count:]])
        return len(self.members) > before

    def binding(self) -> list[Ints]:
        """For each relation, the rows that had no slack at the last check."""
        return [np.flatnonzero(excess > -1e-7 * self.unit) for excess in self._excess]

    def _add(self, number: int, rows: Ints) -> None:
        relation = self.relations[number]
        matrix = relation.expression.matrix(rows)
        self._blocks.append((matrix[:, :-1], *relation.bounds(matrix[:, -1])))
        self.members = np.concatenate([self.members, np.array([np.full(len(rows), number), rows]).T])
