"""This module runs Ipopt: through cyipopt where that is installed, and otherwise the one in CasADi's wheel."""

import signal
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass, replace
from functools import cache, cached_property, lru_cache
from pathlib import Path
from typing import Any, TextIO

import numpy as np
from threadpoolctl import ThreadpoolController

from fuzzymodels.common.arrays import Floats, Ints
from fuzzymodels.common.errors import InputError
from fuzzymodels.matrices.storage import diagonal, entries
from fuzzymodels.solvers import bundled_ipopt
from fuzzymodels.solvers.backend import Answer, Backend, has_diverged, imported
from fuzzymodels.solvers.limits import Limits
from fuzzymodels.solvers.nonlinear import OBJECTIVE
from fuzzymodels.solvers.program import Program

_LOCK = threading.Lock()  # MUMPS, Ipopt's linear solver, is not thread-safe
_SOLVED, _ACCEPTABLE, _INFEASIBLE, _TINY_STEP, _DIVERGING, _STOPPED, _FEASIBLE_SQUARE_PROBLEM = range(7)
_ITERATION_LIMIT, _TIME_LIMITS = -1, (-4, -5)
_FATAL, _INVALID_OPTION, _INVALID_NUMBER = -10, -12, -13  # every status from the first downwards is fatal
_MESSAGES = {
    _SOLVED: "Solved",
    _ACCEPTABLE: "Solved to the acceptable tolerances",
    _INFEASIBLE: "Converged to a point of local infeasibility",
    _TINY_STEP: "The steps became too small",
    _DIVERGING: "The iterates diverge",
    _ITERATION_LIMIT: "Maximum number of iterations exceeded",
    -2: "The restoration phase failed",
    -3: "No step could be computed",
    **dict.fromkeys(_TIME_LIMITS, "Maximum time exceeded"),
    _FATAL: "The problem has too few degrees of freedom",
    -11: "Invalid problem definition",
    _INVALID_OPTION: "Invalid option",
    _INVALID_NUMBER: "A function or a derivative is not a finite number",
    -102: "Not enough memory",
}
_PULL = 1e-11  # towards the origin; it keeps the barrier from drifting along directions of no cost
_ITERATE_VIOLATION = 1e-8
_ITERATIONS = 5  # the print level that shows them
_LARGEST = 1e150  # MUMPS squares what it is given
_thread_pools = cache(ThreadpoolController)


@dataclass(frozen=True)
class _Binding:
    """A binding is a way to call Ipopt. A callback raises `undefined` where it has no value."""

    name: str
    version: tuple[int, ...]
    problem: Any
    undefined: type[Exception]


def _cyipopt() -> _Binding | None:
    cyipopt = imported("cyipopt")
    if cyipopt is None:
        return None
    return _Binding("cyipopt", cyipopt.IPOPT_VERSION, cyipopt.Problem, cyipopt.CyIpoptEvaluationError)


def _bundled() -> _Binding | None:
    if bundled_ipopt.library() is None:
        return None
    return _Binding("CasADi", bundled_ipopt.version(), bundled_ipopt.Problem, bundled_ipopt.EvaluationError)


class Ipopt(Backend):
    @cached_property
    def _binding(self) -> Any:
        if self.spec.interface == "casadi":
            return _bundled()
        try:
            return _cyipopt() or _bundled()
        except ImportError:
            if bundled := _bundled():
                return bundled
            raise

    def version(self) -> str | None:
        binding = self._binding
        return f"{'.'.join(map(str, binding.version))} ({binding.name})" if binding else None

    def solve(self, program: Program, limits: Limits, warm: bool) -> Answer:
        pulled = program
        if program.is_convex:
            pull = diagonal(np.full(program.size, _PULL))
            pulled = replace(program, hessian=pull if program.hessian is None else program.hessian + pull)
        callbacks, options = (
            _Callbacks(pulled, limits, self._binding.undefined),
            self.options(program.problem_class, warm),
        )
        x, info = self._run(callbacks, options)
        status = info["status"]
        message = _MESSAGES.get(status, f"Internal error {status}")
        if status == _INVALID_OPTION:
            raise InputError(
                f"{self.spec.name} cannot run with its options, such as a linear solver that it lacks: {message}."
            )
        # After an invalid number, the last iterate may still be an optimum on the edge of a function's domain.
        if status <= _FATAL and not (status == _INVALID_NUMBER and callbacks.best):
            raise self.failure(message)
        is_limit = status in _TIME_LIMITS or (status == _ITERATION_LIMIT and "max_iter" in self.spec.options)
        if status == _STOPPED or (is_limit and callbacks.best):
            return Answer(x if callbacks.best is None else callbacks.best[1], was_stopped=True)
        if has_diverged(program, x):  # Ipopt's own flag is no guide: its iterates also run uphill from a kink
            raise self.failure("the iterates diverge", unbounded=True)
        if is_limit or status == _INFEASIBLE:
            raise self.failure(message, infeasible=status == _INFEASIBLE, limit=is_limit)
        is_solved = status in (_SOLVED, _ACCEPTABLE, _FEASIBLE_SQUARE_PROBLEM)
        return Answer(x, -info["mult_g"], complaint="" if is_solved else message)

    def _run(self, callbacks: "_Callbacks", options: dict[str, object]) -> tuple[Floats, dict[str, Any]]:
        program = callbacks.program
        bounds = program.lower, program.upper, program.row_lower, program.row_upper
        # On systems this small MUMPS gains nothing from threads, and on a busy machine it loses 50-fold.
        with _LOCK, _thread_pools().limit(limits=1, user_api="openmp"), ExitStack() as cleanup:
            problem = self._binding.problem(program.size, len(program.row_lower), callbacks, *bounds)
            options = {"option_file_name": "", **options}  # An ipopt.opt in the working folder would win.
            if callbacks.limits.log:
                log = Path(cleanup.enter_context(tempfile.TemporaryDirectory()), "log")
                callbacks.log = cleanup.enter_context(log.open("w+", encoding="utf-8"))
                problem.add_option("output_file", str(log))
                problem.add_option("file_print_level", _ITERATIONS)
            cleanup.callback(problem.close)
            for key, value in options.items():
                typed = _typed(self._binding, key, value) if isinstance(value, str | int | float) else None
                if typed is None:
                    raise self.bad_option(key, value)
                problem.add_option(key, typed)
            with callbacks.keeping_errors():
                x, info = problem.solve(program.start)
            callbacks.relay_log()
        return x, info


@lru_cache(typed=True)
def _typed(binding: _Binding, key: str, value: str | float) -> str | float | None:
    """Return the value in the type that Ipopt wants for this option, or None if it takes neither.

    Ipopt prints each refusal, unless it has solved the problem with `print_level` 0 before. So ask such a one.
    """
    if isinstance(value, bool):  # YAML reads a bare yes or no as a boolean
        value = "yes" if value else "no"
    zero, nothing = np.zeros(1), np.empty(0)
    flat = Program(np.empty((0, 1)), nothing, nothing, zero - 1, zero + 1, zero > 0, zero, zero)
    callbacks = _Callbacks(flat, Limits(), binding.undefined)
    with closing(binding.problem(1, 0, callbacks, flat.lower, flat.upper, nothing, nothing)) as quiet:
        for option in (("option_file_name", ""), ("print_level", 0), ("sb", "yes")):
            quiet.add_option(*option)
        quiet.solve(zero)
        candidates: list[str | float] = [value if isinstance(value, str) else float(value)]
        if not isinstance(value, str) and value % 1 == 0:
            candidates.append(int(value))
        for typed in candidates:
            with suppress(TypeError, OverflowError):
                quiet.add_option(key, typed)
                return typed
    return None


def _evaluation(method: Callable[..., Any]) -> Callable[..., Any]:
    """Tell Ipopt of any failure, so that it shortens its step or gives up. A NaN in MUMPS would kill the process."""

    def checked(self: "_Callbacks", *arguments: Any) -> Any:
        with self.deferring():
            if self.error is None and np.all(np.abs(values := method(self, *arguments)) < _LARGEST):
                return values
        raise self.undefined

    return checked


class _Callbacks:
    """This class gives a Program the method names that cyipopt calls. Ipopt adds up repeated entries.

    Entry (0, 0) of each matrix is always declared, since cyipopt rejects an empty one.
    """

    log: TextIO

    def __init__(self, program: Program, limits: Limits, undefined: type[Exception]) -> None:
        self.undefined = undefined
        self.error: BaseException | None = None
        self.program, self.nonlinear, self.limits = program, program.nonlinear, limits
        self.best: tuple[float, Floats] | None = None  # the best feasible iterate, for a stop at a limit
        self._iterate = program.start
        self.linear: Any = entries(program.matrix)
        if len(program.row_lower):
            self.linear = [np.append(0, part) for part in self.linear]
        rows, columns, values = entries(np.zeros((0, 0)) if program.hessian is None else program.hessian)
        self.quadratic = [np.append(0, part[rows >= columns]) for part in (rows, columns, values)]
        if self.nonlinear:
            self.functions, self.variables = self.nonlinear.jacobian_pattern
            self.in_rows = self.functions != OBJECTIVE

    @contextmanager
    def deferring(self) -> Iterator[None]:
        """Keep an exception until Ipopt has returned, since neither binding brings every one through."""
        try:
            yield
        except BaseException as error:
            self.error = error

    @contextmanager
    def keeping_errors(self) -> Iterator[None]:
        """Raise a deferred exception at the end. Ctrl-C is deferred too, as it may come between our own lines."""
        handler = signal.getsignal(signal.SIGINT)
        with ExitStack() as cleanup:
            if threading.current_thread() is threading.main_thread() and callable(handler):
                signal.signal(signal.SIGINT, self.deferring()(handler))
                cleanup.callback(signal.signal, signal.SIGINT, handler)
            yield
        if self.error is not None:
            raise self.error

    @_evaluation
    def objective(self, x: Floats) -> Any:
        return self.program.objective(x)

    @_evaluation
    def constraints(self, x: Floats) -> Any:
        return self.program.activity(x)

    @_evaluation
    def gradient(self, x: Floats) -> Any:
        self._iterate = x.copy()  # unlike values, slopes are only asked for at accepted points
        return self.program.gradient(x)

    def jacobianstructure(self) -> tuple[Ints, Ints]:
        rows, columns, _ = self.linear
        if not self.nonlinear:
            return rows, columns
        return np.r_[rows, self.functions[self.in_rows] - 1], np.r_[columns, self.variables[self.in_rows]]

    @_evaluation
    def jacobian(self, x: Floats) -> Any:
        values = self.linear[2]
        if not self.nonlinear:
            return values
        return np.append(values, self.nonlinear.jacobian(x)[self.in_rows])

    def hessianstructure(self) -> tuple[Any, Any]:
        rows, columns, _ = self.quadratic
        if not self.nonlinear:
            return rows, columns
        more_rows, more_columns = self.nonlinear.hessian_pattern
        return np.r_[rows, more_rows], np.r_[columns, more_columns]

    @_evaluation
    def hessian(self, x: Floats, multipliers: Floats, objective_factor: float) -> Any:
        values = objective_factor * self.quadratic[2]
        if self.nonlinear:
            values = np.append(values, self.nonlinear.hessian(x, np.append(objective_factor, multipliers)))
        return values

    def intermediate(self, _mode: int, _iteration: int, objective: float, infeasibility: float, *_: Any) -> bool:
        """Ipopt calls this after each iteration, and stops at False."""
        if infeasibility < _ITERATE_VIOLATION and (self.best is None or objective < self.best[0]):
            self.best = objective, self._iterate
        with self.deferring():
            self.relay_log()
        return self.error is None and not self.limits.is_up

    def relay_log(self) -> None:
        """Print the log through Python, so that it shows in a notebook and can be redirected."""
        if self.limits.log:
            sys.stdout.write(self.log.read())
