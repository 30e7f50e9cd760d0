"""Turn a Pyomo model into a Program."""

import math
from collections.abc import Hashable, Iterable
from dataclasses import replace
from typing import Any

import numpy as np
import pyomo.core as pyo
from pyomo.common.errors import PyomoException
from pyomo.core.expr import identify_variables
from pyomo.repn import generate_standard_repn
from scipy import sparse
from scipy.sparse.linalg import splu

from fuzzymodels.common.arrays import Floats
from fuzzymodels.common.errors import InputError
from fuzzymodels.expressions.symbols import UntraceableError
from fuzzymodels.matrices.storage import Matrix, from_entries, scaled_rows, stored
from fuzzymodels.solvers.batches import Batch, Batches
from fuzzymodels.solvers.expressions import as_square, is_fixed, summands
from fuzzymodels.solvers.kinks import Kinks, direction_of
from fuzzymodels.solvers.nonlinear import OBJECTIVE, Nonlinear, Products
from fuzzymodels.solvers.optimality import SUM_ERROR
from fuzzymodels.solvers.program import Program, Squares

_UNDERSTOOD = {
    *(pyo.Block, pyo.Var, pyo.Constraint, pyo.Objective, pyo.Expression, pyo.Param, pyo.Suffix, pyo.SOSConstraint),
    *(pyo.Set, pyo.RangeSet, pyo.SetOf, pyo.BuildAction, pyo.BuildCheck, pyo.BooleanVar, pyo.ExternalFunction),
}
_ZERO_PIVOT = 1e-10  # a pivot that is less negative than this counts as zero
_CONSTANT = -1  # the column of a linear expression's constant
Factor = list[tuple[int, float]]  # a linear expression, as pairs of a column and its coefficient


class Compiled:
    """This class holds a model's Program, and the Pyomo object behind each of its columns and rows.

    The variables in `leading` come first, even if they are fixed or unused. `sense` is -1 where the
    model maximises, since a Program always minimises. The model is not changed: what stands for its
    kinks comes after its own constraints. The Program leaves out `special_sets`, its
    SOS constraints, and `suffixes`.
    """

    def __init__(self, model: Any, leading: Iterable[Any] = ()) -> None:
        kinds = model.collect_ctypes(active=True)
        _refuse_unsupported(model, kinds)
        self.model = model  # its components refer to it only weakly
        self.variables = list(leading)
        self._column = {id(variable): column for column, variable in enumerate(self.variables)}
        self.constraints = list(model.component_data_objects(pyo.Constraint, active=True))
        self.special_sets = list(model.component_data_objects(pyo.SOSConstraint, active=True))
        self.suffixes = list(model.component_objects(pyo.Suffix, active=True))
        objectives = list(model.component_data_objects(pyo.Objective, active=True))
        if len(objectives) > 1:
            names = ", ".join(objective.name for objective in objectives)
            raise InputError(f"The model has several active objectives ({names}): deactivate all but one.")
        self.objective: Any = objectives[0] if objectives else None
        self.sense = -1.0 if objectives and objectives[0].sense == pyo.maximize else 1.0
        self._kinks = Kinks()
        self._linear: list[tuple[list[int], Any]] = []  # for each function, its columns and their coefficients
        self._products: list[tuple[int, float, Factor, Factor]] = []
        self._batches = Batches(self.columns)
        offset = self._read(self.objective, objectives[0].expr if objectives else 0.0, int(self.sense))
        bounds = [self._read_row(constraint) for constraint in self.constraints]
        added = self._kinks.constraints
        self.constraints += added
        bounds += map(self._read_row, added)
        for special in self.special_sets:
            self.columns(variable for variable in special.get_variables() if not variable.fixed)
        self.program = self._assembled(offset, np.array(bounds).reshape(-1, 2))

    def load(self, x: Floats) -> None:
        for variable, number in zip(self.variables, x.tolist(), strict=True):
            variable.set_value(number, skip_validation=True)

    def objective_at(self, x: Floats) -> float:
        """Load x, and evaluate the model's own objective."""
        self.load(x)
        value = pyo.value(self.objective, exception=False)
        if value is None:  # a variable whose coefficients are all 0 is no column, and may have any value
            for variable in identify_variables(self.objective.expr):
                if variable.value is None:
                    variable.value = within_bounds(variable, 0.0)
            value = pyo.value(self.objective)
        return float(value)

    def values(self) -> Floats:
        """Return the variables' current values, with 0 for those that have none."""
        return np.array([variable.value or 0.0 for variable in self.variables], dtype=float)

    def row_key(self, row: int) -> tuple[str, Hashable]:
        return component_key(self.constraints[row])

    def is_own(self, component: Any) -> bool:
        """Tell whether a variable or constraint is the model's, and does not just stand for a kink."""
        return self._kinks.block is None or component.parent_block() is not self._kinks.block

    def columns(self, variables: Iterable[Any]) -> list[int]:
        columns = []
        for variable in variables:
            columns.append(self._column.setdefault(id(variable), len(self.variables)))
            if columns[-1] == len(self.variables):
                self.variables.append(variable)
        return columns

    def _read(self, owner: Any, expression: Any, direction: int) -> float:
        """Record the expression as the next function, and return its constant."""
        try:
            form = _linear_form(expression)
            if form is None:
                expression = self._kinks.linearised(owner, expression, direction)
                rest = [self._read_term(owner, pyo.value(factor), term) for factor, term in summands(expression)]
                form = generate_standard_repn(pyo.quicksum(rest), quadratic=False)
            _check_finite(owner, (form.constant, *form.linear_coefs))
        except UntraceableError as reason:
            raise InputError(f"Cannot differentiate {owner.name}: {reason}.") from None
        except (ArithmeticError, PyomoException, TypeError, ValueError, RuntimeError) as error:
            if isinstance(error, InputError):
                raise
            raise InputError(f"{owner.name} cannot be evaluated: {error}") from None
        self._linear.append((self.columns(form.linear_vars), form.linear_coefs))
        return float(form.constant)

    def _read_term(self, owner: Any, weight: float, term: Any) -> Any:
        """Record what is not linear in `weight * term`, and return the rest."""
        function = len(self._linear)
        _check_finite(owner, [weight])
        if not weight or is_fixed(term) or term.is_variable_type():
            return weight * term
        if (square := as_square(term)) and (base := generate_standard_repn(square[1], quadratic=False)).is_linear():
            _check_finite(owner, (base.constant, *base.linear_coefs))
            if not base.linear_vars:
                return weight * square[0] * base.constant**2
            factor = [*zip(self.columns(base.linear_vars), base.linear_coefs, strict=True), (_CONSTANT, base.constant)]
            self._products.append((function, weight * pyo.value(square[0]), factor, factor))
            return 0.0
        # A square that is left has a base that is not linear, so it needs no second reading.
        if square or (form := generate_standard_repn(term, quadratic=True)).nonlinear_expr is not None:
            self._batches.add(function, weight, term)
            return 0.0
        _check_finite(owner, form.quadratic_coefs)
        for pair, coefficient in zip(form.quadratic_vars, form.quadratic_coefs, strict=True):
            first, second = self.columns(pair)
            self._products.append((function, weight * coefficient, [(first, 1.0)], [(second, 1.0)]))
        return weight * (form.constant + sum(c * v for c, v in zip(form.linear_coefs, form.linear_vars, strict=True)))

    def _read_row(self, constraint: Any) -> tuple[float, float]:
        try:
            lower, body, upper = constraint.to_bounded_expression(evaluate_bounds=True)
        except ValueError as error:
            raise InputError(str(error)) from None
        constant = self._read(constraint, body, direction_of(lower, upper))
        lower, upper = _interval(constraint, lower, upper)
        # Fixed values such as 0.7 + 0.1 + 0.1 + 0.1 meet their bound only up to rounding.
        size = abs(constant)
        if not self._linear[-1][0] and is_fixed(body):
            size = sum(abs(pyo.value(factor * term)) for factor, term in summands(body))
        lower, upper = lower - constant, upper - constant
        noise = SUM_ERROR * size
        return (lower if abs(lower) > noise else 0.0), (upper if abs(upper) > noise else 0.0)

    def _assembled(self, offset: float, row_bounds: Floats) -> Program:
        size, count = len(self.variables), len(self.constraints)
        rows = np.repeat(np.arange(count), [len(columns) for columns, _ in self._linear[1:]])
        columns = [column for columns, _ in self._linear[1:] for column in columns]
        values = [value for _, values in self._linear[1:] for value in values]
        cost = np.zeros(size)
        cost[self._linear[OBJECTIVE][0]] = self._linear[OBJECTIVE][1]
        bounds = [_interval(v, *((v.value, v.value) if v.fixed else v.bounds)) for v in self.variables]
        lower, upper = np.array(bounds, dtype=float).reshape(-1, 2).T
        program = Program(
            matrix=from_entries(rows, columns, values, (count, size)),
            row_lower=row_bounds[:, 0],
            row_upper=row_bounds[:, 1],
            lower=lower,
            upper=upper,
            integer=np.array([_is_integer(variable) for variable in self.variables], dtype=bool),
            start=np.clip(np.nan_to_num(self.values(), posinf=0, neginf=0), lower, upper),
            cost=self.sense * cost,
            offset=self.sense * offset,
        )
        batches = self._batches.finished()
        del self._batches  # It holds every term a second time.
        return self._with_curved_terms(program, batches) if self._products or batches else program

    def _with_curved_terms(self, program: Program, batches: list[Batch]) -> Program:
        """The objective's products make a QP if they are convex. All else is nonlinear."""
        size = program.size
        products = Products(
            np.array([term[0] for term in self._products], dtype=np.intp),
            np.array([term[1] for term in self._products], dtype=float),
            _factor_matrix([term[2] for term in self._products], size),
            _factor_matrix([term[3] for term in self._products], size),
        )
        in_objective = products.function == OBJECTIVE
        is_square = np.array([term[2] is term[3] for term in self._products], dtype=bool)
        is_square &= in_objective & (self.sense * products.weight > 0)
        # Other products may be convex alone, or only together with the squares.
        for kept in (is_square, is_square & False):
            convex = _with_quadratic(program, self.sense, products.take(kept), products.take(in_objective & ~kept))
            if convex is not None:
                program, products = convex, products.take(~in_objective)
                break
        if not products and not batches:
            return program
        factor = np.append(self.sense, np.ones(len(self.constraints)))
        nonlinear = Nonlinear(products, batches, factor, np.zeros(size), np.ones(size))
        return replace(program, nonlinear=nonlinear)


def _linear_form(expression: Any) -> Any:
    """Return Pyomo's standard form of a linear expression, and None for any other."""
    try:
        form = generate_standard_repn(expression, quadratic=False)
    except ValueError:  # Pyomo has no form for a maximum. Any other fault shows again in the terms.
        return None
    return form if form.nonlinear_expr is None else None


def _factor_matrix(factors: list[Factor], size: int) -> Any:
    rows = np.repeat(np.arange(len(factors)), [len(factor) for factor in factors])
    columns, values = np.array([pair for factor in factors for pair in factor], dtype=float).reshape(-1, 2).T
    return sparse.csr_array((values, (rows, columns.astype(np.intp) % (size + 1))), shape=(len(factors), size + 1))


def _with_quadratic(program: Program, sense: float, squares: Products, others: Products) -> Program | None:
    """Return the program with both in its objective, or None unless the others, multiplied out, are convex."""
    if len(squares.weight):
        factor = scaled_rows(squares.first, np.sqrt(sense * squares.weight))
        program = replace(program, squares=Squares(stored(factor[:, :-1]), factor[:, [-1]].toarray().ravel()))
    if not len(others.weight):
        return program
    half = scaled_rows(others.first, sense * others.weight).T @ others.second
    form = sparse.csr_array(half + half.T)
    hessian, slopes = stored(form[:-1, :-1]), form[[-1]].toarray().ravel()
    if not _is_semidefinite(hessian):
        return None
    return replace(program, hessian=hessian, cost=program.cost + slopes[:-1], offset=program.offset + slopes[-1] / 2)


def component_key(data: Any) -> tuple[str, Hashable]:
    """Return the name of a variable's or constraint's component, and its index there."""
    return data.parent_component().name, data.index()


def within_bounds(variable: Any, value: float) -> float:
    return float(np.clip(value, *_interval(variable, *variable.bounds)))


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


def _refuse_unsupported(model: Any, kinds: set[Any]) -> None:
    for kind in kinds - _UNDERSTOOD:
        if next(model.component_data_objects(kind, active=True), None) is not None:
            raise InputError(f"The model has an active {kind.__name__}: transform it into constraints first.")


def _check_finite(owner: Any, numbers: Iterable[Any]) -> None:
    if not math.isfinite(sum(numbers)):
        raise InputError(f"{owner.name} has a coefficient that is NaN or infinite.")


def _is_semidefinite(hessian: Matrix) -> bool:
    """Judge by the signs of the pivots, after scaling to a unit diagonal so that units do not matter."""
    diagonal = hessian.diagonal()
    if (diagonal < 0).any() or abs(hessian[diagonal == 0]).sum() > 0:
        return False
    unit = sparse.diags_array(1 / np.sqrt(np.where(diagonal > 0, diagonal, 1.0)))
    shifted = sparse.csc_array(unit @ sparse.csc_array(hessian) @ unit + _ZERO_PIVOT * sparse.eye_array(len(diagonal)))
    try:
        factors = splu(shifted, "MMD_AT_PLUS_A", diag_pivot_thresh=0, options={"SymmetricMode": True})
    except RuntimeError:
        return False
    return bool((factors.U.diagonal() > 0).all())
