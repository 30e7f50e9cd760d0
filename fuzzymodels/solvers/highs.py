"""HiGHS, through highspy."""

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from fuzzymodels.solvers.backend import Backend, has_diverged
from fuzzymodels.solvers.matrices import diagonal, entries, is_dense, without_noise
from fuzzymodels.solvers.polish import polish
from fuzzymodels.solvers.program import Program, Solution

_OLDEST = (1, 16, 1)  # earlier releases report wrong answers to some QPs as optimal
# The QP solver takes a curvature below 1e-7 for none. These two keep every curvature well above that.
_REGULARISATION, _BOOST = 1e-9, 1e7
_QP_BREAKDOWNS = ("kSolveError", "kUnbounded", "kUnknown", "kNotset")


class Highs(Backend):
    finds_vertices = True
    _options: dict[str, object] | None = None

    def version(self) -> str | None:
        try:
            import highspy
        except ImportError:
            return None
        found = highspy.HIGHS_VERSION_MAJOR, highspy.HIGHS_VERSION_MINOR, highspy.HIGHS_VERSION_PATCH
        return ".".join(map(str, found)) if found >= _OLDEST else None

    @cached_property
    def _highs(self) -> Any:
        import highspy

        return highspy.Highs()

    def solve(self, program: Program, warm: bool) -> Solution:
        status = self._solve_linear(program if program.hessian is None else _without_degeneracy(program), warm)
        if program.hessian is not None and status == "kOptimal":
            vertex = self._highs.getSolution()
            status = self._add_quadratic(program, vertex)
            cycled = status == "kIterationLimit" and "qp_iteration_limit" not in self.options(program, warm)
            if (cycled or status in _QP_BREAKDOWNS) and is_dense(program.matrix):
                # Nearly linear objectives can stall it. The polish goes on from there, and proves its result.
                points = (np.array(point.col_value) for point in (self._highs.getSolution(), vertex))
                start = next(x for x in points if len(x) == program.size and program.violation(x) < 1e-3)
                if finished := polish(program, start):
                    return finished
        if status == "kUnboundedOrInfeasible":
            status = self._solve_linear(program.with_objective(np.zeros(0)), warm)
            status = "kUnbounded" if status == "kOptimal" else status
        if status != "kOptimal":
            raise self.failure(status[1:], infeasible=status == "kInfeasible", unbounded=status == "kUnbounded")
        found = self._highs.getSolution()
        x, duals = (np.array(found.col_value), np.array(found.row_dual) / (1 if program.hessian is None else _BOOST))
        if program.hessian is not None and has_diverged(program, x):
            raise self.failure("only its regularisation stops it", unbounded=True)
        return Solution(x, duals if found.dual_valid else None)

    def _solve_linear(self, program: Program, warm: bool) -> str:
        import highspy

        self._configure(program, warm)
        count, (rows, columns, values) = len(program.row_lower), entries(program.matrix)
        header = (program.size, count, len(values), int(highspy.MatrixFormat.kRowwise), int(highspy.ObjSense.kMinimize))
        bounds = program.lower, program.upper, program.row_lower, program.row_upper
        matrix = np.searchsorted(rows, np.arange(count + 1)), columns, values
        cost = program.cost if program.hessian is None else np.zeros(program.size)
        # A working set grows by rows, so on a wide LP the last basis is a good start.
        is_wide = program.size > 50 and is_dense(program.matrix) and program.problem_class == "LP"
        basis = self._highs.getBasis() if is_wide and self._highs.getNumCol() == program.size else None
        loaded = self._highs.passModel(*header, 0.0, cost, *bounds, *matrix, program.integer)
        if basis is not None and basis.valid and len(basis.row_status) <= count:
            basis.row_status += [highspy.HighsBasisStatus.kBasic] * (count - len(basis.row_status))
            self._highs.setBasis(basis)
            if self._run(loaded) == "kOptimal":
                return "kOptimal"
            self._highs.clearSolver()  # only a cold start is trusted to tell why there is no optimum
        return self._run(loaded)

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
        self._highs.run()
        return str(self._highs.getModelStatus().name)

    def _configure(self, program: Program, warm: bool) -> None:
        options = self.options(program, warm)
        if program.hessian is not None:
            options = {"qp_iteration_limit": 500 + 10 * program.size, **options}
            options |= {"presolve": "off", "qp_allow_hot_start": True}
        elif is_dense(program.matrix) and not program.integer.any():
            options.setdefault("presolve", "off")  # on small dense problems it costs more than it saves
        if options != self._options:
            self._highs.resetOptions()
            for key, value in options.items():
                if self._highs.setOptionValue(key, value).name != "kOk":
                    raise self.bad_option(key, value)
            self._options = options


def _without_degeneracy(program: Program) -> Program:
    """Each inequality loosened by its own tiny amount, so that the active-set method cannot cycle."""
    uneven = 1 + np.arange(len(program.row_lower)) * 0.6180339887498949 % 1
    give = 1e-7 * uneven * (program.row_lower < program.row_upper)
    matrix = without_noise(program.matrix, 1e-10)
    return replace(program, matrix=matrix, row_lower=program.row_lower - give, row_upper=program.row_upper + give)
