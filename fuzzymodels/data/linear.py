"""These expressions are linear in a model's variables, and stand for all rows of a table at once."""

from typing import Any

import numpy as np

from fuzzymodels.common.arrays import Floats
from fuzzymodels.data.table import SampleTable, Table
from fuzzymodels.matrices.storage import (
    Matrix,
    column_lengths,
    column_of,
    is_finite,
    is_zero,
    like,
    outer_like,
    scaled_columns,
    side_by_side,
    stacked,
    unit_vector,
    used_columns,
)

Extra = tuple[tuple[Matrix, Matrix], ...]


class NotLinearError(Exception):
    """The result of an operation is not linear in the variables."""


class Linear:
    """For the variables v, row i is `table.columns[:, i] @ form @ [v, 1]`. A sparse table has sparse forms.

    Arithmetic with numbers only changes the small matrix `form`. Arithmetic with a column of data makes columns
    that the table lacks: `extra` has them with their rows of the form, until `tabulated` puts them in a table.
    """

    __array_ufunc__ = None

    def __init__(self, form: Matrix, table: Table, extra: Extra = ()) -> None:
        self.form, self.table, self.extra = form, table, extra

    @classmethod
    def of_product(cls, selector: Floats, weights: Floats, table: Table) -> "Linear":
        """Return a combination of the table's columns, times `weights @ [v, 1]`."""
        return cls(outer_like(table.columns, selector, weights), table)

    @classmethod
    def of_new_column(cls, column: Floats, weights: Floats, table: Table) -> "Linear":
        """Return a column that the table lacks, times `weights @ [v, 1]`."""
        zero = cls.of_product(np.zeros(table.width), weights, table)
        extra = like(table.columns, column[None, :]), like(table.columns, weights[None, :])
        return cls(zero.form, table, (extra,))

    @classmethod
    def of_data(cls, selector: Floats, table: Table, size: int) -> "Linear":
        """Return a combination of the table's columns, among `size` variables."""
        return cls.of_product(selector, unit_vector(size, size + 1), table)

    @classmethod
    def of_variable(cls, column: int, table: Table, size: int) -> "Linear":
        return cls.of_product(unit_vector(0, table.width), unit_vector(column, size + 1), table)

    @property
    def size(self) -> int:
        """Return the number of variables."""
        return int(self.form.shape[1]) - 1

    def with_form(self, form: Matrix) -> "Linear":
        return Linear(form, self.table)

    def widened(self, size: int) -> "Linear":
        """Return the expression among more variables, which come after its own."""
        if size == self.size:
            return self

        def wide(form: Matrix) -> Matrix:
            nothing = outer_like(form, np.zeros(form.shape[0]), np.zeros(size - self.size))
            return side_by_side([form[:, :-1], nothing, form[:, -1:]])

        return Linear(wide(self.form), self.table, tuple((columns, wide(form)) for columns, form in self.extra))

    def tabulated(self) -> "Linear":
        """Move the `extra` columns into a new table, as the methods below need them."""
        if not self.extra:
            return self
        used = np.union1d(0, used_columns(self.form.T))
        columns, forms = zip((self.table.columns[used], self.form[used]), *self.extra, strict=True)
        return Linear(stacked(forms), Table(stacked(columns), self.table.weights))

    def matrix(self, rows: Any = slice(None)) -> Matrix:
        """Return the expressions' coefficients, with their constants as the last column."""
        return self.table.columns[:, rows].T @ self.form

    def selector(self, variables: Floats) -> Floats:
        """Return the combination of the table's columns that the expression is at these values."""
        selector: Floats = self.form @ np.append(variables[: self.size], 1.0)
        return selector

    def values(self, variables: Floats) -> Floats:
        return self.table.combined(self.selector(variables))

    def total(self) -> Floats:
        """Return t, such that the expressions' weighted sum is t.[v, 1]."""
        total: Floats = self.table.sums @ self.form
        return total

    def factor(self) -> Matrix:
        """Return F, such that the expressions' weighted sum of squares is |F [v, 1]|^2."""
        return self.table.factor @ self.form

    def slopes(self) -> Floats:
        """Return each variable's root mean square coefficient."""
        slopes: Floats = column_lengths(self.factor())[:-1] / np.sqrt(self.table.sums[0])
        return slopes

    def typical_slope(self) -> float:
        """Return the largest of the slopes, or 1 if there is none."""
        return float(self.slopes().max()) or 1.0

    def _forms(self) -> list[Matrix]:
        return [self.form, *(form for _, form in self.extra)]

    @property
    def is_data(self) -> bool:
        return all(is_zero(form[:, :-1]) for form in self._forms())

    @property
    def is_zero(self) -> bool:
        return is_zero(self.form) and not self.extra

    @property
    def is_finite(self) -> bool:
        return all(map(is_finite, [*self._forms(), *(columns for columns, _ in self.extra)]))

    def is_same(self, other: "Linear") -> bool:
        """Tell whether the two are written alike. Equal expressions with `extra` columns do not count."""
        return self.table is other.table and not (self.extra or other.extra) and is_zero(self.form - other.form)

    def data(self) -> Floats:
        """Return the column of numbers that an expression without variables is."""
        if not self.is_data:
            raise NotLinearError
        own = self.table.combined(column_of(self.form, -1))
        return own + sum(column_of(form, -1) @ columns for columns, form in self.extra)

    def absolute(self) -> "Linear | Floats":
        """Return the absolute value of data. That of an input's vertex is in the table, and needs no new column."""
        if self.is_data and not self.extra and isinstance(self.table, SampleTable):
            selector = self.table.absolute(column_of(self.form, -1))
            if selector is not None:
                return Linear.of_data(selector, self.table, self.size)
        return np.abs(self.data())

    def __add__(self, other: Any) -> "Linear":
        if not isinstance(other, Linear):
            if isinstance(other, int | float) and other == 0:
                return self
            constant = unit_vector(self.size, self.size + 1)
            if np.ndim(other):
                other = Linear.of_new_column(other, constant, self.table)
            else:
                other = Linear.of_product(unit_vector(0, self.table.width), other * constant, self.table)
        return Linear(self.form + other.form, self.table, self.extra + other.extra)

    def __mul__(self, other: Any) -> "Linear":
        if isinstance(other, Linear):
            data, linear = (other, self) if other.is_data else (self, other)
            if data.is_data and not (data.extra or linear.extra) and is_zero(linear.form[1:]):
                # This is a column times variables.
                return Linear.of_product(column_of(data.form, -1), column_of(linear.form.T, 0), self.table)
            return linear * data.data()
        if isinstance(other, int | float) or not np.ndim(other):
            return Linear(self.form * other, self.table, tuple((c, form * other) for c, form in self.extra))
        used = used_columns(self.form.T)
        own = [(self.table.columns[used], self.form[used])] if len(used) else []
        return Linear(0 * self.form, self.table, tuple((scaled_columns(c, other), f) for c, f in (*own, *self.extra)))

    __radd__ = __add__
    __rmul__ = __mul__

    def __truediv__(self, divisor: float) -> "Linear":
        return self * (1 / divisor)

    def __neg__(self) -> "Linear":
        return self * -1

    def __sub__(self, other: Any) -> "Linear":
        return self.__add__(-other)
