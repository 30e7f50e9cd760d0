"""HiGHS, through highspy."""

from functools import cached_property
from typing import Any

import numpy as np

from fuzzymodels.solvers.backend import Backend
from fuzzymodels.solvers.matrices import entries, is_dense
from fuzzymodels.solvers.program import Program, Solution

# Earlier releases report wrong answers to some QPs as optimal.
_OLDEST = (1, 16, 1)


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

    def _set_options(self, options: dict[str, object]) -> None:
        import highspy

        if options != self._options:
            self._highs.resetOptions()
            for key, value in options.items():
                if self._highs.setOptionValue(key, value) != highspy.HighsStatus.kOk:
                    raise self.bad_option(key, value)
            self._options = options

    def solve(self, program: Program, warm: bool) -> Solution:
        options = self.options(program, warm)
        if is_dense(program.matrix) and not program.integer.any():
            options.setdefault("presolve", "off")  # on small dense problems it costs more than it saves
        self._set_options(options)
        status = self._run(program)
        if status == "kUnboundedOrInfeasible":
            feasibility = self._run(program.with_objective(np.zeros(0)))
            status = "kUnbounded" if feasibility == "kOptimal" else feasibility
        if status != "kOptimal":
            raise self.failure(status[1:], infeasible=status == "kInfeasible", unbounded=status == "kUnbounded")
        found = self._highs.getSolution()
        return Solution(np.array(found.col_value), np.array(found.row_dual) if found.dual_valid else None)

    def _run(self, program: Program) -> str:
        import highspy

        highs, size, count = self._highs, program.size, len(program.row_lower)
        rows, columns, values = entries(program.matrix)
        header = size, count, len(values), int(highspy.MatrixFormat.kRowwise), int(highspy.ObjSense.kMinimize)
        bounds = program.lower, program.upper, program.row_lower, program.row_upper
        starts = np.searchsorted(rows, np.arange(count + 1))
        loads = [highs.passModel(*header, 0.0, program.cost, *bounds, starts, columns, values, program.integer)]
        if program.hessian is not None:
            rows, columns, values = entries(program.hessian)
            half = columns >= rows
            starts = np.searchsorted(rows[half], np.arange(size + 1))
            triangular = int(highspy.HessianFormat.kTriangular)
            loads.append(highs.passHessian(size, int(half.sum()), triangular, starts, columns[half], values[half]))
        if highspy.HighsStatus.kError in loads:
            raise self.failure("it refused the model, whose coefficients differ too much in size")
        highs.run()
        return str(highs.getModelStatus().name)
