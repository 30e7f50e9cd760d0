"""Solve the support vector QP of `models/support_vector.py` through its dual, which also gives the bound.

Vertex v has multipliers beta_iv for its errors, and mu_iv >= 0 for its staying below the next vertex. With
a_v = beta_v - mu_v + mu_(v-1), the slopes are w_v = F' a_v, and the dual is

    maximise    sum_v  beta_v.y_v - epsilon |beta_v|_1 - |F' a_v|^2 / 2
    subject to  |beta_iv| <= C weight_i,      sum_i a_iv = 0 if there is an intercept

Where the order does not bind, mu is 0, and libsvm solves each vertex alone. Otherwise an interior-point method does
all together.
"""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.svm import SVR

from fuzzymodels.common.arrays import Floats
from fuzzymodels.declaration.model import Declaration
from fuzzymodels.engine.fit import Fit, fit_at
from fuzzymodels.responses.vertices import PLACES
from fuzzymodels.search.hinges import Hinges, least_hinges
from fuzzymodels.solvers.dispatch import Solvers
from fuzzymodels.solvers.limits import EXACT_GAP, Limits

_LIBSVM_TOLERANCE = 1e-9  # as a share of y's range; the default leaves gaps of up to 1e-3
_LIBSVM_STEPS = 200  # for each row; on a badly scaled kernel it would take hours
_ROW_ERROR = 1e-13  # Rounding may move each row by this share of y.


@dataclass(frozen=True)
class _Machine:
    """This is the QP. `design` starts with ones if there is an intercept, and `y` has a row for each vertex."""

    design: Floats
    is_slope: Floats  # 1 for a column of the design whose coefficient is in the norm, and 0 for the intercept's
    y: Floats
    prices: Floats  # C times each row's weight
    epsilon: float

    def objective(self, lines: Floats) -> float:
        losses = np.maximum(np.abs(lines @ self.design.T - self.y) - self.epsilon, 0)
        return float(np.square(lines * self.is_slope).sum() / 2 + (losses @ self.prices).sum())

    def bound(self, beta: Floats, a: Floats, lines: Floats) -> float:
        """Return the dual's value. What rounding leaves of sum_i a_iv is charged at the size of the intercept."""
        sums = a @ self.design
        slack = np.abs(sums * lines) @ (1 - self.is_slope)
        gain = (beta * self.y).sum() - self.epsilon * np.abs(beta).sum()
        return float(gain - np.square(sums * self.is_slope).sum() / 2 - slack.sum())

    def hinges(self) -> Hinges:
        """Return the QP with a row for each error above epsilon, each below -epsilon, and each pair of vertices."""
        identity = np.eye(len(self.y))
        mixing = np.vstack([identity, -identity, -np.diff(identity, axis=0)])
        limit = np.vstack([self.epsilon + self.y, self.epsilon - self.y, np.zeros_like(self.y[1:])])
        start = np.outer(self.y.mean(axis=1), 1 - self.is_slope)
        return Hinges(self.design, self.is_slope, mixing, limit, 2 * len(self.y), self.prices, start)

    @property
    def rounding(self) -> float:
        return float(_ROW_ERROR * (np.abs(self.y).max() + self.epsilon) * self.prices.sum() * len(self.y))


def support_vector_fit(declaration: Declaration, C: float, epsilon: float, solvers: Solvers) -> Fit | None:
    """Return the first answer that passes the last check with a closed gap, or None if neither algorithm has one."""
    sample = declaration.sample
    names = list(dict.fromkeys(name for name, _ in declaration.response.keys))
    y = np.array([sample.y.vertices[PLACES[name]] for name in names])
    is_slope = np.ones(len(sample.terms))
    is_slope[: int(sample.has_intercept)] = 0.0
    machine = _Machine(sample.design, is_slope, y, C * sample.row_weights, epsilon)
    for algorithm, lines, bound in _answers(machine, solvers.limits):
        objective = machine.objective(lines)
        excess = max(objective - bound, 0.0)
        if excess <= EXACT_GAP * objective + machine.rounding:
            values = dict(zip(declaration.response.keys, lines.ravel().tolist(), strict=True))
            claim = {"excess": excess, "rounding": machine.rounding}
            fit = fit_at(declaration, values, solvers, algorithm, objective, problem_class="QP", **claim)
            if not fit.outcome.doubt:
                return fit
    return None


def _answers(machine: _Machine, limits: Limits) -> Iterator[tuple[str, Floats, float]]:
    """Yield each algorithm's name, its line for each vertex, and its bound."""
    if not machine.is_slope[0]:  # libsvm always has an intercept
        lines, beta = _by_libsvm(machine)
        if (np.diff(lines @ machine.design.T, axis=0) >= 0).all():
            yield "libsvm", lines, machine.bound(beta, beta, lines)
    lines, z = least_hinges(machine.hinges(), limits)
    above, below, mu = np.split(z, [len(lines), 2 * len(lines)])
    beta = below - above
    yield "interior point", lines, machine.bound(beta, beta - np.diff(mu, axis=0, prepend=0, append=0), lines)


def _by_libsvm(machine: _Machine) -> tuple[Floats, Floats]:
    """Return each vertex's line and multipliers, without regard to the order."""
    features = machine.design[:, 1:]
    gram = features @ features.T
    lines, beta = np.empty((len(machine.y), len(machine.is_slope))), np.zeros_like(machine.y)
    for v, y in enumerate(machine.y):
        tolerance = _LIBSVM_TOLERANCE * (np.ptp(y) or 1.0)
        svr = SVR(kernel="precomputed", epsilon=machine.epsilon, tol=tolerance, max_iter=_LIBSVM_STEPS * len(y))
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)  # the gap will show it
            svr.fit(gram, y, sample_weight=machine.prices)
        beta[v, svr.support_] = svr.dual_coef_[0]
        lines[v] = np.append(svr.intercept_, beta[v] @ features)
    return lines, beta
