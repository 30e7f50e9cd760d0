"""The joint NLP is a complete model in which a formula's parameters p are variables beside the coefficients.

The model is first written for fixed p, by the estimator's own `formulate` and hooks. They refer to `fit_*` and `x`
and do not copy them, so restating those components in p restates the whole model.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pyomo.core as pyo
from pyomo.core.expr import replace_expressions

from fuzzymodels.common.errors import InputError
from fuzzymodels.data.factors import names_in
from fuzzymodels.data.formula import Columns, Formula, Values
from fuzzymodels.data.products import columns_along, columns_of, fuzzy_input_of
from fuzzymodels.data.sample import Sample
from fuzzymodels.declaration.changes import refuse_edits
from fuzzymodels.declaration.model import expressions_of
from fuzzymodels.expressions.expr import on_arrays
from fuzzymodels.expressions.smooth import Smooth
from fuzzymodels.numbers.trapezoid import PARTS, FromCuts, Trapezoid
from fuzzymodels.responses.response import FITTED_PARTS, BoundResponse
from fuzzymodels.responses.varying import fitted_rows

Vertices = tuple[Any, ...]  # These are the four of a fuzzy number, in rising order.
_AGREEMENT = 1e-9  # A term's expression and its number may differ by this share of its size.


class Joint:
    """This class restates a model in the parameters. `free` has their ranges, and the formula their starting values."""

    def __init__(
        self, formula: Formula, columns: Columns, sample: Sample, free: dict[str, tuple[float, float]]
    ) -> None:
        self.formula, self.columns, self.sample, self.free = formula, columns, sample, free

    def _varying(self) -> Iterator[tuple[Any, list[str]]]:
        """These terms hold a free parameter. Each comes with the labels of its columns."""
        scope = self.formula.scope(self.columns.centers())
        for term in self.formula.parsed.terms:
            if self.free.keys() & names_in(*(factor.expr for factor in term)):
                with np.errstate(all="ignore"):
                    labels = [label for label, _ in columns_of(term, scope)]
                yield term, labels

    def formulate(self, own: Callable[[Any], None], m: Any) -> None:
        """The estimator's `own` runs on a model whose `x` refers to `varying_x` where it depends on the parameters."""
        if not hasattr(m, "trace_total"):
            keys = [(i, label) for _, labels in self._varying() for label in labels for i in m.rows]
            m.varying_x = pyo.Expression(keys, initialize={key: m.x[key] for key in keys})
            m.x._data.update(m.varying_x.items())
        own(m)

    def add_parameters(self, m: Any) -> Any:
        if m.component("parameter") is not None:
            raise InputError("The model has a component named 'parameter', which is the name of the formula's own.")
        m.parameter = pyo.Var(list(self.free), bounds=self.free, initialize=lambda _, name: self.formula.values[name])
        return m.parameter

    def restate(self, m: Any, response: BoundResponse) -> None:
        """The model gets the variables `parameter`, and whatever depends on them is written in them."""
        if m.component("varying_x") is None:
            raise InputError("This estimator does not build its model with formulate(), so it has no joint model.")
        self.add_parameters(m)
        rows = self._rows(m)
        for position, row in zip(m.rows, rows, strict=True):
            for term, x in zip(self.sample.terms, row, strict=True):
                if (position, term) in m.varying_x:
                    m.varying_x[position, term] = _center(x)
        for position, (fit, candidates) in zip(m.rows, fitted_rows(m, response, rows), strict=True):
            for part in response.log_parts:
                m.component(f"fit_log_{part}")[position] = getattr(fit, part)
            parts = (pyo.exp(p) if name in response.log_parts else p for name, p in zip(PARTS, fit.parts, strict=True))
            _set_row(m, position, Trapezoid(*parts), candidates)
        _accept_edits(m)

    def _rows(self, m: Any) -> list[list[Any]]:
        """Each row is a list of its terms, of which the fuzzy ones are trapezoids."""
        sample = self.sample
        by_term: dict[Any, list[Vertices]] = {sample.terms[0]: [(1.0,) * 4] * len(sample)}
        for column, label in enumerate(self.formula.labels):
            ends = np.transpose(sample.x.column(column).vertices).tolist()
            by_term[label] = [(row[0],) * 4 if row[0] == row[3] else tuple(row) for row in ends]
        m.term_order = pyo.ConstraintList()
        for term, labels in self._varying():
            for label, points in zip(labels, self._at_vertices(m, term), strict=True):
                pairs = zip(points, by_term[label], strict=True)
                by_term[label] = [_ordered(m, label, symbols, numbers) for symbols, numbers in pairs]
        rows = zip(*(by_term[term] for term in sample.terms), strict=True)
        return [[_number(*vertices) for vertices in row] for row in rows]

    def _at_vertices(self, m: Any, term: Any) -> list[list[Vertices]]:
        """Each of the term's columns has, for each row, its expressions at the vertices of its input."""
        scope = self.formula.scope(self.columns)
        parameters = {name: np.fromiter([p] * len(self.sample), object) for name, p in m.parameter.items()}
        scope = replace(scope, names={**scope.names, **parameters}, apply=partial(_by_row, Smooth()))
        fuzzy = fuzzy_input_of(term, scope.names)
        with np.errstate(all="ignore"):
            if fuzzy is None:
                return [[(value,) * 4 for value in values] for _, values in columns_of(term, scope)]
            paths = columns_along(term, scope, fuzzy, scope.names[fuzzy].vertices)
        return [list(zip(*path, strict=True)) for _, path in paths]


def _by_row(smooth: Smooth, name: str, *columns: Any) -> Any:
    """The operation runs row by row if a column holds Pyomo expressions."""
    if all(np.asarray(column).dtype != object for column in columns):
        return on_arrays(name, *columns)
    return np.frompyfunc(partial(smooth.apply, name), len(columns), 1)(*columns)


def _number(low: Any, core_low: Any, core_high: Any, high: Any) -> Any:
    """A fuzzy term becomes a trapezoid. The vertices of a crisp one are all one object."""
    return low if low is high else FromCuts((core_low, core_high), (low, high))


def _center(x: Any) -> Any:
    if not isinstance(x, Trapezoid):
        return x
    return x.core_low if x.core_low is x.core_high else x.center


def _ordered(m: Any, label: str, symbols: Vertices, numbers: Vertices) -> Vertices:
    """A fuzzy term's vertices get the order that they have at the start, and a constraint keeps it."""
    if numbers[0] == numbers[3] and pyo.value(symbols[0]) == pyo.value(symbols[3]):
        return (symbols[0],) * 4
    symbols = symbols if pyo.value(symbols[0]) <= pyo.value(symbols[3]) else symbols[::-1]
    if not np.allclose([pyo.value(s) for s in symbols], numbers, 0, _AGREEMENT * np.abs(numbers).max()):
        raise InputError(f"The term {label} is not monotone in its fuzzy input, so it has no joint model.")
    m.term_order.add(symbols[0] <= symbols[3])
    return symbols


def _set_row(m: Any, i: int, fit: Trapezoid[Any], candidates: dict[tuple[str, int], Any]) -> None:
    for part in FITTED_PARTS:
        component = m.component(f"fit_{part}")
        if component.ctype is pyo.Expression:
            component[i] = _center(fit) if part == "center" else getattr(fit, part)
    for (side, k), expression in candidates.items():
        if (side, i, k) in m.candidate:
            m.candidate[side, i, k] = expression


def objective_sense(m: Any) -> float:
    """The sense is 1 for a minimum, and -1 for a maximum."""
    return next((float(objective.sense) for objective in m.component_data_objects(pyo.Objective, active=True)), 1.0)


@contextmanager
def solved_parameters(m: Any) -> Iterator[Values]:
    """The context gives a joint model's parameters. Within it they are numbers, so the model is the one for them."""
    refuse_edits(m)
    free = [variable for variable in m.parameter.values() if not variable.fixed]
    numbers = {id(variable): pyo.value(variable) for variable in m.parameter.values()}
    named = [(component, component.expr) for component in m.component_data_objects(pyo.Expression)]
    try:
        for variable in free:
            variable.fix()
        for component, expression in named:  # Fixing is not enough, since Pyomo takes any Expr_if for nonlinear.
            component.expr = replace_expressions(
                expression, numbers, descend_into_named_expressions=False, remove_named_expressions=False
            )
        _accept_edits(m)
        yield {name: float(np.clip(pyo.value(p), p.lb, p.ub)) for name, p in m.parameter.items()}
    finally:
        for variable in free:
            variable.unfix()
        for component, expression in named:
            component.expr = expression
        _accept_edits(m)


def _accept_edits(m: Any) -> None:
    """These edits of `fit_*` are ours, and `predict` follows them."""
    for name, (component, _) in m.as_declared.fitted.items():
        m.as_declared.fitted[name] = component, expressions_of(component)
