"""Linear algebra over all rows at once, in which an estimator's problem is stated.

A problem stated here has two readings: `model.py` writes it out as Pyomo components, row by row, and the
fast path evaluates it with numpy. Neither holds a formula of its own.
"""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import compress
from numbers import Real
from typing import Any, Literal

import numpy as np

from fuzzymodels.arrays import Bools, Floats
from fuzzymodels.data.table import Table
from fuzzymodels.errors import InputError


class Linear:
    """A linear expression in the coefficient variables v: one for each row of a table, or for each label.

    For a table, row i is `table.columns[:, i] @ form @ [v, 1]`. Otherwise label j is `form[j] @ [v, 1]`.
    """

    __array_ufunc__ = None

    def __init__(self, form: Floats, table: Table | None = None, labels: Sequence[Hashable] = (None,)) -> None:
        self.form, self.table, self.labels = form, table, labels

    def with_form(self, form: Floats) -> "Linear":
        return Linear(form, self.table, self.labels)

    def only(self, chosen: Bools) -> "Linear":
        """The expressions of some labels."""
        return Linear(self.form[chosen], None, list(compress(self.labels, chosen)))

    @property
    def is_zero(self) -> bool:
        return not self.form.any()

    def matrix(self, rows: Any = slice(None)) -> Floats:
        """The expressions' coefficients, with their constants as the last column."""
        return self.form[rows] if self.table is None else self.table.columns[:, rows].T @ self.form

    def values(self, variables: Floats) -> Floats:
        combination = self.form[:, :-1] @ variables + self.form[:, -1]
        return combination if self.table is None else self.table.combined(combination)

    def sum(self, values: Floats) -> float:
        return float(values.sum() if self.table is None else self.table.sum(values))

    def factor(self) -> Floats:
        """F, such that the expressions' weighted sum of squares is |F [v, 1]|^2."""
        return self.form if self.table is None else self.table.factor @ self.form

    def __add__(self, other: Any) -> Any:
        if isinstance(other, Linear):
            if other.table is not self.table or other.form.shape != self.form.shape:
                raise InputError("Expressions over rows, over coefficients and totals do not add up as they are.")
            return self.with_form(self.form + other.form)
        if not isinstance(other, Real):
            return NotImplemented
        form = self.form.copy()
        form[slice(None) if self.table is None else 0, -1] += float(other)
        return self.with_form(form)

    def __mul__(self, factor: float) -> "Linear":
        return self.with_form(self.form * float(factor))

    __radd__ = __add__
    __rmul__ = __mul__

    def __truediv__(self, divisor: float) -> "Linear":
        return self * (1 / divisor)

    def __neg__(self) -> "Linear":
        return self * -1

    def __sub__(self, other: Any) -> Any:
        return self + -other

    def __rsub__(self, other: Any) -> Any:
        return -self + other

    def __le__(self, other: Any) -> "Relation":
        return Relation(self - other, "<=")

    def __ge__(self, other: Any) -> "Relation":
        return Relation(self - other, ">=")

    def __eq__(self, other: Any) -> "Relation":  # type: ignore[override]
        return Relation(self - other, "==")


@dataclass(frozen=True, eq=False)
class Relation:
    """`expression <= 0`, `>= 0` or `== 0`, for each of its rows or labels."""

    expression: Linear
    sense: Literal["<=", ">=", "=="]

    def __bool__(self) -> bool:
        raise InputError("State `a <= b <= c` as two constraints.")

    def excess(self, values: Floats) -> Floats:
        """How far the expression's values break the relation; negative where there is slack."""
        return values if self.sense == "<=" else -values if self.sense == ">=" else np.abs(values)

    def bounds(self, constants: Floats) -> tuple[Floats, Floats]:
        """Lower and upper bounds on the expressions without their constants."""
        far = np.full(len(constants), np.inf)
        return -far if self.sense == "<=" else -constants, far if self.sense == ">=" else -constants


@dataclass(frozen=True, eq=False)
class Term:
    """`factor` times the weighted sum of an expression's values, squares or absolute values."""

    kind: Literal["total", "squares", "absolute"]
    expression: Linear
    factor: float = 1.0

    def value(self, variables: Floats) -> float:
        values = self.expression.values(variables)
        values = values**2 if self.kind == "squares" else np.abs(values) if self.kind == "absolute" else values
        return self.factor * self.expression.sum(values)


@dataclass(frozen=True, eq=False)
class Objective:
    terms: tuple[Term, ...]

    @classmethod
    def of(cls, value: Any) -> "Objective":
        if isinstance(value, Objective):
            return value
        if isinstance(value, Linear) and value.table is None and len(value.form) == 1:
            return cls((Term("total", value),))
        if isinstance(value, Real) and value == 0:  # where Python's sum() starts
            return cls(())
        raise InputError("An objective is a sum of total(...), squares(...) and absolute(...) terms.")

    def __add__(self, other: Any) -> "Objective":
        return Objective(self.terms + Objective.of(other).terms)

    def __mul__(self, factor: float) -> "Objective":
        return Objective(tuple(Term(t.kind, t.expression, t.factor * float(factor)) for t in self.terms))

    __radd__ = __add__
    __rmul__ = __mul__

    def __truediv__(self, divisor: float) -> "Objective":
        return self * (1 / divisor)

    def __neg__(self) -> "Objective":
        return self * -1

    def __sub__(self, other: Any) -> "Objective":
        return self + -Objective.of(other)


def total(expression: Linear) -> Linear:
    """The sum over the rows, each times its sample weight, or over the coefficients."""
    ones = np.ones(len(expression.form)) if expression.table is None else expression.table.sums
    return Linear((ones @ expression.form)[None, :])


def squares(expression: Linear) -> Objective:
    """Like `total`, of the squares."""
    return Objective((Term("squares", expression),))


def absolute(expression: Linear) -> Objective:
    """The sum of the absolute values over the rows, each times its sample weight."""
    if expression.table is None:
        raise InputError("absolute() takes an expression over the rows; override build() for others.")
    return Objective((Term("absolute", expression),))


@dataclass(eq=False)
class Problem:
    """An objective and named constraints. The names become those of the Pyomo components."""

    minimize: Any = None
    subject_to: Mapping[str, Relation] = field(default_factory=dict)
    maximize: Any = None

    @property
    def sense(self) -> float:
        return 1.0 if self.maximize is None else -1.0

    @property
    def terms(self) -> list[Term]:
        if (self.minimize is None) == (self.maximize is None):
            raise InputError("A problem has either minimize= or maximize=.")
        terms = Objective.of(self.minimize if self.maximize is None else self.maximize).terms
        if any(term.kind != "total" and self.sense * term.factor < 0 for term in terms):
            raise InputError("squares() and absolute() can only be minimised; override build() for the rest.")
        return [term for term in terms if term.factor and not term.expression.is_zero]

    def relations(self, *, over_rows: bool) -> dict[str, Relation]:
        return {name: r for name, r in self.subject_to.items() if (r.expression.table is not None) == over_rows}

    def value(self, variables: Floats) -> float:
        return sum((term.value(variables) for term in self.terms), 0.0)
