"""These responses have the form sum_j B_j x_j, with a fuzzy coefficient B_j for each term."""

from collections.abc import Callable, Hashable
from copy import copy
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
import pyomo.core as pyo

from fuzzymodels.common.arrays import Floats
from fuzzymodels.common.errors import InputError, unknown
from fuzzymodels.data.sample import Sample
from fuzzymodels.matrices.storage import column_lengths
from fuzzymodels.numbers.arithmetic import TNorm
from fuzzymodels.numbers.array import FuzzyArray
from fuzzymodels.numbers.trapezoid import PARTS, Trapezoid
from fuzzymodels.responses.predictors import Coefficients, Predictor
from fuzzymodels.responses.response import BoundResponse, Layout
from fuzzymodels.responses.response import Shape as Shape

# The variable that stands for each of core_low, core_high, left and right.
_VARIABLES = {
    "symmetric": ("center", "center", "spread", "spread"),
    "triangular": ("center", "center", "left", "right"),
    "trapezoidal": PARTS,
}
SPREADS = ("spread", "left", "right")
_SAME_CORE = 1e3  # in units of the noise; ends of a core that are closer are one point
_SOLVER_SLACK = 1e5  # likewise; a spread may be this far below zero


def shape_of(sample: Sample) -> Shape:
    """The data needs triangles, unless it has a core of some width."""
    columns = [sample.y, *sample.x.fuzzy.values()]
    return "trapezoidal" if any((c.core_low != c.core_high).any() for c in columns) else "triangular"


def declare_coefficients(m: Any, shape: Shape, spreads: Any) -> None:
    """Add the shape's variables for each term, with the spreads in the given domain, and their other names."""
    for name in dict.fromkeys(_VARIABLES[shape]):
        m.add_component(name, pyo.Var(m.terms, domain=spreads if name in SPREADS else pyo.Reals))
    add_other_names(m, lambda term: Trapezoid(*(m.component(name)[term] for name in _VARIABLES[shape])))


def add_other_names(m: Any, coefficient: Callable[[Hashable], Trapezoid[Any]]) -> None:
    """Each name of a part that is no variable becomes an expression, so that one hook serves every estimator."""
    numbers = {term: coefficient(term) for term in m.terms}
    for name in ("center", "spread", *PARTS):
        if m.component(name) is None:
            by_term = {term: getattr(number, name) for term, number in numbers.items()}
            m.add_component(name, pyo.Expression(m.terms, initialize=by_term))


class FuzzyCoefficients(BoundResponse):
    """The variables are all terms of the first name in `names`, then all terms of the next.

    `columns` is a fuzzy number of their positions. `signs` is 1 or -1 for a term whose support must stay on
    that side of zero, and 0 for the others.
    """

    tnorm: ClassVar[TNorm]
    depth = 1.0  # 1 - h, where the h-cut takes the place of the support

    def __init__(self, sample: Sample, shape: Shape, signs: Floats) -> None:
        super().__init__(sample)
        if shape not in _VARIABLES:
            raise unknown("coefficient shape", shape, _VARIABLES)
        self.shape, self.terms, self.signs = shape, sample.terms, signs
        self.names = list(dict.fromkeys(_VARIABLES[shape]))
        self.keys = [(name, term) for name in self.names for term in self.terms]
        by_name = np.arange(len(self.keys)).reshape(len(self.names), len(self.terms))
        self.columns = Trapezoid(*(by_name[self.names.index(name)] for name in _VARIABLES[shape]))
        self.term_of = np.tile(np.arange(len(self.terms)), len(self.names))  # for each variable
        self.fingerprint = self.tnorm, shape, tuple(map(repr, self.terms)), signs.tobytes()

    def on_rows(self, sample: Sample) -> Self:
        other = copy(self)
        other.sample = sample
        for name in vars(self):
            if isinstance(getattr(type(self), name, None), cached_property):
                del vars(other)[name]
        return other

    def with_signs(self, signs: Floats) -> "FuzzyCoefficients":
        raise NotImplementedError

    def declare(self, m: Any) -> None:
        declare_coefficients(m, self.shape, pyo.NonNegativeReals)
        if self.shape == "trapezoidal":
            m.core_order = pyo.Constraint(m.terms, rule=lambda m, j: m.core_low[j] <= m.core_high[j])
        if self.signs.any():
            positive = [term for term, sign in zip(self.terms, self.signs, strict=True) if sign > 0]
            negative = [term for term, sign in zip(self.terms, self.signs, strict=True) if sign < 0]
            m.positive = pyo.Constraint(positive, rule=lambda m, j: m.core_low[j] - self.depth * m.left[j] >= 0)
            m.negative = pyo.Constraint(negative, rule=lambda m, j: m.core_high[j] + self.depth * m.right[j] <= 0)

    def variables(self, m: Any) -> list[Any]:
        return [m.component(name)[index] for name, index in self.keys]

    def read(self, values: Floats) -> Trapezoid[Floats]:
        return Trapezoid(*(values[columns] for columns in self.columns.parts))

    def values_of(self, predictor: Predictor) -> Floats:
        numbers = predictor.coefficients()
        return np.concatenate([getattr(numbers, name) for name in self.names])

    def layout(self) -> Layout:
        table = self.sample.table
        factor = table.factor / np.sqrt(table.sums[0])
        design, target = factor @ table.centers, factor @ table.y.center
        if self.sample.x.fuzzy:  # a coefficient also moves the spreads, by those of its input
            lowest, highest = (table.positive[end] - table.negative[end] for end in (0, 3))
            design, target = np.vstack([design, factor @ (highest - lowest) / 2]), np.append(target, 0 * target)
        sizes = column_lengths(design)[self.term_of]
        is_spread = np.array([name in SPREADS for name, _ in self.keys])
        return Layout(design, target, self.columns.core_low, self.columns.core_high, sizes, is_spread)

    @property
    def center_columns(self) -> list[int]:
        return sorted({*self.columns.core_low.tolist(), *self.columns.core_high.tolist()})

    def predictor(self, values: Floats, noise: Floats) -> Coefficients:
        low, high, left, right = self.read(values).parts
        noise = noise[: len(self.terms)]
        high = np.where(np.abs(high - low) < _SAME_CORE * noise, low, high)
        slack = _SOLVER_SLACK * noise
        if (np.minimum(np.minimum(left, right), high - low) < -slack).any():
            raise InputError(
                "The model allowed a negative spread or a reversed core, which is no fuzzy number. For spreads "
                "that shrink, use the response fm.LinearParts."
            )
        # The solver's tolerance must not carry a support across zero.
        left = np.where((self.signs > 0) & (left < low + slack), np.minimum(left, low), left)
        right = np.where((self.signs < 0) & (right < slack - high), np.minimum(right, -high), right)
        numbers = FuzzyArray(np.array([low, np.maximum(low, high), np.maximum(left, 0), np.maximum(right, 0)]))
        return Coefficients(self.terms, self.names, numbers, self.tnorm)
