"""This module proposes signs for least squares with many fuzzy inputs.

A coefficient on one side of zero is a sum of steps, such as the vertices (0, 0, 1, 1), with weights that are not
negative. So each pattern of signs is a non-negative least squares, which takes a hundredth of a node's time.
The user's constraints are left out, so the signs are only a proposal.
"""

import numpy as np

from fuzzymodels.common.arrays import Floats, Ints
from fuzzymodels.common.errors import SolveError
from fuzzymodels.engine.reduced import ReducedProblem
from fuzzymodels.matrices.least_distance import nonnegative_fit
from fuzzymodels.matrices.storage import dense
from fuzzymodels.responses.minimum import CUTS, MinResponse
from fuzzymodels.search.flips import flip_signs

_STEPS = np.triu(np.ones((4, 4)))  # of a positive coefficient, by their vertices
_WORK = 3e10  # patterns x rows x columns^2; a few seconds


def is_least_squares(response: MinResponse, reduced: ReducedProblem) -> bool:
    base = reduced.base
    has_other_terms = base.cost.any() or base.hessian is not None or base.nonlinear or reduced.summed
    is_plain = base.size == len(response.keys) and response.shape != "symmetric"
    return base.squares is not None and is_plain and not has_other_terms


class OneSided:
    """This class tries signs on the relaxation `reduced` of a model that `is_least_squares`."""

    def __init__(self, response: MinResponse, reduced: ReducedProblem) -> None:
        squares = reduced.base.squares
        lift = reduced.coordinates.lift(len(response.keys))
        assert squares is not None
        residuals = np.linalg.solve(lift.T, np.column_stack([dense(squares.matrix), squares.constant]).T).T
        residuals = np.linalg.qr(residuals, mode="r")
        self.target = -residuals[:, -1]
        self.limits = reduced.solvers.limits
        self.work = 0.0
        self.free = sorted({each.term for each in response.chains})
        terms, sides = zip(*(_steps(response, sign) for sign in (1, -1)), strict=True)
        columns = residuals[:, :-1] @ np.hstack(sides)
        lengths = np.linalg.norm(columns, axis=0)
        self.columns = columns / np.where(lengths > 0, lengths, 1.0)
        self.terms, self.sides = np.concatenate(terms), np.repeat([1, -1], len(terms[0]))

    def improved(self, signs: Floats) -> Floats:
        """A crisp term has the sign 0, and so the steps of both sides."""
        try:
            return flip_signs(signs, self.free, self.attempt)
        except SolveError:
            return signs

    def attempt(self, signs: Floats, to_beat: float) -> tuple[float, Floats] | None:
        columns = self.columns[:, signs[self.terms] * self.sides >= 0]
        self.work += columns.size * columns.shape[1]
        if self.limits.is_up or self.work > _WORK:
            raise self.limits.error()
        weights = nonnegative_fit(columns, self.target)
        return None if weights is None else (float(np.square(columns @ weights - self.target).sum()), signs)


def _steps(response: MinResponse, sign: int) -> tuple[Ints, Floats]:
    """Return the term of each step on one side of zero, and a column of its values of the response's variables."""
    steps = _STEPS if sign > 0 else -_STEPS[:, ::-1]
    if response.shape == "triangular":
        steps = steps[steps[:, 1] == steps[:, 2]]
    low, core_low, core_high, high = steps.T
    count = len(response.terms)
    values = np.zeros((len(response.keys), count, len(steps)))
    parts = core_low, core_high, (core_low - low) / response.depth, (high - core_high) / response.depth
    for columns, part in zip(response.columns.parts, parts, strict=True):
        values[columns, np.arange(count)] = part
    for each in response.chains:
        first = each.piece_of(sign, sign)
        weights = np.zeros((len(each.rays), len(steps)))
        ends = steps[:, CUTS[each.cut]].T
        weights[first : first + 2] = np.linalg.pinv(np.array(each.piece(first).rays).T) @ ends
        values[response.weight_columns(each), each.term] = weights[each.others]
    return np.repeat(np.arange(count), len(steps)), values.reshape(len(values), -1)
