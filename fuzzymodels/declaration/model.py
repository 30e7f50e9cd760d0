"""Write an estimator's Pyomo model: the response, the data, `formulate`, and the hooks."""

import gc
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple, Protocol, TypeVar
from weakref import WeakSet

import numpy as np
import pyomo.core as pyo
from pyomo.core.expr import replace_expressions

from fuzzymodels.common.errors import FuzzyModelsError, InputError
from fuzzymodels.data.sample import Sample
from fuzzymodels.declaration.hooks import Hook, failure, run_hook
from fuzzymodels.matrices.storage import entries, side_by_side
from fuzzymodels.numbers.trapezoid import PARTS, Trapezoid
from fuzzymodels.responses.response import FITTED_PARTS, BoundResponse, Key

VALIDITY = {"left": "valid_left", "right": "valid_right", "core": "valid_core"}
_PURE: WeakSet[Callable[..., None]] = WeakSet()


class Model(Protocol):
    """This is a Pyomo model, for type checkers."""

    def Constraint(self, *sets: Any) -> Callable[[Callable[..., Any]], Any]: ...

    def __getattr__(self, name: str) -> Any: ...

    def __setattr__(self, name: str, value: Any) -> None: ...


Formulate = TypeVar("Formulate", bound=Callable[..., None])


def pure(formulate: Formulate) -> Formulate:
    """Mark a `formulate` that reads only the model and the estimator's parameters, and whose rules keep no state.

    Its trace is then kept for later fits, and is not checked on real rows. An override does not inherit the mark.
    """
    _PURE.add(formulate)
    return formulate


def is_pure(formulate: Callable[..., None]) -> bool:
    return formulate in _PURE


def total(m: Any, rule: Callable[[Any], Any]) -> Any:
    """Return the sum of `rule(i)` over the rows i of the model m, each times its sample weight."""
    if hasattr(m, "trace_total"):
        return m.trace_total(rule)
    if not callable(rule) or not hasattr(m, "rows"):
        raise InputError("total(m, rule) needs a model with rows and a function of the row: lambda i: m.fit_left[i].")
    return pyo.quicksum(weight * rule(i) for i, weight in m.weight.items())


def fitted(m: Any, i: Any) -> Trapezoid[Any]:
    """Return row i's `fit_*` as one fuzzy number, with `center`, `spread`, `support` and `cut(h)`."""
    return Trapezoid(m.fit_core_low[i], m.fit_core_high[i], m.fit_left[i], m.fit_right[i])


def band_cut(m: Any, i: Any) -> tuple[Any, Any]:
    """Return the h-cut of row i's band. Only fuzzy inputs give a band a core."""
    if fuzzy_terms(m):
        return fitted(m, i).cut(m.h.value)
    return m.fit_center[i] - (1 - m.h) * m.fit_left[i], m.fit_center[i] + (1 - m.h) * m.fit_right[i]


def band_width(m: Any, i: Any, h: float = 0.0) -> Any:
    """Return the width of row i's band at the level h, with its core."""
    spreads = (1 - h) * (m.fit_left[i] + m.fit_right[i])
    return spreads + (m.fit_core_high[i] - m.fit_core_low[i]) if fuzzy_terms(m) else spreads


def observed(m: Any, i: Any) -> Trapezoid[Any]:
    """Return row i's `y_*` as one fuzzy number."""
    return Trapezoid(m.y_core_low[i], m.y_core_high[i], m.y_left[i], m.y_right[i])


def fuzzy_input(m: Any, i: Any, term: Hashable) -> Trapezoid[Any]:
    """Return row i's input as one fuzzy number. `m.x` has its centre alone."""
    if term not in fuzzy_terms(m):
        return Trapezoid(m.x[i, term], m.x[i, term], 0.0, 0.0)
    return Trapezoid(*(m.component(f"x_{part}")[i, term] for part in PARTS))


def fuzzy_terms(m: Any) -> list[Hashable]:
    """Return the terms whose inputs are fuzzy."""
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
class AsDeclared:
    """This records on a complete model what it was like before `formulate` and `extend` could change it."""

    fitted: dict[str, tuple[Any, list[Any]]]  # each fit_* component, and its expressions
    row_constraints: list[str]  # those of `formulate`, which a row loses as an outlier


class Easing(NamedTuple):
    """The bounds of one constraint, which is given by its name and index, are moved by a distance."""

    constraint: tuple[str, Hashable]
    distance: float


@dataclass(frozen=True)
class Declaration:
    """A declaration has everything that a model is made from. `dataclasses.replace` gives a changed one.

    constants     numbers that `formulate` finds on the model by name, such as a default from the data
    fixed         values of the response's variables by (name, index), as from an earlier stage
    start         values, likewise, from which a local solver sets out
    exempt        rows that lose their inequalities, as outliers do, by their place in the sample
    most_exempt   how many such rows a search may still choose
    advice        a sentence for the user, in case the model is infeasible
    effort        "full"; in the search of a formula's parameters "trial", and "no proof" at its best values
    is_reduced    False once an answer has failed the last check, which asks for the plainest route
    override      a subclass's own `build`, which is given a function for the model that it changes
    fingerprint   equal for declarations that differ in their data alone; None unless `formulate` is `pure`
    """

    title: str
    response: BoundResponse
    formulate: Callable[[Any], None]
    h: float | None = None
    constraints: Hook = None
    extend: Hook = None
    override: Callable[[Callable[[], Any]], Any] | None = None
    fingerprint: Hashable = None
    constants: Mapping[str, float] = field(default_factory=dict)
    fixed: Mapping[Key, float] = field(default_factory=dict)
    start: Mapping[Key, float] = field(default_factory=dict)
    exempt: frozenset[int] = frozenset()
    most_exempt: int = 0
    advice: str = ""
    effort: Literal["full", "no proof", "trial"] = "full"
    is_reduced: bool = True
    easing: Easing | None = None

    def is_written_by(self, formulate: Callable[..., None] | None) -> bool:
        """Tell whether this function alone states the rows and the objective. `constraints=` may still add its own."""
        own = getattr(self.formulate, "__func__", self.formulate)
        return own is formulate and self.extend is None and self.override is None

    def is_only(self, formulate: Callable[..., None] | None) -> bool:
        """Tell whether an algorithm for this function's model applies: nothing changes it, and none has failed."""
        return self.is_written_by(formulate) and self.constraints is None and self.is_reduced

    @property
    def is_pure(self) -> bool:
        """A pure `formulate` states the whole model, without a hook or an overridden `build`."""
        return self.fingerprint is not None and (self.constraints, self.extend, self.override) == (None, None, None)

    @property
    def sample(self) -> Sample:
        return self.response.sample

    def on_rows(self, sample: Sample) -> "Declaration":
        return replace(self, response=self.response.on_rows(sample))

    def first_stage(self, formulate: Callable[[Any], None]) -> "Declaration":
        """Return another problem for the same response and `constraints=`, without what changes the final model."""
        fingerprint = formulate if is_pure(formulate) else None
        plain = replace(self, formulate=formulate, extend=None, override=None, fingerprint=fingerprint)
        return plain.exempting(())

    def exempting(self, rows: Iterable[int]) -> "Declaration":
        """Return the declaration in which just these rows are exempt, and no search may choose others."""
        return replace(self, exempt=frozenset(rows), most_exempt=0)

    def without_rows(self, m: Any = None) -> Any:
        """Return a model with the response's variables, and the user's constraints on them."""
        m = pyo.ConcreteModel(name=self.title) if m is None else m
        m.terms = pyo.Set(initialize=self.sample.terms)
        if self.h is not None:
            m.h = pyo.Param(initialize=float(self.h))
        for name, value in self.constants.items():
            m.add_component(name, pyo.Param(initialize=float(value)))
        if self.sample.x.fuzzy:
            m.fuzzy_terms = pyo.Set(initialize=[self.sample.terms[j] for j in self.sample.fuzzy_terms])
        self.response.declare(m)
        for (name, index), value in self.start.items():
            m.component(name)[index].set_value(value, skip_validation=True)
        run_hook(m, "constraints", self.constraints)
        if self.constraints and next(m.component_data_objects(pyo.Objective, active=True), None) is not None:
            raise InputError("constraints= cannot add an objective; use extend= for that.")
        for (name, index), value in self.fixed.items():
            m.component(name)[index].fix(value)
        return m

    @_without_collection()
    def pyomo(self) -> Any:
        """Return the complete model, as a Pyomo ConcreteModel."""
        if self.override is not None:
            return self.override(replace(self, override=None).pyomo)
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
        m.as_declared = AsDeclared(as_declared, [name for name in names if name not in VALIDITY.values()])
        run_hook(m, "extend", self.extend)
        self.ease(m)
        if self.start:
            self.response.start_rows(m)
        positions = set(self.sample.positions[sorted(self.exempt)])
        if positions:
            for position, constraint in droppable_constraints(m):
                if position in positions:
                    constraint.deactivate()
        return m

    def ease(self, m: Any) -> None:
        if self.easing is not None:
            (name, index), distance = self.easing
            constraint = m.find_component(name)[index]
            lower, body, upper = constraint.to_bounded_expression()
            constraint.set_value((lower, body - distance, upper))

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


def droppable_constraints(m: Any) -> Iterator[tuple[int, Any]]:
    """Yield the inequalities that `formulate` gave to the rows, each after its row's position."""
    if not hasattr(m, "as_declared"):
        return
    for name in m.as_declared.row_constraints:
        component = m.component(name)
        axis = None if component is None else row_axis(m, component)
        if axis is not None:
            yield from ((row_of(index, axis), each) for index, each in component.items() if not each.equality)


def without_data(m: Any) -> Any:
    """Write a model's named expressions out, and remove them and the data."""
    for owner in m.component_data_objects((pyo.Constraint, pyo.Objective)):
        owner.set_value(replace_expressions(owner.expr, {}, remove_named_expressions=True))
    vars(m).pop("as_declared", None)
    for component in list(m.component_objects((pyo.Expression, pyo.Param), descend_into=False)):
        if component.ctype is pyo.Expression or not component.mutable:
            m.del_component(component)
    return m


def add_data(m: Any, sample: Sample) -> None:
    """Add `rows`, by position in the user's data, with their labels, weights, inputs and output."""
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
    if not sample.x.fuzzy:
        return
    for part in PARTS:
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
    """Return where the row stands in the component's indexes, or None if it is not indexed by `m.rows`."""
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
