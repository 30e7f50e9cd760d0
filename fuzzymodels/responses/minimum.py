"""With fuzzy coefficients under the min t-norm, cores add and supports add.

A crisp input's product is linear in its coefficient. A fuzzy input's is linear on pieces (see `rays.py`), so
its coefficient's core and support are each a sum of rays with non-negative weights. With two rays that is
exact. With a whole chain it is a relaxation, which is exact where only two neighbours have weight.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pyomo.core as pyo

from fuzzymodels.common.arrays import Floats
from fuzzymodels.data.linear import Linear
from fuzzymodels.data.sample import Sample
from fuzzymodels.matrices.storage import Matrix, identity_like, like
from fuzzymodels.numbers.intervals import interval_product
from fuzzymodels.numbers.trapezoid import Trapezoid
from fuzzymodels.responses.coefficients import FuzzyCoefficients, Shape
from fuzzymodels.responses.predictors import crisp_factors
from fuzzymodels.responses.rays import NEGATIVE, POSITIVE, ZERO, Rays
from fuzzymodels.responses.response import FITTED_PARTS, add_by_row, linear_expressions

CUTS = {"support": (0, 3), "core": (1, 2)}  # their ends, among the four vertices
_AXES = (*POSITIVE, *NEGATIVE)


class MinResponse(FuzzyCoefficients):
    """Each fuzzy input has a sign, or a chain for its core and one for its support.

    `is_exact` is False if the chains lack some of the rays across zero.
    """

    tnorm = "min"

    def __init__(
        self, sample: Sample, shape: Shape, signs: Floats, chains: Sequence[Rays] = (), *, is_exact: bool = True
    ) -> None:
        super().__init__(sample, shape, signs)
        self.chains, self.is_exact = list(chains), is_exact
        self.first_weight = len(self.keys)
        rays = [(chain, k) for chain in chains for k in chain.others]
        self.keys += [("ray_weight", (self.terms[chain.term], chain.cut, k)) for chain, k in rays]
        if rays:
            self.term_of = np.append(self.term_of, [chain.term for chain, _ in rays])
        self.fingerprint = self.fingerprint, tuple(chains)

    def with_signs(self, signs: Floats, chains: Sequence[Rays] = (), *, is_exact: bool = True) -> "MinResponse":
        return MinResponse(self.sample, self.shape, signs, chains, is_exact=is_exact)

    def ends(self, term: int, cut: str) -> Floats:
        """Return the forms of the lower and the upper end of a coefficient's core or support."""
        forms = np.zeros((2, len(self.keys) + 1))
        low, high, left, right = (part[term] for part in self.columns.parts)
        forms[[0, 1], [low, high]] = 1.0
        if cut == "support":
            forms[[0, 1], [left, right]] = -self.depth, self.depth
        return forms

    def weight_columns(self, chain: Rays) -> list[int]:
        """Return the variables of `chain.others`."""
        if not chain.others:
            return []
        first = self.keys.index(("ray_weight", (self.terms[chain.term], chain.cut, chain.others[0])))
        return list(range(first, first + len(chain.others)))

    def weights(self, chain: Rays) -> Floats:
        """Return the form of each ray's weight."""
        forms = np.zeros((len(chain.rays), len(self.keys) + 1))
        forms[chain.others, self.weight_columns(chain)] = 1.0
        remainder = self.ends(chain.term, chain.cut) - np.array(chain.rays).T @ forms
        forms[chain.base : chain.base + 2] = chain.inverse @ remainder
        return forms

    def declare(self, m: Any) -> None:
        super().declare(m)
        if not self.chains:
            return
        m.ray_weight = pyo.Var([index for _, index in self.keys[self.first_weight :]], domain=pyo.NonNegativeReals)
        forms, parts = dict[Any, Floats](), {}
        for chain in self.chains:
            term, weights, rays = self.terms[chain.term], self.weights(chain), np.array(chain.rays).T
            forms |= {(term, chain.cut, k): weights[k] for k in (chain.base, chain.base + 1) if chain.rays[k] != ZERO}
            parts[chain.term, chain.cut] = np.maximum(rays, 0) @ weights, np.minimum(rays, 0) @ weights
        # The positive and the negative part of a coefficient are fuzzy numbers too, which tightens the relaxation.
        for column in sorted({chain.term for chain in self.chains if chain.others}):
            for side, core, support in zip("+-", parts[column, "core"], parts[column, "support"], strict=True):
                forms[self.terms[column], f"left{side}", 0] = core[0] - support[0]
                forms[self.terms[column], f"right{side}", 0] = support[1] - core[1]
        bodies = linear_expressions(np.array(list(forms.values()))[:, :-1], self.variables(m))
        m.on_rays = pyo.Constraint(list(forms), rule={key: body >= 0 for key, body in zip(forms, bodies, strict=True)})

    def add_rows(self, m: Any) -> None:
        variables = self.variables(m)
        written: list[tuple[Linear, list[Any]]] = []
        for part in FITTED_PARTS:
            linear = getattr(self.output, part)
            # Triangular and symmetric fits repeat their parts.
            expressions = next((known for other, known in written if linear.is_same(other)), None)
            written.append((linear, expressions or linear_expressions(linear.tabulated().matrix()[:, :-1], variables)))
            add_by_row(m, f"fit_{part}", written[-1][1])

    @cached_property
    def output(self) -> Trapezoid[Linear]:
        table = self.sample.table
        crisp = np.ones(len(self.terms), dtype=bool)
        pick = identity_like(table.columns, len(self.keys) + 1)
        crisp[self.sample.fuzzy_terms] = False
        b = Trapezoid(*(pick[:, columns[crisp]] for columns in self.columns.parts))
        x_plus, x_minus = table.positive[0][:, crisp], table.negative[0][:, crisp]
        factors = zip(*crisp_factors(b), strict=True)
        low, width, left, right = (Linear(x_plus @ plus.T + x_minus @ minus.T, table) for plus, minus in factors)
        output = Trapezoid(low, low + width, left, right)
        if crisp.all():
            return output
        ends = {"core": [output.core_low, output.core_high], "support": list(output.cut(1 - self.depth))}
        signed = [term for term in self.sample.fuzzy_terms if self.signs[term]]
        one_sided = [Rays(j, cut, POSITIVE if self.signs[j] > 0 else NEGATIVE) for j in signed for cut in CUTS]
        for cut in CUTS:
            products = self._products([chain for chain in (*one_sided, *self.chains) if chain.cut == cut], cut)
            ends[cut] = [end + product for end, product in zip(ends[cut], products, strict=True)]
        (core_low, core_high), (low, high) = ends["core"], ends["support"]
        return Trapezoid(core_low, core_high, (core_low - low) / self.depth, (high - core_high) / self.depth)

    def _products(self, chains: list[Rays], cut: str) -> list[Linear]:
        """Return the lower and the upper end of the sum of weight * ray * x over the chains' rays, in all rows."""
        table = self.sample.table
        first, last = CUTS[cut]
        selectors, on_axes, columns, across = [], [], [], []
        for chain in chains:
            # x is a sum of the four rays on the axes, with weights that the table holds. Those need no new column.
            plus, minus = zip(table.sides(chain.term, first), table.sides(chain.term, last), strict=True)
            x_weights = np.array([plus[0], plus[1] - plus[0], minus[0] - minus[1], minus[1]])
            for ray, weight in zip(chain.rays, self.weights(chain), strict=True):
                if ray in _AXES or ray == ZERO:
                    selectors.append(np.array(interval_product(ray, tuple(np.array(_AXES).T))) @ x_weights)
                    on_axes.append(weight)
                else:
                    x = self.sample.x.column(chain.term - self.sample.has_intercept)
                    columns.append(interval_product(ray, x.support if cut == "support" else (x.core_low, x.core_high)))
                    across.append(weight)

        def matrix(rows: list[Floats]) -> Matrix:
            return like(table.columns, np.array(rows))

        def summed(end: int) -> Linear:
            extra = ((matrix([pair[end] for pair in columns]), matrix(across)),) if across else ()
            return Linear(matrix([pair[end] for pair in selectors]).T @ matrix(on_axes), table, extra)

        return [summed(0), summed(1)]
