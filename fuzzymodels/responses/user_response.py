"""The `output` of a user's response is called once, on symbols, and every other reading follows from that."""

from collections.abc import Callable, Hashable
from copy import copy
from functools import cached_property
from typing import Any

import numpy as np
import pyomo.core as pyo

from fuzzymodels.common.arrays import Floats
from fuzzymodels.common.errors import FuzzyModelsError, InputError, unknown
from fuzzymodels.data.linear import Linear, NotLinearError
from fuzzymodels.data.sample import Sample
from fuzzymodels.expressions.expr import Expr, evaluate, leaves
from fuzzymodels.expressions.operations import in_pyomo
from fuzzymodels.expressions.symbols import Stops, Symbol, expr_of
from fuzzymodels.matrices.storage import column_of, used_columns
from fuzzymodels.numbers.trapezoid import PARTS, Trapezoid
from fuzzymodels.responses.form_entries import FormEntries
from fuzzymodels.responses.predictors import PartExpressions, Predictor
from fuzzymodels.responses.response import BoundResponse, Layout, Response, add_by_row
from fuzzymodels.solvers.compile import component_key


class SymbolicInputs:
    """This is one row of inputs, by term."""

    def __init__(self, sample: Sample, stop: Stops) -> None:
        self._terms, self._first_input, self._stop = sample.terms, int(sample.has_intercept), stop

    def __getitem__(self, term: Hashable) -> Any:
        return self._symbol(term, "center")

    def fuzzy(self, term: Hashable) -> Trapezoid[Any]:
        return Trapezoid(*(self._symbol(term, part) for part in PARTS))

    def _symbol(self, term: Hashable, part: str) -> Any:
        if term not in self._terms:
            raise unknown("term", term, self._terms)
        column = self._terms.index(term) - self._first_input
        if column < 0:
            return float(part not in ("left", "right"))
        return Symbol(["x", column, part], self._stop)


class UserResponse(BoundResponse):
    def __init__(self, response: Response, sample: Sample) -> None:
        super().__init__(sample)
        self.response = response
        name = type(response).__name__
        if sample.x.fuzzy and not response.takes_fuzzy_inputs:
            raise InputError(f"Column {sample.terms[sample.fuzzy_terms[0]]!r} is fuzzy, but {name} takes crisp inputs.")
        self.log_parts = tuple(response.log_parts)
        if not set(self.log_parts) <= {"left", "right"}:
            raise InputError(f"log_parts of {name} may name 'left' and 'right', not {response.log_parts!r}.")
        stop = Stops()
        try:
            self.trees = self._trees(stop)
            stop.check()
        except FuzzyModelsError:
            raise
        except Exception as error:
            advice = (
                "x holds symbols: use Pyomo's functions, such as pyo.exp, fm.maximum for max, and pyo.Expr_if for `if`."
            )
            raise InputError(f"The response {name} failed: {stop.reason or repr(error)}. {advice}") from error
        low, high, left, right = self.trees.parts
        if low != high:
            self.shape = "trapezoidal"
        else:
            self.shape = "symmetric" if left == right else "triangular"
        varying = {"left": leaves(left), "right": leaves(right) if right != left else [], "core": low != high}
        varying |= dict.fromkeys(self.log_parts, False)
        self.checked_parts = tuple(part for part, varies in varying.items() if varies and response.is_constrained)

    def _trees(self, stop: Stops) -> Trapezoid[Expr]:
        m = pyo.ConcreteModel()
        m.terms = pyo.Set(initialize=self.sample.terms)
        self.response.declare(m)
        variables = list(m.component_data_objects(pyo.Var))
        if not variables:
            raise InputError(f"The response {type(self.response).__name__} declares no variable.")
        self.keys = list(map(component_key, variables))
        position = {id(variable): column for column, variable in enumerate(variables)}
        returned = self.response.output(m, SymbolicInputs(self.sample, stop))
        parts = returned.parts if isinstance(returned, Trapezoid) else returned
        if not isinstance(parts, tuple | list) or len(parts) not in (3, 4):
            raise InputError("output() must return (center, left, right) or (core_low, core_high, left, right).")
        parts = (parts[0], *parts) if len(parts) == 3 else parts
        return Trapezoid(*(expr_of(part, lambda variable: ["variable", position[id(variable)]]) for part in parts))

    def on_rows(self, sample: Sample) -> "UserResponse":
        other = copy(self)
        other.sample = sample
        vars(other).pop("output", None)
        return other

    def declare(self, m: Any) -> None:
        self.response.declare(m)

    def add_rows(self, m: Any) -> None:
        variables, x = self.variables(m), self.sample.x

        def by_row(tree: Expr) -> list[Any]:
            inputs = {(entry[1], entry[2]) for entry in leaves(tree) if entry[0] == "x"}
            data = {key: np.broadcast_to(getattr(x.column(key[0]), key[1]), len(x)).tolist() for key in inputs}

            def leaf(kind: str, position: int, part: str = "") -> Any:
                return variables[position] if kind == "variable" else data[position, part][row]

            expressions = []
            for row in range(len(x)):  # noqa: B007  (`leaf` reads it)
                expressions.append(evaluate(tree, leaf, in_pyomo))
            return expressions

        for part, tree in zip(PARTS, self.trees.parts, strict=True):
            expressions = by_row(tree)
            if part in self.log_parts:
                add_by_row(m, f"fit_log_{part}", expressions)
                expressions = list(map(pyo.exp, expressions))
            add_by_row(m, f"fit_{part}", expressions)
        is_point = self.trees.core_low == self.trees.core_high
        ends = zip(m.fit_core_low.values(), m.fit_core_high.values(), strict=True)
        add_by_row(m, "fit_center", [low.expr if is_point else (low.expr + high.expr) / 2 for low, high in ends])

    @cached_property
    def output(self) -> Trapezoid[Linear] | None:
        return self._linear_output(lambda: None)

    def output_in_time(self, check_time: Callable[[], None]) -> Trapezoid[Linear] | None:
        if "output" not in vars(self):
            self.output = self._linear_output(check_time)
        return self.output

    def _linear_output(self, check_time: Callable[[], None]) -> Trapezoid[Linear] | None:
        table, size = self.sample.table, len(self.keys)
        entries = FormEntries(table, size)

        def apply(name: str, *operands: Any) -> Any:
            check_time()
            return entries.apply(name, *operands)

        zero = Linear.of_data(np.zeros(table.width), table, size)
        try:
            with np.errstate(all="ignore"):
                parts = [zero + entries.linear(evaluate(tree, entries.leaf, apply)) for tree in self.trees.parts]
        except NotLinearError:
            return None
        return Trapezoid(*parts) if all(part.is_finite for part in parts) else None

    def layout(self) -> Layout:
        """Without a linear output, nothing is known of any variable."""
        if self.output is None:
            nothing = np.empty(0, dtype=np.intp)
            return Layout(np.empty((0, 0)), np.empty(0), nothing, nothing, np.empty(0), nothing > 0)
        table, size = self.sample.table, len(self.keys)
        root = np.sqrt(table.sums[0])
        error = (self.output.center - Linear.of_data(table.y.center, table, size)).tabulated().factor() / root
        effects = [part.tabulated().slopes() ** 2 for part in self.output.parts]
        for side, part in enumerate(PARTS):
            if part in self.log_parts:  # a unit of its logarithm moves a spread by its own size
                effects[side] *= (table.sums @ getattr(table.y, part) / table.sums[0]) ** 2 or 1.0
        centers = used_columns(error[:, :-1])
        is_spread = (effects[0] + effects[1] == 0) & (effects[2] + effects[3] > 0)
        sizes = np.sqrt(np.max(effects, axis=0))
        return Layout(error[:, centers], -column_of(error, -1), centers, centers, sizes, is_spread)

    @property
    def center_columns(self) -> list[int]:
        found = leaves(self.trees.core_low) + leaves(self.trees.core_high)
        return sorted({leaf[1] for leaf in found if leaf[0] == "variable"})

    def values_of(self, predictor: Predictor) -> Floats:
        return np.array(list(predictor.estimates().values()))

    def predictor(self, values: Floats, noise: Floats) -> PartExpressions:
        parts = list(dict.fromkeys(name for name, _ in self.keys))
        numbers = (values[: len(self.keys)] + 0.0).tolist()
        by_part = zip(PARTS, self.trees.parts, strict=True)
        output = [["exp", tree] if part in self.log_parts else tree for part, tree in by_part]
        return PartExpressions(self.sample.terms, parts, self.keys, numbers, output, self.response.takes_fuzzy_inputs)
