"""This module states sums of absolute values over many rows, as a small LP (after Portnoy and Koenker 1997)."""

from copy import copy

import numpy as np

from fuzzymodels.common.arrays import Floats, Ints
from fuzzymodels.data.linear import Linear
from fuzzymodels.matrices.storage import column_of, entries, from_entries, scaled_rows, stored, used_columns
from fuzzymodels.solvers.program import Program

_ZERO, _GROSS = 1e-9, 1e8  # errors, in units of the expression's typical slope
_TIED, _MANY_TIES = 1e-3, 0.02  # shares of a large error, and of the rows
_SAMPLED = 20_000


class SummedRows:
    """This is one sum of absolute values, with the rows in groups: |sum of a group's errors| stands for their sum.

    That is a lower bound, and exact if no group has errors of both signs. So rows far from the fit form
    two large groups, rows near it stand alone, and a group is split whenever a solution mixes its signs.
    """

    def __init__(self, expression: Linear, factor: float, limit: tuple[int, float] | None = None) -> None:
        """The sum, times `factor`, is in the objective. With `limit`, it is at most that column times that unit."""
        self.unit, self.limit = expression.typical_slope(), limit
        self.error, self.table = expression / self.unit, expression.table
        self._gross = _GROSS
        self.cost = 0.0 if limit else factor * self.unit
        self.size = self.error.size
        self.weights = np.ones(len(self.table)) if self.table.weights is None else self.table.weights
        self.batch = 60 + 4 * len(used_columns(self.error.form[:, :-1]))
        self.is_small = len(self.table) <= 3 * self.batch

    def start(self, z: Floats) -> None:
        errors = self.error.values(z)
        self._distance = np.abs(errors)
        self._group: Ints = (errors > 0).astype(np.intp)
        if self.table.is_sparse:  # or a level could move far before its rows had any say
            self._group += 2 * self.table.cells
        elif not self.is_small:
            self._group_ties()
        everyone = np.arange(len(errors))
        self._separate(everyone if self.is_small else self._nearest(everyone))

    def _group_ties(self) -> None:
        """Many rows on the fit hold it there together. Groups that differ in the columns hold it in every direction."""
        typical = np.quantile(self._distance[:: 1 + len(self._distance) // _SAMPLED], 0.9)
        tied = np.flatnonzero(self._distance < _TIED * typical)
        if len(tied) < max(self.batch, _MANY_TIES * len(self._distance)):
            return
        columns = self.table.columns[np.ix_(used_columns(self.error.form[:, :-1].T), tied)]
        above = columns > columns.mean(axis=1, keepdims=True)
        lot = np.arange(len(tied)) % len(columns)  # each lot is halved by one column
        self._group[tied] = 2 + 2 * lot + above[lot, np.arange(len(tied))]

    def added_to(self, program: Program) -> Program:
        count, first = len(self._mass), program.size
        program = program.with_variables(np.tile(self.cost * self._mass, 2))
        groups, columns, slopes = entries(self._mean[:, :-1])
        rows = from_entries(
            np.r_[groups, np.tile(np.arange(count), 2)],
            np.r_[columns, first + np.arange(2 * count)],
            np.r_[slopes, np.repeat([-1.0, 1.0], count)],
            (count, program.size),
        )
        # Of a gross error only the sign matters, and its size would cost the solver digits.
        targets = np.clip(-column_of(self._mean, -1), -self._gross, self._gross)
        program = program.with_rows(rows, targets, targets)
        if not self.limit:
            return program
        total = np.zeros((1, program.size))
        total[0, first:], total[0, self.limit[0]] = np.tile(self.unit * self._mass, 2), -self.limit[1]
        return program.with_rows(stored(total), np.full(1, -np.inf), np.zeros(1))

    def in_user_variables(self, expression: Linear) -> "SummedRows":
        """Return the same groups, for the sum's expression in the user's own variables."""
        other = copy(self)
        other.error, other._gross = expression / self.unit, np.inf
        other.limit = self.limit and (self.limit[0], 1.0)
        other._sum_groups()
        return other

    def refine(self, z: Floats) -> bool:
        """Split each group whose errors at z have both signs. Returns whether there was one."""
        if self.is_small:
            return False
        errors, count = self.error.values(z), len(self._mass)
        above, below = errors > _ZERO, errors < -_ZERO
        positive, negative = (np.bincount(self._group[side], minlength=count) for side in (above, below))
        mixed = (positive > 0) & (negative > 0)
        if not mixed.any():
            return False
        minority = np.flatnonzero(mixed[self._group] & np.where((positive < negative)[self._group], above, below))
        self._group = self._group.copy()  # an earlier optimum keeps its groups
        self._group[minority] += count
        self._separate(self._nearest(minority))
        return True

    def _nearest(self, rows: Ints) -> Ints:
        if len(rows) <= self.batch:
            return rows
        return rows[np.argpartition(self._distance[rows], self.batch)[: self.batch]]

    def _separate(self, rows: Ints) -> None:
        """Give each of the rows a group of its own, and sum all groups."""
        self._group[rows] = self._group.max() + 1 + np.arange(len(rows))
        self._group = (np.cumsum(np.bincount(self._group) > 0) - 1)[self._group]
        self._mass = np.bincount(self._group, self.weights)
        self._sum_groups()

    def _sum_groups(self) -> None:
        used = used_columns(self.error.form.T)
        self._mean = scaled_rows(self.table.group_sums(self._group, used) @ self.error.form[used], 1 / self._mass)
