"""This module holds the nonlinear terms of a program, with their exact first and second derivatives."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from pyomo.core import quicksum
from scipy import sparse

from fuzzymodels.common.arrays import Bools, Floats, Ints
from fuzzymodels.matrices.storage import entries
from fuzzymodels.solvers.batches import Batch

OBJECTIVE = 0  # Function 0 is the objective, and function i + 1 is constraint row i.


@dataclass(frozen=True)
class Products:
    """These are terms `weight[t] * p[t] * q[t]` of the functions `function[t]`, where p and q are linear.

    p = first @ [x, 1] and q = second @ [x, 1]. They are not multiplied out, so squares keep their digits.
    """

    function: Ints
    weight: Floats
    first: Any
    second: Any

    def __len__(self) -> int:
        return len(self.weight)

    def take(self, chosen: Any) -> "Products":
        return Products(self.function[chosen], self.weight[chosen], self.first[chosen], self.second[chosen])

    def factors(self, x: Floats) -> tuple[Floats, Floats]:
        point = np.append(x, 1.0)
        return self.first @ point, self.second @ point

    def values(self, x: Floats) -> Floats:
        p, q = self.factors(x)
        return self.weight * p * q

    @cached_property
    def _entries(self) -> tuple[Any, Any]:
        return self.first[:, :-1].tocoo(), self.second[:, :-1].tocoo()

    @property
    def jacobian_pattern(self) -> tuple[Ints, Ints]:
        first, second = self._entries
        return self.function[np.r_[first.row, second.row]], np.r_[first.col, second.col]

    def jacobian(self, x: Floats) -> Floats:
        (first, second), (p, q) = self._entries, self.factors(x)
        return np.concatenate([first.data * (self.weight * q)[first.row], second.data * (self.weight * p)[second.row]])

    @property
    def hessian_pattern(self) -> tuple[Ints, Ints]:
        return self._curvatures[1:3]

    def hessian(self, _x: Floats, multipliers: Floats) -> Floats:
        functions, *_, values = self._curvatures
        return multipliers[functions] * values

    def expressions(self, x: list[Any]) -> Iterator[tuple[int, Any]]:
        """Yield each term's function, and the term in Pyomo."""
        first, second = (combinations(matrix, [*x, 1]) for matrix in (self.first, self.second))
        for function, weight, p, q in zip(self.function.tolist(), self.weight.tolist(), first, second, strict=True):
            yield function, weight * p * q

    @cached_property
    def _curvatures(self) -> tuple[Ints, Ints, Ints, Floats]:
        """These are the function, row, column and value of each second derivative in the lower triangle."""
        first, size = self._entries[0], self.first.shape[1] - 1
        # One row for each pair of a function and a variable of p.
        pairs, pair_of = np.unique(self.function[first.row] * size + first.col, return_inverse=True)
        slopes = sparse.csr_array(
            (first.data * self.weight[first.row], (pair_of, first.row)), (len(pairs), len(self.weight))
        )
        product = (slopes @ self.second[:, :-1]).tocoo()
        functions, own = np.divmod(pairs[product.row], size)
        values = np.where(own == product.col, 2 * product.data, product.data)
        return functions, np.maximum(own, product.col), np.minimum(own, product.col), values


@dataclass(frozen=True)
class Nonlinear:
    """The terms are products of linear expressions, which numpy evaluates, and batches of all others.

    They stay in the model's variables `origin + scale * x`, and `factor` multiplies each function.
    """

    products: Products | None
    batches: list[Batch]
    factor: Floats
    origin: Floats
    scale: Floats

    @property
    def _parts(self) -> list[Products | Batch]:
        return [self.products, *self.batches] if self.products else [*self.batches]

    def rescaled(self, origin: Floats, scale: Floats) -> "Nonlinear":
        size = len(self.origin)
        return replace(self, origin=self.origin + self.scale * origin[:size], scale=self.scale * scale[:size])

    def weighted(self, objective: float, rows: Floats) -> "Nonlinear":
        return replace(self, factor=self.factor * np.append(objective, rows)[: len(self.factor)])

    def only(self, functions: Bools) -> "Nonlinear | None":
        """Return the terms of the chosen functions, or None if there are none."""
        products = self.products and self.products.take(functions[self.products.function])
        batches = [batch.take(functions[batch.function]) for batch in self.batches if functions[batch.function].any()]
        return replace(self, products=products, batches=batches) if products or batches else None

    def values(self, x: Floats, functions: int) -> Floats:
        point, totals = self.point(x), np.zeros(functions)
        for part in self._parts:
            totals += np.bincount(part.function, part.values(point), functions)
        totals[: len(self.factor)] *= self.factor
        return totals

    @cached_property
    def jacobian_pattern(self) -> tuple[Ints, Ints]:
        """These are the function and the variable of each first derivative. Repeated pairs add up."""
        return _joined([part.jacobian_pattern for part in self._parts])

    @cached_property
    def _slope_factors(self) -> Floats:
        functions, columns = self.jacobian_pattern
        return self.factor[functions] * self.scale[columns]

    def jacobian(self, x: Floats) -> Floats:
        point = self.point(x)
        slopes: Floats = np.concatenate([[], *(part.jacobian(point) for part in self._parts)])
        return slopes * self._slope_factors

    @cached_property
    def hessian_pattern(self) -> tuple[Ints, Ints]:
        """These are the row and the column of each second derivative in the lower triangle."""
        return _joined([part.hessian_pattern for part in self._parts])

    def hessian(self, x: Floats, multipliers: Floats) -> Floats:
        point, weights = self.point(x), multipliers[: len(self.factor)] * self.factor
        rows, columns = self.hessian_pattern
        curvatures: Floats = np.concatenate([[], *(part.hessian(point, weights) for part in self._parts)])
        return curvatures * self.scale[rows] * self.scale[columns]

    def expressions(self, x: list[Any]) -> dict[int, Any]:
        """Return each function's terms as a Pyomo expression in the variables `x`."""
        point = [o + s * v for o, s, v in zip(self.origin.tolist(), self.scale.tolist(), x, strict=False)]
        totals: dict[int, Any] = {}
        for part in self._parts:
            for function, term in part.expressions(point):
                totals[function] = totals.get(function, 0) + term
        return {function: float(self.factor[function]) * total for function, total in totals.items()}

    def point(self, x: Floats) -> Floats:
        """Return the model's variables."""
        return self.origin + self.scale * x[: len(self.origin)]


def _joined(patterns: list[tuple[Ints, Ints]]) -> tuple[Ints, Ints]:
    first, second = np.hstack([np.empty((2, 0), dtype=np.intp), *patterns])
    return first, second


def combinations(matrix: Any, expressions: list[Any]) -> list[Any]:
    """Return matrix @ expressions, in Pyomo. A row of zeros gives the number 0."""
    terms: list[list[Any]] = [[] for _ in range(matrix.shape[0])]
    for row, column, coefficient in zip(*(part.tolist() for part in entries(matrix)), strict=True):
        terms[row].append(coefficient * expressions[column])
    return [quicksum(row) for row in terms]
