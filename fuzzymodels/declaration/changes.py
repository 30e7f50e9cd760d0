"""Refuse a model whose fitted numbers are not those of its response, since `predict` would not follow it.

A change is an edit of `fit_*`, or a term that moves a row's lower and upper side the same way: one with a new
variable that rows share, or one that uses the centres' variables differently from the response. Slacks and
tolerances move the sides apart, and are no change.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyomo.core as pyo
from pyomo.common.collections import ComponentMap, ComponentSet
from pyomo.core.expr import replace_expressions
from pyomo.core.expr.calculus.diff_with_pyomo import DifferentiationException, reverse_ad

from fuzzymodels.common.arrays import Floats
from fuzzymodels.common.errors import InputError
from fuzzymodels.declaration.model import expressions_of, row_axis, row_of
from fuzzymodels.matrices.storage import entries
from fuzzymodels.numbers.trapezoid import Trapezoid
from fuzzymodels.responses.response import FITTED_PARTS, BoundResponse
from fuzzymodels.solvers.compile import Compiled, within_bounds
from fuzzymodels.solvers.expressions import nodes, summands

_ADVICE = "predict() could not follow it. State what the model predicts as a Response: see docs/extending.md."
_CENTRAL = ("center", "core_low", "core_high")
_SAMPLED_ROWS, _ROWS_FOR_A_VARIABLE = 6, 3
_SHARED = 3  # entries in the compiled model; a row's own slack has two at most
_SAME_SLOPES = 1e-7
_AGREEMENT = 1e-4  # of the fit's size; a local solver meets the max-spread constraints no better
_FAR = 1e3  # the fitted centres that are tried lie this many times below and above y


def refuse_edits(m: Any) -> None:
    if not hasattr(m, "as_declared"):
        return
    for name, (component, expressions) in m.as_declared.fitted.items():
        now = expressions_of(component) if m.component(name) is component else []
        if len(now) != len(expressions) or any(a is not b for a, b in zip(now, expressions, strict=True)):
            raise InputError(f"{name} was edited, and {_ADVICE}")


def refuse_disagreement(
    m: Any, response: BoundResponse, predicted: Trapezoid[Floats], *, every_row: bool = False
) -> None:
    """After a solve: fitted parts that are variables, as under T_W, must have come out as the response says."""
    size = max(np.abs(predicted.parts[2:]).max(), _AGREEMENT * np.abs(predicted.parts).max())
    for part in FITTED_PARTS:
        component = m.component(f"fit_{part}")
        if component is None or not (every_row or component.ctype is pyo.Var):
            continue
        values = np.array([pyo.value(component[i], exception=False) for i in response.sample.positions], dtype=float)
        errors = np.abs(values - getattr(predicted, part))
        if (errors > _AGREEMENT * size).any():
            row = response.sample.positions[np.nanargmax(errors)]
            raise InputError(f"fit_{part}[{row}] is not what the model's variables predict for that row, and {_ADVICE}")


@dataclass(frozen=True)
class _Piece:
    """A piece is a constraint's body or an objective's term. `directions` has 1 if less is better, -1 if more is."""

    name: str
    body: Any
    directions: tuple[int, ...]
    limits: tuple[Any, ...] = ()


def refuse_shifts(compiled: Compiled, response: BoundResponse) -> None:
    m = compiled.model
    if all(m.component(f"fit_{part}") is not None for part in FITTED_PARTS):
        with _Inspection(compiled, response) as inspection:
            for row, pieces in inspection.rows_to_examine().items():
                inspection.examine(row, pieces)
            inspection.conclude()


class _Inspection:
    """This class differentiates some rows' pieces at an arbitrary point, and then restores the variables."""

    def __init__(self, compiled: Compiled, response: BoundResponse) -> None:
        self.compiled, self.m, self.sample = compiled, compiled.model, response.sample
        self.centers = ComponentSet(compiled.variables[column] for column in response.center_columns)
        self.shared = ComponentSet(self._shared_variables(len(response.keys)))
        self.parts = {id(self.m.component(f"fit_{part}")): part for part in FITTED_PARTS}
        self.parts[id(self.m.component("candidate"))] = "candidate"  # T_W's hold the centres' variables too.
        # Hojati's model has the fit's centres at either end of a row's inputs.
        self.parts |= {id(self.m.component(name)): "center" for name in ("center_at_low", "center_at_high")}
        self.center = pyo.Var(initialize=0.0)  # It stands for a row's fitted centre.
        self.center.construct()
        self.size = float(np.abs(self.sample.y.center).max() + self.sample.y.area.max()) or 1.0
        self.shifts = ComponentMap()  # It has the pieces' names and values, by variable that moves both sides.
        self._given = ComponentMap()

    def __enter__(self) -> "_Inspection":
        return self

    def __exit__(self, *_: object) -> None:
        for variable, value in self._given.items():
            variable.set_value(value, skip_validation=True)

    def _shared_variables(self, first: int) -> list[Any]:
        program = self.compiled.program
        if program.size == first:
            return []
        columns = [entries(program.matrix)[1]]
        if program.squares:
            columns += [entries(program.squares.matrix)[1]] * 2
        if program.hessian is not None:
            columns.append(entries(program.hessian)[1])
        if program.nonlinear:
            columns += [program.nonlinear.jacobian_pattern[1]] * 2
        counts = np.bincount(np.concatenate(columns), minlength=program.size)
        variables = (self.compiled.variables[column] for column in np.flatnonzero(counts >= _SHARED) if column >= first)
        return list(filter(self.compiled.is_own, variables))

    def _part_of(self, node: Any) -> str | None:
        return self.parts.get(id(node.parent_component())) if node.is_component_type() else None

    def _leaves(self, piece: _Piece) -> tuple[list[Any], ComponentSet]:
        """Return the piece's `fit_*` entries, and the variables that it uses besides."""
        found = [
            node for node in nodes(piece.body, lambda node: self._part_of(node) is not None) if node.is_component_type()
        ]
        variables = (node for node in found if node.is_variable_type() and not node.fixed and not self._part_of(node))
        return [node for node in found if self._part_of(node)], ComponentSet(variables)

    def _pieces(self, rows: set[Any] | None) -> Iterator[tuple[Any, _Piece]]:
        """Yield each piece with the row that its index names, if any. `rows` limits them to those rows' constraints."""
        for component in self.m.component_objects(pyo.Constraint, active=True):
            axis = row_axis(self.m, component)
            if rows is not None and axis is None:
                continue
            for index, constraint in component.items():
                row = None if axis is None else row_of(index, axis)
                if (rows is None or row in rows) and constraint.active:
                    lower, body, upper = constraint.to_bounded_expression()
                    directions = tuple(sign for sign, limit in ((1, upper), (-1, lower)) if limit is not None)
                    yield row, _Piece(component.name, body, directions, (lower, upper))
        objective: Any = self.compiled.objective
        if rows is not None or objective is None:
            return
        for factor, term in summands(objective.expr):
            if not pyo.is_fixed(term) and term.is_expression_type():
                yield None, _Piece(objective.name, term, (int(np.sign(pyo.value(factor) * self.compiled.sense)),))

    def rows_to_examine(self) -> dict[Any, list[_Piece]]:
        """Return some rows for each shared variable and some more, with all their pieces."""
        positions = self.sample.positions
        chosen = set(positions[np.linspace(0, len(positions) - 1, _SAMPLED_ROWS).astype(int)].tolist())
        by_row: dict[Any, list[_Piece]] = defaultdict(list)
        if not self.shared:
            for row, piece in self._pieces(chosen):
                by_row[row].append(piece)
            if by_row:
                return by_row
        rows_of = ComponentMap((variable, set()) for variable in self.shared)
        copies = []
        uses_fit = False
        for row, piece in self._pieces(None):
            fits, variables = self._leaves(piece)
            own = {fit.index() for fit in fits if self._part_of(fit) in _CENTRAL}
            uses_fit |= bool(own)
            if own:
                row = own.pop() if len(own) == 1 else None
            if row is not None:
                by_row[row].append(piece)
                for variable in filter(self.shared.__contains__, variables):
                    rows_of[variable].add(row)
            elif not fits and any(variable in self.centers for variable in variables):
                copies.append(piece)
        if not uses_fit and len(copies) >= len(positions) > len(self.centers):
            self._refuse_other_curves(copies)
        self.shared = ComponentSet(variable for variable, rows in rows_of.items() if len(rows) > 1)
        for variable in self.shared:
            rows = sorted(rows_of[variable])
            chosen.update(rows[:: max(1, (len(rows) - 1) // (_ROWS_FOR_A_VARIABLE - 1))])
        return {row: by_row[row] for row in chosen}

    def _slopes(self, expression: Any, variables: Any) -> ComponentMap | None:
        for number, variable in enumerate(variables):
            if variable is not self.center and variable not in self._given:
                self._given[variable] = variable.value
                arbitrary = variable.value or 0.1 + 0.01 * number
                variable.set_value(within_bounds(variable, arbitrary), skip_validation=True)
        try:
            slopes = reverse_ad(expression)
            return ComponentMap((variable, float(slopes.get(variable, 0.0))) for variable in variables)
        except (ArithmeticError, DifferentiationException, TypeError, ValueError):
            return None

    def _center_slopes(self, row: Any) -> Any:
        slopes = self._slopes(self.m.fit_center[row].expr + 0 * self.center, self.centers)
        return np.array([slopes[variable] if slopes else 0.0 for variable in self.centers])

    def _refuse_other_curves(self, copies: list[_Piece]) -> None:
        """Where the model writes out its own fitted centres, each must be some row's."""
        design = np.array([self._center_slopes(row) for row in self.sample.positions])
        units = np.where(design.any(axis=0), np.abs(design).max(axis=0), 1.0)
        wrong = 0
        sampled = copies[:: max(1, len(copies) // _SAMPLED_ROWS)]
        for piece in sampled:
            variables = self._leaves(piece)[1]
            slopes = self._slopes(piece.body, variables) or ComponentMap()
            own = np.array([slopes.get(variable, 0.0) for variable in self.centers]) / units
            is_some_rows = _distances_from_parallel(design / units, own).min() <= _SAME_SLOPES
            is_curved = piece.directions == (1, -1) or piece.body.polynomial_degree() != 1
            wrong += not is_some_rows or (is_curved and any(variable in self.shared for variable in variables))
        if 2 * wrong > len(sampled):
            raise InputError(f"{copies[0].name} fits another curve than fit_center, and {_ADVICE}")

    def examine(self, row: Any, pieces: list[_Piece]) -> None:
        """Find the variables that move the row's lower and upper side the same way, beyond what `fit_*` does."""
        moves, values = ComponentMap(), []
        for piece in pieces:
            fits, variables = self._leaves(piece)
            watched = [variable for variable in variables if variable in self.shared or variable in self.centers]
            if not watched:
                continue
            substitutes = {id(fit): self.center if self._part_of(fit) in _CENTRAL else self.size for fit in fits}
            body = replace_expressions(piece.body, substitutes)
            has_center = any(substitute is self.center for substitute in substitutes.values())
            y = self.m.y_center[row]
            for center in (y - _FAR * self.size, y + _FAR * self.size, y / _FAR, y * _FAR) if has_center else (y,):
                self.center.value = center
                slopes = self._slopes(body, [self.center, *variables])
                if not slopes:
                    continue
                for side, variable, move in self._moves(row, slopes, watched, has_center):
                    sides = moves.setdefault(variable, set())
                    sides.update((side * direction, move, piece.name) for direction in piece.directions)
            self.center.value = self.size
            values.append(pyo.value(body, exception=False))
            values += [pyo.value(limit) for limit in piece.limits if limit is not None]
        for variable, seen in moves.items():
            kinds = {(side, move) for side, move, _ in seen}
            if any({(1, move), (-1, move)} <= kinds for move in (1, -1)):
                self.shifts.setdefault(variable, []).append((min(name for *_, name in seen), tuple(values)))

    def _moves(self, row: Any, slopes: Any, watched: list[Any], has_center: bool) -> Iterator[tuple[int, Any, int]]:
        """Yield the sign of the piece's slope in the centre, and of each variable's effect as a move of that centre."""
        effects = ComponentMap((variable, slopes[variable]) for variable in watched)
        slope = slopes[self.center]
        if not has_center:  # a copy of fit_center, if its slopes are a multiple of that one's
            fit, own = self._center_slopes(row), np.array([slopes.get(variable, 0.0) for variable in self.centers])
            ratios = own[fit != 0] / fit[fit != 0]
            slope = float(np.median(ratios)) if len(ratios) and own.any() else 0.0
            differences = own - slope * fit
            differences[np.abs(differences) <= _SAME_SLOPES * np.abs(own)] = 0.0
            effects.update(zip(self.centers, differences.tolist(), strict=True))
        for variable, effect in effects.items():
            if slope and effect:
                yield int(np.sign(slope)), variable, int(np.sign(effect * slope))

    def conclude(self) -> None:
        for variable, found in self.shifts.items():
            # Pieces that are the same in every row hold no observation: they ask for equal centres, say.
            if len(found) == 1 or len({values for _, values in found}) > 1:
                raise InputError(f"{variable.name} moves the fitted centre in {found[0][0]}, and {_ADVICE}")


def _distances_from_parallel(rows: Any, vector: Any) -> Any:
    lengths = np.maximum(np.linalg.norm(rows, axis=1), np.finfo(float).tiny)
    unit_rows, unit = rows / lengths[:, None], vector / (np.linalg.norm(vector) or 1.0)
    return np.linalg.norm(unit - (unit_rows @ unit)[:, None] * unit_rows, axis=1)
