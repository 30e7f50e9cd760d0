"""Sun and Lu's (2017) trapezoidal least squares under the weakest t-norm T_W is a nonconvex NLP.

Under T_W the fitted cores are linear in the coefficients. Each fitted spread t is the largest of some linear
candidates c_k, one or two for each term (see `responses/weakest.py`). For each row i and each side:

    minimise    sum_i d(fit_i, y_i)^2
    subject to  t >= c_k  for every k,      t <= sum_k u_k c_k,      sum_k u_k = 1,      0 <= u_k <= 1

The first inequality alone would let t float up to its observation. With continuous selectors u this is a
smooth NLP; with binary ones a global solver can certify it. A model holds one pattern of signs.
"""

from typing import Any

import pyomo.core as pyo

from fuzzymodels.core import Model, WeakestRegressor, fitted, observed, pure, total
from fuzzymodels.numbers.distance import as_distance


class TWRegressor(WeakestRegressor):
    """This nonconvex NLP is least squares with fuzzy inputs, coefficients and output in T_W arithmetic.

    n_starts       random starts for each plausible pattern of signs
    random_state   their seed; None draws a new one
    distance       "xu-li", "diamond" or a `Distance`
    loss           "squared", or `RobustRegressor`'s "bisquare", "huber" or "trimmed"; see `robust_weights_`
    prove          "auto" spends a fixed amount of work on proving the fit optimal, True goes on to the solver's
                   `gap` or `time_limit`, and False only searches; `result_.bound` and `gap` say how far it got
    signs          {column: 1 or -1} fixes the side of zero of those coefficients; `signs_` has the ones used

    The coefficient of a fuzzy input stays on one side of zero, as in the paper. `unidentified_` maps
    (term, "left" or "right") to the range over which that spread fits equally well.
    """

    title = "Trapezoidal regression under the weakest t-norm (sums and products are T_W's)"

    @pure
    def formulate(self, m: Model) -> None:
        m.selector = pyo.Var(m.candidates, bounds=(0, 1))
        t, c, u = {"left": m.fit_left, "right": m.fit_right}, m.candidate, m.selector
        d = as_distance(self.distance)

        @m.Constraint(m.candidates)
        def at_least(m: Model, side: str, i: int, k: int) -> Any:
            return t[side][i] >= c[side, i, k]

        @m.Constraint(m.sides, m.rows)
        def at_most(m: Model, side: str, i: int) -> Any:
            return t[side][i] <= sum(u[side, i, k] * c[side, i, k] for k in m.candidates_of[side, i])

        @m.Constraint(m.sides, m.rows)
        def one_candidate(m: Model, side: str, i: int) -> Any:
            return sum(u[side, i, k] for k in m.candidates_of[side, i]) == 1

        m.loss = pyo.Expression(expr=total(m, lambda i: d.squared(fitted(m, i), observed(m, i))))
        m.objective = pyo.Objective(expr=m.loss)

    searched_model = formulate
