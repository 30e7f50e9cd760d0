"""A model's terms at given inputs. Each is a number, a Pyomo expression, or a trapezoid whose parts are those."""

import math
import operator
from collections.abc import Iterator
from dataclasses import replace
from functools import partial, reduce
from itertools import pairwise, product
from typing import Any

import numpy as np
import pandas as pd

from fuzzymodels.data.factors import Call, Name, Node, Scope, Transform, names_in, takes_arithmetic
from fuzzymodels.data.formula import Formula
from fuzzymodels.data.inputs import Features
from fuzzymodels.data.products import columns_of, fuzzy_columns_of, fuzzy_input_of
from fuzzymodels.data.syntax import Term
from fuzzymodels.data.transforms import Basis
from fuzzymodels.decisions.bases import basis_at
from fuzzymodels.decisions.inputs import EmbeddedInputs
from fuzzymodels.errors import InputError
from fuzzymodels.expressions.calls import call_in_pyomo
from fuzzymodels.expressions.intervals import Intervals
from fuzzymodels.expressions.mixed_integer import MixedInteger
from fuzzymodels.expressions.operations import is_plain
from fuzzymodels.numbers.array import FuzzyArray
from fuzzymodels.numbers.functions import STEPS, Ends, along_support
from fuzzymodels.numbers.trapezoid import Trapezoid


def terms_at(features: Features, given: EmbeddedInputs, pieces: MixedInteger) -> list[Any]:
    for choices in given.choices.values():
        pieces.require(sum(choices) == 1)
    if isinstance(features, Formula):
        return _FormulaAt(features, given, pieces).terms()
    data, terms = _data_terms(features, given), []
    for name in features.names:
        if name in given.data:
            terms += [next(data) for _ in features.levels.get(name, [name])]
        else:
            terms += given.choices.get(name) or [given.variables[name]]
    return terms


def _data_terms(features: Features, given: EmbeddedInputs) -> Iterator[Any]:
    own = replace(features, names=list(given.data))
    x = own.read(given.row(own))
    for column in range(len(own.terms)):
        yield _only_row(FuzzyArray(np.vstack(np.broadcast_arrays(*x.column(column).parts))))


def _only_row(values: Any) -> Any:
    if isinstance(values, FuzzyArray):
        return values[0] if values.area[0] else float(values.core_low[0])
    return float(np.ravel(values)[0])


class _ByCuts(Trapezoid[Any]):
    """Keeps its support's ends as they are, since Pyomo does not simplify c - (c - low)."""

    def __init__(self, core: Ends, support: Ends) -> None:
        super().__init__(*core, core[0] - support[0], support[1] - core[1])
        self._support = support

    @property
    def support(self) -> Ends:
        return self._support


class _FormulaAt:
    def __init__(self, formula: Formula, given: EmbeddedInputs, pieces: MixedInteger) -> None:
        self.formula, self.pieces, self.images = formula, pieces, Intervals(pieces)
        self.variables = {str(name): [value] for name, value in given.variables.items()}
        self.variables |= {str(name): choices for name, choices in given.choices.items()}
        self.scope = formula.scope(formula.columns(given.row(formula)))
        self._known: dict[tuple[Any, ...], Any] = {}  # so that what stands in several terms gets its binaries once

    def terms(self) -> list[Any]:
        terms: list[Any] = []
        for term in self.formula.parsed.terms:
            try:
                with np.errstate(all="ignore"):
                    terms += self._columns(term)
            except (ValueError, ArithmeticError) as error:
                raise InputError(f"In the term {':'.join(factor.label for factor in term)}: {error}") from None
        return terms

    def _columns(self, term: Term) -> list[Any]:
        nodes, fuzzy = [factor.node for factor in term], fuzzy_input_of(term, self.scope.names)
        if not self._varies(*nodes):
            found = columns_of(term, self.scope) if fuzzy is None else fuzzy_columns_of(term, self.scope, fuzzy)
            return [_finite(_only_row(values)) for _, values in found]
        if fuzzy is None:
            return self._products(nodes, self.scope)
        if takes_arithmetic(fuzzy, *nodes):
            return self._by_arithmetic(nodes, fuzzy)
        return self._by_points(nodes, fuzzy)

    def _by_arithmetic(self, nodes: list[Node], fuzzy: str) -> list[Any]:
        s = self.scope.names[fuzzy][0]
        own = next(node for node in nodes if fuzzy in names_in(node))
        core, support = (self._image(own, fuzzy, cut) for cut in ((s.core_low, s.core_high), s.support))
        factors = self._products([node for node in nodes if node is not own], self.scope)
        return [_ByCuts(self.images.product((k, k), core), self.images.product((k, k), support)) for k in factors]

    def _image(self, node: Node, fuzzy: str, cut: Ends) -> Ends:
        """The least and the largest value of the node, while the fuzzy input runs through the cut."""
        if fuzzy not in names_in(node):
            return (self._expanded(node, self.scope)[0],) * 2
        if not isinstance(node, Call):
            return cut
        if (key := (repr(node), cut)) not in self._known:
            low, high = self.images.called(node.function, *(self._image(each, fuzzy, cut) for each in node.arguments))
            self._known[key] = _finite(low), _finite(high)
        return self._known[key]  # type: ignore[no-any-return]

    def _by_points(self, nodes: list[Node], fuzzy: str) -> list[Any]:
        points = along_support(self.scope.names[fuzzy][0])
        scopes = {point: replace(self.scope, names={**self.scope.names, fuzzy: np.array([point])}) for point in points}
        values = {point: self._products(nodes, scope) for point, scope in scopes.items()}
        return [self._monotone_image(path) for path in zip(*(values[point] for point in points), strict=True)]

    def _monotone_image(self, path: tuple[Any, ...]) -> Trapezoid[Any]:
        """From a term's values along the support. As for `predict`, no step may go against the whole path."""
        first, *core, last = path[::STEPS]
        low, high = self.images.hull(first, last)
        for before, after in pairwise(path):
            self.pieces.require_nonnegative((after - before) - (low - first))
            self.pieces.require_nonnegative((high - first) - (after - before))
        return _ByCuts(self.images.hull(*core), (low, high))

    def _varies(self, *nodes: Node) -> bool:
        return not self.variables.keys().isdisjoint(names_in(*nodes))

    def _products(self, nodes: list[Node], scope: Scope) -> list[Any]:
        """One for each combination of the nodes' columns."""
        columns = [self._expanded(node, scope) for node in nodes]
        return [reduce(partial(self.pieces.apply, "*"), factors, 1.0) for factors in product(*columns)]

    def _expanded(self, node: Node, scope: Scope) -> list[Any]:
        """One value for each of the node's columns. Two scopes differ at most in the point of a fuzzy input."""
        points = [scope.names[name][0] for name in names_in(node) if scope.names[name] is not self.scope.names[name]]
        if (key := (repr(node), *points)) not in self._known:
            self._known[key] = self._of_variables(node, scope) if self._varies(node) else _of_data(node, scope)
        return self._known[key]  # type: ignore[no-any-return]

    def _of_variables(self, node: Node, scope: Scope) -> list[Any]:
        if isinstance(node, Name):
            return self.variables[node.name]
        if isinstance(node, Transform):
            return self._transformed(node, self._expanded(node.argument, scope))
        assert isinstance(node, Call)
        if isinstance(level := node.arguments[-1], str):
            levels = [str(each) for each in scope.value(node.arguments[0]).categories]
            is_level = self._expanded(node.arguments[0], scope)[levels.index(level)]
            return [is_level if node.function is np.equal else 1 - is_level]
        values = [self._expanded(argument, scope)[0] for argument in node.arguments]
        return [call_in_pyomo(self.pieces.apply, node.function, *values)]

    def _transformed(self, node: Transform, values: list[Any]) -> list[Any]:
        state = self.formula.state[node.text]
        if node.function != "C":
            return basis_at(node, state, values[0], self.pieces)
        if "levels" not in state:
            return values
        low, high = self.pieces.bounds(values[0])
        levels = [level for level in state["levels"] if low <= level <= high]
        if not levels:
            raise InputError(f"the bounds hold none of the levels {state['levels'][:20]}.")
        choices = {level: self.pieces.block.choice.add() for level in levels}
        self.pieces.require(sum(choices.values()) == 1)
        self.pieces.require(values[0] == sum(map(operator.mul, levels, choices.values())))
        return [choices.get(level, 0.0) for level in state["levels"]]


def _of_data(node: Node, scope: Scope) -> list[float]:
    value = scope.value(node)
    if isinstance(value, pd.Categorical):
        return [float(level == value.codes[0]) for level in range(len(value.categories))]
    columns = value.columns.values() if isinstance(value, Basis) else [value]
    return [_finite(_only_row(column)) for column in columns]


def _finite(value: Any) -> Any:
    if is_plain(value) and not math.isfinite(value):
        raise InputError("it has no finite value at these inputs.")
    return value
