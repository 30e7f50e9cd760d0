"""Turn a Pyomo model into a Program."""

from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np
import pyomo.core as pyo
from pyomo.core.expr import identify_variables
from pyomo.repn import generate_standard_repn
from scipy import sparse
from scipy.sparse.linalg import splu

from fuzzymodels.arrays import Floats
from fuzzymodels.errors import InputError
from fuzzymodels.solvers.matrices import Matrix, from_entries
from fuzzymodels.solvers.nonlinear import OBJECTIVE, Nonlinear, Smooth
from fuzzymodels.solvers.program import Program

_UNDERSTOOD = {
    *(pyo.Block, pyo.Var, pyo.Constraint, pyo.Objective, pyo.Expression, pyo.Param, pyo.Suffix),
    *(pyo.Set, pyo.RangeSet, pyo.SetOf, pyo.BuildAction, pyo.BuildCheck, pyo.BooleanVar),
}


class Compiled:
    """A model's Program, and the Pyomo object behind each of its columns and rows.

    The variables in `leading` come first, even if they are fixed or unused. `sense` is -1 where the
    model maximises, since a Program always minimises.
    """

    def __init__(self, model: Any, leading: Iterable[Any] = ()) -> None:
        _refuse_unsupported(model)
        self.model = model  # its components refer to it only weakly
        self.variables = list(leading)
        self._column = {id(variable): column for column, variable in enumerate(self.variables)}
        self.constraints = list(model.component_data_objects(pyo.Constraint, active=True))
        objectives = list(model.component_data_objects(pyo.Objective, active=True))
        if len(objectives) > 1:
            names = ", ".join(objective.name for objective in objectives)
            raise InputError(f"The model has several active objectives ({names}): deactivate all but one.")
        self.objective = objectives[0] if objectives else None
        self.sense = -1.0 if objectives and objectives[0].sense == pyo.maximize else 1.0
        self._linear: list[tuple[int, int, float]] = []
        self._products: list[tuple[int, int, int, float]] = []
        self._smooth: list[Smooth] = []
        offset = self._read(OBJECTIVE, objectives[0], objectives[0].expr) if objectives else 0.0
        bounds = np.array([self._read_row(row) for row in range(len(self.constraints))]).reshape(-1, 2)
        self.program = self._assembled(offset, bounds)

    def load(self, x: Floats) -> None:
        for variable, number in zip(self.variables, x.tolist(), strict=True):
            variable.set_value(number, skip_validation=True)

    def objective_at(self, x: Floats) -> float:
        """Load x, and evaluate the model's own objective."""
        self.load(x)
        return float(pyo.value(self.objective))

    def values(self) -> Floats:
        """The variables' current values, with 0 for those that have none."""
        return np.array([variable.value or 0.0 for variable in self.variables], dtype=float)

    def row_key(self, row: int) -> tuple[str, Hashable]:
        return component_key(self.constraints[row])

    def _columns(self, variables: Iterable[Any]) -> list[int]:
        columns = []
        for variable in variables:
            columns.append(self._column.setdefault(id(variable), len(self.variables)))
            if columns[-1] == len(self.variables):
                self.variables.append(variable)
        return columns

    def _read(self, function: int, owner: Any, expression: Any) -> float:
        """Record the expression's terms under `function`, and return its constant."""
        form = generate_standard_repn(expression, quadratic=True)
        if not np.isfinite([form.constant, *form.linear_coefs, *form.quadratic_coefs]).all():
            raise InputError(f"{owner.name} has a coefficient that is NaN or infinite.")
        for column, coefficient in zip(self._columns(form.linear_vars), form.linear_coefs, strict=True):
            self._linear.append((function, column, coefficient))
        for pair, coefficient in zip(form.quadratic_vars, form.quadratic_coefs, strict=True):
            first, second = self._columns(pair)
            self._products.append((function, first, second, coefficient))
        if form.nonlinear_expr is not None:
            columns = self._columns(identify_variables(form.nonlinear_expr, include_fixed=False))
            self._smooth.append(Smooth(function, form.nonlinear_expr, columns))
        return float(form.constant)

    def _read_row(self, row: int) -> tuple[float, float]:
        constraint = self.constraints[row]
        try:
            lower, body, upper = constraint.to_bounded_expression(evaluate_bounds=True)
        except ValueError as error:
            raise InputError(str(error)) from None
        constant = self._read(row + 1, constraint, body)
        lower, upper = _interval(constraint, lower, upper)
        return lower - constant, upper - constant

    def _assembled(self, offset: float, row_bounds: Floats) -> Program:
        size, count = len(self.variables), len(self.constraints)
        functions, columns, values = np.array(self._linear).reshape(-1, 3).T
        in_rows = functions != OBJECTIVE
        cost = np.zeros(size)
        np.add.at(cost, columns[~in_rows].astype(np.intp), self.sense * values[~in_rows])
        products = np.array(self._products).reshape(-1, 4)
        in_objective, hessian, nonlinear = products[:, 0] == OBJECTIVE, None, None
        if in_objective.any():
            _, first, second, coefficient = products[in_objective].T
            half = from_entries(first, second, self.sense * coefficient, (size, size))
            if _is_semidefinite(half + half.T):
                hessian, products = half + half.T, products[~in_objective]
        if len(products) or self._smooth:
            function, first, second = products[:, :3].T.astype(np.intp)
            factor = np.append(self.sense, np.ones(count))
            terms = function, first, second, products[:, 3], self._smooth
            nonlinear = Nonlinear(self.variables, *terms, factor, np.zeros(size), np.ones(size))
        bounds = [_interval(v, *((v.value, v.value) if v.fixed else v.bounds)) for v in self.variables]
        lower, upper = np.array(bounds).reshape(-1, 2).T
        return Program(
            matrix=from_entries(functions[in_rows] - 1, columns[in_rows], values[in_rows], (count, size)),
            row_lower=row_bounds[:, 0],
            row_upper=row_bounds[:, 1],
            lower=lower,
            upper=upper,
            integer=np.array([_is_integer(variable) for variable in self.variables], dtype=bool),
            start=np.clip(self.values(), lower, upper),
            cost=cost,
            hessian=hessian,
            offset=self.sense * offset,
            nonlinear=nonlinear,
        )


def component_key(data: Any) -> tuple[str, Hashable]:
    """The name of a variable's or constraint's component, and its index there."""
    return data.parent_component().name, data.index()


def _interval(owner: Any, lower: float | None, upper: float | None) -> tuple[float, float]:
    if lower != lower or upper != upper:
        raise InputError(f"{owner.name} has a bound that is NaN.")
    return -np.inf if lower is None else lower, np.inf if upper is None else upper


def _is_integer(variable: Any) -> bool:
    if variable.fixed or variable.is_continuous():
        return False
    if not variable.is_integer():
        raise InputError(f"{variable.name} must have a continuous or an integer domain.")
    return True


def _refuse_unsupported(model: Any) -> None:
    for kind in model.collect_ctypes(active=True) - _UNDERSTOOD:
        if next(model.component_data_objects(kind, active=True), None) is not None:
            raise InputError(f"The model has an active {kind.__name__}: transform it into constraints first.")


def _is_semidefinite(hessian: Matrix) -> bool:
    """By the signs of the pivots, after scaling to a unit diagonal so that units do not matter."""
    diagonal = hessian.diagonal()
    if (diagonal < 0).any() or abs(hessian[diagonal == 0]).sum() > 0:
        return False
    unit = sparse.diags_array(1 / np.sqrt(np.where(diagonal > 0, diagonal, 1.0)))
    shifted = sparse.csc_array(unit @ sparse.csc_array(hessian) @ unit + 1e-10 * sparse.eye_array(len(diagonal)))
    try:
        factors = splu(shifted, "MMD_AT_PLUS_A", diag_pivot_thresh=0, options={"SymmetricMode": True})
    except RuntimeError:
        return False
    return bool((factors.U.diagonal() > 0).all())
