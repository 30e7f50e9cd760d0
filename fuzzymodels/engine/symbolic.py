"""This module has a Pyomo model with one symbolic row, on which `formulate` runs as it would on the complete model.

Components that are indexed by `m.rows` are held back, and each rule is called once. Only the operations
listed here are allowed. Any other stops the trace, and the complete model is solved instead.
"""

import logging
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from itertools import product
from typing import Any

import pyomo.core as pyo
from pyomo.core.base.component import ComponentBase
from pyomo.core.base.set import OrderedScalarSet

from fuzzymodels.declaration.model import row_axis
from fuzzymodels.engine.state import without_state
from fuzzymodels.expressions.symbols import Stops, Symbol
from fuzzymodels.numbers.trapezoid import PARTS
from fuzzymodels.responses.response import FITTED_PARTS, BoundResponse

_IS_TRACING = ContextVar("is_tracing", default=False)
# Pyomo logs each error in a rule, but a stopped trace is no error of the user's.
logging.getLogger("pyomo.core").addFilter(lambda _: not _IS_TRACING.get())

_OPERATORS = ["add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "and", "or", "xor"]
_PROTOCOLS = [
    *("eq", "ne", "lt", "le", "gt", "ge", "hash", "bool", "int", "float", "index", "neg", "abs", "call"),
    *("str", "repr", "format", "len", "iter", "reversed", "contains", "getitem", "setitem", "delitem"),
    *_OPERATORS,
    *(f"r{name}" for name in _OPERATORS),
]
_LISTINGS = [
    *("component_objects", "component_data_objects", "component_data_iterindex", "component_map"),
    *("block_data_objects", "collect_ctypes", "contains_component", "clone", "pprint", "display", "write"),
]


class _Opaque:
    """This stops the trace, with its reason, at whatever is done to it."""

    _stop: Stops
    _reason: str

    def __init__(self, stop: Stops, reason: str) -> None:
        self.__dict__.update(_stop=stop, _reason=reason)

    def _refuse(self, *_: Any, **__: Any) -> Any:
        self._stop(self._reason)

    __getattr__ = __setattr__ = _refuse


for _name in _PROTOCOLS:
    setattr(_Opaque, f"__{_name}__", _Opaque._refuse)


class Row(_Opaque):
    @property  # type: ignore[misc]
    def __class__(self) -> Any:  # isinstance() asks for this
        return self._refuse()


class ByRow(_Opaque):
    """This is a component indexed by the rows. It allows one thing: `component[i]`, or `component[i, key]`."""

    _row: Row
    _axis: int
    _entries: dict[tuple[Hashable, ...], Any]

    def __init__(self, stop: Stops, name: str, row: Row, axis: int, entries: dict[tuple[Hashable, ...], Any]) -> None:
        super().__init__(stop, f"it uses m.{name} otherwise than at the rule's own row")
        self.__dict__.update(_row=row, _axis=axis, _entries=entries)

    def __getitem__(self, index: Any) -> Any:
        index = index if type(index) is tuple else (index,)
        rest = index[: self._axis] + index[self._axis + 1 :]
        if len(index) <= self._axis or index[self._axis] is not self._row or rest not in self._entries:
            self._refuse()
        return self._entries[rest]


class Rows(OrderedScalarSet):  # type: ignore[misc]
    """This is `m.rows`. It can index a component, but cannot be counted, searched or run through."""

    stop: Stops

    def _refuse(self, *_: Any, **__: Any) -> Any:
        self.stop("it counts or runs through m.rows; fm.total(m, rule) sums over them")

    __iter__ = __reversed__ = __len__ = __contains__ = __getitem__ = __bool__ = _refuse
    get = at = ord = first = last = next = prev = nextw = prevw = data = ordered_data = sorted_data = _refuse
    add = remove = discard = pop = clear = update = set_value = bounds = get_interval = ranges = _refuse


@dataclass(frozen=True)
class RowRule:
    """This is one constraint for every row. Its index is `key`, with the row put in at `axis`."""

    component: Any
    name: str
    axis: int
    key: tuple[Hashable, ...]
    relation: Any


@dataclass
class Recording:
    """This is what `formulate` said about the rows. Each total is a named expression of a placeholder variable."""

    stop: Stops
    row: Row
    is_trusted: bool  # whether the rules are known to keep no state
    fit: dict[str, Any] = field(default_factory=dict)
    rules: list[RowRule] = field(default_factory=list)
    totals: list[tuple[Any, Any]] = field(default_factory=list)
    held: set[str] = field(default_factory=set)
    depth: int = 0

    def call(self, rule: Callable[..., Any], *arguments: Any) -> Any:
        if self.depth:  # the inner row would be mistaken for the outer one
            self.stop("it takes a total inside a rule for a row")
        self.depth += 1
        returned = rule(*arguments) if self.is_trusted else without_state(rule, arguments, self.stop)
        self.depth -= 1
        return returned


class SymbolicModel(pyo.ConcreteModel):  # type: ignore[misc]
    """This is an ordinary model, except while it is `recording`."""

    _recording: Recording | None = None

    @contextmanager
    def recording(self, response: BoundResponse, *, is_trusted: bool) -> Iterator[Recording]:
        stop = Stops()
        record = Recording(stop, Row(stop, "a rule looks at its row"), is_trusted)
        self._add_symbols(record, response)
        self.__dict__["_recording"], token = record, _IS_TRACING.set(True)
        try:
            yield record
            stop.check()
            if not all(rule.component.active for rule in record.rules):
                stop("it deactivates a constraint on the rows")
        finally:
            self.__dict__["_recording"] = None
            _IS_TRACING.reset(token)

    def _add_symbols(self, record: Recording, response: BoundResponse) -> None:
        sample, stop, rows = response.sample, record.stop, Rows(dimen=1)
        rows.construct()
        rows.stop = stop
        record.fit = {part: placeholder() for part in FITTED_PARTS}
        single = {f"fit_{part}": variable for part, variable in record.fit.items()}
        for part in response.log_parts:  # the response's linear output is then the logarithm
            single |= {f"fit_log_{part}": record.fit[part], f"fit_{part}": pyo.exp(record.fit[part])}
        single |= {f"y_{part}": Symbol(["y", part], stop) for part in FITTED_PARTS}
        single["weight"] = Symbol(["weight"], stop)
        inputs = enumerate(sample.terms, -sample.has_intercept)
        x = {(term,): 1.0 if column < 0 else Symbol(["x", column, "center"], stop) for column, term in inputs}
        entries: dict[str, Any] = {name: {(): symbol} for name, symbol in single.items()}
        entries["x"] = x
        fuzzy = {sample.terms[column + sample.has_intercept]: column for column in sample.x.fuzzy}
        for part in PARTS:
            by_term = {(term,): Symbol(["x", column, part], stop) for term, column in fuzzy.items()}
            if by_term:
                entries[f"x_{part}"] = by_term
        symbols = {name: ByRow(stop, name, record.row, 0, by_key) for name, by_key in entries.items()}
        added = symbols | {"rows": rows, "label": _Opaque(stop, "it uses m.label")}
        if taken := set(added) & set(vars(self)):
            stop(f"the name {taken.pop()} is taken")
        self.__dict__.update(added)
        record.held.update(added)

    def trace_total(self, rule: Callable[[Any], Any]) -> Any:
        record = self._recording
        assert record
        total = pyo.Expression(expr=placeholder())
        total.construct()
        record.totals.append((total, record.call(rule, record.row)))
        return total

    def __setattr__(self, name: str, value: Any) -> None:
        self._check_not_held(name)
        super().__setattr__(name, value)

    def __delattr__(self, name: str) -> None:
        self._check_not_held(name)
        super().__delattr__(name)

    def add_component(self, name: str, component: Any) -> None:
        self._check_not_held(name)
        record = self._recording
        axis = row_axis(self, component) if record and isinstance(component, ComponentBase) else None
        if record is None or axis is None:
            super().add_component(name, component)
            return
        rule = getattr(component, "_rule", None)
        if component.ctype not in (pyo.Constraint, pyo.Expression) or rule is None or name in vars(self):
            record.stop(f"m.{name} is a {component.ctype.__name__} for each row")
        sets = [factor for factor in component.index_set().subsets() if factor is not self.rows]
        if len(sets) + 1 != len(list(component.index_set().subsets())):
            record.stop(f"m.{name} is indexed by pairs of rows")
        entries = {}
        for members in product(*sets):
            key = tuple(item for member in members for item in (member if isinstance(member, tuple) else (member,)))
            entries[key] = record.call(rule, self, (*key[:axis], record.row, *key[axis:]))
        if component.ctype is pyo.Constraint:
            record.rules += [RowRule(component, name, axis, key, relation) for key, relation in entries.items()]
        self.__dict__[name] = ByRow(
            record.stop, name, record.row, axis, {} if component.ctype is pyo.Constraint else entries
        )
        record.held.add(name)

    def component(self, name: Any) -> Any:
        return self.__dict__[name] if self._is_held(name) else super().component(name)

    def find_component(self, name: Any) -> Any:
        self._check_not_held(str(name).partition("[")[0])
        return super().find_component(name)

    def del_component(self, name: Any) -> None:
        self._check_not_held(name)
        super().del_component(name)

    def _is_held(self, name: Any) -> bool:
        return bool(self._recording and isinstance(name, str) and name in self._recording.held)

    def _check_not_held(self, name: Any) -> None:
        if self._recording and (self._is_held(name) or type(name) is ByRow):
            self._recording.stop("it replaces or deletes a component of the rows")


def _listing(name: str) -> Callable[..., Any]:
    def method(self: SymbolicModel, *arguments: Any, **options: Any) -> Any:
        if self._recording:  # it would miss what is held back
            self._recording.stop(f"it calls m.{name}()")
        return getattr(pyo.ConcreteModel, name)(self, *arguments, **options)

    return method


for _name in _LISTINGS:
    setattr(SymbolicModel, _name, _listing(_name))


def placeholder() -> Any:
    variable = pyo.Var()
    variable.construct()
    return variable
