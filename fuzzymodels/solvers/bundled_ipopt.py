"""CasADi's wheel holds Ipopt as a library. This module calls its C interface, in the way that cyipopt is called."""

import ctypes
from collections.abc import Callable
from ctypes import CFUNCTYPE, POINTER, c_bool, c_char_p, c_double, c_int, c_void_p
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from fuzzymodels.common.arrays import Floats

_LIBRARY_NAMES = ("libipopt.so.?", "libipopt.?.dylib", "libipopt*.dll")
_DOUBLES, _INTS = POINTER(c_double), POINTER(c_int)
# These are the callbacks of IpStdCInterface.h. Most begin with the point, and all end in a pointer that we do not use.
_POINT = c_int, _DOUBLES, c_bool
_OBJECTIVE = CFUNCTYPE(c_bool, *_POINT, _DOUBLES, c_void_p)
_CONSTRAINTS = CFUNCTYPE(c_bool, *_POINT, c_int, _DOUBLES, c_void_p)
_JACOBIAN = CFUNCTYPE(c_bool, *_POINT, c_int, c_int, _INTS, _INTS, _DOUBLES, c_void_p)
_HESSIAN = CFUNCTYPE(c_bool, *_POINT, c_double, c_int, _DOUBLES, c_bool, c_int, _INTS, _INTS, _DOUBLES, c_void_p)
_INTERMEDIATE = CFUNCTYPE(c_bool, c_int, c_int, *[c_double] * 8, c_int, c_void_p)


class EvaluationError(Exception):
    """A callback raises this at a point where it has no finite value. It may raise nothing else."""


@cache
def library() -> Any:
    """Return the library, or None without CasADi. Loading it does not import CasADi."""
    spec = find_spec("casadi")
    if spec is None or spec.origin is None:
        return None
    paths = [path for name in _LIBRARY_NAMES for path in Path(spec.origin).parent.glob(name)]
    if not paths:
        return None
    try:
        loaded = ctypes.CDLL(str(paths[0]))
    except OSError as error:
        raise ImportError(f"loading {paths[0]} failed: {error}") from error
    loaded.CreateIpoptProblem.restype = c_void_p
    for kind in ("Str", "Int", "Num"):
        getattr(loaded, f"AddIpopt{kind}Option").restype = c_bool
    if hasattr(loaded, "openblas_set_num_threads"):  # Only Ipopt uses this BLAS, and threads slow its small systems.
        loaded.openblas_set_num_threads(1)
    return loaded


def version() -> tuple[int, ...]:
    parts = c_int(), c_int(), c_int()
    library().GetIpoptVersion(*map(ctypes.byref, parts))
    return tuple(part.value for part in parts)


class Problem:
    """The `callbacks` have cyipopt's method names. The bounds are those of the variables, and then of the rows."""

    def __init__(self, size: int, rows: int, callbacks: Any, *bounds: Floats) -> None:
        self.callbacks, self.rows = callbacks, rows
        self._jacobian_pattern = callbacks.jacobianstructure()
        self._hessian_pattern = callbacks.hessianstructure()
        # Ipopt holds only the addresses of these functions, so they must live as long as the problem does.
        self._functions = [
            _OBJECTIVE(_reporting(self._objective)),
            _CONSTRAINTS(_reporting(self._constraints)),
            _OBJECTIVE(_reporting(self._gradient)),
            _JACOBIAN(_reporting(self._jacobian)),
            _HESSIAN(_reporting(self._hessian)),
        ]
        self._on_iteration = _INTERMEDIATE(_reporting(callbacks.intermediate))
        lower, upper, row_lower, row_upper = (_pointer(np.array(bound, dtype=float)) for bound in bounds)
        counts = len(self._jacobian_pattern[0]), len(self._hessian_pattern[0])
        first_index = 0
        address = library().CreateIpoptProblem(
            size, lower, upper, rows, row_lower, row_upper, *counts, first_index, *self._functions
        )
        if not address:
            raise ValueError("Ipopt refused the sizes of the problem.")
        self._handle = c_void_p(address)
        library().SetIntermediateCallback(self._handle, self._on_iteration)

    def add_option(self, key: str, value: str | float) -> None:
        name = c_char_p(key.encode())
        if isinstance(value, str):
            is_taken = library().AddIpoptStrOption(self._handle, name, c_char_p(value.encode()))
        elif isinstance(value, int):
            is_taken = c_int(value).value == value and library().AddIpoptIntOption(self._handle, name, value)
        else:
            is_taken = library().AddIpoptNumOption(self._handle, name, c_double(value))
        if not is_taken:
            raise TypeError(f"Ipopt refused the option {key}.")

    def solve(self, start: Floats) -> tuple[Floats, dict[str, Any]]:
        x, multipliers = np.array(start, dtype=float), np.zeros(self.rows)
        status = library().IpoptSolve(self._handle, _pointer(x), None, None, _pointer(multipliers), None, None, None)
        return x, {"status": status, "mult_g": multipliers}

    def close(self) -> None:
        library().FreeIpoptProblem(self._handle)
        del self._functions, self._on_iteration  # They refer to the problem, which would wait for the collector.

    def _objective(self, size: int, x: Any, _new: bool, value: Any, _data: Any) -> None:
        value[0] = self.callbacks.objective(_read(x, size))

    def _gradient(self, size: int, x: Any, _new: bool, values: Any, _data: Any) -> None:
        _write(values, self.callbacks.gradient(_read(x, size)))

    def _constraints(self, size: int, x: Any, _new: bool, _rows: int, values: Any, _data: Any) -> None:
        _write(values, self.callbacks.constraints(_read(x, size)))

    def _jacobian(self, size: int, x: Any, *rest: Any) -> None:
        *_, rows, columns, values, _ = rest
        if values:
            _write(values, self.callbacks.jacobian(_read(x, size)))
        else:  # Ipopt asks for the pattern with a null pointer.
            _write(rows, self._jacobian_pattern[0])
            _write(columns, self._jacobian_pattern[1])

    def _hessian(self, size: int, x: Any, _new: bool, factor: float, count: int, multipliers: Any, *rest: Any) -> None:
        *_, rows, columns, values, _ = rest
        if values:
            _write(values, self.callbacks.hessian(_read(x, size), _read(multipliers, count), factor))
        else:
            _write(rows, self._hessian_pattern[0])
            _write(columns, self._hessian_pattern[1])


def _reporting(function: Callable[..., bool | None]) -> Callable[..., bool]:
    """An exception cannot pass through C, so a callback tells Ipopt of a failure by returning False."""

    def reporting(*arguments: Any) -> bool:
        try:
            return function(*arguments) is not False
        except EvaluationError:
            return False

    return reporting


def _pointer(array: Floats) -> Any:
    return array.ctypes.data_as(_DOUBLES)


def _read(pointer: Any, count: int) -> Floats:
    return np.frombuffer(ctypes.string_at(pointer, count * ctypes.sizeof(c_double)))


def _write(pointer: Any, values: Any) -> None:
    raw = np.asarray(values, dtype=pointer._type_).tobytes()
    ctypes.memmove(pointer, raw, len(raw))
