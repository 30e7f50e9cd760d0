"""This module gives a model's terms at the inputs of `embed`: numbers, Pyomo expressions, or trapezoids of those."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from fuzzymodels.common.errors import InputError
from fuzzymodels.data.factors import Scope, Transform, level_position, names_in, takes_arithmetic
from fuzzymodels.data.formula import Formula
from fuzzymodels.data.inputs import Features
from fuzzymodels.data.products import columns_along, columns_of, fuzzy_columns_of, fuzzy_input_of
from fuzzymodels.data.syntax import Term
from fuzzymodels.data.transforms import SCALINGS, Basis
from fuzzymodels.decisions.bases import basis_at
from fuzzymodels.decisions.inputs import EmbeddedInputs
from fuzzymodels.expressions.expr import evaluate
from fuzzymodels.expressions.intervals import Intervals
from fuzzymodels.expressions.mixed_integer import MixedInteger, identity
from fuzzymodels.expressions.operations import is_plain
from fuzzymodels.numbers.array import FuzzyArray
from fuzzymodels.numbers.functions import STEPS, along_support
from fuzzymodels.numbers.intervals import Ends
from fuzzymodels.numbers.trapezoid import FromCuts, Trapezoid


def terms_at(features: Features, inputs: EmbeddedInputs, operations: MixedInteger) -> list[Any]:
    for choices in inputs.choices.values():
        operations.require(sum(choices) == 1)
    if isinstance(features, Formula):
        return _FormulaAt(features, inputs, operations).terms()
    data, terms = _data_terms(features, inputs), []
    for name in features.names:
        if name in inputs.data:
            terms += [next(data) for _ in features.levels.get(name, [name])]
        else:
            terms += inputs.choices.get(name) or [inputs.variables[name]]
    return terms


def _data_terms(features: Features, inputs: EmbeddedInputs) -> Iterator[Any]:
    own = replace(features, names=list(inputs.data))
    x = own.read(inputs.row(own))
    for column in range(len(own.terms)):
        yield _only_row(FuzzyArray(np.vstack(np.broadcast_arrays(*x.column(column).parts))))


class _FormulaAt:
    """This class evaluates a formula's terms as `predict` does, with Pyomo expressions for some of the columns."""

    def __init__(self, formula: Formula, inputs: EmbeddedInputs, operations: MixedInteger) -> None:
        self.formula, self.operations, self.intervals = formula, operations, Intervals(operations)
        self.data = formula.scope(formula.columns(inputs.row(formula)))
        self.variables = {str(name): value for name, value in inputs.variables.items()}
        self.variables |= {str(name): _several(choices) for name, choices in inputs.choices.items()}
        self.scope = _PyomoScope(
            self.data.names, formula.state, self._apply, variables=self.variables, operations=operations
        )

    def terms(self) -> list[Any]:
        terms: list[Any] = []
        for term in self.formula.parsed.terms:
            try:
                with np.errstate(all="ignore"):
                    terms += map(_finite, self._columns(term))
            except (ValueError, ArithmeticError) as error:
                raise InputError(f"In the term {':'.join(factor.label for factor in term)}: {error}") from None
        return terms

    def _columns(self, term: Term) -> list[Any]:
        exprs = [factor.expr for factor in term]
        fuzzy = fuzzy_input_of(term, self.data.names)
        if fuzzy is None:
            return _values(term, self.scope)
        if self.variables.keys().isdisjoint(names_in(*exprs)):
            return [_only_row(values) for _, values in fuzzy_columns_of(term, self.data, fuzzy)]
        if takes_arithmetic(fuzzy, *exprs):
            return self._by_arithmetic(term, fuzzy)
        return self._by_points(term, fuzzy)

    def _apply(self, name: str, *values: Any) -> Any:
        """An infinity may arise within the data, as in exp(-1 / 0), but it may not meet a variable."""
        if not all(map(is_plain, values)):
            values = tuple(map(_finite, values))
        return self.operations.apply(name, *values)

    def _by_arithmetic(self, term: Term, fuzzy: str) -> list[Any]:
        """Interval arithmetic gives the images of the fuzzy input's core and support."""
        own = next(factor for factor in term if fuzzy in names_in(factor.expr))
        others = tuple(factor for factor in term if factor is not own)

        def image(cut: Ends) -> Any:
            def leaf(*entry: Any) -> Any:
                return cut if entry == ("name", fuzzy) else self.scope.numbers(list(entry))

            return evaluate(own.expr, leaf, self._on_intervals)

        number = self.data.names[fuzzy][0]
        core, support = image(number.core), image(number.support)
        factors = _values(others, self.scope) if others else [1.0]
        return [FromCuts(self._on_intervals("*", k, core), self._on_intervals("*", k, support)) for k in factors]

    def _on_intervals(self, name: str, *values: Any) -> Any:
        """Each value is an interval or a point, and so is the result."""
        if not any(isinstance(value, tuple) for value in values):
            return self._apply(name, *values)
        intervals = [value if isinstance(value, tuple) else (value, value) for value in map(_finite, values)]
        low, high = self.intervals.apply(name, *intervals)
        return _finite(low), _finite(high)

    def _by_points(self, term: Term, fuzzy: str) -> list[Any]:
        """The term's values along the fuzzy input's support give the images of its core and its support."""
        points = [np.array([point]) for point in along_support(self.data.names[fuzzy][0])]
        return [self._monotone_image(path) for _, path in columns_along(term, self.scope, fuzzy, points)]

    def _monotone_image(self, path: list[Any]) -> Trapezoid[Any]:
        """As in `predict`, no step may go against the whole path."""
        first, *core, last = map(_finite, path[::STEPS])
        low, high = self.intervals.hull(first, last)
        for before, after in pairwise(path):
            self.operations.require_nonnegative((after - before) - (low - first))
            self.operations.require_nonnegative((high - first) - (after - before))
        return FromCuts(self.intervals.hull(*core), (low, high))


@dataclass(frozen=True, kw_only=True)
class _PyomoScope(Scope):
    """This scope has one row. `variables` replaces some of the `names`, and `known` keeps the transforms' columns."""

    variables: dict[str, Any]
    operations: MixedInteger
    known: dict[Any, Any] = field(default_factory=dict)

    def leaf(self, kind: str, what: Any, level: str = "") -> Any:
        if self.variables.keys().isdisjoint(names_in([kind, what])):
            return _only_row(Scope(self.names, self.state).leaf(kind, what, level))
        if kind == "name":
            return self.variables[what]
        if kind == "level":
            position = level_position(self.names[what], level)
            return self.variables[what].columns[position]
        argument = self.value(what.argument)
        if isinstance(argument, Basis):  # C() leaves a categorical column as it is.
            return argument
        key = what, identity(argument)
        if key not in self.known:  # A spline that stands in several terms gets its binaries once.
            self.known[key] = self._transformed(what, argument)
        return self.known[key]

    def _transformed(self, transform: Transform, x: Any) -> Any:
        state = self.state[transform.text]
        if transform.function == "C":
            return _several(self._choice(x, state["levels"]))
        columns = basis_at(transform, state, x, self.operations)
        return columns[0] if transform.function in SCALINGS else _several(columns)

    def _choice(self, x: Any, levels: list[float]) -> list[Any]:
        """Each level gets a binary that says whether x equals it, or 0 if the bounds exclude it."""
        low, high = self.operations.bounds(x)
        choices = {level: self.operations.binary() for level in levels if low <= level <= high}
        if not choices:
            raise InputError(f"the bounds hold none of the levels {levels[:20]}.")
        self.operations.require(sum(choices.values()) == 1)
        self.operations.require(x == sum(level * choice for level, choice in choices.items()))
        return [choices.get(level, 0.0) for level in levels]


def _values(term: Term, scope: Scope) -> list[Any]:
    return [value for _, value in columns_of(term, scope)]


def _several(columns: list[Any]) -> Basis:
    return Basis(dict(enumerate(columns)))


def _only_row(values: Any) -> Any:
    """The one row of a column, of a category's indicators or of a basis becomes scalars."""
    if isinstance(values, pd.Categorical):
        return _several([float(code == values.codes[0]) for code in range(len(values.categories))])
    if isinstance(values, Basis):
        return _several([_only_row(column) for column in values.columns.values()])
    if isinstance(values, FuzzyArray):
        return values[0] if values.area[0] else float(values.core_low[0])
    return float(np.ravel(values)[0])


def _finite(value: Any) -> Any:
    if is_plain(value) and not math.isfinite(value):
        raise InputError("it has no finite value at these inputs.")
    return value
