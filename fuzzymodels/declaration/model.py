"""Write an estimator's Pyomo model: the response, the data, `formulate`, and the hooks."""

import gc
from collections.abc import Callable, Hashable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any, Protocol

import numpy as np
import pyomo.core as pyo

from fuzzymodels.data.sample import Sample
from fuzzymodels.declaration.hooks import Hook, failure, run_hook
from fuzzymodels.errors import FuzzyModelsError, InputError
from fuzzymodels.numbers.trapezoid import PARTS, Trapezoid
from fuzzymodels.responses.response import FITTED_PARTS, Key, Prepared
from fuzzymodels.storage import entries, side_by_side

VALIDITY = {"left": "valid_left", "right": "valid_right", "core": "valid_core"}


class Model(Protocol):
    """A Pyomo model, for type checkers."""

    def Constraint(self, *sets: Any) -> Callable[[Callable[..., Any]], Any]: ...

    def __getattr__(self, name: str) -> Any: ...

    def __setattr__(self, name: str, value: Any) -> None: ...


def total(m: Any, rule: Callable[[Any], Any]) -> Any:
    """The sum of `rule(i)` over the rows i of the model m, each times its sample weight."""
    if hasattr(m, "trace_total"):
        return m.trace_total(rule)
    if not callable(rule) or not hasattr(m, "rows"):
        raise InputError("total(m, rule) needs a model with rows and a function of the row: lambda i: m.fit_left[i].")
    return pyo.quicksum(weight * rule(i) for i, weight in m.weight.items())


def fitted(m: Any, i: Any) -> Trapezoid[Any]:
    """Row i's `fit_*` as one fuzzy number, with `center`, `spread`, `support` and `cut(h)`."""
    return Trapezoid(m.fit_core_low[i], m.fit_core_high[i], m.fit_left[i], m.fit_right[i])


def observed(m: Any, i: Any) -> Trapezoid[Any]:
    """Row i's `y_*` as one fuzzy number."""
    return Trapezoid(m.y_core_low[i], m.y_core_high[i], m.y_left[i], m.y_right[i])


def fuzzy_input(m: Any, i: Any, term: Hashable) -> Trapezoid[Any]:
    """Row i's input as one fuzzy number. `m.x` has its centre alone."""
    if term not in fuzzy_terms(m):
        return Trapezoid(m.x[i, term], m.x[i, term], 0.0, 0.0)
    return Trapezoid(*(m.component(f"x_{part}")[i, term] for part in PARTS))


def fuzzy_terms(m: Any) -> list[Hashable]:
    """The terms whose inputs are fuzzy."""
    return list(getattr(m, "fuzzy_terms", ()))


@contextmanager
def _without_collection() -> Iterator[None]:
    """Python would search a growing model for garbage again and again. Pyomo's PauseGC does not suit threads."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


@dataclass(frozen=True)
class Declared:
    """What a complete model was like before `formulate` and `extend` could change it; kept on the model."""

    fitted: dict[str, tuple[Any, list[Any]]]  # each fit_* component, and its expressions
    row_constraints: list[str]  # those of `formulate`, which a row loses as an outlier


@dataclass(frozen=True)
class Declaration:
    """Everything that a model is made from.

    `override` is a subclass's own way to the complete model. `fingerprint` is equal for declarations of this
    package that differ in their data alone, and None for a user's. `fixed` has the values that an earlier stage gave
    to some of the response's variables, and `start` those from which a local solver sets out.
    """

    title: str
    response: Prepared
    formulate: Callable[[Any], None]
    h: float | None = None
    constraints: Hook = None
    extend: Hook = None
    override: Callable[[Prepared], Any] | None = None
    fingerprint: Hashable = None
    fixed: Mapping[Key, float] = field(default_factory=dict)
    start: Mapping[Key, float] = field(default_factory=dict)

    @property
    def is_unchanged(self) -> bool:
        """Whether this is a method of this package as it stands, without a hook or a subclass."""
        return self.fingerprint is not None and self.constraints is None and self.extend is None

    @property
    def sample(self) -> Sample:
        return self.response.sample

    def on_rows(self, sample: Sample) -> "Declaration":
        return replace(self, response=self.response.on_rows(sample))

    def without_rows(self, m: Any = None) -> Any:
        """The response's variables, and the user's constraints on them."""
        m = pyo.ConcreteModel(name=self.title) if m is None else m
        m.terms = pyo.Set(initialize=self.sample.terms)
        if self.h is not None:
            m.h = pyo.Param(initialize=float(self.h))
        if self.sample.x.fuzzy:
            m.fuzzy_terms = pyo.Set(initialize=[self.sample.terms[j] for j in self.sample.fuzzy_terms])
        self.response.declare(m)
        for (name, index), value in self.start.items():
            m.component(name)[index].set_value(value)
        run_hook(m, "constraints", self.constraints)
        for (name, index), value in self.fixed.items():
            m.component(name)[index].fix(value)
        return m

    @_without_collection()
    def complete(self) -> Any:
        if self.override is not None:
            return self.override(self.response)
        m = self.without_rows()
        add_data(m, self.sample)
        self.response.add_rows(m)
        components = {f"fit_{part}": m.component(f"fit_{part}") for part in FITTED_PARTS}
        as_declared = {name: (component, expressions_of(component)) for name, component in components.items()}
        try:
            self.add_problem(m)
        except FuzzyModelsError:
            raise
        except Exception as error:
            raise failure("formulate()", m, error) from error
        names = [c.name for c in m.component_objects(pyo.Constraint) if row_axis(m, c) is not None]
        m.as_declared = Declared(as_declared, [name for name in names if name not in VALIDITY.values()])
        run_hook(m, "extend", self.extend)
        return m

    def add_problem(self, m: Any) -> None:
        rules = {
            "left": lambda m, i: m.fit_left[i] >= 0,
            "right": lambda m, i: m.fit_right[i] >= 0,
            "core": lambda m, i: m.fit_core_low[i] <= m.fit_core_high[i],
        }
        for part in self.response.checked_parts:
            setattr(m, VALIDITY[part], pyo.Constraint(m.rows, rule=rules[part]))
        if self.formulate(m) is not None:  # type: ignore[func-returns-value]
            raise InputError("formulate(self, m) must add its constraints and objective to m, and return nothing.")


def add_data(m: Any, sample: Sample) -> None:
    """`rows`, by position in the user's data, with their labels, weights, inputs and output."""
    rows = sample.positions.tolist()
    m.rows = pyo.Set(initialize=rows)
    by_name = {"label": sample.labels[sample.positions], "weight": sample.row_weights}
    by_name |= {f"y_{part}": getattr(sample.y, part) for part in ("center", *PARTS)}
    for name, values in by_name.items():
        m.add_component(name, _data(m.rows, values=dict(zip(rows, values.tolist(), strict=True))))
    # Most of a category's indicators are 0, which is left to the default.
    places, columns, values = entries(
        side_by_side([np.ones((len(sample), int(sample.has_intercept))), sample.x.stored])
    )
    keys = zip(map(rows.__getitem__, places.tolist()), map(sample.terms.__getitem__, columns.tolist()), strict=True)
    m.x = _data(m.rows, m.terms, values=dict(zip(keys, values.tolist(), strict=True)), default=0.0)
    for part in PARTS if sample.x.fuzzy else ():
        by_index: dict[Any, float] = {}
        for column, numbers in sample.x.fuzzy.items():
            term = sample.terms[column + sample.has_intercept]
            by_index |= {(row, term): value for row, value in zip(rows, getattr(numbers, part).tolist(), strict=True)}
        m.add_component(f"x_{part}", _data(m.rows, m.fuzzy_terms, values=by_index))


def _data(*sets: Any, values: dict[Any, Any], **options: Any) -> Any:
    parameter = pyo.Param(*sets, within=pyo.Any, **options)
    parameter.construct()
    parameter._data.update(values)  # Pyomo's check of each index would take as long as all the rest of the model
    return parameter


def expressions_of(component: Any) -> list[Any]:
    return [data.expr if data.is_expression_type() else data for data in component.values()]


def row_axis(m: Any, component: Any) -> int | None:
    """Where the row stands in the component's indexes; None if it is not indexed by `m.rows`."""
    if not component.is_indexed():
        return None
    axis = 0
    for factor in component.index_set().subsets():
        if factor is getattr(m, "rows", None):
            return axis
        axis += factor.dimen if isinstance(factor.dimen, int) else 1
    return None


def row_of(index: Any, axis: int) -> Any:
    return index[axis] if isinstance(index, tuple) else index
