"""A traced tree that is not linear becomes a batch: one template, and a row of numbers for each row of the data."""

from collections.abc import Callable
from typing import Any

import numpy as np

from fuzzymodels.common.arrays import Floats
from fuzzymodels.data.linear import Linear, NotLinearError
from fuzzymodels.engine.pieces import has_kink, is_data
from fuzzymodels.expressions.expr import Expr
from fuzzymodels.solvers.batches import Batch
from fuzzymodels.solvers.derivatives import Template, shared


class Curve:
    """`data` gives the values of a tree without variables, and `fitted` the linear form of a `fit` leaf."""

    def __init__(self, rows: int, data: Callable[[Expr], Any], fitted: Callable[[Expr], Linear]) -> None:
        self._rows, self._data, self._fitted = rows, data, fitted
        self._variables: list[int] = []
        self._numbers: list[Floats] = []
        self._known: dict[str, Expr] = {}

    def batch(self, tree: Expr) -> Batch:
        """Every term of the batch belongs to the objective, until a working set gives it a row."""
        if has_kink(tree):
            raise NotLinearError
        template = shared(Template(self._restated(tree)))
        columns = np.broadcast_to(np.array(self._variables, dtype=np.intp), (self._rows, len(self._variables)))
        data = np.column_stack([np.empty((self._rows, 0)), *self._numbers])
        return Batch(template, np.zeros(self._rows, dtype=np.intp), columns, data)

    def _restated(self, tree: Expr) -> Expr:
        if not isinstance(tree, list):
            return tree
        if tree[0] == "variable":
            return self._variable(tree[1])
        if tree[0] != "fit" and not is_data(tree):
            return [tree[0], *map(self._restated, tree[1:])]
        key = repr(tree)
        if key not in self._known:
            self._known[key] = self._line(self._fitted(tree)) if tree[0] == "fit" else self._number(self._data(tree))
        return self._known[key]

    def _line(self, line: Linear) -> Expr:
        if line.table.is_sparse:  # The complete model has only the levels of each row, where a template has all.
            raise NotLinearError
        *slopes, constants = line.tabulated().matrix().T
        terms = [["*", self._number(slope), self._variable(j)] for j, slope in enumerate(slopes) if slope.any()]
        return ["+", self._number(constants), *terms]

    def _variable(self, column: int) -> Expr:
        if column not in self._variables:
            self._variables.append(column)
        return ["variable", self._variables.index(column)]

    def _number(self, values: Any) -> Expr:
        self._numbers.append(np.broadcast_to(values, self._rows))
        return ["data", len(self._numbers) - 1]
