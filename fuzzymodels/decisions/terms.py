"""A model's terms at given inputs: each a fuzzy number, or a Pyomo expression."""

import math
import operator
from functools import partial, reduce
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from fuzzymodels.data.factors import Call, Name, Node, Scope, Transform, names_in
from fuzzymodels.data.formula import Formula
from fuzzymodels.data.inputs import Features
from fuzzymodels.data.sample import Inputs
from fuzzymodels.data.transforms import Basis
from fuzzymodels.decisions.bases import basis_at
from fuzzymodels.decisions.given import Given
from fuzzymodels.decisions.piecewise import Piecewise, is_number
from fuzzymodels.errors import InputError
from fuzzymodels.numbers.array import FuzzyArray
from fuzzymodels.numbers.scalar import FuzzyNumber

_RENAMED: dict[Any, str] = {
    operator.add: "+",
    operator.mul: "*",
    operator.truediv: "/",
    operator.pow: "**",
    np.abs: "abs",
    np.maximum: "max",
    np.minimum: "min",
    np.less: "<",
    np.less_equal: "<=",
    np.equal: "==",
}


def terms_at(features: Features, given: Given, pieces: Piecewise) -> list[Any]:
    for choices in given.choices.values():
        pieces.require(sum(choices) == 1)
    if isinstance(features, Formula):
        return _FormulaAt(features, given, pieces).terms()
    numbers = iter(_numbers(features.read(given.row(features, dict.fromkeys(given.variables, 0.0)))))
    terms: list[Any] = []
    for name in features.names:
        data = [next(numbers) for _ in features.levels.get(name, [name])]
        terms += [given.variables[name]] if name in given.variables else given.choices.get(name, data)
    return list(map(_as_term, terms))


def _numbers(x: Inputs) -> list[FuzzyNumber]:
    columns = (x.column(column) for column in range(x.centers.shape[1]))
    return [FuzzyNumber(*(np.ravel(part)[0] for part in column.parts)) for column in columns]


def _as_term(value: Any) -> Any:
    return FuzzyNumber(value, value, 0, 0) if is_number(value) else value


class _FormulaAt:
    def __init__(self, formula: Formula, given: Given, pieces: Piecewise) -> None:
        self.formula, self.pieces = formula, pieces
        self.variables = {str(name): value for name, value in given.variables.items()}
        self.choices = {str(name): value for name, value in given.choices.items()}
        stand_ins = {name: _inside(*pieces.bounds(value)) for name, value in given.variables.items()}
        self.columns = formula.columns(given.row(formula, stand_ins))
        self.scope: Scope = formula.scope(self.columns)
        self._known: dict[str, list[Any]] = {}

    def terms(self) -> list[Any]:
        at_stand_ins, terms = self.formula.unchecked_inputs(self.columns), list[Any]()
        for term in self.formula.parsed.terms:
            nodes = [factor.node for factor in term]
            fuzzy = [name for name in names_in(*nodes) if name in self.columns.fuzzy]
            if fuzzy and self._varies(*nodes):
                raise InputError(f"The fuzzy {fuzzy[0]!r} and a variable stand in one term: give a crisp number.")
            multiplied = partial(reduce, partial(self.pieces.apply, "*"))
            for factors in product(*map(self._expanded, nodes)):
                position = len(terms)
                value = at_stand_ins.fuzzy.get(position, at_stand_ins.centers[:, position])[0]
                value = multiplied(factors) if self._varies(*nodes) else value
                if is_number(value) and not math.isfinite(value):
                    raise InputError(f"The term {self.formula.labels[position]} has no finite value at these inputs.")
                terms.append(_as_term(value))
        return terms

    def _varies(self, *nodes: Node) -> bool:
        return any(name in self.variables or name in self.choices for name in names_in(*nodes))

    def _expanded(self, node: Node) -> list[Any]:
        """One value for each of the node's columns. A node that stands in several terms gets its binaries once."""
        if repr(node) not in self._known:
            self._known[repr(node)] = self._of_variables(node) if self._varies(node) else self._of_data(node)
        return self._known[repr(node)]

    def _of_data(self, node: Node) -> list[Any]:
        with np.errstate(all="ignore"):
            value = self.scope.value(node)
        if isinstance(value, pd.Categorical):
            return [float(level == value.codes[0]) for level in range(len(value.categories))]
        columns = value.columns.values() if isinstance(value, Basis) else [value]
        return [math.nan if isinstance(column, FuzzyArray) else float(np.ravel(column)[0]) for column in columns]

    def _of_variables(self, node: Node) -> list[Any]:
        if isinstance(node, Name):
            return self.choices.get(node.name) or [self.variables[node.name]]
        if isinstance(node, Transform):
            return self._transformed(node)
        assert isinstance(node, Call)
        if isinstance(level := node.arguments[-1], str):
            levels = [str(each) for each in self.scope.value(node.arguments[0]).categories]
            return [self._called(node.function, self._expanded(node.arguments[0])[levels.index(level)], 1.0)]
        return [self._called(node.function, *(self._expanded(argument)[0] for argument in node.arguments))]

    def _transformed(self, node: Transform) -> list[Any]:
        values, state = self._expanded(node.argument), self.formula.state[node.text]
        if node.function != "C":
            return basis_at(node, state, values[0], self.pieces)
        if "levels" not in state:
            return values
        choices = [self.pieces.block.choice.add() for _ in state["levels"]]
        self.pieces.require(sum(choices) == 1)
        self.pieces.require(values[0] == sum(map(operator.mul, state["levels"], choices)))
        return choices

    def _called(self, function: Any, *values: Any) -> Any:
        apply, name = self.pieces.apply, function.__name__
        if function in _RENAMED:
            return apply(_RENAMED[function], *values)
        match name:
            case "sub" | "neg" | "<lambda>":  # the last is I()
                return function(*values)
            case "greater" | "greater_equal":
                return apply("<" if name == "greater" else "<=", *values[::-1])
            case "not_equal":
                return 1 - apply("==", *values)
            case "expm1":
                return apply("exp", *values) - 1
            case "log1p":
                return apply("log", 1 + values[0])
            case "log2":
                return apply("log", *values) / math.log(2)
        return apply(name.replace("arc", "a"), *values)


def _inside(low: float, high: float) -> float:
    """A point at which a term is likely to be defined."""
    return (low + high) / 2 if math.isfinite(high - low) else float(np.clip(1.0, low + 1, high - 1))
