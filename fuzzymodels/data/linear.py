"""Linear expressions in a model's variables, for all rows of a table at once."""

from typing import Any

import numpy as np

from fuzzymodels.arrays import Floats
from fuzzymodels.data.table import Table

Extra = tuple[tuple[Floats, Floats], ...]


class NotLinearError(Exception):
    """An operation whose result is not linear in the variables."""


class Linear:
    """For the variables v, row i is `table.columns[:, i] @ form @ [v, 1]`.

    Arithmetic with numbers only changes the small matrix `form`. Arithmetic with a column of data makes
    columns that the table lacks: `extra` has each with its row of the form, until `settled` tabulates them.
    """

    __array_ufunc__ = None

    def __init__(self, form: Floats, table: Table, extra: Extra = ()) -> None:
        self.form, self.table, self.extra = form, table, extra

    @classmethod
    def of_data(cls, selector: Floats, table: Table, size: int) -> "Linear":
        """A combination of the table's columns, among `size` variables."""
        form = np.zeros((len(selector), size + 1))
        form[:, -1] = selector
        return cls(form, table)

    @classmethod
    def of_variable(cls, column: int, table: Table, size: int) -> "Linear":
        form = np.zeros((len(table.columns), size + 1))
        form[0, column] = 1.0
        return cls(form, table)

    def with_form(self, form: Floats) -> "Linear":
        return Linear(form, self.table)

    def widened(self, size: int) -> "Linear":
        """Among more variables, which come after its own."""
        missing = size + 1 - self.form.shape[1]
        if not missing:
            return self
        return Linear(_widened(self.form, missing), self.table, tuple((c, _widened(r, missing)) for c, r in self.extra))

    def settled(self) -> "Linear":
        """Without `extra`, as the methods below need it."""
        if not self.extra:
            return self
        used = np.union1d(0, np.flatnonzero(self.form.any(axis=1)))
        columns = np.array([*(self.table.columns[c] for c in used), *(column for column, _ in self.extra)])
        return Linear(np.vstack([self.form[used], *(row for _, row in self.extra)]), Table(columns, self.table.weights))

    def matrix(self, rows: Any = slice(None)) -> Floats:
        """The expressions' coefficients, with their constants as the last column."""
        matrix: Floats = self.table.columns[:, rows].T @ self.form
        return matrix

    def values(self, variables: Floats) -> Floats:
        return self.table.combined(self.form[:, :-1] @ variables + self.form[:, -1])

    def total(self) -> Floats:
        """t, such that the expressions' weighted sum is t.[v, 1]."""
        return self.table.sums @ self.form

    def factor(self) -> Floats:
        """F, such that the expressions' weighted sum of squares is |F [v, 1]|^2."""
        return self.table.factor @ self.form

    def typical_slope(self) -> float:
        """The largest of the variables' root mean square coefficients; 1 if there is none."""
        return float(np.sqrt(np.square(self.factor()[:, :-1]).sum(axis=0).max() / self.table.sums[0])) or 1.0

    @property
    def is_data(self) -> bool:
        return not (self.form[:, :-1].any() or any(row[:-1].any() for _, row in self.extra))

    def data(self) -> Floats:
        """The column of numbers that an expression without variables is."""
        if not self.is_data:
            raise NotLinearError
        return self.table.combined(self.form[:, -1]) + sum(row[-1] * column for column, row in self.extra)

    def __add__(self, other: Any) -> "Linear":
        if isinstance(other, Linear):
            return Linear(self.form + other.form, self.table, self.extra + other.extra)
        constant = np.eye(1, self.form.shape[1], self.form.shape[1] - 1)[0]
        if np.ndim(other):
            return Linear(self.form, self.table, (*self.extra, (other, constant)))
        form = self.form.copy()
        form[0, -1] += other
        return Linear(form, self.table, self.extra)

    def __mul__(self, other: Any) -> "Linear":
        if isinstance(other, Linear):
            data, linear = (other, self) if other.is_data else (self, other)
            if data.is_data and not (data.extra or linear.extra or linear.form[1:].any()):
                return self.with_form(np.outer(data.form[:, -1], linear.form[0]))  # a column times a variable
            return linear * data.data()
        if not np.ndim(other):
            return Linear(self.form * other, self.table, tuple((c, row * other) for c, row in self.extra))
        own = [(self.table.columns[c], self.form[c]) for c in np.flatnonzero(self.form.any(axis=1))]
        return Linear(0 * self.form, self.table, tuple((column * other, row) for column, row in (*own, *self.extra)))

    __radd__ = __add__
    __rmul__ = __mul__

    def __truediv__(self, divisor: float) -> "Linear":
        return self * (1 / divisor)

    def __neg__(self) -> "Linear":
        return self * -1

    def __sub__(self, other: Any) -> "Linear":
        return self.__add__(-other)


def _widened(form: Floats, missing: int) -> Floats:
    return np.concatenate([form[..., :-1], np.zeros((*form.shape[:-1], missing)), form[..., -1:]], axis=-1)
