"""This is Tanaka's band under the weakest t-norm T_W, after Hong, Song and Do (2001). It is a MILP.

The coefficients are symmetric. Row i's fit has the core [a_i, b_i], and each of its spreads L_i and R_i is the
largest t of some linear candidates c_k (see `responses/weakest.py`). y_i has the h-cut [low_i, high_i].

    minimise    sum_i (L_i + b_i - a_i + R_i) / 2
    subject to  a_i - (1-h) L_i <= low_i,      b_i + (1-h) R_i >= high_i
                c_k <= t <= c_k + M (1 - u_k)  for every k,      sum_k u_k = 1,      u_k binary

`m.widest` is the objective of a feasible band, and no better one has a spread above M = widest * reach. A model
holds one pattern of signs. `search/weakest_band.py` finds that feasible band, and tries every pattern.
"""

from dataclasses import replace
from typing import Any

import pyomo.core as pyo

from fuzzymodels.common.tables import Remark
from fuzzymodels.core import (
    CoveringRegressor,
    Declaration,
    Details,
    Fit,
    Model,
    Sample,
    Solvers,
    fitted,
    observed,
    pure,
    total,
)
from fuzzymodels.responses.aliases import Alias
from fuzzymodels.responses.coefficients import Shape
from fuzzymodels.responses.weakest import WeakestBandResponse
from fuzzymodels.search.signs import starting_signs
from fuzzymodels.search.weakest_band import WeakestBands


class TWBandRegressor(CoveringRegressor):
    """This is the narrowest band in T_W arithmetic, where spreads do not add up. Inputs may be fuzzy.

    h       the membership, in [0, 1), that every observation must reach
    signs   {column: 1 or -1} fixes the side of zero of those coefficients; `signs_` has the ones used

    The coefficient of a fuzzy input stays on one side of zero. Each row has binary variables, so beyond about fifty
    rows give the solver a `time_limit`. `result_.bound` and `gap` then say how far it got.
    `unidentified_` maps (term, "spread") to the range over which a spread that sets no row's own fits equally well.
    """

    title = "Tanaka's band under the weakest t-norm (sums and products are T_W's)"
    takes_fuzzy_inputs = True

    def coefficient_shape(self, sample: Sample) -> Shape:
        return "symmetric"

    def response(self, sample: Sample) -> WeakestBandResponse:
        return WeakestBandResponse(sample, starting_signs(sample, self.signs)[0], "symmetric")

    @pure
    def formulate(self, m: Model) -> None:
        m.selector = pyo.Var(m.candidates, domain=pyo.Binary)
        t, c, u, h = {"left": m.fit_left, "right": m.fit_right}, m.candidate, m.selector, self.h

        m.lower = pyo.Constraint(m.rows, rule=lambda m, i: fitted(m, i).cut(h)[0] <= observed(m, i).cut(h)[0])
        m.upper = pyo.Constraint(m.rows, rule=lambda m, i: fitted(m, i).cut(h)[1] >= observed(m, i).cut(h)[1])

        @m.Constraint(m.candidates)
        def at_least(m: Model, side: str, i: int, k: int) -> Any:
            return t[side][i] >= c[side, i, k]

        @m.Constraint(m.candidates)
        def at_most(m: Model, side: str, i: int, k: int) -> Any:
            M = m.widest * m.reach[side, i]
            return t[side][i] <= c[side, i, k] + M * (1 - u[side, i, k])

        @m.Constraint(m.sides, m.rows)
        def one_candidate(m: Model, side: str, i: int) -> Any:
            return sum(u[side, i, k] for k in m.candidates_of[side, i]) == 1

        # These follow from the rest, or only break a symmetry. They shorten the solver's proof several times.
        @m.Constraint(m.sides, m.rows)
        def at_most_all(m: Model, side: str, i: int) -> Any:
            return t[side][i] <= sum(c[side, i, k] for k in m.candidates_of[side, i])

        @m.Constraint([(i, k) for i in m.mirrored for k in m.candidates_of["left", i]])
        def same_selector(m: Model, i: int, k: int) -> Any:
            return u["left", i, k] == u["right", i, k]

        m.same_spread = pyo.Constraint(m.mirrored, rule=lambda m, i: m.fit_left[i] == m.fit_right[i])

        def width(i: int) -> Any:
            low, high = fitted(m, i).support
            return high - low

        m.objective = pyo.Objective(expr=total(m, width) / 2)

    def declaration(self, sample: Sample, solvers: Solvers) -> Declaration:
        """The search replaces `widest`, once it has a feasible band."""
        return replace(super().declaration(sample, solvers), constants={"widest": 0.0})

    def choose(self, declaration: Declaration, solvers: Solvers) -> Declaration:
        return WeakestBands(declaration, self.signs, solvers).chosen()

    def solve(self, declaration: Declaration, solvers: Solvers) -> Fit:
        return WeakestBands(declaration, self.signs, solvers).fit()

    def attributes(self, fit: Fit) -> dict[str, Any]:
        response = fit.declaration.response
        assert isinstance(response, WeakestBandResponse)
        return super().attributes(fit) | {"unidentified_": response.unidentified(response.values_of(fit.predictor))}

    def details(self) -> Details:
        lines, notes = super().details()
        for (term, _), (low, high) in self.unidentified_.items():
            notes[term] = Remark("not identified: spread ", low, " to ", high)
        return lines, notes

    def open_directions(self) -> list[Alias]:
        return super().open_directions() + [{key: 1.0} for key in self.unidentified_]
