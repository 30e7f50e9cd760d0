"""This module runs PIQP, an interior-point solver. On wide problems it is many times faster than pivoting."""

from typing import Any

import numpy as np
from scipy import sparse

from fuzzymodels.matrices.storage import Matrix, dense, is_mostly_zero
from fuzzymodels.solvers.backend import Answer, Backend, imported
from fuzzymodels.solvers.limits import Limits
from fuzzymodels.solvers.program import Program

_MOST_ITERATIONS = 100  # unless the user sets a limit, a run that reaches this has broken down


class Piqp(Backend):
    def version(self) -> str | None:
        piqp = imported("piqp")
        return str(piqp.__version__) if piqp else None

    def solve(self, program: Program, limits: Limits, warm: bool) -> Answer:
        import piqp

        hessian = sparse.csr_array((program.size,) * 2) if program.hessian is None else program.hessian
        options = {"max_iter": _MOST_ITERATIONS} | self.options(program.problem_class, warm) | {"verbose": limits.log}
        is_sparse = is_mostly_zero(program.matrix) and is_mostly_zero(hessian)
        if "kkt_solver" in options:  # each of these belongs to either the dense or the sparse solver
            is_sparse = "sparse" in str(options["kkt_solver"])
        solver: Any = piqp.SparseSolver() if is_sparse else piqp.DenseSolver()
        for key, value in options.items():
            try:
                choices = getattr(getattr(solver.settings, key), "__members__", None)  # an enum is given by name
                setattr(solver.settings, key, choices[value] if choices and isinstance(value, str) else value)
            except (AttributeError, KeyError, TypeError):
                raise self.bad_option(key, value) from None

        def handed_over(matrix: Matrix) -> Matrix:
            return sparse.csc_matrix(matrix) if is_sparse else np.asfortranarray(dense(matrix))

        lower, upper = program.row_lower, program.row_upper
        is_equation = lower == upper
        is_inequality = ~is_equation & (np.isfinite(lower) | np.isfinite(upper))
        equations = handed_over(program.matrix[is_equation]), lower[is_equation]
        inequalities = handed_over(program.matrix[is_inequality]), lower[is_inequality], upper[is_inequality]
        solver.setup(handed_over(hessian), program.cost, *equations, *inequalities, program.lower, program.upper)
        status, found = solver.solve().name.removeprefix("PIQP_").lower(), solver.result
        if status in ("primal_infeasible", "dual_infeasible", "invalid_settings"):
            raise self.failure(status, infeasible=status == "primal_infeasible", unbounded=status == "dual_infeasible")
        duals = np.zeros(len(lower))
        duals[is_equation], duals[is_inequality] = -found.y, found.z_l - found.z_u
        was_stopped = status == "max_iter_reached" and "max_iter" in self.spec.options
        return Answer(np.array(found.x), duals, was_stopped=was_stopped, complaint="" if status == "solved" else status)
