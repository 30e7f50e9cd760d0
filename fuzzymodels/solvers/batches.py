"""Nonlinear terms that differ only in their numbers and variables form a batch, which is differentiated once."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from fuzzymodels.common.arrays import Floats, Ints
from fuzzymodels.expressions.expr import Expr, evaluate
from fuzzymodels.expressions.operations import in_pyomo
from fuzzymodels.expressions.symbols import expr_of
from fuzzymodels.solvers.derivatives import Order, Template, shared

_AT_ONCE = 4096  # terms whose curvatures are held before they are summed


@dataclass(frozen=True, eq=False)
class Batch:
    """Term t is the template at the variables `columns[t]` and the numbers `data[t]`. It adds to `function[t]`."""

    template: Template
    function: Ints
    columns: Ints
    data: Floats
    _last: dict[Order, tuple[bytes, Floats]] = field(default_factory=dict, init=False, repr=False)

    def take(self, chosen: Any) -> "Batch":
        return replace(self, function=self.function[chosen], columns=self.columns[chosen], data=self.data[chosen])

    def values(self, x: Floats) -> Floats:
        return self._at("value", x)

    @property
    def jacobian_pattern(self) -> tuple[Ints, Ints]:
        return np.repeat(self.function, self.columns.shape[1]), self.columns.ravel()

    def jacobian(self, x: Floats) -> Floats:
        return self._at("slopes", x)

    def _at(self, order: Order, x: Floats) -> Floats:
        """A solver asks at one point for the objective and then for the rows, so the last result is kept."""
        point, results = self._last.get(order, (None, x))
        if point != x.tobytes():
            results = self.template.evaluated(order, x[self.columns], self.data, np.ones(len(self.data))).ravel()
            results[np.isinf(results)] = np.nan  # A pole is outside the domain, and is no optimum.
            self._last[order] = x.tobytes(), results
        return results

    @cached_property
    def _has_same_columns(self) -> bool:
        return bool((self.columns == self.columns[0]).all())

    @property
    def hessian_pattern(self) -> tuple[Ints, Ints]:
        """Terms in the same variables share their entries, which keeps the Hessian of a sum over rows small."""
        columns = self.columns[:1] if self._has_same_columns else self.columns
        first, second = (columns[:, places].ravel() for places in self.template.curved_pairs)
        return np.maximum(first, second), np.minimum(first, second)

    def hessian(self, x: Floats, multipliers: Floats) -> Floats:
        parts = []
        for start in range(0, len(self.data), _AT_ONCE):
            terms = slice(start, start + _AT_ONCE)
            weights = multipliers[self.function[terms]]
            curvatures = self.template.evaluated("curvatures", x[self.columns[terms]], self.data[terms], weights)
            parts.append(curvatures.sum(axis=0) if self._has_same_columns else curvatures.ravel())
        return np.sum(parts, axis=0) if self._has_same_columns else np.concatenate(parts)

    def expressions(self, x: list[Any]) -> Iterator[tuple[int, Any]]:
        """Yield each term's function, and the term in Pyomo."""
        for function, columns, data in zip(self.function, self.columns.tolist(), self.data.tolist(), strict=True):
            yield int(function), self._in_pyomo({"variable": [x[column] for column in columns], "data": data})

    def _in_pyomo(self, values: dict[str, list[Any]]) -> Any:
        return evaluate(self.template.tree, lambda kind, place: values[kind][place], in_pyomo)


class Batches:
    """This class sorts Pyomo terms into batches. `columns_of` gives the columns of a list of variables."""

    def __init__(self, columns_of: Callable[[list[Any]], list[int]]) -> None:
        self._columns_of = columns_of
        self._terms: dict[str, tuple[Expr, list[tuple[int, list[int], list[float]]]]] = {}

    def add(self, function: int, weight: float, term: Any) -> None:
        places: dict[int, Expr] = {}
        variables: list[Any] = []
        data = [weight]

        def number(value: float) -> Expr:
            data.append(value)
            return ["data", len(data) - 1]

        def leaf(variable: Any) -> Expr:
            if variable.fixed:
                return number(float(variable.value))
            if id(variable) not in places:
                places[id(variable)] = ["variable", len(variables)]
                variables.append(variable)
            return places[id(variable)]

        tree = ["*", ["data", 0], expr_of(term, leaf, number)]
        _, terms = self._terms.setdefault(repr(tree), (tree, []))
        terms.append((function, self._columns_of(variables), data))

    def finished(self) -> list[Batch]:
        batches = []
        for tree, terms in self._terms.values():
            functions, columns, data = zip(*terms, strict=True)
            template = shared(Template(tree))
            batches.append(Batch(template, np.array(functions), np.array(columns, dtype=np.intp), np.array(data)))
        return batches
