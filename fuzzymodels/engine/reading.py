"""Evaluate a declared model at a fit's estimates and at what the fit predicts, for the last check.

The rules for the rows are evaluated as `formulate` wrote them, with the prediction in the place of `fit_*`. So nothing
here rests on the linear forms, the coordinates or the rows that a solver saw.
"""

import threading
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyomo.core as pyo

from fuzzymodels.common.arrays import Floats, blocks
from fuzzymodels.engine.problem import Problem
from fuzzymodels.engine.trace import Term, Trace, TracedRule
from fuzzymodels.expressions.expr import Expr, evaluate
from fuzzymodels.numbers.trapezoid import PARTS, Trapezoid
from fuzzymodels.solvers.last_check import Reading, broken_constraint
from fuzzymodels.solvers.optimality import SUM_ERROR, TOLERANCE

Leaf = Callable[..., Any]
_EXACT_ROW = 1e-12  # of a row's terms: what rounding leaves of a constraint that an LP or a QP meets
_SAMPLED = 1000  # rows that show the size of a rule's terms
_LOADING = threading.Lock()  # fits in several threads share the model of a kept trace


@dataclass(frozen=True)
class Reader:
    """`x` has the values of all variables and `units` their typical sizes. `fitted` is the prediction for the rows."""

    problem: Problem
    x: Floats
    units: Floats
    fitted: Trapezoid[Floats]

    def reading(self) -> Reading:
        trace = self.problem.trace
        with np.errstate(all="ignore"):
            return self._of_complete_model() if trace is None else self._of_trace(trace)

    def _of_complete_model(self) -> Reading:
        problem, compiled = self.problem, self.problem.compiled
        objective = compiled.objective_at(self.x)
        exempt = problem.declaration.exempt
        is_exempt = np.isin(problem.droppable_rows, list(exempt)) if exempt else None
        broken, inexact = broken_constraint(compiled, self.x, self.units, is_exempt)
        return Reading(objective, compiled.sense, broken or self._misstated_part(), inexact)

    def _misstated_part(self) -> str:
        """The model's rows speak of `fit_*`, so those must be what the fit predicts."""
        response, m = self.problem.declaration.response, self.problem.compiled.model
        for part in PARTS:
            component = m.component(f"fit_{part}")
            if component is None or component.ctype is pyo.Var:  # `refuse_disagreement` has seen to a variable
                continue
            if response.sample.x.fuzzy or part in response.log_parts or response.output is None:
                stated = np.array([pyo.value(component[i]) for i in response.sample.positions])
            else:
                stated = getattr(response.output, part).tabulated().values(self.x)
            error = np.abs(stated - getattr(self.fitted, part)).max()
            if not (error <= TOLERANCE * self._level or error <= SUM_ERROR * self._summands):
                return f"the prediction differs from the model's fit_{part} by {error:.3g}"
        return ""

    def _of_trace(self, trace: Trace) -> Reading:
        compiled, sample = self.problem.compiled, self.problem.declaration.sample
        totals, excesses = np.zeros(len(trace.totals)), np.empty((len(trace.rules), len(sample)))
        for rows in blocks(len(sample)):
            leaf = self._leaves(rows)
            for number, total in enumerate(trace.totals):
                values = _value(total.terms, leaf, rows.stop - rows.start)
                totals[number] += values.sum() if sample.weights is None else values @ sample.weights[rows]
            for number, rule in enumerate(trace.rules):
                excesses[number, rows] = rule.excess(_value(rule.terms, leaf, rows.stop - rows.start))

        exact = self.x.copy()  # a variable that bounds a sum of absolute values is that sum here
        for term in self.problem.sums:
            if term.limit is not None:
                exact[term.limit] = term.value(self.x)
        with _LOADING:
            objective = compiled.objective_at(exact)
        objective += sum(total.cost * value for total, value in zip(trace.totals, totals.tolist(), strict=True))
        faults = [broken_constraint(compiled, np.maximum(self.x, exact), self.units)]
        faults += map(self._broken_row, trace.rules, excesses)
        faults += [(self._misstated_total(total, value), "") for total, value in zip(trace.totals, totals, strict=True)]
        broken, inexact = (next(filter(None, kind), "") for kind in zip(*faults, strict=True))
        return Reading(objective + 0.0, compiled.sense, broken, inexact)

    def _broken_row(self, rule: TracedRule, excess: Floats) -> tuple[str, str]:
        declaration = self.problem.declaration
        if declaration.exempt and rule.can_drop:
            excess[list(declaration.exempt)] = 0.0
        row = int(excess.argmax())
        if excess[row] <= TOLERANCE * -excess.min():  # the largest slack is a measure that costs nothing
            return "", ""
        label = declaration.sample.labels[declaration.sample.positions[row]]
        where = f"{rule.source.name} in row {label} by {excess[row]:.3g}"
        terms, summands = (self._size(rule.terms, level).max() for level in (self._level, self._summands))
        if not excess[row] <= TOLERANCE * terms + SUM_ERROR * summands:
            return f"the prediction breaks {where}", ""
        is_inexact = excess[row] > _EXACT_ROW * summands and self.problem.program.nonlinear is None
        return "", f"the prediction misses {where}" if is_inexact else ""

    def _misstated_total(self, total: Any, value: float) -> str:
        """A total inside a constraint was written out in the variables, and must be the total of the prediction."""
        if total.expression is None:
            return ""
        weight = self.problem.declaration.sample.row_weights.sum()
        terms, summands = (weight * self._size(total.terms, level).mean() for level in (self._level, self._summands))
        error = abs(pyo.value(total.expression) - value)
        is_right = error <= TOLERANCE * terms + SUM_ERROR * summands
        return "" if is_right else f"a total of the prediction differs from the model's by {error:.3g}"

    def _leaves(self, rows: slice) -> Leaf:
        sample = self.problem.declaration.sample
        fitted, y = (Trapezoid(*(part[rows] for part in number.parts)) for number in (self.fitted, sample.y))
        logarithms, known = self.problem.declaration.response.log_parts, dict[tuple[Any, ...], Any]()

        def read(kind: str, *what: Any) -> Any:
            if kind == "fit":
                values = getattr(fitted, what[0])
                return np.log(values) if what[0] in logarithms else values
            if kind == "y":
                return getattr(y, what[0])
            if kind == "x":
                return np.asarray(getattr(sample.x.column(what[0], rows), what[1]))
            return self.x[what[0]] if kind == "variable" else sample.row_weights[rows]

        return lambda *leaf: known[leaf] if leaf in known else known.setdefault(leaf, read(*leaf))

    def _size(self, terms: list[Term], level: float) -> Floats:
        """For some of the rows, return the size of the terms' summands, where each `fit_*` has the given size."""
        leaf = self._leaves(slice(None, None, 1 + len(self.problem.declaration.sample) // _SAMPLED))

        def size(tree: Expr) -> Any:
            match tree:
                case ["fit", _]:
                    return level
                case ["variable", column]:
                    return abs(self.x[column]) + self.units[column]
                case ["+" | "max" | "min", *summands]:
                    return sum(map(size, summands))
                case ["*", first, second]:
                    return size(first) * size(second)
                case ["/", numerator, denominator]:
                    return size(numerator) / np.abs(evaluate(denominator, leaf))
            return np.abs(evaluate(tree, leaf))

        sizes = (size(term.factor) * size(term.argument) ** (2 if term.kind == "square" else 1) for term in terms)
        return np.atleast_1d(sum(sizes))

    @cached_property
    def _level(self) -> float:
        """This is the size of the fitted and the observed numbers."""
        parts = (*self.fitted.parts, *self.problem.declaration.sample.y.parts)
        return float(max(np.abs(part).max() for part in parts))

    @cached_property
    def _summands(self) -> float:
        """This is the size of a fitted number's summands, which nearly dependent columns make far larger than it."""
        sizes = self.problem.declaration.response.layout().sizes
        return self._level + float(sizes @ (np.abs(self.x) + self.units)[: len(sizes)])


def _value(terms: list[Term], leaf: Leaf, rows: int) -> Floats:
    """Return the sum of the terms in each row."""
    total: Any = None
    for term in terms:
        value = evaluate(term.argument, leaf)
        if term.kind != "linear":
            value = evaluate(term.factor, leaf) * (np.square(value) if term.kind == "square" else np.abs(value))
        total = value if total is None else total + value
    values: Floats = total if np.ndim(total) else np.full(rows, total or 0.0)
    return values
