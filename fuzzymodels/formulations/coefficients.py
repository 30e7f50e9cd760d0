"""The coefficient variables, and the constraints that make them fuzzy numbers."""

from collections.abc import Hashable
from typing import Any, Literal

import numpy as np
import pyomo.core as pyo

from fuzzymodels.arrays import Floats
from fuzzymodels.formulations.algebra import Linear, Relation
from fuzzymodels.numbers.trapezoid import PARTS, Trapezoid

Shape = Literal["symmetric", "triangular", "trapezoidal"]

# The variable that stands for each of core_low, core_high, left and right.
_VARIABLES = {
    "symmetric": ("center", "center", "spread", "spread"),
    "triangular": ("center", "center", "left", "right"),
    "trapezoidal": PARTS,
}
SPREADS = ("spread", "left", "right")


def variable_names(shape: Shape) -> list[str]:
    return list(dict.fromkeys(_VARIABLES[shape]))


class Coefficients:
    """The variables as one vector: all terms of the first name, then all terms of the next.

    `signs` is 1 or -1 for a term whose support must stay on that side of zero, and 0 for the others.
    """

    def __init__(self, shape: Shape, terms: list[Hashable], signs: Floats) -> None:
        self.shape, self.terms, self.signs = shape, terms, signs
        self.names = variable_names(shape)
        self.size = len(self.names) * len(terms)
        by_name = np.arange(self.size).reshape(len(self.names), len(terms))
        self.columns = Trapezoid(*(by_name[self.names.index(name)] for name in _VARIABLES[shape]))
        self.is_spread = np.repeat([name in SPREADS for name in self.names], len(terms))
        pick = np.eye(self.size, self.size + 1)
        self.symbols = Trapezoid(*(Linear(pick[columns], None, terms) for columns in self.columns.parts))

    def relations(self) -> dict[str, Relation]:
        coef, relations = self.symbols, {}
        if self.shape == "trapezoidal":
            relations["core_order"] = coef.core_low <= coef.core_high
        if self.signs.any():
            low, high = coef.support
            relations["positive"] = low.only(self.signs > 0) >= 0
            relations["negative"] = high.only(self.signs < 0) <= 0
        return relations

    def declare(self, model: Any) -> None:
        model.terms = pyo.Set(initialize=self.terms)
        for name in self.names:
            domain = pyo.NonNegativeReals if name in SPREADS else pyo.Reals
            model.add_component(name, pyo.Var(model.terms, domain=domain))

    def declare_aliases(self, model: Any) -> None:
        """The names of the other shapes, as expressions, so that one hook serves every estimator."""
        low, high, left, right = (model.component(name) for name in _VARIABLES[self.shape])
        aliases = {name: dict(part.items()) for name, part in zip(PARTS, (low, high, left, right), strict=True)}
        aliases["center"] = {term: (low[term] + high[term]) / 2 for term in self.terms}
        aliases["spread"] = {term: (left[term] + right[term]) / 2 for term in self.terms}
        for name, expressions in aliases.items():
            if name not in self.names:
                model.add_component(name, pyo.Expression(model.terms, initialize=expressions))

    def variables(self, model: Any) -> list[Any]:
        return [model.component(name)[term] for name in self.names for term in self.terms]

    def read(self, variables: Floats) -> Trapezoid[Floats]:
        return Trapezoid(*(variables[columns] for columns in self.columns.parts))
