"""This module has the public base of responses, and what the rest of the package asks of one."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, ClassVar, Literal

import numpy as np
import pyomo.core as pyo
from pyomo.core.expr import LinearExpression, MonomialTermExpression

from fuzzymodels.common.arrays import Bools, Floats, Ints
from fuzzymodels.data.linear import Linear
from fuzzymodels.data.sample import Sample
from fuzzymodels.matrices.storage import Matrix, entries
from fuzzymodels.numbers.trapezoid import PARTS, Trapezoid
from fuzzymodels.responses.predictors import Predictor

FITTED_PARTS = ("center", *PARTS)
Shape = Literal["symmetric", "triangular", "trapezoidal"]
Key = tuple[str, Hashable]  # a variable's name and index


class Response:
    """A response says what a model predicts. Subclass this, and return it from your estimator's `response`.

    It is stated once, and gives the model's `fit_*` components, `predict`, the criteria and the saved file.
    In the training rows, constraints keep the spreads non-negative and the core in order, unless `is_constrained`
    is False. Elsewhere a negative spread is predicted as 0, and a reversed core as its middle.

    For a spread that `log_parts` names, "left" or "right", `output` gives the logarithm. The model then also has
    `fit_log_left` or `fit_log_right`, and stays linear as long as it uses only those.
    """

    takes_fuzzy_inputs: ClassVar[bool] = False
    is_constrained: bool = True
    log_parts: tuple[str, ...] = ()

    def declare(self, m: Any) -> None:
        """Add the variables, and any constraints on them alone, to the Pyomo model. `m.terms` is there."""
        raise NotImplementedError

    def output(self, m: Any, x: Any) -> Any:
        """Return the fitted number for one row, as (center, left, right) or (core_low, core_high, left, right).

        `x[term]` is that row's input, and 1 for the intercept. `x.fuzzy(term)` is the whole fuzzy number.
        They are symbols: use Pyomo's functions on them, and `pyo.Expr_if` in place of `if`.
        """
        raise NotImplementedError


@dataclass(frozen=True)
class Layout:
    """A layout says how a response's variables act on the data. Their origin and units are guessed from it.

    Raising the variables `low[j]` and `high[j]` together raises the centres by column j of `design`, a factor
    of the data's mean squares, as `target` is of y's centre. `sizes` is each variable's root mean square effect.
    """

    design: Matrix
    target: Floats
    low: Ints
    high: Ints
    sizes: Floats
    is_spread: Bools


class BoundResponse:
    """This is a response for one sample. `keys` lists its variables, in the order of every vector of values."""

    keys: list[Key]
    shape: Shape  # of the coefficients, or of the output where there are none
    fingerprint: Hashable = None  # equal for responses that declare the same; None if that is not known
    checked_parts: tuple[str, ...] = ()  # of "left", "right" and "core": what only constraints keep valid
    log_parts: tuple[str, ...] = ()  # the spreads for which `output` has the logarithm

    def __init__(self, sample: Sample) -> None:
        self.sample = sample

    @property
    def given_sample(self) -> Sample:
        """This is the sample that the response was asked for, where the model's own `sample` has other inputs."""
        return self.sample

    def on_rows(self, sample: Sample) -> "BoundResponse":
        """Return the same response for some of the rows."""
        raise NotImplementedError

    def declare(self, m: Any) -> None:
        raise NotImplementedError

    def add_rows(self, m: Any) -> None:
        """Add the `fit_*` components to a model that has its rows."""
        raise NotImplementedError

    def start_rows(self, m: Any) -> None:
        """Start the variables of the rows, if there are any, at the values that the response's own have."""

    @property
    def output(self) -> Trapezoid[Linear] | None:
        """These are the fitted numbers of all rows, or None unless they are linear in the variables."""
        return None

    def output_in_time(self, check_time: Callable[[], None]) -> Trapezoid[Linear] | None:
        """Return `output`. Where that takes long to work out, call `check_time` on the way, which may raise."""
        return self.output

    def layout(self) -> Layout:
        raise NotImplementedError

    def predictor(self, values: Floats, noise: Floats) -> Predictor:
        """Return the predictor for solved variables, each of which may be off by its `noise`."""
        raise NotImplementedError

    def values_of(self, predictor: Predictor) -> Floats:
        """Return the leading variables, as the predictor reports them."""
        raise NotImplementedError

    def fitted(self, predictor: Predictor) -> Trapezoid[Floats]:
        """Return the values of the `fit_*` components, as the predictor gives them."""
        return predictor.unclipped(self.sample.x)

    @property
    def center_columns(self) -> list[int]:
        """These are the variables that move the fitted centres."""
        raise NotImplementedError

    def variables(self, m: Any) -> list[Any]:
        return [m.find_component(name)[index] for name, index in self.keys]


def add_by_row(m: Any, name: str, expressions: list[Any]) -> None:
    m.add_component(name, pyo.Expression(m.rows, initialize=dict(zip(m.rows, expressions, strict=True))))


def linear_expressions(matrix: Matrix, variables: list[Any]) -> list[Any]:
    """Return each row of the matrix times the variables, in Pyomo."""
    rows, columns, values = entries(matrix)
    terms = list(
        map(MonomialTermExpression, zip(values.tolist(), map(variables.__getitem__, columns.tolist()), strict=True))
    )
    starts = np.searchsorted(rows, np.arange(matrix.shape[0] + 1)).tolist()
    # One zero term keeps an all-zero row an expression, which Pyomo can compare.
    nothing = MonomialTermExpression((0.0, variables[0]))
    return [LinearExpression(terms[start:stop] or [nothing]) for start, stop in pairwise(starts)]
