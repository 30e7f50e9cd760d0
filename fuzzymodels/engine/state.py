"""Notice a rule that keeps state. Called once for a symbolic row, it would not say what it says for each row."""

import random
import types
from collections import deque
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from pyomo.core.base.initializer import InitializerBase

from fuzzymodels.declaration.hooks import LIBRARIES
from fuzzymodels.expressions.symbols import Stops

_SOURCES = (Iterator, random.Random, np.random.Generator, np.random.RandomState)
_SOURCE_MODULES = ("random", "secrets", "time", "uuid")
_DEPTH = 5
_LONG = 1000  # of a longer container, only the length is watched


def without_state(rule: Callable[..., Any], arguments: tuple[Any, ...], stop: Stops) -> Any:
    """Call the rule, unless it can reach an iterator or random numbers. Stop if it changes what it can reach."""
    before = _reachable(rule, stop)
    returned = rule(*arguments)
    after = _reachable(rule, stop)
    if len(before) != len(after) or any(_differ(old, new) for old, new in zip(before, after, strict=True)):
        stop("a rule changes something outside itself")
    return returned


def _differ(old: Any, new: Any) -> bool:
    return old is not new and not (type(old) in (int, bytes) and type(new) is type(old) and old == new)


def _reachable(rule: Any, stop: Stops) -> list[Any]:
    found, seen = [], set()
    pending = [(rule, frozenset[str](), 0)]
    while pending:
        item, names, depth = pending.pop()
        found.append(item)
        if id(item) in seen or depth > _DEPTH:
            continue
        seen.add(id(item))
        kind = type(item)  # not isinstance(), which a symbolic row takes for a look
        if issubclass(kind, _SOURCES) or (kind is types.ModuleType and _is_source(item, names)):
            stop("a rule draws from an iterator or from random numbers")
        if kind is types.FunctionType:
            names = _names(item.__code__)
        if issubclass(kind, np.ndarray):
            found.append(item.tobytes() if item.size < _LONG else item.size)
        elif issubclass(kind, list | set | dict | deque):
            found.append(len(item))
        members = _members(item, names)
        if kind in (types.MethodType, types.BuiltinMethodType):  # such an object is made anew at each look
            found.pop()
        pending += [(member, names, depth + 1) for member in members]
    return found


def _is_source(module: Any, names: frozenset[str]) -> bool:
    return module.__name__.rpartition(".")[2] in _SOURCE_MODULES or "random" in names


def _names(code: types.CodeType) -> frozenset[str]:
    """Return the global names and attributes that the code, and code nested in it, mentions."""
    nested = (_names(constant) for constant in code.co_consts if isinstance(constant, types.CodeType))
    return frozenset(code.co_names).union(*nested)


def _members(item: Any, names: frozenset[str]) -> list[Any]:
    kind = type(item)
    if kind is types.FunctionType:
        if str(item.__module__).partition(".")[0] in LIBRARIES:
            return []
        cells = [_contents(cell) for cell in item.__closure__ or ()]
        defaults = [*(item.__defaults__ or ()), *(item.__kwdefaults__ or {}).values()]
        return [*cells, *defaults, *(item.__globals__[name] for name in sorted(names) if name in item.__globals__)]
    if kind in (types.MethodType, types.BuiltinMethodType, types.MethodWrapperType):
        return [item.__self__, getattr(item, "__func__", None)]
    if kind is partial:
        return [item.func, *item.args, *item.keywords.values()]
    if issubclass(kind, InitializerBase):
        return [getattr(item, "_fcn", None)]
    if issubclass(kind, dict):
        return list(item.values()) if len(item) < _LONG else []
    if issubclass(kind, list | tuple | deque):
        return list(item) if len(item) < _LONG else []
    if kind is types.ModuleType or issubclass(kind, type):
        return []
    # Of any other object, only the attributes that the rule's code can name, and its own methods.
    attributes = getattr(item, "__dict__", {}) if kind.__dictoffset__ else {}
    methods = [getattr(kind, name, None) for name in sorted(names | {"__call__"})]
    own = [
        attributes[name]
        for name in sorted(attributes)
        if name in names or kind.__module__.partition(".")[0] not in LIBRARIES
    ]
    return own + [method for method in methods if type(method) is types.FunctionType]


def _contents(cell: Any) -> Any:
    try:
        return cell.cell_contents
    except ValueError:  # its variable is assigned later
        return None
