"""Each vertex of y gets a support vector regression, after Hong and Hwang (2003). This is a QP.

Row i has the kernel's features f_i. Vertex v has the slopes w_v, the intercept b_v and the fit u_iv = w_v.f_i + b_v.

    minimise    sum_v |w_v|^2 / 2  +  C sum_i sum_v max(|u_iv - y_iv| - epsilon, 0)
    subject to  u_i,low <= u_i,center <= u_i,high

A y with a core has four vertices. The model writes each maximum as (|e - epsilon| + |e + epsilon|) / 2 - epsilon.
"""

from dataclasses import KW_ONLY, replace
from typing import Any, Self

import numpy as np
import pyomo.core as pyo

from fuzzymodels.common.checks import check_choice, check_number, checked_weights, row_labels
from fuzzymodels.common.errors import InputError
from fuzzymodels.core import (
    Declaration,
    Details,
    Fit,
    FuzzyRegressor,
    Model,
    Sample,
    Solvers,
    fitted,
    observed,
    pure,
    total,
)
from fuzzymodels.data.inputs import Features
from fuzzymodels.data.kernels import KERNELS, KernelMap
from fuzzymodels.responses.aliases import Alias
from fuzzymodels.responses.vertices import CrispVertexLines, distinct_vertices, vertex_names
from fuzzymodels.search.support_vectors import support_vector_fit

MOST_ROWS = 3000  # for a kernel, whose matrix has the square of so many entries


class SupportVectorRegressor(FuzzyRegressor):
    """This is a kernel machine for each vertex of y. Inputs are crisp, and the fit depends on their units and y's.

    kernel          "rbf", "poly" or "linear". The first two take at most 3,000 rows, whose inputs a saved file holds.
    gamma           the kernel's scale; "scale" is 1 / (the number of terms * the variance of all their values)
    C, epsilon      the price of an error, and the size up to which it is free
    degree, coef0   those of the polynomial (gamma x.z + coef0)^degree

    `estimates_` has the lines "low", "center" and "high", as in `VertexRegressor`. With the linear kernel the terms are
    the columns. Otherwise they are the features k1, k2, ..., which depend on the training rows.
    """

    title = "Support vector regression for each vertex"
    takes_fuzzy_inputs = False
    depends_on_units = True

    kernel: str = "rbf"
    _: KW_ONLY
    gamma: float | str = "scale"
    C: float = 1.0
    epsilon: float = 0.1
    degree: int = 3
    coef0: float = 0.0

    def features(self, X: Any, sample_weight: Any = None) -> Features:
        plain = super().features(X, sample_weight)
        inputs = plain.read(X)
        if inputs.fuzzy or self.kernel == "linear" or not plain.terms:  # `sample` refuses fuzzy inputs by name
            return plain
        weights = checked_weights(sample_weight, row_labels(X, len(X)))
        weights = np.ones(len(X)) if weights is None else weights
        if (rows := np.count_nonzero(weights)) > MOST_ROWS:
            raise InputError(f"A kernel takes at most {MOST_ROWS:,} rows, not {rows:,}. The linear one has no limit.")
        x = inputs.centers
        gamma = _scale(x, weights) if isinstance(self.gamma, str) else self.gamma
        distinct = np.unique(x[weights > 0], axis=0)  # sorted, so that the features do not depend on the rows' order
        return KernelMap.learned(self.kernel, gamma, self.degree, self.coef0, distinct).applied_to(plain)

    def response(self, sample: Sample) -> CrispVertexLines:
        has_cores = self.coefficient_shape(sample) == "trapezoidal"
        names = vertex_names(has_cores=has_cores, has_spreads=bool(sample.y.spread.any()))
        return CrispVertexLines(names)

    @pure
    def formulate(self, m: Model) -> None:
        lines, epsilon = distinct_vertices(m), self.epsilon
        slopes = list(m.terms)[1:] if m.has_intercept.value else list(m.terms)

        def loss(i: int, v: int) -> Any:
            e = fitted(m, i).vertices[v] - observed(m, i).vertices[v]
            return (abs(e - epsilon) + abs(e + epsilon)) / 2 - epsilon

        norms = sum(w[j] ** 2 for w in map(m.component, lines) for j in slopes)
        losses = total(m, lambda i: sum(loss(i, v) for v in lines.values()))
        m.objective = pyo.Objective(expr=norms / 2 + self.C * losses)

    def declaration(self, sample: Sample, solvers: Solvers) -> Declaration:
        return replace(super().declaration(sample, solvers), constants={"has_intercept": sample.has_intercept})

    def solve(self, declaration: Declaration, solvers: Solvers) -> Fit:
        is_unchanged = declaration.is_only(SupportVectorRegressor.formulate)
        is_unchanged &= type(self).response is SupportVectorRegressor.response
        if self.kernel == "linear" or not is_unchanged:
            return super().solve(declaration, solvers)
        return support_vector_fit(declaration, self.C, self.epsilon, solvers) or super().solve(declaration, solvers)

    def aliases(self, fit: Fit) -> list[Alias]:
        """The norm leaves no slope open, however the terms depend on each other."""
        return []

    def with_same_terms(self) -> Self:
        if self.kernel != "linear":
            raise InputError(
                f"{type(self).__name__} has no estimates to compare between samples, since its kernel's features "
                'depend on the rows. Use kernel="linear", or fm.ConformalRegressor for the predictions.'
            )
        return super().with_same_terms()

    def check_parameters(self) -> None:
        super().check_parameters()
        check_choice("kernel", self.kernel, (*KERNELS, "linear"))
        check_number("degree", self.degree, 1, whole=True)
        for name in ("C", "epsilon", "coef0"):
            check_number(name, getattr(self, name), 0)
        if isinstance(self.gamma, str):
            check_choice("gamma", self.gamma, ("scale",))
        else:
            check_number("gamma", self.gamma, 0)
        if not self.C:
            raise InputError("C must be positive, or the data would not count.")

    def details(self) -> Details:
        return {"kernel": self.kernel}, {}


def _scale(x: Any, weights: Any) -> float:
    """Return the gamma of scikit-learn's "scale", in which each row counts as often as its weight."""
    mean = np.average(x.mean(axis=1), weights=weights)
    variance = np.average(np.square(x - mean).mean(axis=1), weights=weights)
    return float(1 / (x.shape[1] * variance)) if variance else 1.0
