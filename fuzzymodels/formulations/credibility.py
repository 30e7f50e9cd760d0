"""Liu and Chen's (2013) QP for the most credible h."""

from typing import Any

import pyomo.core as pyo

from fuzzymodels.data.sample import Sample
from fuzzymodels.formulations.model import add_by_row, add_data
from fuzzymodels.numbers.array import FuzzyArray

HIGHEST_H = 1 - 1e-6  # stands for h < 1


def credibility_model(z0: float, p0: float) -> Any:
    """Raising h leaves the centres alone and divides the spreads by 1 - h. So, from one fit at h = 0 with
    memberships mu_i and mean spreads D_i, and with z0 = sum mu_i / D_i and p0 = sum (1 - mu_i) / D_i:

        maximise  z(h) = -p0 h^2 + (p0 - z0) h + z0,     0 <= h < 1
    """
    m = pyo.ConcreteModel(name="most credible h")
    m.z0, m.p0 = pyo.Param(initialize=z0), pyo.Param(initialize=p0)
    m.h = pyo.Var(bounds=(0, HIGHEST_H), initialize=0)
    m.objective = pyo.Objective(expr=-m.p0 * m.h**2 + (m.p0 - m.z0) * m.h + m.z0, sense=pyo.maximize)
    return m


def add_fit_at_h(m: Any, sample: Sample, coef: FuzzyArray, fit: FuzzyArray) -> None:
    """The usual components, as expressions in h, from the coefficients and the fit at h = 0."""
    m.terms = pyo.Set(initialize=sample.terms)
    add_data(m, sample)
    for name, values in {"center": coef.center, "left": coef.left, "right": coef.right, "spread": coef.area}.items():
        at_h = [value if name == "center" else value / (1 - m.h) for value in values.tolist()]
        m.add_component(name, pyo.Expression(m.terms, initialize=dict(zip(sample.terms, at_h, strict=True))))
    add_by_row(m, "fit_center", fit.center.tolist())
    add_by_row(m, "fit_left", [value / (1 - m.h) for value in fit.left.tolist()])
    add_by_row(m, "fit_right", [value / (1 - m.h) for value in fit.right.tolist()])
