"""This module runs HiGHS through highspy."""

import math
import sys
import threading
from dataclasses import replace
from typing import Any

import numpy as np

from fuzzymodels.common.arrays import Floats
from fuzzymodels.matrices.storage import WIDE, counts_by_column, diagonal, entries, is_dense, without_noise
from fuzzymodels.solvers.active_set import binding_sides
from fuzzymodels.solvers.backend import Answer, Backend, has_diverged, imported, seconds_allowed
from fuzzymodels.solvers.limits import Limits
from fuzzymodels.solvers.polish import POLISH_REACH
from fuzzymodels.solvers.program import Program

_OLDEST = (1, 16, 1)  # earlier releases report wrong answers to some QPs as optimal
# The QP solver takes a curvature below 1e-7 for none. These two keep every curvature well above that.
_REGULARISATION, _BOOST = 1e-9, 1e7
_QP_BREAKDOWNS = ("kSolveError", "kUnbounded", "kUnknown", "kNotset")
_LIMITS = ("kTimeLimit", "kIterationLimit", "kSolutionLimit", "kMemoryLimit", "kObjectiveBound", "kObjectiveTarget")
_GIVE, _QP_NOISE = 1e-7, 1e-10
_MOST_PIVOTS = 20  # for each row and column
_WARM = 15  # variables from which a start from the last basis pays
_SHARED = 3  # a variable in fewer rows, such as a slack, takes few pivots
_WIDEST_QP = 2000  # variables
_FEW_NEW_ROWS = 0.1  # for each variable
_QUICK_ENTRIES = 20_000  # a continuous program of fewer is solved before anyone can press Ctrl-C
_POLL_SECONDS, _WAIT_SECONDS = 0.1, 0.5


class _Instance(threading.local):
    """This thread's HiGHS and its options. Making and configuring one takes longer than a small solve."""

    highs: Any = None
    options: dict[str, object] | None = None


_instance = _Instance()


class Highs(Backend):
    _highs: Any = None
    _basis: Any = None
    _shape = (0, 0)  # of the LP that had that basis

    def version(self) -> str | None:
        if (highspy := imported("highspy")) is None:
            return None
        found = highspy.HIGHS_VERSION_MAJOR, highspy.HIGHS_VERSION_MINOR, highspy.HIGHS_VERSION_PATCH
        version = ".".join(map(str, found))
        if found < _OLDEST:
            raise ImportError(f"highspy {version} is too old")
        return version

    def solve(self, program: Program, limits: Limits, warm: bool) -> Answer:
        return self._solve(program, limits, warm, None)

    def needs_guess(self, program: Program) -> bool:
        """Pivots are many and dear on a wide problem, unless the last basis is nearly right."""
        if program.size < WIDE or not program.is_convex:
            return False
        is_near = self._fits_last_basis(program) and self._new_rows(program) < _FEW_NEW_ROWS * program.size
        return not is_near and int((counts_by_column(program.matrix) >= _SHARED).sum()) >= WIDE

    def is_slow_on(self, program: Program, *, auxiliary: bool) -> bool:
        """Its QP solver holds the free variables in a dense matrix, so the time grows with their cube."""
        return program.problem_class == "QP" and program.size >= (WIDE if auxiliary else _WIDEST_QP)

    def solve_from(self, program: Program, limits: Limits, guess: Answer) -> Answer:
        return self._solve(program, limits, False, guess)

    def _solve(self, program: Program, limits: Limits, warm: bool, guess: Answer | None) -> Answer:
        self._configure(program, limits, warm)
        status = self._solve_linear(program if program.hessian is None else _without_degeneracy(program), guess)
        if program.hessian is not None and status == "kOptimal":
            vertex = self._highs.getSolution()
            status = self._add_quadratic(program, vertex)
            cycled = status == "kIterationLimit" and not _limits_iterations(self.spec.options)
            if cycled or status in _QP_BREAKDOWNS:  # nearly linear objectives can stall it
                x = np.array(self._highs.getSolution().col_value)
                is_usable = len(x) == program.size and program.violation(x) < POLISH_REACH
                return Answer(x if is_usable else np.array(vertex.col_value), complaint=status[1:])
        if status == "kUnboundedOrInfeasible":
            status = self._solve_linear(program.without_objective())
            status = "kUnbounded" if status == "kOptimal" else status
        found, is_integer = self._highs.getSolution(), program.integer.any()
        is_limit = status in _LIMITS and (status != "kIterationLimit" or _limits_iterations(self.spec.options))
        was_stopped = bool(found.value_valid and is_limit)
        if status != "kOptimal" and not was_stopped:
            kinds = {"infeasible": status == "kInfeasible", "unbounded": status == "kUnbounded"}
            raise self.failure(status[1:], **kinds, limit=is_limit)
        x = np.array(found.col_value)
        if is_integer:
            return Answer(x, bound=self._highs.getInfo().mip_dual_bound, was_stopped=was_stopped)
        if program.hessian is not None and has_diverged(program, x):
            raise self.failure("only its regularisation stops it", unbounded=True)
        duals = np.array(found.row_dual) / (1 if program.hessian is None else _BOOST) if found.dual_valid else None
        return Answer(x, duals, is_vertex=program.hessian is None and not was_stopped, was_stopped=was_stopped)

    def _solve_linear(self, program: Program, guess: Answer | None = None) -> str:
        """For a QP, this finds a feasible vertex: with a guess, one that shares the guess's active constraints."""
        import highspy

        highs, count = self._highs, len(program.row_lower)
        rows, columns, values = entries(program.matrix)
        header = program.size, count, len(values), int(highspy.MatrixFormat.kRowwise), int(highspy.ObjSense.kMinimize)
        bounds = program.lower, program.upper, program.row_lower, program.row_upper
        matrix = np.searchsorted(rows, np.arange(count + 1)), columns, values
        cost = program.cost if program.hessian is None else np.zeros(program.size)
        loaded = highs.passModel(*header, program.offset, cost, *bounds, *matrix, program.integer)
        if program.integer.any():
            whole = np.flatnonzero(program.integer)
            highs.setSolution(len(whole), whole, np.round(program.start[whole]))
        keeps_basis = program.size > _WARM and program.problem_class == "LP"
        basis, status = None if guess is None else _basis_at(program, guess), ""
        if basis is None and self._fits_last_basis(program):  # a working set grows by rows
            basis = self._basis
            basis.row_status += [highspy.HighsBasisStatus.kBasic] * self._new_rows(program)
        if basis is not None:
            highs.setBasis(basis)
            status = self._run(loaded)
            if status != "kOptimal":  # only a cold start is trusted to tell why there is no optimum
                highs.clearSolver()
        if status != "kOptimal":
            status = self._run(loaded)
        if keeps_basis:
            self._basis = highs.getBasis() if status == "kOptimal" else None
            self._shape = program.matrix.shape
        return status

    def _fits_last_basis(self, program: Program) -> bool:
        is_alike = self._basis is not None and program.problem_class == "LP" and program.size == self._shape[1]
        return is_alike and self._new_rows(program) >= 0

    def _new_rows(self, program: Program) -> int:
        return len(program.row_lower) - self._shape[0]

    def _add_quadratic(self, program: Program, vertex: Any) -> str:
        """Solve the QP from a feasible vertex that was found without presolve.

        Left to find its own, HiGHS presolves, and the basis that it restores can be singular. Its QP solver
        then writes out of bounds and aborts the process.
        """
        import highspy

        highs, size, basis = self._highs, program.size, self._highs.getBasis()
        rows, columns, values = entries(_BOOST * (program.hessian + diagonal(np.full(size, _REGULARISATION))))
        half = columns >= rows
        triangle = np.searchsorted(rows[half], np.arange(size + 1)), columns[half], values[half]
        highs.changeColsCost(size, np.arange(size), _BOOST * program.cost)
        loaded = highs.passHessian(size, len(triangle[1]), int(highspy.HessianFormat.kTriangular), *triangle)
        highs.setSolution(vertex)
        highs.setBasis(basis)
        return self._run(loaded)

    def _run(self, loaded: Any) -> str:
        if loaded.name == "kError":
            raise self.failure("it refused the model, whose numbers differ too much in size")
        if self._is_quick:
            self._highs.run()
        else:
            self._run_in_thread()
            _instance.highs = None  # a large model's memory goes with the fit
        return str(self._highs.getModelStatus().name)

    def _run_in_thread(self) -> None:
        """This thread only waits, so it sees Ctrl-C at once. The new one also takes any number of `threads`."""
        highs, cancelled = self._highs, threading.Event()
        hooks = [hook for hook in highs.callbacks if hook.callback_type.name.endswith("Interrupt")]
        finished = threading.Event()

        def ask(event: Any) -> None:
            event.interrupt(cancelled.is_set())

        def work() -> None:
            try:
                highs.run()
                highs.resetThreadScheduler(False)
            finally:
                finished.set()

        for hook in hooks:
            hook.subscribe(ask)
        try:
            threading.Thread(target=work).start()  # Python would kill a daemon at exit, and HiGHS would abort.
            while not finished.wait(_POLL_SECONDS):
                pass
        except BaseException:
            cancelled.set()
            _instance.highs = None  # it may run on for a moment
            finished.wait(_WAIT_SECONDS)
            raise
        for hook in hooks:
            hook.unsubscribe(ask)

    def _configure(self, program: Program, limits: Limits, warm: bool) -> None:
        import highspy

        options = self.options(program.problem_class, warm)
        if program.hessian is not None:
            options = {"qp_iteration_limit": 500 + 10 * program.size, **options}
            options |= {"presolve": "off", "qp_allow_hot_start": True}
        elif is_dense(program.matrix) and not program.integer.any():
            options.setdefault("presolve", "off")  # on small dense problems it costs more than it saves
        if not program.integer.any():  # the simplex method can cycle too
            options.setdefault(
                "simplex_iteration_limit", _MOST_PIVOTS * 2 ** (sum(program.matrix.shape) + 100).bit_length()
            )
        if limits.gap is not None:
            options["mip_rel_gap"] = limits.gap
        if limits.log:
            options |= {"output_flag": True, "log_to_console": False}
        if math.isfinite(limits.time_limit):
            options["time_limit"] = seconds_allowed(limits, options.get("time_limit"))
        if options != _instance.options or _instance.highs is None or "time_limit" in options:
            is_reusable = _instance.highs is not None and not {"time_limit", "log_to_console"} & set(options)
            self._highs = _instance.highs if is_reusable else highspy.Highs()  # A reused one adds up its clocks.
            _instance.highs = None
            self._highs.resetOptions()
            for key, value in options.items():
                self._set_option(key, value)
            if limits.log:
                self._highs.cbLogging.subscribe(lambda event: sys.stdout.write(event.message))
            else:
                _instance.highs, _instance.options = self._highs, options
        else:
            self._highs = _instance.highs
        curved = 0 if program.hessian is None else program.size**2
        is_small = is_dense(program.matrix) and np.count_nonzero(program.matrix) + curved < _QUICK_ENTRIES
        self._is_quick = is_small and not program.integer.any() and "threads" not in options

    def _set_option(self, key: str, value: object) -> None:
        if isinstance(value, bool) and key != "output_flag":
            value = "on" if value else "off"  # YAML reads a bare on or off as a boolean; HiGHS takes both
        if not isinstance(value, str | int | float) or self._highs.setOptionValue(key, value).name != "kOk":
            raise self.bad_option(key, value)


def _basis_at(program: Program, guess: Answer) -> Any:
    """Return the basis of the constraints that bind at the guess. HiGHS mends one that has too many or too few."""
    import highspy

    def statuses(multipliers: Floats, values: Floats, lower: Floats, upper: Floats) -> list[Any]:
        kinds = highspy.HighsBasisStatus
        by_side = np.array([kinds.kBasic, kinds.kUpper, kinds.kLower], dtype=object)
        return list(by_side[binding_sides(multipliers, values, lower, upper)])

    y = np.zeros(len(program.row_lower)) if guess.row_duals is None else guess.row_duals
    z = program.gradient(guess.x) - y @ program.matrix
    basis = highspy.HighsBasis()
    basis.row_status = statuses(y, program.activity(guess.x), program.row_lower, program.row_upper)
    basis.col_status = statuses(z, guess.x, program.lower, program.upper)
    basis.valid = basis.alien = True
    return basis


def _limits_iterations(options: dict[str, object]) -> bool:
    return any(key.endswith("iteration_limit") for key in options)


def _without_degeneracy(program: Program) -> Program:
    """Loosen each inequality by its own tiny amount, so that the active-set method cannot cycle."""
    golden_ratio = (1 + math.sqrt(5)) / 2
    uneven = 1 + np.arange(len(program.row_lower)) * golden_ratio % 1
    give = np.where(program.row_lower < program.row_upper, _GIVE * uneven, 0.0)
    matrix = without_noise(program.matrix, _QP_NOISE)
    return replace(program, matrix=matrix, row_lower=program.row_lower - give, row_upper=program.row_upper + give)
