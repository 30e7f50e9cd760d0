"""This module evaluates a response on the entries of its linear form.

A response of p terms has a form of about p by p numbers, of which each term sets a few. A whole form for each term
would take time cubic in p, so the entries are collected first. What they cannot express goes on as a `Linear`.
"""

from itertools import product
from typing import Any

import numpy as np

from fuzzymodels.common.arrays import Floats
from fuzzymodels.data.linear import Linear
from fuzzymodels.data.table import SampleTable
from fuzzymodels.expressions.expr import on_arrays
from fuzzymodels.matrices.storage import from_entries, like

Entries = dict[tuple[int, int], float]  # A key is a column of the table and a variable, and its value is their factor.
_ONES = 0  # This is the table's column of ones.


class FormEntries:
    """`leaf` and `apply` are for `evaluate`. Among `size` variables, the constant has the place `size`."""

    def __init__(self, table: SampleTable, size: int) -> None:
        self.table, self.constant = table, size

    def leaf(self, kind: str, position: int, part: str = "") -> Entries:
        if kind == "variable":
            return {(_ONES, position): 1.0}
        return self._of_selector(self.table.input(position, part))

    def apply(self, name: str, *operands: Any) -> Any:
        if name == "+":  # One awkward summand should not slow the others down.
            collected = [operand for operand in operands if isinstance(operand, dict)]
            if len(collected) > 1:
                operands = (_sum(collected), *(operand for operand in operands if not isinstance(operand, dict)))
        has_entries = any(isinstance(operand, dict) for operand in operands)
        if has_entries and all(isinstance(operand, dict | int | float) for operand in operands):
            found = self._on_entries(name, operands)
            if found is not None:
                return found
        return on_arrays(name, *map(self.linear, operands))

    def linear(self, value: Any) -> Any:
        """Return entries as a `Linear`, and any other value as it is."""
        if not isinstance(value, dict):
            return value
        columns, variables = np.array(list(value), dtype=np.intp).reshape(-1, 2).T
        form = from_entries(columns, variables, list(value.values()), (self.table.width, self.constant + 1))
        return Linear(like(self.table.columns, form), self.table)

    def _on_entries(self, name: str, operands: tuple[Any, ...]) -> Entries | None:
        match name, operands:
            case "+", _:
                return _sum([self._entries(operand) for operand in operands])
            case "*", [first, second]:
                return self._product(first, second)
            case "/", [value, int() | float() as divisor]:
                return self._product(value, on_arrays("/", 1.0, divisor))
            case "abs", [value] if len(value) == 1:
                return self._absolute(value)
        return None

    def _entries(self, value: Any) -> Entries:
        return value if isinstance(value, dict) else {(_ONES, self.constant): value}

    def _of_selector(self, selector: Floats) -> Entries:
        return {(column, self.constant): selector[column] for column in np.flatnonzero(selector).tolist()}

    def _product(self, first: Any, second: Any) -> Entries | None:
        """Return None if two columns of data, or two variables, multiply each other."""
        terms = []
        for (one, a), (other, b) in product(self._entries(first).items(), self._entries(second).items()):
            columns, variables = zip(one, other, strict=True)
            if _ONES not in columns or self.constant not in variables:
                return None
            terms.append({(max(columns), min(variables)): a * b})
        return _sum(terms)

    def _absolute(self, value: Entries) -> Entries | None:
        [((column, variable), factor)] = value.items()
        selector = np.zeros(self.table.width)
        selector[column] = factor
        size = self.table.absolute(selector) if variable == self.constant else None
        return None if size is None else self._of_selector(size)


def _sum(summands: list[Entries]) -> Entries:
    total: Entries = {}
    for summand in summands:
        for key, factor in summand.items():
            total[key] = total.get(key, 0.0) + factor
    return total
